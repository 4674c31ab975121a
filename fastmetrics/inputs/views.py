"""Ways of reading the same two columns as `Rows`.

They may be numbers, a binary truth with a score, two labels, or a class with a row of scores.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.sampling import sample_positions
from fastmetrics.backends.threads import SMALLEST_CHUNK
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.labels import (
    Labels,
    as_indicators,
    as_labels,
    as_whole,
    column_of_class,
    not_binary,
    two_values,
)
from fastmetrics.inputs.rows import (
    Reader,
    Rows,
)


def _same_width(y: Any, p: Any, names: tuple[str, str]) -> None:
    if y.shape[1:] != p.shape[1:]:
        raise InputError(
            f"{arg(names[0])} and {arg(names[1])} differ in shape: {y.shape} and {p.shape}"
        )


def value_rows(
    y_true: Any, y_pred: Any, w: Array | None, name: str = "y_pred", exact: bool = False
) -> Rows:
    """Numbers against numbers, in one column or several."""
    y, p = as_numbers(y_true, "y_true"), as_numbers(y_pred, name, exact)
    if y.ndim > 1 or p.ndim > 1:
        _same_width(y, p, ("y_true", name))
    return Rows(y, p, w, ("y_true", name))


class Binary:
    """A column of labels that is taken to have two classes at most. Reading it proves that."""

    __slots__ = ("_labels", "classes")

    def __init__(self, labels: Labels) -> None:
        values, categories, name = self._labels = labels
        if values.ndim > 1 or not len(values):
            problem = f"has shape {values.shape}" if len(values) else "is empty"
            raise InputError(f"{arg(name)} must have one label per row, but {problem}")
        # From each label to the value that stands for it in the column.
        self.classes: dict[Any, Any]
        if categories is None:
            self.classes = {value: value for value in two_values(values, name)}
        else:
            self.classes = {label: code for code, label in enumerate(categories.tolist())}

    def reader(self, positive: Any, one_against_rest: bool = False) -> Reader:
        """Reads labels as booleans: True for `positive`."""
        labels, classes = self._labels, self.classes
        low, high = (codes := sorted(classes.values()))[0], codes[-1]
        yes = classes.get(positive, positive if labels.categories is None else -1)

        def read(values: Array, start: int) -> Array:
            if low == high:
                if backend().mark(values, low, low) is not None:
                    return np.full(len(values), yes == low)
            elif yes in (low, high):
                marks = backend().mark(values, low if yes == high else high, yes)
                if marks is not None:
                    return marks
            if one_against_rest and not isinstance(yes, str):
                return as_whole(values, labels.name, start) == yes
            raise not_binary(labels.encoded().distinct.tolist(), labels.name)

        return read


def label_rows(truth: Labels, prediction: Labels, w: Array | None) -> Rows:
    """Labels against labels in one code space, or two multilabel matrices."""
    y, p, names = truth.values, prediction.values, (truth.name, prediction.name)
    rows = Rows(y, p, w, names)
    _same_width(y, p, names)
    kinds = {y.dtype.kind, p.dtype.kind}
    may_round = kinds == {"i", "u"} or ("f" in kinds and len(kinds - {"b"}) == 2)
    if y.ndim > 1:
        rows.read_y, rows.read_p = indicator_reader(names[0]), indicator_reader(names[1])
    elif (
        truth.categories is not None
        or prediction.categories is not None
        or (may_round and _has_huge_labels(y, p))
    ):
        return coded_rows(truth, prediction, w)
    elif len(y) >= SMALLEST_CHUNK and y.dtype.kind in "iu":
        rows.n_classes = _classes_guessed(y)
    return rows


def _classes_guessed(y: Array, size: int = 256) -> int:
    """Among `size` rows of k equal classes, about size² / 2k repeat another."""
    sample = np.unique(y[sample_positions(len(y), size)])
    repeats, span = size - len(sample), int(sample[-1]) - int(sample[0]) + 1
    return min(span, size**2 // (2 * repeats) if repeats else len(y))


def coded_rows(truth: Labels, prediction: Labels, w: Array | None) -> Rows:
    """Two vectors of labels as positions among `categories`, which are the classes that occur."""
    first, second, names = truth.encoded(), prediction.encoded(), (truth.name, prediction.name)
    rows = Rows(first.codes, second.codes, w, names)
    rows.categories = first.distinct
    if first.distinct.dtype != second.distinct.dtype or not np.array_equal(
        first.distinct, second.distinct
    ):
        rows.categories, tables = union([first.distinct, second.distinct], " with ".join(names))
        rows.read_y, rows.read_p = (
            None if len(table) == len(rows.categories) else _renumberer(table) for table in tables
        )
    return rows


def _renumberer(table: Array) -> Reader:
    narrow = table.astype(np.int32)
    return lambda codes, _: backend().looked_up(narrow, codes, 0)


def _has_huge_labels(*columns: Array) -> bool:
    """Whether an integer is too large to be compared with another type without rounding."""
    return any(
        x.dtype.kind in "iu" and x.itemsize == 8 and not backend().within(x, -(2.0**52), 2.0**52)
        for x in columns
    )


def indicator_reader(name: str) -> Reader:
    """Reads a multilabel matrix as booleans. A sparse one stays sparse."""

    def read(matrix: Any, start: int) -> Any:
        if isinstance(matrix, np.ndarray):
            return as_indicators(matrix, name, start)
        marks = backend().mark(matrix.data, 0, 1)
        if marks is None:
            first = np.flatnonzero((matrix.data != 0) & (matrix.data != 1))[0]
            row = int(np.searchsorted(matrix.indptr, first, "right")) - 1
            as_indicators(np.append(matrix.data[first], 0)[None], name, start + row)
        marked = copy.copy(matrix)
        marked.data = marks
        return marked

    return read


def dense_indicator_reader(name: str) -> Reader:
    read = indicator_reader(name)
    return lambda matrix, start: read(
        matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), start
    )


def column_rows(truth: Labels, scores: Array, w: Array | None, name: str, labels: Any) -> Rows:
    """A matrix of scores against each row's true column, or against a multilabel matrix."""
    names = (truth.name, name)
    if truth.values.ndim > 1:
        _same_width(truth.values, scores, names)
        return Rows(truth.values, scores, w, names, dense_indicator_reader(truth.name))
    found, codes = truth.encoded()
    rows = Rows(codes, scores, w, names)
    rows.categories = found
    n_columns = 2 if scores.ndim == 1 else scores.shape[1]
    columns = column_of_class(found, n_columns, labels, name)
    if len(found) < n_columns:
        rows.read_y = lambda codes, _: columns.take(codes)
    return rows


def binary_rows(
    y_true: Any,
    scores: Array,
    w: Array | None,
    name: str,
    choose_positive: Callable[[Collection[Any]], Any],
    one_against_rest: bool = False,
) -> Rows:
    """A vector of scores against whether each row is of the class that `choose_positive` picks."""
    truth = y_true if isinstance(y_true, Labels) else as_labels(y_true, "y_true")
    rows = Rows(truth.values, scores, w, ("y_true", name))
    column = Binary(truth)
    rows.read_y = column.reader(choose_positive(column.classes), one_against_rest)
    return rows
