"""The covariances of everything that a few sums add up, for a metric that combines them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.backends.vectorised.powers import features
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Regrouping, Statistic, View
from fastmetrics.statistics.counts import ClassWeights
from fastmetrics.statistics.moments import Moments
from fastmetrics.statistics.powers import with_one_centre
from fastmetrics.statistics.sums import Sum


def _error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return y - p


def _squared_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return (y - p) * (y - p)


class ProductSums(NamedTuple):
    """With v = (1, each feature less its centre): the sum of w² v vᵀ, above a last row of w v."""

    centre: Array
    sums: Array


def has_features(statistic: Statistic) -> bool:
    is_sum = isinstance(statistic, Sum) and statistic.term.reduce == "sum"
    return is_sum or isinstance(statistic, Moments | ClassWeights)


@dataclass(frozen=True)
class Products(Statistic):
    """A sum has one feature, class weights one for each class, and moments three: the value, its
    squared distance from the centre, and the squared error. All read the same view.
    """

    statistics: tuple[Statistic, ...]
    state_type = ProductSums

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.statistics[0].view

    @property
    def key(self) -> str:
        return "with:products:" + "+".join(x.key for x in self.statistics)

    @property
    def squared(self) -> list[int]:
        """The features that are followed by their squares."""
        widths = [3 if isinstance(x, Moments) else 1 for x in self.statistics]
        return [sum(widths[:k]) for k, width in enumerate(widths) if width == 3]

    def _columns(self, rows: Rows) -> list[Array]:
        """A square's place holds the value that it is the square of."""
        columns = []
        for statistic in self.statistics:
            if isinstance(statistic, Sum):
                columns.append(statistic.values(rows))
            elif isinstance(statistic, Moments):
                is_error = statistic.of_errors
                values = backend().term_values(Term(_error), rows.y, rows.p) if is_error else rows.y
                columns += [
                    values,
                    values,
                    backend().term_values(Term(_squared_error), rows.y, rows.p),
                ]
            else:
                columns += [rows.y == k for k in range(2 if rows.p.ndim == 1 else rows.p.shape[1])]
        return columns

    def _are_squares(self, size: int) -> Array:
        flags = np.zeros(size, bool)
        flags[[k + 1 for k in self.squared]] = True
        return flags

    def features(self, rows: Rows, centre: Array) -> Array:
        """v for each row, along the last axis, given each group's centre."""
        return features(
            self._columns(rows), self._are_squares(centre.shape[1]), centre, rows.groups
        )

    def build(self, rows: Rows) -> ProductSums:
        first = np.zeros(rows.n_groups, np.intp)  # a row of each group, with weight if it has any
        if rows.groups is not None:
            counted = np.arange(len(rows)) if rows.w is None else np.flatnonzero(rows.w)
            first[rows.groups if rows.w is None else rows.groups[counted]] = counted
        elif rows.w is not None:
            first[0] = np.argmax(rows.w > 0)
        columns = self._columns(rows)
        squares = self._are_squares(len(columns))
        centre = np.where(squares, 0.0, np.column_stack([x[first] for x in columns]))
        sums = backend().product_sums(columns, squares, centre, rows.w, rows.groups)
        return ProductSums(centre[0], sums[0]) if rows.groups is None else ProductSums(centre, sums)

    def about(self, state: ProductSums, centre: Array) -> Array:
        """The sums of a state with a leading axis, about another centre."""
        shift, sums = (state.centre - centre).T, np.moveaxis(state.sums, 0, -1).copy()
        for along in (sums, sums.swapaxes(0, 1)):  # each feature is moved, in rows and in columns
            for k in self.squared:
                along[k + 2] += shift[k] * (2 * along[k + 1] + shift[k] * along[0])
            for k in np.flatnonzero(~self._are_squares(len(shift))).tolist():
                along[k + 1] += shift[k] * along[0]
        return np.moveaxis(sums, -1, 0)

    def merge(
        self, states: Sequence[ProductSums], regrouping: Regrouping | None = None
    ) -> ProductSums:
        return with_one_centre(states, regrouping, self.about)
