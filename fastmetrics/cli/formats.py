"""Columns as text: tables and Markdown for people, and JSON and CSV for programs.

There may be millions of rows, so each step takes a whole column where its values are of one type.
"""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from typing import Any

import numpy as np

from fastmetrics.inputs.arrays import as_list
from fastmetrics.results.printing import Grid, cell_text, exact_text, written

_ROWS_AT_A_TIME = 1 << 14
_FORMULA_SIGNS = ("=", "+", "-", "@")
# In a column's cells, each after a comma: what `_csv_cell` would change, but for commas.
_SPECIAL_IN_CSV = re.compile(r",[ =+@-]")
# Letters, digits and these are only text in Markdown. A _ is too, between letters.
_PLAIN_IN_MARKDOWN = re.compile(
    r"(?:[^\W_]++|(?<=[^\W_])_(?=[^\W_])|[ ,%/=+-]|(?<=\d)[.:](?=\d))*+"
)
_ASCII = json.JSONEncoder(allow_nan=False, default=str)
_UNICODE = json.JSONEncoder(allow_nan=False, default=str, ensure_ascii=False)

Columns = Mapping[str, Any]


class Exact(float):
    """A number that is shown with all its digits, as a threshold must be."""


def _text(value: Any) -> str:
    return exact_text(value) if isinstance(value, Exact) else cell_text(value)


def _in_turn(columns: Columns, texts_of: Callable[[Any], list[str]]) -> Iterator[Iterator[Any]]:
    """The rows as tuples of text, some at a time."""
    for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_A_TIME):
        parts = (column[start : start + _ROWS_AT_A_TIME] for column in columns.values())
        yield zip(*map(texts_of, parts), strict=True)


def _numerals(column: Any, write_other: Callable[[float], str]) -> list[str] | None:
    """An array's numbers with all their digits, or None for any other column."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
        return None
    if column.dtype.kind != "f":
        return list(map(repr, column.tolist()))
    if len(column) < _ROWS_AT_A_TIME:
        texts, others = list(map(repr, column.tolist())), ~np.isfinite(column)
    else:
        from fastmetrics.files.buffers import array_of

        # Arrow is four times quicker, and writes fractions of this size as Python does.
        column = np.ascontiguousarray(column, np.float64)
        texts = array_of(column).cast("string").to_pylist()
        others = ~((abs(column) >= 1e-4) & (abs(column) < 1e9) & (column != np.trunc(column)))
    for k, value in zip(np.flatnonzero(others).tolist(), column[others].tolist(), strict=True):
        texts[k] = repr(value) if math.isfinite(value) else write_other(value)
    return texts


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json_cells(column: Any, encoder: json.JSONEncoder = _ASCII) -> list[str]:
    if numerals := _numerals(column, lambda _: "null"):
        return numerals
    values = as_list(column)
    kinds = set(map(type, values))
    if kinds == {tuple} and len(set(map(len, values))) == 1 and values[0]:
        parts = (_json_cells(part, encoder) for part in zip(*values, strict=True))
        return [f"[{x}]" for x in map(", ".join, zip(*parts, strict=True))]
    if kinds <= {str, date, datetime}:
        return written(list(map(str, values)), encoder.encode)

    def cell(value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(cell, value))}]"
        return encoder.encode(_strict(value))

    return list(map(str, values)) if kinds == {int} else written(values, cell)


def _as_json(columns: Columns) -> str:
    fields = ", ".join(_ASCII.encode(str(name)).replace("%", "%%") + ": %s" for name in columns)
    parts = (",\n".join(map(f"  {{{fields}}}".__mod__, x)) for x in _in_turn(columns, _json_cells))
    return "[\n" + ",\n".join(parts) + "\n]\n"


def _csv_cell(value: Any) -> str:
    if value is None or isinstance(value, int | float):
        return "" if value is None or value != value else str(value)
    # Plain commas could run several keys together.
    text = cell_text(_json_cells([value], _UNICODE)[0] if isinstance(value, tuple) else value)
    text = "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text


def _csv_cells(column: Any) -> list[str]:
    if numerals := _numerals(column, _csv_cell):
        return numerals
    values = as_list(column)
    kinds = set(map(type, values))
    if kinds == {tuple}:
        values = _json_cells(values, _UNICODE)
    elif kinds <= {str, date, datetime}:
        values = values if kinds == {str} else list(map(str, values))
        text = "," + ",".join(values)
        is_plain = text.isprintable() and '"' not in text and text.count(",") == len(values)
        if is_plain and not _SPECIAL_IN_CSV.search(text):
            return values
    return written(values, _csv_cell)


def _as_csv(columns: Columns) -> str:
    parts = ("\n".join(map(",".join, rows)) for rows in _in_turn(columns, _csv_cells))
    return "\n".join([",".join(map(_csv_cell, columns)), *parts, ""])


def _as_table(columns: Columns) -> str:
    return Grid.of(columns, sys.maxsize, text_of=_text).as_text() + "\n"


def literal(text: str) -> str:
    """Text that Markdown leaves alone. Only a code span also stops links and @mentions."""
    if _PLAIN_IN_MARKDOWN.fullmatch(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " * ("`" in text or text != text.strip() or text.endswith("\\"))
    return fence + gap + text + gap + fence


def _markdown_cell(text: str) -> str:
    # A backslash before a bar would undo the bar's own escape in some renderers.
    return literal(re.sub(r"\\(?=\|)", r"\\ ", text)).replace("|", "\\|")


def _markdown_cells(texts: list[str], are_numbers: bool) -> list[str]:
    header, *cells = texts
    is_plain = are_numbers or _PLAIN_IN_MARKDOWN.fullmatch(" ".join(cells))
    rule = "--:" if are_numbers else ":--"
    return [_markdown_cell(header), rule, *(cells if is_plain else written(cells, _markdown_cell))]


def _as_markdown(columns: Columns) -> str:
    grid = Grid.of(columns, sys.maxsize, text_of=_text)
    rows = zip(*map(_markdown_cells, grid.columns, grid.numeric), strict=True)
    return "| " + " |\n| ".join(map(" | ".join, rows)) + " |\n"


WRITERS = {"table": _as_table, "markdown": _as_markdown, "json": _as_json, "csv": _as_csv}
