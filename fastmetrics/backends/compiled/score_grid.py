"""Cells that cut the score axis about evenly by logarithm, and take a few operations to find."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.compiled.intrinsics import bits_of, choose, double, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.datatypes import Array

_SAMPLE = 512
_SPARE_BITS = 2  # dropped from a score's size, so that differences of sizes fit an integer

# The size that counts as zero, where cell 0 begins, the bits within a cell, and the last cell.
Grid: TypeAlias = tuple[int, int, int, int]


def grid_of(edges: Array) -> Grid:
    """Cells that divide the edges' bits evenly, with a margin at each end for outliers.

    Tiny sizes count as zero, or the thousand exponents around zero would take every cell.
    """
    sample = edges[len(edges) // _SAMPLE :: 2 * len(edges) // _SAMPLE + 1]
    sizes = np.abs(sample).view(np.int64) >> _SPARE_BITS
    floor = int(sizes[sizes > 0].min(initial=sizes.max()))
    top, bottom = (int(np.sign(sample[k])) * max(int(sizes[k]) - floor, 0) for k in (0, -1))
    n_cells = 2 * len(edges)
    shift = ((top - bottom) // n_cells).bit_length()
    return floor, top + (n_cells << shift) // 4, shift, n_cells + n_cells // 2


@inlined
def cell_of(score: Any, grid: Grid) -> int:
    """It never falls as the score does."""
    floor, top, shift, last = grid
    size: Any = max(np.int64(bits_of(abs(double(score))) >> unsigned(_SPARE_BITS)) - floor, 0)
    return min(max(top - choose(score < 0, -size, size), 0) >> shift, last)


@kernel
def _find_cells(score: Array, grid: Grid, cells: Out) -> None:
    for i in range(len(score)):
        cells[i] = cell_of(score[i], grid)


def cells_of(score: Array, grid: Grid) -> Array:
    cells = np.empty(len(score), np.int64)
    _find_cells(score, grid, cells)
    return cells
