"""Compiling ahead of time."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from fastmetrics.api import evaluate
from fastmetrics.config import get_config
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.metrics.record import Metric
from fastmetrics.metrics.registry import Metrics, named

USUAL_METRICS = (
    *("mse", "mae", "mape", "medae", "r2", "max_error", "msle"),
    *("f1", "f1_macro", "roc_auc", "average_precision", "pr_auc", "ks", "brier", "log_loss"),
)
# Large inputs are partitioned, with kernels of their own.
_SIZES = (60, 1 << 18)


def _rows_for(metric: Metric, n_rows: int, dtype: Any) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    if metric.kind == "regression":
        y, p = (rng.random((2, n_rows)) + 1).astype(dtype)
        return y, p
    if metric.kind == "labels":
        y, p = rng.integers(0, 2 if metric.binary else 3, (2, n_rows))
        return y, p
    if metric.vector is not None:
        return rng.integers(0, 2, n_rows), rng.random(n_rows).astype(dtype)
    p = rng.dirichlet([1, 1, 1], n_rows).astype(dtype)
    return (rng.integers(0, 3, n_rows) if metric.matrix else rng.integers(0, 2, p.shape)), p


def warmup(metrics: Metrics = USUAL_METRICS, *, dtypes: Iterable[Any] = ("float64",)) -> None:
    """Compile now what these metrics need, with and without weights, groups and resampling.

    Kernels are cached on disk, so later processes only load them. Anything else still compiles on
    its first call. Add "float32" to `dtypes` if your predictions are.
    """
    if get_config()["backend"] == "numpy":
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a made-up resample may be undefined
        for metric, dtype, n_rows in product(named(metrics).values(), dtypes, _SIZES):
            y, p = _rows_for(metric, n_rows, dtype)
            if metric.binary:
                evaluate(y > 0, p > 0, [metric])
            for w in (None, np.ones(n_rows)):
                evaluate(y, p, [metric], sample_weight=w)
                evaluate(y, p, [metric], sample_weight=w, by=np.arange(n_rows) % 2)
                if n_rows == _SIZES[0]:
                    bootstrap(
                        y, p, [metric], sample_weight=w, n_resamples=40, rng=0, progress=False
                    )
