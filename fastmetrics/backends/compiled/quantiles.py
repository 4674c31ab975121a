"""Finding each group's quantile without sorting every row.

One pass adds up the weight of each group in each cell of a grid of scores. That shows which cells
hold the quantile, and a second pass picks out their rows. Nothing is guessed, so nothing can miss.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.grouped import index_at
from fastmetrics.backends.compiled.intrinsics import unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, kernel
from fastmetrics.backends.compiled.packed_rows import FLOATS
from fastmetrics.backends.compiled.partition import sample_of, scores_of
from fastmetrics.backends.compiled.ranges import ONE_RANGE, cut_up
from fastmetrics.backends.compiled.score_grid import Grid, cell_of, grid_of
from fastmetrics.backends.datatypes import Array, Beyond, Scored, joined, score_type
from fastmetrics.backends.threads import CHUNKS_WANTED, parallel_map

_FEWEST_ROWS = 64  # in the average group; with fewer, the table costs what it saves
_TABLE_EDGES = 1 << 16  # over all groups, for the table to stay in cache
_SLACK = 1e-8  # of a group's weight: far more than rounding can move a running sum


@kernel
def _weigh_cells(score: Array, weight: Any, group: Any, grid: Grid, cells: Out, table: Out) -> None:
    for i in range(len(score)):
        cells[i] = cell_of(score[i], grid)
    for i in range(len(score)):
        k = unsigned(0) if group is None else index_at(group, i, len(table))
        table[k, cells[i]] += 1 if weight is None else weight[i]


@kernel
def _rows_in_cells(cells: Array, group: Any, spans: Array, rows: Out) -> int:
    """`spans` has each group's first cell, and how many follow it."""
    found = unsigned(0)
    for i in range(len(cells)):
        k = unsigned(0) if group is None else index_at(group, i, len(spans))
        rows[found] = i
        found += unsigned(np.uint16(cells[i] - spans[k, 0]) <= spans[k, 1])
    return np.int64(found)  # type: ignore[return-value]


def near_quantile(
    pieces: Sequence[Scored], n_groups: int, share: float
) -> tuple[list[Scored], Beyond] | None:
    n_rows, dtype = sum(len(piece.score) for piece in pieces), score_type(pieces)
    if n_rows < max(ONE_RANGE, _FEWEST_ROWS * n_groups) or dtype not in FLOATS:
        return None
    pieces = cut_up(pieces, n_rows)
    n_edges = min(max(min(n_rows // 64, _TABLE_EDGES) // n_groups, 4), 1024)
    sample = np.sort(doubles(sample_of(pieces, dtype, n_rows, 4096)))[::-1]
    grid = grid_of(sample[(2 * np.arange(n_edges) + 1) * len(sample) // (2 * n_edges)])
    shape = n_groups, grid[-1] + 1
    are_counts = n_rows < 1 << 32 and all(piece.weight is None for piece in pieces)
    cells = [np.empty(len(piece.score), np.uint16) for piece in pieces]
    n_tables = min(max(n_rows // (16 * shape[0] * shape[1]), 2), CHUNKS_WANTED)

    def weigh(first: int) -> Array:
        table = np.zeros(shape, np.uint32 if are_counts else np.float64)
        for piece, own in zip(pieces[first::n_tables], cells[first::n_tables], strict=True):
            rows = scores_of(piece, dtype), doubles(piece.weight), indices(piece.group)
            _weigh_cells(*rows, grid, own, table)
        return table

    through = np.zeros((shape[0], shape[1] + 1))
    np.cumsum(sum(parallel_map(weigh, range(n_tables))), axis=1, out=through[:, 1:])
    total = through[:, -1:]
    first = (through[:, 1:] < (1 - share - _SLACK) * total).sum(axis=1)
    last = (through[:, 1:-1] <= (1 - share + _SLACK) * total).sum(axis=1)
    spans = np.column_stack([first, last - first]).astype(np.uint16)

    def pick(k: int) -> Scored:
        rows = np.empty(len(cells[k]), np.int64)
        return pieces[k].take(
            rows[: _rows_in_cells(cells[k], indices(pieces[k].group), spans, rows)]
        )

    above, totals = np.zeros((2, n_groups, 2))
    above[:, 0], totals[:, 0] = through[np.arange(n_groups), first], total[:, 0]
    return [joined(parallel_map(pick, range(len(pieces))))], Beyond(above, totals)
