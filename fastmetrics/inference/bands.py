"""Pointwise bootstrap confidence bands for ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.vectorised.resamples import by_lane
from fastmetrics.errors import InputError, arg
from fastmetrics.inference import intervals
from fastmetrics.inference.formulas import Limits, mover, wider, wilson
from fastmetrics.inference.resampling import Units
from fastmetrics.inference.scores import METHODS, Resampling, loaded_scores
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import Interval
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.statistics.tally import ROUNDING, SCORES, Ranked, ranked
from fastmetrics.typing import Column, Data, KeyColumns, Label, Seed

_RATE = Interval(0.0, 1.0, "a rate in [0, 1]")


def _along(x: Array, y: Array, before: Array, at: Array) -> Array:
    """`y` where `x` is `at`, on the straight step that follows the point `before`."""
    after = np.minimum(before + 1, len(x) - 1)
    start, height = x[before], y[before]
    width = x[after] - start
    share = np.minimum(np.maximum(at - start, 0.0) / np.where(width > 0, width, np.inf), 1.0)
    return height + share * (y[after] - height)


def tpr_at(tp: Array, fp: Array, rates: Array) -> Array:
    """The highest true positive rate at each false positive rate."""
    at = rates * fp[-1]
    return _along(fp, tp, fp.searchsorted(at * (1 + ROUNDING), "right") - 1, at) / tp[-1]


def _fp_at(tp: Array, fp: Array, recalls: Array) -> Array:
    """The negatives flagged where each recall is first reached."""
    at = np.maximum(recalls, ROUNDING) * tp[-1]
    return _along(tp, fp, tp.searchsorted(at * (1 - ROUNDING)) - 1, at)


def precision_at(tp: Array, fp: Array, recalls: Array) -> Array:
    """The precision where each recall is first reached, interpolated as Davis and Goadrich do."""
    at = np.maximum(recalls, ROUNDING) * tp[-1]
    return at / (at + _fp_at(tp, fp, recalls))


def _ranks_of_quantile(share: Array, size: float, z: float) -> Limits:
    """The shares of a class's rows between which its true quantile lies.

    Below 0 or above 1, the quantile may lie beyond every row.
    """
    reach = z * np.sqrt(share * (1 - share) / size)
    return wider(wilson(share, size, z), (share - reach, share + reach))


def _joined(value: Array, first: Limits, second: Limits) -> Limits:
    """The limits that two independent sources of error give together."""
    down, up = (mover(abs(value - a), abs(value - b)) for a, b in zip(first, second, strict=True))
    return np.maximum(value - down, 0.0), np.minimum(value + up, 1.0)


def _tpr_limits(tp: Array, fp: Array, rates: Array, sizes: Array, z: float) -> Limits:
    """Wilson's interval at the cut, joined with how far the negatives leave that cut in doubt."""
    value = tpr_at(tp, fp, rates)
    fewest, most = _ranks_of_quantile(rates, sizes[0], z)
    low = np.where(fewest > 0, tpr_at(tp, fp, fewest.clip(0, 1)), 0.0)
    low, high = _joined(value, wilson(value, sizes[1], z), (low, tpr_at(tp, fp, most.clip(0, 1))))
    return np.where(rates == 1, 1.0, low), high


def _precision_limits(tp: Array, fp: Array, recalls: Array, sizes: Array, z: float) -> Limits:
    """Wilson's interval at the cut, joined with how far the positives leave that cut in doubt."""
    value, caught = precision_at(tp, fp, recalls), np.maximum(recalls, ROUNDING) * tp[-1]
    fewest, most = _ranks_of_quantile(recalls, sizes[1], z)
    most_fp = np.where(most < 1, _fp_at(tp, fp, most.clip(0, 1)), fp[-1])
    fewest_fp = np.where(fewest > 0, _fp_at(tp, fp, fewest.clip(0, 1)), 0.0)
    # Kish's size of the flagged rows, taking those of a class to be like the rest of it.
    typical = value * tp[-1] / sizes[1] + (1 - value) * fp[-1] / sizes[0]
    at_cut = wilson(value, caught / value / typical, z)
    return _joined(value, at_cut, (caught / (caught + most_fp), caught / (caught + fewest_fp)))


class _CurveKind(NamedTuple):
    x: str
    y: str
    height: Callable[[Array, Array, Array], Array]
    limits: Callable[[Array, Array, Array, Array, float], Limits]


_ROC = _CurveKind("fpr", "tpr", tpr_at, _tpr_limits)
_PR = _CurveKind("recall", "precision", precision_at, _precision_limits)


