"""`Files`: some files and how to read them. It can be imported without PyArrow."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.errors import invalid_parameter, require
from fastmetrics.inputs import options
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.task import Choices
from fastmetrics.typing import Path, Paths

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions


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


def check_folder(temp_dir: Any) -> None:
    if temp_dir is not None and not os.path.isdir(temp_dir):
        raise invalid_parameter("temp_dir", str(temp_dir), "a folder that exists")


@dataclass(frozen=True)
class Files:
    """Stands for paths wherever `data=` is taken. The options are those of `evaluate_files`."""

    paths: Paths
    encoding: str = "utf-8"
    decimal: str | None = None
    text_labels: bool = False
    memory_limit: int | str = "1GB"
    temp_dir: Path | None = None
    progress: bool | None = None

    @contextmanager
    def opened(self, names: Inputs, choices: Choices, drop_missing: bool) -> Iterator[Predictions]:
        require("pyarrow", "reading files")
        from fastmetrics.files.predictions import Predictions, names_in
        from fastmetrics.files.reader import Reader

        check_folder(self.temp_dir)
        with Reader(
            self.paths,
            names_in(names),
            encoding=self.encoding,
            decimal=self.decimal,
            drop_missing=drop_missing,
            memory_limit=bytes_in(self.memory_limit),
            temp_dir=self.temp_dir,
            progress=self.progress,
        ) as reader:
            yield Predictions.named(
                reader, names, choices, options.flag("text_labels", self.text_labels)
            )


def as_files(data: Any) -> Files:
    if not isinstance(data, Files | str | os.PathLike | Iterable) or hasattr(data, "dtype"):
        raise invalid_parameter("data", type(data).__name__, "a frame, a dict of columns or paths")
    return data if isinstance(data, Files) else Files(data)
