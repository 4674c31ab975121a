"""The stops of the threshold slider: a few rows of `threshold_table`, at short thresholds."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.costs import CELLS
from fastmetrics.reporting import wording
from fastmetrics.reporting.thinning import corners, upper_hull
from fastmetrics.results.tables import Table

_SPREAD_STOPS = 200


class Stops(NamedTuple):
    """In ascending order of threshold. The slider visits those at `on_slider`.

    The rest are there for being the cheapest under some costs. `amounts` has, for each outcome
    whose cost varies by row, the total of that cost.
    """

    thresholds: list[str]
    counts: dict[str, Array]
    amounts: dict[str, Array]
    on_slider: list[int]
    start: int
    has_whole_hull: bool = True
    has_every_threshold: bool = True

    def at_start(self) -> dict[str, float]:
        return {cell: float(values[self.start]) for cell, values in self.counts.items()}


def amount_name(cell: str) -> str:
    """The column that totals the cost of one outcome."""
    return f"cost of {cell}"


def stops_at(table: Any, rows: Any) -> tuple[dict[str, Array], dict[str, Array]]:
    """The counts and amounts in some rows of a table."""
    return (
        {x: table[x][rows] for x in CELLS},
        {x: table[amount_name(x)][rows] for x in CELLS if amount_name(x) in table},
    )


class Scale:
    """One model's `threshold_table`, and short numbers that stand for its rows."""

    def __init__(self, table: Table, score_type: np.dtype[Any]) -> None:
        self._table: dict[str, Any] = table.columns()
        self._scores, self._tp, self._fp = (table[x] for x in ("threshold", "tp", "fp"))
        # NumPy compares floats with a Python number in their own precision; integers as doubles.
        self._type = score_type.type if score_type.kind == "f" else np.float64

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

    def cut(self, row: int, slack: int = 1) -> float:
        """A threshold that flags what a row of the table does, or one of the `slack - 1` next."""
        scores = self._scores
        top, bottom = float(scores[1]), float(scores[-1])
        margin = (top / 100 - bottom / 100) or abs(top) / 100 or 1.0
        if row == 0:
            above = self._shortest(top, top + margin)
            return above if self._compared(above) > top else math.inf
        low = float(scores[row + slack]) if row + slack < len(scores) else bottom - margin
        return self._shortest(low, float(scores[row]))

    def row_of(self, threshold: Any) -> int:
        """The row of the table that flags what this threshold does."""
        edge, scores = self._compared(threshold), self._scores
        return bisect_left(range(1, len(scores)), True, key=lambda k: self._type(scores[k]) < edge)

    def matched(self) -> float:
        """A threshold that raises about as many alerts as there are positives."""
        tp, fp = self._tp, self._fp
        row = bisect_left(range(len(tp)), tp[-1], key=lambda k: tp[k] + fp[k])
        return self.cut(row, 1 + min(row, len(tp) - row) // 1000)

    def _spread(self) -> list[float]:
        """Thresholds evenly through each class, closer where few are flagged."""
        n_rows = len(self._scores)
        if n_rows <= 1.5 * _SPREAD_STOPS:
            rows = np.arange(n_rows)
        else:
            even = np.linspace(0, 1, _SPREAD_STOPS // 2)
            rare = np.geomspace(1, n_rows - 1, _SPREAD_STOPS // 8).astype(int)
            found = [np.searchsorted(x, even * x[-1]) for x in (self._tp, self._fp)]
            rows = np.unique(np.concatenate([*found, rare, [n_rows - 1]]))
        slack = np.diff(rows, append=n_rows)
        return [self.cut(*pair) for pair in zip(rows.tolist(), slack.tolist(), strict=True)]

    def _candidates(self, room: int) -> tuple[Array, bool]:
        """Rows that may be the cheapest under other costs, and whether they hold the whole hull."""
        table = self._table
        if not any(amount_name(x) in table for x in CELLS):
            rows, is_whole = upper_hull(self._fp, self._tp), True
        else:
            spent, missed = (table.get(amount_name(x), table[x]) for x in ("fp", "fn"))
            # A negative cost in some row would turn the curve back on itself.
            is_whole = bool((spent[1:] >= spent[:-1]).all() and (missed[1:] <= missed[:-1]).all())
            rows = corners(self._fp, self._tp)
            if len(rows) > room:
                rows = upper_hull(
                    *(spent, missed[0] - missed) if is_whole else (self._fp, self._tp)
                )
        return rows[:: -(-len(rows) // room)], is_whole and len(rows) <= room

    def stops(self, start: float, also: Iterable[float], most: int) -> Stops:
        """About `most` stops at the most. The slider visits `start` and `also`."""
        visited = {*self._spread(), start, *also}
        candidates, is_whole = self._candidates(max(most - len(visited), 1))
        thresholds = sorted(visited.union(self.cut(row) for row in candidates.tolist()))
        rows = [self.row_of(x) for x in thresholds]
        return Stops(
            [wording.exact(x) for x in thresholds],
            *stops_at(self._table, rows),
            [k for k, x in enumerate(thresholds) if x in visited],
            thresholds.index(start),
            is_whole,
            len(set(rows)) == len(self._scores),
        )


def script_data(all_stops: Mapping[str, Stops]) -> dict[str, Any]:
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

    def of_model(name: str, stops: Stops) -> dict[str, Any]:
        tp, fp, fn, tn = stops.counts.values()
        return {
            "name": name,
            "thresholds": stops.thresholds,
            "counts": compact(stops.counts),
            "amounts": compact(stops.amounts),
            "slider": stops.on_slider,
            "start": stops.start,
            "hasWholeHull": stops.has_whole_hull,
            "hasEveryThreshold": stops.has_every_threshold,
            "catches": numbered(wording.catches, tp, fn),
            "alerts": numbered(wording.alerts, tp, fp),
            "flags": numbered(wording.flags, tp + fp, fn + tn),
        }

    models = [of_model(*pair) for pair in all_stops.items()]
    return {"models": models, "phrases": list(phrases)}
