"""From paths, patterns, folders and pipes to files that can be opened again and again."""

from __future__ import annotations

import glob
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fastmetrics.errors import invalid_parameter

# Contents decide the format, as standard input has no name and shards often have no extension.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bz2"}
_FORMATS = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow stream"}
_FOREIGN = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"FEA1": "in version 1 of Feather",
}


class FileError(ValueError):
    """Something is wrong in a file. The message says where."""


class Source(NamedTuple):
    name: str  # for messages
    path: str
    format: str = "text"
    compression: str | None = None

    def open(self) -> Any:
        file = pa.OSFile(os.fsencode(self.path))
        return pa.CompressedInputStream(file, self.compression) if self.compression else file

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name to a failure to read it."""
        try:
            yield
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            number = getattr(error, "errno", None)
            if number:
                raise type(error)(f"cannot read {self.name}: {os.strerror(number)}") from error
            cause = " ".join(str(error).split())
            raise FileError(f"{self.name} is damaged or cut short: {cause}") from error


def _matches(path: str) -> list[str]:
    """A name that exists is never taken for a pattern."""
    if path == "-":
        return [path]
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        # Spark and the like leave _SUCCESS and .crc files beside their shards.
        found = [
            str(file)
            for file in sorted(Path(path).rglob("*"))
            if file.is_file() and not any(x[0] in "._" for x in file.relative_to(path).parts)
        ]
        if not found:
            raise FileNotFoundError(f"the folder {path} holds no files")
        return found
    if os.path.exists(path):
        return [path]
    if not any(sign in path for sign in "*?["):
        raise FileNotFoundError(f"there is no file {path}")
    found = sorted(glob.glob(path, recursive=True))
    if not found:
        raise FileNotFoundError(f"no file matches {path}")
    if "**" in path:  # it has been into the folders already
        return [file for file in found if not os.path.isdir(file)]
    return [file for match in found for file in _matches(match)]


def expanded(paths: Any) -> list[str]:
    """Every file named, in order. A file named twice is refused: its rows would count double."""
    single = isinstance(paths, str | bytes) or not isinstance(paths, Iterable)
    found: dict[Any, str] = {}
    for given in [paths] if single else paths:
        if not isinstance(given, str | os.PathLike) or not os.fspath(given):
            raise invalid_parameter("paths", given, "a path, a pattern or a list of them")
        for path in _matches(os.fspath(given)):
            status = None if path == "-" else os.stat(path)
            identity = status and (status.st_dev, status.st_ino or os.path.realpath(path))
            if identity in found:
                also = "" if found[identity] == path else f", once as {found[identity]}"
                raise ValueError(f"{path} is listed twice{also}; its rows would count double")
            found[identity] = path
    if not found:
        raise ValueError("there are no files to read")
    return list(found.values())


def _copied(stream: Any, cleanup: ExitStack, temp_dir: Any) -> str:
    import tempfile

    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fastmetrics-", dir=temp_dir))
    with open(os.path.join(folder, "input"), "wb") as copy:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return copy.name


def _looked_up(table: dict[bytes, str], source: Source) -> str | None:
    with source.open() as file:
        start = file.read(8)
    if not start:
        raise FileError(f"{source.name} is empty")
    return next((kind for magic, kind in table.items() if start.startswith(magic)), None)


def source_of(path: str, cleanup: ExitStack, temp_dir: Any = None) -> Source:
    """What cannot be read twice is first copied to a temporary file, which `cleanup` removes."""
    source = Source("standard input" if path == "-" else path, path)
    if path == "-":
        if sys.stdin is None:
            raise FileError("standard input is closed")
        source = source._replace(path=_copied(sys.stdin.buffer, cleanup, temp_dir))
    elif not os.path.isfile(path):
        with open(path, "rb") as pipe:
            source = source._replace(path=_copied(pipe, cleanup, temp_dir))
    with source.blamed():
        source = source._replace(compression=_looked_up(_COMPRESSIONS, source))
        kind = _looked_up(_FORMATS | _FOREIGN, source) or "text"
        if kind in _FOREIGN.values():
            raise FileError(f"{source.name} is {kind}; save it as CSV or Parquet")
        if source.compression and kind in ("parquet", "arrow"):  # these are read from the end
            with source.open() as file:
                source = Source(source.name, _copied(file, cleanup, temp_dir))
    return source._replace(format=kind)
