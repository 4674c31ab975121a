"""Binary scores, read from arrays."""

from __future__ import annotations

from typing import Any

from fastmetrics.engine.reading import Reading
from fastmetrics.inference.scores import loaded_scores


def read_scores(y_true: Any, y_score: Any, sample_weight: Any, pos_label: Any) -> Reading:
    with loaded_scores(y_true, y_score, sample_weight=sample_weight, pos_label=pos_label) as scores:
        return scores.reading
