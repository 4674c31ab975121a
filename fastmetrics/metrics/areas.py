"""scikit-learn's areas under curves: ROC AUC and average precision, for every kind of target."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions import ranking
from fastmetrics.definitions.averages import class_mean
from fastmetrics.definitions.label_ranking import within_rows
from fastmetrics.definitions.metric import Recipe, filled
from fastmetrics.definitions.probability import rows_sum_to_one
from fastmetrics.definitions.ranking import SweepFormula
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers, as_vector
from fastmetrics.inputs.domains import ANY_NUMBERS
from fastmetrics.inputs.labels import as_labels, positive_class
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import binary_rows, column_rows
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.tally import (
    SCORES,
    Swept,
    swept_of,
)
from fastmetrics.typing import Label

_AVERAGES = ("macro", "weighted", "micro", "samples", None)


def _binary(
    formula: SweepFormula,
    y_true: Any,
    scores: Array,
    w: Any,
    choose: Callable[[Collection[Any]], Any],
) -> float:
    pieces = binary_rows(y_true, scores, w, "y_score", choose).map(SCORES.single)
    return formula.finish(swept_of(formula.terms, [backend().sweep(pieces, 1, formula.terms)]))


def _of_zeros_and_ones(formula: SweepFormula, y_true: Any, y_score: Any) -> float:
    """The commonest call, or NaN if this is not it or anything is amiss.

    On a thousand rows the general way would spend longer in Python than in the sort.
    """
    is_plain = type(y_true) is type(y_score) is np.ndarray and y_true.shape == y_score.shape
    if (
        is_plain
        and y_true.ndim == 1
        and (found := backend().sweep_short(y_score, y_true, formula.terms))
    ):
        return formula.finish(swept_of(formula.terms, [found]))
    return math.nan


class _Undefined(NamedTuple):
    """What stands in for an area that has no value, and the warning that says so."""

    convention: float
    message: str

    def settled(self, value: Numeric, undefined: Numeric) -> float | Array:
        if undefined if isinstance(undefined, bool | np.bool_) else undefined.any():
            warn_undefined(self.message)
        return value if isinstance(value, np.ndarray) and value.ndim else float(value)

    def single(self, value: float) -> float:
        return float(value if value == value else self.settled(self.convention, True))


_NAN_AUC = _Undefined(np.nan, f"ROC AUC is undefined where {ranking.ONE_CLASS}; it is NaN")
_ZERO_AP = _Undefined(0.0, f"average precision is undefined where {ranking.NO_POSITIVE}; it is 0")


def _finished(recipe: Recipe, rows: Rows, rule: _Undefined) -> float | Array:
    (tally,) = recipe.statistics
    return rule.settled(*recipe.apply(tally.summarise(tally.of(rows))))


def _averaged(
    formula: SweepFormula, rows: Rows, average: str | None, rule: _Undefined
) -> float | Array:
    if average != "samples":
        return _finished(ranking.over_classes(formula, average, rule.convention), rows, rule)
    with np.errstate(all="ignore"):
        each = np.concatenate(rows.map(lambda block: formula.finish(_per_row(formula, block))))
    values, undefined = filled(each, rule.convention)
    counted = undefined if rows.w is None else undefined[rows.w > 0]
    return rule.settled(class_mean(values, rows.w), counted)


def _per_row(formula: SweepFormula, block: Rows) -> Swept:
    if block.y.ndim == 1:
        block = copy.copy(block)
        block.y = block.y[:, None] == np.arange(block.p.shape[1])
    return within_rows(formula.terms, block)


def _refuse_two_columns(scores: Array, rows: Rows) -> None:
    if rows.y.ndim == 1 and scores.shape[1] == 2:
        raise ValueError(
            "y_score has two columns; for two classes pass the positive one alone, y_score[:, 1]"
        )


@of_scores
def roc_auc_score(
    y_true: Entries,
    y_score: Entries,
    *,
    average: str | None = "macro",
    sample_weight: Entries | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Entries | None = None,
) -> float | Array:
    """The chance that a positive scores above a negative, with ties counting half.

    Of two classes the greater label is positive. With only one, it is NaN. Returns a float, or an
    array if `average` is None.

    - `y_true`: The true class of each row, or a multilabel matrix of 0 and 1.
    - `y_score`: The positive class's score, or one column per class, in sorted class order.
    - `max_fpr`: Keep only the area up to this false positive rate, rescaled so that chance is 0.5.
    - `multi_class`: For three classes or more, whose scores must be probabilities: "ovr" sets each
      against the rest, and "ovo" against each other one. The default refuses them.

    >>> fm.roc_auc_score([0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4])
    0.75
    """
    options.one_of("average", average, _AVERAGES)
    options.one_of("multi_class", multi_class, ("raise", "ovr", "ovo"))
    formula = ranking.ROC_AUC
    if max_fpr is not None and options.number("max_fpr", max_fpr, 0, 1, "(]") < 1:
        formula = ranking.partial_area(0.0, float(max_fpr), True)
    if sample_weight is None and (value := _of_zeros_and_ones(formula, y_true, y_score)) == value:
        return float(value)
    truth, scores = as_labels(y_true, "y_true"), as_numbers(y_score, "y_score", exact=True)
    w = as_weights(sample_weight)
    if scores.ndim == 1:
        return _NAN_AUC.single(_binary(formula, truth, scores, w, max))
    rows = column_rows(truth, scores, w, "y_score", labels)
    _refuse_two_columns(scores, rows)
    if rows.y.ndim > 1:
        return _averaged(formula, rows, average, _NAN_AUC)

    if formula is not ranking.ROC_AUC:
        raise ValueError("max_fpr is for binary and multilabel targets, not multiclass ones")
    if multi_class == "raise":
        raise ValueError("y_true is multiclass; pass multi_class='ovr' or 'ovo'")
    if average == "samples" or (average == "micro" and multi_class == "ovo"):
        raise ValueError(f"average={average!r} has no meaning with multi_class={multi_class!r}")
    if not rows_sum_to_one(rows, 1.001e-5):
        raise ValueError("each row of y_score must sum to 1 for multiclass AUC: pass probabilities")
    if multi_class == "ovr":
        return _averaged(formula, rows, average, _NAN_AUC)
    if average is None:
        raise NotImplementedError("multi_class='ovo' scores pairs, so it has no value per class")
    if w is not None:
        raise ValueError("for weighted one-against-one AUC, use evaluate with 'roc_auc_ovo'")
    return _finished(ranking.over_pairs(average), rows, _NAN_AUC)


@of_scores
def average_precision_score(
    y_true: Entries,
    y_score: Entries,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: Entries | None = None,
) -> float | Array:
    """The mean, over positives, of the precision at each one's score. Nothing is interpolated.

    Returns a float, or an array if `average` is None.

    - `y_true`: The true class of each row, or a multilabel matrix of 0 and 1.
    - `y_score`: The positive class's score, or one column per class, in sorted class order.
    - `pos_label`: The positive one of two classes.

    >>> fm.average_precision_score([0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4])
    0.833...
    """
    options.one_of("average", average, _AVERAGES)
    positive = options.label("pos_label", pos_label)
    formula, w = ranking.AVERAGE_PRECISION, as_weights(sample_weight)
    if (
        w is None
        and positive == 1
        and (value := _of_zeros_and_ones(formula, y_true, y_score)) == value
    ):
        return value
    truth, scores = as_labels(y_true, "y_true"), as_numbers(y_score, "y_score", exact=True)
    if scores.ndim == 1:
        value = _binary(formula, truth, scores, w, lambda found: positive_class(found, positive))
        return _ZERO_AP.single(value)
    if positive != 1:
        raise ValueError("pos_label is for two classes; leave it at 1 when y_score is a matrix")
    rows = column_rows(truth, scores, w, "y_score", None)
    _refuse_two_columns(scores, rows)
    return _averaged(formula, rows, average, _ZERO_AP)


@of_scores
def auc(x: Entries, y: Entries) -> float:
    """The area under the straight lines that join some points.

    Returns a float.

    - `x`: Each point's horizontal position. They may rise or fall, but not both.
    - `y`: Each point's height.

    >>> fm.auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    points = Rows(as_vector(x, "x"), as_vector(y, "y"), None, ("x", "y"))
    if len(points) < 2:
        raise ValueError("x and y need at least two points to enclose an area")

    def trapezoids(block: Rows) -> tuple[float, bool, bool]:
        span = slice(block.start, block.start + len(block) + 1)  # with the next block's first point
        return backend().trapezoids(points.y[span], points.p[span])

    areas, rises, falls = zip(*points.map(trapezoids), strict=True)
    area = sum(areas)
    if not abs(area) < np.inf:
        points.check(ANY_NUMBERS)
    if any(rises) and any(falls):
        raise ValueError("x both rises and falls; sort the points by x")
    return float(-area if any(falls) else area)
