"""Reductions under multiplicities. `counts[unit, lane]` is how often a resample drew a unit.

`unit` maps each row to its unit, or is None where rows are the units.
"""

from __future__ import annotations

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.records import LANES, Array, Step, Term


def draw_counts(seeds: Array, n_draws: Array, edges: Array) -> Array:
    """Make `n_draws[block, lane]` draws among the units `edges[block]:edges[block + 1]`."""
    counts = np.empty((edges[-1], LANES), np.uint8)
    for lane in range(LANES):
        n_words = -(-n_draws[:, lane] // draws.DRAWS_PER_WORD)
        block = np.repeat(np.arange(len(n_words)), n_words)
        word = np.arange(len(block)) - np.repeat(np.cumsum(n_words) - n_words, n_words)
        fraction = draws.fraction(seeds[block, lane], word.astype(np.uint64))
        size, left = np.diff(edges).astype(np.uint64)[block], n_draws[block, lane]
        drawn = []
        for digit in range(draws.DRAWS_PER_WORD):
            scaled = fraction * size
            fraction = scaled & draws.FRACTION_MASK
            units = edges[block] + (scaled >> draws.FRACTION_BITS).astype(np.int64)
            drawn.append(units[word * draws.DRAWS_PER_WORD + digit < left])
        counts[:, lane] = np.bincount(np.concatenate(drawn), minlength=edges[-1])
    return counts


def _by_lane(counts: Array, unit: Array | None) -> Array:
    return np.ascontiguousarray((counts if unit is None else counts[unit]).T)


def lane_sums(
    counts: Array, unit: Array | None, values: Array | None, cell: Array | None, n_cells: int
) -> Array:
    """(lane, cell) sums of multiplicity times value. No values means 1; no cells means one."""
    out = np.empty((LANES, n_cells))
    for lane, times in enumerate(_by_lane(counts, unit)):
        parts = times if values is None else np.where(times > 0, values, 0.0) * times
        out[lane] = parts.sum() if cell is None else np.bincount(cell, parts, n_cells)
    return out


def lane_max(counts: Array, unit: Array | None, values: Array) -> Array:
    """Per lane, the largest value among the rows drawn."""
    return np.array([values[times > 0].max(initial=-np.inf) for times in _by_lane(counts, unit)])


def lane_sweep(
    term: Term, counts: Array, unit: Array, score: Array, signed: Array, last: Array, totals: Array
) -> Array:
    """Per lane, a term of the sweep over rows sorted by descending score.

    `signed` is each row's weight, negated for negatives; `last` marks the last row of each tie;
    `totals` is (lane, [positive, negative]).
    """
    out = np.empty(LANES)
    up, down, score = np.maximum(signed, 0), np.maximum(-signed, 0), score[last]
    for lane, times in enumerate(_by_lane(counts, unit)):
        tp, fp = (np.append(0.0, np.cumsum(times * weight)[last]) for weight in (up, down))
        with np.errstate(all="ignore"):
            values = term.of(Step(score, tp[:-1], fp[:-1], tp[1:], fp[1:], *totals[lane]))
        out[lane] = term.ufunc.reduce(values, initial=term.identity)
    return out
