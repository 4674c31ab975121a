"""Metrics of class counts: their formulas, their averages over classes, and their names."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.averages import AVERAGES, class_mean
from fastmetrics.definitions.metric import (
    FROM_ZERO,
    SIGNED_UNIT,
    UNIT,
    Filled,
    Metric,
    Recipe,
    filled,
)
from fastmetrics.definitions.natures import Nature, OverClasses, Share, unchanged
from fastmetrics.definitions.ranking import precision_at_k, recall_at_k
from fastmetrics.definitions.registry import alias, as_metric, parameterised, register
from fastmetrics.inputs import options
from fastmetrics.statistics.class_table import PairWeights
from fastmetrics.statistics.counts import ClassCounts, Confusion

# From TP, FP, FN and TN to a value, which is NaN where undefined.
Formula: TypeAlias = Callable[[Numeric, Numeric, Numeric, Numeric], Numeric]

COUNTS, LABEL_COUNTS = ClassCounts(), ClassCounts(is_multilabel=True)


def precision(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    return tp / (tp + fp)


def recall(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    return tp / (tp + fn)


def jaccard(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    return tp / (tp + fp + fn)


def f_beta(beta: float) -> Formula:
    square = options.number("beta", beta, 0) * float(beta)
    if square == math.inf:
        return recall
    return lambda tp, fp, fn, tn: (1 + square) * tp / ((1 + square) * tp + square * fn + fp)


def positive_likelihood(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    return np.where(fp > 0, tp / (tp + fn) / (fp / (fp + tn)), np.nan)


def negative_likelihood(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    return positive_likelihood(fn, tn, tp, fp)


def pooled(counts: Confusion) -> list[Numeric]:
    """The four cells summed over the classes seen."""
    return [np.where(counts.seen > 0, cell, 0.0).sum(axis=-1) for cell in counts.cells]


def _finish(formula: Formula, average: str, convention: float, counts: Confusion) -> Filled:
    if average == "binary":
        return filled(formula(*(cell[..., 1] for cell in counts.cells)), convention)
    if average == "micro":
        return filled(formula(*pooled(counts)), convention)
    values, undefined = filled(formula(*counts.cells), convention)
    seen, support = counts.seen > 0, counts.tp + counts.fn if average == "weighted" else None
    return Filled(class_mean(values, support, seen), (undefined & seen).any(axis=-1))


def _over_classes(formula: Formula, average: str) -> OverClasses | None:
    """None for a formula that reads TN, which every other class's rows change."""
    if math.isnan(formula(2.0, 3.0, 5.0, math.nan)):
        return None
    if average == "micro":
        return OverClasses(lambda *cells: cells[:3], lambda *x: formula(x[0], x[1], x[2], math.nan))

    def parts(tp: Numeric, fp: Numeric, fn: Numeric, seen: Numeric) -> list[Numeric]:
        weight = seen * (tp + fn if average == "weighted" else 1.0)
        return [filled(formula(tp, fp, fn, math.nan)).value * weight, weight]

    return OverClasses(parts, np.divide)


def from_formula(
    name: str,
    formula: Formula,
    average: str,
    greater_is_better: bool,
    bounds: tuple[float, float],
    convention: float = 0.0,
    undefined_when: str = "it divides zero by zero",
    nature: Nature | None = None,
) -> Metric:
    binary = options.one_of("average", average, ("binary", *AVERAGES)) == "binary"
    recipe = Recipe((COUNTS,), partial(_finish, formula, average, convention), nature)
    matrix, table = (None, None) if binary else (recipe, Recipe((LABEL_COUNTS,), recipe.finish))
    reason = undefined_when if binary else f"for some class {undefined_when}"
    return Metric(
        name, "labels", greater_is_better, bounds, recipe, matrix, table, None, binary, reason
    )


NO_PREDICTED = "no row is predicted positive"
ALL_PREDICTED = "no row is predicted negative"
CLASS_ABSENT = "a class is absent"
NO_ACTUAL = "no row is positive"
NO_NEGATIVE = "no row is negative"
NEITHER = "no row is positive or predicted positive"


def _share(hits: str, misses: str, scale: Callable[[Numeric], Numeric] = unchanged) -> Share:
    def total(counts: Confusion, cells: str) -> Numeric:
        return sum(getattr(counts, cell)[..., 1] for cell in cells.split())

    return Share(lambda counts: (total(counts, hits), total(counts, misses)), scale)


