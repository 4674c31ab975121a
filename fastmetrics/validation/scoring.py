"""Scoring the predictions of many splits at once, with the split as the group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends import LARGE_ROWS
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import as_array, is_sparse
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.validation.dataset import Dataset
from fastmetrics.validation.fitting import named_failure
from fastmetrics.validation.predictions import Need
from fastmetrics.validation.splits import SplitBatch, at_original_row

# One model's predictions of some rows.
Predicted: TypeAlias = Mapping[Need, Any]


def end_to_end(parts: Sequence[Any]) -> Any:
    if is_sparse(parts[0]):
        from scipy.sparse import vstack

        return vstack(parts, "csr")
    return (
        as_array(parts[0], "y_pred")
        if len(parts) == 1
        else np.concatenate([as_array(x, "y_pred") for x in parts])
    )


def outcomes_of(plan: Plan, inputs: Inputs) -> dict[str, Filled]:
    """Each metric by (model, group), without the warning that `evaluate` gives."""
    plan, inputs = per_query(plan, inputs)
    shape = len(inputs.models), 1 if inputs.groups is None else inputs.groups.size
    found = {name: Filled(np.full(shape, np.nan), np.ones(shape, bool)) for name in plan.metrics}
    for place, model in enumerate(inputs.models):
        if (partial := plan.partial(inputs, model)).has_weight:
            for name, outcome in plan.finish_for_averaging(partial).items():
                found[name].value[place], found[name].undefined[place] = outcome
    return found


def side_by_side(parts: Sequence[dict[str, Filled]]) -> dict[str, Filled]:
    """Scores by (model, split), from those of consecutive runs of splits."""
    if len(parts) == 1:
        return parts[0]
    return {k: Filled(*map(np.hstack, zip(*(x[k] for x in parts), strict=True))) for k in parts[0]}


class Scoring:
    """Any thread may use it. `titles` maps the models' names to how errors speak of them."""

    def __init__(
        self, plans: Mapping[Need, Plan], dataset: Dataset, titles: Mapping[Any, str]
    ) -> None:
        self._plans, self._inputs, self._titles = plans, dataset.inputs, titles
        # A user's function may not be safe on other threads.
        self.calls_functions = any(
            m.kind == "function" for x in plans.values() for m in x.metrics.values()
        )

    def of_batch(self, batch: SplitBatch, predictions: Sequence[Predicted]) -> dict[str, Filled]:
        """Each metric by (model, split), from each model's predictions of the batch's test rows."""
        sizes = np.diff(batch.ends, prepend=0)
        # Small splits stay small work, which never waits for the compiler, however many they are.
        step = (LARGE_ROWS - 1) // int(sizes.max()) or len(batch)
        runs = (slice(k, k + step) for k in range(0, len(batch), step))
        return side_by_side([self._of_splits(batch, x, sizes[x], predictions) for x in runs])

    def _of_splits(
        self, batch: SplitBatch, run: slice, sizes: Array, predictions: Sequence[Predicted]
    ) -> dict[str, Filled]:
        numbers, start = np.arange(len(sizes), dtype=np.int32), batch.ends[run.start] - sizes[0]
        splits, own = (
            Groups(Keys([numbers]), numbers.repeat(sizes)),
            slice(start, start + sizes.sum()),
        )
        rows = self._inputs.map(lambda _, column: take_rows(column, batch.test_rows[own]))
        scores: dict[str, Filled] = {}
        for need, plan in self._plans.items():
            models = {name: x[need][own] for name, x in zip(self._titles, predictions, strict=True)}
            inputs = rows.changed(models=models, keys={"split": splits.codes})
            inputs.once("keys", lambda: splits)
            try:
                scores |= outcomes_of(plan, inputs)
            except BadValueError as error:
                culprit = (
                    x for k, x in self._titles.items() if inputs.name_of(k) == error.argument
                )
                title = next(culprit, next(iter(self._titles.values())))
                split = batch.first + np.searchsorted(batch.ends, start + error.position, "right")
                where = f"{title} cannot be scored on split {split}"
                raise named_failure(at_original_row(error, batch.test_rows[own]), where) from None
        return scores
