"""Tables and Markdown for people, and JSON and CSV for programs."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.errors import InputError
from fastmetrics.files.atomic import replacing
from fastmetrics.inputs.arrays import as_list
from fastmetrics.results.printing import Grid, cell_text, exact_text
from fastmetrics.results.results import Results

_FORMULA_SIGNS = ("=", "+", "-", "@")
_ENDINGS = {".json": "json", ".csv": "csv", ".md": "markdown"}
_FOR_PEOPLE = ("table", "markdown")
# Letters, digits and these are only text in Markdown. A _ is too, between letters.
_PLAIN_IN_MARKDOWN = re.compile(r"(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ,%/=+-]|(?<=\d)[.:](?=\d))*")
_RESULT_FIELDS = ("model", "baseline", "group", "metric", "value", "n", "low", "high", "pvalue")

Columns = Mapping[str, Any]


class Exact(float):
    """A number that is shown with all its digits, as a threshold must be."""


def _text(value: Any) -> str:
    return exact_text(value) if isinstance(value, Exact) else cell_text(value)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, tuple):
        return [_strict(x) for x in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _written(column: Any, write_one: Callable[[Any], str]) -> list[str]:
    """Each value of a column as text. A name that fills many rows is written only once."""
    values = as_list(column)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf" and np.isfinite(column).all():
        return list(map(repr, values))
    distinct = dict(zip(map(id, values), values, strict=True))
    texts = {key: write_one(value) for key, value in distinct.items()}
    return list(map(texts.__getitem__, map(id, values)))


def _as_json(columns: Columns) -> str:
    encode = json.JSONEncoder(allow_nan=False, default=str).encode
    fields = ", ".join(encode(str(name)).replace("%", "%%") + ": %s" for name in columns)
    cells = (_written(column, lambda x: encode(_strict(x))) for column in columns.values())
    return "[\n" + ",\n".join(map(f"  {{{fields}}}".__mod__, zip(*cells, strict=True))) + "\n]\n"


def _csv_cell(value: Any) -> str:
    if value is None or isinstance(value, int | float):
        return "" if value is None or value != value else str(value)
    if isinstance(value, tuple):  # several keys, which plain commas could run together
        value = json.dumps(_strict(value), default=str, ensure_ascii=False)
    text = cell_text(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text


def _as_csv(columns: Columns) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(zip(*(_written(x, _csv_cell) for x in columns.values()), strict=True))
    return text.getvalue()


def _as_table(columns: Columns) -> str:
    return Grid.of(columns, sys.maxsize, text_of=_text).as_text() + "\n"


def _literal(text: str) -> str:
    """Text that Markdown leaves alone. Only a code span also stops links and @mentions."""
    if _PLAIN_IN_MARKDOWN.fullmatch(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " * ("`" in text or text != text.strip() or text.endswith("\\"))
    return fence + gap + text + gap + fence


def _markdown_cell(text: str) -> str:
    # A backslash before a bar would undo the bar's own escape in some renderers.
    return _literal(re.sub(r"\\(?=\|)", r"\\ ", text)).replace("|", "\\|")


def _as_markdown(columns: Columns) -> str:
    grid = Grid.of(columns, sys.maxsize, text_of=_text)
    header, *rows = (list(map(_markdown_cell, row)) for row in grid.rows)
    rule = ["--:" if is_numeric else ":--" for is_numeric in grid.numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


_WRITERS = {"table": _as_table, "markdown": _as_markdown, "json": _as_json, "csv": _as_csv}
FORMATS = tuple(_WRITERS)


def check_writable(path: str, inputs: Iterable[str]) -> None:
    """Before any work is done."""
    folder = Path(path).resolve().parent
    if not path or os.path.isdir(path):
        raise InputError(f"--output must name a file, not the folder {path or '.'}")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise InputError(f"cannot write {path}: the folder {folder} {problem}")
    if os.path.exists(path) and any(os.path.samefile(path, x) for x in inputs):
        raise InputError(f"--output {path} is one of the files to read; choose another name")


def _format_of(given: Namespace) -> str:
    return given.format or _ENDINGS.get(Path(given.output or "").suffix.lower(), "table")


def is_for_people(given: Namespace) -> bool:
    return _format_of(given) in _FOR_PEOPLE


def write(tables: Sequence[Columns], given: Namespace, failures: Sequence[str] = ()) -> None:
    """To --output or standard output. Markdown is read on its own, so it lists `failures`."""
    form = _format_of(given)
    text = "\n".join(map(_WRITERS[form], tables))
    if form == "markdown" and failures:
        text += "\n" + "".join(f"- **Failed:** {_literal(cell_text(x))}\n" for x in failures)
    if given.output in (None, "-"):
        if form != "table" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # in any locale
        show(text)
        return
    with replacing(given.output) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_results(
    results: Results, given: Namespace, failures: Sequence[str], baseline: str | None = None
) -> None:
    """People get each key under its own name. Programs get the same fields whatever the keys."""
    columns: dict[str, Any] = dict(results.wide().columns() if given.wide else results.columns())
    if not given.wide and is_for_people(given):
        if results.group_keys is None or "group" not in results.group_keys.names:
            del columns["group"]
        for name in ("standard_error", "n_undefined", "method"):
            columns.pop(name, None)
        columns["n"] = columns.pop("n")  # after the interval
    elif not given.wide:
        columns["baseline"] = baseline and [baseline] * len(columns["n"])
        columns = {x: columns[x] for x in _RESULT_FIELDS if columns.get(x) is not None}
    if is_for_people(given) and len(given.pred) == 1:
        del columns["model"]
    write([columns], given, failures)


def show(text: str) -> None:
    with suppress(BrokenPipeError):  # the reader, such as `head`, has all that it wants
        print(text, end="", flush=True)
