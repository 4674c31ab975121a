"""Each row's influence on the AUC."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import add, choose, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, kernel, native
from fastmetrics.backends.compiled.sums import weight_at
from fastmetrics.backends.compiled.words import FLOATS, descending_order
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
        while stop < len(scores) and scores[unsigned(stop)] == value:
            weight = signed[unsigned(stop)]
            tp, fp = tp + choose(weight > 0, weight, 0.0), fp - choose(weight > 0, 0.0, weight)
            stop += 1
        for i in range(unsigned(start), unsigned(stop)):
            scores[i] = choose(signed[i] > 0, fp0 + fp, tp0 + tp) / 2
        start = stop
    for i in range(len(scores)):
        ordered = add(ordered, choose(signed[i] > 0, 0.0, -signed[i] * (scores[i] / tp)))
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


def auc_influence(rows: Scored) -> tuple[float, Array]:
    if (dtype := score_type([rows])) not in FLOATS:
        return vectorised.auc_influence(rows)
    columns = native(rows.score, FLOATS, dtype), native(rows.positive), doubles(rows.weight)
    order, cuts = descending_order(columns[0]), chunks(len(rows.score))
    above, signed, out = (np.empty(len(order)) for _ in range(3))
    parallel_map(lambda cut: _gather(order[cut], *columns, above[cut], signed[cut]), cuts)
    totals = _rivals_above(above, signed)
    parallel_map(lambda cut: _scatter(order[cut], above[cut], signed[cut], totals, out), cuts)
    return min(totals[2], 1.0), out
