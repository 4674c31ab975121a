"""Parquet and Arrow files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from fastmetrics.files.buffers import PeriodType, is_text
from fastmetrics.files.shard import Piece, Shard, column_at, paths_in
from fastmetrics.files.sources import Source

# Without a buffer size Parquet reads a row group whole, however large that is.
_BUFFER_BYTES = 1 << 20


def _row(start: int, row: int) -> str:
    return f"row {start + row + 1}"


def _type_of(field: Any) -> Any:
    """Periods look like integers to Arrow, unless pandas happens to have told it of them."""
    kind, notes = field.type, field.metadata or {}
    if getattr(kind, "extension_name", None) == "pandas.period":
        return PeriodType(kind.freq)
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return PeriodType(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    return kind


class _Columnar(Shard):
    def __init__(self, source: Source) -> None:
        self.source = source
        with source.blamed(), source.open() as file:
            schema = self._schema(file)
        fields = paths_in(schema)
        self._paths = [path for path, _ in fields]
        names = [".".join(path) for path in self._paths]
        super().__init__(source, names, [_type_of(field) for _, field in fields], len(schema))

    def _schema(self, file: Any) -> Any:
        raise NotImplementedError

    def _batches(self, file: Any, places: list[int], n_rows: int) -> Iterator[Any]:
        raise NotImplementedError

    def _column(self, batch: Any, place: int) -> Any:
        array, kind = column_at(batch, self._paths[place]), self.types[place]
        if isinstance(kind, PeriodType):
            return kind.wrap_array(getattr(array, "storage", array))
        return array

    def _pieces(self, places: Sequence[int], n_rows: int) -> Iterator[Piece]:
        start, outer = 0, sorted({self.names.index(self._paths[k][0]) for k in places})
        with self.source.blamed(), self.source.open() as file:
            for batch in self._batches(file, outer, n_rows):
                for offset in range(0, len(batch), n_rows):
                    rows = batch.slice(offset, n_rows)
                    columns = [self._column(rows, k) for k in places]
                    yield Piece(columns, partial(_row, start + offset))
                start += len(batch)


def _stored_as_codes(metadata: Any, names: set[str]) -> set[str]:
    """These text columns repeat few values. Reading any other as a dictionary would be slow."""
    if not names or not metadata.num_row_groups:
        return set()
    group = metadata.row_group(0)
    return {
        x.path_in_schema
        for x in map(group.column, range(group.num_columns))
        # Plain text takes four bytes for each length alone.
        if x.path_in_schema in names and x.total_uncompressed_size < 4 * x.num_values
    }


class Parquet(_Columnar):
    def _schema(self, file: Any) -> Any:
        from pyarrow.parquet import ParquetFile

        opened = ParquetFile(file, pre_buffer=False)
        metadata, schema = opened.metadata, opened.schema_arrow
        self.n_rows = metadata.num_rows
        self._coded = _stored_as_codes(metadata, {x.name for x in schema if is_text(x.type)})
        return schema

    def _batches(self, file: Any, places: list[int], n_rows: int) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        names = [self.names[k] for k in places]
        opened = ParquetFile(
            file,
            read_dictionary=[name for name in names if name in self._coded],
            buffer_size=_BUFFER_BYTES if self.source.size > _BUFFER_BYTES else 0,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        return opened.iter_batches(n_rows, columns=names, use_threads=self.source.uses_threads)


class Arrow(_Columnar):
    def _opened(self, file: Any, places: list[int] | None = None) -> Any:
        options = pa.ipc.IpcReadOptions(
            included_fields=places, use_threads=self.source.uses_threads
        )
        opener = pa.ipc.open_file if self.source.format == "arrow" else pa.ipc.open_stream
        return opener(file, options=options)

    def _schema(self, file: Any) -> Any:
        return self._opened(file).schema

    def _batches(self, file: Any, places: list[int], n_rows: int) -> Iterator[Any]:
        opened = batches = self._opened(file, places)
        if self.source.format == "arrow":
            batches = map(opened.get_batch, range(opened.num_record_batches))
        for batch in batches:
            batch.validate(full=True)  # the format has no checksums, and its buffers are trusted
            yield batch
