"""`evaluate` on data in memory, and the list of what it can compute."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.definitions import registry
from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.plan import Partial, Plan
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.record import models_of
from fastmetrics.inputs.rows import as_weights
from fastmetrics.results.results import Results
from fastmetrics.results.tables import Table


def results_of(
    plan: Plan,
    partial: Partial,
    outcomes: Sequence[Mapping[str, Filled]],
    models: Sequence[Any] | None = None,
    bounds: Any = None,
) -> Results:
    """From each model's finished values, and the partial of any one: they share their rows."""
    plan.warn_where_undefined(outcomes)
    cells = {name: [np.atleast_1d(x[name].value) for x in outcomes] for name in plan.metrics}
    return Results(cells, partial.n_rows, models, partial.keys, bounds)


def evaluate_in_memory(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, by: Any
) -> Results:
    models, predictions = models_of(y_pred)
    w, groups, outcomes = as_weights(sample_weight), None, []
    for name, values in predictions.items():
        reading = plan.read(y_true, values, w, name)
        if by is not None and groups is None:
            groups = as_groups(by, reading.n_rows)
        partial = plan.build(reading, groups)
        outcomes.append(plan.finish(partial))
    return results_of(plan, partial, outcomes, models)


def value_of(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """The value of a plan's only metric."""
    (value,) = evaluate_in_memory(plan, y_true, y_pred, sample_weight, None).values()
    return value


def list_metrics() -> Table:
    """Every built-in metric's name, kind of input, direction, range and parameters.

    >>> next(row for row in fm.list_metrics() if row["name"] == "mse")["greater_is_better"]
    False
    """
    records = registry.examples()
    columns: dict[str, Any] = {
        "name": [record.name.partition("(")[0] for record in records],
        "kind": [record.kind for record in records],
        "greater_is_better": [record.greater_is_better for record in records],
        "range": [record.range for record in records],
        "parameters": [", ".join(registry.parameters_of(record.name)) for record in records],
    }
    return Table(columns, max_printed_rows=len(records))
