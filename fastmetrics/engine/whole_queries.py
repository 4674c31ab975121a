"""Bringing together the rows of each query, which files and Dask may have scattered.

Rows are dealt out by a hash of their query that is the same in every batch and process.
"""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import IO, TYPE_CHECKING, Any, TypeGuard

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.encoding import Coded, encode, listed
from fastmetrics.inputs.groups import as_groups, key_columns, members_of
from fastmetrics.inputs.joining import joined
from fastmetrics.inputs.record import Inputs, Origin
from fastmetrics.inputs.subsets import take_rows

if TYPE_CHECKING:
    from fastmetrics.files.texts import CodedText

_BYTES_PER_VALUE = 48  # at the peak, while held rows are joined and scored
_FEWEST_ROWS = 1 << 12
# Rows past the memory limit are dealt into this many piles, and a pile that is too large again.
_PILES, _MOST_DEALS = 32, 4
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _as_floats(keys: Array) -> Array:
    """Equal for equal keys, also where one shard holds 7 and another 7.0."""
    if keys.dtype.kind in "Mm":
        return keys.astype(f"{keys.dtype.kind}8[us]").astype(np.float64)
    if keys.dtype.kind == "O":
        return np.array(
            [float(x if isinstance(x, Real) else zlib.crc32(ascii(x).encode())) for x in keys]
        )
    return keys.astype(np.float64)


def _is_text_of_files(column: Any) -> TypeGuard[CodedText]:
    return hasattr(column, "checksums")  # its class cannot be imported without PyArrow


def _bits_of(column: Any, n_rows: int) -> Array:
    """64 bits for each row, which are equal for equal keys."""
    if _is_text_of_files(column):
        return column.checksums().astype(np.uint64)
    keys, codes = as_groups({"query": column}, n_rows, "query")
    return (_as_floats(keys[0]) + 0.0).view(np.uint64)[codes]


def hashes_of(inputs: Inputs) -> Array:
    """32 well-mixed bits for each row's query."""
    mixed = np.zeros(inputs.n_rows, np.uint64)
    for column in key_columns(inputs.query, "query").values():
        mixed ^= _bits_of(column, len(mixed))
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    return (mixed >> np.uint64(32)).view(np.int64)


def _part(column: Any, rows: Array) -> Any:
    part = take_rows(column, rows)
    if type(part) is not Coded:
        return part
    used, codes = encode(part.codes, "query")  # or each pile would carry the whole dictionary
    return Coded(part.candidates[used], codes)


def dealt(inputs: Inputs, pile: Array, n_piles: int) -> list[Inputs]:
    """The rows of each pile."""
    bare = inputs.changed(origin=inputs.origin and Origin(inputs.origin.spellings))

    def batch(rows: Array) -> Inputs:
        return bare.map(lambda _, column: _part(column, rows))

    return list(map(batch, members_of(pile, n_piles)))


def _query_at(query: Any, row: int) -> str:
    keys, _ = as_groups(take_rows(query, slice(row, row + 1)), 1, "query")
    return f"in the query {listed(keys.tolist())}"


def gathered(batches: Sequence[Inputs]) -> Inputs:
    """As one batch. Its rows have left their lines, so an error names the query instead."""
    whole = joined([x for x in batches if not x.is_empty] or batches[:1])
    spellings = whole.origin.spellings if whole.origin else {}
    return whole.changed(origin=Origin(spellings, partial(_query_at, whole.query)))


def _written(file: IO[bytes], batch: Inputs) -> int:
    offset = file.tell()
    pickle.dump(batch, file, pickle.HIGHEST_PROTOCOL)
    return offset


def _read(file: IO[bytes], offsets: Iterable[int]) -> Iterator[Inputs]:
    for offset in offsets:
        file.seek(offset)
        yield pickle.load(file)  # from our own unnamed temporary file


def _held(batches: Iterator[Inputs], memory_limit: float) -> tuple[list[Inputs], bool]:
    """The next batches, until they fill the memory; and whether they do."""
    held, n_rows = [], 0
    for batch in batches:
        held.append(batch)
        n_rows += batch.n_rows
        if n_rows > max(memory_limit / _BYTES_PER_VALUE / len(batch.columns()), _FEWEST_ROWS):
            return held, True
    return held, False


def in_whole_queries(
    batches: Iterable[Inputs], memory_limit: float, temp_dir: Any = None, deal: int = 0
) -> Iterator[Inputs]:
    """The same rows, in batches that part no query. Those past the limit go through `temp_dir`."""
    import tempfile

    batches = (x for x in batches if not x.is_empty)
    held, is_full = _held(batches, memory_limit if deal < _MOST_DEALS else np.inf)
    if not is_full:
        if held:
            whole = held[0] if len(held) == 1 and not deal else gathered(held)
            yield whole.map(lambda _, x: x.numbered()[1] if _is_text_of_files(x) else x)
        return
    piles: list[list[int]] = [[] for _ in range(_PILES)]
    with tempfile.TemporaryFile(prefix="fastmetrics-", dir=temp_dir) as file:
        while held:
            some = gathered(held)
            held.clear()
            parts = dealt(some, hashes_of(some) // _PILES**deal % _PILES, _PILES)
            for offsets, part in zip(piles, parts, strict=True):
                offsets.append(_written(file, part))
            del some, parts
            held, _ = _held(batches, memory_limit)
        for offsets in piles:
            yield from in_whole_queries(_read(file, offsets), memory_limit, temp_dir, deal + 1)
