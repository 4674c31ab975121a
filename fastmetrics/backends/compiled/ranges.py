"""Sorting and tallying rows: whole if they are few, and otherwise range by range on all threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from fastmetrics.backends.compiled import packed_rows, partition
from fastmetrics.backends.compiled.jit import indices, native
from fastmetrics.backends.compiled.labels import LABEL_TYPES
from fastmetrics.backends.datatypes import (
    Array,
    Beyond,
    Scored,
    Tallied,
    joined,
)
from fastmetrics.backends.threads import LARGEST_CHUNK, SMALLEST_CHUNK, map_chunks, parallel_map

Output = TypeVar("Output")
Visitor = Callable[[Tallied, Beyond | None], Output]

ONE_RANGE = 1 << 17  # fewer rows are sorted whole


def sort_whole(score: Array, labels: Array) -> tuple[Array, int] | None:
    """As `packed_rows.sort_labelled`, or None if a score is not finite or a label is not 0 or 1."""
    score = native(score, packed_rows.FLOATS)
    packed = np.empty(len(score), packed_rows.WORD_TYPES[score.itemsize])
    split = packed_rows.pack_labelled(score, native(labels, LABEL_TYPES), packed)
    return None if split < 0 else packed_rows.sort_labelled(packed, split, score)


def sort_whole_indexed(rows: Scored, n_groups: int, running: bool) -> tuple[Array, Array]:
    return packed_rows.sort_indexed(
        partition.paired(rows), indices(rows.group), n_groups, 0, running
    )


def _as_tallied(out: Array, steps: int, running: bool) -> Tallied:
    score, tp, fp = out[:, :steps]
    if not running:
        tp, fp = np.diff(tp, prepend=0.0), np.diff(fp, prepend=0.0)
    return Tallied(score, tp, fp, np.array([steps]))


def _with_ends(out: Array, ends: Array, first_group: int = 0) -> Tallied:
    score, tp, fp = out[:, : ends[-1]]
    return Tallied(score, tp, fp, ends, first_group)


def each_range(
    pieces: Sequence[Scored],
    dtype: np.dtype[Any],
    n_groups: int,
    running: bool,
    visit: Visitor[Output],
) -> list[Output]:
    """Visit each range while it is in cache. `Beyond` is None for a range of whole groups."""
    n_rows = sum(len(piece.score) for piece in pieces)
    if n_rows < ONE_RANGE:
        rows = pieces[0] if len(pieces) == 1 and pieces[0].score.dtype == dtype else joined(pieces)
        if rows.weight is None and rows.group is None and (whole := sort_whole(*rows[:2])):
            return [visit(_as_tallied(*whole, running), None)]
        return [visit(_with_ends(*sort_whole_indexed(rows, n_groups, running)), None)]

    pieces = cut_up(pieces, n_rows)
    if pieces[0].group is None:
        return _each_score_range(pieces, dtype, n_rows, running, visit)
    return _each_run_of_groups(pieces, dtype, n_rows, n_groups, running, visit)


def _each_score_range(
    pieces: Sequence[Scored],
    dtype: np.dtype[Any],
    n_rows: int,
    running: bool,
    visit: Visitor[Output],
) -> list[Output]:
    parts, weights, cuts = partition.by_score(pieces, dtype, n_rows)
    through = np.cumsum(weights, axis=0)
    above, like = np.concatenate([np.zeros((1, 2)), through]), np.zeros(1, dtype)
    is_tie = [False, *(cuts[:-1] == np.nextafter(cuts[1:], cuts[:-1])), False]

    def sort_and_visit(k: int) -> Output:
        rows = slice(parts.edges[k], parts.edges[k + 1])
        values = parts.values[rows]
        if is_tie[k]:
            out = np.array([[cuts[k] + 0.0], *weights[k, :, None]])
            tallied = _as_tallied(out, int(weights[k].any()), running=True)
        elif values.dtype.kind == "u":
            split = len(values) if k < len(cuts) and cuts[k] >= 0 else 0
            tallied = _as_tallied(*packed_rows.sort_labelled(values, split, like), running)
        else:
            tallied = _with_ends(*packed_rows.sort_indexed(values, None, 1, 0, running))
        return visit(tallied, Beyond(above[k : k + 1], through[-1:]))

    return parallel_map(sort_and_visit, np.flatnonzero(np.diff(parts.edges)).tolist())


def _each_run_of_groups(
    pieces: Sequence[Scored],
    dtype: np.dtype[Any],
    n_rows: int,
    n_groups: int,
    running: bool,
    visit: Visitor[Output],
) -> list[Output]:
    (edges, pairs, groups), firsts = partition.by_group(pieces, dtype, n_rows, n_groups)
    assert groups is not None
    weighted = any(piece.weight is not None for piece in pieces)

    def of_small_groups(k: int) -> list[Output]:
        rows, first = slice(edges[k], edges[k + 1]), firsts[k]
        found = packed_rows.sort_indexed(
            pairs[rows], groups[rows], firsts[k + 1] - first, first, running
        )
        return [visit(_with_ends(*found, first), None)]

    def of_large_group(k: int) -> list[Output]:
        def visit_as_group(tallied: Tallied, beyond: Beyond | None) -> Output:
            return visit(tallied._replace(first_group=firsts[k]), beyond)

        own = pairs[edges[k] : edges[k + 1]]

        def unpaired(cut: slice) -> Scored:
            score, signed = own[cut].real.astype(dtype), own[cut].imag
            return Scored(score, signed > 0, abs(signed) if weighted else None)

        return each_range(map_chunks(unpaired, len(own)), dtype, 1, running, visit_as_group)

    sizes = np.diff(edges)
    is_large = (np.diff(firsts) == 1) & (sizes > partition.LARGE_GROUP)
    small = np.flatnonzero(~is_large & (sizes > 0)).tolist()
    outputs = dict(zip(small, parallel_map(of_small_groups, small), strict=True))
    outputs |= {k: of_large_group(k) for k in np.flatnonzero(is_large).tolist()}
    return [output for k in sorted(outputs) for output in outputs[k]]


def cut_up(pieces: Sequence[Scored], n_rows: int) -> list[Scored]:
    """Short enough to share among threads, and to convert in cache if the layout needs it."""
    return [piece.take(cut) for piece in pieces for cut in _cuts_of(piece, n_rows)]


def _cuts_of(piece: Scored, n_rows: int) -> list[slice]:
    is_ready = piece.score.flags.c_contiguous and (
        piece.weight is None or piece.weight.dtype == float
    )
    size = min(
        max(n_rows // 16, SMALLEST_CHUNK // 2) + 1, LARGEST_CHUNK if is_ready else SMALLEST_CHUNK
    )
    return [slice(start, start + size) for start in range(0, len(piece.score), size)]
