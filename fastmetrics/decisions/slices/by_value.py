"""Screening slices by their own values, for metrics that are not a mean over rows.

A slice's AUC is not a sum over its rows, so each slice must be scored. All slices of one feature
are; then the most promising get a second feature, and so on (a beam search).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LANES, Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.decisions.slices.candidates import Candidate, Candidates
from fastmetrics.decisions.slices.contest import Contest, Side
from fastmetrics.decisions.slices.features import Condition, Slice, mask_of

_BEAM = 4
_FEWEST_OF_A_CLASS = 5


class ValueScreen:
    """Of the rows in `side`. Slices that could not reach `tail` are left out."""

    def __init__(
        self, candidates: Candidates, contest: Contest, side: Side, min_size: int, tail: float
    ) -> None:
        self._candidates, self._contest, self._side = candidates, contest, side
        self._min_size, self._tail = min_size, tail
        self._classes = contest.two_classes()
        self._whole_size = self._sizes(self._counts(np.flatnonzero(side.rows), None, 1))[0]
        self._z: dict[Slice, float] = {}

    def _counts(self, index: Array, codes: Array | None, n_codes: int) -> Array:
        """(code, class) numbers of rows."""
        cell = np.zeros(len(index), np.int32) if codes is None else codes.astype(np.int32) * 2
        if self._classes is not None:
            cell += self._classes[index]
        return backend().scatter_add(cell, None, 2 * n_codes).reshape(-1, 2)

    def _sizes(self, counts: Array) -> Array:
        """What a slice's variance is inversely proportional to; 0 if it is too thin."""
        total = counts.sum(axis=1)
        if self._classes is None:
            return np.where(total >= self._min_size, total, 0.0)
        is_enough = (total >= self._min_size) & (counts.min(axis=1) >= _FEWEST_OF_A_CLASS)
        return np.where(is_enough, counts.prod(axis=1) / np.maximum(total, 1), 0.0)

    def _note(self, slices: Iterable[Slice], harms: Array, sizes: Array) -> None:
        """Keeps each slice's harm in standard errors, as if its rows were like the others."""
        side, whole = self._side, self._whole_size
        with np.errstate(all="ignore"):
            if self._contest.has_baseline:
                z = harms / (side.error * np.sqrt(whole / sizes))
            else:
                z = (harms - side.harm) / (side.error * np.sqrt(whole / sizes - 1))
        self._z.update(zip(slices, np.where(np.isfinite(z), z, 0.0).tolist(), strict=True))

    def _extend(self, parent: Slice) -> None:
        """Scores the parent with each further condition."""
        features, used = self._candidates.features, [x.feature for x in parent]
        index = np.flatnonzero(self._side.rows & mask_of(features, parent))
        scorer, jobs = self._contest.scorer(index), []
        for place, feature in enumerate(features):
            if not self._candidates.can_cross([*used, place]):
                continue
            codes, (starts, stops) = feature.codes[index], feature.ranges(with_bands=False)
            running = np.cumsum([(0, 0), *self._counts(index, codes, feature.size)], axis=0)
            sizes = self._sizes(running[stops] - running[starts])
            kept = np.flatnonzero(sizes)
            pairs = zip(starts[kept].tolist(), stops[kept].tolist(), strict=True)
            slices = [tuple(sorted((*parent, Condition(place, *pair)))) for pair in pairs]
            if len(kept) > LANES and not feature.is_ordered:
                self._note(slices, self._contest.harms(index, codes)[starts[kept]], sizes[kept])
                continue
            code = np.arange(feature.size)[:, None]
            for k in range(0, len(kept), LANES):
                some = kept[k : k + LANES]
                table = np.zeros((feature.size, LANES), np.uint8)
                table[:, : len(some)] = (code >= starts[some]) & (code < stops[some])
                jobs.append((slices[k : k + LANES], sizes[some], table, codes))
        found = parallel_map(
            lambda job: scorer(job[2].take(job[3], axis=0)), jobs, self._contest.threads
        )
        for (slices, sizes, _, _), harms in zip(jobs, found, strict=True):
            self._note(slices, harms[: len(slices)], sizes)

    def _score(self, slices: Sequence[Slice]) -> None:
        """Any few slices."""
        slices = [x for x in dict.fromkeys(slices) if x not in self._z]
        index = np.flatnonzero(self._side.rows)
        scorer = self._contest.scorer(index) if slices else None
        for k in range(0, len(slices), LANES):
            assert scorer is not None
            some, masks = slices[k : k + LANES], np.zeros((LANES, len(index)), bool)
            for mask, conditions in zip(masks, some, strict=False):
                mask[:] = mask_of(self._candidates.features, conditions)[index]
            counts = np.concatenate([self._counts(index[x], None, 1) for x in masks[: len(some)]])
            harms = scorer(np.ascontiguousarray(masks.T).view(np.uint8))
            self._note(some, harms[: len(some)], self._sizes(counts))

    def _leaders(self, n_features: int) -> list[Slice]:
        """The best slice of each set of features, for the few best sets."""
        best: dict[tuple[int, ...], Slice] = {}
        for conditions in sorted(self._z, key=self._z.__getitem__, reverse=True):
            if len(conditions) == n_features and len(best) < _BEAM:
                best.setdefault(tuple(x.feature for x in conditions), conditions)
        return list(best.values())

    def _bands(self, conditions: Slice) -> Iterable[Slice]:
        """The slice with a second cut of each feature that it cuts once."""
        for k, (place, start, stop) in enumerate(conditions):
            feature = self._candidates.features[place]
            if feature.is_ordered and (start == 0) != (stop == feature.n_values):
                for cut in range(start + 1, stop):
                    band = Condition(place, *((cut, stop) if start == 0 else (start, cut)))
                    yield (*conditions[:k], band, *conditions[k + 1 :])

    def best(self, nominees: Sequence[Candidate]) -> list[Candidate]:
        """The most promising first. `nominees` are scored too, wherever they come from."""
        self._extend(())
        self._score([x.conditions for x in nominees[: 2 * LANES]])
        for n_features in range(1, self._candidates.depth):
            leaders = self._leaders(n_features)
            self._score([band for leader in leaders for band in self._bands(leader)])
            for leader in leaders:
                self._extend(leader)
        found = []
        for conditions, z in self._z.items():
            chances = self._candidates.chances_of(conditions) if z > 0 else math.inf
            if NormalDist().cdf(-z) * chances < self._tail:
                found.append(Candidate(z * z / 2 - math.log(chances), conditions))
        return sorted(found, reverse=True)
