"""Running a plan on rows that are all at hand."""

from __future__ import annotations

from typing import Any

from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.engine.windows import with_periods_as_keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.results import Results


def evaluate_in_memory(plan: Plan, inputs: Inputs) -> Results:
    plan, inputs = per_query(plan, inputs)
    if plan.needs_rows:
        plan, inputs = with_periods_as_keys(plan, inputs)
    tracks = plan.tracks(inputs).items()
    return results_of(plan, (Whole(k, plan.of_track(k).partial(inputs, x)) for k, x in tracks))


def value_of(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """The value of a plan's only metric."""
    inputs = plan.with_columns(Inputs(y_true, {None: y_pred}, sample_weight))
    (value,) = evaluate_in_memory(plan, inputs).values()
    return value
