"""From a record of column names to records of values, a batch at a time or whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastmetrics.errors import ExtraClassError, InputError
from fastmetrics.files.buffers import is_list
from fastmetrics.files.columns import Column, ListColumn, StartAgain
from fastmetrics.files.keys import FeatureColumn, KeyColumn
from fastmetrics.files.labels import LabelColumn
from fastmetrics.files.reader import Batch, Reader, gathered, joined
from fastmetrics.files.shard import Shard
from fastmetrics.files.times import TimeColumn
from fastmetrics.inputs.arrays import Several, first_row
from fastmetrics.inputs.class_columns import in_class_order
from fastmetrics.inputs.encoding import encode, listed
from fastmetrics.inputs.groups import Groups, from_columns
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.names import folded, matches_of, spellings_of
from fastmetrics.inputs.record import Inputs, Origin, Place
from fastmetrics.inputs.task import Choices

if TYPE_CHECKING:
    from fastmetrics.files.description import Files
    from fastmetrics.files.joining import JoinedReader

Outcome = TypeVar("Outcome")
_FIRST_ROWS = 64
_BYTES_PER_GROUP = 64  # of rows in a batch: about what each group holds in any case


def _width_of_lists(shards: list[Shard], name: str) -> int | None:
    """The length of a column's first list, or None if it holds no lists."""
    for shard in shards:
        place = shard.place_of(name)
        if not is_list(shard.types[place]):
            return None
        for piece in shard.pieces([place], _FIRST_ROWS):
            if len(lists := piece.columns[0].drop_null()):
                return max(len(lists[0]), 1)
    return 1


def width_of(shard: Shard, names: Sequence[str]) -> int:
    """How many values each row has in these columns, which may be patterns or absent."""
    found = [x for name in names for x in matches_of(name, shard.names) or [name]]
    return sum(_width_of_lists([shard], x) or 1 for x in found if len(shard.places_of(x)) == 1)


