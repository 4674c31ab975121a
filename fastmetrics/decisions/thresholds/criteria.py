"""What a threshold is judged by, and which of many thresholds is best or could be.

Every criterion is a formula of two running sums. For a count metric they are the weights of the
positives and of the negatives flagged. For costs that vary by row they are the savings on rows that
are cheaper flagged, and the losses on the others.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.costs import Rates
from fastmetrics.definitions.counts import at_thresholds
from fastmetrics.definitions.functions import with_class_options
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.errors import InputError
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.sums import Total

ROUNDING = 1e-12  # values this close, relative to their size, are equal


class RowStakes(NamedTuple):
    """What each row adds when it is flagged: its `size` (None for 1), to `up` or else to down.

    `fixed` is the cost that the row has whether flagged or not.
    """

    up: Array
    size: Array | None
    fixed: Array | None = None

    @property
    def signed(self) -> Array:
        sign = 2.0 * self.up - 1.0
        return sign if self.size is None else sign * self.size


# Which pair of running sums: that of some costs per row, or None for the class weights.
Ledger: TypeAlias = Rates | None


def stakes_of(ledger: Ledger, rows: Rows) -> RowStakes:
    """From a block of binary rows."""
    if ledger is None:
        return RowStakes(rows.y, rows.w)
    tp, fp, fn, tn = (np.asarray(cost, np.float64) for cost in ledger.of(rows.extras))
    saving = np.where(rows.y, fn - tp, tn - fp)
    fixed = np.where(rows.y, np.minimum(tp, fn), np.minimum(fp, tn))
    if rows.w is not None:
        saving, fixed = saving * rows.w, fixed * rows.w
    return RowStakes(saving > 0, np.abs(saving), fixed)


class Flagged(NamedTuple):
    """A ledger's two sums at each of some thresholds, then its totals over all the rows."""

    up: Array
    down: Array
    all_up: Numeric
    all_down: Numeric
    fixed: Numeric = 0.0

    def at(self, index: Any) -> Flagged:
        return Flagged(*[x[index] if isinstance(x, np.ndarray) else x for x in self])


Sums: TypeAlias = Mapping[Ledger, Flagged]


class Criterion(NamedTuple):
    """`formula` takes a `Flagged`. It `is_monotone` in each sum, unless a user wrote it."""

    name: str
    metric: Metric
    formula: Callable[[Flagged], Filled]
    ledger: Ledger
    is_monotone: bool

    def values(self, sums: Sums) -> Filled:
        return self.formula(sums[self.ledger])

    def most(self, sign: int, edges: Sums, at_edges: Filled, step: int) -> Array:
        """A bound on `sign` times the value in each block, from one edge to that `step` later.

        Between two edges the sums stay in a rectangle, so the extremes are at its corners.
        """
        flagged = edges[self.ledger]
        starts, ends = flagged.at(slice(None, -step)), flagged.at(slice(step, None))
        if not self.is_monotone:
            return np.full(len(starts.up), np.inf)
        corners = [
            self.formula(starts._replace(up=ends.up)),
            self.formula(ends._replace(up=starts.up)),
        ]
        first, second, edge = (
            np.where(x.undefined, np.inf, sign * x.value) for x in (*corners, at_edges)
        )
        return np.maximum(np.maximum(first, second), np.maximum(edge[:-step], edge[step:]))


def criterion_of(name: str, metric: Metric, rows: Rows) -> Criterion:
    """`rows` hold the columns of any costs."""
    metric = with_class_options(metric, None)  # f1_score stands for f1
    if metric.kind != "labels":
        raise InputError(
            f"{metric.name} does not depend on a threshold through the four counts",
            "use Costs, a metric of labels, or one made by count_metric",
        )
    if metric.rates is None or not metric.rates.columns:
        is_ours = metric.fingerprint is None or metric.rates is not None
        return Criterion(name, metric, lambda x: at_thresholds(metric, *x[:4]), None, is_ours)
    for column in metric.rates.columns:
        FINITE.check((rows.extras or {})[column], str(column))
    weight = len(rows) if rows.w is None else rows.w.sum(dtype=np.float64)

    def cost(flagged: Flagged) -> Filled:
        total = flagged.fixed + flagged.down + (flagged.all_up - flagged.up)
        return metric.recipe("vector").apply(Total(total, weight))

    return Criterion(name, metric, cost, metric.rates, True)


class Limit(NamedTuple):
    criterion: Criterion
    bound: float
    sign: int  # 1 for a floor, -1 for a ceiling

    def admits(self, signed_values: Numeric) -> Numeric:
        return signed_values >= self.sign * self.bound - ROUNDING * abs(self.bound)

    def holds(self, values: Filled) -> Array:
        return self.admits(self.sign * values.value) & ~values.undefined

    def __str__(self) -> str:
        return f"{self.criterion.name} {'>=' if self.sign > 0 else '<='} {self.bound:g}"


def nearly(top: Numeric) -> Numeric:
    """The least gain that equals `top` but for rounding."""
    return top * (1 - ROUNDING * np.sign(top))


class Goal(NamedTuple):
    """The most of `sign` times the objective, within the limits."""

    objective: Criterion
    sign: int
    limits: Sequence[Limit]

    @property
    def criteria(self) -> list[Criterion]:
        return [self.objective, *(limit.criterion for limit in self.limits)]

    @property
    def ledgers(self) -> list[Ledger]:
        return list({None: None, **{x.ledger: None for x in self.criteria}})

    def gains(self, values: Sequence[Filled]) -> Array:
        """From each criterion's values. Greater is better, and -inf is not allowed."""
        allowed = ~values[0].undefined
        for limit, limited in zip(self.limits, values[1:], strict=True):
            allowed &= limit.holds(limited)
        return np.where(allowed, self.sign * values[0].value, -np.inf)

    def best(self, values: Sequence[Filled]) -> int | None:
        """The highest threshold among the best ones."""
        gains = self.gains(values)
        top = gains.max()
        return None if top == -np.inf else int((gains >= nearly(top)).argmax())

    def promising(self, edges: Sums, lanes: int = 1) -> tuple[Array, Array]:
        """The gain at each edge between blocks of thresholds, and which blocks could hold the best.

        The sums run by edge and then by lane. Both results have a last axis of lanes.
        """
        values = [criterion.values(edges) for criterion in self.criteria]
        gains = self.gains(values).reshape(-1, lanes)
        most = self.objective.most(self.sign, edges, values[0], lanes).reshape(-1, lanes)
        top = gains.max(axis=0)
        # After the best edge a block must be able to beat it, since the earlier wins a tie.
        is_later = (np.arange(len(most))[:, None] >= gains.argmax(axis=0)) & (top > -np.inf)
        could_win = (most > top) | ((most >= nearly(top)) & ~is_later)
        for limit, limited in zip(self.limits, values[1:], strict=True):
            reach = limit.criterion.most(limit.sign, edges, limited, lanes)
            could_win &= limit.admits(reach).reshape(-1, lanes)
        return gains, could_win
