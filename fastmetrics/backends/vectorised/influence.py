"""Each row's influence on the AUC and on average precision."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Array, Scored
from fastmetrics.backends.vectorised.matching import sum_in_turn
from fastmetrics.backends.vectorised.resamples import running_weights
from fastmetrics.backends.vectorised.sweeping import descending_order


def _swept(rows: Scored) -> tuple[Array, Array, Array, Array, Array]:
    """The order of the rows, their signed weights and ties in it, and the running weights."""
    order = descending_order(rows.score)
    score, positive, weight, _ = rows.take(order)
    signed = np.where(positive, 1.0, -1.0) * (1.0 if weight is None else weight.astype(float))
    last = np.append(score[1:] != score[:-1], True)
    return order, signed, last.cumsum() - last, *running_weights(None, signed, last)


def _unsorted(values: Array, order: Array) -> Array:
    out = np.empty(len(order))
    out[order] = values
    return out


def auc_influence(rows: Scored) -> tuple[float, Array]:
    """The AUC, and each row's share of its class's weight times (its placement - the AUC).

    A row's placement is the share of the other class that it is rightly ordered against.
    """
    order, signed, tie, tp, fp = _swept(rows)
    up, positives, negatives = signed > 0, tp[-1], fp[-1]
    with np.errstate(all="ignore"):
        above = np.where(up, (fp[:-1] + fp[1:])[tie], (tp[:-1] + tp[1:])[tie]) / 2
        share = above / np.where(up, negatives, positives)
        auc = float(sum_in_turn(np.where(up, 0.0, -signed * share)) / negatives)
        placement = np.where(up, 1 - share, share)
        influence = (placement - auc) * (signed / np.where(up, positives, -negatives))
    return min(auc, 1.0), _unsorted(influence, order)


def precision_influence(rows: Scored) -> Array:
    """Each row's weight times the slope of average precision in that weight."""
    order, signed, tie, tp, fp = _swept(rows)
    up, gained, tp, fp = signed > 0, np.diff(tp), tp[1:], fp[1:]
    with np.errstate(all="ignore"):
        per_flagged = np.where(tp > 0, 1 / (tp + fp), 0.0)
        precision, share = tp * per_flagged, gained * per_flagged
        # A row moves the precision at its own score and below: all the steps less those above.
        raised, lowered = (np.append(0.0, (share * x).cumsum()) for x in (1 - precision, precision))
        average = sum_in_turn(gained * precision) / tp[-1]
        if_positive = (precision - raised[:-1]) + raised[-1] - average
        if_negative = lowered[:-1] - lowered[-1]
        slope = np.where(up, if_positive[tie], if_negative[tie])
        return _unsorted(slope * (abs(signed) / tp[-1]), order)
