"""Class counts: each class's TP, FP, FN and TN, and the full table only on request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inputs.encoding import positions_in, union
from fastmetrics.inputs.labels import Labels, as_whole, two_values
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.views import coded_rows
from fastmetrics.statistics.base import (
    Reducer,
    Statistic,
    View,
    reducer_of,
)
from fastmetrics.statistics.class_entries import ByClass, ClassEntries, summed

_FEW_CLASSES = 64
_WORTH_ENCODING_APART = 1 << 14  # rows, from which joining two columns costs more than a step saves
_BOOLEANS = np.array([False, True])


class Confusion(NamedTuple):
    """Weights along a last axis of classes. `seen` is positive for classes that some row names.

    A class of zero weight still enters a macro average, and one that no row names does not.
    """

    classes: Array
    tp: Array
    fp: Array
    fn: Array
    tn: Array
    seen: Array

    @property
    def cells(self) -> tuple[Array, Array, Array, Array]:
        return self.tp, self.fp, self.fn, self.tn

    @classmethod
    def of_binary(
        cls,
        cells: Sequence[Numeric],
        rows: Sequence[Numeric] | None = None,
        classes: Array = _BOOLEANS,
    ) -> Confusion:
        """From the second class's (TP, FP, FN, TN), in weight and, if that differs, in rows."""
        (tp, fp, fn, tn), (a, b, c, d) = cells, cells if rows is None else rows
        both = np.array([tn, tp, fn, fp, fp, fn, tp, tn, b + c + d, a + b + c], float).T
        return cls(classes, *(both[..., k : k + 2] for k in (0, 2, 4, 6, 8)))

    @classmethod
    def of_classes(cls, classes: Array, tp: Array, fp: Array, fn: Array, seen: Array) -> Confusion:
        """Where each row has one class."""
        return cls(classes, tp, fp, fn, others(tp) + np.maximum(others(fn) - fp, 0), seen)

    @classmethod
    def of_labels(cls, tp: Array, fp: Array, fn: Array, total: Numeric) -> Confusion:
        """Where each row has or lacks every label. `total` is the weight of the rows."""
        tn = np.maximum(total[..., None] - tp - fp - fn, 0)
        return cls(np.arange(tp.shape[-1]), tp, fp, fn, tn, np.ones(tp.shape))

    def at(self, positions: Array, classes: Array) -> Confusion:
        """These classes, given their positions here. At -1 every row is a true negative."""
        absent = positions < 0
        if not absent.any():
            return Confusion(classes, *(field[..., positions] for field in self[1:]))
        everything = sum(cell[..., :1] for cell in self.cells)
        tp, fp, fn, tn, seen = (np.where(absent, 0.0, x[..., positions]) for x in self[1:])
        return Confusion(classes, tp, fp, fn, np.where(absent, everything, tn), seen)


