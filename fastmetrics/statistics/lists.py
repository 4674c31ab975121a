"""Ranked lists of any lengths, ranked once for all the metrics that read them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Hits
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.sums import RowScore


def comparable(scores: Array) -> Array:
    """Scores in the same order that float64 holds exactly."""
    wide_integers = scores.dtype.kind in "iu" and not backend().within(scores, -(2.0**52), 2.0**52)
    if wide_integers or scores.itemsize > 8:
        return np.unique(scores, return_inverse=True)[1].reshape(scores.shape)
    return scores


def _some(hits: Hits, kept: Array) -> Hits:
    """These hits alone. `starts` no longer applies."""
    index = np.flatnonzero(kept)
    return Hits._make([*(field.take(index) for field in hits[:-1]), None])


class RankedLists:
    """Where the relevant rows of each list stand. Gains are zero or more; -inf is not retrieved."""

    def __init__(self, score: Array, gain: Array, starts: Array, are_finite: bool = True) -> None:
        self._relevant = backend().rank_hits(comparable(score), gain, starts)
        self.n_relevant = np.diff(self._relevant.starts)
        self.longest = int(np.diff(starts).max())
        retrieved = self._relevant
        if not are_finite:
            retrieved = _some(retrieved, score[gain != 0] > -np.inf)
        self._tops = {np.inf: retrieved}
        self._ideal: RankedLists | None = None

    def top(self, k: float) -> Hits:
        """The hits that are, or tie with, one of the first `k` of their list."""
        k = k if k < self.longest else np.inf
        if k not in self._tops:
            hits = self._tops[np.inf]
            self._tops[k] = _some(hits, hits.above < k)
        return self._tops[k]

    def firsts(self, k: float) -> Hits:
        """For each list that has any in its top `k`, one of its highest hits."""
        hits = _some(self.top(k), self.top(k).hits_above == 0)
        return _some(hits, np.diff(hits.owner, prepend=-1) > 0)

    def total(self, hits: Hits, values: Array) -> Array:
        """The sum in each list of a value for each hit."""
        return backend().scatter_add(hits.owner, values, len(self.n_relevant))

    def ideal(self) -> RankedLists:
        """The same lists in their best order, with nothing left unretrieved."""
        if self._ideal is None:
            gain, starts = self._relevant.gain, self._relevant.starts
            self._ideal = RankedLists(gain, gain, starts) if len(gain) else self
        return self._ideal


@dataclass(frozen=True)
class ListScore(RowScore):
    """`term.function(lists, k)`, where each row of a matrix is a list.

    Its truth is a row of gains or, in the view "columns", the one column that is relevant.
    """

    def values(self, rows: Rows) -> Array:
        width = rows.p.shape[1]
        gain = rows.y[:, None] == np.arange(width) if rows.y.ndim == 1 else rows.y
        starts = np.arange(len(rows) + 1) * width
        return self.term.of(RankedLists(rows.p.ravel(), gain.ravel(), starts))
