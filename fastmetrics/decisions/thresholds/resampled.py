"""The choice of threshold on each of a batch of resamples.

The sorted rows are cut into blocks. The sums at the blocks' edges rule most blocks out, so only a
few are read threshold by threshold.
"""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.datatypes import LANES, Array
from fastmetrics.decisions.thresholds.criteria import Flagged, Goal, Ledger, nearly
from fastmetrics.decisions.thresholds.sweeping import SortedRows
from fastmetrics.statistics.base import ByResample

_MOST_BLOCKS = 4096  # their sums in every lane stay in cache
_MOST_AT_ONCE = 1 << 16  # thresholds; their temporaries stay in cache


def _running(steps: Array, size: Array | None) -> Array:
    """Along the second axis. Rows with no `size` are counted, in a third of the time."""
    return steps.astype(np.int64 if size is None else np.float64, copy=False).cumsum(axis=1)


class Rechooser:
    """`unit` is each row's unit of resampling, or None if rows are the units."""

    def __init__(self, rows: SortedRows, goal: Goal, unit: Array | None) -> None:
        self._rows, self._goal, self._unit = rows, goal, unit
        n_rows = len(rows.order)
        self._width = max(math.isqrt(n_rows) // 4, n_rows // _MOST_BLOCKS, 4)
        # Threshold k flags the first `_flagged[k]` rows.
        self._flagged = np.append(0, np.flatnonzero(rows.last) + 1)
        # Edges go on both sides of a tie that lies across a multiple of the width. So a block is
        # one tie, or no longer than the width.
        marks = np.append(np.arange(0, n_rows, self._width), n_rows)
        sides = (
            np.searchsorted(self._flagged, marks),
            np.searchsorted(self._flagged, marks, "right") - 1,
        )
        self._edges = np.union1d(*sides)
        self._starts = self._flagged[self._edges]
        self._has_inside = np.diff(self._edges) > 1
        doubled = np.zeros(len(rows.stakes[None].up), np.int32)
        doubled[rows.order] = np.arange(0, 2 * len(self._has_inside), 2, dtype=np.int32).repeat(
            np.diff(self._starts)
        )
        self._stakes = {x.ledger: rows.stakes[x.ledger] for x in goal.criteria}
        self._cells = {ledger: doubled + x.up for ledger, x in self._stakes.items()}

    def _at_edges(self, counts: Array) -> dict[Ledger, Flagged]:
        """Flat, by edge and then by lane."""
        reducer, n_edges, sums = ByResample(counts, self._unit), len(self._edges), {}
        for ledger, (_, size, fixed) in self._stakes.items():
            cells = reducer.cells(size, self._cells[ledger], 2 * n_edges - 2)
            running = np.zeros((2, n_edges, LANES))
            running[:, 1:] = _running(cells.T.reshape(-1, 2, LANES).swapaxes(0, 1), size)
            down, up = running
            totals = up[-1], down[-1], np.zeros(LANES) if fixed is None else reducer.sum(fixed)
            sums[ledger] = Flagged(up.ravel(), down.ravel(), *(np.tile(x, n_edges) for x in totals))
        return sums

    def _inside(
        self, counts: Array, edges: dict[Ledger, Flagged], block: Array, lane: Array
    ) -> tuple[Array, Array, Array]:
        """For each pair of block and lane: its best gain, the rows flagged there, and the lane."""
        rank = self._starts[block, None] + np.arange(self._width)
        end = self._starts[block + 1, None]
        is_inside, rank = rank < end, np.minimum(rank, end - 1)
        row = self._rows.order.take(rank)
        unit = row if self._unit is None else self._unit.take(row)
        times = counts.take(unit * np.int64(LANES) + lane[:, None]) * is_inside
        start, sums = block * LANES + lane, {}
        for ledger, (is_up, size, _) in self._stakes.items():
            added = times if size is None else times * size.take(row)
            rising, running = added * is_up.take(row), []
            for steps, at_edges in zip((rising, added - rising), edges[ledger], strict=False):
                within = _running(steps, size)
                values = within + at_edges[start, None]
                if size is not None:  # end on the edge exactly, so that an empty cell is zero
                    values = np.where(
                        within == within[:, -1:], at_edges[start + LANES, None], values
                    )
                running.append(values.ravel())
            totals = (x[lane].repeat(self._width) for x in edges[ledger][2:])
            sums[ledger] = Flagged(*running, *totals)
        gains = self._goal.gains([x.values(sums) for x in self._goal.criteria]).reshape(row.shape)
        gains[~self._rows.last.take(rank)] = -np.inf
        first = (gains >= nearly(gains.max(axis=1, keepdims=True))).argmax(axis=1)
        pair = np.arange(len(first))
        return gains[pair, first], rank[pair, first] + 1, lane

    def __call__(self, counts: Array) -> Array:
        """For each lane, the place of its best threshold among all and the value there, or NaN."""
        edges = self._at_edges(counts)
        gains, promising = self._goal.promising(edges, LANES)
        lanes, first = np.arange(LANES), (gains >= nearly(gains.max(axis=0))).argmax(axis=0)
        found = [(gains[first, lanes], self._starts[first], lanes)]
        blocks, of_lane = np.nonzero(promising & self._has_inside[:, None])
        step = max(_MOST_AT_ONCE // self._width, 1)
        for k in range(0, len(blocks), step):
            found.append(self._inside(counts, edges, blocks[k : k + step], of_lane[k : k + step]))
        gain, flagged, lane = map(np.concatenate, zip(*found, strict=True))
        top, fewest = np.full(LANES, -np.inf), np.full(LANES, len(self._rows.order))
        np.maximum.at(top, lane, gain)
        is_best = gain >= nearly(top)[lane]
        np.minimum.at(fewest, lane[is_best], flagged[is_best])
        chosen = np.column_stack([np.searchsorted(self._flagged, fewest), self._goal.sign * top])
        return np.where(top[:, None] > -np.inf, chosen, np.nan)
