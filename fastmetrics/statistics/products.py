"""The covariances of everything that a few sums add up, for a metric that combines them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import ByGroup, Regrouping, Statistic, View
from fastmetrics.statistics.counts import ClassWeights
from fastmetrics.statistics.moments import Moments
from fastmetrics.statistics.powers import with_one_centre
from fastmetrics.statistics.sums import Sum

_BLOCK = 1 << 14  # rows at a time, so that their features stay in cache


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

    def _raw(self, rows: Rows) -> list[Array | float]:
        columns: list[Array | float] = []
        for statistic in self.statistics:
            if isinstance(statistic, Sum):
                columns.append(statistic.values(rows))
            elif isinstance(statistic, Moments):
                error = np.subtract(rows.y, rows.p, dtype=np.float64)
                columns += [error if statistic.of_errors else rows.y, 0.0, error * error]
            else:
                columns += [rows.y == k for k in range(2 if rows.p.ndim == 1 else rows.p.shape[1])]
        return columns

    def features(self, rows: Rows, centre: Array) -> Array:
        """v for each row, along the last axis, given each group's centre."""
        raw = self._raw(rows)
        features = np.empty((1 + len(raw), len(rows)))
        features[0] = 1.0
        for out, values, own in zip(features[1:], raw, centre.T, strict=True):
            np.subtract(values, own[0] if rows.groups is None else own[rows.groups], out=out)
        for k in self.squared:
            np.square(features[k + 1], out=features[k + 2])
        if rows.w is not None and not rows.w.all():
            features[:, rows.w == 0] = 0.0
        return features

    def build(self, rows: Rows) -> ProductSums:
        first = np.zeros(rows.n_groups, np.intp)  # a row of each group, with weight if it has any
        if rows.groups is not None:
            counted = np.arange(len(rows)) if rows.w is None else np.flatnonzero(rows.w)
            first[rows.groups[counted]] = counted
        elif rows.w is not None:
            first[0] = np.argmax(rows.w > 0)
        with np.errstate(all="ignore"):
            centre = np.column_stack(np.broadcast_arrays(*self._raw(rows.take(first)))).astype(
                float
            )
            size = max(_BLOCK, 4 * rows.n_groups)
            blocks = (rows.block(slice(k, k + size)) for k in range(0, len(rows), size))
            sums = sum(_products(self.features(x, centre), x) for x in blocks)
        state = ProductSums(centre, np.asarray(sums))
        return ProductSums(centre[0], state.sums[0]) if rows.groups is None else state

    def about(self, state: ProductSums, centre: Array) -> Array:
        """The sums of a state with a leading axis, about another centre."""
        size, shift = centre.shape[1] + 1, state.centre - centre
        change = np.tile(np.eye(size), (len(centre), 1, 1))
        change[:, 1:, 0] = shift
        for k in self.squared:
            change[:, k + 2, 0], change[:, k + 2, k + 1] = shift[:, k] ** 2, 2 * shift[:, k]
        sums = np.einsum("gij,gkj->gik", state.sums, change)
        sums[:, :size] = np.einsum("gij,gjk->gik", change, sums[:, :size])
        return sums

    def merge(
        self, states: Sequence[ProductSums], regrouping: Regrouping | None = None
    ) -> ProductSums:
        return with_one_centre(states, regrouping, self.about)


def _products(features: Array, rows: Rows) -> Array:
    weighted, size = features if rows.w is None else features * rows.w, len(features)
    sums = np.empty((rows.n_groups, size + 1, size))

    def total(a: Array, b: Array) -> Array:
        if rows.groups is None:
            return np.einsum("i,i", a, b)
        return ByGroup(rows.groups, rows.n_groups).sum(a * b)

    for i in range(size):
        for j in range(i + 1):
            sums[:, i, j] = sums[:, j, i] = total(weighted[i], weighted[j])
        sums[:, size, i] = sums[:, 0, i] if rows.w is None else total(weighted[i], features[0])
    return sums
