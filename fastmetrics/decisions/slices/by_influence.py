"""Screening every slice at once, by adding up each row's influence on the metric."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.decisions.slices.candidates import Candidate, Candidates
from fastmetrics.decisions.slices.features import Condition, Feature

_MOST_TRIPLES = 400  # past this many, only the most promising pairs get a third feature
_BEST_OF_A_CROSSING = 4
_MOST_CELLS = 1 << 13  # a table of several features together still fits in cache


class _Pack(NamedTuple):
    """A run of features, and each row's code for their values together."""

    places: list[int]
    codes: Array


def _joined(codes: Sequence[Array], sizes: Sequence[int]) -> Array:
    if len(codes) == 1:
        return codes[0]
    joint: Array = codes[0].astype(np.uint8 if math.prod(sizes) < 256 else np.int32)
    for more, size in zip(codes[1:], sizes[1:], strict=True):
        joint *= size
        joint += more
    return joint


def _packs(features: Sequence[Feature], depth: int) -> list[_Pack]:
    """Features with few values are packed, as one table of two packs serves all their pairs."""
    most = min(_MOST_CELLS, len(features[0].codes) // 16) ** (1 / depth)
    runs: list[list[int]] = [[]]
    for place, feature in enumerate(features):
        if runs[-1] and math.prod(features[x].size for x in runs[-1]) * feature.size > most:
            runs.append([])
        runs[-1].append(place)
    return [
        _Pack(run, _joined([features[x].codes for x in run], [features[x].size for x in run]))
        for run in runs
    ]


def _over_ranges(table: Array, ranges: Sequence[tuple[Array, Array]]) -> Array:
    """From sums by code to sums by range of codes."""
    for axis, (starts, stops) in enumerate(ranges, 1):
        running = table.cumsum(axis)
        table = running.take(stops - 1, axis) - (running - table).take(starts, axis)
    return table


class InfluenceScreen:
    """`harm` is each row's influence, summing to 0 and positive where the row does badly.

    `mass` (None for 1) is what a row's variance is in proportion to. A slice is compared with the
    other rows or, given the `overall` harm, with zero. Those that could not reach `tail` are left
    out.
    """

    def __init__(
        self,
        candidates: Candidates,
        harm: Array,
        mass: Array | None,
        overall: float | None,
        tail: float,
    ) -> None:
        self._candidates, self._is_against_zero = candidates, overall is not None
        self._tail, self._overall = tail, overall or 0.0
        self._harm, self._mass = harm, mass
        self._is_counted = mass is None or mass.dtype == bool

    def _best_in(self, places: tuple[int, ...], table: Array) -> tuple[float, list[Candidate]]:
        """The greatest promise among the slices of these features, and the best slices."""
        ranges, chances = self._candidates.ranges(places), self._candidates.chances(places)
        _, all_squares, all_mass = table.reshape(3, -1).sum(axis=1)
        sums = _over_ranges(table, ranges)
        shape, (harm, squares, mass) = sums.shape[1:], sums.reshape(3, -1)
        with np.errstate(all="ignore"):
            share = mass / all_mass
            rest = 1.0 if self._is_against_zero else 1 - share
            gap = harm + self._overall * share
            pooled = gap / np.sqrt(all_squares * share * rest)
            pooled[~np.isfinite(pooled) | (rest < 1e-9)] = 0
            needed = -NormalDist().inv_cdf(max(min(self._tail / chances, 0.4), 1e-300))
            at = np.flatnonzero(pooled > needed)
            # One wild row makes a slice's harm large, but its own spread as well.
            own = np.maximum(squares[at] - harm[at] ** 2 / mass[at] * self._is_counted, 0.0)
            if not self._is_against_zero:
                own *= (1 - share[at]) ** 2
            at = at[gap[at] >= needed * np.sqrt(own)]
        if not len(at):
            return float(pooled.max()), []
        best = at[np.argsort(-pooled[at], kind="stable")[:_BEST_OF_A_CROSSING]]
        found = []
        for z, *indices in zip(pooled[best], *np.unravel_index(best, shape), strict=True):
            conditions = (
                Condition(place, int(starts[k]), int(stops[k]))
                for place, (starts, stops), k in zip(places, ranges, indices, strict=True)
            )
            found.append(Candidate(z * z / 2 - math.log(chances), tuple(conditions)))
        return float(pooled.max()), found

    def _table(self, packs: Sequence[_Pack]) -> tuple[list[int], Array]:
        """The packs' features, and the three sums with an axis for each of those."""
        features = self._candidates.features
        sizes = [math.prod(features[x].size for x in pack.places) for pack in packs]
        first = (
            _joined([x.codes for x in packs[:-1]], sizes[:-1])
            if packs[1:]
            else np.zeros(len(self._harm), np.uint8)
        )
        shape = math.prod(sizes[:-1]), sizes[-1]
        sums = backend().crossed_sums(first, packs[-1].codes, shape, self._harm, self._mass)
        axes = [place for pack in packs for place in pack.places]
        return axes, np.moveaxis(sums, -1, 0).copy().reshape(3, *(features[x].size for x in axes))

    def _search(
        self, crossings: Sequence[tuple[int, ...]], depth: int
    ) -> dict[tuple[int, ...], tuple[float, list[Candidate]]]:
        packs = _packs(self._candidates.features, depth)
        pack_of = {place: k for k, pack in enumerate(packs) for place in pack.places}
        # The widest crossings go first, so that narrower ones can be read from their tables.
        served: dict[frozenset[int], list[tuple[int, ...]]] = defaultdict(list)
        host: dict[int, frozenset[int]] = {}
        for needed, places in sorted(
            ((frozenset(pack_of[x] for x in places), places) for places in crossings),
            key=lambda pair: -len(pair[0]),
        ):
            table = host.get(min(needed), needed) if len(needed) == 1 else needed
            host.update(dict.fromkeys(needed - host.keys(), table))
            served[table].append(places)

        def search(needed: frozenset[int]) -> dict[tuple[int, ...], tuple[float, list[Candidate]]]:
            (axes, table), found = self._table([packs[k] for k in sorted(needed)]), {}
            for places in served[needed]:
                others = tuple(k for k, place in enumerate(axes, 1) if place not in places)
                found[places] = self._best_in(places, table.sum(axis=others))
            return found

        return {k: x for found in parallel_map(search, list(served)) for k, x in found.items()}

    def best(self) -> list[Candidate]:
        """The most promising first."""
        candidates, depth = self._candidates, min(self._candidates.depth, 2)
        found = self._search([x for k in range(depth) for x in candidates.crossings(k + 1)], depth)
        if candidates.depth == 3:
            pairs = sorted((x for x in found if len(x) == 2), key=lambda x: -found[x][0])
            grown = (tuple(sorted((*x, k))) for x in pairs for k in range(len(candidates.features)))
            triples = dict.fromkeys(islice(filter(candidates.can_cross, grown), 3 * _MOST_TRIPLES))
            found |= self._search(list(triples)[:_MOST_TRIPLES], 3)
        return sorted((x for _, best in found.values() for x in best), reverse=True)
