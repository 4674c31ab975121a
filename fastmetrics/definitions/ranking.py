"""Metrics of how scores rank two classes: the terms of the sweep, their finishers and names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Numeric, Step, Term
from fastmetrics.backends.elementwise import log1p, maximum, minimum, unit_of, where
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
from fastmetrics.definitions.natures import Concordance, LargestGap, MeanPrecision, Nature
from fastmetrics.definitions.registry import alias, parameterised, register
from fastmetrics.definitions.retrieval import (
    cutoff,
    list_average_precision,
    list_precision,
    list_recall,
    of_lists,
)
from fastmetrics.inputs import options
from fastmetrics.statistics.coarse import declare_floor
from fastmetrics.statistics.tally import (
    EACH_CLASS,
    EACH_ENTRY,
    EACH_PAIR,
    ROUNDING,
    SCORES,
    Swept,
    Tally,
    TallySource,
)

ONE_CLASS = "y_true holds only one class"
NO_POSITIVE = "no row is positive"
_TINY = 2.0**-1022  # keeps 0/0 out of steps that flag nothing


def roc_trapezoid(s: Step, _: float) -> Numeric:
    return (s.fp1 - s.fp0) * ((s.tp0 + s.tp1) * unit_of(s.positives))


def roc_trapezoid_up_to(s: Step, fpr: float) -> Numeric:
    width = minimum(maximum(fpr * s.negatives, s.fp0), s.fp1) - s.fp0
    rise = (s.tp1 - s.tp0) * (width / maximum(s.fp1 - s.fp0, _TINY))
    return width / s.negatives * ((s.tp0 + rise / 2) / s.positives)


def precision_step(s: Step, _: float) -> Numeric:
    return (s.tp1 - s.tp0) * (s.tp1 / maximum(s.tp1 + s.fp1, _TINY))


def precision_integral(s: Step, _: float) -> Numeric:
    """The exact area under precision while TP and FP rise in proportion (Davis and Goadrich)."""
    gained, before = s.tp1 - s.tp0, s.tp0 + s.fp0
    added = maximum(gained + (s.fp1 - s.fp0), _TINY)
    slope = gained / added
    growth = log1p(where(before > added * _TINY, added / maximum(before, _TINY), 0.0))
    return slope * (gained + (s.tp0 - slope * before) * growth)


def rate_gap(s: Step, _: float) -> Numeric:
    return abs(s.tp1 / maximum(s.positives, _TINY) - s.fp1 / maximum(s.negatives, _TINY))


def caught_within_fpr(s: Step, fpr: float) -> Numeric:
    return where(s.fp1 <= fpr * s.negatives * (1 + ROUNDING), s.tp1, 0.0)


def precision_from_recall(s: Step, recall: float) -> Numeric:
    reached = s.tp1 >= recall * s.positives * (1 - ROUNDING)
    return where(reached, s.tp1 / maximum(s.tp1 + s.fp1, _TINY), 0.0)


def caught_in_top(s: Step, k: float) -> Numeric:
    """The positives among the top `k` of weight; a negative `k` is a share of all the weight."""
    limit = where(k < 0, -k * (s.positives + s.negatives), k)
    before, after = s.tp0 + s.fp0, s.tp1 + s.fp1
    inside = minimum(maximum(limit, before), after) - before
    return (s.tp1 - s.tp0) * (inside / maximum(after - before, _TINY))


AREA = Term(roc_trapezoid)
PRECISION_STEPS = Term(precision_step)
PRECISION_AREA = Term(precision_integral)
RATE_GAP = Term(rate_gap, reduce="max")
declare_floor(PRECISION_STEPS, PRECISION_AREA)  # positives that tie score more than ones that don't


class SweepFormula(NamedTuple):
    """Terms of the sweep, and the function of them that is a value for each tallied column."""

    terms: tuple[Term, ...]
    finish: Callable[[Swept], Numeric]
    nature: Nature | None = None

    def recipe(self, source: TallySource = SCORES) -> Recipe:
        return Recipe((Tally(source, self.terms),), self.finish, self.nature)


def _share(part: Numeric, whole: Numeric) -> Numeric:
    """part / whole, held to 1 against rounding, or NaN if there is no whole."""
    if isinstance(whole, float):
        return min(part / whole, 1.0) if whole > 0 else np.nan
    return np.where(whole > 0, np.minimum(part / whole, 1.0), np.nan)


def _with_both_classes(swept: Swept, value: Numeric) -> Numeric:
    return np.where((swept.positives > 0) & (swept.negatives > 0), value, np.nan)


def _roc_auc(swept: Swept) -> Numeric:
    positives, negatives, values = swept
    return _share(values[AREA], 2 * negatives * (positives * unit_of(positives)))


def _per_positive(term: Term) -> SweepFormula:
    return SweepFormula((term,), lambda swept: _share(swept.values[term], swept.positives))


ROC_AUC = SweepFormula((AREA,), _roc_auc, Concordance())
AVERAGE_PRECISION = _per_positive(PRECISION_STEPS)._replace(nature=MeanPrecision())


@lru_cache(maxsize=64)
def partial_area(low: float, high: float, standardized: bool) -> SweepFormula:
    """The ROC area between two false positive rates; McClish's rescaling puts chance at 0.5."""
    terms = tuple(Term(roc_trapezoid_up_to, fpr) for fpr in (high, low) if fpr)

    def finish(swept: Swept) -> Numeric:
        area = swept.values[terms[0]] - (swept.values[terms[1]] if low else 0.0)
        chance = (high * high - low * low) / 2
        rescaled = (1 + (area - chance) / (high - low - chance)) / 2
        return _with_both_classes(swept, np.minimum(rescaled, 1.0) if standardized else area)

    return SweepFormula(terms, finish)


