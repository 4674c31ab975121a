"""Files as batches of checked columns, each of which can say where a row came from."""

from __future__ import annotations

import io
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.config import thread_count
from fastmetrics.errors import BadValueError, invalid_parameter, warn
from fastmetrics.files.buffers import is_text, plain_type
from fastmetrics.files.columnar import Arrow, Parquet
from fastmetrics.files.columns import Column, KeyColumn, Values, as_text, shown
from fastmetrics.files.paths import expanded
from fastmetrics.files.shard import Piece, Shard
from fastmetrics.files.sources import EmptyFileError, FileError, Source, source_of
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.encoding import Coded, concatenated
from fastmetrics.progress import progress_bar

DEFAULT_MEMORY_LIMIT = 1 << 30
_FEWEST_ROWS, _MOST_ROWS = 1 << 10, 1 << 20
# Batches being read take about this share of the memory limit.
_READING_SHARE = 1 / 8
_BATCHES_AHEAD = 4


class Batch(NamedTuple):
    values: dict[Column, Values]
    locate: Callable[[int], str]  # from a row here to "a.csv, line 7"
    files: str

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.values.values())))

    def error(self, row: int, names: str, problem: str) -> FileError:
        return FileError(f"{self.locate(row)}: {names} {problem}")


def _joined_values(parts: Sequence[Any]) -> Values:
    if not isinstance(parts[0], Coded):
        return concatenated(parts)
    starts = accumulate((len(part.candidates) for part in parts), initial=0)
    codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
    return Coded(np.concatenate([part.candidates for part in parts]), np.concatenate(codes))


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    starts = list(accumulate((batch.n_rows for batch in batches), initial=0))
    locators = [batch.locate for batch in batches]

    def locate(row: int) -> str:
        k = bisect_right(starts, row) - 1
        return locators[k](row - starts[k])

    values = {x: _joined_values([batch.values[x] for batch in batches]) for x in batches[0].values}
    return Batch(values, locate, _in_brief([batch.files for batch in batches]))


def _in_brief(names: Sequence[str]) -> str:
    first, *others = dict.fromkeys(names)
    return first + (f" and {len(others):,} more" if others else "")


def _read_ahead(batches: Generator[Batch, None, None]) -> Generator[Batch, None, None]:
    """The same batches, read on another thread while this one loads the back end and computes."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "fastmetrics-reader")
    try:
        coming = deque(pool.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        backend()
        while (batch := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, batches, None))
            yield batch
    finally:
        pool.shutdown(cancel_futures=True)
        batches.close()


class Reader:
    """Some files with the same columns. Use it in a `with` block."""

    def __init__(
        self,
        paths: Any,
        wanted: Sequence[str],
        *,
        encoding: str = "utf-8",
        decimal: str | None = None,
        drop_missing: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        temp_dir: Any = None,
        progress: bool | None = None,
    ) -> None:
        """`wanted` are names by which to know the header among the rows of a text file."""
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, TypeError):
            raise invalid_parameter("encoding", encoding, "a name such as cp1252") from None
        self._decimal = options.one_of("decimal", decimal, (".", ",", None))
        self._drops = options.flag("drop_missing", drop_missing)
        self.memory_limit, self.temp_dir, self._progress = memory_limit, temp_dir, progress
        with ExitStack() as cleanup:
            self.paths, shards, empties = expanded(paths), [], []
            for path in self.paths:
                try:
                    shards.append(_shard_of(source_of(path, encoding, cleanup, temp_dir), wanted))
                except EmptyFileError as error:
                    empties.append(error)
            if not shards:
                raise empties[0]
            # A shard with no rows often has no columns either, or none of the right type.
            self.shards = [shard for shard in shards if shard.n_rows != 0] or shards
            self._cleanup = cleanup.pop_all()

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
                        f"where {column.needs} are needed{column.advice}"
                    )
            column.start(types)
            column.is_from_text = any(x.source.format in ("text", "json") for x in self.shards)
        batches = self._reported(columns, places, is_glance)
        return self._cleanup.enter_context(closing(batches))

    def whole(self, columns: Sequence[Column]) -> Batch:
        return joined(list(self.batches(columns)))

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

            batches = self._read(columns, places, self._drops or is_glance, count)
            with closing(_read_ahead(batches) if thread_count() > 1 else batches) as batches:
                for batch in batches:
                    n_kept += batch.n_rows
                    yield batch
        if not n_kept:
            files = _in_brief([shard.source.name for shard in self.shards])
            cause = "every row has a missing value" if n_read else "there are no rows"
            raise FileError(f"{files}: {cause}")
        if n_kept < n_read and not is_glance:
            warn(f"dropped {n_read - n_kept:,} of {n_read:,} rows for a missing value")

    def _read(
        self,
        columns: Sequence[Column],
        places: list[list[int]],
        drops: bool,
        count: Callable[[int], None],
    ) -> Generator[Batch, None, None]:
        room = int(self.memory_limit * _READING_SHARE) // (8 * len(columns) * _BATCHES_AHEAD)
        n_rows = min(max(room, _FEWEST_ROWS), _MOST_ROWS)
        for shard, some in zip(self.shards, places, strict=True):
            converter = _Converter(shard, columns, self._decimal, drops)
            for piece in shard.pieces(some, n_rows):
                if len(piece.columns[0]):
                    batch = converter.batch_of(piece)
                    count(len(piece.columns[0]))
                    if batch.n_rows:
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

    def batch_of(self, piece: Piece) -> Batch:
        name, locate = self._shard.source.name, piece.locate
        batch = Batch({}, lambda row: f"{name}, {locate(row)}", name)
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
                    faults.append(_missing(column, array, first_row(missing)))
        if faults:
            first = min(faults, key=lambda fault: fault.position)
            raise batch.error(first.position, f"column {first.argument!r}", first.problem)
        if not gaps:
            return batch
        kept = np.flatnonzero(~reduce(np.logical_or, gaps))
        remaining = {column: values[kept] for column, values in batch.values.items()}
        locate_before = batch.locate
        return Batch(remaining, lambda row: locate_before(int(kept[row])), name)


def _missing(column: Column, array: Any, row: int) -> BadValueError:
    cell = as_text(array.slice(row, 1))
    spelled = f" ({shown(cell, 0)})" if cell[0].as_py() else ""
    problem = f"is missing{spelled}; drop_missing=True leaves such rows out"
    return BadValueError(column.name, row, problem)
