"""Ranks within many lists of scores. Only the rows that have a gain need one."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, Hits


def _by_list_and_descending(score: Array, owner: Array, starts: Array) -> Array:
    lengths = np.diff(starts)
    if lengths.min() == lengths.max():
        within = np.argsort(score.reshape(len(lengths), -1), axis=1)
        return (within[:, ::-1] + starts[:-1, None]).ravel()
    order = np.argsort(score)[::-1]
    return sorted_by_group(order, owner[order], starts)


def rank_hits(score: Array, gain: Array, starts: Array) -> Hits:
    """List k is the rows from `starts[k]` to `starts[k + 1]`. No score is NaN or +inf."""
    owner = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    order, is_hit = _by_list_and_descending(score, owner, starts), gain != 0
    ranked, leads = score[order], np.ones(len(score) + 1, bool)
    leads[1:-1] = ranked[1:] != ranked[:-1]
    leads[starts] = True
    edges, tie = np.flatnonzero(leads), np.empty(len(score), np.intp)
    tie[order] = np.cumsum(leads[:-1]) - 1
    rows, hits_before = np.flatnonzero(is_hit), np.append(0, np.cumsum(is_hit[order]))
    owner, tie = owner[rows], tie[rows]
    first, top, bottom = starts[owner], edges[tie], edges[tie + 1]
    counts = (
        top - first,
        bottom - first,
        hits_before[top] - hits_before[first],
        hits_before[bottom] - hits_before[first],
    )
    above, through, hits_above, hits_through = (x.astype(np.int32) for x in counts)
    gains = gain[rows].astype(np.float64, copy=False)
    return Hits(owner, gains, above, through, hits_above, hits_through, hits_before[starts])


def sorted_by_group(values: Array, codes: Array, starts: Array) -> Array:
    """A stable sort of numbers by their groups, of which group k will begin at `starts[k]`."""
    if len(starts) < 1 << 16:  # NumPy sorts such narrow codes by radix
        return values[np.argsort(codes.astype(np.min_scalar_type(len(starts))), kind="stable")]
    shift = len(codes).bit_length()
    words = np.sort(codes.astype(np.int64) << shift | np.arange(len(codes)))
    return values[words & (1 << shift) - 1]