def over_pairs(average: str) -> Recipe:
    """Hand and Till's (2001) mean AUC over the pairs of classes that both occur."""

    def finish(swept: Swept) -> Numeric:
        values = _roc_auc(swept)
        support = swept.positives + swept.negatives if average == "weighted" else None
        return class_mean(values, support, ~np.isnan(values))

    return SweepFormula((AREA,), finish).recipe(EACH_PAIR)


def over_classes(formula: SweepFormula, average: str | None, convention: float) -> Recipe:
    """Each class against the rest: their "macro" or "weighted" mean, "micro", or None for each."""

    def finish(swept: Swept) -> Filled:
        values, undefined = each = filled(formula.finish(swept), convention)
        if average in ("micro", None):
            return each
        support = swept.positives if average == "weighted" else None
        return Filled(class_mean(values, support), undefined.any(axis=-1))

    source = EACH_ENTRY if average == "micro" else EACH_CLASS
    nature = formula.nature if average == "macro" else None
    return SweepFormula(formula.terms, finish, nature).recipe(source)


def _ranking(
    name: str, formula: SweepFormula, reason: str, bounds: tuple[float, float] = UNIT, **more: Any
) -> Metric:
    return Metric(name, "scores", True, bounds, formula.recipe(), undefined_when=reason, **more)


def _zero_if_undefined(formula: SweepFormula) -> SweepFormula:
    return formula._replace(finish=lambda swept: filled(formula.finish(swept)))


_KS = SweepFormula(
    (RATE_GAP,), lambda swept: _with_both_classes(swept, swept.values[RATE_GAP]), LargestGap()
)
register(
    _ranking(
        "roc_auc", ROC_AUC, ONE_CLASS, table=over_classes(ROC_AUC, "macro", np.nan), symmetric=True
    )
)
register(
    _ranking(
        "gini",
        SweepFormula((AREA,), lambda x: 2 * _roc_auc(x) - 1, Concordance(2.0, -1.0)),
        ONE_CLASS,
        SIGNED_UNIT,
        symmetric=True,
    )
)
register(_ranking("ks", _KS, ONE_CLASS, symmetric=True))
register(_ranking("pr_auc", _zero_if_undefined(_per_positive(PRECISION_AREA)), NO_POSITIVE))


