"""scikit-learn's DCG, NDCG and multilabel ranking scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.definitions.label_ranking import COVERAGE, PRECISION, RANKING_LOSS
from fastmetrics.definitions.retrieval import dcg_sum, ndcg_sum
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.rows import as_weights
from fastmetrics.inputs.views import column_rows, value_rows
from fastmetrics.metrics.parameters import Entries, of_rankings
from fastmetrics.statistics.sums import Sum, mean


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


@of_rankings
def coverage_error(
    y_true: Entries, y_score: Entries, *, sample_weight: Entries | None = None
) -> float:
    """How far down each row's ranking one must go to cover its true labels, on average.

    Returns a float.

    >>> fm.coverage_error([[1, 0, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]])
    2.0
    """
    return _over_labels(COVERAGE, y_true, y_score, sample_weight)


@of_rankings
def label_ranking_average_precision_score(
    y_true: Entries, y_score: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The mean over rows of average precision among that row's labels; 1 if none is true.

    Returns a float.

    >>> fm.label_ranking_average_precision_score([[0, 1, 0]], [[3, 2, 1]])
    0.5
    """
    return _over_labels(PRECISION, y_true, y_score, sample_weight)


@of_rankings
def label_ranking_loss(
    y_true: Entries, y_score: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The mean share of (true, false) label pairs in which the true one does not score higher.

    Returns a float.

    >>> fm.label_ranking_loss([[0, 1, 0]], [[3, 2, 1]])
    0.5
    """
    return _over_labels(RANKING_LOSS, y_true, y_score, sample_weight)


@of_rankings
def dcg_score(
    y_true: Entries,
    y_score: Entries,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: Entries | None = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of sum(relevance / log(1 + rank)).

    Returns a float.

    - `log_base`: The base of that logarithm.

    >>> fm.dcg_score([[0, 0, 4]], [[3, 2, 1]])
    2.0
    """
    options.flag("ignore_ties", ignore_ties)
    scale = np.log2(options.number("log_base", log_base, 0, ends="()"))
    return float(scale * _over_documents(dcg_sum(k), y_true, y_score, sample_weight))


@of_rankings
def ndcg_score(
    y_true: Entries,
    y_score: Entries,
    *,
    k: int | None = None,
    sample_weight: Entries | None = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of DCG divided by that of the best order; 0 if nothing is relevant.

    Returns a float.

    >>> fm.ndcg_score([[0, 0, 4]], [[3, 2, 1]])
    0.5
    """
    options.flag("ignore_ties", ignore_ties)
    return _over_documents(ndcg_sum(k), y_true, y_score, sample_weight)
