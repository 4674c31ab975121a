"""Drawing resamples, as `backends.draws` specifies."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.compiled.intrinsics import choose, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.compiled.lanes import aligned
from fastmetrics.backends.datatypes import LANES, Array

_BLOCK = 32 * LANES  # counts at a time
_WORDS = _BLOCK // 4  # that hold a block's random bits, or its 16-bit sums
_STRETCH = 2048 * _BLOCK  # counts before their 16-bit sums could overflow
_word, _fraction = inlined(draws.word), inlined(draws.fraction)


@inlined
def _poisson(
    seed: Any, first: int, limits: Array, words: Out, bits: Array, out: Out, sums: Out
) -> bool:
    """Fill `out` and add it to `sums`. `bits` views `words`. Returns whether any count escaped."""
    seed += unsigned(first // 4) * draws.STRIDE
    for k in range(len(out) // 4):  # moving the seed saves a multiplication
        words[k], seed = _word(seed, unsigned(0)), seed + draws.STRIDE
    a, b, c, d, e, f, g, h = limits
    highest = np.uint16(0)
    for i in range(len(out)):
        u = bits[i]  # a binary search among the limits, with no branch
        fours = u > d
        twos = u > choose(fours, f, b)
        ones = u > choose(fours, choose(twos, g, e), choose(twos, c, a))
        out[i] = count = np.uint8(4 * fours + 2 * twos + ones)
        sums[i] += count
        highest = max(highest, u)
    return highest > h


@inlined
def _next_escape(bits: Array, limit: Any, start: int) -> Any:
    rest, found = bits[start:], np.uint16(_BLOCK)
    for i in range(len(rest)):  # with no early exit, it vectorises
        found = min(found, choose(rest[i] > limit, np.uint16(i), np.uint16(_BLOCK)))
    return start + found


@inlined
def _redraw_escapes(
    seed: Any, first: int, limit: Any, leftovers: Array, bits: Array, out: Out, sums: Out
) -> None:
    i = _next_escape(bits, limit, 0)
    while i < len(out):
        again, count = _fraction(_word(seed, unsigned(first + i))), 0
        while count < len(leftovers) and again >= leftovers[count]:
            count += 1
        sums[i] += count - out[i]
        out[i] = count
        i = _next_escape(bits, limit, i + 1)


@inlined
def _complete(seed: Any, first: int, totals: Out, places: Out, out: Out) -> None:
    """Each lane draws what it lacks, side by side with the others so that their words vectorise."""
    size, most = len(out) // LANES, 0
    for lane in range(LANES):
        if totals[lane] > size:
            totals[lane] = 0
            for unit in range(size):
                out[unit * LANES + lane] = 0
        else:
            most = max(most, size - totals[lane])
    for k in range(most):
        for lane in range(LANES):
            drawn = _fraction(_word(seed, unsigned(first + k * LANES + lane))) * size
            places[lane] = np.int64(drawn) * LANES + lane
        for lane in range(LANES):
            out[unsigned(places[lane])] += np.uint8(k < size - totals[lane])
    for lane in range(LANES):  # one that began again has far to go alone
        for k in range(most, size - totals[lane]):
            drawn = _fraction(_word(seed, unsigned(first + k * LANES + lane))) * size
            out[unsigned(np.int64(drawn) * LANES + lane)] += 1
        totals[lane] = 0


@kernel
def _draw(
    seeds: Array,
    edges: Array,
    law: Array,
    limits: Array,
    leftovers: Array,
    words: Out,
    bits: Array,
    sums: Out,
    totals: Out,
    counts: Out,
) -> None:
    for s in range(len(law)):
        start, stop, own = edges[s] * LANES, edges[s + 1] * LANES, limits[law[s]]
        for stretch in range(start, stop, _STRETCH):
            for first in range(stretch, min(stretch + _STRETCH, stop), _BLOCK):
                block = counts[first : min(first + _BLOCK, stop)]
                if _poisson(seeds[0], first, own, words, bits, block, sums):
                    _redraw_escapes(seeds[1], first, own[-1], leftovers[law[s]], bits, block, sums)
            for row in range(0, min(stop - stretch, _BLOCK), LANES):
                for lane in range(LANES):
                    totals[lane] += sums[unsigned(row + lane)]
                    sums[unsigned(row + lane)] = 0
        _complete(seeds[2], start, totals[:LANES], totals[LANES:], counts[start:stop])


def draw_counts(seeds: Array, strata: draws.Strata) -> Array:
    counts, space = (
        aligned(strata.edges[-1], np.uint8, None),
        aligned(2 * _WORDS // LANES + 2, np.uint64).ravel(),
    )
    words, sums, totals = (
        space[:_WORDS],
        space[_WORDS : 2 * _WORDS].view(np.uint16),
        space[2 * _WORDS :].view(np.int64),
    )
    _draw(seeds, *strata, words, words.view(np.uint16), sums, totals, counts.ravel())
    return counts