def others(values: Array) -> Array:
    """For each class, the sum over the other classes, without a subtraction that could cancel."""
    if values.shape[-1] == 2:
        return values[..., ::-1]
    sums = np.zeros(values.shape)
    sums[..., 1:] = values[..., :-1].cumsum(-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(-1)[..., ::-1]
    return sums


def _of_two_classes(rows: Rows) -> Confusion | None:
    """The counts in one pass, if the block turns out to have just two classes."""
    y, p, (y_name, p_name) = rows.y, rows.p, rows.names
    if y.dtype.kind == p.dtype.kind == "b":
        counts, weights = backend().count_binary(y, p, rows.w)
        return Confusion.of_binary(weights, counts)
    pair = sorted(two_values(y, y_name, rows.start) | two_values(p, p_name, rows.start))
    if len(pair) != 2 or max(-pair[0], pair[1]) >= 2**62:
        return None
    if (found := backend().count_binary(y, p, rows.w, pair)) is None:
        return None
    classes = np.array(pair, np.promote_types(y.dtype, p.dtype))
    named = classes if rows.categories is None else rows.categories[classes]
    return Confusion.of_binary(found[1], found[0], named)


def _highest(y: Array, p: Array, limit: float) -> int | None:
    """The highest label, if all are integers from 0 and under `limit`."""
    if not (y.dtype.kind == p.dtype.kind == "i" and 0 <= y[0] < limit):
        return None
    # Read as unsigned, a negative number is too high, so one pass finds both bounds.
    highest = max(int(x.view(x.dtype.str.replace("i", "u")).max()) for x in (y, p))
    return highest if highest < min(limit, 1 << (8 * min(y.itemsize, p.itemsize) - 1)) else None


def encoded_pair(rows: Rows, n_axes: int = 1) -> tuple[Array, Array, Array]:
    """The classes of a block, and both columns as positions among them.

    `n_axes` says how many axes of classes the caller's table has.
    """
    if rows.categories is not None:
        return rows.categories, rows.y, rows.p
    y, p = (
        as_whole(x, name, rows.start) for x, name in zip((rows.y, rows.p), rows.names, strict=True)
    )
    most = max(_FEW_CLASSES, (len(y) // 2) ** (1 / n_axes))
    if rows.groups is None and (high := _highest(y, p, most)) is not None:
        # Small numbers are their own positions. Those that do not occur are never `seen`.
        classes = np.arange(high + 1)
    elif len(y) < _WORTH_ENCODING_APART:
        classes, (y, p) = union([y, p], " with ".join(rows.names))
    else:
        coded = coded_rows(Labels(y, None, rows.names[0]), Labels(p, None, rows.names[1]), None)
        classes, y, p = encoded_pair(coded.block())
    return classes.astype(np.result_type(rows.y, rows.p)), y, p


def listed_pairs(rows: Rows, labels: Array) -> tuple[Array, Array, Array | None]:
    """Both columns as positions in `labels`, and the weights, for rows that have no other class."""
    classes, y, p = encoded_pair(rows)
    if classes is labels or np.array_equal(classes, labels):
        return y, p, rows.w
    places = positions_in(labels, classes, "labels with y_true")
    y, p = places.take(y), places.take(p)
    if places.min() >= 0:
        return y, p, rows.w
    kept = np.flatnonzero((y | p) >= 0)
    return y[kept], p[kept], None if rows.w is None else rows.w[kept]


def outcomes(rows: Rows) -> tuple[Array, Array, Array]:
    """Row, column and outcome (1 FN, 2 FP, 3 TP) of every multilabel entry but true negatives."""
    y, p = rows.y, rows.p
    if isinstance(y, np.ndarray) and isinstance(p, np.ndarray):
        codes = y.view(np.uint8) + 2 * p.view(np.uint8)
        entries = np.flatnonzero(y | p)
        row = entries // y.shape[1]
        return row, entries - row * y.shape[1], codes.ravel()[entries]
    from scipy.sparse import csr_array

    return backend().sparse_outcomes(
        *(csr_array(x) if isinstance(x, np.ndarray) else x for x in (y, p))
    )


def per_sample(rows: Rows) -> Confusion:
    """A multilabel block's counts over labels, with one "class" for each row."""
    row, _, outcome = outcomes(rows)
    _, fn, fp, tp = backend().scatter_add(row * 4 + outcome, None, 4 * len(rows)).reshape(-1, 4).T
    return Confusion(
        np.arange(len(rows)), tp, fp, fn, rows.y.shape[1] - tp - fp - fn, np.ones(len(rows))
    )


def _by_outcome(outcome: Array, w: Array | None) -> Array:
    """The sums of one entry for each outcome: TP, FP, FN and `seen`."""
    marks = np.array([outcome == 3, outcome == 2, outcome == 1, outcome > 0])
    return marks if w is None else np.vstack([marks[:3] * w, marks[3]])


def _class_entries(rows: Rows, groups: Array, classes: Array, y: Array, p: Array) -> ClassEntries:
    wrong = np.flatnonzero(y != p)
    row, places = np.append(np.arange(len(y)), wrong), np.append(y, p[wrong])[None]
    outcome = np.append(np.where(y == p, 3, 1), np.full(len(wrong), 2))
    sums = _by_outcome(outcome, None if rows.w is None else rows.w[row])
    return summed(ClassEntries(classes, rows.n_groups, None, groups[row], places, sums))


def _multilabel_entries(rows: Rows, groups: Array) -> ClassEntries:
    row, column, outcome = outcomes(rows)
    labels, totals = np.arange(rows.y.shape[1]), reducer_of(rows).sum(rows.w)
    sums = _by_outcome(outcome, None if rows.w is None else rows.w[row])
    return summed(ClassEntries(labels, rows.n_groups, totals, groups[row], column[None], sums))


def _of_totals(rows: Rows, classes: Array, totals: Callable[[Array | None], Any]) -> Confusion:
    """`totals` gives TP, FP and FN under some weights."""
    refuse_oversized((rows.n_groups, len(classes), 5), "the class counts of all groups")
    tp, fp, fn = totals(None)
    seen = tp + fp + fn
    if rows.w is not None:
        tp, fp, fn = totals(rows.w)
    return Confusion.of_classes(classes, tp, fp, fn, seen)


@dataclass(frozen=True)
class ClassCounts(ByClass):
    view: View = "labels"
    is_multilabel: bool = False  # which full arrays do not show
    state_type = Confusion
    n_axes = 1

    @property
    def key(self) -> str:
        return "class_counts" if self.view == "labels" else f"class_counts:{self.view}"

    @property
    def ungrouped_view(self) -> View:
        return "label_pairs" if self.view == "labels" else self.view

    def build(self, rows: Rows) -> Confusion | ClassEntries:
        if rows.pair is not None:
            labels, read_y, read_p = rows.pair
            if found := backend().count_binary(rows.y, rows.p, rows.w, labels):
                return Confusion.of_binary(found[1], found[0])
            rows = Rows(read_y(rows.y, rows.start), read_p(rows.p, rows.start), rows.w)
        if rows.y.ndim > 1:
            if rows.groups is not None and self.is_sparse(
                rows.n_groups, rows.y.shape[1], rows.y.size
            ):
                return _multilabel_entries(rows, rows.groups)
            return super().build(rows)
        if rows.groups is None and (of_two := _of_two_classes(rows)):
            return of_two
        are_marks = rows.y.dtype.kind == rows.p.dtype.kind == "b"
        classes, y, p = (_BOOLEANS, rows.y, rows.p) if are_marks else encoded_pair(rows)
        if rows.groups is not None and self.is_sparse(rows.n_groups, len(classes), len(rows)):
            return _class_entries(rows, rows.groups, classes, y, p)

        def totals(w: Array | None) -> Array:
            sums = backend().class_sums(y, p, w, rows.groups, rows.n_groups, len(classes))
            return sums[:, 0] if rows.groups is None else sums

        return _of_totals(rows, classes, totals)

    def prepare(self, rows: Rows) -> Callable[[Reducer], Confusion]:
        if rows.y.ndim > 1:
            return self._prepare_multilabel(rows)
        if rows.y.dtype.kind == rows.p.dtype.kind == "b":
            cell = 3 - (rows.y.view(np.uint8) + rows.p.view(np.uint8) * 2).astype(np.int32)

            def reduce_binary(reducer: Reducer) -> Confusion:
                counts = list(reducer.cells(None, cell, 4).T)
                weights = counts if rows.w is None else list(reducer.cells(rows.w, cell, 4).T)
                return Confusion.of_binary(weights, counts)

            return reduce_binary

        classes, y, p = encoded_pair(rows)
        by_truth, by_prediction = (x.astype(np.int64) * 2 + (y == p) for x in (y, p))

        def totals(reducer: Reducer, w: Array | None) -> tuple[Array, Array, Array]:
            actual = reducer.cells(w, by_truth, 2 * len(classes))
            predicted = reducer.cells(w, by_prediction, 2 * len(classes))
            return actual[..., 1::2], predicted[..., ::2], actual[..., ::2]

        return lambda reducer: _of_totals(rows, classes, partial(totals, reducer))

    @staticmethod
    def _prepare_multilabel(rows: Rows) -> Callable[[Reducer], Confusion]:
        n_labels = rows.y.shape[1]
        refuse_oversized((rows.n_groups, n_labels, 5), "the label counts of all groups")
        row, column, outcome = outcomes(rows)
        cell, w = column * np.int64(4) + outcome, None if rows.w is None else rows.w[row]

        def reduce(reducer: Reducer) -> Confusion:
            cells = reducer.of_entries(row).cells(w, cell, 4 * n_labels)
            fn, fp, tp = cells[..., 1::4], cells[..., 2::4], cells[..., 3::4]
            return Confusion.of_labels(tp, fp, fn, reducer.sum(rows.w))

        return reduce

    def widened(self, state: Confusion, classes: Array, places: Array) -> Confusion:
        positions = np.full(len(classes), -1)
        positions[places] = np.arange(len(places))
        return state.at(positions, classes)

    def entries_of(self, state: Confusion) -> ClassEntries:
        classes, tp, fp, fn, tn, seen = state
        totals = (tp + fp + fn + tn)[:, 0] if self.is_multilabel else None
        group, place = np.nonzero(tp + fp + fn if self.is_multilabel else seen)
        sums = np.array([x[group, place] for x in (tp, fp, fn, seen)])
        return ClassEntries(classes, len(seen), totals, group, place[None], sums)

    def state_of(self, classes: Array, sums: Array, totals: Array | None) -> Confusion:
        tp, fp, fn, seen = sums
        if totals is None:
            return Confusion.of_classes(classes, tp, fp, fn, seen)
        return Confusion.of_labels(tp, fp, fn, totals)


class Shares(NamedTuple):
    weights: Array


@dataclass(frozen=True)
class ClassWeights(Statistic):
    """The weight of each true class, beside scores."""

    view: View
    state_type = Shares
    key = "class_weights"

    def prepare(self, rows: Rows) -> Callable[[Reducer], Shares]:
        size = 2 if rows.p.ndim == 1 else rows.p.shape[1]
        return lambda reducer: Shares(reducer.cells(rows.w, rows.y, size))
