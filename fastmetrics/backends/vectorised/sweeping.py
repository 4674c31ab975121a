"""Sort scores, accumulate the weight of each class, and reduce terms over the steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import (
    FEW_STEPS,
    Array,
    Beyond,
    Scored,
    Step,
    Tallied,
    Term,
    joined,
)
from fastmetrics.backends.switching import LARGE_ROWS
from fastmetrics.backends.threads import SMALLEST_CHUNK, parallel_map
from fastmetrics.backends.vectorised.matching import (
    evaluated,
    must_match,
    segments_as_rows,
    sum_in_strips,
    sum_in_turn,
)


def _cumulative(values: Array) -> Array:
    """Along the last axis. Long sums keep more digits, or their rounding would add up."""
    is_long = values.shape[-1] >= LARGE_ROWS
    return values.cumsum(-1, np.longdouble if is_long else np.float64).astype(float, copy=False)


def running_sum(values: Array, starts: Array) -> Array:
    """Cumulative sums that begin again at each of `starts`.

    Each is added in turn and apart from the others, so that it never falls, and a heavy group does
    not round away a light one.
    """
    if len(starts) == 1:
        return _cumulative(values)
    if np.array_equal(values, np.rint(values)) and values.sum() < 2**53:
        total = np.cumsum(values)  # whole numbers: subtraction is exact
        return total - np.repeat(
            total[starts] - values[starts], np.diff(starts, append=len(values))
        )
    total = np.empty(len(values) + 1)
    for _, positions, rows in segments_as_rows(values, starts):
        total[positions] = _cumulative(rows)
    return total[:-1]


def ascending(values: Array) -> Array:
    """A sorted copy of a vector that holds no NaN."""
    if len(values) < SMALLEST_CHUNK:
        return np.sort(values)
    ordered = np.partition(values, len(values) // 2)
    parallel_map(np.ndarray.sort, np.array_split(ordered, 2))
    return ordered


def descending_order(score: Array) -> Array:
    """Positions by descending score. Ties keep their order."""
    order = np.argsort(score)[::-1]  # a stable sort would take several times as long
    ranked = score[order]
    differs = ranked[1:] != ranked[:-1]
    if differs.all():
        return order.copy()
    bits = len(score).bit_length()
    order = np.append(0, differs.cumsum()) << bits | order
    order.sort()
    return order & ((1 << bits) - 1)


def tally(pieces: Sequence[Scored], n_groups: int = 1, running: bool = True) -> list[Tallied]:
    """The distinct scores and each class's weight at them, or at and above them if `running`.

    Ranges come in order of group, then of descending score. Rows of zero weight are left out.
    """
    rows = joined(pieces)
    if rows.weight is not None and not rows.weight.all():
        rows = rows.take(rows.weight > 0)
    if not len(rows.score):
        return [Tallied(rows.score, np.zeros(0), np.zeros(0), np.zeros(n_groups, np.intp))]
    is_in_turn = rows.weight is not None and must_match()  # row by row, as kernels add
    order = descending_order(rows.score) if is_in_turn else np.argsort(rows.score)[::-1]
    if rows.group is not None:
        narrow = rows.group.astype(np.min_scalar_type(n_groups))  # two bytes sort by radix
        order = order[np.argsort(narrow[order], kind="stable")]
    score, positive, weight, group = rows.take(order)
    leads = np.append(True, score[1:] != score[:-1])
    if group is not None:
        leads[1:] |= group[1:] != group[:-1]
    firsts = np.flatnonzero(leads)
    weight = np.ones(len(score)) if weight is None else weight.astype(np.float64, copy=False)
    tp, fp = weight * positive, weight * ~positive
    sizes = [len(firsts)] if group is None else np.bincount(group[firsts], minlength=n_groups)
    ends = np.cumsum(sizes)
    starts = (ends - sizes)[np.flatnonzero(sizes)]
    if running and is_in_turn:
        lasts = np.append(firsts[1:], len(score)) - 1
        tp, fp = (running_sum(x, firsts[starts])[lasts] for x in (tp, fp))
    else:
        if len(firsts) < len(score):
            tie = leads.cumsum() - 1
            tp, fp = np.bincount(tie, tp), np.bincount(tie, fp)
        if running:
            tp, fp = running_sum(tp, starts), running_sum(fp, starts)
    score = score[firsts] if len(firsts) < len(score) else score
    if score.dtype.kind == "f":  # as kernels give them: at least float64, and never -0.0
        score = np.add(score, 0.0, dtype=np.promote_types(score.dtype, np.float64))
    return [Tallied(score, tp, fp, ends)]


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
            values[filled] = _reduced_steps(term, evaluated(term, step, term.parameter), starts)
    return out[:, 0].tolist() if pieces[0].group is None else out


def _reduced_steps(term: Term, values: Array, starts: Array) -> Array:
    """For each group. Kernels take its first step last, as no step lies before that one."""
    if term.reduce == "max" or not must_match():
        return term.ufunc.reduceat(values, starts) + 0.0
    sums = np.empty(len(starts))
    for chosen, _, rows in segments_as_rows(values, starts):
        add = sum_in_turn if rows.shape[1] < FEW_STEPS else sum_in_strips
        sums[chosen] = add(rows[:, 1:]) + rows[:, 0]
    return sums


def sweep_short(score: Array, labels: Array, terms: Sequence[Term]) -> Any:
    """`sweep` of unchecked scores and 0/1 labels, in the fewest Python steps.

    None means that the rows must go the general way: they are many, unusual or invalid.
    """
    return None
