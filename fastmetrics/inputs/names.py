"""Arguments as names of columns, for calls that are given `data`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Position, Several
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.record import ROLES, Inputs

NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def _is_list(given: Any, of: Any) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(isinstance(x, of) for x in given)


def _one_or_several(given: Any, argument: str) -> Any:
    if not _is_list(given, str):
        return given
    if len(set(given)) < len(given):
        raise InputError(f"the columns of {arg(argument)} must differ, but are {listed(given)}")
    return given[0] if len(given) == 1 else Several({name: name for name in given})


def _models(y_pred: Any) -> Any:
    """A list names a model for each item. An item that is itself a list has a column per class."""
    if isinstance(y_pred, Mapping):
        return {model: _one_or_several(x, "y_pred") for model, x in y_pred.items()}
    if not _is_list(y_pred, str | list | tuple):
        return y_pred
    each = [[x] if isinstance(x, str) else x for x in y_pred]
    if not all(_is_list(names, str) for names in each):
        return y_pred
    models = {",".join(names): _one_or_several(names, "y_pred") for names in each}
    if len(models) < len(each):
        raise InputError(f"{arg('y_pred')} names the same column twice")
    return models.popitem()[1] if len(each) == 1 and len(each[0]) > 1 else models


def _keys(by: Any) -> Any:
    if isinstance(by, str):
        return {by: by}
    if isinstance(by, list | tuple) and any(isinstance(x, str) for x in by):
        return {x if isinstance(x, str) else Position(k): x for k, x in enumerate(by)}
    return by


def named(
    y_true: Any, y_pred: Any, sample_weight: Any = None, by: Any = None, **more: Any
) -> Inputs:
    """As `Inputs.of`, where a string names a column and a list of them names several."""
    for role in more.keys() & ROLES.keys():
        more[role] = _one_or_several(more[role], role)
    if isinstance(more.get("time"), str):
        more["time_name"] = more["time"]
    truth = _one_or_several(y_true, "y_true")
    return Inputs.of(truth, _models(y_pred), sample_weight, _keys(by), **more)


@lru_cache(1 << 12)  # every shard has the same names
def folded(name: str) -> str:
    """A name without what typing varies: case, spaces around it, and the marks between words.

    The # that NumPy puts before a header goes too.
    """
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").strip()
    return re.sub(r"^#\s*(?=\w)|(?<=\w)[\s_-]+(?=\w)", "", plain)


def as_number(text: str) -> int | float | None:
    """What a label that was typed, or taken from a column's name, would be as a cell."""
    word = text.strip().casefold()
    if word in ("false", "true"):
        return int(word == "true")
    if re.fullmatch(r"[+-]?[0-9]+", word):
        return int(word)
    return float(word) if re.match(NUMBER, word) else None


def matches_of(pattern: str, names: Sequence[Any]) -> list[str]:
    """The names that fit, in any letter case, where * stands for any text."""
    fits = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)
    return [x for x in names if x and isinstance(x, str) and fits.fullmatch(x)]


def spellings_of(names: Inputs) -> dict[str, str]:
    """From each argument that names columns to how a message speaks of them."""
    behind: dict[str, list[str]] = {}
    for place, name in names.columns().items():
        if isinstance(name, str):
            is_lone_model = place.role == "models" and len(names.models) == 1
            for argument in {names.argument_of(place), *["y_pred"] * is_lone_model}:
                behind.setdefault(argument, []).append(name)
    return {
        argument: f"column {str(x[0])!r}" if len(x) == 1 else f"the columns {listed(x)}"
        for argument, x in behind.items()
    }
