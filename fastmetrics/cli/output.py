"""Tables for people, and JSON and CSV for programs."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastmetrics.files.atomic import replacing
from fastmetrics.results.tables import Table, Tabular, as_list, cell_text

_FORMULA_SIGNS = ("=", "+", "-", "@")


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, tuple):
        return [_strict(x) for x in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_json(table: Tabular) -> str:
    encode = json.JSONEncoder(allow_nan=False, default=str).encode
    rows = (encode({k: _strict(x) for k, x in row.items()}) for row in table.to_records())
    return "[\n" + ",\n".join("  " + row for row in rows) + "\n]\n"


def _csv_cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return None if value != value else value
    if isinstance(value, tuple):  # several keys, which plain commas could run together
        value = json.dumps(_strict(value), default=str, ensure_ascii=False)
    text = cell_text(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text


def _as_csv(table: Tabular) -> str:
    text, columns = io.StringIO(), table.columns()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(map(_csv_cell, as_list(x)) for x in columns.values()), strict=True))
    return text.getvalue()


def _as_table(table: Tabular) -> str:
    return repr(Table(table.columns(), max_printed_rows=sys.maxsize)) + "\n"


def check_writable(path: str, inputs: Iterable[str]) -> None:
    """Before any work is done."""
    folder = Path(path).resolve().parent
    if not path or os.path.isdir(path):
        raise ValueError(f"--output must name a file, not the folder {path or '.'}")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise ValueError(f"cannot write {path}: the folder {folder} {problem}")
    if os.path.exists(path) and any(os.path.samefile(path, x) for x in inputs):
        raise ValueError(f"--output {path} is one of the files to read; choose another name")


class Destination:
    def __init__(self, path: str | None, form: str | None, inputs: Sequence[str] = ()) -> None:
        self._path = None if path == "-" else path
        if self._path is not None:
            check_writable(self._path, inputs)
        ending = Path(self._path or "").suffix[1:].lower()
        self._form = form or (ending if ending in ("json", "csv") else "table")
        self.is_for_people = self._form == "table"

    def write(self, *tables: Tabular) -> None:
        formatted = {"table": _as_table, "json": _as_json, "csv": _as_csv}[self._form]
        text = "\n".join(map(formatted, tables))
        if self._path is None:
            show(text)
            return
        with replacing(self._path) as file:
            file.write(text.encode())


def show(text: str) -> None:
    with suppress(BrokenPipeError):  # the reader, such as `head`, has all that it wants
        print(text, end="", flush=True)
