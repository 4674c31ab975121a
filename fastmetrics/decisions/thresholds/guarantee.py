"""Limits that hold on new rows: each is tightened until its confidence limit meets it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from fastmetrics.decisions.thresholds.criteria import Goal, Limit
from fastmetrics.decisions.thresholds.sweeping import Sweep
from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.natures import Share
from fastmetrics.engine.plan import plan_for
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import Limits, clopper_pearson
from fastmetrics.inference.scores import Scores
from fastmetrics.statistics.counts import Confusion


def evidence_at(
    threshold: Any, limits: Sequence[Limit], scores: Scores, confidence_level: float = 0.95
) -> Evidence:
    """Of the limited metrics, at one threshold."""
    metrics = {limit.criterion.name: limit.criterion.metric for limit in limits}
    plan = plan_for(metrics, threshold, scores.plan.options.pos_label, scores.plan.options.labels)
    return Evidence(plan, scores.inputs, confidence_level)


def _wanders(values: Filled) -> bool:
    """Recall only rises as the threshold falls. Precision goes up and down."""
    steps = np.diff(values.value[~values.undefined])
    return bool((steps > 0).any() and (steps < 0).any())


def _critical(tail: float, n_thresholds: int = 1) -> float:
    """The normal quantile for the luckiest of some thresholds (Miller and Siegmund 1982)."""
    normal = NormalDist()
    z = -normal.inv_cdf(tail)
    while n_thresholds > 1 and (
        z < 1 or normal.cdf(-z) + normal.pdf(z) * z * math.log(n_thresholds) / 2 > tail
    ):
        z += 0.01
    return z


class _Tightening:
    """`values` are the criteria's at every threshold, and `z` has each limit's normal quantile."""

    def __init__(
        self, goal: Goal, sweep: Sweep, values: list[Filled], scores: Scores, z: list[float]
    ) -> None:
        self._goal, self._asked, self._sweep, self._scores = goal, goal.limits, sweep, scores
        self._values, self._z = values, z
        self._sure: dict[tuple[int, int], float] = {}

    def _interval(self, k: int, at: int) -> Limits:
        limit, inputs = self._asked[k], self._scores.inputs
        nature = limit.criterion.metric.recipe("vector").nature
        if isinstance(nature, Share) and all(
            x is None for x in (inputs.w, inputs.cluster, inputs.time)
        ):
            # The usual interval of a share, Wilson's, is right only on average.
            tp, fp, positives, negatives, _ = self._sweep.sums[None].at([at])
            hits, misses = nature.parts(
                Confusion.of_binary([tp, fp, positives - tp, negatives - fp])
            )
            low, high = clopper_pearson(hits / (hits + misses), hits + misses, self._z[k])
            return nature.scale(low), nature.scale(high)
        evidence = evidence_at(self._sweep.thresholds[at].item(), [limit], self._scores)
        return evidence.limits(limit.criterion.name, self._z[k])

    def _sure_value(self, k: int, at: int) -> float:
        """The confidence limit of limit `k`'s metric at a threshold, on its bad side."""
        if (k, at) not in self._sure:
            self._sure[k, at] = self._interval(k, at)[self._asked[k].sign < 0].item()
        return self._sure[k, at]

    def _fails(self, k: int, goal: Goal) -> bool:
        """Whether there is a best threshold for `goal`, and it is not sure to meet limit `k`."""
        at, limit = goal.best(self._values), self._asked[k]
        return at is not None and not limit.admits(limit.sign * self._sure_value(k, at))

    def _tighten(self, k: int) -> None:
        """To the loosest bound that does not fail: by doubling steps, and then by halves."""
        limits, values = list(self._goal.limits), self._values[k + 1]
        limit = limits[k]
        bounds = limit.sign * np.unique(limit.sign * values.value[limit.holds(values)])

        def with_bound(place: int) -> Goal:
            limits[k] = limit._replace(bound=float(bounds[place]))
            return self._goal._replace(limits=tuple(limits))

        failing, passing = 0, 1
        while passing < len(bounds) and self._fails(k, with_bound(passing)):
            failing, passing = passing, min(2 * passing, max(len(bounds) - 1, passing + 1))
        while passing - failing > 1:
            middle = (failing + passing) // 2
            failing, passing = (
                (middle, passing) if self._fails(k, with_bound(middle)) else (failing, middle)
            )
        if passing == len(bounds) or with_bound(passing).best(self._values) is None:
            raise self._too_few_rows(k)
        self._goal = with_bound(passing)

    def tightened(self) -> Goal:
        places = range(len(self._asked))
        while (k := next((k for k in places if self._fails(k, self._goal)), None)) is not None:
            self._tighten(k)
        return self._goal

    def _too_few_rows(self, k: int) -> InputError:
        limit = self._asked[k]
        tried = [limit.sign * x for (place, _), x in self._sure.items() if place == k and x == x]
        nearest = f"the nearest found is {limit.sign * max(tried):.6g}, so " if tried else ""
        return InputError(
            f"these rows cannot show that a threshold has {' and '.join(map(str, self._asked))} "
            f"as surely as {arg('guarantee')} asks",
            f"{nearest}loosen the limit on {limit.criterion.name}, or use more rows",
        )


def guaranteed(goal: Goal, sweep: Sweep, scores: Scores, guarantee: float) -> Goal:
    """The goal with tighter bounds, whose best threshold meets all the limits that often.

    For recall or the false positive rate this is the order statistic of Tong, Feng and Li (2018).
    The limits share the risk equally. `sweep` has every threshold.
    """
    values, tail = [sweep.values(x) for x in goal.criteria], (1 - guarantee) / len(goal.limits)
    wandering = [_wanders(x) for x in values[1:]]
    if any(wandering):
        # Among many thresholds one may pass by luck alone, so first some threshold must pass a test
        # that allows for them all. That test and the search then share the risk.
        z = [_critical(tail, len(sweep.thresholds) if x else 1) for x in wandering]
        _Tightening(goal, sweep, values, scores, z).tightened()
    z = [_critical(tail / 2 if x else tail) for x in wandering]
    return _Tightening(goal, sweep, values, scores, z).tightened()
