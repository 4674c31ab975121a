"""Named columns that print as a table and convert to data frames."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import require
from fastmetrics.inputs.arrays import as_list, object_array
from fastmetrics.inputs.keys import Categorical, Keys
from fastmetrics.inputs.times import Zoned
from fastmetrics.results.printing import Grid, brief_text

Column: TypeAlias = Array | Sequence[Any] | Zoned | Categorical


class Repeated:
    """The column `values[rows]`, so that each value is converted once and only if it is shown.

    Several `Keys` stand for their tuples.
    """

    def __init__(self, values: Array | Zoned | Categorical | Keys, rows: Array) -> None:
        self.values, self.rows = values, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Column:
        return Repeated(self.values, self.rows[rows]).whole()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.whole(), dtype)

    def tolist(self) -> list[Any]:
        return as_list(self.whole())

    def whole(self) -> Column:
        if not isinstance(self.values, Keys):
            return self.values[self.rows]
        if len(self.rows) < self.values.n_groups:
            return object_array(self.values.take(self.rows).tolist())
        return object_array(self.values.tolist())[self.rows]


def whole(columns: Mapping[Any, Column | Repeated]) -> dict[str, Column]:
    return {name: x.whole() if isinstance(x, Repeated) else x for name, x in columns.items()}


def _for_pandas(column: Column | Repeated, pandas: Any) -> Any:
    if isinstance(column, Repeated):
        if isinstance(column.values, Keys):
            return column.whole()
        return pandas.Series(_for_pandas(column.values, pandas)).array.take(column.rows)
    if isinstance(column, Zoned):
        return pandas.DatetimeIndex(column.utc).tz_localize("UTC").tz_convert(column.zone)
    if isinstance(column, Categorical):
        values, ordered = column.categories
        return pandas.Categorical.from_codes(column.ranks(), list(values), ordered=ordered)
    return column


def _as_dicts(keys: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
    return [{f"field_{k}": x for k, x in enumerate(key)} for key in keys]


def _for_polars(column: Column | Repeated | Keys, polars: Any) -> Any:
    if isinstance(column, Repeated):
        return polars.Series(_for_polars(column.values, polars), strict=False).gather(column.rows)
    if isinstance(column, Keys):  # several keys become a struct
        fields = {f"field_{k}": _for_polars(x, polars) for k, x in enumerate(column.columns())}
        frame = polars.DataFrame(fields, strict=False)
        if polars.Object in frame.dtypes:  # such as pandas' intervals, which no struct can hold
            return polars.Series(_as_dicts(column.tolist()), dtype=polars.Object)
        return frame.to_struct()
    if isinstance(column, Zoned):
        utc = polars.Series(_for_polars(column.utc, polars)).dt.replace_time_zone("UTC")
        # Polars has no fixed offsets but those of whole hours.
        is_odd = column.zone[0] in "+-" and not column.zone.endswith("00")
        return utc if is_odd else utc.dt.convert_time_zone(column.zone)
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        is_coarse = column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] in "hms"
        return column.astype("M8[us]") if is_coarse else column
    values = as_list(column)
    if isinstance(column, Categorical) and isinstance(column.categories.values[0], str):
        return polars.Series(values, dtype=polars.Enum(list(column.categories.values)))
    return _as_dicts(values) if values and isinstance(values[0], tuple) else values


class Tabular:
    """Printing and conversion for anything that can give its `columns`."""

    max_printed_rows = 60
    exact_columns: tuple[str, ...] = ()  # those that are printed with all their digits

    def columns(self) -> dict[str, Column]:
        """The table, as a dict of columns."""
        raise NotImplementedError

    def _table(self, wide: bool) -> Mapping[str, Column | Repeated]:
        return self.columns()

    def _printed(self) -> dict[str, Any]:
        return self.columns()

    def _displayed(self) -> dict[str, Any]:
        """The columns for a notebook."""
        return self._printed()

    def to_records(self, *, wide: bool = False) -> list[dict[str, Any]]:
        """One dict per row. With `wide`, each metric has a column."""
        columns = self._table(wide)
        rows = zip(*map(as_list, columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_pandas(self, *, wide: bool = False) -> Any:
        """A pandas frame. With `wide`, each metric has a column."""
        pandas = require("pandas", "to_pandas")
        return pandas.DataFrame({k: _for_pandas(x, pandas) for k, x in self._table(wide).items()})

    def to_polars(self, *, wide: bool = False) -> Any:
        """A Polars frame. With `wide`, each metric has a column."""
        polars = require("polars", "to_polars")
        columns = {str(k): _for_polars(x, polars) for k, x in self._table(wide).items()}
        return polars.DataFrame(columns, strict=False)

    def __repr__(self) -> str:
        return Grid.of(self._printed(), self.max_printed_rows, self.exact_columns).as_text()

    def _repr_html_(self) -> str:
        columns = self._displayed()
        return Grid.of(columns, self.max_printed_rows, self.exact_columns, brief_text).as_html()


class Table(Tabular):
    """Named columns of equal length, which print as a table.

    `table["name"]` is a column, as an array. Iterating gives one dict per row. `to_pandas`,
    `to_polars` and `to_records` convert it.
    """

    def __init__(self, columns: dict[str, Column], max_printed_rows: int = 60) -> None:
        self._columns, self.max_printed_rows = columns, max_printed_rows

    def columns(self) -> dict[str, Column]:
        return self._columns

    def __getitem__(self, name: str) -> Any:
        if name not in self._columns:
            raise KeyError(f"no column {name!r}; there are {', '.join(map(str, self._columns))}")
        column = self._columns[name]
        return np.asarray(column) if isinstance(column, Zoned | Categorical) else column

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_records())
