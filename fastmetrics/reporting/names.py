"""Users' names for models, classes and groups, made fit to show."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastmetrics.results.printing import cell_text

LONGEST = 60


def shown(name: Any, longest: int = LONGEST) -> str:
    """Printable text of bounded length. The middle goes, since names often differ at the end."""
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    if isinstance(name, float):
        name = repr(name).removesuffix(".0")  # as a name, every digit counts
    text = cell_text(name)
    if len(text) > longest:
        tail = longest // 3
        text = f"{text[: longest - tail - 1]}…{text[-tail:]}"
    return text if text.strip() else "(blank)"


def all_shown(names: Iterable[Any], longest: int = LONGEST) -> list[str]:
    """As `shown`, numbering any that would read the same."""
    texts: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        text = shown(name, longest)
        while text in texts:
            text += f" ({position})"
        texts[text] = None
    return list(texts)


def model_names(models: Sequence[Any]) -> dict[Any, str]:
    """A model read from the columns `forest_*` is "forest". A lone one, of `p_*`, needs no name."""
    is_pattern = [isinstance(x, str) and x.endswith("*") for x in models]
    if len(models) == 1 and (models[0] is None or is_pattern[0]):
        return {models[0]: "The model"}
    stems = (
        x.rstrip("*_.- ") or x if cut else x for x, cut in zip(models, is_pattern, strict=True)
    )
    return dict(zip(models, all_shown(stems), strict=True))


def segment_names(keys: Sequence[Any], columns: Sequence[Any]) -> list[str]:
    """A bare number says little, so it follows the name of its column: "store 17"."""

    def part(column: Any, value: Any) -> Any:
        if isinstance(value, datetime.datetime) and value.time() == datetime.time():
            return value.date()
        is_bare = isinstance(column, str) and isinstance(value, int | float)
        return f"{column} {shown(value)}" if is_bare else value

    if len(columns) == 1:
        return all_shown(part(columns[0], key) for key in keys)
    return all_shown(tuple(map(part, columns, key)) for key in keys)
