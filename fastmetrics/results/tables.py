"""Named columns that print as a table and convert to data frames."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.errors import require

Column: TypeAlias = Array | Sequence[Any]


def as_list(column: Column) -> list[Any]:
    """Python values. Times finer than a microsecond stay NumPy's, as Python has none such."""
    if not isinstance(column, np.ndarray):
        return list(column)
    if column.dtype.kind in "Mm" and np.datetime_data(column.dtype)[0] in ("ns", "ps", "fs", "as"):
        coarse = column.astype(f"{column.dtype.kind}8[us]")
        return coarse.tolist() if (coarse == column).all() else list(column)
    return column.tolist()


def cell_text(value: Any) -> str:
    """A value for people to read, with no character that a terminal would act on."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    text = ", ".join(map(cell_text, value)) if isinstance(value, tuple) else str(value)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def exact_text(number: Any) -> str:
    """Digits that read back as the same number, so that a threshold flags the same rows."""
    if float(number) == number:
        return repr(float(number)).removesuffix(".0")
    return str(int(number)) if int(number) == number else str(number)  # past float64's precision


class Tabular:
    """Printing and conversion for anything that can give its `columns`."""

    max_printed_rows = 60
    exact_columns: tuple[str, ...] = ()  # those that are printed with all their digits

    def columns(self) -> dict[str, Column]:
        raise NotImplementedError

    def to_records(self) -> list[dict[str, Any]]:
        """One dict per row."""
        columns = self.columns()
        rows = zip(*map(as_list, columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        return require("pandas", "to_pandas").DataFrame(self.columns())

    def to_polars(self) -> Any:
        polars = require("polars", "to_polars")

        def converted(column: Column) -> Any:
            if isinstance(column, np.ndarray) and column.dtype.kind != "O":
                return column
            values = as_list(column)
            if values and isinstance(values[0], tuple):  # several keys become a struct
                return [{f"field_{k}": x for k, x in enumerate(key)} for key in values]
            return values

        columns = {name: converted(column) for name, column in self.columns().items()}
        return polars.DataFrame(columns, strict=False)

    def _shown(self) -> tuple[list[list[str]], list[bool], str]:
        """Rows of text under a header, which columns are numbers, and a note on what was cut."""
        texts, numeric, note = [], [], ""
        half = self.max_printed_rows // 4
        for name, column in self.columns().items():
            is_cut = len(column) > self.max_printed_rows
            values = as_list(column[:half]) + as_list(column[-half:]) if is_cut else as_list(column)
            if values and all(value is None for value in values):
                continue
            cells = list(map(exact_text if name in self.exact_columns else cell_text, values))
            if is_cut:
                cells.insert(half, "...")
                note = f"{len(column):,} rows"
            texts.append([cell_text(name), *cells])
            numeric.append(all(isinstance(value, int | float | None) for value in values))
        return [list(row) for row in zip(*texts, strict=True)], numeric, note

    def __repr__(self) -> str:
        rows, numeric, note = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(row, widths, numeric, strict=True)
            ).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, note] if note else lines)

    def _repr_html_(self) -> str:
        (header, *rows), _, note = self._shown()

        def line(tag: str, cells: list[str]) -> str:
            # A dollar sign in an element of its own cannot open notebook maths.
            safe = (html.escape(cell).replace("$", "<span>$</span>") for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in safe) + "</tr>"

        body = "".join(line("td", row) for row in rows)
        table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
        return table + (f"<p>{note}</p>" if note else "")


class Table(Tabular):
    """Index it by column name for an array; iterate over it for one dict per row."""

    def __init__(self, columns: dict[str, Column], max_printed_rows: int = 60) -> None:
        self._columns, self.max_printed_rows = columns, max_printed_rows

    def columns(self) -> dict[str, Column]:
        return self._columns

    def __getitem__(self, name: str) -> Any:
        if name not in self._columns:
            raise KeyError(f"no column {name!r}; there are {', '.join(self._columns)}")
        return self._columns[name]

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_records())
