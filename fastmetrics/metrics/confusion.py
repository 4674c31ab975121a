"""scikit-learn's functions of a whole confusion matrix: the matrix, accuracy, MCC and kappa."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions import counts as formulas
from fastmetrics.errors import invalid_parameter, warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_csr, is_sparse
from fastmetrics.inputs.encoding import encode, listed, positions_in
from fastmetrics.inputs.labels import as_label_list, as_labels, as_whole, not_binary
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.rows import Rows, as_weights, label_rows
from fastmetrics.statistics.counts import Confusion, listed_pairs, per_sample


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


def _has_whole_weights(rows: Rows) -> bool:
    """Whether counts are integers. Past 2^53 they stay floats, which cannot wrap around."""
    return rows.w is None or (rows.w.dtype.kind in "iub" and rows.w.sum(dtype=float) <= 2**53)


def _table_labels(rows: Rows, counts: Confusion, labels: Any) -> Array:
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


def _table(rows: Rows, counts: Confusion, labels: Array) -> Array:
    size = len(labels)
    refuse_oversized((size, size), "the confusion matrix")
    if len(counts.classes) <= 2 and labels is counts.classes:
        return np.where(np.eye(size, dtype=bool), counts.tp, counts.fp)

    def count(cut: slice) -> Array:
        y, p, w = listed_pairs(rows.block(cut), labels)
        return backend().scatter_add(y * np.int64(size) + p, w, size * size)

    table, *more = parallel_map(count, chunks(len(rows), at_least=8 * size * size))
    for part in more:
        table += part
    return table.reshape(size, size)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Entry (i, j) is the weight of rows of class i predicted as j.

    Classes are sorted, or follow `labels`. `normalize` divides by the sum of each row ("true"),
    each column ("pred") or everything ("all").

    >>> fm.confusion_matrix([0, 0, 1, 1], [0, 1, 1, 1]).tolist()
    [[1, 1], [0, 2]]
    """
    options.one_of("normalize", normalize, ("true", "pred", "all", None))
    rows = rows_of(y_true, y_pred, sample_weight, multilabel=False)
    counts = counts_of(rows)
    table = _table(rows, counts, _table_labels(rows, counts, labels))
    if len(table) == 1:
        warn("only one class was found, so the matrix is 1 x 1; labels= gives it the others")
    if normalize is None:
        return table.astype(np.int64) if _has_whole_weights(rows) else table
    totals = table.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return np.divide(table, totals, out=table, where=totals > 0)


def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """[[TN, FP], [FN, TP]] for each class against the rest or, if `samplewise`, for each row.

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


def _right_and_wrong(rows: Rows) -> tuple[float, float]:
    """The weight of rows that are wholly right, and of the rest."""

    def count(block: Rows) -> tuple[float, float, float, float]:
        if block.y.ndim > 1:
            right = formulas.wrong_labels(block, 0.0) == 0
        else:
            as_whole(block.y, block.names[0], block.start)
            as_whole(block.p, block.names[1], block.start)
            right = block.y == block.p
        return backend().count_binary(right, right, block.w)[1]

    parts = rows.map(count)
    return float(sum(part[0] for part in parts)), float(sum(part[3] for part in parts))


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted exactly, or their weight if not `normalize`.

    >>> fm.accuracy_score(["a", "b", "b", "c"], ["a", "b", "c", "c"])
    0.75
    """
    right, wrong = _right_and_wrong(rows_of(y_true, y_pred, sample_weight))
    return right / (right + wrong) if options.flag("normalize", normalize) else right


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows with any mistake, or their weight if not `normalize`.

    >>> fm.zero_one_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.5
    """
    right, wrong = _right_and_wrong(rows_of(y_true, y_pred, sample_weight))
    return wrong / (right + wrong) if options.flag("normalize", normalize) else wrong


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of single labels that are wrong.

    >>> fm.hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    rows = rows_of(y_true, y_pred, sample_weight)
    if rows.y.ndim > 1:
        total = formulas.WRONG_LABELS.of(rows)
        return float(total.value / total.weight)
    right, wrong = _right_and_wrong(rows)
    return wrong / (right + wrong)


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes in `y_true`. If `adjusted`, chance scores 0.

    >>> fm.balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    counts = counts_of(rows_of(y_true, y_pred, sample_weight, multilabel=False))
    with np.errstate(all="ignore"):
        score, only_predicted = formulas.balanced_accuracy(counts)
    n_classes = np.count_nonzero(counts.tp + counts.fn)
    if only_predicted:
        warn_undefined(f"{formulas.ONLY_PREDICTED}; balanced accuracy leaves it out")
    elif n_classes == 1:
        warn("only one class was found, so balanced accuracy is just its recall")
    if options.flag("adjusted", adjusted):
        with np.errstate(all="ignore"):
            score = (score * n_classes - 1) / (n_classes - 1)
    return float(score)


def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of truths and predictions, from -1 to 1; 0 if either is constant.

    For two classes: (TP TN - FP FN) / sqrt((TP + FP)(TP + FN)(TN + FP)(TN + FN)).

    >>> fm.matthews_corrcoef([1, 1, 0, 0], [0, 0, 1, 1])
    -1.0
    """
    counts = counts_of(rows_of(y_true, y_pred, sample_weight, multilabel=False))
    with np.errstate(all="ignore"):
        return float(formulas.mcc(counts))


