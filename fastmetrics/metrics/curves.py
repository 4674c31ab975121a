"""scikit-learn's curves: values at every distinct score."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.errors import warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.labels import positive_class
from fastmetrics.inputs.rows import as_weights
from fastmetrics.inputs.views import binary_rows
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.curves import Curve, curve_of
from fastmetrics.typing import Label

Function = TypeVar("Function", bound=Callable[..., Any])
Points = tuple[Array, Array, Array]


def _curve(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> tuple[Curve, Any]:
    """The curve, and the scores' dtype. With `pos_label`, every other class is negative."""
    positive, scores = options.label("pos_label", pos_label), as_vector(y_score, "y_score", True)

    def choose(found: Collection[Any]) -> Any:
        return positive_class(found, None) if positive is None else positive

    w = as_weights(sample_weight)
    rows = binary_rows(y_true, scores, w, "y_score", choose, positive is not None)
    return curve_of(rows), scores.dtype


def filled_in_parallel(n_points: int, n_arrays: int, fill: Callable[..., None]) -> list[Array]:
    """New arrays, each part of which is written by `fill(part, *arrays)`."""
    arrays = [np.empty(n_points) for _ in range(n_arrays)]

    def fill_part(part: slice) -> None:
        with np.errstate(invalid="ignore"):
            fill(part, *(array[part] for array in arrays))

    parallel_map(fill_part, chunks(n_points))
    return arrays


def _thinned(curve: Curve, matters: Callable[[Array, Array], Array], kept_first: int) -> Curve:
    """Keep the first points, the last, and the inner ones of a stretch that `matters` marks."""
    inner = len(curve.tp) - kept_first - 1
    if inner < 1:
        return curve

    def select(part: slice) -> Array:
        span = slice(part.start + kept_first - 1, part.stop + kept_first + 1)
        return np.flatnonzero(matters(curve.tp[span], curve.fp[span])) + (span.start + 1)

    kept = [np.arange(kept_first), *parallel_map(select, chunks(inner)), np.array([-1])]
    starts = np.cumsum([0, *map(len, kept)])
    thin = Curve(*(np.empty(starts[-1], array.dtype) for array in curve))

    def gather(k: int) -> None:
        for source, target in zip(curve, thin, strict=True):
            source.take(kept[k], out=target[starts[k] : starts[k + 1]], mode="wrap")

    parallel_map(gather, range(len(kept)), 1 if len(kept) == 3 else None)
    return thin


def _changes_step(tp: Array, fp: Array) -> Array:
    rise, run = tp[1:] - tp[:-1], fp[1:] - fp[:-1]
    return (rise[1:] != rise[:-1]) | (run[1:] != run[:-1])


def _ends_plateau(tp: Array, fp: Array) -> Array:
    return tp[2:] != tp[:-2]


def _taking_options_by_position(function: Function) -> Function:
    """scikit-learn 1.9 still accepts `pos_label` and `sample_weight` that way, with a warning."""

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if 2 < len(arguments) <= 4:
            warn("scikit-learn is making pos_label and sample_weight keyword-only", FutureWarning)
            extra = dict(zip(("pos_label", "sample_weight"), arguments[2:], strict=False))
            return function(*arguments[:2], **extra, **named)
        return function(*arguments, **named)

    return cast(Function, call)


@_taking_options_by_position
@of_scores
def confusion_matrix_at_thresholds(
    y_true: Entries,
    y_score: Entries,
    *,
    pos_label: Label = None,
    sample_weight: Entries | None = None,
) -> tuple[Array, Array, Array, Array, Array]:
    """The four counts at each distinct score, flagging the rows with `y_score >= threshold`.

    Returns five arrays: TN, FP, FN, TP and the thresholds, from the highest down.

    - `pos_label`: The positive class; every other is negative. It may be left out for 0/1, -1/1 and
      booleans.

    >>> fm.confusion_matrix_at_thresholds([0, 1, 1], [0.5, 0.2, 0.9])[3]
    array([1., 1., 2.])
    """
    curve, dtype = _curve(y_true, y_score, pos_label, sample_weight)
    thresholds, tp, fp = (array[1:] for array in curve)

    def fill(part: slice, tn: Array, fn: Array) -> None:
        np.subtract(fp[-1], fp[part], out=tn)
        np.subtract(tp[-1], tp[part], out=fn)

    tn, fn = filled_in_parallel(len(tp), 2, fill)
    return tn, fp, fn, tp, thresholds.astype(dtype, copy=False)


