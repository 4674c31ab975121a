"""Cross-validation against scikit-learn, on the same splits."""

from functools import partial

import numpy as np
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import fastmetrics as fm
from bench.harness import Case, Race


def cheap_estimator():
    X, y = load_diabetes(return_X_y=True)
    cv = fm.MonteCarlo(200)
    scoring = ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]

    def ours():
        result = fm.cross_validate(Ridge(), X, y, ["mse", "mae", "r2"], cv=cv)
        return [-result["mse"].samples, -result["mae"].samples, result["r2"].samples]

    def peer(n_jobs):
        found = model_selection.cross_validate(Ridge(), X, y, scoring=scoring, cv=cv, n_jobs=n_jobs)
        return [found[f"test_{name}"] for name in scoring]

    peers = {f"scikit-learn(n_jobs={n_jobs})": partial(peer, n_jobs) for n_jobs in (1, -1)}
    return Race(ours, peers, partial(np.testing.assert_allclose, rtol=1e-9))


CASES = [
    Case("cross_validate, Ridge, 442 x 10, 200 splits", cheap_estimator, 2, 2),
]
