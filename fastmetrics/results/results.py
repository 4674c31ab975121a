"""Results along named axes: metric, model, and the keys of the groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.inputs.arrays import object_array
from fastmetrics.inputs.keys import Keys
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.printing import brief_text
from fastmetrics.results.tables import Column, Repeated, Table, Tabular, whole

_OWN_COLUMNS = ("model", "group", "metric", "value", "n")
_OF_INTERVALS = ("low", "high", "standard_error", "pvalue", "n_undefined", "method")


class Results(Tabular, Mapping[str, Any]):
    """The values of some metrics, for each model and group.

    `r[metric][model][group]` is a float, or an `Estimate` if there are intervals. Leave out
    `[model]` if the call had one unnamed model, and `[group]` if it had no groups. `to_pandas`,
    `to_polars` and `to_records` give a table with a row for each model, group and metric.

    - `models`: The models' names, or None for one unnamed model.
    - `groups`: Each group's key, a tuple if there are several keys; or None without groups.
    - `n`: The number of rows, or of queries, in each group.
    - `bounds`: A dict indexed like the result. Each entry is (low, high), between which the exact
      value lies. Both equal the value, except for an `Accumulator` with `max_bins`.
    """

    def __init__(
        self,
        cells: Mapping[str, Estimates],
        n: Any,
        models: Sequence[Any] | None = None,
        keys: Keys | None = None,
        bounds: Mapping[str, Estimates] | None = None,
    ) -> None:
        """`cells` and `bounds` hold `Estimates` by (model, group). `n` counts each group's rows."""
        if keys is not None and (order := keys.category_order()) is not None:
            keys, n = keys.take(order), n[order]
            cells, bounds = (
                {k: x[:, order] for k, x in (part or {}).items()} for part in (cells, bounds)
            )
        self._cells, self._n, self._bounds = cells, n, bounds or {}
        self.models, self.group_keys = models, keys
        self._nested_cells: dict[str, Any] = {}
        self._groups: list[Any] | None = None

    @property
    def groups(self) -> list[Any] | None:
        if self._groups is None and self.group_keys is not None:
            self._groups = self.group_keys.tolist()
        return self._groups

    @property
    def n(self) -> Array:
        """The number of rows, or of queries, in each group."""
        return np.atleast_1d(self._n).astype(np.int64)

    def estimates(self, metric: str | Metric) -> Estimates:
        """Returns the results of one `metric` as NumPy arrays of shape (models, groups).

        They are attributes with the names of the fields of `Estimate`: `value`, `low`, `high` and
        so on. Without intervals, all but `value` are None or empty.
        """
        return self._cells[self.name_of(metric)]

    def regrouped(self, keys: Keys, order: Array) -> Results:
        """The groups at the positions `order`, under other `keys`."""
        cells, bounds = (
            {k: x[:, order] for k, x in y.items()} for y in (self._cells, self._bounds)
        )
        return Results(cells, self.n[order], self.models, keys, bounds)

    def _nested(self, entries: list[Any]) -> Any:
        if self.group_keys is not None and (groups := self.groups):
            starts = range(0, len(entries), len(groups))
            entries = [dict(zip(groups, entries[k : k + len(groups)], strict=True)) for k in starts]
        return entries[0] if self.models is None else dict(zip(self.models, entries, strict=True))

    def name_of(self, metric: str | Metric) -> str:
        """The name here of `metric`, which may be given without its parameters if that is clear."""
        name = metric.name if isinstance(metric, Metric) else getattr(metric, "__name__", metric)
        if name in self._cells:
            return name
        matches = [x for x in self._cells if str(x).partition("(")[0] == name]
        if len(matches) != 1:
            raise KeyError(f"no result for {name!r}; there are {', '.join(map(str, self._cells))}")
        return matches[0]

    def __getitem__(self, metric: str | Metric) -> Any:
        name = metric if type(metric) is str and metric in self._cells else self.name_of(metric)
        if name not in self._nested_cells:  # a million groups are worth nesting only once
            self._nested_cells[name] = self._nested(self._cells[name].tolist())
        return self._nested_cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def bounds(self) -> dict[str, Any]:
        def pairs(name: str) -> list[tuple[float, float]]:
            bounds, values = self._bounds.get(name), self._cells[name].value
            ends = (
                (values, values) if bounds is None else (bounds.field("low"), bounds.field("high"))
            )
            return list(zip(*(x.ravel().tolist() for x in ends), strict=True))

        return {name: self._nested(pairs(name)) for name in self._cells}

    def _fields(self) -> tuple[Mapping[str, Estimates], list[str]]:
        """What a table shows beside the values: intervals if there are any, or else bounds."""
        cells = self._cells.values()
        if all(x.low is None for x in cells):
            return self._bounds, ["low", "high"] * bool(self._bounds)
        is_shown = {
            "pvalue": any(x.pvalue is not None for x in cells),
            "n_undefined": any(x.field("n_undefined").any() for x in cells),
            "method": any(x.field("method").any() for x in cells),
        }
        return self._cells, [name for name in _OF_INTERVALS if is_shown.get(name, True)]

    def _named_keys(self, taken: Sequence[Any], every: bool = False) -> dict[Any, Any]:
        """A column for each key that has a name, or for `every` key, under a name not `taken`."""
        keys, columns = self.group_keys or Keys(()), {}
        for k, (name, column) in enumerate(zip(keys.names, keys.columns(), strict=True)):
            if name is None and every:
                name = "group" if len(keys) == 1 else f"group_{k}"
            while name in taken or name in columns:
                name = f"by_{name}"
            if name is not None:
                columns[name] = column
        return columns

    def columns(self) -> dict[str, Column]:
        return whole(self._long())

    def _long(self) -> dict[str, Column | Repeated]:
        keys, models, n_metrics = self.group_keys, self.models or [None], len(self._cells)
        n_groups, (source, fields) = len(self.n), self._fields()
        shape = len(models), n_groups, n_metrics
        model, group, metric = np.indices(shape, np.int32).reshape(3, -1)
        groups: Any = object_array([None]) if keys is None else keys
        if keys is not None and len(keys) == 1:
            (groups,) = keys.columns()

        def flat(cells: Mapping[str, Estimates], field: str) -> Array:
            return np.stack([cells[name].field(field) for name in self._cells], axis=-1).ravel()

        named = self._named_keys([*_OWN_COLUMNS, *_OF_INTERVALS])
        if keys is not None and keys.names == ["group"]:
            named = {}
        return {
            "model": Repeated(object_array(models), model),
            "group": Repeated(groups, group),
            **{name: Repeated(column, group) for name, column in named.items()},
            "metric": Repeated(object_array(list(self._cells)), metric),
            "value": flat(self._cells, "value"),
            "n": self.n[group],
            **{name: flat(source, name) for name in fields},
        }

    def wide(self) -> Table:
        """A row per model and group, and a column per metric. Intervals add columns such as
        `recall_low` and `recall_high`."""
        return Table(whole(self._wide()))

    def _wide(self) -> dict[str, Column | Repeated]:
        source, fields = self._fields()
        values: dict[Any, Column] = {}
        for name, cells in self._cells.items():
            values[name] = cells.value.ravel()
            for field in (x for x in fields if x in ("low", "high", "pvalue")):
                values[f"{name}_{field}"] = source[name].field(field).ravel()
        return self._beside_axes(values)

    def _beside_axes(self, values: dict[Any, Column]) -> dict[str, Column | Repeated]:
        model, group = np.indices((len(self.models or [None]), len(self.n))).reshape(2, -1)
        axes = {} if self.models is None else {"model": Repeated(object_array(self.models), model)}
        if clash := values.keys() & {"n", *axes}:
            raise ValueError(f"the table has its own column {clash.pop()!r}; rename that metric")
        named = self._named_keys([*axes, *values, "n"], every=True)
        keys = {name: Repeated(column, group) for name, column in named.items()}
        return {**axes, **keys, **values, "n": self.n[group]}

    def _table(self, wide: bool) -> dict[str, Column | Repeated]:
        return self._wide() if wide else self._long()

    def _printed(self) -> dict[str, Any]:
        columns, keys = self._long(), self.group_keys
        if keys is not None and None not in keys.names and keys.names != ["group"]:
            del columns["group"]  # each key has a column of its own
        return columns

    def _displayed(self) -> dict[str, Any]:
        """Metrics side by side, each with its interval, wherever that saves rows."""
        source, fields = self._fields()
        n_rows = len(self.n) * len(self.models or [None])
        if n_rows == 1 or "pvalue" in fields or self._cells.keys() & {"n", "model"}:
            return self._printed()
        if not fields:
            return self._wide()
        ranges: dict[Any, Any] = {}
        for name, cells in self._cells.items():
            three = cells.value, source[name].field("low"), source[name].field("high")
            ranges[name] = _Ranges(np.stack(three, axis=-1).reshape(-1, 3))
        return self._beside_axes(ranges)


class _Ranges:
    """A column of "value (low to high)", written only for the rows that are shown."""

    def __init__(self, triples: Array) -> None:
        self._triples = triples

    def __len__(self) -> int:
        return len(self._triples)

    def __getitem__(self, rows: slice) -> _Ranges:
        return _Ranges(self._triples[rows])

    def tolist(self) -> list[str]:
        return ["{} ({} to {})".format(*map(brief_text, x)) for x in self._triples.tolist()]
