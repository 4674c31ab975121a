"""The one record of a call's columns, whether they come from arrays, frames, files or Dask."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Several, as_numbers, is_empty, n_rows_of
from fastmetrics.inputs.groups import Groups, as_groups, crossed, key_columns, own_name
from fastmetrics.inputs.labels import Labels, as_label_vector, as_labels
from fastmetrics.inputs.periods import periods_of
from fastmetrics.inputs.rows import as_weights
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.inputs.times import Zoned, as_times

# Each field of `Inputs` that holds columns, and the argument that fills it.
ROLES = {
    "truth": "y_true",
    "models": "y_pred",
    "weight": "sample_weight",
    "keys": "by",
    "cluster": "cluster",
    "time": "time",
    "query": "query",
    "extras": "extras",
    "features": "features",
}
_DICTS = ("models", "keys", "extras", "features")


_single_columns = attrgetter(*(role for role in ROLES if role not in _DICTS))
_dicts_of_columns = attrgetter(*_DICTS)


class Place(NamedTuple):
    """Where a column stands: its field, its name in a field of many, and its name in `Several`."""

    role: str
    name: Any = None
    part: Any = None


class Origin(NamedTuple):
    """Where columns came from, for errors."""

    spellings: Mapping[str, str]  # from an argument to, say, "column 'y'"
    locate: Callable[[int], str] | None = None  # from a position to, say, "a.csv, line 7"


@dataclass(eq=False)
class Inputs:
    """Columns of equal length, as they were given or, before they are looked up, their names.

    A lone model is named None. Wherever one column stands, `Several` may.
    """

    truth: Any
    models: dict[Any, Any]
    weight: Any = None
    keys: dict[Any, Any] = field(default_factory=dict)
    cluster: Any = None
    time: Any = None
    query: Any = None
    extras: dict[Any, Any] = field(default_factory=dict)
    features: dict[Any, Any] = field(default_factory=dict)  # where a missing value is a value
    time_name: Any = None  # of the time's column, if it does not carry it
    argument: str = "y_pred"  # what the call names its predictions
    is_batch: bool = False  # part of the data, so it may lack a class or all weight
    has_row_per_query: bool = False  # as `engine.queries.per_query` leaves it
    origin: Origin | None = None
    # How the caller's rows became these: a mask of those kept, or each one's number among these.
    reductions: tuple[Array, ...] = ()
    _made: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, y_true: Any, y_pred: Any, sample_weight: Any = None, by: Any = None, **more: Any
    ) -> Inputs:
        """From a call's arguments. `more` are other fields."""
        is_several = type(y_pred) not in (np.ndarray, Several) and isinstance(y_pred, Mapping)
        if is_several and not y_pred:
            raise InputError(f"{arg('y_pred')} is an empty dict", "give it at least one model")
        keys = {} if by is None else key_columns(by)
        if by is not None and not keys:
            raise InputError(f"{arg('by')} has no key columns")
        for role in ("cluster", "query"):  # these may be several keys too
            if more.get(role) is not None and len(columns := key_columns(more[role], role)) > 1:
                more[role] = Several(columns)
        return cls(
            y_true, dict(y_pred) if is_several else {None: y_pred}, sample_weight, keys, **more
        )

    @property
    def model_names(self) -> list[Any] | None:
        """None for a lone model."""
        return names_of_models(self.models)

    def name_of(self, model: Any) -> str:
        """The argument that holds a model's predictions, for messages."""
        if model is None or not self.argument:
            return self.argument or str(model)
        return f"{self.argument}[{model!r}]"

    def argument_of(self, place: Place) -> str:
        if place.role == "models":
            return self.name_of(place.name)
        return str(place.name) if place.role in ("extras", "features") else ROLES[place.role]

    def changed(self, **fields: Any) -> Inputs:
        """As `dataclasses.replace`, in a fifth of its time."""
        other = object.__new__(Inputs)
        other.__dict__ = self.__dict__ | fields | {"_made": {}}
        return other

    def map(self, change: Callable[[Place, Any], Any]) -> Inputs:
        """The same record with `change(place, column)` in place of each column."""

        def one(role: str, name: Any, value: Any) -> Any:
            if isinstance(value, Several):
                return Several({k: change(Place(role, name, k), x) for k, x in value.items()})
            return None if value is None else change(Place(role, name), value)

        fields: dict[str, Any] = {}
        for role in ROLES:
            value = getattr(self, role)
            if role not in _DICTS:
                fields[role] = value if value is None else one(role, None, value)
            else:
                fields[role] = {k: one(role, k, x) for k, x in value.items()} if value else {}
        return self.changed(**fields)

    def columns(self) -> dict[Place, Any]:
        found: dict[Place, Any] = {}
        self.map(found.setdefault)
        return found

    def containers(self) -> set[type]:
        """The types of the columns. Every call asks, so this avoids a step per column."""
        columns = chain(_single_columns(self), *map(dict.values, _dicts_of_columns(self)))
        kinds = set(map(type, columns))
        return kinds | set(map(type, self.columns().values())) if Several in kinds else kinds

    def take(self, rows: Array) -> Inputs:
        """The rows at these positions, or those that a mask keeps."""
        taken, (spellings, locate) = (
            self.map(lambda _, x: take_rows(x, rows)),
            self.origin or Origin({}),
        )
        where = locate or "row {}".format
        taken.origin = Origin(spellings, lambda row: where(int(_positions(rows)[row])))
        return taken

    def once(self, name: str | int, make: Callable[[], Any]) -> Any:
        """What every model needs is made only for the first."""
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    @property
    def n_rows(self) -> int:
        model, predictions = next(iter(self.models.items()))
        return n_rows_of(predictions, self.name_of(model))

    @property
    def is_empty(self) -> bool:
        given = (self.truth, *self.models.values(), self.weight)
        return all(is_empty(column) for column in given if column is not None)

    @property
    def has_class_columns(self) -> bool:
        """Whether some model has a named column for each class."""
        has_several = any(isinstance(x, Several) for x in self.models.values())
        return has_several and not isinstance(self.truth, Several)

    def truth_as(self, numbers: bool) -> Labels:
        """The truths as numbers, or else as labels."""
        if numbers:
            return self.once(
                "numbers", lambda: Labels(as_numbers(self.truth, "y_true"), None, "y_true")
            )
        return self.once("labels", lambda: as_labels(self.truth, "y_true", sparse=True))

    def classes_found(self) -> list[Any]:
        return as_label_vector(self.truth, "y_true").encoded().distinct.tolist()

    @property
    def w(self) -> Array | None:
        """The weights as numbers."""
        if self.weight is None:
            return None
        return self.once("w", lambda: as_weights(self.weight, allow_all_zero=self.is_batch))

    @property
    def groups(self) -> Groups | None:
        """The groups of `by`."""
        return self.grouped_by("keys") if self.keys else None

    def grouped_by(self, role: str) -> Groups:
        """The groups of "keys", "cluster" or "query"."""
        return self.once(role, lambda: as_groups(getattr(self, role), self.n_rows, ROLES[role]))

    @property
    def times(self) -> Array | Zoned:
        """The column `time`, checked."""
        times = self.once("times", lambda: as_times(self.time))
        if len(times) != self.n_rows:
            raise InputError(
                f"{arg('time')} has {len(times):,} rows, but the data has {self.n_rows:,}"
            )
        return times

    def by_period(self, every: Any) -> Groups:
        """The groups of `by`, each divided into its periods."""
        if self.time is None:
            raise InputError(f"{arg('every')} cuts times into periods", f"give {arg('time')} too")
        name = self.time_name or own_name(self.time) or "time"
        return self.once(
            "periods", lambda: crossed(self.groups, periods_of(self.times, every, name))
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Errors in this block name columns and rows as their source does."""
        try:
            yield
        except InputError as error:
            if self.origin is not None:
                spellings, locate = self.origin
                is_placed = locate is None or error.position is None or error.place
                error.explain(spellings, "" if is_placed else locate(error.position))  # type: ignore[misc,arg-type]
            raise


def _positions(rows: Array) -> Array:
    return np.flatnonzero(rows) if rows.dtype.kind == "b" else rows


def names_of_models(models: Collection[Any]) -> list[Any] | None:
    return None if len(models) == 1 and None in models else list(models)
