"""The moments of many splits from few passes over the rows.

Up to eight splits cut the rows into cells, by which side of each a row is on. Every side is then a
union of cells, so one pass serves them all. Unlike subtracting the test rows from the total, this
cannot cancel, and no test value touches a training sum.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import padded

# The moments of a cell or a side are one matrix, with these rows.
PIVOT, OFFSET, PRODUCTS = range(3)
_TILE_VALUES = 4096  # fill the fastest cache
_FEWEST_TILE_ROWS = 72
_PRODUCTS_PER_CELL = 1 << 27


class Passes(NamedTuple):
    """The rows with weight in order of cell, pass after pass. Split k has sides 2k and 2k + 1."""

    rows: Array
    ends: Array  # of each cell
    sides_of: Array  # (cell, split of its pass)
    n_sides: int
    tile_rows: int  # how many are centred and added together


def _bundle_size(masks: Array, width: int) -> int:
    """How many splits should share a pass, when every cell is merged into a side of each."""
    n_splits, n_rows = masks.shape
    are_folds = np.count_nonzero(masks) <= n_rows and masks.sum(axis=0).max(initial=0) <= 1
    rows_per_merge = min(max(width // 8, 3), 16)  # as measured

    def cost(size: int) -> int:
        n_cells = size + 1 if are_folds else 1 << size
        return -(-n_splits // size) * (n_rows + n_cells * size * rows_per_merge)

    return min(range(1, 9), key=cost)


def passes_for(masks: Array, w: Array | None, width: int) -> Passes:
    """Long cells are cut, which bounds NumPy's memory and a kernel's wait for Ctrl-C."""
    counted = None if w is None or w.all() else np.flatnonzero(w)
    masks = masks if counted is None else masks[:, counted]
    size = _bundle_size(masks, width)
    codes = np.zeros((-(-len(masks) // size), masks.shape[1]), np.uint8)
    for bit in range(size):
        tested = masks[bit::size].view(np.uint8)
        codes[: len(tested)] += tested * np.uint8(1 << bit)
    counts = np.concatenate([np.bincount(code, minlength=1 << size) for code in codes])
    rows, (cell,) = np.argsort(codes, axis=1, kind="stable").ravel(), counts.nonzero()
    ends, bits = counts[cell].cumsum(), np.arange(size)
    height = max(_TILE_VALUES // padded(width), _FEWEST_TILE_ROWS)
    if counts.max() > (longest := max(_PRODUCTS_PER_CELL // (width + 64) ** 2, 8 * height)):
        cuts = np.union1d(ends, np.arange(longest, len(rows), longest))
        cell, ends = cell[ends.searchsorted(cuts)], cuts
    sides_of = 2 * ((cell[:, None] >> size) * size + bits) + (cell[:, None] >> bits & 1)
    rows = rows if counted is None else counted[rows]
    return Passes(rows, ends, sides_of, 2 * size * len(codes), height - 1)