class Scan:
    """The columns that a call names. Errors in their rows say which file, line and column."""

    def __init__(
        self,
        files: Files,
        reader: Reader | JoinedReader,
        names: Inputs,
        choices: Choices,
        every: Any,
    ) -> None:
        self.reader, self._files, self._choices, self._every = reader, files, choices, every
        self._spellings_seen: dict[Any, str] = {}
        self._classes: list[Any] | None = None
        if isinstance(names.truth, str):  # of several absent columns, this is the one to name
            reader.shards_with(names.truth)[0].place_of(names.truth)
        self.names = names.changed(
            models={k: self._matched(x, names) for k, x in names.models.items()}
        )
        self._columns = self.names.map(self._column_for)
        self._origin = Origin(spellings_of(self.names))
        truth, models = self._columns.truth, self._columns.models.values()
        has_several = any(isinstance(x, Several) or x.width > 1 for x in models)
        if has_several and isinstance(truth, Column) and truth.width == 1:
            if choices.only_numbers:
                raise InputError("a regression metric takes one column of predictions per model")
            self._order_by_class()
        self._row_bytes = 8 * sum(column.width for column in self._columns.columns().values())

    def _matched(self, given: Any, names: Inputs) -> Any:
        """A model's columns, with each pattern such as "p_*" replaced by the names that it fits."""
        patterns = list(given) if isinstance(given, Several) else [given]

        def in_shard(shard: Shard) -> list[str]:
            others = [x for x in shard.stored_names if x != names.truth]
            return [
                x
                for name in patterns
                for x in (
                    matches_of(name, others) if "*" in name and not shard.places_of(name) else []
                )
                or [name]
            ]

        first, *rest = self.reader.shards_with(patterns[0])
        found = in_shard(first)
        if len({first.place_of(name) for name in found}) < len(found):
            raise InputError(f"the columns of one model must differ, but are {listed(found)}")
        known = set(map(folded, found))
        for shard in rest:  # a class that only later files have must not go unread
            for name in in_shard(shard):
                if folded(name) not in known:
                    first.place_of(name)
        return found[0] if len(found) == 1 else Several({name: name for name in found})

    def _column_for(self, place: Place, name: str) -> Column:
        role, choices = place.role, self._choices
        if role == "time":
            return TimeColumn(name, self._files.time_zone, has_periods=isinstance(self._every, str))
        if role in ("keys", "cluster", "query", "features") or place[:2] == ("extras", "stratify"):
            return FeatureColumn(name) if role == "features" else KeyColumn(name)
        if role not in ("truth", "models") or place.part is not None:
            return Column(name)
        if width := _width_of_lists(self.reader.shards_with(name), name):
            return ListColumn(name, width)
        if choices.only_numbers or (role == "models" and choices.scores):
            return Column(name)
        return LabelColumn(name, self._files.text_labels, self._spellings_seen)

    def _order_by_class(self) -> None:
        """A first pass over the truths finds the classes, as any one file may lack some."""
        truth, models, found = self._columns.truth, self._columns.models, set()
        for batch in self.reader.batches([truth], is_glance=True):
            with Inputs(None, {}, origin=self._origin._replace(locate=batch.locate)).explaining():
                found.update(as_labels(batch.values[truth], "y_true").encoded()[0].tolist())
            if self._choices.labels is not None:
                break
        given, lists = self.labels, {k: x for k, x in models.items() if isinstance(x, ListColumn)}
        # Entries have no names: they are in the order given, or else in sorted class order.
        entries = {
            k: Several({f"{x.name}[{j}]": j for j in range(x.width)})
            for k, x in lists.items()
            if given
        }
        ordered, self._classes = in_class_order(models | entries, lambda: sorted(found), given)
        for model, column in lists.items():
            if given and given != self._classes:
                column.order = list(ordered[model].values())
            elif self._classes is None and len(found) == column.width:
                self._classes = sorted(found)
        self._columns.models = ordered | lists

    @property
    def labels(self) -> list[Any] | None:
        if self._classes is not None or self._choices.labels is None:
            return self._classes
        return list(map(self._label, self._choices.labels))

    def _label(self, given: Any) -> Any:
        truth = self._columns.truth
        return truth.label(given) if isinstance(truth, Column) else given

    def class_options(self) -> dict[str, Any]:
        """The options that name classes, as the rows read so far hold those: "1" may be 1."""
        return {"pos_label": self._label(self._choices.pos_label), "labels": self.labels}

    def read(self, use: Callable[[Iterator[Batch]], Outcome]) -> Outcome:
        """`use` the batches. That starts again if later rows show that the first were misread."""
        while True:
            with suppress(StartAgain):
                return use(self.reader.batches(list(self._columns.columns().values())))

    def head(self, most_bytes: float) -> tuple[Batch, bool]:
        """The first rows, and whether they are all."""

        def taken(batches: Iterator[Batch]) -> tuple[Batch, bool]:
            held, n_rows = list[Batch](), 0
            for batch in batches:
                if n_rows * self._row_bytes >= most_bytes:
                    return joined(held), False
                held.append(batch)
                n_rows += len(batch.rows)
            return joined(held), True

        head, is_whole = self.read(taken)
        for column in self._columns.columns().values():
            if isinstance(column, KeyColumn):
                head.values[column] = column.whole(head.values[column])
        return head, is_whole

    def numbered(self, batches: Iterator[Batch], n_groups: Callable[[], int]) -> Iterator[Batch]:
        """With numbers for the text of groups and clusters, until `keys_as_written`.

        Each batch takes a pass over all the groups so far, so batches grow with `n_groups`.
        """
        keys = [x for at, x in self._columns.columns().items() if at.role in ("keys", "cluster")]

        def n_rows() -> int:
            most = max([n_groups(), *(key.n_known for key in keys)])
            return most * _BYTES_PER_GROUP // self._row_bytes

        for batch in gathered(batches, n_rows):
            batch.values.update({key: key.numbered(batch.values[key]) for key in keys})
            yield batch

    def keys_as_written(self, keys: Keys | None) -> Groups | None:
        """The groups of `numbered` batches, sorted by their text; or None if they have none."""
        columns = list(self._columns.keys.values())
        if keys is None or not any(x.n_known for x in columns):
            return None
        named = list(map(KeyColumn.named, columns, keys.arrays, keys.types))
        if len(keys) > len(columns):  # the last is the period
            named.append((encode(keys[-1], "time"), keys.types[-1]))
        return from_columns(*zip(*named, strict=True))

    def whole(self) -> Batch:
        return self.head(np.inf)[0]

    def frame(self, batch: Batch) -> dict[str, Any]:
        """The columns by name. One that is also a key is given as its other use has read it."""
        columns = sorted(
            self._columns.columns().values(), key=lambda x: not isinstance(x, KeyColumn)
        )
        return {column.name: column.presented(batch.values[column]) for column in columns}

    def inputs(self, batch: Batch, is_batch: bool = False) -> Inputs:
        inputs = self._columns.map(lambda _, column: column.presented(batch.values[column]))
        return inputs.changed(is_batch=is_batch, origin=self._origin._replace(locate=batch.locate))

    @contextmanager
    def explaining(
        self, batch: Batch | None, earlier: frozenset[Any] = frozenset()
    ) -> Iterator[None]:
        """For errors about the rows of `batch`. `earlier` are the classes of those before it."""
        origin = self._origin._replace(locate=batch and batch.locate)
        with Inputs(None, {}, origin=origin).explaining():
            try:
                yield
            except ExtraClassError as error:
                if batch is not None and not error.place:
                    error.explain({}, self._place_of_extra_class(batch, error.allowed, earlier))
                raise

    def _place_of_extra_class(self, batch: Batch, allowed: Any, earlier: frozenset[Any]) -> str:
        """Where no classes are `allowed` by name, those after the two commonest are too many."""
        truth = self._columns.truth
        if isinstance(truth, Column) and truth.width == 1:
            found, codes = as_labels(batch.values[truth], "y_true").encoded()
            by_frequency = found[np.argsort(-np.bincount(codes), kind="stable")].tolist()
            allowed = set(allowed or [*dict.fromkeys([*earlier, *by_frequency])][:2])
            if (odd := np.array([label not in allowed for label in found.tolist()])).any():
                row = first_row(odd[codes])
                return f"{batch.locate(row)} has {listed([found[codes[row]]])}"
        return batch.files
