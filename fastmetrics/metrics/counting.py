"""What the functions of predicted labels share: reading the labels, and counting them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions import counts as formulas
from fastmetrics.inputs.arrays import as_csr, is_sparse
from fastmetrics.inputs.encoding import encode, listed, positions_in
from fastmetrics.inputs.labels import as_label_list, as_labels
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import label_rows
from fastmetrics.statistics.counts import Confusion, per_sample


def rows_of(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multilabel: bool = True,
    names: tuple[str, str] = ("y_true", "y_pred"),
) -> Rows:
    truth = as_labels(y_true, names[0], sparse=multilabel)
    prediction = as_labels(y_pred, names[1], sparse=multilabel)
    rows = label_rows(truth, prediction, as_weights(sample_weight))
    if rows.y.ndim > 1 and not multilabel:
        raise ValueError(
            f"this metric takes one label per row, but {names[0]} has shape {rows.y.shape}"
        )
    return rows


def counts_of(rows: Rows) -> Confusion:
    """The counts of the classes that occur."""
    counts = formulas.COUNTS.of(rows)
    seen = counts.seen > 0
    return counts if seen.all() else counts.at(np.flatnonzero(seen), counts.classes[seen])


def chosen(counts: Confusion, labels: Any, rows: Rows) -> Confusion:
    """The counts of `labels`, in their order. Each counts as seen, though it may not occur."""
    if labels is None:
        return counts
    labels = _label_columns(labels, rows) if rows.y.ndim > 1 else as_label_list(labels)
    picked = counts.at(positions_in(counts.classes, labels, "labels with y_true"), labels)
    return picked._replace(seen=np.ones(len(labels)))


def _label_columns(labels: Any, rows: Rows) -> Array:
    columns, width = as_label_list(labels), rows.y.shape[1]
    if columns.dtype.kind not in "iu" or columns.min() < 0 or columns.max() >= width:
        raise ValueError(f"labels must be column numbers from 0 to {width - 1}: {listed(columns)}")
    return columns


def sample_counts(rows: Rows, labels: Any) -> list[tuple[Confusion, Array | None]]:
    """For each block of multilabel rows, every row's own counts, and the rows' weights."""
    if rows.y.ndim == 1:
        raise ValueError("counts per sample need multilabel input: a matrix of 0 and 1")
    columns = None if labels is None else _label_columns(labels, rows)

    def count(block: Rows) -> tuple[Confusion, Array | None]:
        if columns is not None:
            y, p = (x[:, columns] for x in (block.y, block.p))
            y, p = (as_csr(x) if is_sparse(x) else x for x in (y, p))
            block = Rows(y, p, block.w)
        return per_sample(block), block.w

    return rows.map(count)


def table_labels(rows: Rows, counts: Confusion, labels: Any) -> Array:
    if labels is None:
        return counts.classes
    labels = as_label_list(labels)
    if len(encode(labels, "labels").distinct) < len(labels):
        raise ValueError(f"labels names a class twice: {listed(labels)}")
    unweighted = counts
    if rows.w is not None and not rows.w.all():
        unweighted = counts_of(rows.with_weights(None))
    actual = unweighted.classes[unweighted.tp + unweighted.fn > 0]
    if positions_in(actual, labels, "labels with y_true").max() < 0:
        raise ValueError(f"none of labels ({listed(labels)}) occurs in y_true ({listed(actual)})")
    return labels


def is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)
