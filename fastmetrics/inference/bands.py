"""Pointwise bootstrap confidence bands for ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.inference import intervals
from fastmetrics.inference.ranked_study import on_resamples, read_scores
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import Interval
from fastmetrics.results.tables import Table
from fastmetrics.statistics.tally import ROUNDING, SCORES, ranked

_RATE = Interval(0.0, 1.0, "a rate in [0, 1]")


def _along(x: Array, y: Array, before: Array, at: Array) -> Array:
    """`y` where `x` is `at`, on the straight step that follows the point `before`."""
    after = np.minimum(before + 1, len(x) - 1)
    width = x[after] - x[before]
    share = ((at - x[before]) / np.where(width > 0, width, np.inf)).clip(0, 1)
    return y[before] + share * (y[after] - y[before])


def tpr_at(tp: Array, fp: Array, rates: Array) -> Array:
    """The highest true positive rate at each false positive rate."""
    at = rates * fp[-1]
    return _along(fp, tp, np.searchsorted(fp, at * (1 + ROUNDING), "right") - 1, at) / tp[-1]


def precision_at(tp: Array, fp: Array, recalls: Array) -> Array:
    """The precision where each recall is first reached, interpolated as Davis and Goadrich do."""
    at = np.maximum(recalls, ROUNDING) * tp[-1]
    return at / (at + _along(tp, fp, np.searchsorted(tp, at * (1 - ROUNDING)) - 1, at))


def _band(
    height: Callable[[Array, Array, Array], Array],
    axes: tuple[str, str],
    grid: Any,
    inputs: tuple[Any, ...],
    n_resamples: int,
    confidence_level: float,
    *design: Any,
) -> Table:
    n_resamples = intervals.checked_resamples(n_resamples, confidence_level)
    grid = np.linspace(0, 1, 101) if grid is None else as_vector(grid, axes[0]).astype(float)
    _RATE.check(grid, axes[0])
    reading = read_scores(*inputs)
    rows = ranked(SCORES.single(reading.view("binary").block()))

    def curve(times: Array | None) -> Array:
        tp, fp = rows.flagged(times)
        return height(tp, fp, grid) if tp[-1] and fp[-1] else np.full(len(grid), np.nan)

    observed = curve(None)
    if not len(grid) or np.isnan(observed[0]):
        raise ValueError("a band needs both classes in y_true, and at least one point")
    samples, widening = on_resamples(curve, reading, rows, n_resamples, *design)
    defined = samples[~np.isnan(samples[:, 0])]
    n_undefined = n_resamples - len(defined)
    intervals.warn_of_undefined({"the curve": n_undefined}, n_resamples)
    tail = widening.tail(intervals.tail_of(confidence_level))
    low = high = np.full(len(grid), np.nan)
    if not intervals.is_hopeless(n_undefined, n_resamples):
        low, high = intervals.quantiles(defined, [tail, 1 - tail], axis=0)
    return Table({axes[0]: grid, axes[1]: observed, "low": low, "high": high})


def roc_band(
    y_true: Any,
    y_score: Any,
    *,
    fpr: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    sample_weight: Any = None,
    cluster: Any = None,
    stratify: Any = False,
    rng: Any = None,
    pos_label: Any = None,
    progress: bool | None = None,
) -> Table:
    """The true positive rate at each of `fpr`, with `low` and `high` percentile limits.

    The default is 101 even points. Each interval holds for its own point, not for the whole curve
    at once. Options are as in `bootstrap`.

    >>> y = np.arange(200) % 2
    >>> band = fm.roc_band(y, y + np.sin(np.arange(200)), fpr=[0.1, 0.9], rng=0)
    >>> bool((band["low"] <= band["tpr"]).all())
    True
    """
    inputs, design = (y_true, y_score, sample_weight, pos_label), (cluster, stratify, rng, progress)
    return _band(tpr_at, ("fpr", "tpr"), fpr, inputs, n_resamples, confidence_level, *design)


def pr_band(
    y_true: Any,
    y_score: Any,
    *,
    recall: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    sample_weight: Any = None,
    cluster: Any = None,
    stratify: Any = False,
    rng: Any = None,
    pos_label: Any = None,
    progress: bool | None = None,
) -> Table:
    """The precision at each of `recall`, with `low` and `high` percentile limits.

    The default is 101 even points. Each interval holds for its own point, not for the whole curve
    at once. Options are as in `bootstrap`.

    >>> y = np.arange(200) % 2
    >>> band = fm.pr_band(y, y + np.sin(np.arange(200)), recall=[0.1, 0.9], rng=0)
    >>> bool((band["low"] <= band["precision"]).all())
    True
    """
    inputs, design = (y_true, y_score, sample_weight, pos_label), (cluster, stratify, rng, progress)
    return _band(
        precision_at,
        ("recall", "precision"),
        recall,
        inputs,
        n_resamples,
        confidence_level,
        *design,
    )
