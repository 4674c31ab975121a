"""Intervals for shares and means in any number of groups at once, with weights and clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.elementwise import unit_of
from fastmetrics.backends.records import Array
from fastmetrics.inference.intervals import Reference
from fastmetrics.inputs.groups import Groups

WILSON, STUDENT = "Wilson", "Student's t"


class Mean(NamedTuple):
    """One entry per group. `size` is Kish's effective number of independent rows or clusters.

    A share has `trials`, the number of coin flips that would be as precise.
    """

    value: Array
    standard_error: Array
    size: Array
    degrees: Array | None
    trials: Array | None = None

    def interval(self, tail: float) -> tuple[Array, Array]:
        """Wilson's (1927) score interval for a share, and Student's for another mean."""
        if self.degrees is None:
            z = -Reference().quantile(tail)
        else:
            from scipy.special import stdtrit

            distinct, places = np.unique(self.degrees, return_inverse=True)
            z = -stdtrit(np.where(distinct > 0, distinct, np.nan), tail)[places]
        if self.trials is None:
            return self.value - z * self.standard_error, self.value + z * self.standard_error
        with np.errstate(all="ignore"):
            p, pull = self.value, z * z / self.trials
            reach = np.sqrt(pull * (p * (1 - p) + pull / 4))
            low, high = ((p + pull / 2 + x) / (1 + pull) for x in (-reach, reach))
        # At 0 and 1 the limit is the share itself, which rounding would miss.
        return np.minimum(low, p).clip(0), np.maximum(high, p).clip(None, 1)


def _units(cluster: Array, group: Array | None) -> tuple[Array, Array]:
    """Each row's part of a cluster that lies within one group, and the group of each such part."""
    group_of = np.zeros(int(cluster.max()) + 1, np.int32)
    if group is not None:
        group_of[cluster] = group
    if group is None or np.array_equal(group_of[cluster], group):
        return cluster, group_of
    # Nearly every row may be a pair of its own, and then a sort is far quicker than a hash table.
    pairs = group * float(len(group_of)) + cluster
    order = backend().descending_order(pairs)
    pairs = pairs[order]
    leads, unit = np.append(True, pairs[1:] != pairs[:-1]), np.empty(len(pairs), np.int32)
    unit[order] = np.cumsum(leads, dtype=np.int32) - 1
    return unit, (pairs[leads] / len(group_of)).astype(np.int32)


class Design:
    """How rows are weighted, grouped and clustered. A cluster counts anew in each group."""

    def __init__(self, w: Array | None, groups: Groups | None, cluster: Array | None) -> None:
        # Scaled by a power of two, the squares of weights neither overflow nor vanish.
        self._w = None if w is None else np.multiply(w, unit_of(float(w.max())), dtype=float)
        self._group = None if groups is None else groups.codes
        self._n_groups = 1 if groups is None else groups.size
        self._unit, self._group_of_unit = cluster, None
        if cluster is not None:
            self._unit, self._group_of_unit = _units(cluster, self._group)

    def _over_units(self, values: Array) -> Array:
        """Group totals of one value per cluster, or per row if there are no clusters."""
        group = self._group if self._unit is None else self._group_of_unit
        if self._n_groups == 1:
            return np.atleast_1d(values.sum(dtype=float))
        return backend().scatter_add(group, values, self._n_groups)

    def _per_unit(self, totals: Array) -> Array:
        group = self._group if self._unit is None else self._group_of_unit
        return totals if self._n_groups == 1 else totals.take(group)  # type: ignore[arg-type]

    def _ratio(self, top: Array, bottom: Array) -> Mean:
        """From each unit's sums, with the linearised variance of a ratio (Cochran 1977, 6.3)."""
        with np.errstate(all="ignore"):
            whole, count = self._over_units(bottom), self._over_units(bottom > 0)
            value = self._over_units(top) / whole
            residual = top - self._per_unit(value) * bottom
            error = np.sqrt(self._over_units(residual * residual) * count / (count - 1)) / whole
        return Mean(value, error, self._effective(bottom), count - 1)

    def _effective(self, weights: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._over_units(weights) ** 2 / self._over_units(weights**2))

    def _unit_sums(self, values: Array | None, n_rows: int) -> Array:
        if self._group_of_unit is None:
            return np.ones(n_rows) if values is None else values
        return backend().scatter_add(self._unit, values, len(self._group_of_unit))

    def sizes(self, n_rows: int) -> Array:
        """Each group's effective number of independent rows or clusters."""
        if self._w is None and self._unit is None:
            alone = self._group is None
            return (
                np.array([n_rows])
                if alone
                else backend().scatter_add(self._group, None, self._n_groups)
            )
        return self._effective(self._unit_sums(self._w, n_rows))

    def mean(self, values: Array) -> Mean:
        top = values if self._w is None else values * self._w
        return self._ratio(*(self._unit_sums(x, len(top)) for x in (top, self._w)))

    def shares(
        self, cell: Array, n_cells: int, wanted: Sequence[tuple[Sequence[int], Sequence[int]]]
    ) -> list[Mean]:
        """For each pair of hit and missed cells, the weight of the hits over that of both."""
        weights = squares = _table(self._group, self._n_groups, self._w, cell, n_cells)
        if self._w is not None:
            squares = _table(self._group, self._n_groups, self._w * self._w, cell, n_cells)
        if self._group_of_unit is not None:
            by_unit = _table(self._unit, len(self._group_of_unit), self._w, cell, n_cells)
        found = []
        for sides in wanted:
            (hit, missed), (hit2, missed2) = _sides(weights, sides), _sides(squares, sides)
            with np.errstate(all="ignore"):
                whole = hit + missed
                p, size, degrees = hit / whole, np.nan_to_num(whole**2 / (hit2 + missed2)), None
                error, rows = np.sqrt(hit2 * (1 - p) ** 2 + missed2 * p**2) / whole, size
                if self._group_of_unit is not None:
                    top, rest = _sides(by_unit, sides)
                    _, error, size, degrees, _ = self._ratio(top, top + rest)
                # Korn and Graubard (1998): never more trials than rows. Where nothing varies, rows
                # of a cluster are taken to be copies of each other.
                trials = np.where(hit * missed > 0, np.fmin(p * (1 - p) / error**2, rows), size)
            found.append(Mean(p, error, size, degrees, trials))
        return found


def _table(row: Array | None, n_rows: int, values: Array | None, cell: Array, width: int) -> Array:
    index = cell if row is None else row * np.int64(width) + cell
    return backend().scatter_add(index, values, n_rows * width).reshape(n_rows, width)


def _sides(table: Array, sides: Sequence[Sequence[int]]) -> list[Array]:
    return [sum(table[:, k] for k in cells) for cells in sides]  # type: ignore[misc]
