"""Means and centred cross-products of the columns on each side of a split."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.cells import OFFSET, PIVOT, PRODUCTS, passes_for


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
    def of_sides(cls, weight: Array, sides: Array, n_splits: int, width: int) -> CrossProducts:
        """By split and side, from matrices as in `cells`, of which the lower triangles count."""
        sides = sides.reshape(-1, 2, *sides.shape[1:])[:n_splits, ..., :width]
        lower = sides[..., PRODUCTS : PRODUCTS + width, :]
        return cls(
            weight.reshape(-1, 2)[:n_splits],
            sides[..., PIVOT, :].copy(),
            sides[..., OFFSET, :].copy(),
            np.where(np.tri(width, dtype=bool), lower, lower.swapaxes(-1, -2)),
        )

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


def _add_tile(values: Array, w: Array | None, before: float, cell: Array, matched: bool) -> float:
    """Add rows to a cell that weighed `before`, and give their weight."""
    added = float(len(values) if w is None else w.cumsum()[-1])
    share, tile = added / (before + added), np.empty((len(values) + 1, values.shape[1]))
    if before == 0:
        cell[PIVOT] = values[0]
    moved = np.subtract(values, cell[PIVOT], out=tile[:-1])
    if matched:  # along any axis but the last, NumPy adds in turn
        weighted = moved if w is None else moved * w[:, None]
        mean = weighted[::2].sum(0) * (1 / added) + weighted[1::2].sum(0) * (1 / added)
    else:
        mean = (np.ones(len(moved)) if w is None else w) @ moved / added
    moved -= mean
    if w is not None:
        moved *= np.sqrt(w)[:, None]
    # Chan's correction for the gap between the two means rides along as one more row.
    gap = mean - cell[OFFSET]
    tile[-1] = gap * math.sqrt(before * share)
    cell[OFFSET] += gap * share
    cell[PRODUCTS:] += (tile[:, :, None] * tile[:, None]).sum(0) if matched else tile.T @ tile
    return added


def _merged(cell: Array, added: float, sides: Array, before: Array) -> Array:
    """Some sides that weighed `before`, after Chan's update by a cell that weighs `added`."""
    share = (added / (before + added))[:, None]
    if not before.all():
        sides[before == 0, PIVOT] = cell[PIVOT]
    gap = (cell[PIVOT] - sides[:, PIVOT]) + (cell[OFFSET] - sides[:, OFFSET])
    sides[:, OFFSET] += gap * share
    sides[:, PRODUCTS:] += cell[PRODUCTS:]
    sides[:, PRODUCTS:] += (gap * (before[:, None] * share))[:, :, None] * gap[:, None]
    return sides


def split_products(
    X: Array, Y: Array, w: Array | None, masks: Array, matched: bool = False
) -> CrossProducts:
    """The moments of the columns of `X` and then `Y`, by split and side: unmasked, then masked.

    No bit of one side's moments depends on the values in the other side's rows.
    """
    data, w = np.column_stack([X, Y]), None if w is None else w.astype(np.float64, copy=False)
    width = data.shape[1]
    passes = passes_for(masks, w, width)
    weights, sides = np.zeros(passes.n_sides), np.zeros((passes.n_sides, PRODUCTS + width, width))
    for rows, own in zip(np.split(passes.rows, passes.ends), passes.sides_of, strict=False):
        cell, weight = np.zeros(sides.shape[1:]), 0.0
        step = passes.tile_rows if matched else len(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            for tile in (rows[start : start + step] for start in range(0, len(rows), step)):
                values = data.take(tile, axis=0)
                weight += _add_tile(values, w if w is None else w[tile], weight, cell, matched)
            sides[own] = _merged(cell, weight, sides[own], weights[own])
        weights[own] += weight
    return CrossProducts.of_sides(weights, sides, len(masks), width)
