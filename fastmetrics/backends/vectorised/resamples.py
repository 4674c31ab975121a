"""Reductions under multiplicities. `counts[unit, lane]` is how often a resample drew a unit.

`unit` maps each row to its unit, or is None where rows are the units.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fastmetrics.backends import draws
from fastmetrics.backends.datatypes import LANES, Array, Step, Term
from fastmetrics.backends.vectorised.matching import evaluated, sum_in_turn
from fastmetrics.backends.vectorised.sums import scatter_max
from fastmetrics.backends.vectorised.sweeping import running_sum

_BLOCK = 2048  # units at a time, to stay in cache
_FEW_CELLS = 16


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


def by_lane(counts: Array, unit: Array | None) -> Array:
    """The (lane, row) multiplicities. Turning a block at a time keeps it in cache."""
    taken = counts if unit is None else counts.take(unit, axis=0)
    out = np.empty(taken.shape[::-1], taken.dtype)
    for start in range(0, len(taken), _BLOCK // 2):
        out[:, start : start + _BLOCK // 2] = taken[start : start + _BLOCK // 2].T
    return out


def _blocks(counts: Array, unit: Array | None) -> Iterator[tuple[slice, Array]]:
    """Some rows at a time, and their (row, lane) multiplicities as floats."""
    for start in range(0, len(counts if unit is None else unit), _BLOCK):
        rows = slice(start, start + _BLOCK)
        yield rows, (counts[rows] if unit is None else counts.take(unit[rows], 0)).astype(float)


def _times(times: Array, values: Array) -> Array:
    """An infinite value that was not drawn adds nothing."""
    return times * (values if np.isfinite(values).all() else np.where(times > 0, values, 0.0))


def lane_cells(
    counts: Array, unit: Array | None, values: Array | None, cell: Array, n_cells: int
) -> Array:
    """(lane, cell) sums of multiplicity times value. No values means 1."""
    cell = cell.astype(np.intp, copy=False)
    if values is None and n_cells <= _FEW_CELLS:  # whole numbers, which BLAS cannot round
        parts = (np.eye(n_cells).take(cell[rows], 0).T @ x for rows, x in _blocks(counts, unit))
        return sum(parts, np.zeros((n_cells, LANES))).T
    lanes: Iterable[Array] = by_lane(counts, unit)
    if values is not None:
        values = values.astype(np.float64, copy=False)
        lanes = (_times(times, values) for times in lanes)
    return np.array([np.bincount(cell, x, n_cells) for x in lanes], float)


def lane_sums(counts: Array, unit: Array | None, columns: Sequence[Array | None]) -> Array:
    """(column, lane) sums of multiplicity times value. At most four columns are given;
    any that is None stands for ones."""
    sums = np.zeros((len(columns), LANES))
    for rows, times in _blocks(counts, unit):
        n_drawn = np.ones(len(times)) @ times
        for total, values in zip(sums, columns, strict=True):
            if values is None:
                total += n_drawn
            else:
                products = _times(times, values[rows, None])
                products[0] += total
                products.sum(axis=0, out=total)  # in turn, as along any axis but the last
    return sums


def lane_max(counts: Array, unit: Array | None, values: Array, cell: Array, n_cells: int) -> Array:
    """(lane, cell) maxima of the values of the rows drawn."""
    lanes = by_lane(counts, unit)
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
    tie_ends, first_ties = np.flatnonzero(last), (sizes.cumsum() - sizes)[filled]
    score, first_rows = score[tie_ends], np.append(0, ends)[filled]
    sides, times = _as_pairs(signed), by_lane(counts, unit)
    at_once = max(_BLOCK * 8 // len(signed), 1)
    for lanes in (slice(k, k + at_once) for k in range(0, LANES, at_once)):
        weights, whole = sides * times[lanes], totals[lanes].transpose(2, 0, 1)
        number = np.arange(len(weights))[:, None]
        after = np.zeros((2, len(weights), len(tie_ends) + 1))
        if len(ends) == 1:
            running = weights.cumsum(axis=1, out=weights).take(tie_ends, axis=1)
            after[0, :, 1:], after[1, :, 1:] = running.real, running.imag
            before = after[..., :-1]
        else:
            starts = (number * len(signed) + first_rows).ravel()
            for sums, side in zip(after, (weights.real, weights.imag), strict=True):
                running = running_sum(side.ravel(), starts).reshape(side.shape)
                sums[:, 1:] = running.take(tie_ends, axis=1)
            before, whole = after[..., :-1].copy(), whole.repeat(sizes, axis=2)
            before[..., first_ties] = 0.0
        step = Step(score, before[0], before[1], *after[..., 1:], *whole)
        values = evaluated(term, step, term.parameter)
        if term.reduce == "max":
            out[lanes, filled] = np.maximum.reduceat(values, first_ties, axis=1)
        elif len(ends) == 1:
            out[lanes, 0] = sum_in_turn(values)
        else:  # it too adds in turn
            cell = np.arange(out[lanes].size).repeat(np.tile(sizes, len(values)))
            out[lanes] = np.bincount(cell, values.ravel(), out[lanes].size).reshape(-1, len(ends))
    return out


def _as_pairs(signed: Array) -> Array:
    """Positives' weights as real numbers and negatives' as imaginary, so one sum adds up both."""
    pairs = np.empty(len(signed), complex)
    pairs.real, pairs.imag = np.maximum(signed, 0), np.maximum(-signed, 0)
    return pairs


def running_weights(times: Array | None, signed: Array, last: Array) -> tuple[Array, Array]:
    """0, then the weight of positives, and of negatives, down to the `last` row of each tie."""
    pairs, sums = (
        _as_pairs(signed if times is None else signed * times),
        np.zeros(len(last) + 1, complex),
    )
    pairs.cumsum(out=sums[1:])
    sums = sums if last.all() else sums[np.append(True, last)]
    return sums.real.copy(), sums.imag.copy()
