"""Intervals for the AUC and for average precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Scored
from fastmetrics.definitions.metric import Recipe
from fastmetrics.definitions.natures import Concordance
from fastmetrics.definitions.ranking import AVERAGE_PRECISION, ROC_AUC
from fastmetrics.inference.formulas import Limits, logit, nan_as_zero, newcombe, wider, wilson
from fastmetrics.inference.methods.base import (
    ByEntry,
    Dependence,
    Method,
    Summaries,
    per_cell,
    per_row,
    weighed,
)
from fastmetrics.inference.methods.jackknife import centred
from fastmetrics.inference.methods.means import DELTA
from fastmetrics.inference.moments import Pieces
from fastmetrics.inference.units import UnitMap
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Statistic, reducer_of
from fastmetrics.statistics.placements import (
    PLACEMENTS,
    PLAIN_PLACEMENTS,
    SQUARES,
    WEIGHTED_PLACEMENTS,
    placements,
)
from fastmetrics.statistics.powers import Weights, WeightSums, squared_weights
from fastmetrics.statistics.tally import Swept, Tally, grouped_order

DELONG = "DeLong-Newcombe"
# An interval from sizes alone guards one whose variance rests on a few misplaced rows. Between
# these numbers of them it fades out, as the variance can then be trusted.
_FEW_MISPLACED, _MANY_MISPLACED = 40.0, 160.0
_ENOUGH_PER_CLASS = 100


def _guarded(
    limits: Limits, guard: Callable[[], Limits], value: Array, n_misplaced: Array
) -> Limits:
    trust = np.interp(n_misplaced, [_FEW_MISPLACED, _MANY_MISPLACED], [1.0, 0.0])
    if not trust.any():
        return limits
    low, high = (value + trust * (end - value) for end in guard())
    return wider(limits, (low, high))


def _cost_of_heavy_negative(positive: Array, negative: Array) -> Array:
    """About what share of average precision one more negative at the very top would take, beyond
    one as light as a positive. Both weights are shares of all the positives'.
    """
    light, heavy = (x * np.log1p(1 / x) for x in (positive, negative))
    return np.fmax(heavy - light, 0.0)


def _class_totals(swept: Swept) -> Array:
    """Along a last axis. Each class lies together in memory, or NumPy would loop over pairs."""
    return np.array([swept.positives.T, swept.negatives.T]).T


def auc_influence(column: Scored, totals: Array, auc: Array, rows: Rows) -> Array:
    """Each row's share of its class's weight, times how much better than the mean it is placed."""
    placed = placements(column, totals)
    np.subtract(per_row(1 - auc, rows), placed, out=placed)
    placed *= per_cell(1 / totals, (~column.positive).view(np.uint8), rows)
    return placed


def precision_influence(column: Scored, totals: Array, value: Array, rows: Rows) -> Array:
    order = grouped_order(column.score, column.group, len(totals))
    slopes = backend().precision_slopes(column, *order)
    np.subtract(slopes, per_row(value, rows), out=slopes, where=column.positive)
    slopes *= per_row(1 / totals[:, 0], rows)
    return weighed(slopes, rows)


class OfAuc(Method):
    """The wider ends of DeLong's (1988) interval on the logit scale and of Newcombe's (2006).

    DeLong's variance is too small just when a good model's few mistakes are absent by luck.
    Newcombe's depends only on the classes' effective sizes.
    """

    name = DELONG
    is_of_ranks = True

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        return PLAIN_PLACEMENTS, WEIGHTED_PLACEMENTS, Weights("binary", "binary", by_class=True)

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        assert isinstance(given.recipe.nature, Concordance)
        self._slope, self._offset = given.recipe.nature.slope, given.recipe.nature.offset
        plain, weighted, by_class = given.extra
        self._totals = totals = _class_totals(plain)
        self._auc = auc = ROC_AUC.finish(given.own[0])
        by_class = WeightSums(*(np.asfortranarray(x[:, ::-1]) for x in by_class))  # positives first
        has_plain_rows = (by_class.n_given.sum(axis=1) < given.weights.n_given)[:, None]
        sizes = by_class.with_plain_rows(has_plain_rows * np.rint(totals - by_class.weight))
        # The mean squared distance of each class's placements from 1 - AUC.
        missed = (1 - auc)[:, None]
        spread = np.array([plain.values[x] for x in SQUARES]).T / totals - missed**2
        if weighted is not None:
            first = weighted.values[PLACEMENTS[0]] / weighted.positives
            second = np.stack([weighted.values[x][:, k] for k, x in enumerate(SQUARES)], axis=1)
            exact = second / sizes.squares - 2 * missed * first + missed**2
            spread = np.where(has_plain_rows, spread, exact)
        self._sizes, counts = sizes.effective_rows, sizes.n_counted
        self._spread = spread = np.where(spread > 1e-13 * missed, spread, 0.0)  # less is rounding
        self._factors = np.where(counts > 1, counts / (counts - 1), np.nan)
        variance = spread / self._sizes * self._factors
        self.error = self._slope * np.sqrt(variance.sum(axis=1))
        self.n_rare, self._rarer = self._sizes.min(axis=1), int(sizes.n_counted.sum(0).argmin())
        self.step = self._slope / (2 * self.n_rare)

    def limits(self, z: float, dependence: Dependence) -> Limits:
        t, auc = dependence.critical(z), self._auc
        sizes = self._sizes.T / dependence.inflation
        delong = logit(auc, self.error / self._slope * np.sqrt(dependence.inflation), t)
        n_misplaced = sizes.min(axis=0) * np.minimum(auc, 1 - auc)
        low, high = _guarded(delong, lambda: newcombe(auc, sizes[0], sizes[1], t), auc, n_misplaced)
        return self._offset + self._slope * low, self._offset + self._slope * high

    def influence(self, rows: Rows) -> Array:
        values = auc_influence(PLAIN_PLACEMENTS.source.single(rows), self._totals, self._auc, rows)
        return values if self._slope == 1 else self._slope * values

    def pieces(self, entries: ByEntry, units: UnitMap, turn: int) -> Array:
        """Obuchowski's (1997), from each unit's weight and placements in each class."""
        swept, group, pieces = entries.summaries[0], units.group, 0.0
        for k, term in enumerate(PLACEMENTS):
            weight, placed = (
                units.sums(x[units.entries]) for x in (swept[k], swept.values[term][turn])
            )
            count = backend().scatter_add(group, weight > 0, len(self._auc))
            scale = np.sqrt(np.where(count > 1, count / (count - 1), np.nan)) / self._totals[:, k]
            pieces += (weight * (1 - self._auc)[group] - placed) * scale[group]
        return np.multiply(self._slope, pieces)

    def basis(self, entries: ByEntry) -> Array:
        return entries.summaries[0][self._rarer]

    @property
    def n_basis(self) -> Array:
        return self._sizes[:, self._rarer]

    @property
    def n_mistakes(self) -> Array:
        """Kish's count of the placements, in the class where fewer rows have any."""
        squared = np.minimum(self._auc, 1 - self._auc)[:, None] ** 2
        return nan_as_zero(self._sizes * squared / (squared + self._spread)).min(axis=1)


