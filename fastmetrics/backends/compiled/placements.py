"""What a sweep tells of each single row."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import choose, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel, native
from fastmetrics.backends.compiled.packed_rows import FLOATS
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.datatypes import Array, Scored, score_type
from fastmetrics.backends.threads import chunks, parallel_map


@kernel
def _gather(order: Array, score: Array, positive: Array, w: Any, scores: Out, signed: Out) -> None:
    """Negatives get negative weights, and a weight of zero keeps its sign."""
    for i in range(len(order)):
        row = unsigned(order[i])
        scores[i], signed[i] = score[row], choose(positive[row], 1.0, -1.0) * abs(weight_at(w, row))


@kernel
def _scatter(order: Array, values: Array, out: Out) -> None:
    for i in range(len(order)):
        out[unsigned(order[i])] = values[i]


@inlined
def _tie(scores: Array, signed: Array, start: int, end: int) -> tuple[int, float, float]:
    """Where the tie at `start` stops, and the weight of its positives and negatives."""
    stop, up, down = start, 0.0, 0.0
    while stop < end and (stop == start or scores[unsigned(stop)] == scores[unsigned(start)]):
        weight = signed[unsigned(stop)]
        up, down = up + choose(weight > 0, weight, 0.0), down - choose(weight > 0, 0.0, weight)
        stop += 1
    return stop, up, down


@kernel
def _rivals_above(scores: Out, signed: Array, ends: Array) -> None:
    start = 0
    for end in ends:
        tp = fp = 0.0
        while start < end:
            stop, up, down = _tie(scores, signed, start, end)
            for i in range(unsigned(start), unsigned(stop)):
                scores[i] = choose(np.signbit(signed[i]), tp + up / 2, fp + down / 2)
            start, tp, fp = stop, tp + up, fp + down


@kernel
def _precision_slopes(scores: Out, signed: Array, ends: Array) -> None:
    start = 0
    for end in ends:
        first, tp, fp, if_positive, if_negative = start, 0.0, 0.0, 0.0, 0.0
        while start < end:
            stop, up, down = _tie(scores, signed, start, end)
            tp, fp = tp + up, fp + down
            per_flagged = choose(tp > 0, 1 / (tp + fp), 0.0)
            precision, share = tp * per_flagged, up * per_flagged
            # A row moves the precision at its own score and below: all the steps less those above.
            for i in range(unsigned(start), unsigned(stop)):
                scores[i] = choose(np.signbit(signed[i]), if_negative, precision - if_positive)
            if_positive += share * (1 - precision)
            if_negative += share * precision
            start = stop
        for i in range(unsigned(first), unsigned(end)):
            scores[i] += choose(np.signbit(signed[i]), -if_negative, if_positive)


def _swept(rows: Scored, order: Array, ends: Array, sweep: Any) -> Array:
    """`sweep` replaces each sorted score by its row's value, which then goes back to that row."""
    score = native(rows.score, FLOATS, score_type([rows]))
    columns, cuts = (score, native(rows.positive), doubles(rows.weight)), chunks(len(order))
    values, signed = np.empty(len(order)), np.empty(len(order))
    parallel_map(lambda cut: _gather(order[cut], *columns, values[cut], signed[cut]), cuts)
    sweep(values, signed, ends.astype(np.int64))
    out = signed  # its weights have served
    parallel_map(lambda cut: _scatter(order[cut], values[cut], out), cuts)
    return out


def rivals_above(rows: Scored, order: Array, ends: Array) -> Array:
    if score_type([rows]) not in FLOATS:
        return vectorised.rivals_above(rows, order, ends)
    return _swept(rows, order, ends, _rivals_above)


def precision_slopes(rows: Scored, order: Array, ends: Array) -> Array:
    if score_type([rows]) not in FLOATS:
        return vectorised.precision_slopes(rows, order, ends)
    return _swept(rows, order, ends, _precision_slopes)
