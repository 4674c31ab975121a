"""Ranks within many lists, by counting the higher scores: nothing is sorted."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.compiled.intrinsics import (
    FAN,
    bits_of,
    choose,
    count_above,
    double,
    float_of,
    prefetch,
    unsigned,
)
from fastmetrics.backends.compiled.jit import Out, indices, inlined, kernel, native
from fastmetrics.backends.datatypes import Array, Hits
from fastmetrics.backends.vectorised import lists as vectorised

# Counting reads a list once for each hit. With more hits than this, sorting it is faster.
_MOST_HITS = 384
# So many hits are remembered by their leading bits, which spares equal grades their counting.
_RECENT = 16
_SIGN = np.uint64(1 << 63)


@inlined
def _just_below(score: float) -> float:
    """The next float down, so that "above it" means "at least the score"."""
    bits = bits_of(score)
    return float_of(choose(score > 0, bits - unsigned(1), (bits | _SIGN) + unsigned(1)), 0.0)


@inlined
def _counts(scores: Array, size: int, score: float) -> tuple[int, int]:
    """How many of the first `size` padded scores exceed `score`, and how many reach it."""
    above, through, lower = 0, 0, _just_below(score)
    for start in range(0, size, FAN):
        above += count_above(scores, start, score)
        through += count_above(scores, start, lower)
    return above, choose(score > -np.inf, through, size)


@kernel
def _rank_hits(
    score: Array,
    gain: Array,
    starts: Array,
    of_hits: Out,
    of_others: Out,
    recent: Out,
    gains: Out,
    out: Out,
    hit_starts: Out,
) -> None:
    done = 0
    for k in range(len(starts) - 1):
        n_hits = n_others = 0
        for i in range(unsigned(starts[k]), unsigned(starts[k + 1])):
            value = double(gain[i])
            of_hits[unsigned(n_hits)] = of_others[unsigned(n_others)] = score[i]
            gains[unsigned(done + n_hits)] = value
            n_hits, n_others = n_hits + (value != 0), n_others + (value == 0)
        for j in range(FAN):
            of_hits[unsigned(n_hits + j)] = of_others[unsigned(n_others + j)] = -np.inf
        for j in range(n_hits if n_hits <= _MOST_HITS else 0):
            own, at = of_hits[unsigned(j)], unsigned(done + j)
            slot = (bits_of(own) >> unsigned(50)) & unsigned(_RECENT - 1)
            earlier, recent[slot] = recent[slot], done + j
            if of_hits[unsigned(max(earlier - done, 0))] == own and earlier >= done:
                for field in range(5):
                    out[field, at] = out[field, unsigned(earlier)]
                continue
            above, through = _counts(of_others, n_others, own)
            hits_above, hits_through = _counts(of_hits, n_hits, own)
            out[0, at], out[1, at], out[2, at] = k, above + hits_above, through + hits_through
            out[3, at], out[4, at] = hits_above, hits_through
        done += n_hits
        hit_starts[k + 1] = done


def _count_by_sorting(score: Array, gain: Array, out: Array) -> None:
    """The four counts of one long list. Searches for ascending values stay in cache."""
    of_hits = score[gain != 0]
    order = np.argsort(of_hits)
    of_hits = of_hits[order]
    for counts, among in ((out[:2], np.sort(score)), (out[2:], of_hits)):
        counts[0, order] = len(among) - np.searchsorted(among, of_hits, "right")
        counts[1, order] = len(among) - np.searchsorted(among, of_hits, "left")


def rank_hits(score: Array, gain: Array, starts: Array) -> Hits:
    of_hits, of_others = np.empty((2, np.diff(starts).max() + FAN))
    gains, out = np.empty(len(score) + 1), np.empty((5, len(score)), np.int32)
    hit_starts, starts = np.zeros(len(starts), np.int64), starts.astype(np.int64)
    scratch = of_hits, of_others, np.full(_RECENT, -1)
    _rank_hits(native(score), native(gain), starts, *scratch, gains, out, hit_starts)
    for k in np.flatnonzero(np.diff(hit_starts) > _MOST_HITS):
        rows, hits = slice(*starts[k : k + 2]), slice(*hit_starts[k : k + 2])
        out[0, hits] = k
        _count_by_sorting(score[rows], gain[rows], out[1:, hits])
    owner, above, through, hits_above, hits_through = out[:, : hit_starts[-1]]
    return Hits(owner, gains[: len(owner)], above, through, hits_above, hits_through, hit_starts)


@kernel
def _sorted_by_group(values: Array, codes: Array, places: Out, out: Out) -> None:
    for i in range(len(codes)):
        group = min(unsigned(codes[i]), unsigned(len(places) - 1))
        at = places[group]
        out[min(unsigned(at), unsigned(len(out) - 1))], places[group] = values[i], at + 1
        prefetch(out, at + 8)  # the group's next cache line


def sorted_by_group(values: Array, codes: Array, starts: Array) -> Array:
    if values.itemsize > 8:
        return vectorised.sorted_by_group(values, codes, starts)
    bits = np.require(values, requirements=["C", "A"]).view(f"u{values.itemsize}")
    out = np.zeros_like(bits)
    _sorted_by_group(bits, indices(codes), starts.astype(np.int64), out)
    return out.view(values.dtype)
