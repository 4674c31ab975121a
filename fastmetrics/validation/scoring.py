"""Scoring the predictions of many splits at once, with the split as the group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.plan import Plan
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import as_array, is_sparse
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.validation.dataset import Dataset
from fastmetrics.validation.features import take_rows
from fastmetrics.validation.fitting import named_failure
from fastmetrics.validation.predictions import Need
from fastmetrics.validation.splits import SplitBatch, at_original_row

# One model's predictions of some rows.
Predicted: TypeAlias = Mapping[Need, Any]


def end_to_end(parts: Sequence[Any]) -> Any:
    if is_sparse(parts[0]):
        from scipy.sparse import vstack

        return vstack(parts, "csr")
    return as_array(parts[0], "y_pred") if len(parts) == 1 else np.concatenate([as_array(x, "y_pred") for x in parts])


class Scoring:
    """Any thread may use it. `titles` maps the models' names to how errors speak of them."""

    def __init__(self, plans: Mapping[Need, Plan], dataset: Dataset, titles: Mapping[Any, str]) -> None:
        self._plans, self._inputs, self._titles = plans, dataset.inputs, titles

    def of_batch(self, batch: SplitBatch, predictions: Sequence[Predicted]) -> dict[str, Filled]:
        """Each metric by (model, split), from each model's predictions of the batch's test rows."""
        numbers = np.arange(len(batch), dtype=np.int32)
        splits = Groups(Keys([numbers]), numbers.repeat(np.diff(batch.ends, prepend=0)))
        rows = self._inputs.map(lambda _, column: take_rows(column, batch.test_rows))
        scores = {}
        for need, plan in self._plans.items():
            models = {name: x[need] for name, x in zip(self._titles, predictions, strict=True)}
            inputs = replace(rows, models=models, keys={"split": splits.codes}, is_batch=True)
            inputs.once("keys", lambda: splits)
            outcomes = [self._outcome(plan, inputs, name, batch) for name in models]
            for name in plan.metrics:
                value, undefined = np.empty((2, len(models), len(batch)))
                for k, outcome in enumerate(outcomes):
                    value[k], undefined[k] = outcome[name]
                scores[name] = Filled(value, undefined > 0)
        return scores

    def _outcome(self, plan: Plan, inputs: Inputs, model: Any, batch: SplitBatch) -> dict[str, Filled]:
        try:
            partial = plan.partial(inputs, model)
            if not partial.has_weight:
                return dict.fromkeys(plan.metrics, Filled(np.nan, True))
            return plan.finish(partial)
        except BadValueError as error:
            split = batch.first + np.searchsorted(batch.ends, error.position, "right")
            where = f"{self._titles[model]} cannot be scored on split {split}"
            raise named_failure(at_original_row(error, batch.test_rows), where) from None
