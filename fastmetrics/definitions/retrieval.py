"""Metrics of ranked lists: one list for each query, or for each row of a matrix.

Tied scores give the mean over all their orders (McSherry and Najork, 2008), except in average
precision, where a tie is one step as it is without queries.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Hits, Term
from fastmetrics.definitions.metric import UNBOUNDED, UNIT, Metric, Recipe
from fastmetrics.definitions.registry import parameterised
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import NOT_NEGATIVE, Domain
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.lists import ListScore, RankedLists, comparable
from fastmetrics.statistics.ragged import of_similar_size
from fastmetrics.statistics.sums import RowScore, Sum, mean

_GAINS = Domain(y=NOT_NEGATIVE)


def cutoff(k: int | None) -> float:
    return np.inf if k is None else float(options.whole("k", k, 1))


def _share(part: Array, whole: Array) -> Array:
    """Held to 1 against rounding, and 0 for a list with nothing relevant."""
    return np.minimum(part / np.where(whole > 0, whole, 1.0), 1.0)


def _discounts(length: int, k: float) -> Array:
    ranks = np.arange(length)
    return np.where(ranks < k, 1 / np.log2(ranks + 2), 0.0)


def _chance_within(hits: Hits, k: float) -> Array:
    """The chance that each hit is among the first `k`, in a random order of its tie."""
    return (np.minimum(hits.through, k) - hits.above) / (hits.through - hits.above)


def _caught(lists: RankedLists, k: float) -> Array:
    hits = lists.top(k)
    return lists.total(hits, _chance_within(hits, k))


def list_precision(lists: RankedLists, k: float) -> Array:
    return np.minimum(_caught(lists, k) / k, 1.0)


def list_recall(lists: RankedLists, k: float) -> Array:
    return _share(_caught(lists, k), lists.n_relevant)


def list_average_precision(lists: RankedLists, k: float) -> Array:
    hits = lists.top(k)
    if k >= lists.longest:
        precisions = hits.hits_through / hits.through
    else:
        inside = _chance_within(hits, k)
        found = hits.hits_above + inside * (hits.hits_through - hits.hits_above)
        precisions = inside * found / np.minimum(hits.through, k)
    return _share(lists.total(hits, precisions), lists.n_relevant)


def _of_first_hit(lists: RankedLists, k: float, reward: Callable[[Array], Array]) -> Array:
    """The expected reward of the first hit's rank, where that is at most `k`."""
    first = lists.firsts(k)
    above, tied, relevant = first.above, first.through - first.above, first.hits_through
    n_ranks = np.minimum(tied - relevant + 1, k - above).astype(np.int64)
    expected = np.empty(len(above))
    for some, width in of_similar_size(n_ranks):
        passed = np.arange(width)
        hazard = relevant[some, None] / np.maximum(tied[some, None] - passed, relevant[some, None])
        chance = hazard * (passed < n_ranks[some, None])
        chance[:, 1:] *= np.cumprod(1 - hazard[:, :-1], axis=1)
        # A running sum, as padding would change the bits of a pairwise one.
        expected[some] = np.cumsum(chance * reward(above[some, None] + passed + 1), axis=1)[:, -1]
    return np.minimum(lists.total(first, expected), 1.0)


def list_reciprocal_rank(lists: RankedLists, k: float) -> Array:
    return _of_first_hit(lists, k, lambda rank: 1 / rank)


def list_hit(lists: RankedLists, k: float) -> Array:
    return _of_first_hit(lists, k, np.ones_like)


def list_dcg(lists: RankedLists, k: float) -> Array:
    hits, summed = lists.top(k), np.append(0.0, np.cumsum(_discounts(lists.longest, k)))
    shared = (summed.take(hits.through) - summed.take(hits.above)) / (hits.through - hits.above)
    return lists.total(hits, hits.gain * shared)


def list_ndcg(lists: RankedLists, k: float) -> Array:
    return _share(list_dcg(lists, k), list_dcg(lists.ideal(), k))


# On a matrix, where lists are short and most rows have a gain, one primitive does all of DCG.


def _matrix_dcg(gain: Array, scores: Array, k: float) -> Array:
    return backend().discounted_gain(gain, comparable(scores), _discounts(scores.shape[1], k))


def row_dcg(rows: Rows, k: float) -> Array:
    return _matrix_dcg(rows.y, rows.p, k)


def row_ndcg(rows: Rows, k: float) -> Array:
    return _share(_matrix_dcg(rows.y, rows.p, k), _matrix_dcg(rows.y, rows.y, k))


def dcg_sum(k: int | None) -> Sum:
    return RowScore(Term(row_dcg, cutoff(k)), view="values")


def ndcg_sum(k: int | None) -> Sum:
    return RowScore(Term(row_ndcg, cutoff(k)), _GAINS, "values")


def of_lists(name: str, function: Callable[[RankedLists, float], Array], k: float) -> Metric:
    term = Term(function, k)
    matrix = Recipe((ListScore(term),), mean)
    table = Recipe((ListScore(term, _GAINS, "values"),), mean)
    return Metric(name, "scores", True, UNIT, None, matrix, table, lists=term)


@parameterised("dcg")
def _dcg_metric(k: int | None = None) -> Metric:
    metric = of_lists("dcg", list_dcg, cutoff(k))
    return replace(metric, range=UNBOUNDED, table=Recipe((dcg_sum(k),), mean))


@parameterised("ndcg")
def _ndcg_metric(k: int | None = None) -> Metric:
    return replace(of_lists("ndcg", list_ndcg, cutoff(k)), table=Recipe((ndcg_sum(k),), mean))


@parameterised("mrr")
def _mrr_metric(k: int | None = None) -> Metric:
    return of_lists("mrr", list_reciprocal_rank, cutoff(k))


@parameterised("hit_rate", k=10)
def _hit_rate_metric(k: int) -> Metric:
    return of_lists("hit_rate", list_hit, float(options.whole("k", k, 1)))
