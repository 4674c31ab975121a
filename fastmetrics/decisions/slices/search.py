"""Taking the most promising slice that passes its test, setting its rows aside, and going on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.slices.by_influence import InfluenceScreen
from fastmetrics.decisions.slices.by_value import ValueScreen
from fastmetrics.decisions.slices.candidates import Candidate, Candidates
from fastmetrics.decisions.slices.contest import Contest, Side, TwoSides
from fastmetrics.decisions.slices.features import Slice, mask_of, padded, wider_slices
from fastmetrics.definitions.natures import Share
from fastmetrics.errors import InputError
from fastmetrics.results.estimates import Estimate
from fastmetrics.statistics.sums import Sum

MOST_SLICES = 30
_MOST_FAILURES = 12  # of the candidates tested in one round


class Found(NamedTuple):
    conditions: Slice
    estimate: Estimate
    rest: float
    pvalue: float


class _Tested(NamedTuple):
    conditions: Slice
    sides: TwoSides
    pvalue: float  # allowing for every slice searched


def _overlap(first: Slice, second: Slice) -> bool:
    """Whether two slices name the same features, and differ only in where they cut them."""
    return len(first) == len(second) and all(
        a.feature == b.feature and a.start < b.stop and b.start < a.stop
        for a, b in zip(first, second, strict=True)
    )


class Search:
    """`alpha` is the chance of finding anything where there is nothing."""

    def __init__(
        self, contest: Contest, candidates: Candidates, min_size: int, alpha: float
    ) -> None:
        self._contest, self._candidates, self._features = contest, candidates, candidates.features
        self._min_size, self._alpha = min_size, alpha
        n_rows = len(self._features[0].codes)
        self._counted = np.ones(n_rows, bool) if contest.w is None else contest.w > 0

    def _tested(self, conditions: Slice, among: Array) -> _Tested | None:
        """None unless the slice passes its test among those rows."""
        mask, chances = mask_of(self._features, conditions), self._candidates.chances_of(conditions)
        inside, outside = mask & among, ~mask & among
        if np.count_nonzero(inside) < self._min_size:
            return None
        sides = TwoSides(self._contest, inside, outside)
        pvalue = sides.pvalue(self._alpha / chances) * chances
        return _Tested(conditions, sides, pvalue) if pvalue < self._alpha else None

    def _by_influence(
        self, side: Side, harm: Array, is_share: bool, tail: float
    ) -> list[Candidate]:
        # A row outside a share's denominator, as a negative is for recall, has no influence.
        mass, w = harm != 0 if is_share else side.rows, self._contest.w
        if w is not None:
            mass = mass * np.square(w / w.max(), dtype=np.float64)
        overall = side.harm if self._contest.has_baseline else None
        columns = harm, None if w is None and mass.all() else mass
        return InfluenceScreen(self._candidates, *columns, overall, tail).best()

    def _screened(self, among: Array) -> list[Candidate]:
        """The few most promising slices of those rows."""
        contest, whole = self._contest, TwoSides(self._contest, among, np.zeros(len(among), bool))
        side = whole.both[0]
        if not np.isfinite(side.harm + side.error):
            if among is self._counted:  # an empty table would pass for an all-clear
                raise InputError(
                    f"{contest.name} has no interval on these rows, so no slice can be tested",
                    "it may be a maximum, infinite or undefined, or the rows or clusters too few",
                )
            return []
        # For a mean or a share, the summed influence is the whole story. Otherwise it is a lead.
        is_share = isinstance(contest.recipe.nature, Share) and not contest.has_baseline
        is_enough = is_share or all(isinstance(x, Sum) for x in contest.recipe.statistics)
        harm, found = whole.influence(), []
        if harm is not None:
            found = self._by_influence(side, harm, is_share, self._alpha if is_enough else np.inf)
        if harm is None or not is_enough:
            screen = ValueScreen(self._candidates, contest, side, self._min_size, self._alpha)
            found = screen.best(found)
        is_worse_overall = contest.has_baseline and side.harm > 0
        return found[:_MOST_FAILURES] + ([Candidate(0.0, ())] if is_worse_overall else [])

    def _simplified(self, best: _Tested, among: Array) -> _Tested:
        """Without any clause that leaves out rows which are not clearly better."""
        inside, chances = best.sides.both[0].rows, self._candidates.chances_of
        for wider in wider_slices(self._features, best.conditions):
            if wider or self._contest.has_baseline:
                left_out = mask_of(self._features, wider) & among & ~inside
                choices = max(chances(best.conditions) / chances(wider), len(self._features))
                gap = TwoSides(self._contest, inside, left_out).pvalue_of_gap()
                if not gap * choices < self._alpha and (simpler := self._tested(wider, among)):
                    return self._simplified(simpler, among)
        return best

    def __iter__(self) -> Iterator[Found]:
        """A slice must pass its test on all the rows, and on those that no earlier one explains."""
        among, listed = self._counted, list[Slice]()
        for turn in range(MOST_SLICES):
            if np.count_nonzero(among) < self._min_size:
                return
            tested = (self._tested(x.conditions, among) for x in self._screened(among))
            if (best := next(filter(None, tested), None)) is None:
                return
            best = self._simplified(best, among)
            if not any(_overlap(best.conditions, x) for x in listed):
                whole = self._tested(best.conditions, self._counted) if turn else best
                if whole is not None:
                    listed.append(best.conditions)
                    yield Found(best.conditions, *whole.sides.estimate(), whole.pvalue)
            among = among & ~mask_of(self._features, padded(self._features, best.conditions))