def _effective_sizes(rows: Ranked, unit: Array, units: Units) -> Array:
    """The number of independent rows that the negatives, and the positives, are worth.

    That is Kish's size or, with clusters, the number of coin flips as precise as the share of the
    class above its median (Korn and Graubard 1998).
    """
    if rows.rows.weight is None and not units.n_clusters:
        n_positives = np.count_nonzero(rows.rows.positive)
        return np.array([len(unit) - n_positives, n_positives], float)
    sizes = []
    for members in (~rows.rows.positive, rows.rows.positive):
        shares = np.abs(rows.signed[members])
        shares /= shares.sum()
        variance = (shares * shares).sum()
        if units.n_clusters:
            signed = np.where(shares.cumsum() < 0.5, shares, -shares)
            by_cluster = backend().scatter_add(unit[members], signed, units.size)
            variance = max(variance, (by_cluster * by_cluster).sum())
        sizes.append(1 / variance)
    return np.array(sizes)


def _band(
    kind: _CurveKind,
    y_true: Any,
    y_score: Any,
    grid: Any,
    method: str,
    resampling: Resampling,
    arguments: dict[str, Any],
) -> Table:
    options.one_of("method", method, METHODS)
    grid = np.linspace(0, 1, 101) if grid is None else as_vector(grid, kind.x).astype(float)
    _RATE.check(grid, kind.x)
    with loaded_scores(y_true, y_score, **arguments) as scores:
        rows, units = ranked(SCORES.single(scores.rows.block())), scores.units()
    unit = rows.order if units.of_row is None else units.of_row[rows.order]
    tp, fp = rows.flagged()
    if not (len(grid) and tp[-1] and fp[-1]):
        raise InputError(f"a band needs both classes in {arg('y_true')}, and at least one point")

    def curve(times: Array) -> Array:
        tp, fp = rows.flagged(times)
        return kind.height(tp, fp, grid) if tp[-1] and fp[-1] else np.full(len(grid), np.nan)

    def curves(counts: Array) -> list[Array]:
        return list(map(curve, by_lane(counts, unit)))

    samples = resampling.map(curves, units)
    defined = samples[~np.isnan(samples[:, 0])]
    n_undefined = resampling.size - len(defined)
    intervals.warn_of_undefined({"the curve": n_undefined}, resampling.size)
    tail = units.widening.tail(resampling.tail)
    low = high = np.full(len(grid), np.nan)
    if not intervals.is_hopeless(n_undefined, resampling.size):
        low, high = intervals.quantiles(defined, [tail, 1 - tail], axis=0)
        if method == "auto":
            # Resamples cannot show a kind of row that the data happens to lack.
            sizes = _effective_sizes(rows, unit, units)
            z = -intervals.Reference().quantile(tail)
            low, high = wider((low, high), kind.limits(tp, fp, grid, sizes, z))
    return Table({kind.x: grid, kind.y: kind.height(tp, fp, grid), "low": low, "high": high})


@public
def roc_band(
    y_true: Column,
    y_score: Column,
    *,
    fpr: Column | None = None,
    data: Data | None = None,
    method: str = "auto",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    stratify: bool | Column = False,
    rng: Seed = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    progress: bool | None = None,
) -> Table:
    """The true positive rate at each of `fpr`, with its interval.

    Returns a `Table` of `fpr`, `tpr`, `low` and `high`. Each interval holds for its own
    point, not for the whole curve at once.

    - `fpr`: The false positive rates to give; by default 101 even points.
    - `method`: "percentile" gives the plain bootstrap band, too narrow where a class is scarce.

    >>> y = np.arange(200) % 2
    >>> band = fm.roc_band(y, y + np.sin(np.arange(200)), fpr=[0.1, 0.9], rng=0)
    >>> bool((band["low"] <= band["tpr"]).all())
    True
    """
    resampling = Resampling.of(n_resamples, confidence_level, rng, progress)
    columns = {
        "sample_weight": sample_weight,
        "cluster": cluster,
        "time": time,
        "stratify": stratify,
    }
    reading = {"data": data, "pos_label": pos_label, "drop_missing": drop_missing}
    return _band(_ROC, y_true, y_score, fpr, method, resampling, columns | reading)


@public
def pr_band(
    y_true: Column,
    y_score: Column,
    *,
    recall: Column | None = None,
    data: Data | None = None,
    method: str = "auto",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    stratify: bool | Column = False,
    rng: Seed = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    progress: bool | None = None,
) -> Table:
    """The precision at each of `recall`, with its interval.

    Returns a `Table` of `recall`, `precision`, `low` and `high`. Each interval holds for its own
    point, not for the whole curve at once.

    - `recall`: The recalls to give; by default 101 even points.
    - `method`: "percentile" gives the plain bootstrap band, too narrow where a class is scarce.

    >>> y = np.arange(200) % 2
    >>> band = fm.pr_band(y, y + np.sin(np.arange(200)), recall=[0.1, 0.9], rng=0)
    >>> bool((band["low"] <= band["precision"]).all())
    True
    """
    resampling = Resampling.of(n_resamples, confidence_level, rng, progress)
    columns = {
        "sample_weight": sample_weight,
        "cluster": cluster,
        "time": time,
        "stratify": stratify,
    }
    reading = {"data": data, "pos_label": pos_label, "drop_missing": drop_missing}
    return _band(_PR, y_true, y_score, recall, method, resampling, columns | reading)
