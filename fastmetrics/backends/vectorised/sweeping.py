"""Sort scores, accumulate the weight of each class, and reduce terms over the steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array, Beyond, Scored, Step, Tallied, Term, joined
from fastmetrics.backends.threads import SMALLEST_CHUNK, parallel_map


def running_sum(values: Array, starts: Array) -> Array:
    """Cumulative sums that begin again at each of `starts`."""
    if len(starts) == 1:
        return np.cumsum(values, dtype=np.longdouble).astype(np.float64)
    lengths = np.diff(starts, append=len(values))
    if np.array_equal(values, np.rint(values)) and values.sum() < 2**53:
        total = np.cumsum(values)  # whole numbers: subtraction is exact
        return total - np.repeat(total[starts] - values[starts], lengths)
    # Doubling scan: a heavy group must not round away the light one after it.
    depth = np.arange(len(values)) - np.repeat(starts, lengths)
    total, reach = values.copy(), 1
    while reach < lengths.max():
        total[reach:] += np.where(depth[reach:] >= reach, total[:-reach], 0.0)
        reach *= 2
    return total


def ascending(values: Array) -> Array:
    """A sorted copy of a vector that holds no NaN."""
    if len(values) < SMALLEST_CHUNK:
        return np.sort(values)
    ordered = np.partition(values, len(values) // 2)
    parallel_map(np.ndarray.sort, np.array_split(ordered, 2))
    return ordered


def descending_order(score: Array) -> Array:
    """Positions by descending score. Ties keep their order."""
    return len(score) - 1 - np.argsort(score[::-1], kind="stable")[::-1]


def tally(pieces: Sequence[Scored], n_groups: int = 1, running: bool = True) -> list[Tallied]:
    """The distinct scores and each class's weight at them, or at and above them if `running`.

    Ranges come in order of group, then of descending score. Rows of zero weight are left out.
    """
    rows = joined(pieces)
    if rows.weight is not None and not rows.weight.all():
        rows = rows.take(rows.weight > 0)
    if not len(rows.score):
        return [Tallied(rows.score, np.zeros(0), np.zeros(0), np.zeros(n_groups, np.intp))]
    order = np.argsort(rows.score)[::-1]
    if rows.group is not None:
        order = order[np.argsort(rows.group[order], kind="stable")]
    score, positive, weight, group = rows.take(order)
    leads = np.append(True, score[1:] != score[:-1])
    if group is not None:
        leads[1:] |= group[1:] != group[:-1]
    firsts = np.flatnonzero(leads)
    weight = np.ones(len(score)) if weight is None else weight.astype(np.float64, copy=False)
    tp, fp = weight * positive, weight * ~positive
    if len(firsts) < len(score):
        tp, fp = np.add.reduceat(tp, firsts), np.add.reduceat(fp, firsts)
    sizes = [len(firsts)] if group is None else np.bincount(group[firsts], minlength=n_groups)
    ends = np.cumsum(sizes)
    if running:
        starts = (ends - sizes)[np.flatnonzero(sizes)]
        tp, fp = running_sum(tp, starts), running_sum(fp, starts)
    return [Tallied(score[firsts], tp, fp, ends)]


def sweep(
    pieces: Sequence[Scored], n_groups: int, terms: Sequence[Term], beyond: Beyond | None = None
) -> Any:
    """The weight of positives, the weight of negatives, then each term's value.

    Each is a float or, if the rows have groups, an array over these.
    If these rows are one range of a larger whole, `beyond` describes the rest.
    """
    (score, tp, fp, ends, _), *_ = tally(pieces, n_groups)
    sizes = ends - np.concatenate([[0], ends[:-1]])
    filled = np.flatnonzero(sizes)
    starts = (ends - sizes)[filled]
    out = np.zeros((2 + len(terms), n_groups))
    out[:2, filled] = tp[ends[filled] - 1], fp[ends[filled] - 1]
    above, totals = beyond or (np.zeros((n_groups, 2)), out[:2].T)
    out[:2] = totals.T

    def per_step(values: Array) -> Array:
        return values[0] if n_groups == 1 else np.repeat(values, sizes)

    tp0, fp0 = (np.concatenate([x[-1:], x[:-1]]) for x in (tp, fp))
    tp0[starts] = fp0[starts] = 0.0
    if beyond is not None:
        tp0, tp = (values + per_step(above[:, 0]) for values in (tp0, tp))
        fp0, fp = (values + per_step(above[:, 1]) for values in (fp0, fp))
    step = Step(score.astype(float), tp0, fp0, tp, fp, per_step(out[0]), per_step(out[1]))
    for values, term in zip(out[2:], terms, strict=True):
        values[:] = term.identity
        with np.errstate(all="ignore"):
            values[filled] = term.ufunc.reduceat(term.of(step), starts)
    return out[:, 0].tolist() if pieces[0].group is None else out


def _ties(rows: Scored) -> tuple[Array, Array, Array, Array]:
    """Each row's rank among the distinct scores, its weight, and each class's weight by rank."""
    distinct, tie = np.unique(rows.score, return_inverse=True)
    weight = np.ones(len(tie)) if rows.weight is None else rows.weight.astype(np.float64)
    up, down = (
        np.bincount(tie, weight * x, len(distinct)) for x in (rows.positive, ~rows.positive)
    )
    return tie, weight, up, down


def sweep_short(score: Array, labels: Array, terms: Sequence[Term]) -> Any:
    """`sweep` of unchecked scores and 0/1 labels, in the fewest Python steps.

    None means that the rows must go the general way: they are many, unusual or invalid.
    """
    return None


def auc_influence(rows: Scored) -> tuple[float, Array]:
    """The AUC, and each row's share of its class's weight times (its placement - the AUC).

    A row's placement is the share of the other class that it is rightly ordered against.
    """
    tie, weight, up, down = _ties(rows)
    with np.errstate(invalid="ignore"):
        up_below, down_below = ((x.cumsum() - x / 2) / x.sum() for x in (up, down))
        auc = min(float((up * down_below).sum() / up.sum()), 1.0)
        placement = np.where(rows.positive, down_below[tie], 1 - up_below[tie])
    totals = np.where(rows.positive, up.sum(), down.sum())
    return auc, (placement - auc) * (weight / np.where(totals > 0, totals, 1.0))


def precision_influence(rows: Scored) -> Array:
    """Each row's weight times the slope of average precision in that weight."""
    tie, weight, up, down = _ties(rows)
    tp, flagged = (x[::-1].cumsum()[::-1] for x in (up, up + down))
    precision, share = (x / np.where(tp > 0, flagged, 1.0) for x in (tp, up))
    with np.errstate(invalid="ignore", divide="ignore"):
        if_positive = precision + (share * (1 - precision)).cumsum() - up @ precision / tp[0]
        if_negative = -(share * precision).cumsum()
        return np.where(rows.positive, if_positive[tie], if_negative[tie]) * (weight / tp[0])
