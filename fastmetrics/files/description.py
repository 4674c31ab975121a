"""`Files`: some files and how to read them. It can be imported without PyArrow."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.docstrings import documented_with
from fastmetrics.errors import InputError, arg, invalid_parameter, require
from fastmetrics.inputs import options
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.task import Choices
from fastmetrics.inputs.times import zone_named
from fastmetrics.typing import Path, Paths, Span

if TYPE_CHECKING:
    from fastmetrics.files.reader import Reader
    from fastmetrics.files.scan import Scan
    from fastmetrics.files.sources import Copies

READING_OPTIONS = {
    "paths": 'A file, a folder, a pattern or a list of them. "-" is standard input.',
    "truth_file": "Files that hold the truths, and any other column that `paths` lack.",
    "on": "The column or columns of ids by which `truth_file` is joined.",
    "encoding": "Of text files.",
    "decimal": 'The decimal mark, "." or ",", where text leaves 1,234 in doubt.',
    "text_labels": 'Take labels in text as written, so that "007" is not 7 and "NA" is a class.',
    "time_zone": "The zone in whose calendar periods are cut, in place of the time column's own.",
    "memory_limit": 'Bytes, or text such as "500MB". Scores past it are sorted on disk.',
    "temp_dir": "Where they are sorted. By default, the system's temporary folder.",
}


def bytes_in(memory_limit: Any) -> int:
    """From a number of bytes, or text such as "500MB" or "2 GiB"."""
    size = memory_limit
    if isinstance(size, str):
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", size.strip().lower())
        power = " kmgt".index(match[2] or " ") if match else 0
        size = match and float(match[1]) * (1024 if match[3] else 1000) ** power
    if not isinstance(size, int | float | np.integer) or not 1 <= size < np.inf or size is True:
        raise invalid_parameter("memory_limit", memory_limit, "a size such as 500MB or 2GB")
    return int(size)


@documented_with(READING_OPTIONS)
@dataclass(frozen=True)
class Files:
    """Some files and how to read them. It stands for paths wherever `data=` is taken.

    Inside `with files.kept() as files:`, standard input and other pipes can be read many times.
    """

    paths: Paths
    _: KW_ONLY
    truth_file: Paths | None = None
    on: str | Sequence[str] | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    text_labels: bool = False
    time_zone: str | None = None
    memory_limit: int | str = "1GB"
    temp_dir: Path | None = None
    progress: bool | None = None
    _copies: Copies | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError):
            raise invalid_parameter("encoding", self.encoding, "a name such as cp1252") from None
        options.one_of("decimal", self.decimal, (".", ",", None))
        options.flag("text_labels", self.text_labels)
        bytes_in(self.memory_limit)
        if self.temp_dir is not None and not os.path.isdir(self.temp_dir):
            raise invalid_parameter("temp_dir", str(self.temp_dir), "a folder that exists")
        try:
            _ = self.time_zone is None or zone_named(self.time_zone)
        except (KeyError, ValueError, TypeError, OSError):
            expected = "a name such as Europe/Berlin, UTC or +02:00"
            raise invalid_parameter("time_zone", self.time_zone, expected) from None
        if (self.truth_file is None) != (self.on is None):
            raise InputError(
                f"{arg('truth_file')} and {arg('on')} go together",
                "one names the files of truths, and the other the ids that both sides have",
            )
        if self.on is not None and not (self._ids and all(isinstance(x, str) for x in self._ids)):
            raise invalid_parameter("on", self.on, "a column's name, or several")

    @property
    def _ids(self) -> list[Any]:
        return list(self.on) if isinstance(self.on, list | tuple) else [self.on] * bool(self.on)

    @contextmanager
    def kept(self) -> Iterator[Files]:
        """The same files, of which pipes are copied when first read, and kept until the end."""
        require("pyarrow", "reading files")
        from fastmetrics.files.sources import Copies

        with ExitStack() as cleanup:
            files = replace(self)
            object.__setattr__(files, "_copies", self._copies or Copies(cleanup, self.temp_dir))
            yield files

    def column_names(self, wanted: Sequence[str] = ()) -> list[str]:
        """Those of the first file, and of the first truth file.

        Text may have titles above its header, which is the row that holds the most of `wanted`.
        Partition folders and the fields of structs are left out.
        """
        with self._readers(wanted, drop_missing=False) as readers:
            firsts = (reader.shards[0] for reader in readers)
            return [name for shard in firsts for name in shard.names[: shard.n_plain]]

    @contextmanager
    def _readers(self, wanted: Sequence[str], drop_missing: bool) -> Iterator[list[Reader]]:
        """A reader of `paths`, and then one of any `truth_file`. `wanted` are names of columns."""
        with self.kept() as files, ExitStack() as stack:
            from fastmetrics.files.paths import expanded
            from fastmetrics.files.reader import Reader

            assert files._copies is not None
            sides = {"paths": self.paths} | ({"truth_file": self.truth_file} if self.on else {})
            yield [
                stack.enter_context(
                    Reader(
                        expanded(paths, side),
                        [*wanted, *self._ids],
                        self,
                        files._copies,
                        drop_missing,
                    )
                )
                for side, paths in sides.items()
            ]

    @contextmanager
    def opened(
        self, names: Inputs, choices: Choices, drop_missing: bool, every: Span | None = None
    ) -> Iterator[Scan]:
        """The columns that `names` name, read as `choices`, `drop_missing` and `every` need."""
        columns = names.columns()
        for place, name in columns.items():
            if not isinstance(name, str):
                argument = names.argument_of(place)
                raise invalid_parameter(argument, type(name).__name__, "the name of a column")
        with self._readers(list(columns.values()), drop_missing) as (own, *apart):
            from fastmetrics.files.scan import Scan

            reader: Any = own
            if apart:
                from fastmetrics.files.joining import JoinedReader

                of_truth = [name for place, name in columns.items() if place.role == "truth"]
                reader = JoinedReader(own, apart[0], self._ids, of_truth)
            yield Scan(self, reader, names, choices, every)


def about_n_values(files: Files, names: Sequence[str]) -> float:
    """Roughly how many values the columns `names` hold, if all the files are like the largest."""
    with files.kept() as files:
        from fastmetrics.files.paths import expanded
        from fastmetrics.files.reader import Reader
        from fastmetrics.files.scan import width_of

        sizes = {
            path: 0 if path == "-" else os.path.getsize(path) for path in expanded(files.paths)
        }
        largest = max(sizes, key=sizes.__getitem__)
        assert files._copies is not None
        share = sizes[largest] / sum(sizes.values()) if sizes[largest] else 1
        try:
            (shard,) = Reader([largest], names, files, files._copies, drops=False).shards
            return shard.about_n_rows * width_of(shard, names) / share
        except InputError:  # reading all the columns may settle the doubt, or else will report it
            return 0


def as_files(data: Any) -> Files:
    if not isinstance(data, Files | str | os.PathLike | Iterable) or hasattr(data, "dtype"):
        raise invalid_parameter("data", type(data).__name__, "a frame, a dict of columns or paths")
    return data if isinstance(data, Files) else Files(data)
