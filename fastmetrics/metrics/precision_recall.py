"""scikit-learn's per-class scores and their averages: precision, recall, F and Jaccard."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions import counts as formulas
from fastmetrics.definitions.averages import class_mean
from fastmetrics.errors import invalid_parameter, warn, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.labels import positive_class
from fastmetrics.inputs.rows import Rows
from fastmetrics.metrics.counting import chosen, counts_of, rows_of, sample_counts
from fastmetrics.metrics.parameters import Entries, ZeroDivision, of_labels
from fastmetrics.statistics.counts import Confusion
from fastmetrics.typing import Label

_AVERAGES = ("binary", "micro", "macro", "weighted", "samples", None)


class Score(NamedTuple):
    name: str
    formula: formulas.Formula
    undefined_when: str


PRECISION = Score("precision", formulas.precision, formulas.NO_PREDICTED)
RECALL = Score("recall", formulas.recall, formulas.NO_ACTUAL)
JACCARD = Score("Jaccard", formulas.jaccard, formulas.NEITHER)
F1 = Score("f-score", formulas.f_beta(1), formulas.NEITHER)


def _f_score(beta: float) -> Score:
    return F1._replace(formula=formulas.f_beta(beta))


class ZeroDivisionRule:
    """Scores the counts of one call, applying `zero_division` and noting where it had to."""

    def __init__(self, zero_division: Any) -> None:
        self.warns = isinstance(zero_division, str) and zero_division == "warn"
        is_number = isinstance(zero_division, int | float | Real)
        if not (
            self.warns or (is_number and (zero_division in (0, 1) or math.isnan(zero_division)))
        ):
            raise invalid_parameter("zero_division", zero_division, "'warn', 0, 1 or NaN")
        self.convention = 0.0 if self.warns else float(zero_division)
        self.undefined: dict[str, str] = {}

    def each(self, score: Score, cells: Sequence[Any]) -> Array:
        with np.errstate(all="ignore"):
            values = score.formula(*cells)
        undefined = values != values
        if undefined.any():
            self.undefined[score.name] = score.undefined_when
            return np.where(undefined, self.convention, values)
        return values

    def averaged(self, score: Score, counts: Confusion, average: str | None) -> Any:
        if average == "micro":
            return float(self.each(score, [cell.sum() for cell in counts.cells]))
        values = self.each(score, counts.cells)
        if average is None:
            return values
        return _mean_without_nan(values, counts.tp + counts.fn if average == "weighted" else None)

    def over_samples(self, score: Score, blocks: list[tuple[Confusion, Any]], w: Any) -> float:
        values = np.concatenate([self.each(score, counts.cells) for counts, _ in blocks])
        return _mean_without_nan(values, w)

    def warn(self, about: Sequence[str] | None = None) -> None:
        found = [
            (name, why) for name, why in self.undefined.items() if about is None or name in about
        ]
        if self.warns and found:
            causes = "; ".join(f"{name} is undefined where {why}" for name, why in found)
            warn_undefined(f"{causes}. It counts as 0 there; zero_division= sets another value")


def _mean_without_nan(values: Array, weights: Array | None) -> float:
    if math.isnan(values.sum()):
        defined = ~np.isnan(values)
        return float(class_mean(values, weights, defined)) if defined.any() else math.nan
    return float(class_mean(values, weights))


def _positive_cells(rows: Rows, pos_label: Any) -> list[Any]:
    counts = counts_of(rows)
    classes = counts.classes.tolist()
    if rows.y.ndim > 1 or len(classes) > 2:
        found = "is multilabel" if rows.y.ndim > 1 else f"has {len(classes):,} classes"
        raise ValueError(
            f"average='binary' is for two classes, but the input {found}; "
            "pass average='macro', 'micro', 'weighted' or None"
        )
    if len(classes) == 2:
        pos_label = positive_class(classes, pos_label)
    if pos_label not in classes:
        return [*np.zeros(3), counts.tp[0]]
    return [cell[classes.index(pos_label)] for cell in counts.cells]


def _scored(
    scores: Sequence[Score],
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
    zero_division: Any,
    warn_for: Any = None,
) -> list[Any]:
    """Each score, and then the support if there is no average."""
    options.one_of("average", average, _AVERAGES)
    pos_label, rule = options.label("pos_label", pos_label), ZeroDivisionRule(zero_division)
    rows, support = rows_of(y_true, y_pred, sample_weight), None
    if average != "binary" and pos_label not in (None, 1):
        warn(f"pos_label is ignored with average={average!r}; use labels=[{pos_label!r}] instead")
    if average == "binary":
        cells = _positive_cells(rows, pos_label)
        values = [float(rule.each(score, cells)) for score in scores]
    elif average == "samples":
        blocks = sample_counts(rows, labels)
        values = [rule.over_samples(score, blocks, rows.w) for score in scores]
    else:
        counts = chosen(counts_of(rows), labels, rows)
        values = [rule.averaged(score, counts, average) for score in scores]
        support = None if average else support_of(counts, rows)
    rule.warn(warn_for)
    return [*values, support]


def support_of(counts: Confusion, rows: Rows) -> Array:
    support = counts.tp + counts.fn
    return support.astype(np.int64) if rows.w is None else support


@of_labels
def precision_recall_fscore_support(
    y_true: Entries,
    y_pred: Entries,
    *,
    beta: float = 1.0,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[float | Array, float | Array, float | Array, Array | None]:
    """Precision, recall, F-beta and support, from one count of the rows.

    Returns those four as arrays with a value per class, where support is the class's true weight.
    With `average`, it returns three floats and None.

    - `warn_for`: Which of "precision", "recall" and "f-score" warn when they divide by zero.

    >>> fm.precision_recall_fscore_support([1, 1, 0], [1, 0, 0], average="binary")
    (1.0, 0.5, 0.666..., None)
    """
    if not isinstance(warn_for, list | tuple | set):
        raise invalid_parameter("warn_for", warn_for, "a list, tuple or set of names")
    scores = PRECISION, RECALL, _f_score(beta)
    choices = labels, pos_label, average, sample_weight, zero_division, warn_for
    precision, recall, f_score, support = _scored(scores, y_true, y_pred, *choices)
    return precision, recall, f_score, support


@of_labels
def precision_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """TP / (TP + FP): the share of alerts that are real.

    Returns a float, or an array if `average` is None.

    >>> fm.precision_score([1, 0, 0, 1], [1, 1, 0, 0])
    0.5
    """
    choices = labels, pos_label, average, sample_weight, zero_division
    return _scored([PRECISION], y_true, y_pred, *choices)[0]


@of_labels
def recall_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """TP / (TP + FN): the share of positives that are caught.

    Returns a float, or an array if `average` is None.

    >>> fm.recall_score([1, 1, 1, 1], [1, 0, 0, 0])
    0.25
    """
    choices = labels, pos_label, average, sample_weight, zero_division
    return _scored([RECALL], y_true, y_pred, *choices)[0]


@of_labels
def f1_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall.

    Returns a float, or an array if `average` is None.

    >>> fm.f1_score([1, 1, 1, 0], [1, 0, 0, 0])
    0.5
    """
    choices = labels, pos_label, average, sample_weight, zero_division
    return _scored([F1], y_true, y_pred, *choices)[0]


@of_labels
def fbeta_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    beta: float,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """(1 + b²) TP / ((1 + b²) TP + b² FN + FP): recall counts `beta` times as much as precision.

    Returns a float, or an array if `average` is None.

    >>> fm.fbeta_score([1, 1, 0], [1, 0, 0], beta=0.5)
    0.833...
    """
    choices = labels, pos_label, average, sample_weight, zero_division
    return _scored([_f_score(beta)], y_true, y_pred, *choices)[0]


@of_labels
def jaccard_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Entries | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """TP / (TP + FP + FN): the overlap of true and predicted positives over their union.

    Returns a float, or an array if `average` is None.

    >>> fm.jaccard_score([1, 1, 1, 0], [1, 1, 0, 1])
    0.5
    """
    choices = labels, pos_label, average, sample_weight, zero_division
    return _scored([JACCARD], y_true, y_pred, *choices)[0]
