"""Metrics of all classes at once: accuracy and its losses, MCC and kappa."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.backends.elementwise import unit_of
from fastmetrics.definitions.averages import class_mean
from fastmetrics.definitions.counts import COUNTS
from fastmetrics.definitions.metric import (
    SIGNED_UNIT,
    UNIT,
    Filled,
    Metric,
    Recipe,
)
from fastmetrics.definitions.natures import OverClasses, Share
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.inputs import options
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.class_table import ClassTable, PairWeights
from fastmetrics.statistics.counts import Confusion, outcomes
from fastmetrics.statistics.sums import RowScore, mean


def _right_and_wrong(counts: Confusion) -> tuple[Numeric, Numeric]:
    return counts.tp.sum(axis=-1), counts.fn.sum(axis=-1)


def _accuracy(counts: Confusion) -> Numeric:
    right, wrong = _right_and_wrong(counts)
    return right / (right + wrong)


def _error_rate(counts: Confusion) -> Numeric:
    right, wrong = _right_and_wrong(counts)
    return wrong / (right + wrong)


def balanced_accuracy(counts: Confusion) -> Filled:
    support = counts.tp + counts.fn
    only_predicted = ((counts.seen > 0) & (support == 0)).any(axis=-1)
    return Filled(class_mean(counts.tp / support, counted=support > 0), only_predicted)


def _rescaled(counts: Confusion) -> list[Array]:
    """The cells, scaled so that their products neither overflow nor underflow."""
    unit = unit_of((counts.tp + counts.fn).sum(axis=-1, keepdims=True))
    return [cell * unit for cell in counts.cells]


def mcc(counts: Confusion) -> Numeric:
    # Gorodkin's R_K, arranged so that no two large sums are subtracted.
    tp, fp, fn, tn = _rescaled(counts)
    spread = ((tp + fn) * (fp + tn)).sum(axis=-1) * ((tp + fp) * (fn + tn)).sum(axis=-1)
    return np.where(spread > 0, (tp * tn - fp * fn).sum(axis=-1) / np.sqrt(spread), 0.0)


def _has_one_class(counts: Confusion) -> Numeric:
    tp, _, fn, _ = _rescaled(counts)
    return (tp + fn > 0).sum(axis=-1) < 2


def kappa(counts: Confusion) -> Numeric:
    tp, fp, fn, tn = _rescaled(counts)
    return (tp * tn - fp * fn).sum(axis=-1) / ((tp + fn) * (fn + tn)).sum(axis=-1)


def _margins(tp: Numeric, fp: Numeric, fn: Numeric, _: Numeric) -> list[Numeric]:
    actual, predicted = tp + fn, tp + fp
    return [tp, actual, predicted, actual * predicted, actual * actual, predicted * predicted]


def _mcc_of_margins(*sums: Numeric) -> Numeric:
    right, total, predicted, chance, actual_squares, predicted_squares = sums
    spread = (total * total - actual_squares) * (total * predicted - predicted_squares)
    return np.where(spread > 0, (right * total - chance) / np.sqrt(spread), 0.0)


def _kappa_of_margins(*sums: Numeric) -> Numeric:
    right, total, _, chance, _, _ = sums
    return (right * total - chance) / (total * total - chance)


def _recall_if_present(tp: Numeric, fp: Numeric, fn: Numeric, _: Numeric) -> list[Numeric]:
    return [np.where(tp + fn > 0, tp / (tp + fn), 0.0), (tp + fn > 0) * 1.0]


KAPPA_POWERS = {None: 0, "linear": 1, "quadratic": 2}


def kappa_by_distance(
    disagreement: Numeric, actual: Array, predicted: Array, rank: Array, power: int
) -> Numeric:
    """Kappa from the summed |rank difference| ** power, and each class's weight and rank."""
    total = actual.sum(axis=-1, keepdims=True)
    a, b = actual / total, predicted / total
    if power == 0:
        chance = (a * (1 - b)).sum(axis=-1)
    elif power == 1:  # the chance of falling on opposite sides of each gap between ranks
        below_a, below_b = (x[..., :-1].cumsum(-1) for x in (a, b))
        above_a, above_b = (x[..., :0:-1].cumsum(-1)[..., ::-1] for x in (a, b))
        chance = (np.diff(rank) * (below_a * above_b + below_b * above_a)).sum(axis=-1)
    else:
        mean_a, mean_b = ((x * rank).sum(axis=-1, keepdims=True) for x in (a, b))
        variances = (a * (rank - mean_a) ** 2 + b * (rank - mean_b) ** 2).sum(axis=-1)
        chance = variances + (mean_a - mean_b)[..., 0] ** 2
    return np.where(chance > 0, 1 - disagreement / total[..., 0] / chance, np.nan)


