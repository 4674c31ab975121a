"""Reductions under multiplicities. `counts[unit, lane]` is how often a resample drew a unit.

`unit` maps each row to its unit, or is None where rows are the units.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.datatypes import LANES, Array, Step, Term
from fastmetrics.backends.vectorised.matching import evaluated, sum_in_turn
from fastmetrics.backends.vectorised.sums import scatter_max
from fastmetrics.backends.vectorised.sweeping import running_sum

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
    return np.array([[sum_in_turn(_times(times, x)) for times in lanes] for x in columns], float)


def _times(times: Array, values: Array | None) -> Array:
    """An infinite value that was not drawn adds nothing."""
    return times if values is None else np.where(times > 0, values, 0.0) * times


def lane_max(counts: Array, unit: Array | None, values: Array, cell: Array, n_cells: int) -> Array:
    """(lane, cell) maxima of the values of the rows drawn."""
    lanes = _by_lane(counts, unit)
    return np.array([scatter_max(cell[times > 0], values[times > 0], n_cells) for times in lanes])


def lane_sweep(
    term: Term,
    counts: Array,
    unit: Array,
    score: Array,
    signed: Array,
    last: Array,
    ends: Array,
    totals: Array,
) -> Array:
    """(lane, group) values of a term, over rows sorted by group and then by descending score.

    `signed` is each row's weight, negated for negatives; `last` marks the last row of each tie;
    group k ends before `ends[k]`; `totals` is (lane, group, [positive, negative]).
    """
    out = np.full((LANES, len(ends)), term.identity)
    sizes = np.diff(np.append(0, last.cumsum())[ends], prepend=0)  # in ties
    filled = np.flatnonzero(sizes)
    if not len(filled):
        return out
    first_rows, first_ties = np.append(0, ends)[filled], (sizes.cumsum() - sizes)[filled]
    score, group_of_tie = score[last], np.repeat(np.arange(len(ends)), sizes)
    for lane, times in enumerate(_by_lane(counts, unit)):
        weights = signed * times
        tp, fp = (np.maximum(x, 0) for x in (weights, -weights))
        if len(ends) == 1:
            tp, fp, whole = tp.cumsum()[last], fp.cumsum()[last], totals[lane, 0]
        else:
            tp, fp = (running_sum(x, first_rows)[last] for x in (tp, fp))
            whole = np.repeat(totals[lane], sizes, axis=0).T
        tp0, fp0 = (np.append(0.0, x[:-1]) for x in (tp, fp))
        tp0[first_ties] = fp0[first_ties] = 0.0
        values = evaluated(term, Step(score, tp0, fp0, tp, fp, *whole), term.parameter)
        if term.reduce == "max":
            out[lane, filled] = np.maximum.reduceat(values, first_ties)
        elif len(ends) == 1:
            out[lane] = sum_in_turn(values)
        else:  # it too adds in turn
            out[lane] = np.bincount(group_of_tie, values, len(ends))
    return out


def running_weights(times: Array | None, signed: Array, last: Array) -> tuple[Array, Array]:
    """0, then the weight of positives, and of negatives, down to the `last` row of each tie."""
    weights = signed if times is None else signed * times
    tp, fp = (np.append(0.0, np.maximum(x, 0).cumsum()[last]) for x in (weights, -weights))
    return tp, fp
