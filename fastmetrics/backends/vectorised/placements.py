"""What a sweep tells of each single row.

`order` lists the rows by group and then by descending score, and group k ends before `ends[k]`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.records import Array, Scored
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


def rivals_above(rows: Scored, order: Array, ends: Array) -> Array:
    """For each row, the weight of the other class above it in its group. A tie counts half."""
    tie, up, down, starts = _ties(rows, order, ends)
    up, down = (running_sum(x, starts) - x / 2 for x in (up, down))
    return np.where(rows.positive, down[tie], up[tie])


def precision_slopes(rows: Scored, order: Array, ends: Array) -> Array:
    """The slope, in each row's weight, of its group's sum over positives of their precision."""
    tie, up, down, starts = _ties(rows, order, ends)
    tp, flagged = (running_sum(x, starts) for x in (up, up + down))
    precision, share = (x / np.where(tp > 0, flagged, 1.0) for x in (tp, up))

    def here_and_below(values: Array) -> Array:
        totals = np.repeat(np.add.reduceat(values, starts), np.diff(starts, append=len(values)))
        return totals - running_sum(values, starts) + values

    if_positive = precision + here_and_below(share * (1 - precision))
    return np.where(rows.positive, if_positive[tie], -here_and_below(share * precision)[tie])