class OfInfluences(Method):
    """The delta method on the logit scale, for average precision and for means over classes.

    It is at least as wide as Wilson's interval on the positives, while those are few.
    """

    name = DELTA
    needs_rows = is_of_ranks = True

    @staticmethod
    def suits(given: Summaries) -> bool:
        """A mean over rare classes is biased, which only resamples show."""
        positives = given.own[0].positives
        if positives.ndim == 1:
            return True
        rows = positives.T * (given.weights.effective_rows / given.weights.weight)
        return bool(rows.min() >= _ENOUGH_PER_CLASS)

    def __init__(self, given: Summaries, rows: Rows) -> None:
        super().__init__(given)
        tally, swept = given.recipe.statistics[0], given.own[0]
        assert isinstance(tally, Tally)
        is_auc, n_groups = isinstance(given.recipe.nature, Concordance), len(self.value)
        influence_of = auc_influence if is_auc else precision_influence
        totals = _class_totals(swept).reshape(n_groups, -1, 2)
        values = (ROC_AUC if is_auc else AVERAGE_PRECISION).finish(swept).reshape(n_groups, -1)
        self._values, self._sizes = values, totals[..., 0].copy()
        self._unseen: Numeric = 0.0
        total: Any = None
        for k, column in enumerate(tally.source.columns(rows)):
            one = influence_of(column, totals[:, k], values[:, k], rows)
            total = one if total is None else np.add(total, one, out=total)
            if rows.w is not None:
                squares = reducer_of(rows).cells(squared_weights(rows).w, column.positive, 2)
                self._sizes[:, k] *= self._sizes[:, k] / squares[..., 1]
                if not is_auc:
                    typical = squares[..., ::-1] / totals[:, k] / totals[:, k, :1]
                    self._unseen += _cost_of_heavy_negative(*typical.T) * values[:, k]
        self._influence = total if values.shape[1] == 1 else total / values.shape[1]
        self._rows = rows
        pieces = Pieces.of(self._influence, rows.groups, n_groups)
        error = pieces._replace(count=given.weights.n_counted).error
        self.error = np.where(totals[..., 0].min(axis=1) > 0, error, np.nan)
        self.n_rare = self._sizes.min(axis=1)
        self.step = 1 / (2 * self.n_rare * values.shape[1])

    def limits(self, z: float, dependence: Dependence) -> Limits:
        t, values = dependence.critical(z), self._values
        sizes: Numeric = self._sizes / np.reshape(dependence.inflation, (-1, 1))
        # Each positive counts toward its own precision, so few of them flatter the value.
        fair, level = np.maximum(values - min(z, 1.0) / (2 * sizes), 0.0), np.reshape(t, (-1, 1))
        down, up = (
            np.linalg.norm(end - values, axis=1) / values.shape[1]
            for end in (wilson(fair, sizes, level)[0], wilson(values, sizes, level)[1])
        )
        low, high = logit(self.value, self.error * np.sqrt(dependence.inflation), t)
        unseen = self._unseen / values.shape[1] * t * t / 3
        delta = self.value - np.hypot(self.value - low, unseen), high
        n_misplaced = self.n_mistakes / dependence.inflation
        return _guarded(
            delta, lambda: (self.value - down, self.value + up), self.value, n_misplaced
        )

    def influence(self, rows: Rows) -> Array:
        return self._influence

    def _by_entry(self, values: Array, entries: ByEntry) -> Array:
        assert entries.codes is not None
        return backend().scatter_add(entries.codes, values, len(entries.weight))

    def pieces(self, entries: ByEntry, units: UnitMap, turn: int) -> Array:
        sums = units.sums(self._by_entry(self._influence, entries)[units.entries])
        return centred(sums, units, len(self.value), 0.5)

    def basis(self, entries: ByEntry) -> Array:
        if self._values.shape[1] > 1:
            return entries.weight
        return self._by_entry(weighed(self._rows.y, self._rows), entries)

    @property
    def n_basis(self) -> Array:
        return self._sizes.sum(axis=1)

    @property
    def n_mistakes(self) -> Array:
        return (self._sizes * np.minimum(self._values, 1 - self._values)).min(axis=1)
