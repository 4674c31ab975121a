"""A cross-validation's held-out predictions, as the plan and the columns that a report reads."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.loading import read_whole, request_for
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.record import Inputs
from fastmetrics.validation.results import CrossValidation


def out_of_fold(
    validation: CrossValidation,
    metrics: Metrics,
    reading: dict[str, Any],
    *,
    data: Any,
    by: Any,
    time: Any,
    **others: Any,
) -> tuple[Plan, Inputs]:
    """`by`, `time` and costs have an entry for each row that was split. `others` must be unset."""
    for name, given in others.items():
        if given is not None and given is not False:
            raise InputError(f"{arg(name)} is settled by the cross-validation", "leave it out")
    order = np.argsort(validation.out_of_fold_rows, kind="stable")  # or splits would look like runs
    held_out, rows = validation.out_of_fold.take(order), validation.out_of_fold_rows[order]
    reading = {name: getattr(validation, name) if x is None else x for name, x in reading.items()}
    if all(x.ndim == 1 for x in held_out.models.values()):
        reading["labels"] = None  # they name columns of scores
    plan = plan_for(metrics, **reading)
    costs = {key: x for key, x in plan.columns.items() if key not in held_out.extras}
    request = request_for(plan_for("mean"), None, None, data, by=by, time=time, extras=costs)
    with read_whole(request) as (_, added):
        for place, column in added.columns().items():
            if len(column) != validation.n_rows:
                raise InputError(
                    f"{arg(added.argument_of(place))} has {len(column):,} rows, but the "
                    f"cross-validation had {validation.n_rows:,}"
                )
        added = added.take(rows)
    time, extras = held_out.time if time is None else added.time, held_out.extras | added.extras
    return plan, held_out.changed(keys=added.keys, time=time, extras=extras)
