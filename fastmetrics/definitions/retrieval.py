"""Metrics of the order within each row: DCG, NDCG and multilabel ranking."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends import backend
from fastmetrics.backends.elementwise import where
from fastmetrics.backends.records import LARGEST, Array, Numeric, Scored, Step, Term
from fastmetrics.definitions.margins import comparable
from fastmetrics.definitions.metric import FROM_ZERO, UNBOUNDED, UNIT, Metric, Recipe
from fastmetrics.definitions.ranking import PRECISION_STEPS
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.domains import FINITE, NOT_NEGATIVE, Domain
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.rows import Rows, as_weights, column_rows, value_rows
from fastmetrics.statistics.sums import RowScore, Sum, mean
from fastmetrics.statistics.tally import Swept, swept_of


def within_rows(terms: tuple[Any, ...], block: Rows) -> Swept:
    """Sweep each multilabel row on its own, over its labels."""
    FINITE.check(block.p, block.names[1], block.start)
    group = np.repeat(np.arange(len(block), dtype=np.int32), block.p.shape[1])
    entries = Scored(block.p.ravel(), block.y.ravel(), None, group)
    return swept_of(terms, [backend().sweep([entries], len(block), terms)])


def misordered_pairs(s: Step, _: float) -> Numeric:
    return (s.tp1 - s.tp0) * s.fp1


def negated_relevant_score(y: Numeric, p: Numeric, _: Numeric) -> Numeric:
    return where(y > 0, -p, -LARGEST)


def reaches(y: Numeric, p: Numeric, lowest: Numeric) -> Numeric:
    return where((p >= lowest) & (lowest < LARGEST), 1.0, 0.0)


def row_coverage(rows: Rows, _: float) -> Array:
    scores = comparable(rows.p)
    lowest = -backend().fold_rows(Term(negated_relevant_score, reduce="max"), rows.y, scores)
    return backend().fold_rows(Term(reaches), rows.y, scores, lowest)


def row_precision(rows: Rows, _: float) -> Array:
    relevant, _, values = within_rows((PRECISION_STEPS,), rows)
    return np.where(relevant > 0, values[PRECISION_STEPS] / np.maximum(relevant, 1), 1.0)


def row_ranking_loss(rows: Rows, _: float) -> Array:
    term = Term(misordered_pairs)
    relevant, irrelevant, values = within_rows((term,), rows)
    return values[term] / np.maximum(relevant * irrelevant, 1)


def _gain(relevance: Array, scores: Array, k: float) -> Array:
    ranks = np.arange(scores.shape[1])
    discounts = np.where(ranks < k, 1 / np.log2(ranks + 2), 0.0)
    return backend().discounted_gain(relevance, comparable(scores), discounts)


def row_dcg(rows: Rows, k: float) -> Array:
    return _gain(rows.y, rows.p, k)


def row_ndcg(rows: Rows, k: float) -> Array:
    ideal = _gain(rows.y, rows.y, k)
    return np.minimum(_gain(rows.y, rows.p, k) / np.where(ideal > 0, ideal, 1.0), 1.0)


COVERAGE = RowScore(Term(row_coverage))
PRECISION = RowScore(Term(row_precision))
RANKING_LOSS = RowScore(Term(row_ranking_loss))
_GAINS = Domain(y=NOT_NEGATIVE)


def _cutoff(k: int | None) -> float:
    return np.inf if k is None else float(options.whole("k", k, 1))


def _dcg(k: int | None) -> Sum:
    return RowScore(Term(row_dcg, _cutoff(k)), view="values")


def _ndcg(k: int | None) -> Sum:
    return RowScore(Term(row_ndcg, _cutoff(k)), _GAINS, "values")


def _of_rows(name: str, statistic: Sum, direction: bool, bounds: tuple[float, float]) -> Metric:
    return Metric(name, "scores", direction, bounds, table=Recipe((statistic,), mean))


register(_of_rows("coverage_error", COVERAGE, False, FROM_ZERO))
register(_of_rows("label_ranking_average_precision", PRECISION, True, UNIT))
register(_of_rows("label_ranking_loss", RANKING_LOSS, False, UNIT))
parameterised("dcg")(lambda k=None: _of_rows("dcg", _dcg(k), True, UNBOUNDED))
parameterised("ndcg")(lambda k=None: _of_rows("ndcg", _ndcg(k), True, UNIT))


def _over_labels(statistic: Sum, y_true: Any, y_score: Any, sample_weight: Any) -> float:
    truth, scores = as_labels(y_true, "y_true", sparse=True), as_numbers(y_score, "y_score", True)
    if statistic is PRECISION and np.shape(y_true)[1:] == np.shape(y_score)[1:] == (1,):
        truth, scores = truth._replace(values=truth.values[:, None]), scores[:, None]
    if truth.values.ndim != 2:
        raise ValueError("y_true must be a multilabel matrix of 0 and 1, with a column per label")
    return float(
        mean(statistic.of(column_rows(truth, scores, as_weights(sample_weight), "y_score", None)))
    )


def _over_documents(statistic: Sum, y_true: Any, y_score: Any, sample_weight: Any) -> float:
    rows = value_rows(y_true, y_score, as_weights(sample_weight), "y_score", exact=True)
    if rows.y.ndim != 2:
        raise ValueError("y_true must have a row per query and a column for each of several items")
    return float(mean(statistic.of(rows)))


def coverage_error(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """How far down each row's ranking one must go to cover its true labels, on average.

    >>> fm.coverage_error([[1, 0, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]])
    2.0
    """
    return _over_labels(COVERAGE, y_true, y_score, sample_weight)


def label_ranking_average_precision_score(
    y_true: Any, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean over rows of average precision among that row's labels; 1 if none is true.

    >>> fm.label_ranking_average_precision_score([[0, 1, 0]], [[3, 2, 1]])
    0.5
    """
    return _over_labels(PRECISION, y_true, y_score, sample_weight)


def label_ranking_loss(
    y_true: Any, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean share of (true, false) label pairs in which the true one does not score higher.

    >>> fm.label_ranking_loss([[0, 1, 0]], [[3, 2, 1]])
    0.5
    """
    return _over_labels(RANKING_LOSS, y_true, y_score, sample_weight)


def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of sum(relevance / log(1 + rank)) down to rank `k`.

    Tied scores share their ranks. That costs nothing here, so `ignore_ties` changes nothing.

    >>> fm.dcg_score([[0, 0, 4]], [[3, 2, 1]])
    2.0
    """
    options.flag("ignore_ties", ignore_ties)
    scale = np.log2(options.number("log_base", log_base, 0, ends="()"))
    return float(scale * _over_documents(_dcg(k), y_true, y_score, sample_weight))


def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of DCG divided by that of the best order; 0 if nothing is relevant.

    >>> fm.ndcg_score([[0, 0, 4]], [[3, 2, 1]])
    0.5
    """
    options.flag("ignore_ties", ignore_ties)
    return _over_documents(_ndcg(k), y_true, y_score, sample_weight)
