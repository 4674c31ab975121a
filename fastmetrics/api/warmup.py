"""Compiling ahead of time."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends import LARGE_ROWS, uses_kernels
from fastmetrics.config import config_context
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.delong import delong
from fastmetrics.linear.elastic_net import elastic_net_cv
from fastmetrics.metrics.areas import roc_auc_score
from fastmetrics.metrics.curves import roc_curve
from fastmetrics.metrics.precision_recall import f1_score

USUAL_METRICS = (
    *("mse", "mae", "mape", "medae", "r2", "max_error", "msle"),
    *("f1", "f1_macro", "roc_auc", "average_precision", "pr_auc", "ks", "brier", "log_loss"),
)
# Small inputs are sorted whole, middling ones in halves and large ones by range.
_SIZES = (60, 1 << 16, 1 << 18)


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


def _warm_the_rest(dtype: Any) -> None:
    """Functions that read labels in their own type, and features with kernels of their own."""
    rng = np.random.default_rng(0)
    X, y, scores = rng.normal(size=(60, 3)), np.arange(60) % 2, rng.random(60).astype(dtype)
    for labels, guesses in product((y, y > 0), repeat=2):
        roc_auc_score(labels, scores)
        f1_score(labels, guesses)
    roc_curve(y, scores)
    delong(y, scores)
    for family in ("gaussian", "binomial"):
        elastic_net_cv(X, y, family=family, cv=3, alphas=3, progress=False)


def warmup(metrics: Metrics | None = None, *, dtypes: Iterable[Any] = ("float64",)) -> None:
    """Compile now what some `metrics` need, with and without weights, groups and resampling.

    By default that is the usual metrics, DeLong's method and the elastic net.
    Kernels are cached on disk, so later processes only load them. Anything else still compiles on
    its first call. Add "float32" to `dtypes` if your predictions are.
    """
    if not uses_kernels(LARGE_ROWS):
        return
    with warnings.catch_warnings(), config_context(backend="numba"):
        warnings.simplefilter("ignore", UserWarning)  # a made-up resample may be undefined
        dtypes = list(dtypes)
        for dtype in dtypes if metrics is None else ():
            _warm_the_rest(dtype)
        for metric, dtype, n_rows in product(
            named(USUAL_METRICS if metrics is None else metrics).values(), dtypes, _SIZES
        ):
            y, p = _rows_for(metric, n_rows, dtype)
            for w in (None, np.ones(n_rows)):
                evaluate(y, p, [metric], sample_weight=w)
                evaluate(y, p, [metric], sample_weight=w, by=np.arange(n_rows) % 2)
                if n_rows == _SIZES[-1] and metric.kind == "scores" and p.ndim == 1:
                    rare_positives = np.arange(n_rows) % 100 == 0
                    evaluate(rare_positives, p, [metric], sample_weight=w)
                if n_rows == _SIZES[0]:
                    bootstrap(
                        y, p, [metric], sample_weight=w, n_resamples=40, rng=0, progress=False
                    )
