"""Looking up named columns in a pandas, Polars, Arrow or Dask frame, or in a dict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Several, library_of, type_has
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.names import matches_of, spellings_of
from fastmetrics.inputs.record import Inputs, Origin, Place

_MOST_LISTED = 40


def names_in(data: Any) -> list[Any] | None:
    """The names of a frame's columns, or None if it is not a frame."""
    if isinstance(data, Mapping):
        return list(data)
    library = library_of(data)
    if library == "polars" and type_has(type(data), "collect_schema"):
        return data.collect_schema().names() if type_has(type(data), "collect") else data.columns
    if library == "pyarrow" and hasattr(data, "column_names"):
        return data.column_names
    if library in ("pandas", "dask") and getattr(data, "ndim", 1) == 2 and hasattr(data, "columns"):
        return [*data.columns, *(x for x in _index_names(data) if x not in data.columns)]
    return None


def _index_names(data: Any) -> list[Any]:
    names = data.index.names if library_of(data) == "pandas" else [data.index.name]
    return [name for name in names if name is not None]


def _column(data: Any, name: str) -> Any:
    library = library_of(data)
    if library in ("pandas", "dask") and name not in data.columns:
        return data.index.get_level_values(name) if library == "pandas" else data.index.to_series()
    return data[name]


def _expanded(given: Any, counts: Mapping[Any, int], truth: Any) -> Any:
    """A model's columns, with each pattern such as "p_*" replaced by the names that it fits."""

    def fitting(name: str) -> list[str]:
        if name in counts or "*" not in name:
            return [name]
        others = [x for x in counts if not (isinstance(truth, str) and x == truth)]
        return matches_of(name, others) or [name]

    names = list(given.values()) if isinstance(given, Several) else [given]
    if not all(isinstance(name, str) for name in names):
        return given
    found = [x for name in names for x in fitting(name)]
    return found[0] if len(found) == 1 else Several({name: name for name in found})


def looked_up(names: Inputs, data: Any, present: list[Any]) -> Inputs:
    """The record with a column of `data` for each name. `present` is `names_in(data)`."""
    counts = Counter(present)
    names = names.changed(
        models={k: _expanded(x, counts, names.truth) for k, x in names.models.items()}
    )
    if library_of(data) == "polars" and type_has(type(data), "collect"):
        wanted = {x for x in names.columns().values() if isinstance(x, str)}
        data = data.select(_polars_columns(present, wanted)).collect()

    def column(_: Place, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if not counts[name]:
            raise InputError(
                f"{arg('data')} has no column {name!r}",
                f"its columns are {listed(present, _MOST_LISTED)}",
            )
        if counts[name] > 1:
            raise InputError(
                f"{arg('data')} has several columns named {name!r}", "rename all but one"
            )
        return _column(data, name)

    inputs = names.map(column)
    inputs.origin = Origin(spellings_of(names))
    return inputs


def _polars_columns(present: list[Any], wanted: set[str]) -> list[Any]:
    """By position, since Polars takes some names for patterns."""
    import polars

    return [polars.nth(k) for k, name in enumerate(present) if name in wanted]
