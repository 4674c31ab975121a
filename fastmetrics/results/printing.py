"""Columns as text for a terminal, and as HTML for a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fastmetrics.inputs.arrays import as_list

_LONGEST_CELL = 100
_SAMPLE = 1024  # values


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


def written(values: list[Any], write_one: Callable[[Any], str]) -> list[str]:
    """Each value as text. A name that fills many rows is written only once."""
    if len(set(map(id, values[:_SAMPLE]))) > _SAMPLE // 2:
        return list(map(write_one, values))
    distinct = dict(zip(map(id, values), values, strict=True))
    texts = {key: write_one(value) for key, value in distinct.items()}
    return list(map(texts.__getitem__, map(id, values)))


def _shortened(text: str) -> str:
    """Every row is padded to a column's longest cell, so one long key must not set the width."""
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[: half - 3]}...{text[-half:]}"


class Grid(NamedTuple):
    """Columns of text, each under its header; which are numbers; and a note on what was cut."""

    columns: list[list[str]]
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
            if (kinds := set(map(type, values))) == {type(None)}:
                continue
            if name in exact:
                cells = list(map(exact_text, values))
            elif kinds == {int} or (kinds == {str} and "".join(values).isprintable()):
                cells = list(map(str, values))
            else:
                cells = written(values, text_of)
            if is_cut:
                cells.insert(half, "...")
                note = f"{len(column):,} rows"
            cells.insert(0, cell_text(name))
            is_long = max(map(len, cells)) > _LONGEST_CELL
            texts.append(list(map(_shortened, cells)) if is_long else cells)
            numeric.append(all(issubclass(kind, int | float | None) for kind in kinds))
        return cls(texts, numeric, note)

    def as_text(self) -> str:
        pattern = "  ".join(
            f"%{'' if right else '-'}{max(map(len, column))}s"
            for column, right in zip(self.columns, self.numeric, strict=True)
        )
        lines = map(str.rstrip, map(pattern.__mod__, zip(*self.columns, strict=True)))
        return "\n".join([*lines, self.note] if self.note else lines)

    def as_html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            # A dollar sign in an element of its own cannot open notebook maths.
            safe = (html.escape(cell).replace("$", "<span>$</span>") for cell in cells)
            sides = ("right" if right else "left" for right in self.numeric)
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{side}">{cell}</{tag}>'
                    for cell, side in zip(safe, sides, strict=True)
                )
            )

        header, *rows = zip(*self.columns, strict=True)
        body = "".join(line("td", row) for row in rows)
        table = f"<thead>{line('th', header)}</thead><tbody>{body}</tbody>"
        note = f"<p>{self.note}</p>" if self.note else ""
        return f'<table style="font-variant-numeric:tabular-nums">{table}</table>{note}'
