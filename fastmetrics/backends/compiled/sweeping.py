"""The sweep: terms reduced over the steps of each sorted range, while it is in cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.backends.compiled import packed_rows
from fastmetrics.backends.compiled.intrinsics import double, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.compiled.labels import LABEL_TYPES
from fastmetrics.backends.compiled.ranges import (
    ONE_RANGE,
    each_range,
    sort_whole,
    sort_whole_indexed,
)
from fastmetrics.backends.compiled.rare_positives import tally_if_rare
from fastmetrics.backends.compiled.strips import after_strip, collector, partial_sums
from fastmetrics.backends.datatypes import (
    FEW_STEPS,
    SUM_WIDTH,
    Array,
    Beyond,
    Reduction,
    Scored,
    Step,
    Tallied,
    Term,
    score_type,
)
from fastmetrics.backends.vectorised import sweep as vectorised_sweep
from fastmetrics.backends.vectorised import tally as vectorised_tally


@inlined
def _step_after(score: Array, tp: Array, fp: Array, above: Any, totals: Any, before: int) -> Step:
    (t, f), i, k = above, unsigned(before), unsigned(before + 1)
    return Step(score[k], t + tp[i], f + fp[i], t + tp[k], f + fp[k], totals[0], totals[1])


@cache
def _sweep_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    term, combine, collect = inlined(function), reducer(reduce), collector(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def steps(
        score: Array, tp: Array, fp: Array, above: Any, totals: Any, a: float, partial: Any
    ) -> float:
        if len(score) == 0:
            return identity
        (t, f), (pos, neg), n = above, totals, len(score) - 1
        total = identity
        if len(score) < FEW_STEPS:
            for i in range(n):
                total = combine(total, term(_step_after(score, tp, fp, above, totals, i), a))
        else:
            for start in range(0, n, SUM_WIDTH):
                for j in range(min(SUM_WIDTH, n - start)):
                    step = _step_after(score, tp, fp, above, totals, start + j)
                    total = collect(total, partial, j, term(step, a))
                total = after_strip(total, partial, start, n)
        first = Step(score[0], t, f, t + tp[0], f + fp[0], pos, neg)
        return combine(total, double(term(first, a))) + 0.0

    reduce_steps = inlined(steps, captured)

    def whole(tallied: Array, n: int, a: float) -> float:
        totals = tallied[1, n - 1], tallied[2, n - 1]
        return reduce_steps(
            tallied[0, :n], tallied[1, :n], tallied[2, :n], (0.0, 0.0), totals, a, partial_sums()
        )

    def groups(
        score: Array,
        tp: Array,
        fp: Array,
        ends: Array,
        above: Array,
        totals: Array,
        a: float,
        out: Out,
    ) -> None:
        start, partial = 0, partial_sums()
        for k, end in enumerate(ends):
            around = (above[k, 0], above[k, 1]), (totals[k, 0], totals[k, 1])
            out[k] = reduce_steps(
                score[start:end], tp[start:end], fp[start:end], *around, a, partial
            )
            start = end

    return kernel(whole, captured), kernel(groups, captured)


@kernel
def _last_of_each(tp: Array, fp: Array, ends: Array, totals: Out) -> None:
    start = 0
    for k, end in enumerate(ends):
        if end > start:
            totals[k, 0], totals[k, 1] = tp[end - 1], fp[end - 1]
        start = end


def _sweep_whole(out: Array, steps: int, terms: Sequence[Term]) -> list[float]:
    """Small calls have microseconds to spare, so they skip the arrays that describe ranges."""
    values = [out.item(1, steps - 1), out.item(2, steps - 1)]
    for function, parameter, reduce in terms:
        values.append(_sweep_kernels(function, reduce)[0](out, steps, parameter))
    return values


def _is_short(score: Array) -> bool:
    return 0 < len(score) < ONE_RANGE and score.dtype in packed_rows.FLOATS


def sweep_short(score: Array, labels: Array, terms: Sequence[Term]) -> Any:
    if _is_short(score) and labels.dtype in LABEL_TYPES and (tallied := sort_whole(score, labels)):
        return _sweep_whole(tallied[0], tallied[1], terms)
    return None


def _sortable_type(pieces: Sequence[Scored]) -> np.dtype[Any] | None:
    """The float type to sort in; None for no rows, integers past 2^53 and long doubles."""
    dtype = score_type(pieces)
    return (
        dtype if dtype in packed_rows.FLOATS and any(len(piece.score) for piece in pieces) else None
    )


def tally(pieces: Sequence[Scored], n_groups: int = 1, running: bool = True) -> list[Tallied]:
    if (dtype := _sortable_type(pieces)) is None:
        return vectorised_tally(pieces, n_groups, running)

    def keep(tallied: Tallied, beyond: Beyond | None) -> Tallied:
        score, tp, fp, ends, first_group = tallied
        if 2 * score.nbytes * 3 < getattr(score.base, "nbytes", 0):  # free the unused space
            return Tallied(score.copy(), tp.copy(), fp.copy(), ends, first_group)
        return tallied

    return each_range(pieces, dtype, n_groups, running, keep)


def sweep(
    pieces: Sequence[Scored], n_groups: int, terms: Sequence[Term], beyond: Beyond | None = None
) -> Any:
    score, positive, weight, group = pieces[0]
    if len(pieces) == 1 and group is None and beyond is None and _is_short(score):
        if weight is None:
            return sweep_short(score, positive, terms)
        out, ends = sort_whole_indexed(pieces[0], 1, running=True)
        if ends[0]:
            return _sweep_whole(out, ends[0], terms)
    if (dtype := _sortable_type(pieces)) is None:
        return vectorised_sweep(pieces, n_groups, terms, beyond)

    def reduce_range(tallied: Tallied, around: Beyond | None) -> tuple[slice, Array]:
        score, tp, fp, ends, first_group = tallied
        groups = slice(first_group, first_group + len(ends))
        if around is None:
            around = Beyond(np.zeros((len(ends), 2)), np.zeros((len(ends), 2)))
            _last_of_each(tp, fp, ends, around.totals)
        if beyond is not None:
            around = Beyond(around.above + beyond.above[groups], doubles(beyond.totals[groups]))
        out = np.empty((2 + len(terms), len(ends)))
        out[:2] = around.totals.T
        for k, (function, parameter, reduce) in enumerate(terms, 2):
            _sweep_kernels(function, reduce)[1](score, tp, fp, ends, *around, parameter, out[k])
        return groups, out

    if group is None and (few_steps := tally_if_rare(pieces, dtype)):
        parts = [reduce_range(few_steps, None)]
    else:
        parts = each_range(pieces, dtype, n_groups, True, reduce_range)
    if group is None:
        by_range = np.concatenate([out for _, out in parts], axis=1)
        reduced = (term.ufunc.reduce(row) for term, row in zip(terms, by_range[2:], strict=True))
        return [float(value) for value in (*by_range[:2, 0], *reduced)]
    if len(parts) == 1 and parts[0][1].shape[1] == n_groups:
        return parts[0][1]
    result = np.outer([0.0, 0.0, *(term.identity for term in terms)], np.ones(n_groups))
    if beyond is not None:
        result[:2] = beyond.totals.T
    for groups, out in parts:
        result[:2, groups] = out[:2]
        for total, values, term in zip(result[2:, groups], out[2:], terms, strict=True):
            term.ufunc(total, values, out=total)
    return result
