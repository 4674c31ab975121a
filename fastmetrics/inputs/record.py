"""The record of named columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def models_of(y_pred: Any) -> tuple[list[Any] | None, dict[str, Any]]:
    """The models' names, if there are several, and their predictions by argument name."""
    if not isinstance(y_pred, Mapping):
        return None, {"y_pred": y_pred}
    if not y_pred:
        raise ValueError("y_pred is an empty dict; give it at least one model")
    return list(y_pred), {f"y_pred[{model!r}]": values for model, values in y_pred.items()}
