"""Users' names for models, classes and groups, made fit to show."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics.results.tables import cell_text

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