@parameterised("average_precision")
def _average_precision(average: str = "macro", k: int | None = None) -> Metric:
    options.one_of("average", average, AVERAGES)
    lists = Term(list_average_precision, cutoff(k))
    if k is not None:  # on a matrix it could mean each row's, or each column's as without k
        return Metric("average_precision", "scores", True, UNIT, lists=lists)
    several = over_classes(AVERAGE_PRECISION, average, 0.0)
    formula = _zero_if_undefined(AVERAGE_PRECISION)
    return _ranking(
        "average_precision", formula, NO_POSITIVE, matrix=several, table=several, lists=lists
    )


alias("map", "average_precision")


@parameterised("roc_auc_ovr")
def _one_against_rest(average: str = "macro") -> Metric:
    options.one_of("average", average, AVERAGES)
    recipe, reason = over_classes(ROC_AUC, average, np.nan), "a class has no rows, or all of them"
    return Metric("roc_auc_ovr", "scores", True, UNIT, None, recipe, recipe, undefined_when=reason)


@parameterised("roc_auc_ovo")
def _one_against_one(average: str = "macro") -> Metric:
    options.one_of("average", average, ("macro", "weighted"))
    recipe = over_pairs(average)
    return Metric("roc_auc_ovo", "scores", True, UNIT, matrix=recipe, undefined_when=ONE_CLASS)


@parameterised("partial_auc", max_fpr=0.1)
def _partial_auc(max_fpr: float, min_fpr: float = 0.0, standardized: bool = True) -> Metric:
    high = options.number("max_fpr", max_fpr, 0, 1, "(]")
    low = options.number("min_fpr", min_fpr, 0, high, "[)")
    formula = partial_area(low, high, options.flag("standardized", standardized))
    lowest = (1 - (high + low) / (2 - high - low)) / 2
    return _ranking(
        "partial_auc", formula, ONE_CLASS, (lowest, 1.0) if standardized else (0.0, high - low)
    )


@parameterised("recall_at_fpr", fpr=0.1)
def _recall_at_fpr(fpr: float) -> Metric:
    term = Term(caught_within_fpr, options.number("fpr", fpr, 0, 1), "max")
    finish = _per_positive(term).finish
    formula = SweepFormula((term,), lambda swept: _with_both_classes(swept, finish(swept)))
    return _ranking("recall_at_fpr", formula, ONE_CLASS)


@parameterised("precision_at_recall", recall=0.8)
def _precision_at_recall(recall: float) -> Metric:
    term = Term(precision_from_recall, options.number("recall", recall, 0, 1), "max")
    formula = SweepFormula((term,), lambda x: np.where(x.positives > 0, x.values[term], np.nan))
    return _ranking("precision_at_recall", formula, NO_POSITIVE)


@parameterised("precision_at_k", k=10)
def precision_at_k(k: float) -> Metric:
    term = Term(caught_in_top, options.number("k", k, 0, ends="()"))

    def finish(swept: Swept) -> Numeric:
        has_weight = swept.positives + swept.negatives > 0
        return _share(swept.values[term], np.where(has_weight, k, 0.0))

    pooled = SweepFormula((term,), finish).recipe()
    return replace(of_lists("precision_at_k", list_precision, term.parameter), vector=pooled)


def recall_at_k(k: float) -> Metric:
    term = Term(caught_in_top, options.number("k", k, 0, ends="()"))
    pooled = _zero_if_undefined(_per_positive(term)).recipe()
    metric = of_lists("recall", list_recall, term.parameter)
    return replace(metric, vector=pooled, undefined_when=NO_POSITIVE)


@parameterised("lift")
def _lift(fraction: float = 0.1) -> Metric:
    term = Term(caught_in_top, -options.number("fraction", fraction, 0, 1, "(]"))
    finish = _per_positive(term).finish
    return _ranking(
        "lift", SweepFormula((term,), lambda x: finish(x) / fraction), NO_POSITIVE, FROM_ZERO
    )
