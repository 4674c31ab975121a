"""The columns of an evaluation: truths, each model's predictions, weights and keys."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.errors import BadValueError, PositiveLabelError, invalid_parameter
from fastmetrics.files.class_order import in_class_order
from fastmetrics.files.columns import Column, KeyColumn, LabelColumn
from fastmetrics.files.reader import Batch, Reader, joined
from fastmetrics.files.shard import Shard, folded
from fastmetrics.files.sources import FileError
from fastmetrics.inputs.arrays import Several, first_row
from fastmetrics.inputs.encoding import Coded, listed
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.record import Inputs, models_of
from fastmetrics.inputs.task import Choices


def names_in(names: Inputs) -> list[str]:
    return [name_in(names.argument_of(place), x) for place, x in names.columns().items()]


def name_in(argument: str, given: Any) -> str:
    if not isinstance(given, str):
        raise invalid_parameter(argument, type(given).__name__, "the name of a column")
    return given


def matches_of(name: str, shard: Shard) -> list[str]:
    """A column's name or, if there is none such, the names that it matches with * for any text."""
    if "*" not in name or shard.places_of(name):
        return [name]
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE | re.DOTALL)
    return [x for x in shard.names if x and pattern.fullmatch(x)] or [name]


class Predictions:
    """Reads those columns, and puts files, lines and column names into the errors they cause."""

    def __init__(
        self,
        reader: Reader,
        truth: str,
        models: Mapping[Any, Sequence[str]],
        *,
        choices: Choices | None,
        sample_weight: str | None = None,
        by: Sequence[str] = (),
        cluster: str | None = None,
        numbers: Sequence[str] = (),
        labels: Sequence[Any] | None = None,
        text_labels: bool = False,
    ) -> None:
        """Without the `choices` of a plan, the contents decide what is a label."""
        self.reader, self._given_labels, self._names = reader, labels, Inputs(None, {})
        only_numbers = choices is not None and choices.only_numbers
        are_numbers = only_numbers or (choices is not None and choices.scores)
        reader.shards[0].place_of(truth)  # of several absent columns, this is the one to name
        of_labels = partial(LabelColumn, as_written=text_labels, spellings={})
        self.truth = Column(truth) if only_numbers else of_labels(truth)
        self.models: dict[Any, list[Column]] = {}
        for model, given in models.items():
            names = self._matched(given)
            self.models[model] = [
                Column(x) if are_numbers or len(names) > 1 else of_labels(x) for x in names
            ]
        self.weight = None if sample_weight is None else Column(sample_weight)
        self.keys = [KeyColumn(name) for name in by]
        self.cluster = None if cluster is None else KeyColumn(cluster)
        self.numbers = {name: Column(name) for name in numbers}
        self._classes: list[Any] | None = None
        if any(len(columns) > 1 for columns in self.models.values()):
            if only_numbers:
                raise ValueError("a regression metric takes one column of predictions per model")
            self._order_by_class()

    def _matched(self, given: Sequence[str]) -> list[str]:
        def in_shard(shard: Shard) -> list[str]:
            found = [x for name in given for x in matches_of(name, shard) if x != self.truth.name]
            return found or list(given)

        first, *others = self.reader.shards
        names = in_shard(first)
        if len({first.place_of(name) for name in names}) < len(names):
            raise ValueError(f"the columns of one model must differ, but are {listed(names)}")
        for shard in others:
            for name in {*map(folded, in_shard(shard))} - {*map(folded, names)}:
                first.place_of(next(x for x in in_shard(shard) if folded(x) == name))
        return names

    def _order_by_class(self) -> None:
        """A first pass over the truths finds the classes, as any one file may lack some."""
        found: set[Any] = set()
        for batch in self.reader.batches([self.truth], is_glance=True):
            with self.explaining(batch):
                found.update(as_labels(batch.values[self.truth], "y_true").encoded()[0].tolist())
            if self._given_labels is not None:
                break
        models = {k: Several({c.name: c for c in x}) for k, x in self.models.items() if len(x) > 1}
        models, self._classes = in_class_order(models, lambda: sorted(found), self.labels)
        self.models |= {model: list(columns.values()) for model, columns in models.items()}

    @classmethod
    def named(
        cls, reader: Reader, names: Inputs, choices: Choices, text_labels: bool
    ) -> Predictions:
        """For a record of names."""
        for role in ("time", "query"):
            if getattr(names, role) is not None:
                raise NotImplementedError(role)
        found = cls(
            reader,
            name_in("y_true", names.truth),
            {k: list(x) if isinstance(x, Several) else [x] for k, x in names.models.items()},
            choices=choices,
            sample_weight=names.weight and name_in("sample_weight", names.weight),
            by=list(names.keys.values()),
            cluster=names.cluster and name_in("cluster", names.cluster),
            numbers=list(names.extras.values()),
            labels=choices.labels,
            text_labels=text_labels,
        )
        found._names = names
        return found

    def typed(self, choices: Choices) -> dict[str, Any]:
        """The options that name classes, as the rows read so far hold those."""
        return {"pos_label": self.truth.label(choices.pos_label), "labels": self.labels}

    def whole(self) -> Batch:
        return joined(list(self.batches()))

    def inputs(self, batch: Batch, is_whole: bool = True) -> Inputs:
        extras = {k: batch.values[self.numbers[x]] for k, x in self._names.extras.items()}
        return Inputs.of(
            batch.values[self.truth],
            self.y_pred(batch),
            self.sample_weight(batch),
            self.by(batch, is_whole),
            cluster=self.clusters(batch) if is_whole else batch.values.get(self.cluster),  # type: ignore[arg-type]
            extras=extras,
            argument=self._names.argument,
        )

    @property
    def labels(self) -> list[Any] | None:
        """The `labels` to evaluate with, once a batch has been read."""
        if self._classes is not None or self._given_labels is None:
            return self._classes
        return [self.truth.label(label) for label in self._given_labels]

    def batches(self) -> Iterator[Batch]:
        predictions = (column for columns in self.models.values() for column in columns)
        columns = [self.truth, *predictions, self.weight, *self.keys, self.cluster]
        return self.reader.batches([*filter(None, columns), *self.numbers.values()])

    def y_pred(self, batch: Batch) -> Any:
        """As `evaluate` takes it: one model's predictions, or a dict of several."""

        def stacked(columns: list[Column]) -> Any:
            values = [batch.values[column] for column in columns]
            return values[0] if len(values) == 1 else np.column_stack(values)

        models = {model: stacked(columns) for model, columns in self.models.items()}
        return models.get(None, models)

    def sample_weight(self, batch: Batch) -> Any:
        return None if self.weight is None else batch.values[self.weight]

    def clusters(self, batch: Batch) -> Any:
        """Typed as keys are, so that a file of any format gives the same resamples."""
        values = None if self.cluster is None else batch.values[self.cluster]
        return (
            _typed(self.cluster, values) if self.cluster and isinstance(values, Coded) else values
        )

    def by(self, batch: Batch, is_whole: bool = False) -> dict[str, Any] | None:
        """Only the whole data can show that keys in text are all integers."""
        keys: dict[str, Any] = {}
        for column in self.keys:
            values = batch.values[column]
            if is_whole and isinstance(values, Coded):
                keys[column.name] = _typed(column, values)
            else:
                keys[column.name] = values
        return keys or None

    def _arguments(self) -> dict[str, list[Column]]:
        """The columns behind each argument that an error of the engine may name."""
        arguments = {"y_true": [self.truth], **models_of(self.models)[1]}
        if len(self.models) == 1:
            arguments["y_pred"] = next(iter(self.models.values()))
        if self.weight is not None:
            arguments["sample_weight"] = [self.weight]
        return arguments

    @contextmanager
    def explaining(
        self, batch: Batch | None, earlier: frozenset[Any] = frozenset()
    ) -> Iterator[None]:
        """Reword errors about the rows of `batch`. `earlier` are the classes of those before it."""
        arguments = {k: _described(columns) for k, columns in self._arguments().items()}
        try:
            yield
        except FileError:
            raise
        except ValueError as error:
            if batch is not None and isinstance(error, BadValueError):
                names = arguments.get(error.argument, error.argument)
                error.explain({error.argument: names}, batch.locate(error.position))
                raise
            pattern = "|".join(map(re.escape, sorted(arguments, key=len, reverse=True)))
            message = re.sub(rf"(?<!')({pattern})", lambda x: arguments[x[0]], str(error))
            if message == str(error) and not earlier:
                raise
            if isinstance(error, PositiveLabelError):
                raise PositiveLabelError(message, "", error.labels) from None
            if batch is None:
                raise ValueError(message) from None
            raise self._located(message, batch, earlier) from None

    def _located(self, message: str, batch: Batch, earlier: frozenset[Any]) -> FileError:
        """Point at a row of a class that is one too many, if that is the trouble."""
        is_surplus = " is for two" in message
        if is_surplus or "labels lacks" in message:
            found, codes = as_labels(batch.values[self.truth], "y_true").encoded()
            by_frequency = found[np.argsort(-np.bincount(codes), kind="stable")].tolist()
            allowed = [*dict.fromkeys([*earlier, *by_frequency])][:2] if is_surplus else self.labels
            odd = np.array([label not in (allowed or ()) for label in found.tolist()])
            if odd.any():
                row = first_row(odd[codes])
                label = listed([found[codes[row]]])
                return FileError(f"{batch.locate(row)} has {label}: {message}")
        return FileError(f"{batch.files}: {message}")


def _typed(column: KeyColumn, values: Coded) -> Coded:
    used = np.flatnonzero(np.bincount(values.codes))  # a dropped row may have left a blank
    typed = column.typed(values.candidates[used])
    candidates = np.full(len(values.candidates), typed[0], typed.dtype)
    candidates[used] = typed
    return Coded(candidates, values.codes)


def _described(columns: Sequence[Column]) -> str:
    names = listed([column.name for column in columns])
    return f"column {names}" if len(columns) == 1 else f"the scores in {names}"
