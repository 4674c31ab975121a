"""Class labels: what counts as one, which is positive, and which column each belongs to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import (
    BadValueError,
    ExtraClassError,
    InputError,
    PositiveLabelError,
    arg,
    invalid_parameter,
)
from fastmetrics.inputs.arrays import as_csr, as_numbers, first_row, is_sparse
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Encoded, array_or_encoded, encode, listed, positions_in


class Labels(NamedTuple):
    """Numeric labels as given, or codes into `categories`. A matrix holds multilabel indicators.

    Numbers are not yet checked: that is cheaper inside the pass that reads them.
    """

    values: Any
    categories: Array | None
    name: str

    def decoded(self, values: Array) -> Array:
        return values if self.categories is None else self.categories[values]

    def encoded(self) -> Encoded:
        if self.categories is not None:
            return Encoded(self.categories, self.values)
        return encode(as_whole(self.values, self.name), self.name)


def as_labels(values: Any, name: str, sparse: bool = False) -> Labels:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub":
        return Labels(values, None, name)
    if sparse and is_sparse(values) and values.ndim == 2 and values.shape[1] > 1:
        return Labels(as_csr(values), None, name)
    column = array_or_encoded(values, name)
    if not isinstance(column, Encoded):
        return Labels(as_numbers(column, name), None, name)
    if column.distinct.dtype.kind in "fiub":
        return Labels(column.distinct[column.codes], None, name)
    if len(column.distinct) and isinstance(column.distinct[0], bytes):
        raise invalid_parameter(f"a label in {name}", column.distinct[0], "decoded to text")
    return Labels(column.codes, column.distinct, name)


def as_label_vector(values: Any, name: str) -> Labels:
    labels = as_labels(values, name)
    if labels.values.ndim > 1:
        shape = labels.values.shape
        raise InputError(f"{arg(name)} must have one label per row here, but has shape {shape}")
    return labels


def as_label_list(labels: Any, name: str = "labels") -> Array:
    """The classes that a `labels=` option names, in the order given."""
    given = as_label_vector(labels, name)
    if not len(given.values):
        raise InputError(f"{arg(name)} is empty", "name at least one class")
    return given.decoded(as_whole(given.values, name))


def as_whole(values: Array, name: str, start: int = 0) -> Array:
    """Labels as integers where they fit. A fraction is a score, so it is refused."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    if (integers == values).all():
        return integers
    FINITE.check(values, name, start)
    if (fractional := values != np.floor(values)).any():
        problem = f"is {values[fractional][0]}, a continuous score where a class label is needed"
        remedy = f"give {arg('a threshold')} to turn scores into labels"
        raise BadValueError(
            name, start + first_row(fractional), problem, remedy * (name != "y_true")
        )
    return values


def as_indicators(values: Array, name: str, start: int = 0) -> Array:
    """A dense multilabel matrix as booleans. It holds 0 and 1, or -1 and 1."""
    if values.dtype.kind == "b":
        return values
    flat = values.ravel()
    for absent in (0, -1) if values.dtype.kind != "u" else (0,):
        if (marks := backend().mark(flat, absent, 1)) is not None:
            return marks.reshape(values.shape)
    FINITE.check(values, name, start)
    other = (values != 0) & (values != 1)
    problem = f"has {values[other][0]}, but a multilabel matrix holds only 0 and 1"
    raise BadValueError(name, start + first_row(other), problem)


def two_values(values: Array, name: str, start: int = 0) -> set[Any]:
    """One or two of the labels in `values`: all there are, if the column is binary."""
    first, other = backend().first_two(values)
    if values.dtype.kind == "f" and not (first % 1 == 0 and other % 1 == 0):
        as_whole(values, name, start)
    return {first, other}


def _marked(name: str) -> str:
    """One argument, or two as in "y_true with y_pred"."""
    return " with ".join(map(arg, name.split(" with ", 1)))


def not_binary(classes: Collection[Any], name: str) -> ExtraClassError:
    found = f"{len(classes):,} classes ({listed(sorted(classes, key=str))})"
    return ExtraClassError(
        f"{_marked(name)} has {found}, but this metric is for two",
        "for more, use an averaged one such as f1_macro or roc_auc_ovr",
    )


def not_in_labels(extra: Any, labels: Any) -> ExtraClassError:
    problem = f"{arg('y_true')} has classes that {arg('labels')} lacks: {listed(extra)}"
    return ExtraClassError(problem, allowed=list(labels))


def positive_class(classes: Collection[Any], pos_label: Any, name: str = "y_true") -> Any:
    """The positive label, given the classes seen so far. It never depends on which came first."""
    if len(classes) > 2:
        raise not_binary(classes, name)
    if pos_label is None:
        if {*classes} <= {0, 1} or {*classes} <= {-1, 1}:
            return 1
        remedy = f"name the positive one with {arg('pos_label')}"
    elif pos_label in classes or (
        len(classes) < 2 and all(isinstance(x, str) == isinstance(pos_label, str) for x in classes)
    ):
        return pos_label
    else:
        remedy = f"{arg(f'pos_label={pos_label!r}')} is not among them"
    found = sorted(classes, key=str)
    raise PositiveLabelError(f"the labels in {_marked(name)} are {listed(found)}", remedy, found)


def column_of_class(found: Array, n_columns: int, labels: Any, name: str) -> Array:
    """For each class found in y_true, its column in a score matrix. Columns are in sorted order."""
    if labels is None:
        if len(found) != n_columns:
            raise InputError(
                f"{arg('y_true')} has {len(found)} classes ({listed(found)}), but {arg(name)} is "
                f"for {n_columns}",
                f"list every class with {arg('labels=')}",
            )
        return np.arange(n_columns)
    labels = as_label_list(labels)
    if len(labels) != n_columns:
        raise InputError(
            f"{arg('labels')} names {len(labels)} classes, but {arg(name)} is for {n_columns}"
        )
    if not (labels[1:] > labels[:-1]).all():
        raise InputError(
            f"{arg('labels')} ({listed(labels)}) must be distinct and sorted, since the columns of "
            f"{arg(name)} are read in sorted class order",
            "sort the labels and put the columns in the same order",
        )
    columns = positions_in(labels, found, "y_true with labels")
    if columns.min(initial=0) < 0:
        raise not_in_labels(found[columns < 0], labels.tolist())
    return columns


def greater_class(classes: Collection[Any], labels: Any, name: str) -> Any:
    """The class that one column of scores speaks for: the later of two in sorted order."""
    if labels is None and len(classes) == 2:
        return max(classes)
    column_of_class(as_label_list(sorted(classes), "y_true"), 2, labels, name)
    return as_label_list(labels).tolist()[1]


def position_reader(column: Labels, labels: Sequence[Any]) -> Callable[[Array, int], Array]:
    """Reads parts of a column as positions in `labels`, which must list every class once."""
    if len(set(labels)) < len(labels):
        raise InputError(f"{arg('labels')} names a class twice: {listed(labels)}")
    known = as_label_list(labels)

    def read(values: Array, start: int) -> Array:
        found, codes = column._replace(values=as_whole(values, column.name, start)).encoded()
        positions = positions_in(known, found, f"labels with {column.name}").take(codes)
        if positions.min() < 0:
            row = first_row(positions < 0)
            problem = f"is {listed([found[codes[row]]])}, which {arg('labels')} lacks"
            raise BadValueError(column.name, start + row, problem)
        return positions

    return read
