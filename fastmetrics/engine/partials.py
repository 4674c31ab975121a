"""A partial: all that is kept of some rows, and what partials must agree on to be merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Form
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Position
from fastmetrics.inputs.keys import Keys, KeyType
from fastmetrics.inputs.labels import positive_class
from fastmetrics.inputs.times import refuse_several_zones
from fastmetrics.statistics.base import State
from fastmetrics.statistics.tally import Columns

ZONED = "time with a zone"
# Format 1 did not record whether times were in UTC or had no zone. The next batch settles it.
MAYBE_ZONED = "time that may have had a zone"
_DISAGREEMENTS = (
    "the shape of the inputs",
    "the number of columns",
    f"the keys of {arg('by=')} (their names, order and types)",
    "whether labels are text or numbers",
    f"the classes that the columns stand for (list them all with {arg('labels=')})",
)


class Shape(NamedTuple):
    """What batches must agree on to be merged, and the classes that they have shown so far."""

    form: Form
    n_columns: int
    key_kinds: tuple[str, ...]  # one per key
    text_labels: bool
    column_classes: tuple[Any, ...] | None
    binary_classes: frozenset[Any]
    classes_found: frozenset[Any]
    zone_of_periods: str | None = None

    def joined(self, other: Shape, pos_label: Any) -> Shape:
        """The shape of both batches together, or an error saying why they do not fit."""
        if self == other:
            return self
        ours, theirs = self._settled_by(other), other._settled_by(self)
        refuse_several_zones([x.zone_of_periods for x in (self, other) if x.zone_of_periods])
        for before, now, what in zip(ours, theirs, _DISAGREEMENTS, strict=False):
            if before != now:
                raise InputError(f"batches differ in {what}: {before!r} before, and {now!r} now")
        binary_classes = self.binary_classes | other.binary_classes
        if binary_classes:
            positive_class(binary_classes, pos_label, "all the batches")
        found = self.classes_found | other.classes_found
        return ours._replace(binary_classes=binary_classes, classes_found=found)

    def _settled_by(self, other: Shape) -> Shape:
        kinds = list(self.key_kinds)
        for k, (kind, theirs) in enumerate(zip(kinds, other.key_kinds, strict=False)):
            if theirs in (kind.replace(MAYBE_ZONED, x) for x in (ZONED, "datetime64")):
                kinds[k] = theirs
        return self._replace(key_kinds=tuple(kinds))


def _kind_of_key(values: Array, kind: KeyType) -> str:
    if kind.zone is not None:
        return ZONED
    if values.dtype.kind == "O":
        return type(values[0]).__name__
    return "number" if values.dtype.kind in "fiub" else values.dtype.type.__name__


def kinds_of_keys(keys: Keys, given_as: Iterable[Any]) -> tuple[str, ...]:
    """A key's name counts where the user chose it, as in a dict, but not if a series carried it."""
    kinds = list(map(_kind_of_key, keys.arrays, keys.types))
    for k, name in enumerate(given_as):
        kinds[k] = kinds[k] if isinstance(name, Position) else f"{name}: {kinds[k]}"
    return tuple(kinds)


@dataclass(frozen=True)
class ByUnit:
    """Names a model's partial by cluster or by span of time, which its intervals need."""

    model: Any
    kind: str
    n_group_keys: int  # the keys before those of the units


class Partial(NamedTuple):
    """One model's states. Partials merge, and finish to their rows' metrics."""

    shape: Shape
    keys: Keys | None
    n_rows: Any  # a number, or one per group
    has_weight: bool
    states: tuple[State, ...]

    @property
    def n_groups(self) -> int:
        return 1 if self.keys is None else self.keys.n_groups

    def with_tallies(self, change: Callable[[Columns], Columns]) -> Partial:
        if Columns not in map(type, self.states):
            return self
        states = tuple(change(x) if isinstance(x, Columns) else x for x in self.states)
        return self._replace(states=states)
