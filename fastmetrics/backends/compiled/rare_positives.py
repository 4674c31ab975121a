"""Tallying without sorting the negatives, where positives are rare.

Only the positives are sorted; their distinct scores are the *edges*. A table takes each negative to
the edge that it ties with, or to the gap between two, and a whole gap makes one step of the sweep.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import (
    FAN,
    choose,
    count_above,
    unsigned,
)
from fastmetrics.backends.compiled.jit import Out, doubles, kernel, native
from fastmetrics.backends.compiled.partition import sample_of, scores_of
from fastmetrics.backends.compiled.ranges import ONE_RANGE, cut_up, each_range
from fastmetrics.backends.compiled.score_grid import Grid, cell_of, cells_of, grid_of
from fastmetrics.backends.datatypes import Array, Scored, Tallied
from fastmetrics.backends.threads import CHUNKS_WANTED, parallel_map

# Past any of these three, sorting every row is quicker.
_ONE_IN = 32  # rows is positive
_MOST_POSITIVES = 1 << 17  # more would take the table out of the cache
_MOST_CROWDED = 1 / 8  # of the rows fall in cells that need a search

_SAMPLE = 512
_BLOCK = 1024


def _are_rare(pieces: Sequence[Scored], n_rows: int) -> bool:
    n_positive = 0
    for piece in pieces:
        n_positive += int(np.count_nonzero(piece.positive))
        if n_positive > min(n_rows // _ONE_IN, _MOST_POSITIVES):
            return False
    return n_positive > 0


@kernel
def _add_negatives(
    score: Array,
    positive: Array,
    weight: Any,
    grid: Grid,
    starts: Array,
    edges: Array,
    places: Out,
    totals: Out,
) -> None:
    """`totals` has the gap above each edge, and then each edge. `starts` is each cell's first."""
    ties = unsigned(len(totals) // 2)
    for first in range(0, len(score), _BLOCK):
        block = score[first : first + _BLOCK]
        # A loop for each look-up, so that many rows wait on the cache at once.
        for i in range(len(block)):
            places[i] = cell_of(block[i], grid)
        for i in range(len(block)):
            places[i] = starts[places[i]]
        for i in range(len(block)):
            above = count_above(edges, np.int64(places[i]), block[i])
            at = np.int64(places[i]) + above
            if above == FAN:
                end = np.int64(starts[cell_of(block[i], grid) + 1])
                while at < end:
                    middle = (at + end) >> 1
                    is_above = edges[unsigned(middle)] > block[i]
                    at, end = choose(is_above, middle + 1, at), choose(is_above, end, middle)
            places[i] = unsigned(at) + choose(edges[unsigned(at)] == block[i], ties, unsigned(0))
        for i in range(len(block)):
            row = unsigned(first + i)
            if weight is None:
                totals[places[i]] += not positive[row]
            else:
                totals[places[i]] += choose(positive[row], 0.0, weight[row])


def tally_if_rare(pieces: Sequence[Scored], dtype: np.dtype[Any]) -> Tallied | None:
    """Running weights of ungrouped rows at each gap and edge, or None if a sort is quicker."""
    n_rows = sum(len(piece.score) for piece in pieces)
    if n_rows < ONE_RANGE or not _are_rare(pieces, n_rows):
        return None
    pieces = cut_up(pieces, n_rows)
    positives = parallel_map(lambda piece: piece.take(np.flatnonzero(piece.positive)), pieces)
    parts = each_range(positives, dtype, 1, False, lambda tallied, _: tallied)
    edges = np.concatenate([part.score for part in parts])
    if not len(edges):  # the positives have no weight
        return None
    grid = grid_of(edges)
    crowds = np.bincount(cells_of(edges, grid), minlength=grid[-1] + 1)
    sample = doubles(sample_of(pieces, dtype, n_rows, _SAMPLE))
    if np.mean(crowds[cells_of(sample, grid)] > FAN) > _MOST_CROWDED:
        return None
    starts = np.append(0, crowds.cumsum()).astype(np.uint32)
    padded = np.append(edges, np.full(FAN, -np.inf)).astype(dtype, copy=False)
    are_counts = n_rows < 1 << 32 and all(piece.weight is None for piece in pieces)

    def negatives_of(run: Sequence[Scored]) -> Array:
        totals = np.zeros(2 * (len(edges) + 1), np.uint32 if are_counts else float)
        for piece in run:
            rows = scores_of(piece, dtype), native(piece.positive), doubles(piece.weight)
            _add_negatives(*rows, grid, starts, padded, np.empty(_BLOCK, np.uint32), totals)
        return totals

    runs = [pieces[k::CHUNKS_WANTED] for k in range(min(CHUNKS_WANTED, len(pieces)))]
    negatives, *others = parallel_map(negatives_of, runs)
    for other in others:
        negatives += other
    score, tp, fp = np.zeros((3, len(edges) + 1, 2))
    score[:-1, 1], tp[:-1, 1] = edges, np.concatenate([part.tp for part in parts])
    fp[:, 0], fp[:, 1] = negatives.reshape(2, -1)
    return Tallied(score.ravel(), tp.cumsum(), fp.cumsum(), np.array([score.size]))
