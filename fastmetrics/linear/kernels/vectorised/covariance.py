"""Means and centred cross-products of the columns on each side of a split."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array


class CrossProducts(NamedTuple):
    """Weighted moments of sets of rows, along any leading axes. A set without weight is all zero.

    The mean is `pivot + offset`, where the pivot is one of the set's own rows. So the mean is never
    rounded, and the products of a constant column are exactly zero.
    """

    weight: Array
    pivot: Array
    offset: Array
    products: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...], width: int) -> CrossProducts:
        return cls(*(np.zeros(shape + (width,) * rank) for rank in (0, 1, 1, 2)))

    @classmethod
    def joined(cls, parts: Iterable[CrossProducts]) -> CrossProducts:
        """End to end, along the first axis."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of_columns(self, columns: Array) -> CrossProducts:
        """Along one leading axis, each set's own choice of columns."""
        sets = np.arange(len(columns))[:, None]
        products = self.products[sets[..., None], columns[..., None], columns[:, None]]
        return CrossProducts(
            self.weight, self.pivot[sets, columns], self.offset[sets, columns], products
        )

    def at(self, index: Any) -> CrossProducts:
        return CrossProducts(*(field[index] for field in self))


def split_products(X: Array, Y: Array, w: Array | None, masks: Array) -> CrossProducts:
    """The moments of the columns of `X` and then `Y`, by split and side: unmasked, then masked.

    No bit of one side's moments depends on the values in the other side's rows.
    """
    out = CrossProducts.zeros((len(masks), 2), X.shape[1] + Y.shape[1])
    data = np.column_stack([X, Y])
    for split, side in np.ndindex(out.weight.shape):
        chosen = masks[split] == side
        rows = np.flatnonzero(chosen if w is None else chosen & (w > 0))
        if len(rows):
            values, weights = data.take(rows, axis=0), np.ones(len(rows)) if w is None else w[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                values -= data[rows[0]]
                offset = weights @ values / weights.sum()
                values -= offset
                if w is not None:
                    values *= np.sqrt(weights)[:, None]
                moments = weights.sum(), data[rows[0]], offset, values.T @ values
            for field, value in zip(out, moments, strict=True):
                field[split, side] = value
    return out
