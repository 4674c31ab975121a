"""Which slices are searched, and how many chances that gives luck."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.slices.features import Feature, Slice

_SMALL_TABLE = 1 << 16


class Candidate(NamedTuple):
    """`promise` orders candidates: it is about the log of how surprising the slice is."""

    promise: float
    conditions: Slice


class Candidates:
    """Every slice of up to `depth` features. A band, with two cuts, counts for two."""

    def __init__(self, features: Sequence[Feature], depth: int, with_all_rows: bool) -> None:
        self.features, self.depth, self._n_rows = features, depth, len(features[0].codes)
        self._ranges = [[x.ranges(with_bands) for x in features] for with_bands in (False, True)]
        # Coefficient k of this product counts the ways to pick k features of distinct columns.
        ways = np.ones(1)
        for n_readings in Counter(x.name for x in features).values():
            ways = np.convolve(ways, [1, n_readings])[: depth + 1]
        self._ways, self._n_depths = ways, len(ways) - 1 + with_all_rows

    def ranges(self, places: Sequence[int]) -> list[tuple[Array, Array]]:
        """For each of the features of a slice, the ranges of codes that it may name."""
        return [self._ranges[len(places) < self.depth][place] for place in places]

    def can_cross(self, places: Sequence[int]) -> bool:
        """Features with more combinations of values than there are rows are not crossed."""
        chosen = [self.features[place] for place in places]
        fits = math.prod(x.size for x in chosen) <= max(self._n_rows + 1, _SMALL_TABLE)
        return fits and len({x.name for x in chosen}) == len(chosen)

    def crossings(self, n_features: int) -> Iterator[tuple[int, ...]]:
        return filter(self.can_cross, combinations(range(len(self.features)), n_features))

    def chances(self, places: Sequence[int]) -> float:
        """What the p-value of a slice of these features is multiplied by.

        This is a weighted Bonferroni correction. The error rate is shared equally among the depths,
        then among the sets of features, then among their slices. So a simple slice needs less
        evidence than an intricate one.
        """
        n_slices = math.prod(len(starts) for starts, _ in self.ranges(places))
        return self._n_depths * float(self._ways[len(places)]) * n_slices

    def chances_of(self, conditions: Slice) -> float:
        return self.chances([x.feature for x in conditions])
