"""Files as batches of checked columns, each of which can say where a row came from."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from contextvars import copy_context
from functools import cache, partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fastmetrics.backends import uses_kernels
from fastmetrics.backends.datatypes import Array
from fastmetrics.config import thread_count
from fastmetrics.errors import BadValueError, arg
from fastmetrics.files.buffers import is_text, plain_type
from fastmetrics.files.cells import as_text, shown
from fastmetrics.files.columnar import Arrow, Parquet
from fastmetrics.files.columns import Column, Values
from fastmetrics.files.description import Files, bytes_in
from fastmetrics.files.keys import KeyColumn
from fastmetrics.files.shard import Piece, Shard
from fastmetrics.files.sources import (
    SMALL_BYTES,
    Copies,
    EmptyFileError,
    FileError,
    Source,
    source_of,
)
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.joining import end_to_end
from fastmetrics.inputs.memory import usable_memory
from fastmetrics.inputs.missing import warn_of_dropped
from fastmetrics.progress import progress_bar

_FEWEST_ROWS, _MOST_ROWS = 1 << 10, 1 << 20
# Batches being read take about this share of the memory limit.
_READING_SHARE = 1 / 8
_BATCHES_AHEAD = 4

Item = TypeVar("Item")


class Batch(NamedTuple):
    values: dict[Column, Values]
    rows: Sequence[int] | Array  # their places among all the rows of the files, dropped or not
    locate: Callable[[int], str]  # from a row here to "a.csv, line 7"
    files: str

    def take(self, kept: Array) -> Batch:
        values = {column: values[kept] for column, values in self.values.items()}
        locate = self.locate
        return Batch(values, self.positions()[kept], lambda row: locate(int(kept[row])), self.files)

    def positions(self) -> Array:
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else np.asarray(rows)


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    starts = list(accumulate((len(batch.rows) for batch in batches), initial=0))
    locators = [batch.locate for batch in batches]

    def locate(row: int) -> str:
        k = bisect_right(starts, row) - 1
        return locators[k](row - starts[k])

    values = {x: end_to_end([batch.values[x] for batch in batches]) for x in batches[0].values}
    first, last = batches[0].rows[0], batches[-1].rows[-1]
    rows: Any = range(first, last + 1)
    if len(rows) != starts[-1]:
        rows = np.concatenate([batch.positions() for batch in batches])
    return Batch(values, rows, locate, _in_brief([batch.files for batch in batches]))


def gathered(batches: Iterator[Batch], n_rows: Callable[[], int]) -> Generator[Batch, None, None]:
    """Batches joined until they have `n_rows`, which may change as they are used."""
    held: list[Batch] = []
    n_held = 0
    for batch in batches:
        held.append(batch)
        n_held += len(batch.rows)
        if n_held >= n_rows():
            batch, held, n_held = joined(held), [], 0
            yield batch
    if held:
        yield joined(held)


def _in_brief(names: Sequence[str]) -> str:
    first, *others = dict.fromkeys(names)
    return first + (f" and {len(others):,} more" if others else "")


def _read_ahead(
    items: Generator[Item, None, None], n_ahead: int, meanwhile: Callable[[], Any] = lambda: None
) -> Generator[Item, None, None]:
    """The same items, made on another thread while this one does `meanwhile` and then uses them."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "fastmetrics-reader")
    context = copy_context()  # with the caller's settings

    def ask() -> Any:
        return pool.submit(context.run, lambda: next(items, None))

    try:
        coming = deque(ask() for _ in range(n_ahead))
        meanwhile()
        while (item := coming.popleft().result()) is not None:
            coming.append(ask())
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()


