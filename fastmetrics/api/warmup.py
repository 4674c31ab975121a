"""Compiling ahead of time."""

from __future__ import annotations

import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends import LARGE_ROWS, uses_kernels
from fastmetrics.backends.switching import NotCompiledError, has_cached_kernels, may_compile
from fastmetrics.backends.threads import parallel_map
from fastmetrics.config import config_context, thread_count
from fastmetrics.decisions.compare import compare
from fastmetrics.decisions.slices.calls import slices
from fastmetrics.decisions.thresholds.best import best_threshold
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.inference.bands import roc_band
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.delong import delong
from fastmetrics.inputs.groups import as_groups
from fastmetrics.linear.elastic_net import elastic_net_cv
from fastmetrics.metrics.areas import auc, roc_auc_score
from fastmetrics.metrics.confusion import confusion_matrix
from fastmetrics.metrics.curves import roc_curve
from fastmetrics.metrics.precision_recall import f1_score
from fastmetrics.metrics.regression import median_absolute_error

# Those of one tuple share kernels.
_USUAL_METRICS = (
    ("roc_auc", "average_precision", "pr_auc", "ks", "medae"),
    ("mse", "mae", "r2"),
    ("mape", "max_error", "msle"),
    ("f1", "f1_macro", "brier", "log_loss"),
)
_MOST_WORKERS = 4  # each takes a few hundred megabytes
_IDLE_SECONDS = 10  # after which a worker leaves, in case its caller was killed
# Small inputs are sorted whole, and large ones by range.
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


def _warm_metric(metric: Metric, n_rows: int, dtype: Any) -> None:
    y, p = _rows_for(metric, n_rows, dtype)
    # Keys from 0 serve as group numbers as they are, and any others become narrower numbers.
    from_zero = np.arange(n_rows) % 2
    for w in (None, np.ones(n_rows)):
        for by in (None, from_zero, from_zero + 1):
            evaluate(y, p, [metric], sample_weight=w, by=by)
            if n_rows == _SIZES[0]:
                evaluate(y, p, [metric], sample_weight=w, by=by, ci=True)
        if n_rows == _SIZES[0]:
            bootstrap(
                y,
                p,
                [metric],
                sample_weight=w,
                n_resamples=40,
                rng=0,
                method="percentile",
                progress=False,
            )
        if n_rows == _SIZES[-1] and metric.kind == "scores" and p.ndim == 1:
            rare_positives = np.arange(n_rows) % 100 == 0
            evaluate(rare_positives, p, [metric], sample_weight=w)


def _warm_keys() -> None:
    """Wide numbers and text, in tables small and large."""
    ids = np.arange(1 << 16) * 10**9
    columns: list[Any] = [
        ids,
        ids.astype(str),
        ids.astype(str).astype(object),
        np.arange(len(ids), dtype=np.int8),
    ]
    columns.append(np.arange(_SIZES[-1]) * 10**9)  # so many are sorted, in halves
    if importlib.util.find_spec("pyarrow"):
        import pyarrow

        kinds = pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()
        # Views hold short texts themselves, and point to longer ones.
        columns += [pyarrow.array(["a", x], kind) for kind in kinds for x in ("b", "b" * 20)]
    for column in columns:
        as_groups(column, len(column))


