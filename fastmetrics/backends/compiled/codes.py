"""Columns as sorted distinct values and codes.

Each thread numbers its share of the rows in a hash table of its own. The values that the tables
found are then sorted together, and each code is replaced by its value's rank.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.hashing import HashTable, number_words
from fastmetrics.backends.compiled.hashing_text import ENTRY_WIDTH, number_texts, texts_at, texts_of
from fastmetrics.backends.compiled.intrinsics import unsigned
from fastmetrics.backends.compiled.jit import Out, kernel, native
from fastmetrics.backends.compiled.sorting import ascending
from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import LARGEST_CHUNK, chunks, parallel_map
from fastmetrics.backends.vectorised import codes as vectorised
from fastmetrics.config import thread_count

# Gives some rows in pieces: for each, the values as a table's kernel takes them, and their count.
Pieces = Callable[[slice], Iterator[tuple[tuple[Any, ...], int]]]
_WHOLE_NUMBERS = frozenset(map(np.dtype, (np.int8, np.int32, np.int64)))


def _whole(values: Array) -> Array:
    return native(values, _WHOLE_NUMBERS, np.int32 if values.itemsize < 4 else np.int64)


@kernel
def _mark_occurring(values: Array, low: int, found: Out) -> None:
    for value in values:
        at = unsigned(value - low)
        if at < unsigned(len(found)) and not found[at]:  # threads that only read share the table
            found[at] = True


def occurring(values: Array, low: int, size: int) -> Array:
    found = np.zeros(size, bool)

    def mark(cut: slice) -> None:
        if not found.all():  # the first rows usually show every value
            _mark_occurring(_whole(values[cut]), low, found)

    mark(slice(1 << 15))
    parallel_map(mark, chunks(len(values)) if len(values) > 1 << 15 else [])
    return found


@kernel
def _look_up(table: Array, values: Array, low: int, out: Out) -> None:
    for i in range(len(values)):
        out[i] = table[min(unsigned(values[i] - low), unsigned(len(table) - 1))]


def looked_up(table: Array, values: Array, low: int) -> Array:
    out = np.empty(len(values), np.int32)
    parallel_map(lambda cut: _look_up(table, _whole(values[cut]), low, out[cut]), chunks(len(out)))
    return out


def _numbered(
    n_rows: int, pieces: Pieces, number: Callable[..., Any], width: int
) -> tuple[Array, list[tuple[HashTable, Array]]]:
    """The codes, and each thread's table and codes. The last arguments are a table's."""
    codes, n_shares = np.empty(n_rows, np.int32), len(chunks(n_rows))
    n_shares = min(n_shares, thread_count()) if n_shares > 1 else 1

    def number_share(share: int) -> tuple[HashTable, Array]:
        first, last = n_rows * share // n_shares, n_rows * (share + 1) // n_shares
        table, row = HashTable(number, width), first
        for start in range(first, last, LARGEST_CHUNK):
            for values, count in pieces(slice(start, min(start + LARGEST_CHUNK, last))):
                table.number(values, codes[row : row + count])
                row += count
        return table, codes[first:last]

    return codes, parallel_map(number_share, range(n_shares))


def _factorize_words(values: Array) -> tuple[Array, Array]:
    def words_of(part: Array) -> Array:
        part = part + 0 if part.dtype.kind == "f" else part  # -0.0 becomes 0.0
        return native(part.view(f"u{part.itemsize}"), frozenset([np.dtype(np.uint64)]), np.uint64)

    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        yield (words_of(values[cut]),), cut.stop - cut.start

    codes, shares = _numbered(len(values), pieces, number_words, 1)
    found = np.concatenate([table.entries[:, 0] for table, _ in shares])
    found = found.astype(f"u{values.itemsize}", copy=False).view(values.dtype)
    ordered = ascending(found.view(np.int64) if found.dtype.kind in "Mm" else found)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])].view(values.dtype)

    def rank(share: tuple[HashTable, Array]) -> None:
        table, own = share
        ranks = np.zeros(len(table.entries) + 1, np.int32)  # the last takes what it never saw
        ranks[table.codes_of(words_of(distinct))] = np.arange(len(distinct), dtype=np.int32)
        _renumber(ranks, own)

    parallel_map(rank, shares)
    return distinct, codes


@kernel
def _renumber(ranks: Array, codes: Out) -> None:
    for i in range(len(codes)):
        codes[i] = ranks[unsigned(codes[i])]


def _factorize_texts(
    n_rows: int,
    pieces: Pieces,
    factorize_found: Callable[[Array, Array], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """`factorize_found` takes the texts that the tables found, as bytes and offsets."""
    codes, shares = _numbered(n_rows, pieces, number_texts, ENTRY_WIDTH)
    entries = np.concatenate([table.entries for table, _ in shares])
    distinct, ranks = factorize_found(*texts_of(entries))
    ends = np.cumsum([len(table.entries) for table, _ in shares])
    own_ranks = np.split(ranks.astype(np.int32), ends[:-1])
    parallel_map(lambda k: _renumber(own_ranks[k], shares[k][1]), range(len(shares)))
    return distinct, codes


def factorize(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind not in "US":
        # Long doubles carry padding that is not part of the value.
        is_word = values.itemsize <= 8 and values.dtype.isnative
        return _factorize_words(values) if is_word else vectorised.factorize(values)
    values = np.ascontiguousarray(values)

    def pieces(cut: slice) -> Iterator[tuple[tuple[Any, ...], int]]:
        yield texts_at([values[cut].ctypes.data], width=values.itemsize), cut.stop - cut.start

    return _factorize_texts(
        len(values), pieces, lambda text, _: vectorised.factorize(text.view(values.dtype))
    )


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

    def factorize_found(text: Array, offsets: Array) -> tuple[Array, Array]:
        buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(text)]
        found = pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, buffers)
        return vectorised.factorize_text(pyarrow.chunked_array([found]))

    return _factorize_texts(len(column), pieces, factorize_found)
