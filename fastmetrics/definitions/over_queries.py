"""Any metric as its mean over queries, read from rows that each hold one query's values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastmetrics.backends.datatypes import Array, Term
from fastmetrics.definitions.metric import Metric, Recipe
from fastmetrics.definitions.regression import prediction
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Reducer, Statistic
from fastmetrics.statistics.sums import Sum, mean


class QueryValues(NamedTuple):
    """The view of one metric's values. A query where it is undefined has no weight there."""

    name: Any


def over_queries(name: Any, metric: Metric) -> Metric:
    """`name` is the metric's display name, and that of its column of values."""
    if metric.of_rows is not None:
        return metric
    values = Sum(Term(prediction), view=QueryValues(name), saved_as=f"queries:{name}")  # type: ignore[arg-type]
    return Metric(
        metric.name,
        "regression",
        metric.greater_is_better,
        metric.range,
        Recipe((values,), mean),
        undefined_when="no query with weight has a value",
        origin=(over_queries, (name, metric)),
        fingerprint=metric.fingerprint,
        rates=metric.rates,
        of_rows=metric,
    )


class QueryCounts(NamedTuple):
    counts: Array


@dataclass(frozen=True)
class UndefinedQueries(Statistic):
    """How many queries have nothing relevant, and then how many each metric leaves out."""

    view: Any = "undefined queries"
    state_type = QueryCounts
    key = "undefined_queries"

    def prepare(self, rows: Rows) -> Callable[[Reducer], QueryCounts]:
        return lambda reducer: QueryCounts(reducer.sum(rows.p))
