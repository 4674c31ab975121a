"""One value for each row of a score matrix."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import LARGEST, NARROW_ROW, Array, Term
from fastmetrics.backends.vectorised.matching import evaluated, must_match, reduced, sum_in_turn
from fastmetrics.backends.vectorised.sums import within

# Up to this many columns, kernels count the higher scores of each, and do not sort the row.
COUNTING_WIDTH = 192


def fold_rows(term: Term, y: Array, p: Array, reference: Array | None = None) -> Array:
    """Reduce `term.function(y, p, reference)` along each row of `p`.

    A matrix `y` is read entry by entry. A vector `y` names each row's true column: the term then
    gets a column's signed distance from it, and that column's score as the reference.
    """
    scores = np.ascontiguousarray(p.T, np.float64)
    if y.ndim == 1:
        reference = scores[y, np.arange(len(y))]
        truths = np.arange(len(scores), dtype=float)[:, None] - y
    else:
        truths = np.ascontiguousarray(y.T, np.float64)
    values = evaluated(term, truths, scores, 0.0 if reference is None else reference)
    if term.reduce == "sum" and len(scores) <= NARROW_ROW:
        return sum_in_turn(values, axis=0)
    return reduced(term, values.T)


def own_scores(y: Array, p: Array) -> Array:
    """Each row's score in the column that `y` names, as float64."""
    return p[np.arange(len(p)), y].astype(np.float64, copy=False)


def discounted_gain(gain: Array, score: Array, discounts: Array) -> Array:
    """Per row, the sum of gains times the discount at their rank. Tied scores share discounts."""
    order = np.argsort(score, axis=1)[:, ::-1]
    ranked_gain = np.take_along_axis(gain, order, 1).astype(np.float64, copy=False)
    ranked = np.take_along_axis(score, order, 1)
    leads = np.ones(score.shape, bool)
    leads[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    if must_match() and score.shape[1] <= COUNTING_WIDTH:
        by_column = np.empty(score.shape)
        np.put_along_axis(by_column, order, ranked_gain * _shared(discounts, leads), 1)
        return sum_in_turn(by_column)
    if leads.all():
        return np.einsum("ij,j->i", ranked_gain, discounts)
    return np.einsum("ij,ij->i", ranked_gain, _shared(discounts, leads))


def _shared(discounts: Array, leads: Array) -> Array:
    """The mean discount of each entry's tie. `leads` marks where ties begin."""
    starts = np.flatnonzero(leads)
    first, sizes = starts % leads.shape[1], np.diff(starts, append=leads.size)
    cumulative = np.append(0.0, np.cumsum(discounts))
    means = np.where(
        sizes == 1, discounts[first], (cumulative[first + sizes] - cumulative[first]) / sizes
    )
    return np.repeat(means, sizes).reshape(leads.shape)


def highest_columns(scores: Array) -> Array | None:
    """The first column that has each row's highest score, or None if a score is not finite."""
    return scores.argmax(axis=1) if within(scores, -LARGEST, LARGEST) else None
