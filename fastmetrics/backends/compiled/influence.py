"""Each row's influence on the AUC and on average precision."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import choose, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, kernel, native
from fastmetrics.backends.compiled.packed_rows import FLOATS, descending_order
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.records import Array, Scored, score_type
from fastmetrics.backends.threads import chunks, parallel_map


@kernel
def _gather(order: Array, score: Array, positive: Array, w: Any, scores: Out, signed: Out) -> None:
    for i in range(len(order)):
        row = unsigned(order[i])
        scores[i], signed[i] = score[row], choose(positive[row], 1.0, -1.0) * weight_at(w, row)


@kernel
def _rivals_above(scores: Out, signed: Array) -> tuple[float, float, float]:
    """Replace each sorted score by the other class's weight above it, counting half of a tie.

    Returns the weight of positives, of negatives, and the mean of that over the negatives.
    """
    tp = fp = ordered = 0.0
    start = 0
    while start < len(scores):
        stop, tp0, fp0, value = start, tp, fp, scores[start]
        while stop == start or (stop < len(scores) and scores[unsigned(stop)] == value):
            weight = signed[unsigned(stop)]
            tp, fp = tp + choose(weight > 0, weight, 0.0), fp - choose(weight > 0, 0.0, weight)
            stop += 1
        for i in range(unsigned(start), unsigned(stop)):
            scores[i] = choose(signed[i] > 0, fp0 + fp, tp0 + tp) / 2
        start = stop
    for i in range(len(scores)):
        ordered += choose(signed[i] > 0, 0.0, -signed[i] * (scores[i] / tp))
    return tp, fp, ordered / fp


@kernel
def _scatter(order: Array, above: Array, signed: Array, totals: Any, out: Out) -> None:
    positives, negatives, auc = totals
    for i in range(len(order)):
        is_positive = signed[i] > 0
        share = above[i] / choose(is_positive, negatives, positives)
        placement = choose(is_positive, 1 - share, share)
        out[unsigned(order[i])] = (placement - auc) * (
            signed[i] / choose(is_positive, positives, -negatives)
        )


@kernel
def _precision_slopes(scores: Out, signed: Array) -> tuple[float, float]:
    """Replace each sorted score by the slope, in its row's weight, of the summed precisions.

    Returns the weight of positives, and that sum.
    """
    tp = fp = total = if_positive = if_negative = 0.0
    start = 0
    while start < len(scores):
        stop, tp0, value = start, tp, scores[start]
        while stop == start or (stop < len(scores) and scores[unsigned(stop)] == value):
            weight = signed[unsigned(stop)]
            tp, fp = tp + choose(weight > 0, weight, 0.0), fp - choose(weight > 0, 0.0, weight)
            stop += 1
        per_flagged = choose(tp > 0, 1 / (tp + fp), 0.0)
        precision, share = tp * per_flagged, (tp - tp0) * per_flagged
        # A row moves the precision at its own score and below: all the steps less those above.
        for i in range(unsigned(start), unsigned(stop)):
            scores[i] = choose(signed[i] > 0, precision - if_positive, if_negative)
        if_positive += share * (1 - precision)
        if_negative += share * precision
        total += (tp - tp0) * precision
        start = stop
    for i in range(len(scores)):
        scores[i] += choose(signed[i] > 0, if_positive, -if_negative)
    return tp, total


@kernel
def _scatter_slopes(order: Array, slopes: Array, signed: Array, totals: Any, out: Out) -> None:
    positives, total = totals
    for i in range(len(order)):
        slope = slopes[i] - choose(signed[i] > 0, total / positives, 0.0)
        out[unsigned(order[i])] = slope * (abs(signed[i]) / positives)


def _swept(rows: Scored, sweep: Any, scatter: Any) -> tuple[Any, Array]:
    """Sort the rows, sweep them, and put one value for each back in their order."""
    dtype = score_type([rows])
    columns = native(rows.score, FLOATS, dtype), native(rows.positive), doubles(rows.weight)
    order, cuts = descending_order(columns[0]), chunks(len(rows.score))
    scores, signed, out = (np.empty(len(order)) for _ in range(3))
    parallel_map(lambda cut: _gather(order[cut], *columns, scores[cut], signed[cut]), cuts)
    totals = sweep(scores, signed)
    parallel_map(lambda cut: scatter(order[cut], scores[cut], signed[cut], totals, out), cuts)
    return totals, out


def auc_influence(rows: Scored) -> tuple[float, Array]:
    if score_type([rows]) not in FLOATS:
        return vectorised.auc_influence(rows)
    totals, out = _swept(rows, _rivals_above, _scatter)
    return min(totals[2], 1.0), out


def precision_influence(rows: Scored) -> Array:
    if score_type([rows]) not in FLOATS:
        return vectorised.precision_influence(rows)
    return _swept(rows, _precision_slopes, _scatter_slopes)[1]
