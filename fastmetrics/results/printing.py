"""Columns as text for a terminal, and as HTML for a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from fastmetrics.inputs.arrays import as_list

_LONGEST_CELL = 100


def cell_text(value: Any) -> str:
    """A value for people to read, with no character that a terminal would act on."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    text = ", ".join(map(cell_text, value)) if isinstance(value, tuple) else str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def brief_text(value: Any) -> str:
    """As `cell_text`, with about four digits."""
    if not isinstance(value, float):
        return cell_text(value)
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    text = f"{value:.4g}"
    return cell_text(value) if text in ("1", "-1") else text  # nearly perfect is not perfect


def exact_text(number: Any) -> str:
    """Digits that read back as the same number, so that a threshold flags the same rows."""
    if float(number) == number:
        return repr(float(number)).removesuffix(".0")
    return str(int(number)) if int(number) == number else str(number)  # past float64's precision


def _shortened(text: str) -> str:
    """Every row is padded to a column's longest cell, so one long key must not set the width."""
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[: half - 3]}...{text[-half:]}"


class Grid(NamedTuple):
    """Rows of text under a header, which columns are numbers, and a note on what was cut."""

    rows: list[list[str]]
    numeric: list[bool]
    note: str

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Any],
        most_rows: int,
        exact: Collection[str] = (),
        text_of: Callable[[Any], str] = cell_text,
    ) -> Grid:
        """Columns that are all None are left out. Those in `exact` keep every digit."""
        texts, numeric, note, half = [], [], "", most_rows // 4
        for name, column in columns.items():
            is_cut = len(column) > most_rows
            values = as_list(column[:half]) + as_list(column[-half:]) if is_cut else as_list(column)
            if values and all(value is None for value in values):
                continue
            cells = list(map(exact_text if name in exact else text_of, values))
            if is_cut:
                cells.insert(half, "...")
                note = f"{len(column):,} rows"
            texts.append(list(map(_shortened, [cell_text(name), *cells])))
            numeric.append(all(isinstance(value, int | float | None) for value in values))
        return cls([list(row) for row in zip(*texts, strict=True)], numeric, note)

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if right else cell.ljust(width)
                for cell, width, right in zip(row, widths, self.numeric, strict=True)
            ).rstrip()
            for row in self.rows
        ]
        return "\n".join([*lines, self.note] if self.note else lines)

    def as_html(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            # A dollar sign in an element of its own cannot open notebook maths.
            safe = (html.escape(cell).replace("$", "<span>$</span>") for cell in cells)
            sides = ("right" if right else "left" for right in self.numeric)
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{side}">{cell}</{tag}>'
                    for cell, side in zip(safe, sides, strict=True)
                )
            )

        header, *rows = self.rows
        body = "".join(line("td", row) for row in rows)
        table = f"<thead>{line('th', header)}</thead><tbody>{body}</tbody>"
        note = f"<p>{self.note}</p>" if self.note else ""
        return f'<table style="font-variant-numeric:tabular-nums">{table}</table>{note}'