class Reader:
    """Some files with the same columns. Use it in a `with` block."""

    def __init__(
        self, paths: list[str], wanted: Sequence[str], files: Files, copies: Copies, drops: bool
    ) -> None:
        """`wanted` are names by which to know the header among the rows of a text file."""
        self._decimal, self._progress, self.drops = files.decimal, files.progress, drops
        # The limit covers only part of the process, so it leaves room for the rest.
        self.memory_limit = min(bytes_in(files.memory_limit), usable_memory() // 2)
        self.temp_dir, self._cleanup = files.temp_dir, ExitStack()
        shards, empties = [], []
        for path in paths:
            try:
                shards.append(_shard_of(source_of(path, files.encoding, copies), wanted))
            except EmptyFileError as error:
                empties.append(error)
        if not shards:
            raise empties[0]
        # A shard with no rows often has no columns either, or none of the right type.
        self.shards = [shard for shard in shards if shard.n_rows != 0] or shards

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def batches(self, columns: Sequence[Column], is_glance: bool = False) -> Iterator[Batch]:
        """All the rows, in batches that are never empty. A glance leaves missing values unsaid."""
        # Every file is checked first, so that the last cannot spoil an hour's work.
        places = [[shard.place_of(column.name) for column in columns] for shard in self.shards]
        for column, each in zip(columns, zip(*places, strict=True), strict=True):
            types = [plain_type(x.types[k]) for x, k in zip(self.shards, each, strict=True)]
            for shard, kind in zip(self.shards, types, strict=True):
                if kind is not None and not column.accepts(kind):
                    raise FileError(
                        f"{shard.source.name}: column {column.name!r} holds {kind}, "
                        f"where {column.needs} are needed"
                    )
            column.start(types)
            column.is_from_text = any(x.source.format in ("text", "json") for x in self.shards)
        batches = self._reported(columns, places, is_glance)
        return self._cleanup.enter_context(closing(batches))

    def shards_with(self, name: str) -> list[Shard]:
        """The files that a column is to come from."""
        return self.shards

    def _reported(
        self, columns: Sequence[Column], places: list[list[int]], is_glance: bool
    ) -> Generator[Batch, None, None]:
        sizes = [shard.n_rows for shard in self.shards]
        total = None if None in sizes else sum(filter(None, sizes))
        n_read = n_kept = 0
        with progress_bar(False if is_glance else self._progress, total, "rows") as advance:

            def count(n_rows: int) -> None:
                nonlocal n_read
                n_read += n_rows
                advance(n_rows)

            room = int(self.memory_limit * _READING_SHARE) // _BATCHES_AHEAD
            room //= 8 * sum(column.width for column in columns)
            n_rows = min(max(room, _FEWEST_ROWS), _MOST_ROWS)
            pieces = self._read(columns, places, n_rows, self.drops or is_glance, count)
            # So that many small files cost little more than one large one.
            batches = gathered(pieces, lambda: n_rows // 4)
            n_bytes = sum(shard.source.size for shard in self.shards)
            if n_bytes >= SMALL_BYTES and thread_count() > 1:
                load_kernels = partial(uses_kernels, sum(x.about_n_rows for x in self.shards))
                batches = _read_ahead(batches, _BATCHES_AHEAD, load_kernels)
            with closing(pieces), closing(batches):
                for batch in batches:
                    n_kept += len(batch.rows)
                    yield batch
        for column in columns:
            column.finish()
        if not n_kept:
            files = _in_brief([shard.source.name for shard in self.shards])
            cause = "every row has a missing value" if n_read else "there are no rows"
            raise FileError(f"{files}: {cause}")
        if not is_glance:
            warn_of_dropped(n_kept, n_read)

    def _read(
        self,
        columns: Sequence[Column],
        places: list[list[int]],
        n_rows: int,
        drops: bool,
        count: Callable[[int], None],
    ) -> Generator[Batch, None, None]:
        start = 0
        for shard, some in zip(self.shards, places, strict=True):
            converter = _Converter(shard, columns, self._decimal, drops)
            pieces = shard.pieces(some, n_rows)
            if shard.source.format == "text" and shard.source.uses_threads:
                pieces = _read_ahead(pieces, 1)  # converting takes about as long as parsing
            with closing(pieces):
                for piece in (x for x in pieces if len(x.columns[0])):
                    rows = range(start, start := start + len(piece.columns[0]))
                    batch = converter.batch_of(piece, rows)
                    count(len(rows))
                    if len(batch.rows):
                        yield batch


def _shard_of(source: Source, wanted: Sequence[str]) -> Shard:
    # Files of numbers start faster without Arrow's text functions.
    if source.format == "text":
        from fastmetrics.files.delimited import Delimited

        return Delimited(source, wanted)
    if source.format == "json":
        from fastmetrics.files.json_lines import JsonLines

        return JsonLines(source, wanted)
    return Parquet(source) if source.format == "parquet" else Arrow(source)


class _Converter:
    """Turns one file's pieces into batches."""

    def __init__(
        self, shard: Shard, columns: Sequence[Column], decimal: str | None, drops: bool
    ) -> None:
        self._shard, self._columns, self._decimal, self._drops = shard, columns, decimal, drops
        self._notation: Any = None

    def _notation_for(self, piece: Piece) -> Any:
        # Made on demand: files of numbers start faster without Arrow's text functions.
        from fastmetrics.files.numbers import Notation

        self._notation = self._notation or Notation(self._decimal, self._shard.delimiter)
        self._notation.neighbours = [
            as_text(array)
            for column, array in zip(self._columns, piece.columns, strict=True)
            if is_text(array.type) and not isinstance(column, KeyColumn)
        ]
        return self._notation

    def batch_of(self, piece: Piece, rows: range) -> Batch:
        name, locate = self._shard.source.name, piece.locate
        batch = Batch({}, rows, lambda row: f"{name}, {locate(row)}", name)
        notation = cache(partial(self._notation_for, piece))
        gaps: list[Array] = []
        faults: list[BadValueError] = []
        for column, array in zip(self._columns, piece.columns, strict=True):
            try:
                values, missing = column.read(array, notation)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                problem = f"holds {array.type} that cannot be read as text ({error})"
                raise FileError(f"{name}: column {column.name!r} {problem}") from None
            except BadValueError as fault:
                faults.append(fault)
                continue
            batch.values[column] = values
            if missing is not None and missing.any():
                gaps.append(missing)
                if not self._drops:
                    faults.append(missing_value(column.name, array, first_row(missing)))
        if faults:
            first = min(faults, key=lambda fault: fault.position)
            first.explain(
                {first.argument: f"column {first.argument!r}"}, batch.locate(first.position)
            )
            raise first
        return batch.take(np.flatnonzero(~reduce(np.logical_or, gaps))) if gaps else batch


def missing_value(name: str, array: Any, row: int) -> BadValueError:
    cell = None if pa.types.is_nested(array.type) else as_text(array.slice(row, 1))
    spelled = f" ({shown(cell, 0)})" if cell is not None and cell[0].as_py() else ""
    remedy = f"{arg('drop_missing=True')} leaves such rows out"
    return BadValueError(name, row, f"is missing{spelled}", remedy)
