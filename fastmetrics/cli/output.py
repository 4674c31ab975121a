"""Where a command's tables go, and which of their columns."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastmetrics.cli.formats import WRITERS, Columns, literal
from fastmetrics.errors import InputError
from fastmetrics.files.atomic import replacing
from fastmetrics.results.printing import cell_text
from fastmetrics.results.results import Results

_ENDINGS = {".json": "json", ".csv": "csv", ".md": "markdown"}
_FOR_PEOPLE = ("table", "markdown")
_RESULT_FIELDS = ("model", "baseline", "group", "metric", "value", "n", "low", "high", "pvalue")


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
    text = "\n".join(map(WRITERS[form], tables))
    if form == "markdown" and failures:
        text += "\n" + "".join(f"- **Failed:** {literal(cell_text(x))}\n" for x in failures)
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