def _kappa_of_table(power: int, table: PairWeights, by_position: bool = False) -> Numeric:
    """Classes are ranked among those seen, unless they are `by_position` in a list of them all."""
    rank = table.classes.astype(float) if by_position else (table.seen > 0).cumsum(axis=-1)
    distance, weights = abs(rank[..., :, None] - rank[..., None, :]) ** power, table.weights
    disagreement = (weights * distance).sum(axis=(-2, -1))
    return kappa_by_distance(disagreement, weights.sum(-1), weights.sum(-2), rank, power)


def wrong_labels(rows: Rows, _: float) -> Array:
    """The share of each multilabel row's labels that are wrong."""
    if isinstance(rows.y, np.ndarray) and isinstance(rows.p, np.ndarray):
        wrong = (rows.y != rows.p).view(np.uint8)
        return np.einsum("ij->i", wrong, dtype=np.uint32) / rows.y.shape[1]
    row, _column, outcome = outcomes(rows)
    return backend().scatter_add(row, (outcome == 1) | (outcome == 2), len(rows)) / rows.y.shape[1]


def any_wrong(rows: Rows, _: float) -> Array:
    return np.ceil(wrong_labels(rows, _))


def _of_classes(
    name: str,
    recipe: Recipe,
    direction: bool = True,
    bounds: tuple[float, float] = UNIT,
    multilabel: Recipe | None = None,
    undefined_when: str = "its rows have no weight",
) -> Metric:
    """A metric of any number of classes, none of which is singled out."""
    return Metric(
        name, "labels", direction, bounds, recipe, recipe, multilabel, undefined_when=undefined_when
    )


ANY_WRONG = RowScore(Term(any_wrong), view="labels")
WRONG_LABELS = RowScore(Term(wrong_labels), view="labels")
ONLY_PREDICTED = "a class is predicted but never occurs"
ONE_SHARED_CLASS = "both inputs hold one and the same class"

_ERRORS = Recipe((COUNTS,), _error_rate, Share(lambda counts: _right_and_wrong(counts)[::-1]))
_EXACT_ROWS = Recipe((ANY_WRONG,), lambda total: 1 - mean(total))
_BALANCED = Recipe((COUNTS,), balanced_accuracy, OverClasses(_recall_if_present, np.divide))
_ACCURACY = Recipe((COUNTS,), _accuracy, Share(_right_and_wrong))
for _metric in (
    _of_classes("accuracy", _ACCURACY, multilabel=_EXACT_ROWS),
    _of_classes("zero_one_loss", _ERRORS, False, multilabel=Recipe((ANY_WRONG,), mean)),
    _of_classes("hamming_loss", _ERRORS, False, multilabel=Recipe((WRONG_LABELS,), mean)),
):
    register(replace(_metric, ignores_classes=True))
register(_of_classes("balanced_accuracy", _BALANCED, undefined_when=ONLY_PREDICTED))
_KAPPA = Recipe((COUNTS,), kappa, OverClasses(_margins, _kappa_of_margins, implies_negatives=True))
_MCC_BY_SUMS = OverClasses(_margins, _mcc_of_margins, implies_negatives=True)
_MCC = Recipe((COUNTS,), mcc, _MCC_BY_SUMS, is_arbitrary=_has_one_class)
register(_of_classes("mcc", _MCC, bounds=SIGNED_UNIT, undefined_when="y_true holds only one class"))


@parameterised("kappa")
def _kappa_metric(weights: str | None = None) -> Metric:
    power = KAPPA_POWERS[options.one_of("weights", weights, tuple(KAPPA_POWERS))]
    plain = _of_classes("kappa", _KAPPA, True, SIGNED_UNIT, None, ONE_SHARED_CLASS)
    if not power:
        return plain
    among_seen, among_all = (
        Recipe((ClassTable(),), partial(_kappa_of_table, power, by_position=x))
        for x in (False, True)
    )
    return replace(plain, vector=among_seen, matrix=among_all)
