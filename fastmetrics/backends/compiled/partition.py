"""Scattering rows, on all threads, into ranges that can each be sorted in cache.

Every piece is first counted and then copied to places set aside for it, so a range holds its rows
in their original order, whatever the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, double, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, indices, inlined, kernel, native
from fastmetrics.backends.compiled.packed_rows import FLOATS, WORD_TYPES, labelled_word
from fastmetrics.backends.compiled.routing import router
from fastmetrics.backends.compiled.sums import add_at, weight_at
from fastmetrics.backends.datatypes import Array, Scored
from fastmetrics.backends.sampling import sample_positions
from fastmetrics.backends.threads import CHUNKS_WANTED, parallel_map

RANGE_ROWS = 1 << 15
LARGE_GROUP = 1 << 17  # rows; a group this large is worth partitioning again, by score
_MAX_RANGES = 256  # a range's number fits a byte
_SAMPLES_PER_RANGE = 64
_STRETCH = 256  # rows
_AHEAD = 16  # places by which fetches lead the writes


class Partition(NamedTuple):
    """Rows ordered by range. Range k is `edges[k]:edges[k + 1]` of each array."""

    edges: list[int]
    values: Array  # labelled words, or with weights or groups, pairs
    group: Array | None


def scores_of(piece: Scored, dtype: np.dtype[Any]) -> Array:
    return native(piece.score, frozenset([dtype]), dtype)


def sample_of(pieces: Sequence[Scored], dtype: np.dtype[Any], n_rows: int, wanted: int) -> Array:
    sample = [
        piece.score[sample_positions(len(piece.score), wanted * len(piece.score) // n_rows + 1)]
        for piece in pieces
    ]
    return np.concatenate(sample).astype(dtype)


@inlined
def _is_one_range(route: Array) -> bool:
    """Rows that come sorted go to one range for long stretches, which vector loops then serve."""
    is_same = route[0] == route[-1]
    for i in range(len(route) if is_same else 0):
        is_same &= route[i] == route[0]
    return is_same


@kernel
def _census(route: Array, positive: Array, weight: Any, sizes: Out, weights: Out) -> None:
    for start in range(0, len(route), _STRETCH):
        first, stop = unsigned(start), unsigned(min(start + _STRETCH, len(route)))
        if _is_one_range(route[first:stop]):
            cell, n_positive = 2 * np.int64(route[first]), 0
            for i in range(first, stop):
                n_positive += positive[i]
            sizes[cell] += n_positive
            sizes[cell + 1] += np.int64(stop - first) - n_positive
            if weight is not None:
                ours, others = weights[cell], weights[cell + 1]
                for i in range(first, stop):
                    ours += choose(positive[i], weight[i], 0.0)
                    others += choose(positive[i], 0.0, weight[i])
                weights[cell], weights[cell + 1] = ours, others
            continue
        for i in range(first, stop):
            place = unsigned(2) * route[i] + unsigned(not positive[i])
            sizes[place] += 1
            if weight is not None:
                weights[place] += weight[i]


@kernel
def _scatter_labelled(route: Array, score: Array, positive: Array, cursor: Out, words: Out) -> None:
    for start in range(0, len(route), _STRETCH):
        first, stop = unsigned(start), unsigned(min(start + _STRETCH, len(route)))
        if _is_one_range(route[first:stop]):
            out = words[cursor[route[first]] :]
            cursor[route[first]] += np.int64(stop - first)
            for j in range(stop - first):
                out[j] = labelled_word(score[first + j], positive[first + j])
            continue
        for i in range(first, stop):
            place = cursor[route[i]]
            cursor[route[i]] = place + 1
            words[unsigned(place)] = labelled_word(score[i], positive[i])
            prefetch(words, place + _AHEAD)


@inlined
def _pair_at(score: Array, positive: Array, weight: Any, i: int) -> complex:
    w_i = weight_at(weight, i)
    return complex(double(score[i]), choose(positive[i], w_i, -w_i))


@kernel
def _pair_up(score: Array, positive: Array, weight: Any, pairs: Out) -> None:
    for i in range(len(pairs)):
        pairs[i] = _pair_at(score, positive, weight, i)


def paired(rows: Scored) -> Array:
    pairs = np.empty(len(rows.score), complex)
    _pair_up(native(rows.score, FLOATS), native(rows.positive), doubles(rows.weight), pairs)
    return pairs


@kernel
def _scatter_pairs(
    route: Array,
    score: Array,
    positive: Array,
    weight: Any,
    group: Any,
    cursor: Out,
    pairs: Out,
    groups: Out,
) -> None:
    for i in range(len(route)):
        place = cursor[route[i]]
        cursor[route[i]] = place + 1
        pairs[unsigned(place)] = _pair_at(score, positive, weight, i)
        prefetch(pairs, place + _AHEAD // 2)
        if group is not None:
            groups[unsigned(place)] = group[i]
            prefetch(groups, place + _AHEAD)


def _scatter(
    pieces: Sequence[Scored], dtype: np.dtype[Any], n_ranges: int, route: Callable[[Scored], Array]
) -> tuple[Partition, Array]:
    """The partition, and the (range, [positive, negative]) weights."""
    sizes = np.zeros((len(pieces), 2 * n_ranges), np.int64)
    weights = np.zeros(sizes.shape)

    def count(k: int) -> Array:
        piece = pieces[k]
        ranges = route(piece)
        _census(ranges, native(piece.positive), doubles(piece.weight), sizes[k], weights[k])
        if piece.weight is None:
            weights[k] = sizes[k]
        return ranges

    routes = parallel_map(count, range(len(pieces)))
    per_piece = sizes[:, ::2] + sizes[:, 1::2]
    ends = np.cumsum(per_piece.T).reshape(n_ranges, -1).T
    n_rows, grouped = int(ends[-1, -1]), pieces[0].group is not None
    labelled = not grouped and all(piece.weight is None for piece in pieces)
    values = np.empty(n_rows, WORD_TYPES[dtype.itemsize] if labelled else complex)
    groups = np.empty(n_rows if grouped else 0, np.int32)

    def copy(k: int) -> None:
        piece, cursor = pieces[k], ends[k] - per_piece[k]
        rows = routes[k], scores_of(piece, dtype), native(piece.positive)
        if labelled:
            _scatter_labelled(*rows, cursor, values)
        else:
            extras = doubles(piece.weight), indices(piece.group)
            _scatter_pairs(*rows, *extras, cursor, values, groups)

    parallel_map(copy, range(len(pieces)))
    partition = Partition([0, *ends[-1].tolist()], values, groups if grouped else None)
    return partition, weights.sum(axis=0).reshape(-1, 2)


def by_score(
    pieces: Sequence[Scored], dtype: np.dtype[Any], n_rows: int
) -> tuple[Partition, Array, Array]:
    """Partition by descending score. Also gives each range's weights, and the cuts."""
    n_ranges = min(n_rows // RANGE_ROWS + 2, _MAX_RANGES - 1)
    cuts, route = router(sample_of(pieces, dtype, n_rows, n_ranges * _SAMPLES_PER_RANGE), n_ranges)
    return *_scatter(pieces, dtype, len(cuts) + 1, lambda x: route(scores_of(x, dtype))), cuts


def by_group(
    pieces: Sequence[Scored], dtype: np.dtype[Any], n_rows: int, n_groups: int
) -> tuple[Partition, list[int]]:
    """Partition into runs of whole groups, with each large group alone.

    Also gives the first group of each run, and the end.
    """
    n_shares = min(max(n_rows // (4 * n_groups), 1), len(pieces), CHUNKS_WANTED)

    def count(share: int) -> Array:
        sizes = np.zeros(n_groups, np.int64)
        for piece in pieces[share::n_shares]:
            add_at(indices(piece.group), None, sizes)
        return sizes

    sizes = np.sum(parallel_map(count, range(n_shares)), axis=0)
    large = sizes > max(LARGE_GROUP, n_rows // 64)
    target = max(RANGE_ROWS, -(-n_rows // (_MAX_RANGES - 1 - 2 * np.count_nonzero(large))))
    stretch = (np.cumsum(sizes) - sizes) // target
    begins = (stretch[1:] != stretch[:-1]) | large[1:] | large[:-1]
    range_of_group = np.append(0, np.cumsum(begins)).astype(np.uint8)
    n_ranges = int(range_of_group[-1]) + 1
    partition, _ = _scatter(
        pieces, dtype, n_ranges, lambda piece: range_of_group.take(indices(piece.group))
    )
    firsts = np.searchsorted(range_of_group, np.arange(n_ranges, dtype=np.uint8))
    return partition, [*firsts.tolist(), n_groups]