def _warm_features(dtype: Any) -> None:
    """Functions that read labels in their own type, and features with kernels of their own."""
    rng, rows = np.random.default_rng(0), np.arange(_SIZES[0])
    X, y, scores = rng.normal(size=(len(rows), 3)), rows % 2, rng.random(len(rows)).astype(dtype)
    for labels, guesses in product((y, y > 0), repeat=2):
        roc_auc_score(labels, scores)
        f1_score(labels, guesses)
        f1_score(labels, guesses, sample_weight=rows + 1.0)
    confusion_matrix(rows % 3, rows % 4)
    fpr, tpr, _ = roc_curve(y, scores)
    auc(fpr, tpr)
    delong(y, scores)
    slices(
        np.tile(y, 20),
        np.tile(scores, 20),
        "brier",
        features={k: np.arange(1200) % k for k in (3, 7)},
    )
    compare(y, scores, scores**2 - y, ["roc_auc", "average_precision"], cluster=rows % 30)
    roc_band(y, scores, n_resamples=40, progress=False)
    median_absolute_error(*rng.random((2, 1 << 16)).astype(dtype))
    many = np.arange(_SIZES[-1])  # intervals merge their sums only when the rows are many
    large = many % 2, rng.random(len(many)).astype(dtype)
    for cluster in (None, many % 50):
        evaluate(*large, ["roc_auc", "log_loss"], ci=True, cluster=cluster)
    best_threshold(y, scores, "f1")
    evaluate(y, scores, ["ece"])
    evaluate(y, scores, ["ndcg@10", "map"], query=rows % 5)
    evaluate(y, scores, ["roc_auc"], time=rows, every=10, window=30)
    evaluate(rows % 3, X.astype(dtype), ["cross_entropy"])
    evaluate(rows % 3, rng.dirichlet([1, 1, 1], len(rows)).astype(dtype), ["accuracy", "log_loss"])


def _warm_linear() -> None:
    """Few columns and many have solvers of their own."""
    families: Any = "gaussian", "binomial"
    for width, family in product((3, 70), families):
        X = np.random.default_rng(0).normal(size=(200, width))
        elastic_net_cv(X, np.arange(len(X)) % 2, family=family, cv=2, alphas=2, progress=False)


def _warm_metrics(metrics: Metrics, dtype: Any) -> None:
    for metric, n_rows in product(named(metrics).values(), _SIZES):
        _warm_metric(metric, n_rows, dtype)


def _run(task: Callable[[], object]) -> None:
    with warnings.catch_warnings(), config_context(backend="numba"):
        warnings.simplefilter("ignore", UserWarning)  # a made-up resample may be undefined
        task()


def _ran_without_compiling(task: Callable[[], object]) -> bool:
    token = may_compile.set(False)
    try:
        _run(task)
    except NotCompiledError:
        return False
    finally:
        may_compile.reset(token)
    return True


def _can_start_workers() -> bool:
    """Where Python is frozen or embedded, `sys.executable` would start the whole program again."""
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False)


def _fill_cache(tasks: Sequence[Callable[[], object]]) -> None:
    """The compiler holds the interpreter lock, so only processes can share its work.

    Whatever they fail to compile, the caller compiles afterwards.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    if not _can_start_workers():
        return
    n_workers = min(thread_count(), len(tasks), _MOST_WORKERS)
    with suppress(Exception), ProcessPoolExecutor(n_workers, timeout=_IDLE_SECONDS) as pool:
        try:
            # One task per worker at a time, since a pool with a backlog cannot be killed cleanly.
            parallel_map(lambda task: pool.submit(_run, task).exception(), tasks, n_workers)
        except KeyboardInterrupt:
            pool.shutdown(kill_workers=True)
            raise


def warmup(metrics: Metrics | None = None, *, dtypes: Iterable[DTypeLike] = ("float64",)) -> None:
    """Compile kernels now, so that later large calls do not wait. Returns nothing.

    They are cached on disk, so other processes only load them. Anything left out still compiles
    when large work first needs it. By default, up to four processes share the compiling.

    - `metrics`: The metrics to prepare, with and without weights, groups and intervals. By default
      it prepares the usual ones, and also keys of each type, queries, windows and the elastic net.
    - `dtypes`: The types of your predictions, such as ["float32", "float64"].
    """
    if not uses_kernels(LARGE_ROWS):
        return
    if metrics is not None:
        for dtype in dtypes:
            _run(partial(_warm_metrics, metrics, dtype))
        return
    tasks: list[Callable[[], object]] = [_warm_keys, _warm_linear]
    for dtype in dtypes:
        tasks += [partial(_warm_metrics, names, dtype) for names in _USUAL_METRICS]
        tasks.append(partial(_warm_features, dtype))
    waiting = [task for task in tasks if not _ran_without_compiling(task)]
    if len(waiting) > 2 and thread_count() > 1:
        _run(partial(auc, [0.0, 1.0], [0.0, 1.0]))  # a small kernel shows if the cache keeps any
        if has_cached_kernels():
            _fill_cache(waiting)
    for task in waiting:
        _run(task)
