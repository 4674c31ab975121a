"""The stops of the threshold slider: short numbers, and the exact counts at each."""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.decisions.thresholds import best_threshold
from fastmetrics.definitions.costs import CELLS, Costs
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.inputs.rows import Rows
from fastmetrics.reporting import wording
from fastmetrics.reporting.cases import Cases
from fastmetrics.reporting.thinning import upper_hull
from fastmetrics.statistics.curves import Curve, curve_of

STOPS_ON_A_PAGE = 4000
_SPREAD_STOPS = 200


class Stops(NamedTuple):
    """In ascending order of threshold. The slider visits those at `on_slider`.

    The rest are there for being the cheapest under some costs. `amounts` has, for each cell whose
    cost varies by row, the total of that cost.
    """

    thresholds: list[str]
    counts: dict[str, Array]
    amounts: dict[str, Array]
    on_slider: list[int]
    start: int

    def at_start(self) -> dict[str, float]:
        return {cell: float(values[self.start]) for cell, values in self.counts.items()}

    def total_costs(self, costs: Costs) -> Array:
        return sum(  # type: ignore[return-value]
            self.amounts[x] if x in self.amounts else getattr(costs, x) * self.counts[x]
            for x in CELLS
        )


def exact_text(threshold: float) -> str:
    """The shortest digits that read back as the same number."""
    if 1e-9 <= abs(threshold) < 1:
        return np.format_float_positional(float(threshold))
    return repr(float(threshold)).removesuffix(".0")


def _cell_totals(cases: Cases, passed: Array, n_stops: int, values: Array | None) -> Any:
    """Each cell's weighted sum at each stop, for rows that are flagged at their first `passed`."""
    if cases.w is not None:
        values = cases.w if values is None else np.multiply(values, cases.w, dtype=float)
    index = passed * np.int64(2) + cases.y
    table = backend().scatter_add(index, values, 2 * n_stops + 2).reshape(-1, 2)
    (tn, fn), (fp, tp) = table.cumsum(axis=0)[:-1].T, table[::-1].cumsum(axis=0)[-2::-1].T
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn}


def single_stop(cases: Cases, decisions: Array, costs: Costs | None) -> Stops:
    """For a model that gives labels, and so has no threshold to move."""
    by_row = costs.by_row if costs else {}
    amounts = {k: _cell_totals(cases, decisions, 1, x)[k] for k, x in by_row.items()}
    return Stops([""], _cell_totals(cases, decisions, 1, None), amounts, [0], 0)


