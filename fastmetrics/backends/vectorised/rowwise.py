"""One value for each row of a score matrix."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Array, Term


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
    values = term.function(truths, scores, 0.0 if reference is None else reference)
    return term.ufunc.reduce(values, axis=0, dtype=np.float64)


def discounted_gain(gain: Array, score: Array, discounts: Array) -> Array:
    """Per row, the sum of gains times the discount at their rank. Tied scores share discounts."""
    order = np.argsort(score, axis=1)[:, ::-1]
    ranked_gain = np.take_along_axis(gain, order, 1).astype(np.float64, copy=False)
    ranked = np.take_along_axis(score, order, 1)
    leads = np.ones(score.shape, bool)
    leads[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    if leads.all():
        return np.einsum("ij,j->i", ranked_gain, discounts)
    starts = np.flatnonzero(leads)
    mean_gain = np.add.reduceat(ranked_gain.ravel(), starts) / np.diff(starts, append=leads.size)
    shared = np.add.reduceat(np.tile(discounts, len(score)), starts)
    return np.bincount(starts // score.shape[1], mean_gain * shared, len(score))
