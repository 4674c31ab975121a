"""From a call's arguments to its plan and its record of columns, wherever the columns are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.plan import Options, Plan, plan_for
from fastmetrics.engine.queries import per_query, warn_of_undefined_queries
from fastmetrics.engine.windows import with_periods_as_keys
from fastmetrics.errors import InputError, arg
from fastmetrics.files.description import Files, as_files
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import type_has
from fastmetrics.inputs.class_columns import in_class_order
from fastmetrics.inputs.dask.partitions import collected
from fastmetrics.inputs.frames import looked_up, names_in
from fastmetrics.inputs.missing import warn_of_dropped, without_missing
from fastmetrics.inputs.names import named
from fastmetrics.inputs.record import Inputs

_PLAIN = {np.ndarray, type(None)}


class Request(NamedTuple):
    """What a call asks for. With `files`, `inputs` holds names that are yet to be read."""

    plan: Plan
    inputs: Inputs
    drop_missing: bool = False
    files: Files | None = None
    is_on_dask: bool = False


def request_for(
    plan: Plan,
    y_true: Any,
    y_pred: Any,
    data: Any = None,
    drop_missing: bool = False,
    **columns: Any,
) -> Request:
    """`columns` are `sample_weight`, `by` and other fields of `Inputs`."""
    if drop_missing is not False:
        drop_missing = options.flag("drop_missing", drop_missing)
    if data is None:
        inputs = plan.with_columns(Inputs.of(y_true, y_pred, **columns))
    else:
        names = plan.with_columns(named(y_true, y_pred, **columns))
        if (present := names_in(data)) is None:
            return Request(plan, names, drop_missing, as_files(data))
        inputs = looked_up(names, data, present)
    is_on_dask = False
    for kind in inputs.containers() - _PLAIN:
        if kind is str:
            _refuse_names(inputs)
        is_on_dask |= type_has(kind, "__dask_graph__")
    return Request(plan, inputs, drop_missing, None, is_on_dask)


def _refuse_names(inputs: Inputs) -> None:
    place, name = next(x for x in inputs.columns().items() if isinstance(x[1], str))
    raise InputError(
        f"{arg(inputs.argument_of(place))} must be an array or a list, not {name!r}",
        f"to name a column, give {arg('data=')}",
    )


def at_hand(request: Request) -> tuple[Plan, Inputs]:
    """The rows in memory, from anywhere but files. The plan learns the classes of named columns."""
    plan, inputs, drop_missing, *_ = request
    if request.is_on_dask:
        inputs = collected(inputs)
    if drop_missing:
        inputs, n_rows = without_missing(inputs)
        if n_rows and not inputs.n_rows and not inputs.is_batch:
            raise InputError("every row has a missing value")
        warn_of_dropped(inputs.n_rows, n_rows)
    if inputs.origin is not None and inputs.has_class_columns and not plan.choices.only_numbers:
        with inputs.explaining():
            models, labels = in_class_order(
                inputs.models, inputs.classes_found, plan.options.labels
            )
        plan, inputs = plan.with_options(labels=labels), inputs.changed(models=models)
    return plan, inputs


def as_plain_groups(plan: Plan, inputs: Inputs) -> tuple[Plan, Inputs]:
    """With `query`, a row per query. With `every`, the period as the last key of `by`."""
    plan, inputs = per_query(plan, inputs)
    if inputs.has_row_per_query:
        warn_of_undefined_queries(plan, inputs)
    return with_periods_as_keys(plan, inputs)


@contextmanager
def loaded(
    y_true: Any, y_pred: Any, metrics: Metrics, **arguments: Any
) -> Iterator[tuple[Plan, Inputs]]:
    """The plan and all the rows, `as_plain_groups`, for calls that need them at hand.

    `arguments` are `data`, `drop_missing`, the fields of `Options`, and those of `Inputs.of`.
    Errors inside the block name the columns, files and lines that the rows came from.
    """
    settings = arguments.keys() & ({*Options._fields} - {"query"})  # which here is the column
    chosen = {name: arguments.pop(name) for name in settings}
    with read_whole(request_for(plan_for(metrics, **chosen), y_true, y_pred, **arguments)) as found:
        plan, inputs = as_plain_groups(*found)
        with inputs.explaining():
            yield plan, inputs


@contextmanager
def read_whole(request: Request) -> Iterator[tuple[Plan, Inputs]]:
    if request.files is None:
        plan, inputs = at_hand(request)
        with inputs.explaining():
            yield plan, inputs
        return
    plan = request.plan
    with request.files.opened(
        request.inputs, plan.choices, request.drop_missing, plan.options.every
    ) as scan:
        batch = scan.whole()
        with scan.explaining(batch):
            yield plan.with_options(**scan.class_options()), scan.inputs(batch)
