"""scikit-learn's scores of all classes at once: accuracy and its losses, MCC and kappa."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions import agreement as formulas
from fastmetrics.errors import warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.labels import as_whole
from fastmetrics.inputs.matches import matches
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.metrics.counting import (
    counts_of,
    is_nan,
    rows_of,
    table_labels,
)
from fastmetrics.metrics.parameters import Entries, of_labels
from fastmetrics.statistics.counts import listed_pairs


def _right_rows(block: Rows) -> Array:
    if block.y.ndim > 1:
        return formulas.wrong_labels(block, 0.0) == 0
    as_whole(block.y, block.names[0], block.start)
    as_whole(block.p, block.names[1], block.start)
    return block.y == block.p


def _right_and_wrong(
    y_true: Entries, y_pred: Entries, sample_weight: Entries | None, by_label: bool = False
) -> tuple[float, float]:
    """The weight of rows that are wholly right and of the rest, or else of single labels."""
    if (known := matches(y_true, y_pred)) is not None:
        rows = Rows(known, known, as_weights(sample_weight))
    elif (rows := rows_of(y_true, y_pred, sample_weight)).y.ndim > 1 and by_label:
        wrong, weight = formulas.WRONG_LABELS.of(rows)
        return float(weight - wrong), float(wrong)

    def count(block: Rows) -> tuple[float, float, float, float]:
        right = _right_rows(block) if known is None else block.y
        return backend().count_binary(right, right, block.w)[1]

    parts = rows.map(count)
    return float(sum(part[0] for part in parts)), float(sum(part[3] for part in parts))


@of_labels
def accuracy_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    normalize: bool = True,
    sample_weight: Entries | None = None,
) -> float:
    """The share of rows predicted exactly.

    Returns a float.

    >>> fm.accuracy_score(["a", "b", "b", "c"], ["a", "b", "c", "c"])
    0.75
    """
    right, wrong = _right_and_wrong(y_true, y_pred, sample_weight)
    return right / (right + wrong) if options.flag("normalize", normalize) else right


@of_labels
def zero_one_loss(
    y_true: Entries,
    y_pred: Entries,
    *,
    normalize: bool = True,
    sample_weight: Entries | None = None,
) -> float:
    """The share of rows with any mistake.

    Returns a float.

    >>> fm.zero_one_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.5
    """
    right, wrong = _right_and_wrong(y_true, y_pred, sample_weight)
    return wrong / (right + wrong) if options.flag("normalize", normalize) else wrong


@of_labels
def hamming_loss(
    y_true: Entries, y_pred: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The share of single labels that are wrong.

    Returns a float.

    >>> fm.hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    right, wrong = _right_and_wrong(y_true, y_pred, sample_weight, by_label=True)
    return wrong / (right + wrong)


@of_labels
def balanced_accuracy_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes in `y_true`.

    Returns a float.

    - `adjusted`: Rescale it so that chance scores 0.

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


@of_labels
def matthews_corrcoef(
    y_true: Entries, y_pred: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The correlation of truths and predictions, from -1 to 1; 0 if either is constant.

    For two classes: (TP TN - FP FN) / sqrt((TP + FP)(TP + FN)(TN + FP)(TN + FN)). Returns a float.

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


@of_labels
def cohen_kappa_score(
    y1: Entries,
    y2: Entries,
    *,
    labels: Entries | None = None,
    weights: str | None = None,
    sample_weight: Entries | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """1 - observed disagreement / the disagreement expected by chance.

    Returns a float.

    - `y1`: The class that one rater gave each row.
    - `y2`: The class that the other gave.
    - `labels`: The classes in their order; the default is sorted. Rows with any other are left out.
    - `weights`: "linear" or "quadratic" counts a disagreement by the distance between its two
      classes in `labels`, or by its square. None counts all alike.
    - `replace_undefined_by`: The result where chance would never disagree.

    >>> fm.cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    power = formulas.KAPPA_POWERS[options.one_of("weights", weights, tuple(formulas.KAPPA_POWERS))]
    if not is_nan(replace_undefined_by):
        options.number("replace_undefined_by", replace_undefined_by, -1, 1)
    rows = rows_of(y1, y2, sample_weight, multilabel=False, names=("y1", "y2"))
    counts = counts_of(rows)
    with np.errstate(all="ignore"):
        classes = table_labels(rows, counts, labels)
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
