"""Checks of options, as opposed to data."""

from __future__ import annotations

import inspect
import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmetrics.errors import invalid_parameter


def one_of(name: str, value: Any, choices: tuple[str | None, ...]) -> Any:
    if (isinstance(value, str) or value is None) and value in choices:
        return value
    raise invalid_parameter(name, value, "one of " + ", ".join(map(repr, choices)))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise invalid_parameter(name, value, "True or False")
    return bool(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[]"
) -> float:
    """A number from `low` to `high`; `ends` shows, as in "(]", which of them are allowed."""
    if isinstance(value, float | int | Real):
        x = float(value)
        if (low < x or (ends[0] == "[" and x == low)) and (
            x < high or (ends[1] == "]" and x == high)
        ):
            return x
    raise invalid_parameter(name, value, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}")


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if not isinstance(value, int | Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise invalid_parameter(name, value, f"a whole number {bounds}")
    return int(value)


def label(name: str, value: Any) -> Any:
    """One class label, as a plain Python value, or None."""
    if isinstance(value, np.generic):
        return value.item()
    if value is not None and not isinstance(value, int | str | bytes | Real):
        raise invalid_parameter(name, value, "a single label: a number, text or a boolean")
    return value


def takes(function: Any, keyword: str) -> bool:
    """Whether a user's function accepts this keyword."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # written in C: let the call decide
        return True
    return keyword in parameters or any(x.kind is x.VAR_KEYWORD for x in parameters.values())