class Scale:
    """One model's scores, and the thresholds that cut them."""

    def __init__(self, cases: Cases, scores: Array, costs: Costs | None) -> None:
        self._cases, self._scores, self._costs = cases, scores, costs
        self.curve: Curve = curve_of(Rows(cases.y, scores, cases.w))
        # NumPy compares floats with a Python number in their own precision; integers as doubles.
        self._type = scores.dtype.type if scores.dtype.kind == "f" else np.float64

    def _compared(self, thresholds: Any) -> Any:
        with np.errstate(over="ignore"):
            return self._type(thresholds)

    def _shortest(self, low: float, high: float) -> float:
        """The number with the fewest digits that is above `low` and no higher than `high`."""
        if low < 0 <= high:
            return 0.0
        for digits in range(17):
            for near in (low / 2 + high / 2, high):
                short = float(f"{near:.{digits}e}")
                if low < self._compared(short) <= high:
                    return short
        return high

    def cut(self, point: int, slack: int = 1) -> float:
        """A threshold that flags what `point` of the curve does, or up to `slack - 1` more."""
        scores = self.curve.thresholds
        top, bottom = float(scores[1]), float(scores[-1])
        margin = (top / 100 - bottom / 100) or abs(top) / 100 or 1.0
        if point == 0:
            above = self._shortest(top, top + margin)
            return above if self._compared(above) > top else math.inf
        low = float(scores[point + slack]) if point + slack < len(scores) else bottom - margin
        return self._shortest(low, float(scores[point]))

    @cached_property
    def _cheapest(self) -> float:
        assert self._costs is not None
        cases = self._cases
        best = best_threshold(cases.y, self._scores, self._costs, sample_weight=cases.w).threshold
        return self.cut(bisect_left(self.curve.thresholds, -best, key=lambda x: -x))

    def starting(self, threshold: float | None) -> tuple[float, str]:
        """The threshold that the report is written at, and how it came to be chosen."""
        if threshold is not None:
            return float(threshold), "given"
        if self._cases.task.predictions == "probabilities":
            return DEFAULT_THRESHOLD, "default"
        if self._costs is not None:
            return self._cheapest, "cheapest"
        _, tp, fp = self.curve
        point = bisect_left(range(len(tp)), tp[-1], key=lambda k: tp[k] + fp[k])
        return self.cut(point, 1 + point // 1000), "matched"

    def _spread(self) -> list[float]:
        """Thresholds evenly through each class, closer where few are flagged."""
        _, tp, fp = self.curve
        if len(tp) <= 1.5 * _SPREAD_STOPS:
            points = np.arange(len(tp))
        else:
            even = np.linspace(0, 1, _SPREAD_STOPS // 2)
            rare = np.geomspace(1, len(tp) - 1, _SPREAD_STOPS // 8).astype(int)
            found = [np.searchsorted(x, even * x[-1]) for x in (tp, fp)]
            points = np.unique(np.concatenate([*found, rare, [len(tp) - 1]]))
        slack = np.diff(points, append=len(tp))
        return [self.cut(*pair) for pair in zip(points.tolist(), slack.tolist(), strict=True)]

    def stops(self, start: float, most: int) -> Stops:
        costs, visited = self._costs, {*self._spread(), float(start)}
        if self._cases.task.predictions == "probabilities":
            visited.update(k / 20 for k in range(1, 20))  # round numbers that a group may ask for
        corners = upper_hull(self.curve.fp, self.curve.tp)
        corners = corners[:: -(-len(corners) // max(most - len(visited), 1))]
        extra = [self.cut(point) for point in corners.tolist()]
        if costs is not None:
            extra.append(self._cheapest)
        thresholds = sorted(visited.union(extra))
        edges, (scores, tp, fp) = self._compared(np.array(thresholds)), self.curve
        ascending = scores[:0:-1] if self._scores.dtype.kind == "f" else scores[:0:-1].astype(float)
        at = len(ascending) - np.searchsorted(ascending, edges)
        counts = {"tp": tp[at], "fp": fp[at], "fn": tp[-1] - tp[at], "tn": fp[-1] - fp[at]}
        amounts = {}
        if costs is not None and costs.by_row:
            parts = chunks(len(self._scores))
            found = parallel_map(lambda x: np.searchsorted(edges, self._scores[x], "right"), parts)
            passed = np.concatenate(found)
            for cell, values in costs.by_row.items():
                amounts[cell] = _cell_totals(self._cases, passed, len(edges), values)[cell]
        on_slider = [k for k, x in enumerate(thresholds) if x in visited]
        texts = [exact_text(x) for x in thresholds]
        return Stops(texts, counts, amounts, on_slider, thresholds.index(float(start)))


def script_data(names: list[str], all_stops: list[Stops]) -> dict[str, Any]:
    """What the page's script needs. Sentences are made here, so that there is one wording."""
    phrases: dict[str, int] = {}

    def numbered(say: Any, *columns: Array) -> list[int]:
        pairs = zip(*(x.tolist() for x in columns), strict=True)
        return [phrases.setdefault(say(*pair), len(phrases)) for pair in pairs]

    def compact(columns: dict[str, Array]) -> dict[str, list[float]]:
        return {
            cell: [int(x) if x.is_integer() and abs(x) < 1e15 else x for x in values.tolist()]
            for cell, values in columns.items()
        }

    models = [
        {
            "name": name,
            "thresholds": stops.thresholds,
            "counts": compact(stops.counts),
            "amounts": compact(stops.amounts),
            "slider": stops.on_slider,
            "start": stops.start,
            "catches": numbered(wording.catches, stops.counts["tp"], stops.counts["fn"]),
            "alerts": numbered(wording.alerts, stops.counts["tp"], stops.counts["fp"]),
        }
        for name, stops in zip(names, all_stops, strict=True)
    ]
    return {"models": models, "phrases": list(phrases)}
