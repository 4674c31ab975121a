"""What every method is given, and what it gives."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import Metric, Recipe
from fastmetrics.inference.formulas import Limits, student
from fastmetrics.inference.methods.jackknife import jackknife_pieces
from fastmetrics.inference.units import UnitMap
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.powers import WeightSums

TOO_FEW, UNDEFINED, NO_INTERVAL = "none: too few rows", "none: undefined", "none: a maximum"


class Summaries(NamedTuple):
    """One model's statistics for one metric. Each has a leading axis of groups."""

    metric: Metric
    recipe: Recipe
    own: list[Any]  # those of the recipe
    extra: list[Any]  # those that the method asked for
    weights: WeightSums


class ByEntry(NamedTuple):
    """The recipe's statistics for each group's share of each cluster or span of time."""

    weight: Array
    wholes: list[Any]  # the states by group
    states: list[Any]
    summaries: list[Any]
    codes: Array | None  # each row's entry, if the rows are at hand


class Dependence(NamedTuple):
    """What the dependence of rows within clusters or stretches of time does to each group."""

    inflation: Numeric = 1.0  # of the variance: Kish's design effect
    degrees: Numeric = np.inf
    skew: Numeric = 0.0  # of the value, as the units show it

    def critical(self, z: float) -> Numeric:
        return z if self is INDEPENDENT else student(z, self.degrees)


INDEPENDENT = Dependence()


class Method:
    """One metric of one model, in every group, with its interval.

    Subclasses set `error`, the standard error if rows are independent, which is NaN where there are
    too few for an interval; and `step`, about how far one more row could move the value.
    """

    name: Any  # one text, or one for each group
    error: Array
    step: Array
    n_rare: Numeric = np.inf  # the effective rows of the class that the variance rests on
    is_total: Numeric = False  # it grows with the rows, as a cost does
    needs_rows = False
    has_influence = True
    is_of_ranks = False  # a row's influence depends on all the other rows
    is_discrete = False  # rows fall into a few kinds, so two models may differ on just a handful
    is_biased = False  # so much that only intervals that part show a difference

    def __init__(self, given: Summaries) -> None:
        self.given = given
        self.value = given.recipe.apply(*given.own).value

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        """What it needs beside the recipe's own."""
        return ()

    def limits(self, z: float, dependence: Dependence) -> Limits:
        raise NotImplementedError

    def influence(self, rows: Rows) -> Array:
        """Each row's weight times the slope of its group's value in that weight."""
        raise NotImplementedError

    def pieces(self, entries: ByEntry, units: UnitMap, turn: int) -> Array:
        """One for each unit, whose squares add up to the variance, in one round of windows."""
        return jackknife_pieces(self, entries.wholes, entries.states, units)

    def basis(self, entries: ByEntry) -> Array:
        """Each entry's weight of the rows that the value rests on, such as recall's positives."""
        return entries.weight

    @property
    def n_basis(self) -> Array:
        """The effective number of those rows."""
        return self.given.weights.effective_rows

    @property
    def counts_mistakes(self) -> bool:
        """Whether each row is decided rightly or wrongly, and `step` is what that is worth."""
        return self.is_discrete

    @property
    def n_mistakes(self) -> Array:
        """About how many rows the variance comes from."""
        return (self.error / self.step) ** 2

    @property
    def unseen_tail(self) -> Numeric:
        """The skewness that a heavy tail is taken to hide, times the standard error."""
        return 0.0

    def leverage(self, rows: Rows) -> Numeric:
        """Each row's share of the weight that the value is a mean over."""
        share = per_row(1 / self.given.weights.weight, rows)
        return share if rows.w is None else share * rows.w


class Unknowable(Method):
    """A maximum: the rows say nothing of how much larger the next could be."""

    name = NO_INTERVAL
    has_influence = False

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        self.error = self.step = np.full(len(self.value), np.nan)

    def limits(self, z: float, dependence: Dependence) -> Limits:
        return self.error, self.error


def per_row(values: Array, rows: Rows) -> Numeric:
    """From a value for each group."""
    return values[0] if rows.groups is None else values.take(rows.groups)


def per_cell(table: Array, cell: Array, rows: Rows) -> Array:
    """From a value for each (group, cell), times each row's weight."""
    if rows.groups is not None:
        cell = rows.groups * np.int64(table.shape[1]) + cell
    return weighed(table.take(cell.view(np.uint8) if cell.dtype.kind == "b" else cell), rows)


def weighed(values: Array, rows: Rows) -> Array:
    if rows.w is None:
        return values
    return values * rows.w if rows.w.all() else np.where(rows.w > 0, values * rows.w, 0.0)
