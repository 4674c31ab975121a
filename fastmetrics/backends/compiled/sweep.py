"""The sweep: partition the rows, then sort, tally and reduce each range on its own thread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from fastmetrics.backends.compiled import partition, words
from fastmetrics.backends.compiled.intrinsics import double, reducer, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.compiled.labels import LABEL_TYPES, comparable_with
from fastmetrics.backends.records import (
    Array,
    Beyond,
    Reduction,
    Scored,
    Step,
    Tallied,
    Term,
    joined,
    score_type,
)
from fastmetrics.backends.threads import LARGEST_CHUNK, SMALLEST_CHUNK, parallel_map
from fastmetrics.backends.vectorised import sweep as vectorised_sweep
from fastmetrics.backends.vectorised import tally as vectorised_tally

Output = TypeVar("Output")

_ONE_RANGE = 1 << 17  # fewer rows are sorted whole


@cache
def _sweep_kernels(function: Callable[..., Any], reduce: Reduction) -> tuple[Any, Any]:
    term, combine = inlined(function), reducer(reduce)
    captured = Term(function, reduce=reduce)
    identity = captured.identity

    def steps(score: Array, tp: Array, fp: Array, above: Any, totals: Any, a: float) -> float:
        if len(score) == 0:
            return identity
        (t, f), (pos, neg) = above, totals
        total = double(term(Step(score[0], t, f, t + tp[0], f + fp[0], pos, neg), a))
        for i in range(len(score) - 1):
            j = unsigned(i + 1)
            step = Step(score[j], t + tp[i], f + fp[i], t + tp[j], f + fp[j], pos, neg)
            total = combine(total, term(step, a))
        return total

    reduce_steps = inlined(steps, captured)

    def whole(tallied: Array, n: int, a: float) -> float:
        totals = tallied[1, n - 1], tallied[2, n - 1]
        return reduce_steps(tallied[0, :n], tallied[1, :n], tallied[2, :n], (0.0, 0.0), totals, a)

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
        start = 0
        for k, end in enumerate(ends):
            around = (above[k, 0], above[k, 1]), (totals[k, 0], totals[k, 1])
            out[k] = reduce_steps(score[start:end], tp[start:end], fp[start:end], *around, a)
            start = end

    return kernel(whole, captured), kernel(groups, captured)


def _sort_whole(score: Array, labels: Array, pair: Any = (False, True)) -> tuple[Array, int] | None:
    score, labels = native(score, words.FLOATS), native(labels, LABEL_TYPES)
    packed = np.empty(len(score), words.WORD_TYPES[score.itemsize])
    negative, positive = comparable_with(labels, *pair)
    split = words.pack_labelled(score, labels, negative, positive, packed)
    return None if split < 0 else words.sort_labelled(packed, split, score)


def _sort_whole_indexed(rows: Scored, n_groups: int, running: bool) -> tuple[Array, Array]:
    signed = np.where(rows.positive, 1.0, -1.0)
    if rows.weight is not None:
        signed *= rows.weight
    score = native(rows.score, words.FLOATS)
    return words.sort_indexed(score, signed, indices(rows.group), n_groups, 0, running)


def _sweep_whole(out: Array, steps: int, terms: Sequence[Term]) -> list[float]:
    """Small calls have microseconds to spare, so they skip the arrays that describe ranges."""
    values = [out.item(1, steps - 1), out.item(2, steps - 1)]
    for function, parameter, reduce in terms:
        values.append(_sweep_kernels(function, reduce)[0](out, steps, parameter))
    return values


def _is_short(score: Array) -> bool:
    return 0 < len(score) < _ONE_RANGE and score.dtype in words.FLOATS


def sweep_short(score: Array, labels: Array, pair: Any, terms: Sequence[Term]) -> Any:
    if (
        _is_short(score)
        and labels.dtype in LABEL_TYPES
        and (tallied := _sort_whole(score, labels, pair))
    ):
        return _sweep_whole(tallied[0], tallied[1], terms)
    return None


def _as_tallied(out: Array, steps: int, running: bool) -> Tallied:
    score, tp, fp = out[:, :steps]
    if not running:
        tp, fp = np.diff(tp, prepend=0.0), np.diff(fp, prepend=0.0)
    return Tallied(score, tp, fp, np.array([steps]))


def _with_ends(out: Array, ends: Array, first_group: int = 0) -> Tallied:
    score, tp, fp = out[:, : ends[-1]]
    return Tallied(score, tp, fp, ends, first_group)


def _each_range(
    pieces: Sequence[Scored],
    dtype: np.dtype[Any],
    n_groups: int,
    running: bool,
    visit: Callable[[Tallied, Beyond | None], Output],
) -> list[Output]:
    """Visit each range while it is in cache. `Beyond` is None for a range of whole groups."""
    n_rows = sum(len(piece.score) for piece in pieces)
    if n_rows < _ONE_RANGE:
        rows = pieces[0] if len(pieces) == 1 and pieces[0].score.dtype == dtype else joined(pieces)
        if rows.weight is None and rows.group is None and (whole := _sort_whole(*rows[:2])):
            return [visit(_as_tallied(*whole, running), None)]
        return [visit(_with_ends(*_sort_whole_indexed(rows, n_groups, running)), None)]

    pieces = [piece.take(cut) for piece in pieces for cut in _cuts_of(piece, n_rows)]
    if pieces[0].group is not None:
        parts, firsts = partition.by_group(pieces, dtype, n_rows, n_groups)
    else:
        parts, weights, cuts = partition.by_score(pieces, dtype, n_rows)
        through = np.cumsum(weights, axis=0)
        above = np.concatenate([np.zeros((1, 2)), through])
        is_tie = [False, *(cuts[:-1] == np.nextafter(cuts[1:], cuts[:-1])), False]
        like = np.zeros(1, dtype)

    def sort_and_visit(k: int) -> Output:
        rows = slice(parts.edges[k], parts.edges[k + 1])
        values = parts.values[rows]
        if parts.signed is not None and parts.group is not None:
            first, count = firsts[k], firsts[k + 1] - firsts[k]
            signed, group = parts.signed[rows], parts.group[rows]
            out, ends = words.sort_indexed(values, signed, group, count, first, running)
            return visit(_with_ends(out, ends, first), None)
        if is_tie[k]:
            out = np.array([[cuts[k] + 0.0], *weights[k, :, None]])
            tallied = _as_tallied(out, int(weights[k].any()), running=True)
        elif parts.signed is None:
            split = len(values) if k < len(cuts) and cuts[k] >= 0 else 0
            tallied = _as_tallied(*words.sort_labelled(values, split, like), running)
        else:
            tallied = _with_ends(
                *words.sort_indexed(values, parts.signed[rows], None, 1, 0, running)
            )
        return visit(tallied, Beyond(above[k : k + 1], through[-1:]))

    return parallel_map(sort_and_visit, np.flatnonzero(np.diff(parts.edges)).tolist())


def _cuts_of(piece: Scored, n_rows: int) -> list[slice]:
    """Short enough to share among threads, and to convert in cache if the layout needs it."""
    is_ready = piece.score.flags.c_contiguous and (
        piece.weight is None or piece.weight.dtype == float
    )
    size = min(
        max(n_rows // 16, SMALLEST_CHUNK // 2) + 1, LARGEST_CHUNK if is_ready else SMALLEST_CHUNK
    )
    return [slice(start, start + size) for start in range(0, len(piece.score), size)]


def _sortable_type(pieces: Sequence[Scored]) -> np.dtype[Any] | None:
    """The float type to sort in; None for no rows, integers past 2^53 and long doubles."""
    dtype = score_type(pieces)
    return dtype if dtype in words.FLOATS and any(len(piece.score) for piece in pieces) else None


def tally(pieces: Sequence[Scored], n_groups: int = 1, running: bool = True) -> list[Tallied]:
    if (dtype := _sortable_type(pieces)) is None:
        return vectorised_tally(pieces, n_groups, running)

    def keep(tallied: Tallied, beyond: Beyond | None) -> Tallied:
        score, tp, fp, ends, first_group = tallied
        if 2 * score.nbytes * 3 < getattr(score.base, "nbytes", 0):  # free the unused space
            return Tallied(score.copy(), tp.copy(), fp.copy(), ends, first_group)
        return tallied

    return _each_range(pieces, dtype, n_groups, running, keep)


def sweep(
    pieces: Sequence[Scored], n_groups: int, terms: Sequence[Term], beyond: Beyond | None = None
) -> Any:
    score, positive, weight, group = pieces[0]
    if len(pieces) == 1 and group is None and beyond is None and _is_short(score):
        if weight is None:
            return sweep_short(score, positive, (False, True), terms)
        out, ends = _sort_whole_indexed(pieces[0], 1, running=True)
        if ends[0]:
            return _sweep_whole(out, ends[0], terms)
    if (dtype := _sortable_type(pieces)) is None:
        return vectorised_sweep(pieces, n_groups, terms, beyond)

    def reduce_range(tallied: Tallied, around: Beyond | None) -> tuple[slice, Array]:
        score, tp, fp, ends, first_group = tallied
        groups = slice(first_group, first_group + len(ends))
        if around is None:
            filled = ends > np.append(0, ends[:-1])
            around = Beyond(np.zeros((len(ends), 2)), np.zeros((len(ends), 2)))
            around.totals[filled] = np.column_stack([tp[ends[filled] - 1], fp[ends[filled] - 1]])
        if beyond is not None:
            around = Beyond(around.above + beyond.above[groups], doubles(beyond.totals[groups]))
        out = np.empty((2 + len(terms), len(ends)))
        out[:2] = around.totals.T
        for values, (function, parameter, reduce) in zip(out[2:], terms, strict=True):
            _sweep_kernels(function, reduce)[1](score, tp, fp, ends, *around, parameter, values)
        return groups, out

    parts = _each_range(pieces, dtype, n_groups, True, reduce_range)
    if group is None:
        by_range = np.concatenate([out for _, out in parts], axis=1)
        reduced = (term.ufunc.reduce(row) for term, row in zip(terms, by_range[2:], strict=True))
        return [float(value) for value in (*by_range[:2, 0], *reduced)]
    result = np.outer([0.0, 0.0, *(term.identity for term in terms)], np.ones(n_groups))
    if beyond is not None:
        result[:2] = beyond.totals.T
    for groups, out in parts:
        result[:, groups] = out
    return result
