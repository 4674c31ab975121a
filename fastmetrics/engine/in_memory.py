"""Running a plan on rows that are all at hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.threads import is_worth_a_thread_each, parallel_map
from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.engine.windows import with_periods_as_keys
from fastmetrics.inputs.matches import matches
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.results import Results


def as_right_or_wrong(plan: Plan, inputs: Inputs) -> Inputs:
    """For a plan that `ignores_classes`: the rows with two, which spares finding the real ones.

    Not with weights, whose sums would then differ in the last bit from those made class by class.
    """
    if inputs.weight is not None or plan.choices.scores or plan.choices.labels is not None:
        return inputs
    models = {}
    for model, predictions in inputs.models.items():
        if (right := matches(inputs.truth, predictions)) is None:
            return inputs
        models[model] = right
    return inputs.changed(truth=np.ones(inputs.n_rows, bool), models=models)


def _whole(plan: Plan, inputs: Inputs, track: Any, model: Any) -> Whole:
    return Whole(track, plan.of_track(track).partial(inputs, model))


def _wholes(plan: Plan, inputs: Inputs) -> Iterator[Whole]:
    """Threads share a long column, or else take a model each."""
    first, *rest = plan.tracks(inputs).items()
    yield (leading := _whole(plan, inputs, *first))  # this makes what all the models need
    if rest:
        is_plain = leading.partial.shape.form == "vector" and not plan.needs_rows
        del leading  # or its tallied rows would stay in memory beside every other model's
        each: Any = parallel_map if is_plain and is_worth_a_thread_each(inputs.n_rows) else map
        yield from each(lambda track: _whole(plan, inputs, *track), rest)


def evaluate_in_memory(plan: Plan, inputs: Inputs) -> Results:
    plan, inputs = per_query(plan, inputs)
    if plan.needs_rows:
        plan, inputs = with_periods_as_keys(plan, inputs)
    return results_of(plan, _wholes(plan, inputs))


def value_of(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """The value of a plan's only metric."""
    inputs = plan.with_columns(Inputs(y_true, {None: y_pred}, sample_weight))
    (value,) = evaluate_in_memory(plan, inputs).values()
    return value
