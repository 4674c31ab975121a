"""What a sweep tells of each single row.

`order` lists the rows by group and then by descending score, and group k ends before `ends[k]`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored
from fastmetrics.backends.vectorised.sweeping import running_sum


class _Ties(NamedTuple):
    of_row: Array
    positives: Array
    negatives: Array
    starts: Array  # the first tie of each group that has rows


def _ties(rows: Scored, order: Array, ends: Array) -> _Ties:
    score, starts = rows.score[order], np.append(0, ends[:-1])
    starts = starts[starts < ends]
    leads = np.append(True, score[1:] != score[:-1])
    leads[starts] = True
    number, tie = np.cumsum(leads) - 1, np.empty(len(order), np.intp)
    tie[order] = number
    weight = np.ones(len(tie)) if rows.weight is None else rows.weight.astype(np.float64)
    up, down = (np.bincount(tie, weight * x) for x in (rows.positive, ~rows.positive))
    return _Ties(tie, up, down, number[starts])


def _before(running: Array, starts: Array) -> Array:
    """Running sums as they stood one tie earlier."""
    earlier = np.append(0.0, running[:-1])
    earlier[starts] = 0.0
    return earlier


def rivals_above(rows: Scored, order: Array, ends: Array) -> Array:
    """For each row, the weight of the other class above it in its group. A tie counts half."""
    tie, up, down, starts = _ties(rows, order, ends)
    up, down = (_before(running_sum(x, starts), starts) + x / 2 for x in (up, down))
    return np.where(rows.positive, down[tie], up[tie])


def precision_slopes(rows: Scored, order: Array, ends: Array) -> Array:
    """The slope, in each row's weight, of its group's sum over positives of their precision."""
    tie, up, down, starts = _ties(rows, order, ends)
    tp, fp = (running_sum(x, starts) for x in (up, down))
    with np.errstate(all="ignore"):
        per_flagged = np.where(tp > 0, 1 / (tp + fp), 0.0)
    precision, share = tp * per_flagged, up * per_flagged
    sizes = np.diff(starts, append=len(tp))
    # A row moves the precision at its own score and below: all the steps less those above.
    raised, lowered = (running_sum(share * x, starts) for x in (1 - precision, precision))
    all_raised, all_lowered = (x[starts + sizes - 1].repeat(sizes) for x in (raised, lowered))
    if_positive = precision - _before(raised, starts) + all_raised
    return np.where(rows.positive, if_positive[tie], (_before(lowered, starts) - all_lowered)[tie])
