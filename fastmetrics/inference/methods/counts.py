"""Intervals for shares, and for any other function of counts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import Recipe
from fastmetrics.definitions.natures import Share
from fastmetrics.inference.formulas import (
    Limits,
    clopper_pearson,
    fewest,
    nan_as_zero,
    poisson,
    wider,
    wilson,
)
from fastmetrics.inference.methods.base import ByEntry, Dependence, Method, Summaries, per_cell
from fastmetrics.inference.methods.cells import FourCells, cells_of, outcome_of
from fastmetrics.inference.methods.jackknife import centred, less
from fastmetrics.inference.units import UnitMap
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.counts import Confusion
from fastmetrics.statistics.powers import Squared, WeightSums
from fastmetrics.statistics.ragged import InBlocks

WILSON, CLOPPER_PEARSON, MOVER = "Wilson", "Clopper-Pearson", "MOVER"
_NUDGE = 1e-6


def share_limits(
    share: Array, trials: Array, variance: Array, is_uneven: Array, z: Numeric, inflation: Numeric
) -> Limits:
    """Wilson's interval or, with uneven weights, Korn and Graubard's (1998).

    Theirs is Clopper and Pearson's on as many trials as would give `variance`, but never on more
    than `trials`, the effective number of rows.
    """
    low, high = wilson(share, size := trials / inflation, z)
    low = np.minimum(low, fewest(share * size, z) / size)
    high = np.maximum(high, 1 - fewest((1 - share) * size, z) / size)
    if is_uneven.any():
        trials = np.fmin(np.where(variance > 0, share * (1 - share) / variance, np.inf), trials)
        exact = clopper_pearson(share, trials / inflation, z)
        low, high = np.where(is_uneven, exact, (low, high))
    return low, high


class OfCounts(Method):
    """Each count is moved to its own score limits, and the effects on the metric are squared and
    added (Zou and Donner's MOVER, 2008). So a cell that is empty by luck still counts.
    """

    name = MOVER
    is_discrete = True

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        return (Squared(recipe.statistics[0]),)

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        self._cells = cells = cells_of(given.own[0], given.extra[0], given.metric.binary)
        nudge = _NUDGE * (cells.weight + cells.typical)
        self._slopes = slopes = self._moves(nudge) / nudge
        self.step = np.ptp(self._moves(cells.typical), axis=1)
        total = (slopes * cells.weight).sum(axis=1)  # not zero for a total, such as a cost
        self.is_total = abs(total) > 1e-3 * abs(slopes * cells.weight).sum(axis=1)
        variance = np.maximum(cells.variance(slopes) - total * total / given.weights.n_counted, 0)
        self.error = np.sqrt(variance)
        # Moving cells one by one overstates a variance in which they partly cancel.
        apart = cells.added(abs(slopes) * np.sqrt(cells.squares))
        self._kept = nan_as_zero(np.hypot(self.error, self.step) / np.hypot(apart, self.step))

    def _moves(self, changes: Array) -> Array:
        """What the value gains from each cell's change alone."""
        moves = self._cells.values_after(changes, self.given) - self.value[:, None]
        return np.where(np.isfinite(moves), moves, 0.0)

    @cached_property
    def _bias(self) -> Numeric:
        """The jackknife's. It adds up over rare classes, while their noise averages out."""
        cells = self._cells
        if isinstance(cells, FourCells):
            return 0.0
        row = nan_as_zero(cells.squares / cells.weight)
        bends = self._moves(-np.minimum(row, cells.weight)) + row * self._slopes
        return nan_as_zero(bends * cells.weight / row).sum(axis=1)

    def limits(self, z: float, dependence: Dependence) -> Limits:
        cells = self._cells
        stretch = np.reshape(dependence.critical(z) * np.sqrt(dependence.inflation), (-1, 1))
        row = nan_as_zero(cells.squares / cells.weight)
        lowest = row * poisson(nan_as_zero(cells.weight / row), stretch)[0]
        # The rows that a cell lacks by luck may be heavier than those that it has.
        row = np.maximum(row, cells.typical)
        count = cells.squares / row / row
        moves = (
            self._moves(lowest - cells.weight),
            self._moves(row * (poisson(count, stretch)[1] - count)),
        )
        down = self._kept * cells.added(np.maximum(-np.minimum(*moves), 0))
        up = self._kept * cells.added(np.maximum(np.maximum(*moves), 0))
        if not isinstance(cells, FourCells):  # a sum over many classes is as wide as its variance
            down, up = np.maximum((down, up), stretch[:, 0] * self.error)
        bias = self._bias * np.minimum(z, 1.0)
        return self.value - down - np.maximum(bias, 0), self.value + up - np.minimum(bias, 0)

    def influence(self, rows: Rows) -> Array:
        return sum(per_cell(self._slopes, cell, rows) for cell in self._cells.of_rows(rows))  # type: ignore[return-value]


class OfCountsInBlocks(Method):
    """`OfCounts` for groups and classes so many that only a few groups are laid out at once."""

    name = MOVER
    has_influence = False

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        self._blocks = []
        blocks = zip(given.own[0].blocks(), given.extra[0].blocks(), strict=True)
        self.error, self.step, self.is_total = np.empty((3, len(self.value)))
        for (groups, counts), (_, squares) in blocks:
            weights = WeightSums(*(x[groups] for x in given.weights))
            one = OfCounts(given._replace(own=[counts], extra=[squares], weights=weights))
            self.error[groups], self.step[groups] = one.error, one.step
            self.is_total[groups] = one.is_total
            self._blocks.append((groups, one))

    def limits(self, z: float, dependence: Dependence) -> Limits:
        low, high = np.empty((2, len(self.value)))
        for groups, one in self._blocks:
            own = Dependence(*(np.broadcast_to(x, len(low))[groups] for x in dependence))
            low[groups], high[groups] = one.limits(z, own)
        return low, high


class OfShare(Method):
    is_discrete = True
    statistics = OfCounts.statistics

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        assert isinstance(given.recipe.nature, Share)
        self._parts, self._scale = given.recipe.nature.parts, given.recipe.nature.scale
        (hits, misses), (hits2, misses2) = map(self._parts_of, (given.own[0], given.extra[0]))
        self._hits_and_misses, self._total = (hits, misses), (total := hits + misses)
        self._share = share = hits / total
        self._trials = total * (total / (hits2 + misses2))
        self._variance = (hits2 * (misses / total) ** 2 + misses2 * share**2) / total / total
        self._slope = (self._scale(share + _NUDGE) - self._scale(share - _NUDGE)) / (2 * _NUDGE)
        self._slope = self._slope.round(9)
        self.error, self.step = self._slope * np.sqrt(self._variance), self._slope / self._trials
        self._is_uneven = given.weights.are_uneven
        self.name = np.array([WILSON, CLOPPER_PEARSON], object)[self._is_uneven.view(np.uint8)]

    def _parts_of(self, counts: Confusion | InBlocks) -> Sequence[Array]:
        return counts.each(self._parts) if isinstance(counts, InBlocks) else self._parts(counts)

    def pieces(self, entries: ByEntry, units: UnitMap, turn: int) -> Array:
        """The jackknife's, from each unit's hits and misses alone."""
        own = (units.sums(x[units.entries]) for x in self._parts_of(entries.summaries[0]))
        hits, misses = map(less, (x[units.group] for x in self._hits_and_misses), own)
        moves = self._scale(self._share)[units.group] - self._scale(hits / (hits + misses))
        return centred(moves, units, len(self.value), -0.5)

    def basis(self, entries: ByEntry) -> Array:
        return np.add(*self._parts_of(entries.summaries[0]))

    @property
    def n_basis(self) -> Array:
        return self._trials

    @cached_property
    def _by_cell(self) -> OfCounts:
        return OfCounts(self.given)

    def limits(self, z: float, dependence: Dependence) -> Limits:
        level = dependence.critical(z), dependence.inflation
        low, high = share_limits(self._share, self._trials, self._variance, self._is_uneven, *level)
        limits = self._scale(low), self._scale(high)
        if self._is_uneven.any() and self.given.metric.binary:
            # Where one class was sampled thinly, a single unseen row of it outweighs those seen.
            both = wider(limits, self._by_cell.limits(z, dependence))
            return tuple(np.where(self._is_uneven, both, limits))
        return limits

    def _per_outcome(self, rows: Rows) -> tuple[Array, Array, Array]:
        """Whether each outcome is a hit and whether it is a trial, and each row's outcome."""
        hits, misses = self._parts(Confusion.of_binary(list(np.eye(4))))
        return hits, hits + misses, outcome_of(rows)

    def influence(self, rows: Rows) -> Array:
        hits, trials, outcome = self._per_outcome(rows)
        slopes = (hits - self._share[:, None] * trials) * (self._slope / self._total)[:, None]
        return per_cell(slopes, outcome, rows)

    def leverage(self, rows: Rows) -> Array:
        _, trials, outcome = self._per_outcome(rows)
        return per_cell(trials / self._total[:, None], outcome, rows)