@of_scores
def roc_curve(
    y_true: Entries,
    y_score: Entries,
    *,
    pos_label: Label = None,
    sample_weight: Entries | None = None,
    drop_intermediate: bool = True,
) -> Points:
    """The share of positives that each threshold flags, against the share of negatives.

    Returns three arrays: false positive rates, true positive rates and thresholds, from infinity
    down.

    - `pos_label`: The positive class; every other is negative. It may be left out for 0/1, -1/1 and
      booleans.
    - `drop_intermediate`: Leave out points that lie midway along a straight stretch.

    >>> fm.roc_curve([0, 1], [0.1, 0.9])
    (array([0., 0., 1.]), array([0., 1., 1.]), array([inf, 0.9, 0.1]))
    """
    curve, _ = _curve(y_true, y_score, pos_label, sample_weight)
    if options.flag("drop_intermediate", drop_intermediate):
        curve = _thinned(curve, _changes_step, kept_first=2)
    thresholds, tp, fp = curve
    positives, negatives = tp[-1], fp[-1]
    if not (positives and negatives):
        absent = "negative" if positives else "positive"
        warn_undefined(f"no row of y_true is {absent}, so one rate of the ROC curve is NaN")

    def divide(part: slice) -> None:
        tp[part] /= positives
        fp[part] /= negatives

    filled_in_parallel(len(tp), 0, divide)
    return fp, tp, thresholds


@of_scores
def precision_recall_curve(
    y_true: Entries,
    y_score: Entries,
    *,
    pos_label: Label = None,
    sample_weight: Entries | None = None,
    drop_intermediate: bool = False,
) -> Points:
    """Precision and recall at each distinct score.

    Returns three arrays: precisions, recalls and thresholds, from the lowest up. A last point, of
    precision 1 and recall 0, has no threshold.

    - `pos_label`: The positive class; every other is negative. It may be left out for 0/1, -1/1 and
      booleans.
    - `drop_intermediate`: Keep only the ends of each stretch of equal recall.

    >>> fm.precision_recall_curve([0, 1], [0.1, 0.9])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.1, 0.9]))
    """
    curve, dtype = _curve(y_true, y_score, pos_label, sample_weight)
    if options.flag("drop_intermediate", drop_intermediate):
        curve = _thinned(curve, _ends_plateau, kept_first=2)
    thresholds, tp, fp = curve
    positives = tp[-1]

    def divide(part: slice) -> None:
        fp[part] += tp[part]
        np.divide(tp[part], fp[part], out=fp[part])
        tp[part] /= positives

    filled_in_parallel(len(tp), 0, divide)
    if not positives:
        warn_undefined("no row of y_true is positive, so recall is taken as 1 at every threshold")
        tp[:] = 1.0
    fp[0], tp[0] = 1.0, 0.0
    return fp[::-1], tp[::-1], thresholds[:0:-1].astype(dtype, copy=False)


@of_scores
def det_curve(
    y_true: Entries,
    y_score: Entries,
    pos_label: Label = None,
    sample_weight: Entries | None = None,
    drop_intermediate: bool = False,
) -> Points:
    """The two kinds of error, over the stretch of thresholds where one trades for the other.

    Returns three arrays: false positive rates, false negative rates and thresholds, from the lowest
    up.

    - `pos_label`: The positive class; every other is negative. It may be left out for 0/1, -1/1 and
      booleans.
    - `drop_intermediate`: Keep only the ends of each stretch of equal false negative rate.

    >>> fm.det_curve([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.9])
    (array([0.5, 0.5, 0. ]), array([0. , 0.5, 0.5]), array([0.4, 0.5, 0.9]))
    """
    curve, _ = _curve(y_true, y_score, pos_label, sample_weight)
    positives, negatives = curve.tp[-1], curve.fp[-1]
    if not (positives and negatives):
        raise ValueError("y_true holds only one class, but a DET curve needs both")
    if options.flag("drop_intermediate", drop_intermediate):
        curve = _thinned(curve, _ends_plateau, kept_first=1)
    traded = slice(
        np.searchsorted(curve.fp, 0, "right") - 1, np.searchsorted(curve.tp, positives) + 1
    )
    thresholds, tp, fp = (array[traded] for array in curve)

    def divide(part: slice) -> None:
        fp[part] /= negatives
        np.subtract(positives, tp[part], out=tp[part])
        tp[part] /= positives

    filled_in_parallel(len(tp), 0, divide)
    return fp[::-1], tp[::-1], thresholds[::-1]
