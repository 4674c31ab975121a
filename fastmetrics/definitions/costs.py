"""What each outcome of a decision costs, as a metric."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.definitions.counts import from_formula
from fastmetrics.definitions.metric import UNBOUNDED, Fingerprint, Metric, Recipe
from fastmetrics.definitions.natures import Stakes
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector, is_dask
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.rows import Rows
from fastmetrics.spellings import pickled_by_public_name
from fastmetrics.statistics.base import View
from fastmetrics.statistics.sums import RowScore, mean
from fastmetrics.typing import Column

CELLS = ("tp", "fp", "fn", "tn")


class CostColumn(NamedTuple):
    """The key, among a call's extra columns, of a cost that varies by row."""

    cell: str
    source: str  # a column's name, or a token that tells one array from another
    is_named: bool

    def __str__(self) -> str:
        return f"the cost {self.cell}"


Rate: TypeAlias = float | CostColumn


class Rates(NamedTuple):
    """The four costs without any rows, so they are cheap to compare and to send to a worker."""

    tp: Rate
    fp: Rate
    fn: Rate
    tn: Rate

    @property
    def columns(self) -> list[CostColumn]:
        return [x for x in self if isinstance(x, CostColumn)]

    def of(self, extras: Mapping[Any, Any] | None) -> list[Numeric]:
        """Each as a number, or as its column of `extras`."""
        return [(extras or {})[x] if isinstance(x, CostColumn) else x for x in self]

    def __str__(self) -> str:
        shown = (x.source if isinstance(x, CostColumn) else x for x in self)
        return ", ".join(f"{cell}={x!r}" for cell, x in zip(CELLS, shown, strict=True))


def _cost(name: str, given: Any) -> Any:
    if isinstance(given, str) or is_dask(given):
        return given
    if not np.ndim(given):
        return options.number(f"the cost {name}", np.asarray(given).item(), ends="()")
    values = as_vector(given, f"the cost {name}")
    FINITE.check(values, f"the cost {name}")
    return values


@pickled_by_public_name
class Costs:
    """The cost of each outcome. As a metric, named "cost", it is their weighted total.

    Each is a number, a number for each row or, with `data=`, a column's name. A gain is negative.
    Give the call a `threshold` if the predictions are scores.

    - `tp`: The cost of flagging a positive row.
    - `fp`: The cost of flagging a negative row: a false alarm.
    - `fn`: The cost of not flagging a positive row: a miss.
    - `tn`: The cost of not flagging a negative row.

    >>> fm.evaluate([1, 0, 1], [1, 1, 0], [fm.Costs(fp=5, fn=[120, 80, 300])])["cost"]
    305.0
    """

    def __init__(
        self,
        *,
        tp: float | Column = 0,
        fp: float | Column = 0,
        fn: float | Column = 0,
        tn: float | Column = 0,
    ) -> None:
        self.tp, self.fp, self.fn, self.tn = map(_cost, CELLS, (tp, fp, fn, tn))
        self._token = os.urandom(8).hex()

    def as_metric(self, per_case: bool = False) -> Metric:
        """The metric that these costs stand for: their total, or their mean if `per_case`."""
        rates: list[Rate] = []
        columns = {}
        for cell in CELLS:
            if not isinstance(cost := getattr(self, cell), float | int):
                is_named = isinstance(cost, str)
                key = CostColumn(cell, cost if is_named else self._token, is_named)
                columns[key], cost = cost, key
            rates.append(cost)
        metric = cost_metric(Rates(*rates), per_case)
        return replace(metric, columns=columns) if columns else metric

    @property
    def per_case(self) -> Metric:
        """The metric "cost_per_case": the total over the weight. Use it to compare groups."""
        return self.as_metric(per_case=True)

    def __repr__(self) -> str:
        def shown(cost: Any) -> str:
            if isinstance(cost, float | str):
                return f"{cost:g}" if isinstance(cost, float) else repr(cost)
            return "<Dask>" if is_dask(cost) else f"<{len(cost):,} rows>"

        return f"Costs({', '.join(f'{cell}={shown(getattr(self, cell))}' for cell in CELLS)})"


def cost_of(flagged: Any, positive: Array, costs: list[Numeric]) -> Array:
    """What each row costs, given the four costs in the order of `CELLS`."""
    sides = product((flagged, np.logical_not(flagged)), (positive, np.logical_not(positive)))
    total = np.zeros(np.broadcast(flagged, positive).shape)
    for cost, (guess, truth) in zip(costs, sides, strict=True):
        if np.ndim(cost) or cost:  # multiplying is exact here, and unlike `where` has no branch
            total += np.logical_and(guess, truth) * cost
    return total


@dataclass(frozen=True)
class _RowCosts(RowScore):
    rates: Rates = Rates(0.0, 0.0, 0.0, 0.0)  # noqa: RUF009 (a tuple)
    view: View = "labels"

    @property
    def key(self) -> str:
        return f"costs:{self.rates}"

    def values(self, rows: Rows) -> Array:
        costs = self.rates.of(rows.extras)
        for rate, values in zip(self.rates, costs, strict=True):
            if isinstance(rate, CostColumn):
                FINITE.check(values, str(rate), rows.start)
        return cost_of(rows.p, rows.y, costs)


@dataclass(frozen=True)
class _RowStakes(_RowCosts):
    @property
    def key(self) -> str:
        return f"stakes:{self.rates}"

    def values(self, rows: Rows) -> Array:
        tp, fp, fn, tn = (np.asarray(x, float) for x in self.rates.of(rows.extras))
        return abs(np.where(rows.y, fn - tp, fp - tn))


@lru_cache(maxsize=256)
def cost_metric(rates: Rates, per_case: bool) -> Metric:
    def of_counts(*counts: Numeric) -> Numeric:
        total = sum(rate * count for rate, count in zip(rates, counts, strict=True))
        return total / sum(counts) if per_case else total

    name = "cost_per_case" if per_case else "cost"
    metric = from_formula(name, of_counts, "binary", False, UNBOUNDED, np.nan, "no row has weight")
    if rates.columns:
        statistic = _RowCosts(Term(cost_of), rates=rates)
        stakes = Stakes(_RowStakes(Term(cost_of), rates=rates))
        metric = replace(
            metric, vector=Recipe((statistic,), mean if per_case else lambda x: x.value, stakes)
        )
    origin: Any = cost_metric, (rates, per_case)
    if all(x.is_named for x in rates.columns):  # by public names, as a saved model may hold it
        given: dict[str, Any] = {k: getattr(x, "source", x) for k, x in rates._asdict().items()}
        origin = methodcaller("as_metric", per_case), (Costs(**given),)
    return replace(
        metric,
        rates=rates,
        columns={x: x.source for x in rates.columns if x.is_named},
        origin=origin,
        fingerprint=Fingerprint(f"Costs({rates})", ()),
    )
