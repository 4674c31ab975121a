"""scikit-learn's confusion matrices and likelihood ratios."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions import counts as formulas
from fastmetrics.errors import invalid_parameter, warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.labels import as_labels, not_binary
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.views import coded_rows
from fastmetrics.metrics.counting import (
    chosen,
    counts_of,
    is_nan,
    rows_of,
    sample_counts,
    table_labels,
)
from fastmetrics.metrics.parameters import Entries, of_labels
from fastmetrics.statistics.counts import Confusion, listed_pairs


def _has_whole_weights(rows: Rows) -> bool:
    """Whether counts are integers. Past 2^53 they stay floats, which cannot wrap around."""
    return rows.w is None or (rows.w.dtype.kind in "iub" and rows.w.sum(dtype=float) <= 2**53)


def _table(rows: Rows, labels: Array) -> Array:
    size = len(labels)
    refuse_oversized((size, size), "the confusion matrix")

    def count(cut: slice) -> Array:
        return backend().pair_sums(*listed_pairs(rows.block(cut), labels), size)

    table, *more = parallel_map(count, chunks(len(rows), at_least=8 * size * size))
    for part in more:
        table += part
    return table


def _table_of(rows: Rows, counts: Confusion, labels: Array) -> Array:
    if len(counts.classes) <= 2 and labels is counts.classes:
        return np.where(np.eye(len(labels), dtype=bool), counts.tp, counts.fp)
    return _table(rows, labels)


def _whole_table(rows: Rows) -> Array:
    """Of every class. Two are counted in one pass; more are first found, and then counted."""
    if rows.categories is None:
        if len(set(rows.y[:: len(rows) // 16 + 1].tolist())) < 3:
            counts = counts_of(rows)
            return _table_of(rows, counts, counts.classes)
        truth, prediction = map(as_labels, (rows.y, rows.p), rows.names)
        rows = coded_rows(truth, prediction, rows.w)
    return _table(rows, cast(Array, rows.categories))


@of_labels
def confusion_matrix(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    sample_weight: Entries | None = None,
    normalize: str | None = None,
) -> Array:
    """How often each class is predicted as each other.

    Returns a square array whose entry (i, j) is the weight of rows of class i predicted as j.

    - `normalize`: Divide by the sum of each row ("true"), each column ("pred") or everything
      ("all").

    >>> fm.confusion_matrix([0, 0, 1, 1], [0, 1, 1, 1]).tolist()
    [[1, 1], [0, 2]]
    """
    options.one_of("normalize", normalize, ("true", "pred", "all", None))
    rows = rows_of(y_true, y_pred, sample_weight, multilabel=False)
    if labels is None:
        table = _whole_table(rows)
    else:
        table = _table(rows, table_labels(rows, counts_of(rows), labels))
    if len(table) == 1:
        warn("only one class was found, so the matrix is 1 x 1; labels= gives it the others")
    if normalize is None:
        return table.astype(np.int64, copy=False) if _has_whole_weights(rows) else table
    table = table.astype(np.float64, copy=False)
    totals = table.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return np.divide(table, totals, out=table, where=totals > 0)


@of_labels
def multilabel_confusion_matrix(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    labels: Entries | None = None,
    samplewise: bool = False,
) -> Array:
    """A two-by-two table for each class against the rest.

    Returns an array of tables, each [[TN, FP], [FN, TP]].

    - `samplewise`: Give a table for each multilabel row instead.

    >>> fm.multilabel_confusion_matrix([[1, 0], [1, 1]], [[1, 1], [0, 1]]).tolist()
    [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    """
    rows = rows_of(y_true, y_pred, sample_weight)
    if options.flag("samplewise", samplewise):
        parts = sample_counts(rows, labels)
    else:
        parts = [(chosen(counts_of(rows), labels, rows), None)]
    whole = rows.w is None or (rows.y.ndim > 1 and _has_whole_weights(rows))
    blocks = [np.array([x.tn, x.fp, x.fn, x.tp]) * (1 if w is None else w) for x, w in parts]
    dtype = np.int64 if whole else np.float64
    return np.concatenate([x.T for x in blocks], dtype=dtype, casting="unsafe").reshape(-1, 2, 2)


def _likelihood_replacements(given: Any) -> tuple[float, float]:
    if isinstance(given, Mapping) and {"LR+", "LR-"} <= given.keys():
        plus, minus = given["LR+"], given["LR-"]
    elif is_nan(given) or (isinstance(given, int | float) and given == 1):
        plus = minus = given
    else:
        raise invalid_parameter(
            "replace_undefined_by", given, "NaN, 1 or a dict of 'LR+' and 'LR-'"
        )
    return (
        plus if is_nan(plus) else options.number("replace_undefined_by['LR+']", plus, 1),
        minus if is_nan(minus) else options.number("replace_undefined_by['LR-']", minus, 0, 1),
    )


@of_labels
def class_likelihood_ratios(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    sample_weight: Entries | None = None,
    replace_undefined_by: float | Mapping[str, float] = np.nan,
) -> tuple[float, float]:
    """How much a positive prediction, and a negative one, multiply the odds of being positive.

    Returns two floats: LR+ = recall / FPR, and LR- = FNR / specificity.

    - `labels`: The negative class, then the positive one. The default is sorted order.
    - `replace_undefined_by`: What stands in for a ratio that divides by zero: NaN, 1, or a dict
      with the keys "LR+" and "LR-".

    >>> fm.class_likelihood_ratios([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0])
    (4.0, 0.0)
    """
    for_plus, for_minus = _likelihood_replacements(replace_undefined_by)
    rows = rows_of(y_true, y_pred, sample_weight, multilabel=False)
    counts = counts_of(rows)
    if len(counts.classes) > 2:
        raise not_binary(counts.classes.tolist(), "y_true with y_pred")
    pair = table_labels(rows, counts, labels)
    if len(pair) != 2:
        raise ValueError(f"labels must name a negative and a positive class; found {listed(pair)}")
    (tn, fp), (fn, tp) = _table_of(rows, counts, pair)
    with np.errstate(all="ignore"):
        plus = float(formulas.positive_likelihood(tp, fp, fn, tn))
        minus = float(formulas.negative_likelihood(tp, fp, fn, tn))
    if math.isnan(plus) or math.isnan(minus):
        reason = formulas.NO_ACTUAL if not tp + fn else "FP or TN is zero"
        warn_undefined(f"a likelihood ratio is undefined, as {reason} (see replace_undefined_by)")
    return plus if fp else float(for_plus), minus if tn else float(for_minus)
