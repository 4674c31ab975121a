"""A whole report on 10M rows, against one call of scikit-learn's `roc_auc_score` on them."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from bench.harness import Case, Race
from fastmetrics.reporting.wording import decimal

ROWS = 10_000_000


def shows_the_auc(page, auc):
    assert any(f"<b>{decimal(auc, places)}</b>" in page for places in range(3, 9))


def race(n_models=1, weighted=False, n_segments=0):
    rng = np.random.default_rng(0)
    y = (rng.random(ROWS) < 0.2).astype(int)
    models = {
        f"model {k}": 1 / (1 + np.exp(1.5 - (1 + k) * y - rng.normal(size=ROWS)))
        for k in range(n_models)
    }
    w = rng.random(ROWS) if weighted else None
    by = rng.integers(0, n_segments, ROWS) if n_segments else None

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            path = fm.report(y, models, path=Path(folder, "report.html"), sample_weight=w, by=by)
            return path.read_text("utf-8")

    peer = partial(roc_auc_score, y, models["model 0"], sample_weight=w)
    return Race(ours, {"scikit-learn": peer}, shows_the_auc)


CASES = [
    Case(f"Report{detail}, 10M rows, against one AUC", setup, 1, goal, "scikit-learn")
    for detail, setup, goal in [
        ("", race, 2),
        (", weighted", partial(race, weighted=True), 2),
        (", 5,000 segments", partial(race, n_segments=5000), 2),
        (", two models", partial(race, n_models=2), 1.3),
    ]
]
