"""The delta method for any metric of sums: how much each row moves it.

A statistic asks its reducer for sums over rows. Those requests are recorded, the metric is
differentiated in each sum, and a row's influence is what it adds to the sums times their slopes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array, weighted
from fastmetrics.backends.threads import parallel_map
from fastmetrics.definitions.metric import Recipe
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Reducer, Statistic
from fastmetrics.statistics.sums import Sum, Total
from fastmetrics.statistics.tally import Tally

# The influence of some of the rows. It is made on demand, so that it can stay in cache.
RowInfluence: TypeAlias = Callable[[slice], Array]

_STEP = 1e-4  # relative; central differences are then good to about eight digits
_BLOCK = 1 << 15
_NUDGED_CELLS = 1 << 20


def blocks(n_rows: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, n_rows)) for start in range(0, n_rows, _BLOCK)]


def is_of_sums(statistic: Statistic) -> bool:
    is_maximum = isinstance(statistic, Sum) and statistic.term.reduce == "max"
    return not (is_maximum or isinstance(statistic, Tally))


class _Request(NamedTuple):
    values: Array | None
    cell: Array | None
    totals: Array
    sizes: Array  # the totals of absolute values, which set the steps


class _Recorder(Reducer):
    def __init__(self, n_rows: int) -> None:
        super().__init__(n_rows)
        self.requests: list[_Request] = []

    def cells(self, values: Array | None, cell: Array | None, n_cells: int) -> Array:
        sizes = totals = super().cells(values, cell, n_cells)
        if values is not None and not backend().within(values, 0.0, np.inf):
            sizes = super().cells(np.abs(values), cell, n_cells)
        self.requests.append(_Request(values, cell, totals, sizes))
        return totals


class _Replay(Reducer):
    def __init__(self, answers: Sequence[Array]) -> None:
        self._answers = iter(answers)

    def cells(self, values: Array | None, cell: Array | None, n_cells: int) -> Array:
        return next(self._answers)


def _prepared(statistic: Statistic, rows: Rows) -> Callable[[Reducer], Any]:
    if not isinstance(statistic, Sum):
        return statistic.prepare(rows)
    values = np.empty(len(rows))

    def fill(cut: slice) -> None:  # by blocks, or a term's temporaries would each be a column
        block = rows.take(cut)  # type: ignore[arg-type]
        values[cut] = weighted(statistic.term, statistic.values(block), block.w)

    parallel_map(fill, blocks(len(rows)))
    return lambda reducer: Total(reducer.sum(values), reducer.sum(rows.w))


class Sums:
    """A statistic of checked rows, with the sums that it is made from."""

    def __init__(self, statistic: Statistic, rows: Rows) -> None:
        self._reduce, recorder = _prepared(statistic, rows), _Recorder(len(rows))
        self.summary, self._requests = self._reduce(recorder), recorder.requests

    def slopes(self, finish: Callable[[Any], Array]) -> Iterator[tuple[_Request, Array]]:
        """The slope of `finish(summary)` in each sum that it depends on."""
        totals = np.concatenate([x.totals for x in self._requests])
        steps = _STEP * np.concatenate([x.sizes for x in self._requests])
        edges = np.cumsum([len(x.totals) for x in self._requests])[:-1]
        slopes, used = np.zeros(len(totals)), np.flatnonzero(steps)
        batch = max(_NUDGED_CELLS // len(totals), 1)
        for start in range(0, len(used), batch):
            places = used[start : start + batch]
            nudges = np.zeros((len(places), len(totals)))
            nudges[np.arange(len(places)), places] = steps[places]
            up, down = (
                finish(self._reduce(_Replay(np.split(totals + x, edges, axis=1))))
                for x in (nudges, -nudges)
            )
            slopes[places] = (up - down) / (2 * steps[places])
        pairs = zip(self._requests, np.split(slopes, edges), strict=True)
        return (pair for pair in pairs if pair[1].any())


def delta_influence(recipe: Recipe, parts: Sequence[Sums]) -> RowInfluence:
    """`parts` has one entry for each of the recipe's statistics."""
    summaries = [part.summary for part in parts]

    def finish(place: int, nudged: Any) -> Array:
        return recipe.apply(*summaries[:place], nudged, *summaries[place + 1 :]).value

    terms = [x for place, part in enumerate(parts) for x in part.slopes(partial(finish, place))]

    def influence(cut: slice) -> Array:
        total = np.zeros(cut.stop - cut.start)
        for (values, cell, _, _), slopes in terms:
            slope = slopes[0] if cell is None else slopes.take(cell[cut])
            total += slope if values is None else slope * values[cut]
        return total

    return influence
