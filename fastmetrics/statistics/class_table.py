"""The full table of true against predicted classes, for metrics that need their distances."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Reducer, View, reducer_of
from fastmetrics.statistics.class_entries import ByClass, ClassEntries, summed
from fastmetrics.statistics.counts import encoded_pair


class PairWeights(NamedTuple):
    """`weights[..., i, j]` is the weight of rows of class i predicted as j."""

    classes: Array
    weights: Array
    seen: Array


@dataclass(frozen=True)
class ClassTable(ByClass):
    """As entries, its sums are the weight of a pair and, on the diagonal, `seen`."""

    view: View = "labels"
    state_type = PairWeights
    key = "class_table"
    n_axes = 2

    def build(self, rows: Rows) -> PairWeights | ClassEntries:
        classes, y, p = encoded_pair(rows, self.n_axes)
        if rows.groups is None or not self.is_sparse(rows.n_groups, len(classes), len(rows)):
            return self._prepare(rows, classes, y, p)(reducer_of(rows))
        sums = np.zeros((2, 3 * len(y)))
        sums[0, : len(y)], sums[1, len(y) :] = 1 if rows.w is None else rows.w, 1
        group, places = np.tile(rows.groups, 3), np.hstack([[y, p], [y, y], [p, p]])
        return summed(ClassEntries(classes, rows.n_groups, None, group, places, sums))

    def prepare(self, rows: Rows) -> Callable[[Reducer], PairWeights]:
        return self._prepare(rows, *encoded_pair(rows, self.n_axes))

    @staticmethod
    def _prepare(
        rows: Rows, classes: Array, y: Array, p: Array
    ) -> Callable[[Reducer], PairWeights]:
        size = len(classes)
        refuse_oversized((rows.n_groups, size, size), "the confusion matrix")
        cell = y * np.int64(size) + p

        def reduce(reducer: Reducer) -> PairWeights:
            weights = reducer.cells(rows.w, cell, size * size)
            seen = reducer.cells(None, y, size) + reducer.cells(None, p, size)
            return PairWeights(classes, weights.reshape(*weights.shape[:-1], size, size), seen)

        return reduce

    def widened(self, state: PairWeights, classes: Array, places: Array) -> PairWeights:
        lead, size = state.seen.shape[:-1], len(classes)
        refuse_oversized((*lead, size, size), "the confusion matrix")
        weights, seen = np.zeros((*lead, size, size)), np.zeros((*lead, size))
        weights[..., places[:, None], places], seen[..., places] = state.weights, state.seen
        return PairWeights(classes, weights, seen)

    def entries_of(self, state: PairWeights) -> ClassEntries:
        classes, weights, seen = state
        kept = (weights > 0) | (np.eye(len(classes), dtype=bool) & (seen > 0)[..., None])
        group, y, p = np.nonzero(kept)
        sums = np.array([weights[kept], seen[group, y] * (y == p)])
        return ClassEntries(classes, len(seen), None, group, np.array([y, p]), sums)

    def state_of(self, classes: Array, sums: Array, totals: Array | None) -> PairWeights:
        return PairWeights(classes, sums[0], sums[1].diagonal(axis1=-2, axis2=-1).copy())
