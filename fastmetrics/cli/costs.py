"""`--costs`: what a model's decisions cost."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.cli.inputs import costs_in
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.custom import row_metric
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.plan import plan_for
from fastmetrics.inputs.domains import FINITE

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions
    from fastmetrics.files.reader import Batch


def costs_of(given: Namespace, batch: Batch, predictions: Predictions) -> Costs | None:
    costs: dict[str, Any] = costs_in(given.costs)
    for outcome, cost in costs.items():
        if isinstance(cost, str):
            costs[outcome] = batch.values[predictions.numbers[cost]]
            FINITE.check(costs[outcome], f"column {cost!r}")
    return Costs(**costs) if costs else None


def row_costs(
    costs: Costs, y_true: Any, y_pred: Any, threshold: Any, pos_label: Any, labels: Any
) -> Array:
    """The cost of each row's outcome. Without a threshold, the predictions are labels."""
    rows = plan_for("tp", threshold, pos_label, labels).read(y_true, y_pred, None).view("labels")
    block = rows.block()
    if_positive = np.where(block.p, costs.tp, costs.fn)
    return np.where(block.y, if_positive, np.where(block.p, costs.fp, costs.tn)).astype(float)


def _second(y: Any, cost: Any) -> Any:
    return cost


def total_cost() -> Metric:
    """A metric that adds up `row_costs`, so that groups and intervals need nothing more."""
    return row_metric(_second, "cost", reduce="sum")
