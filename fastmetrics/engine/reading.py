"""Deciding what one model's inputs are, and reading them in each way its statistics need."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.costs import CostColumn
from fastmetrics.definitions.metric import Form
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import as_array, as_numbers, as_vector
from fastmetrics.inputs.domains import FINITE, Interval
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.labels import (
    Labels,
    as_label_list,
    as_labels,
    greater_class,
    not_in_labels,
    position_reader,
    positive_class,
)
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import LabelPair, Reader, Rows
from fastmetrics.inputs.task import Choices
from fastmetrics.inputs.views import Binary, column_rows, indicator_reader, label_rows, value_rows
from fastmetrics.statistics.base import View

DEFAULT_THRESHOLD = 0.5
_IGNORED = -100  # beside logits, far likelier to be padding than a class
_ROUNDED = 0.02  # by which probabilities rounded for a file may miss a sum of 1
_THRESHOLDABLE = Interval(
    0.0, 1.0, f"in [0, 1] for the default threshold of 0.5 to apply; give {arg('a threshold')}"
)


def _thresholder(threshold: float | None, name: str) -> Reader:
    allowed = _THRESHOLDABLE if threshold is None else FINITE

    def read(scores: Array, start: int) -> Array:
        allowed.check(scores, name, start)
        with np.errstate(over="ignore"):
            return scores >= (DEFAULT_THRESHOLD if threshold is None else threshold)

    return read


def _refuse_unless_complementary(pair: Array, name: str) -> None:
    """One column speaks for two classes only if the other says the same: 1 - p, or -margin."""
    with np.errstate(all="ignore"):
        sums = np.add(pair[:, 0], pair[:, 1], dtype=np.float64)
    if not (backend().within(sums, 1 - _ROUNDED, 1 + _ROUNDED) or backend().within(sums, 0.0, 0.0)):
        FINITE.check(pair, name)
        raise InputError(
            f"the two columns of {arg(name)} do not sum to 1, so they are not class probabilities",
            "give one score per row, or a dict for several models",
        )


class Reading:
    """One model's truths and predictions. Each view notes the classes it relied on."""

    def __init__(self, choices: Choices, inputs: Inputs, model: Any) -> None:
        self._choices, self.inputs, self._given = choices, inputs, inputs.models[model]
        y_pred, name, self._w = self._given, inputs.name_of(model), inputs.w
        if inputs.truth is not None:
            self.truth = inputs.truth_as(numbers=choices.only_numbers)
        if choices.only_numbers or choices.scores:
            self.prediction = Labels(as_numbers(y_pred, name, exact=choices.scores), None, name)
        else:
            self.prediction = as_labels(y_pred, name, sparse=True)
        if inputs.truth is None:
            self.truth = self.prediction  # a stand-in of the same shape, which no view may read
        y, p = self.truth.values, self.prediction.values
        self.n_rows = len(Rows(y, p, self._w, (self.truth.name, name)))
        self.width = 1 if p.ndim == 1 else p.shape[1]
        self.form: Form = "vector" if p.ndim == 1 else "pair" if self.width == 2 else "matrix"
        if y.ndim > 1 or (choices.only_numbers and p.ndim > 1):
            self.form = "table"
        if choices.labels is not None and (
            self.form == "table"
            or (self.form == "vector" and not (choices.scores or choices.ordered))
        ):
            raise InputError(
                f"{arg('labels=')} is for naming the classes of a score matrix, or ordering the "
                "grades of a weighted kappa",
                "to choose among predicted labels, use a function such as f1_score",
            )
        self.binary_classes: frozenset[Any] = frozenset()
        self.column_classes: tuple[Any, ...] | None = None
        self.classes_found: frozenset[Any] = frozenset()
        self._views: dict[View, Rows] = {}

    def view(self, view: View, groups: Groups | None = None) -> Rows:
        if view not in self._views:
            self._views[view] = self._made(view)
            if self.inputs.extras:
                self._views[view].extras = self.inputs.once("costs", self._costs)
        rows = self._views[view]
        if groups is not None:
            rows.groups, rows.n_groups = groups.codes, groups.size
        return rows

    def _made(self, view: View) -> Rows:
        if self.inputs.truth is None and view != "predictions":
            raise InputError(f"{arg('y_true')} is None, but every metric except mean needs it")
        return getattr(self, "_" + view)()

    def _rows(self, p: Array, read_y: Reader | None, read_p: Reader | None = None) -> Rows:
        return Rows(self.truth.values, p, self._w, ("y_true", self.prediction.name), read_y, read_p)

    def _costs(self) -> dict[Any, Array]:
        extras = self.inputs.extras.items()
        costs = {key: as_vector(x, str(key)) for key, x in extras if isinstance(key, CostColumn)}
        for key, values in costs.items():
            if len(values) != self.n_rows:
                raise InputError(
                    f"{arg(str(key))} has {len(values):,} rows, "
                    f"but {arg('y_true')} has {self.n_rows:,}"
                )
        return costs

    def _as_given(self) -> Rows:
        names = "y_true", self.prediction.name
        y, p = map(as_array, (self.inputs.truth, self._given), names)
        return Rows(y, p, self._w, names)

    def _values(self) -> Rows:
        y, (p, _, name) = self.truth.decoded(self.truth.values), self.prediction
        return value_rows(y, self.prediction.decoded(p), self._w, name)

    def _predictions(self) -> Rows:
        if self.inputs.truth is not None and self.truth.categories is None:
            return self._values()  # which checks the truths too
        name = self.prediction.name
        p = as_numbers(self.prediction.decoded(self.prediction.values), name)
        return Rows(p, p, self._w, (name, name))

    def _truth(self) -> Rows:
        truth, (p, _, name) = Binary(self.truth), self.prediction

        def none_flagged(scores: Array, start: int) -> Array:
            FINITE.check(scores, name, start)
            return np.zeros(len(scores), bool)

        return self._rows(p, truth.reader(self._positive(truth)), none_flagged)

    def _positive(self, *columns: Binary) -> Any:
        self.binary_classes = self.binary_classes.union(*(column.classes for column in columns))
        name = "y_true" if len(columns) == 1 else f"y_true with {self.prediction.name}"
        if self._choices.labels is not None and (
            extra := self.binary_classes - {*self._choices.labels}
        ):
            raise not_in_labels(sorted(extra), self._choices.labels)
        return positive_class(self.binary_classes, self._choices.pos_label, name)

    def _binary(self) -> Rows:
        truth, (scores, _, name) = Binary(self.truth), self.prediction
        positive = self._positive(truth)
        if scores.ndim > 1:
            _refuse_unless_complementary(scores, name)
            known = self._choices.pos_label is None and self._choices.labels is None
            later = positive if known else greater_class(truth.classes, self._choices.labels, name)
            scores = scores[:, int(later == positive)]
        return self._rows(scores, truth.reader(positive))

    def _columns(self) -> Rows:
        labels: Any = self._choices.labels
        truth, (scores, _, name) = self.truth, self.prediction
        if truth.values.ndim > 1:
            return column_rows(truth, scores, self._w, name, None)
        found, codes = truth.encoded()
        self.classes_found = frozenset(found.tolist())
        if labels is None and self._choices.numbers_columns and _IGNORED in self.classes_found:
            raise InputError(
                f"{arg('y_true')} holds {_IGNORED}, which PyTorch uses to mark rows to ignore",
                f"leave those rows out or, if it is a class, list it in {arg('labels=')}",
            )
        # A batch may lack a class, so `Plan.check_complete` later confirms what is assumed here.
        may_lack_some = self.inputs.is_batch or self._choices.numbers_columns
        if labels is None and may_lack_some and self.classes_found <= set(range(self.width)):
            labels = range(self.width)
        self.column_classes = tuple((found if labels is None else as_label_list(labels)).tolist())
        return column_rows(Labels(codes, found, truth.name), scores, self._w, name, labels)

    def _labels(self) -> Rows:
        threshold, (p, _, name) = self._choices.threshold, self.prediction
        scores, binary = self._choices.scores, self._choices.binary
        if self.form == "table" and scores:
            rows = label_rows(self.truth, self.prediction, self._w)
            return self._rows(rows.p, indicator_reader("y_true"), _thresholder(threshold, name))
        if (self.form == "vector" and scores) or (
            self.form == "pair"
            and (binary or threshold is not None or self._choices.pos_label is not None)
        ):
            rows = self.view("binary")
            return self._rows(rows.p, rows.read_y, _thresholder(threshold, name))
        if self.form in ("pair", "matrix"):
            return self._most_probable()
        if self.form == "vector" and binary:
            truth, prediction = Binary(self.truth), Binary(self.prediction)
            positive = self._positive(truth, prediction)
            return self._rows(p, truth.reader(positive), prediction.reader(positive))
        if (labels := self._choices.labels) is not None:
            return self._rows(
                p, *(position_reader(x, labels) for x in (self.truth, self.prediction))
            )
        return label_rows(self.truth, self.prediction, self._w)

    def _label_pairs(self) -> Rows:
        rows, classes = self.view("labels"), self.binary_classes
        are_numbers = self.truth.categories is None and self.prediction.categories is None
        if self.form != "vector" or self._choices.scores or not are_numbers or len(classes) != 2:
            return rows
        if rows.read_y is None or rows.read_p is None or max(map(abs, classes)) > 2**53:
            return rows
        positive = positive_class(classes, self._choices.pos_label)
        (negative,) = classes - {positive}
        unread = self._rows(rows.p, None)
        unread.pair = LabelPair((negative, positive), rows.read_y, rows.read_p)
        return unread

    def _most_probable(self) -> Rows:
        if self._choices.threshold is not None:
            raise InputError(
                f"{arg('threshold')} is for two classes", "with more, the highest score wins"
            )
        columns, name = self.view("columns"), self.prediction.name

        def highest(scores: Array, start: int) -> Array:
            if scores.shape[1] > 2 and (best := backend().highest_columns(scores)) is not None:
                return best
            FINITE.check(scores, name, start)
            # Between two classes a tie goes to the later, as a threshold of 0.5 has it.
            return (scores[:, 1] >= scores[:, 0]).astype(np.int64)

        rows = Rows(columns.y, columns.p, self._w, columns.names, columns.read_y, highest)
        rows.categories = np.arange(self.width)  # so that no block need look for its classes
        return rows
