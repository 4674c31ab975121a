"""The features and the other columns of a cross-validation, from arrays, a frame or files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.engine.loading import Request, read_whole, request_for
from fastmetrics.engine.plan import Plan
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import as_array, is_dask, is_sparse, library_of
from fastmetrics.inputs.domains import NOT_NEGATIVE
from fastmetrics.inputs.frames import names_in
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.record import Inputs
from fastmetrics.validation.features import as_matrix, check_rows, count_rows, indexable, time_index


class Dataset:
    """`inputs` has the columns that scoring reads. `groups` and `query` are codes."""

    def __init__(self, X: Any, inputs: Inputs) -> None:
        self.X, self.n_rows = indexable(X), count_rows(X, "X")
        y = inputs.truth
        self.y = indexable(y) if is_sparse(y) else as_array(y, "y")
        extras = {key: as_array(x, str(key)) for key, x in inputs.extras.items()}
        check_rows(self.n_rows, y=self.y, **{str(key): x for key, x in extras.items()})
        if (w := inputs.w) is not None:
            check_rows(self.n_rows, sample_weight=w)
            NOT_NEGATIVE.check(w, "sample_weight")
        self.w: Array | None = None if w is None else np.ascontiguousarray(w, np.float64)

        def codes(column: Any, name: str) -> Array | None:
            return None if column is None else as_groups(column, self.n_rows, name).codes

        self.groups, self.query = codes(inputs.cluster, "groups"), codes(inputs.query, "query")
        self.time = inputs.time
        self.time_index = time_index(y) if (index := time_index(X)) is None else index
        self.inputs = Inputs(self.y, {}, self.w, query=self.query, extras=extras, is_batch=True)


def _selected(data: Any, names: list[str]) -> Any:
    """Columns of a frame, with the types that they have there."""
    present = names_in(data) or []
    for name in names:
        if name not in present:
            raise InputError(f"{arg('data')} has no column {name!r}")
    if isinstance(data, Mapping):
        return np.column_stack([as_matrix(data[name], name) for name in names])
    return data.select(names) if library_of(data) == "pyarrow" else data[names]


def _names_in(X: Any) -> list[str]:
    """The columns that `X` names, or none if it holds the features themselves."""
    if isinstance(X, str):
        return [X]
    is_list = isinstance(X, list | tuple) or hasattr(X, "nlevels")  # or a frame's `columns`
    return list(X) if is_list and all(isinstance(name, str) for name in X) else []


def _request(X: Any, y: Any, plan: Plan, data: Any, **columns: Any) -> Request:
    if data is not None and (names := _names_in(X)):
        if isinstance(y, str) and y in names:
            raise InputError(f"the column {y!r} is both {arg('y')} and a feature in {arg('X')}")
        if names_in(data) is None:  # files, whose features are read as numbers
            return request_for(plan, y, names[0], data, extras={x: x for x in names}, **columns)
        if is_dask(data) or hasattr(data, "collect"):
            data = data.compute() if is_dask(data) else data.collect()
        X = _selected(data, names)
    return request_for(plan, y, {None: X}, data, **columns)


def refuse_renumbering(cv: Any, drop_missing: bool) -> None:
    if drop_missing and isinstance(cv, Iterable) and not hasattr(cv, "split"):
        raise InputError(f"{arg('drop_missing')} changes the row numbers that {arg('cv')} lists")


def dataset_of(
    X: Any, y: Any, plan: Plan, *, groups: Any = None, data: Any = None, **columns: Any
) -> Dataset:
    """`plan` says how to read `y`. `columns` are the other arguments of `request_for`."""
    request = _request(X, y, plan, data, cluster=groups, argument="X", **columns)
    with read_whole(request) as (_, inputs):
        if request.files is None:
            return Dataset(inputs.models[None], inputs)
        extras = dict(inputs.extras)
        features = [
            as_matrix(extras.pop(name), name) for name in list(extras) if isinstance(name, str)
        ]
        return Dataset(np.column_stack(features), inputs.changed(extras=extras))