def _kappa_over(rows: Rows, labels: Array, power: int) -> float:
    def totals(block: Rows) -> Array:
        y, p, w = listed_pairs(block, labels)
        distance = np.abs(y.astype(np.int64) - p)
        return np.array([backend().scatter_add(x, w, len(labels)) for x in (y, p, distance)])

    actual, predicted, at_distance = np.sum(rows.map(totals), axis=0)
    rank = np.arange(len(labels), dtype=float)
    disagreement = (at_distance[1:] * rank[1:] ** power).sum()
    return float(formulas.kappa_by_distance(disagreement, actual, predicted, rank, power))


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """1 - observed disagreement / the disagreement expected by chance.

    With `weights` "linear" or "quadratic", a disagreement counts by the distance between the two
    classes in `labels`. Rows with a class outside `labels` are left out.

    >>> fm.cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    power = formulas.KAPPA_POWERS[options.one_of("weights", weights, tuple(formulas.KAPPA_POWERS))]
    if not _is_nan(replace_undefined_by):
        options.number("replace_undefined_by", replace_undefined_by, -1, 1)
    rows = rows_of(y1, y2, sample_weight, multilabel=False, names=("y1", "y2"))
    counts = counts_of(rows)
    with np.errstate(all="ignore"):
        classes = _table_labels(rows, counts, labels)
        if power or (
            labels is not None and positions_in(classes, counts.classes, "labels").min() < 0
        ):
            score = _kappa_over(rows, classes, power)
        else:
            score = float(formulas.kappa(counts))
    if math.isnan(score):
        warn_undefined(
            f"kappa is undefined, as {formulas.ONE_SHARED_CLASS} or no row is within labels; "
            f"it is {replace_undefined_by} (see replace_undefined_by)"
        )
        return replace_undefined_by
    return score


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def _likelihood_replacements(given: Any) -> tuple[float, float]:
    if isinstance(given, Mapping) and {"LR+", "LR-"} <= given.keys():
        plus, minus = given["LR+"], given["LR-"]
    elif _is_nan(given) or (isinstance(given, int | float) and given == 1):
        plus = minus = given
    else:
        raise invalid_parameter(
            "replace_undefined_by", given, "NaN, 1 or a dict of 'LR+' and 'LR-'"
        )
    return (
        plus if _is_nan(plus) else options.number("replace_undefined_by['LR+']", plus, 1),
        minus if _is_nan(minus) else options.number("replace_undefined_by['LR-']", minus, 0, 1),
    )


def class_likelihood_ratios(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: Any = np.nan,
) -> tuple[float, float]:
    """LR+ = recall / FPR and LR- = FNR / specificity. `labels` is [negative, positive].

    >>> fm.class_likelihood_ratios([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0])
    (4.0, 0.0)
    """
    for_plus, for_minus = _likelihood_replacements(replace_undefined_by)
    rows = rows_of(y_true, y_pred, sample_weight, multilabel=False)
    counts = counts_of(rows)
    if len(counts.classes) > 2:
        raise not_binary(counts.classes.tolist(), "y_true with y_pred")
    pair = _table_labels(rows, counts, labels)
    if len(pair) != 2:
        raise ValueError(f"labels must name a negative and a positive class; found {listed(pair)}")
    (tn, fp), (fn, tp) = _table(rows, counts, pair)
    with np.errstate(all="ignore"):
        plus = float(formulas.positive_likelihood(tp, fp, fn, tn))
        minus = float(formulas.negative_likelihood(tp, fp, fn, tn))
    if math.isnan(plus) or math.isnan(minus):
        reason = formulas.NO_ACTUAL if not tp + fn else "FP or TN is zero"
        warn_undefined(f"a likelihood ratio is undefined, as {reason} (see replace_undefined_by)")
    return plus if fp else float(for_plus), minus if tn else float(for_minus)
