"""A table of counts as a list of cells, each of which can be changed to see what a metric does."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.natures import OverClasses
from fastmetrics.inference.formulas import nan_as_zero
from fastmetrics.inference.methods import class_sums
from fastmetrics.inference.methods.base import Summaries
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.class_table import PairWeights
from fastmetrics.statistics.counts import Confusion, encoded_pair

_VALUES_AT_ONCE = 1 << 17
_MANY_CLASSES = 200


def outcome_of(rows: Rows) -> Array:
    """0 to 3 for TP, FP, FN and TN. With more classes a right row is a TP, a wrong one FN."""
    if rows.y.dtype.kind == rows.p.dtype.kind == "b":
        return 3 - (rows.y.view(np.uint8) + 2 * rows.p.view(np.uint8))
    _, y, p = encoded_pair(rows)
    return 2 * (y != p).view(np.uint8)


class Cells:
    """Arrays by (group, cell): `weight`, `squares` of weights, and the `typical` weight of a row
    that might have fallen there. A cell is `possible` unless its class is absent from the group.
    """

    weight: Array
    squares: Array
    typical: Array
    possible: Array

    def __init__(self, table: Any) -> None:
        self._classes, self._seen = table.classes, table.seen

    def _table(self, weight: Array, seen: Array) -> Any:
        raise NotImplementedError

    def _typical(self, weight: Array, squares: Array) -> Array:
        """From the totals of each cell's true class."""
        overall = self.squares.sum(axis=1, keepdims=True) / self.weight.sum(axis=1, keepdims=True)
        return np.where(weight > 0, squares / weight, overall)

    def _positions(self, rows: Rows) -> tuple[Array, Array]:
        classes, y, p = encoded_pair(rows)
        places = positions_in(self._classes, classes, "the labels")
        return places.take(y), places.take(p)

    def of_rows(self, rows: Rows) -> list[Array]:
        """Each row's cell, or cells."""
        raise NotImplementedError

    def values_after(self, changes: Array, given: Summaries) -> Array:
        """The metric after each cell's change alone; NaN for one that is impossible or is 0."""
        values = np.full(changes.shape, np.nan)
        groups, cells = np.nonzero(self.possible & (changes != 0))
        most_trials = np.bincount(groups).max(initial=0)
        class_sums.refuse_too_many(given.metric, self._seen.shape[1], most_trials, changes.shape[1])
        size = max(_VALUES_AT_ONCE // changes.shape[1], 1)
        for start in range(0, len(groups), size):
            group, cell = groups[start : start + size], cells[start : start + size]
            weight = self.weight[group]
            weight[np.arange(len(group)), cell] += changes[group, cell]
            table = self._table(np.maximum(weight, 0, out=weight), self._seen[group])
            values[group, cell] = given.recipe.apply(table).value
        return values

    def added(self, effects: Array) -> Array:
        """The joint effect of cells that vary at random."""
        return np.sqrt((effects * effects).sum(axis=1))

    def variance(self, slopes: Array) -> Array:
        return (slopes * slopes * self.squares).sum(axis=1)


class FourCells(Cells):
    def __init__(self, counts: Confusion, squares: Confusion) -> None:
        super().__init__(counts)
        self.weight, self.squares = (np.array(x.cells)[..., 1].T for x in (counts, squares))
        self.typical = self._typical(*(x + x[:, [2, 3, 0, 1]] for x in (self.weight, self.squares)))
        self.possible = np.ones(self.weight.shape, bool)

    def _table(self, weight: Array, seen: Array) -> Confusion:
        return Confusion.of_binary(list(weight.T), classes=self._classes)

    def of_rows(self, rows: Rows) -> list[Array]:
        if rows.y.dtype.kind == rows.p.dtype.kind == "b":
            return [outcome_of(rows)]
        y, p = self._positions(rows)
        return [3 - y - 2 * p]


class CellsOfClasses(Cells):
    """Each class's TP, then its FN, then its FP, and a last cell that stands for none.

    A wrong row is in two cells, and the counts do not say which FN goes with which FP. So the two
    are taken to be as closely tied as they could be, which can only overstate a variance.
    """

    def __init__(self, counts: Confusion, squares: Confusion) -> None:
        super().__init__(counts)
        none = np.zeros((len(counts.tp), 1))
        self.weight, self.squares = (np.hstack([x.tp, x.fn, x.fp, none]) for x in (counts, squares))
        totals = (np.hstack([x.tp + x.fn, x.tp + x.fn, x.fp, none]) for x in (counts, squares))
        self.typical = self._typical(*totals)
        self.possible = np.hstack([counts.seen] * 3 + [none]) > 0

    @staticmethod
    def _thirds(values: Array) -> list[Array]:
        return np.split(values[:, :-1], 3, axis=1)

    def _table(self, weight: Array, seen: Array) -> Confusion:
        tp, fn, fp = self._thirds(weight)
        actual = tp + fn
        tn = np.maximum(actual.sum(axis=1, keepdims=True) - actual - fp, 0)
        return Confusion(self._classes, tp, fp, fn, tn, seen)

    def values_after(self, changes: Array, given: Summaries) -> Array:
        nature = class_sums.nature_over(given.recipe, self._seen.shape[1])
        if nature is None:
            return self._by_formula(changes, given)
        tp, fn, fp = self._thirds(self.weight)
        limit = class_sums.largest_change(nature, (tp + fn).sum(axis=1), (tp + fn + fp).max(axis=1))
        values = self._by_sums(changes, given, nature)
        if (is_large := (abs(changes) >= limit[:, None]) & self.possible).any():
            values[is_large] = self._by_formula(changes * is_large, given)[is_large]
        return values

    def _by_sums(self, changes: Array, given: Summaries, nature: OverClasses) -> Array:
        tp, fn, fp = self._thirds(self.weight)
        before = [tp, fp, fn, self._seen]
        wholes = [x.sum(axis=1, keepdims=True) for x in class_sums.parts_of(nature, before)]
        value = given.recipe.apply(self._table(self.weight, self._seen)).value
        values = np.empty(changes.shape)
        places = 0, 2, 1  # of TP, FN and FP in `before`
        for k, change, out in zip(places, self._thirds(changes), self._thirds(values), strict=True):
            after = [*before[:k], np.maximum(before[k] + change, 0), *before[k + 1 :]]
            out[:] = value[:, None] + class_sums.gains(nature, wholes, before, after)
        return np.where(self.possible & (changes != 0), values, np.nan)

    def _by_formula(self, changes: Array, given: Summaries) -> Array:
        """Each change costs a pass over all classes, so of many alike only one is tried."""
        size = self._seen.shape[1]
        if size < _MANY_CLASSES:
            return super().values_after(changes, given)
        group, cell = np.nonzero(self.possible & (changes != 0))
        counts = (x[group, cell % size] for x in self._thirds(self.weight))
        traits = np.column_stack([group, cell // size, changes[group, cell], *counts])
        _, first, alike = np.unique(traits, axis=0, return_index=True, return_inverse=True)
        tried, fewer = (group[first], cell[first]), np.zeros(changes.shape)
        fewer[tried] = changes[tried]
        values = super().values_after(fewer, given)
        values[group, cell] = values[tried][alike.ravel()]
        return values

    def of_rows(self, rows: Rows) -> list[Array]:
        (y, p), size = self._positions(rows), len(self._classes)
        return [np.where(y == p, y, size + y), np.where(y == p, 3 * size, 2 * size + p)]

    def added(self, effects: Array) -> Array:
        right, missed, mistaken = map(super().added, self._thirds(effects))
        return np.hypot(right, missed + mistaken)

    def variance(self, slopes: Array) -> Array:
        (right, *wrong), (of_right, *of_wrong) = self._thirds(slopes), self._thirds(self.squares)
        n_wrong, mean, spread = of_wrong[0].sum(axis=1), 0.0, 0.0
        for slope, squares in zip(wrong, of_wrong, strict=True):
            own: Numeric = nan_as_zero((slope * squares).sum(axis=1) / n_wrong)
            mean += own
            spread += np.sqrt(((slope - own[:, None]) ** 2 * squares).sum(axis=1))
        return (right * right * of_right).sum(axis=1) + n_wrong * mean**2 + spread**2


class CellsOfPairs(Cells):
    def __init__(self, table: PairWeights, squares: PairWeights) -> None:
        super().__init__(table)
        n_groups, size = table.seen.shape
        self.weight, self.squares = (x.weights.reshape(n_groups, -1) for x in (table, squares))
        totals = (x.weights.sum(axis=2).repeat(size, axis=1) for x in (table, squares))
        self.typical = self._typical(*totals)
        self.possible = (table.seen[:, :, None] * table.seen[:, None]).reshape(n_groups, -1) > 0

    def _table(self, weight: Array, seen: Array) -> PairWeights:
        return PairWeights(self._classes, weight.reshape(*seen.shape, -1), seen)

    def of_rows(self, rows: Rows) -> list[Array]:
        y, p = self._positions(rows)
        return [y * len(self._classes) + p]


def cells_of(counts: Any, squares: Any, is_binary: bool) -> Cells:
    if isinstance(counts, PairWeights):
        return CellsOfPairs(counts, squares)
    if not is_binary and counts.classes.ndim == 1:
        seen = np.flatnonzero(counts.seen.any(axis=0))
        counts, squares = (x.at(seen, x.classes[seen]) for x in (counts, squares))
    return (FourCells if counts.classes.shape == (2,) else CellsOfClasses)(counts, squares)
