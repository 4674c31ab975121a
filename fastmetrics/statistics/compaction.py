"""Keeping a growing tally in proportion to its distinct scores, without sorting it in vain."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Scored, joined
from fastmetrics.statistics.tally import Columns, collapsed

_SMALL_PIECE = 1 << 13
_ROWS_PER_DISTINCT = 4  # below this, a raw row is about as small as its share of a merged one


def _estimated_distinct(pieces: Sequence[Scored], n_rows: int) -> float:
    """Chao's (1984) estimate, from how many values a random sample meets once and twice."""
    positions = np.random.default_rng(0).integers(n_rows, size=16 * math.isqrt(n_rows))
    positions = backend().ascending(positions)
    positions = positions[np.append(True, positions[1:] != positions[:-1])]
    starts = np.cumsum([0, *(len(piece.score) for piece in pieces)])
    edges = np.searchsorted(positions, starts)
    sample = joined(
        [
            piece.take(positions[edges[k] : edges[k + 1]] - starts[k])
            for k, piece in enumerate(pieces)
        ]
    )
    values = sample.score.astype(np.float64).view(np.uint64)
    if sample.group is not None:
        values = values + sample.group.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    values = backend().ascending(values.view(np.int64))
    times = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True]))
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    return len(times) + once * (once - 1) / (2 * (twice + 1))


def _compacted_column(pieces: Sequence[Scored], n_groups: int) -> tuple[Scored, ...]:
    n_rows = sum(len(piece.score) for piece in pieces)
    if n_rows < _SMALL_PIECE or _estimated_distinct(pieces, n_rows) < n_rows / _ROWS_PER_DISTINCT:
        return (collapsed(pieces, n_groups),)
    small = [piece for piece in pieces if len(piece.score) < _SMALL_PIECE]
    large = [piece for piece in pieces if len(piece.score) >= _SMALL_PIECE]
    return (*large, joined(small)) if small else tuple(large)


def compacted(state: Columns) -> Columns:
    return state._replace(pieces=tuple(_compacted_column(x, state.n_groups) for x in state.pieces))


class Arena:
    """Copies arrays into a few large blocks, which the system maps faster than many small ones."""

    _BLOCK = 1 << 24

    def __init__(self) -> None:
        self._free = np.empty(0, np.uint8)

    def copy(self, values: Array) -> Array:
        size = -(-values.nbytes // 64) * 64
        if not _SMALL_PIECE <= size <= self._BLOCK // 4 or values.dtype.hasobject:
            return values.copy()
        if len(self._free) < size:
            self._free = np.empty(self._BLOCK, np.uint8)
        place, self._free = self._free[: values.nbytes].view(values.dtype), self._free[size:]
        place[:] = values
        return place

    def own(self, state: Columns) -> Columns:
        """The state with no view of a caller's arrays, which the caller may go on to change."""

        def owned(piece: Scored) -> Scored:
            return Scored._make(x if x is None else self.copy(x) for x in piece)

        return state._replace(pieces=tuple(tuple(map(owned, x)) for x in state.pieces))
