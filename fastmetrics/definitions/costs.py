"""What each outcome of a decision costs."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.records import Array, Numeric
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import FINITE
from fastmetrics.statistics.tally import Ranked

CELLS = ("tp", "fp", "fn", "tn")


def _cost(name: str, given: Any) -> Numeric:
    if not np.ndim(given):
        return options.number(f"the cost {name}", np.asarray(given).item(), ends="()")
    values = as_vector(given, f"the cost {name}")
    FINITE.check(values, f"the cost {name}")
    return values


class Costs:
    """The cost of each outcome: a number, or one per row. A gain is a negative cost.

    The total over rows, weighted by `sample_weight`, is what `best_threshold` minimises.

    >>> fm.Costs(fp=5, fn=[120, 80, 300])
    Costs(tp=0, fp=5, fn=<3 rows>, tn=0)
    """

    def __init__(self, *, tp: Any = 0, fp: Any = 0, fn: Any = 0, tn: Any = 0) -> None:
        self.tp, self.fp, self.fn, self.tn = map(_cost, CELLS, (tp, fp, fn, tn))

    @property
    def by_row(self) -> dict[str, Array]:
        """The costs that vary by row, by outcome."""
        return {cell: cost for cell in CELLS if np.ndim(cost := getattr(self, cell))}

    def check_length(self, n_rows: int) -> None:
        for cell, values in self.by_row.items():
            if len(values) != n_rows:
                raise ValueError(
                    f"the cost {cell} has {len(values):,} rows, but y_true has {n_rows:,}"
                )

    def total(self, tp: Numeric, fp: Numeric, positives: float, negatives: float) -> Numeric:
        """For costs that are single numbers, given the weight flagged and each class's total."""
        return self.tp * tp + self.fp * fp + self.fn * (positives - tp) + self.tn * (negatives - fp)

    def __repr__(self) -> str:
        costs = ((cell, getattr(self, cell)) for cell in CELLS)
        shown = (
            f"{cell}=<{len(x):,} rows>" if np.ndim(x) else f"{cell}={x:g}" for cell, x in costs
        )
        return f"Costs({', '.join(shown)})"


class RowCosts:
    """Costs that vary by row, in the order of the sorted rows."""

    def __init__(self, costs: Costs, ranked: Ranked, n_rows: int) -> None:
        costs.check_length(n_rows)

        def of(cell: str) -> Numeric:
            values = getattr(costs, cell)
            return values[ranked.order].astype(np.float64) if np.ndim(values) else values

        positive = ranked.rows.positive
        weight: Numeric = 1.0 if ranked.rows.weight is None else ranked.rows.weight
        self._if_flagged = np.where(positive, of("tp"), of("fp")) * weight
        self._if_passed = np.where(positive, of("fn"), of("tn")) * weight
        self._ranked = ranked

    def totals(self, times: Array | None) -> Array:
        """The total cost at each threshold, with each row counting `times`."""
        flagged, passed = (
            self._ranked.running(x if times is None else x * times)
            for x in (self._if_flagged, self._if_passed)
        )
        return flagged + (passed[-1] - passed)
