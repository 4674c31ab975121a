"""Columns as sorted distinct values and codes.

Each thread numbers its share of the rows in a hash table of its own. The values that the tables
found are then sorted together, and each code is replaced by its value's rank.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.hashing import HashTable, number_words
from fastmetrics.backends.compiled.hashing_text import (
    ENTRY_WIDTH,
    address_of,
    addresses_of,
    joined_texts,
    number_texts,
    texts_at,
    texts_of,
)
from fastmetrics.backends.compiled.intrinsics import unsigned
from fastmetrics.backends.compiled.jit import Out, kernel, native
from fastmetrics.backends.compiled.sorting import ascending, ascending_order
from fastmetrics.backends.compiled.sorting_text import ranked_texts
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import (
    CHUNKS_WANTED,
    LARGEST_CHUNK,
    SMALLEST_CHUNK,
    map_chunks,
    parallel_map,
)
from fastmetrics.backends.vectorised import codes as vectorised
from fastmetrics.config import thread_count

# Gives some rows in pieces: for each, the values as a table's kernel takes them, and their count.
Pieces = Callable[[slice], Iterator[tuple[tuple[Any, ...], int]]]
_GLANCE = 1 << 15  # rows, which usually show every value
_WORD = frozenset([np.dtype(np.uint64)])
_WHOLE_NUMBERS = frozenset(map(np.dtype, (np.int8, np.int32, np.int64)))


def _whole(values: Array) -> Array:
    return native(values, _WHOLE_NUMBERS, np.int32 if values.itemsize < 4 else np.int64)


@kernel
def _mark_occurring(values: Array, low: int, found: Out) -> bool:
    """Returns whether every value has been found, and stops soon after they have."""
    step = 4 * len(found) + 256
    for start in range(0, len(values), step):
        for value in values[start : start + step]:
            at = unsigned(value - low)
            if at < unsigned(len(found)) and not found[at]:  # threads that only read share a table
                found[at] = True
        is_full = True
        for flag in found:
            is_full &= flag
        if is_full:
            return True
    return False


def occurring(values: Array, low: int, size: int) -> Array:
    found, rest = np.zeros(size, np.bool_), values[_GLANCE:]
    if not _mark_occurring(_whole(values[:_GLANCE]), low, found) and len(rest):
        map_chunks(lambda cut: _mark_occurring(_whole(rest[cut]), low, found), len(rest))
    return found


@kernel
def _look_up(table: Array, values: Array, low: int, out: Out) -> None:
    for i in range(len(values)):
        out[i] = table[min(unsigned(values[i] - low), unsigned(len(table) - 1))]


def looked_up(table: Array, values: Array, low: int) -> Array:
    out = np.empty(len(values), np.int32)
    map_chunks(lambda cut: _look_up(table, _whole(values[cut]), low, out[cut]), len(out))
    return out


def _factorized(
    n_rows: int,
    pieces: Pieces,
    new_table: Callable[[], HashTable],
    factorize_entries: Callable[[Array], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """`factorize_entries` gets the entries of all the tables, among which a value may repeat."""
    codes, n_shares = np.empty(n_rows, np.int32), n_rows // SMALLEST_CHUNK
    n_shares = min(n_shares, CHUNKS_WANTED, thread_count()) if n_shares > 1 else 1
    edges = [n_rows * share // n_shares for share in range(n_shares + 1)]

    def number(share: int) -> Array:
        table, row, last = new_table(), edges[share], edges[share + 1]
        while row < last:
            for values, count in pieces(slice(row, min(row + LARGEST_CHUNK, last))):
                table.number(values, codes[row : row + count])
                row += count
        return table.entries

    entries = parallel_map(number, range(n_shares))
    distinct, ranks = factorize_entries(np.concatenate(entries))

    def rank(share: int) -> None:
        first = sum(map(len, entries[:share]))
        _renumber(ranks[first:], codes[edges[share] : edges[share + 1]])

    parallel_map(rank, range(n_shares))
    return distinct, codes


@kernel
def _renumber(ranks: Array, codes: Out) -> None:
    for i in range(len(codes)):
        codes[i] = ranks[unsigned(codes[i])]


def _with_one_zero(values: Array) -> Array:
    return values + 0 if values.dtype.kind == "f" else values  # -0.0 becomes 0.0


def _words(values: Array) -> Array:
    return native(_with_one_zero(values).view(f"u{values.itemsize}"), _WORD, np.uint64)


def _word_table() -> HashTable:
    return HashTable(number_words, 1)


def _text_table() -> HashTable:
    return HashTable(number_texts, ENTRY_WIDTH)


def _factorize_words(values: Array) -> tuple[Array, Array]:
    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        yield (_words(values[cut]),), cut.stop - cut.start

    def factorize_entries(entries: Array) -> tuple[Array, Array]:
        return _by_sorting(entries[:, 0].astype(f"u{values.itemsize}").view(values.dtype))

    if _seldom_repeat(values):
        return _by_sorting(_with_one_zero(values))
    return _factorized(len(values), pieces, _word_table, factorize_entries)


def _seldom_repeat(values: Array) -> bool:
    """Whether a value has under about three rows, so that hashing would leave as much to sort."""
    if len(values) < SMALLEST_CHUNK:
        return False
    # Among s rows of n, with r rows to a value, about s²(r - 1) / 2n pairs are equal.
    some = np.random.default_rng(0).choice(len(values), 3 * math.isqrt(len(values)), replace=False)
    sample = ascending(_words(values[some]).view(np.int64))
    return int(np.count_nonzero(sample[1:] == sample[:-1])) < 9


def _by_sorting(values: Array) -> tuple[Array, Array]:
    """`np.unique`, in fewer steps."""
    keys = values.view(np.int64) if values.dtype.kind in "Mm" else values
    order = keys.argsort() if len(keys) < _GLANCE else ascending_order(keys)
    ordered, leads = keys.take(order), np.empty(len(keys), np.bool_)
    leads[0], leads[1:] = True, ordered[1:] != ordered[:-1]
    ranks = np.empty(len(keys), np.int32)
    ranks[order] = leads.cumsum(dtype=np.int32) - 1
    return ordered[leads].view(values.dtype), ranks


def factorize(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind not in "US":
        # Long doubles carry padding that is not part of the value.
        is_word = values.itemsize <= 8 and values.dtype.isnative
        return _factorize_words(values) if is_word else vectorised.factorize(values)
    values = np.ascontiguousarray(values)

    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        yield (
            texts_at([address_of(values[cut].view(np.uint8))], width=values.itemsize),
            cut.stop - cut.start,
        )

    def factorize_entries(entries: Array) -> tuple[Array, Array]:
        text, offsets = texts_of(entries)
        is_backwards = values.dtype.str.startswith("<U")
        firsts, ranks = ranked_texts(text, offsets, 3 * is_backwards)
        return text.view(values.dtype)[firsts], ranks

    return _factorized(len(values), pieces, _text_table, factorize_entries)


def factorize_text(column: Any) -> tuple[Array, Array]:
    import pyarrow

    has_views = str(column.type) == "string_view"
    are_short = has_views and not any(x and x.size for c in column.chunks for x in c.buffers()[2:])

    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        for chunk in filter(len, column[cut].chunks):
            (_, index, *data), start, n = chunk.buffers(), chunk.offset, len(chunk)
            buffers = [x.address if x is not None and x.size else 0 for x in data]
            if has_views:
                views = np.frombuffer(index, np.uint64, 2 * n, 16 * start).reshape(n, 2)
                yield texts_at(buffers, views, are_short=are_short), n
            else:
                size = 4 if column.type == pyarrow.string() else 8
                offsets = np.frombuffer(index, f"i{size}", n + 1, size * start)
                yield texts_at(buffers, offsets=offsets), n

    def factorize_entries(entries: Array) -> tuple[Array, Array]:
        unsorted, edges = texts_of(entries)
        firsts, ranks = ranked_texts(unsorted, edges)
        starts = edges.take(firsts)
        text, offsets = joined_texts(address_of(unsorted) + starts, edges.take(firsts + 1) - starts)
        buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(text)]
        found = pyarrow.Array.from_buffers(pyarrow.large_string(), len(firsts), buffers)
        return found.to_numpy(zero_copy_only=False), ranks

    return _factorized(len(column), pieces, _text_table, factorize_entries)


def factorize_strings(values: Array) -> tuple[Array, Array] | None:
    # Joined, the strings lie as Arrow's do. Each keeps its closing zero, which changes no order.
    try:
        joined = "\0".join([*values.tolist(), ""])
    except TypeError:
        return None
    text = np.frombuffer(joined.encode("utf-8", "surrogatepass"), np.uint8)
    offsets = np.append(0, np.flatnonzero(text == 0) + 1)
    if len(offsets) != len(values) + 1:
        return None
    start = address_of(text)

    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        yield texts_at([start], offsets=offsets[cut.start : cut.stop + 1]), cut.stop - cut.start

    def factorize_entries(entries: Array) -> tuple[Array, Array]:
        firsts, ranks = ranked_texts(*texts_of(entries))
        rows = np.searchsorted(offsets, addresses_of(entries) - start)
        return values.take(rows.take(firsts)), ranks

    return _factorized(len(values), pieces, _text_table, factorize_entries)
