"""Drawing resamples, as `backends.draws` specifies."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.compiled.intrinsics import unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.draws import ESCAPE
from fastmetrics.backends.records import LANES, Array

_BLOCK = 32 * LANES  # counts at a time
_word, _fraction = inlined(draws.word), inlined(draws.fraction)


@inlined
def _poisson(
    seed: Any, first: int, limits: Array, words: Out, bits: Array, out: Out, sums: Out
) -> bool:
    """Fill `out` and add it to `sums`. `bits` views `words`. Returns whether any count escaped."""
    for k in range(len(out) // 4):
        words[k] = _word(seed, unsigned(first // 4 + k))
    a, b, c, d, e, f, g, h = limits
    seen = np.uint8(0)
    for i in range(len(out)):
        u = bits[i]
        count = np.uint8(
            (u > a) + (u > b) + (u > c) + (u > d) + (u > e) + (u > f) + (u > g) + (u > h)
        )
        out[i], seen = count, np.uint8(seen | count)
        sums[i] += count
    return seen >= ESCAPE  # type: ignore[return-value]


@inlined
def _redraw_escapes(seed: Any, first: int, leftovers: Array, out: Out, sums: Out) -> None:
    for i in range(len(out)):
        if out[i] == ESCAPE:
            again, count = _fraction(_word(seed, unsigned(first + i))), 0
            for leftover in leftovers:
                count += again >= leftover
            out[i] = count
            sums[i] += count - ESCAPE


@inlined
def _complete(seed: Any, first: int, lane: int, total: int, out: Out) -> None:
    size = len(out) // LANES
    if total > size:
        total = 0
        for unit in range(size):
            out[unit * LANES + lane] = 0
    for k in range(size - total):
        unit = np.int64(_fraction(_word(seed, unsigned(first + k * LANES + lane))) * size)  # type: ignore[assignment]
        out[unsigned(unit * LANES + lane)] += 1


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
    counts: Out,
) -> None:
    for s in range(len(law)):
        start, stop = edges[s] * LANES, edges[s + 1] * LANES
        for first in range(start, stop, _BLOCK):
            block = counts[first : min(first + _BLOCK, stop)]
            if _poisson(seeds[0], first, limits[law[s]], words, bits, block, sums):
                _redraw_escapes(seeds[1], first, leftovers[law[s]], block, sums)
        for lane in range(LANES):
            total = 0
            for i in range(lane, min(stop - start, _BLOCK), LANES):
                total, sums[i] = total + sums[i], 0
            _complete(seeds[2], start, lane, total, counts[start:stop])


def draw_counts(seeds: Array, strata: draws.Strata) -> Array:
    counts, words = np.empty(strata.edges[-1] * LANES, np.uint8), np.empty(_BLOCK // 4, np.uint64)
    _draw(seeds, *strata, words, words.view(np.uint16), np.zeros(_BLOCK, np.int32), counts)
    return counts.reshape(-1, LANES)
