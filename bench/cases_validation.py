"""`cross_validate` against scikit-learn's, and against the bare fits that it runs."""

from functools import partial

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from bench.harness import Case, Race

MODELS = {
    "logistic regression": LogisticRegression(),
    "forest": RandomForestClassifier(5, max_depth=4, random_state=0),
    "LightGBM": LGBMClassifier(n_estimators=20, verbose=-1),
}


def bare_fit(model, X, y, train, test):
    rows = getattr(X, "iloc", X)
    return clone(model).fit(rows[train], y[train]).predict_proba(rows[test])[:, 1]


def against_bare_fits(model, as_frame, n_rows, n_splits):
    rng = np.random.default_rng()
    X = rng.normal(size=(n_rows, 20))
    y = (X[:, :5].sum(axis=1) + rng.logistic(size=n_rows) > 0).astype(int)
    X = pd.DataFrame(X).add_prefix("x") if as_frame else X
    cv = fm.MonteCarlo(n_splits)
    splits = list(cv.split(X))  # only ours pays for drawing the splits, and for scoring them
    alone = clone(model).set_params(n_jobs=1) if isinstance(model, LGBMClassifier) else model

    def peer(n_jobs):
        fit = joblib.delayed(partial(bare_fit, model if n_jobs == 1 else alone))
        return joblib.Parallel(n_jobs)(fit(X, y, *split) for split in splits)

    def agree(ours, theirs):
        expected = [roc_auc_score(y[test], p) for (_, test), p in zip(splits, theirs, strict=True)]
        np.testing.assert_allclose(ours, expected, rtol=1e-4)

    return Race(
        lambda: fm.cross_validate(model, X, y, ["roc_auc"], cv=cv)["roc_auc"].samples,
        {f"bare fits (n_jobs={n_jobs})": partial(peer, n_jobs) for n_jobs in (1, -1)},
        agree,
    )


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
CASES += [
    Case(
        f"cross_validate, {name}, {n_rows:,} x 20 {kind}, {n_splits} splits",
        partial(against_bare_fits, model, kind == "frame", n_rows, n_splits),
        1 / 1.2,
        1 / 1.05,
    )
    for name, model in MODELS.items()
    for kind in ("array", "frame")
    for n_rows, n_splits in ((1_000, 40), (50_000, 6))
]
