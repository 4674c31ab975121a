"""A file or pipe as something that can be opened again and again, and what format it is in."""

from __future__ import annotations

import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TextIO

import pyarrow as pa

from fastmetrics.config import thread_count
from fastmetrics.errors import InputError, arg

# Contents decide the format, as standard input has no name and shards often have no extension.
# Where a header could start with the same letters, as ORCID does, the pattern asks for more.
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"BZh[1-9](1AY|\x17)": "bz2",
    rb"\x04\x22\x4d\x18": "lz4",
}
_FORMATS = {
    rb"PAR1[^ -~\t\r\n]": "parquet",
    rb"ARROW1\0": "arrow",
    rb"\xff{4}": "arrow stream",
    rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?((#|//|```)[^\n]*\n)*[\s\0]*\{[\s\0]*["}]': "json",
}
_CONVERT, _UNPACK = "save it as CSV or Parquet", "unpack it first"
_FOREIGN = {
    rb"PK\x03\x04": f"a workbook or a zip archive; {_CONVERT}, or unpack it",
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook; {_CONVERT}",
    rb"FEA1\0": f"in version 1 of Feather; {_CONVERT}",
    rb"ORC.*[\0-\x08]": f"an ORC file; {_CONVERT}",
    rb"Obj\x01": f"an Avro file; {_CONVERT}",
    rb"\x89HDF": f"an HDF5 file; {_CONVERT}",
    rb"\x93NUMPY": f"a NumPy array, which has no column names; {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a pickle; {_CONVERT}",
    rb"(RDX\d\n)?X\n\0": f"an R data file; {_CONVERT}",
    rb"SQLite format|.{8}DUCK.\0": f"a database; export the table and {_CONVERT}",
    rb"(\xef\xbb\xbf)?\s*\[\s*\{": "one JSON array; save it as JSON Lines, an object to a line",
    rb"\xfd7zXZ": f"compressed with xz; {_UNPACK}, or use gzip, Zstandard, bzip2 or LZ4",
    rb"\xff\x06\0\0sNaPpY": f"compressed with Snappy; {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a": f"a 7z or RAR archive; {_UNPACK}",
    rb".{257}ustar[ \0]": f"a tar archive; {_UNPACK}",
}
_BYTES_LOOKED_AT = 512
SMALL_BYTES = 1 << 20  # less is read sooner than threads can start


class FileError(InputError):
    """Something is wrong in a file. The message says where."""


class EmptyFileError(FileError):
    """A file has not even a header. Beside other files, it is a shard with no rows."""


class Source(NamedTuple):
    name: str  # for messages
    path: str
    encoding: str
    format: str = "text"
    compression: str | None = None
    size: int = 0  # in bytes, as stored

    @property
    def uses_threads(self) -> bool:
        return self.size >= SMALL_BYTES and thread_count() > 1

    def open(self) -> Any:
        file = pa.OSFile(os.fsencode(self.path))
        return pa.input_stream(file, self.compression) if self.compression else file

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name to a failure to read it."""
        try:
            yield
        except UnicodeError:
            raise self.not_text() from None
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            number = getattr(error, "errno", None)
            if number:
                raise type(error)(f"cannot read {self.name}: {os.strerror(number)}") from error
            cause = " ".join(str(error).split())
            raise FileError(f"{self.name} is damaged or cut short: {cause}") from error

    @contextmanager
    def text(self, skipped_lines: int = 0) -> Iterator[TextIO]:
        with self.blamed(), self.open() as file:
            text = io.TextIOWrapper(file, self.encoding)
            next(islice(text, skipped_lines, skipped_lines), None)
            yield text

    def not_text(self) -> FileError:
        return FileError(
            f"{self.name} is not Parquet, Arrow or {self.encoding} text",
            f"if it is text, name its encoding with {arg('encoding=')}, such as cp1252 or utf-16",
        )


class Copies:
    """Temporary files for what cannot be read twice. `cleanup` removes them."""

    def __init__(self, cleanup: ExitStack, temp_dir: Any) -> None:
        self._cleanup, self._temp_dir = cleanup, temp_dir
        self._paths: dict[str, str] = {}

    def of(self, name: str, opened: Callable[[], Any]) -> str:
        """The path of a copy of the stream that `opened` gives, made only the first time."""
        import tempfile

        if name not in self._paths:
            made = tempfile.TemporaryDirectory(prefix="fastmetrics-", dir=self._temp_dir)
            path = os.path.join(self._cleanup.enter_context(made), "input")
            with opened() as stream, open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy, 1 << 20)
            self._paths[name] = path
        return self._paths[name]


def _start_of(source: Source) -> bytes:
    with source.open() if source.compression else open(source.path, "rb", 0) as file:
        start = file.read(_BYTES_LOOKED_AT)
    if not start:
        raise EmptyFileError(f"{source.name} is empty")
    return start


def _looked_up(table: dict[bytes, str], start: bytes) -> str | None:
    return next((kind for magic, kind in table.items() if re.match(magic, start, re.DOTALL)), None)


def source_of(path: str, encoding: str, copies: Copies) -> Source:
    source = Source("standard input" if path == "-" else path, path, encoding)
    if path == "-":
        if sys.stdin is None:
            raise FileError("standard input is closed")
        source = source._replace(path=copies.of(path, lambda: nullcontext(sys.stdin.buffer)))
    elif not os.path.isfile(path):
        source = source._replace(path=copies.of(path, partial(open, path, "rb")))
    with source.blamed():
        start = _start_of(source)
        if compression := _looked_up(_COMPRESSIONS, start):
            source = source._replace(compression=compression)
            start = _start_of(source)
        kind = _looked_up(_FORMATS, start)
        if kind is None and (foreign := _looked_up(_FOREIGN, start)):
            raise FileError(f"{source.name} is {foreign}")
        if compression and kind in ("parquet", "arrow"):  # these are read from the end
            source = source._replace(path=copies.of(source.path, source.open), compression=None)
    return source._replace(format=kind or "text", size=os.path.getsize(source.path))
