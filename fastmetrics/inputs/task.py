"""What task the data is."""

from __future__ import annotations

from typing import Any, NamedTuple


class Choices(NamedTuple):
    """The options, and the facts about the metrics, that decide how inputs are read."""

    threshold: float | None
    pos_label: Any
    labels: tuple[Any, ...] | None
    only_numbers: bool  # no metric reads class labels
    scores: bool  # predictions are scores, not labels
    binary: bool  # some count metric singles out the positive class
