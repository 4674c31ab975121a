"""The main job, for an installed copy that has no extras."""

import sys
from importlib.resources import files

import numba
import numpy as np

import fastmetrics as fm

assert "site-packages" in fm.__file__, fm.__file__
assert files("fastmetrics").joinpath("py.typed").is_file()

y, scores = np.tile([0, 1, 0, 1], 100_000), np.tile([0.1, 0.9, 0.5, 0.4], 100_000)
assert fm.roc_auc_score(y, scores) == 0.75
assert fm.evaluate(y, scores, ["f1", "roc_auc"])["f1"] == 0.5
interval = fm.bootstrap(y[:400], scores[:400], ["roc_auc"], rng=0, progress=False)["roc_auc"]
assert interval.low < 0.75 < interval.high
X = np.random.default_rng(0).normal(size=(100, 5))
assert abs(fm.elastic_net_cv(X, 3 * X[:, 0], cv=5).coef[0] - 3) < 0.1
assert fm.get_config()["backend"] == "numba"
print(
    f"Works on Python {sys.version.split()[0]}, NumPy {np.__version__}, Numba {numba.__version__}"
)
