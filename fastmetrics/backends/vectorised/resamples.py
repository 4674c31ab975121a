"""Reductions under multiplicities. `counts[unit, lane]` is how often a resample drew a unit.

`unit` maps each row to its unit, or is None where rows are the units.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.records import LANES, Array, Step, Term

_BLOCK = 2048  # units at a time, to stay in cache


def draw_counts(seeds: Array, strata: draws.Strata) -> Array:
    """One resample in each lane, from three streams: counts, escapes and the remaining draws."""
    edges, law, limits, leftovers = strata
    n_units, sizes = int(edges[-1]), np.diff(edges)
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.zeros((n_units, LANES), np.uint8)
    for start in range(0, n_units, _BLOCK):
        block, laws = counts[start : start + _BLOCK], law[stratum[start : start + _BLOCK]]
        positions = np.arange(
            start * LANES // 4, (start + len(block)) * LANES // 4, dtype=np.uint64
        )
        bits = draws.word(seeds[0], positions).view(np.uint16).reshape(-1, LANES)
        for limit in limits[laws if len(limits) > 1 else laws[:1]].T:
            block += (bits > limit[:, None]).view(np.uint8)
    escaped = np.flatnonzero(counts == draws.ESCAPE)
    again = draws.fraction(draws.word(seeds[1], escaped.astype(np.uint64)))
    counts.flat[escaped] = (again[:, None] >= leftovers[law[stratum[escaped // LANES]]]).sum(axis=1)

    missing = sizes[:, None] - np.add.reduceat(counts, edges[:-1], dtype=np.int32)
    for s, lane in np.argwhere(missing < 0):
        counts[edges[s] : edges[s + 1], lane], missing[s, lane] = 0, sizes[s]
    missing = missing.ravel()
    s, lane = np.divmod(np.repeat(np.arange(len(missing)), missing), LANES)
    number = np.arange(len(s)) - np.repeat(np.cumsum(missing) - missing, missing)
    words = draws.word(seeds[2], ((edges[s] + number) * LANES + lane).astype(np.uint64))
    drawn = edges[s] + (draws.fraction(words) * sizes[s]).astype(np.int64)
    np.add.at(counts.ravel(), drawn * LANES + lane, np.uint8(1))
    return counts


def _by_lane(counts: Array, unit: Array | None) -> Array:
    return np.ascontiguousarray((counts if unit is None else counts[unit]).T)


def lane_cells(
    counts: Array, unit: Array | None, values: Array | None, cell: Array, n_cells: int
) -> Array:
    """(lane, cell) sums of multiplicity times value. No values means 1."""
    lanes = _by_lane(counts, unit)
    return np.array([np.bincount(cell, _times(times, values), n_cells) for times in lanes], float)


def lane_sums(counts: Array, unit: Array | None, columns: Sequence[Array | None]) -> Array:
    """(column, lane) sums of multiplicity times value. At most four columns are given;
    any that is None stands for ones."""
    lanes = _by_lane(counts, unit)
    return np.array([[_times(times, x).sum() for times in lanes] for x in columns], float)


def _times(times: Array, values: Array | None) -> Array:
    """An infinite value that was not drawn adds nothing."""
    return times if values is None else np.where(times > 0, values, 0.0) * times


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
    score = score[last]
    for lane, times in enumerate(_by_lane(counts, unit)):
        tp, fp = running_weights(times, signed, last)
        with np.errstate(all="ignore"):
            values = term.of(Step(score, tp[:-1], fp[:-1], tp[1:], fp[1:], *totals[lane]))
        out[lane] = term.ufunc.reduce(values, initial=term.identity)
    return out


def running_weights(times: Array | None, signed: Array, last: Array) -> tuple[Array, Array]:
    """0, then the weight of positives, and of negatives, down to the `last` row of each tie."""
    weights = signed if times is None else signed * times
    tp, fp = (np.append(0.0, np.maximum(x, 0).cumsum()[last]) for x in (weights, -weights))
    return tp, fp
