"""Reading a record that has a row for each query, as `queries.per_query` makes it."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.over_queries import QueryValues
from fastmetrics.engine.reading import Reading
from fastmetrics.inputs.labels import Labels
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows


def undefined_in(inputs: Inputs, model: Any) -> Array:
    """For each query: whether it has nothing relevant, then whether each metric leaves it out."""
    columns = inputs.models[model]
    return np.array([~inputs.truth, *(np.isnan(columns[x]) for x in sorted(columns, key=str))]).T


class QueryReading(Reading):
    def __init__(self, inputs: Inputs, model: Any) -> None:
        self.inputs, self._model, self._views = inputs, model, {}
        self.truth = self.prediction = Labels(inputs.truth, None, "y_true")
        self.n_rows, self.width, self.form = len(inputs.truth), 1, "vector"
        self.binary_classes = self.classes_found = frozenset()
        self.column_classes = None

    def _made(self, view: Any) -> Rows:
        if not isinstance(view, QueryValues):
            return Rows(self.inputs.truth, undefined_in(self.inputs, self._model), None)
        values, w = self.inputs.models[self._model][view.name], self.inputs.w
        if (left_out := np.isnan(values)).any():
            values, w = np.where(left_out, 0.0, values), ~left_out * (1.0 if w is None else w)
        return Rows(np.zeros(len(values)), values, w)