_RATES: dict[str, tuple[Formula, bool, str, Share | None]] = {
    "precision": (precision, True, NO_PREDICTED, _share("tp", "fp")),
    "recall": (recall, True, NO_ACTUAL, _share("tp", "fn")),
    "specificity": (lambda tp, fp, fn, tn: tn / (tn + fp), True, NO_NEGATIVE, _share("tn", "fp")),
    "fpr": (lambda tp, fp, fn, tn: fp / (tn + fp), False, NO_NEGATIVE, _share("fp", "tn")),
    "fnr": (lambda tp, fp, fn, tn: fn / (tp + fn), False, NO_ACTUAL, _share("fn", "tp")),
    "npv": (lambda tp, fp, fn, tn: tn / (tn + fn), True, ALL_PREDICTED, _share("tn", "fn")),
    "f1": (f_beta(1), True, NEITHER, _share("tp", "fp fn", lambda share: 2 * share / (1 + share))),
    "jaccard": (jaccard, True, NEITHER, _share("tp", "fp fn")),
    "youden": (lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (tn + fp), True, CLASS_ABSENT, None),
}
_ALIASES = {"tpr": "recall", "sensitivity": "recall", "tnr": "specificity", "ppv": "precision"}


def _register_rates(average: str) -> None:
    suffix = "" if average == "binary" else f"_{average}"
    for name, (formula, direction, reason, share) in _RATES.items():
        bounds = SIGNED_UNIT if name == "youden" else UNIT
        nature = share if average == "binary" else _over_classes(formula, average)
        register(
            from_formula(name + suffix, formula, average, direction, bounds, 0.0, reason, nature)
        )
    for name, meaning in _ALIASES.items():
        alias(name + suffix, meaning + suffix)

    @parameterised("fbeta" + suffix, beta=2)
    def fbeta(beta: float, average: str = average) -> Metric:
        nature = None if average == "binary" else _over_classes(f_beta(beta), average)
        return from_formula("fbeta", f_beta(beta), average, True, UNIT, 0.0, NEITHER, nature)


for _average in ("binary", *AVERAGES):
    _register_rates(_average)


def _also_at_k(plain: Metric, at_k: Callable[[float], Metric]) -> None:
    parameterised(plain.name)(lambda k=None: plain if k is None else at_k(k))


_also_at_k(as_metric("precision"), precision_at_k)
_also_at_k(as_metric("recall"), recall_at_k)
register(from_formula("tp", lambda tp, fp, fn, tn: tp, "binary", True, FROM_ZERO))
register(from_formula("fp", lambda tp, fp, fn, tn: fp, "binary", False, FROM_ZERO))
register(from_formula("fn", lambda tp, fp, fn, tn: fn, "binary", False, FROM_ZERO))
register(from_formula("tn", lambda tp, fp, fn, tn: tn, "binary", True, FROM_ZERO))
register(
    from_formula(
        "flagged",
        lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn),
        "binary",
        False,
        UNIT,
        np.nan,
        nature=_share("tp fp", "fn tn"),
    )
)
_PREVALENCE = Recipe(
    (ClassCounts("truth"),),
    lambda counts: (counts.tp + counts.fn)[..., 1] / np.sum(counts.cells, axis=0)[..., 1],
    _share("tp fn", "fp tn"),
)
register(Metric("prevalence", "labels", False, UNIT, _PREVALENCE, binary=True))
register(from_formula("lr_positive", positive_likelihood, "binary", True, FROM_ZERO, np.nan))
register(from_formula("lr_negative", negative_likelihood, "binary", False, FROM_ZERO, np.nan))


def _as_two_columns(values: Array) -> Array:
    """A view, made in a tenth of the time that `np.broadcast_to` takes."""
    values = np.ascontiguousarray(values)
    return np.ndarray((len(values), 2), values.dtype, values.data, strides=(values.itemsize, 0))


def at_thresholds(
    metric: Metric, tp: Array, fp: Array, positives: float, negatives: float
) -> Filled:
    """A count metric at each of many thresholds, given the weight that each one flags."""
    recipe, cells = metric.recipe("vector"), (tp, fp, positives - tp, negatives - fp)
    if metric.binary:  # only the second class is read, so views can stand in for the first
        tp, fp, fn, tn = map(_as_two_columns, cells)
        return recipe.apply(Confusion(np.array([False, True]), tp, fp, fn, tn, tp))
    counts = Confusion.of_binary(cells)
    if recipe.statistics == (COUNTS,):
        return recipe.apply(counts)
    weights = np.where(np.eye(2, dtype=bool), counts.tp[:, None], counts.fp[:, None])
    return recipe.apply(PairWeights(counts.classes, weights, counts.seen))
