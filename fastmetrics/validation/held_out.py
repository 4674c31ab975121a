"""The out-of-fold predictions that a cross-validation keeps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.validation.dataset import Dataset
from fastmetrics.validation.predictions import Need
from fastmetrics.validation.scoring import Predicted, end_to_end
from fastmetrics.validation.splits import SplitBatch

# Unless all are asked for, later splits' predictions are let go once both of these are passed.
_MOST_VALUES = 1 << 25
_FEWEST_PER_ROW = 3


class HeldOut:
    """The predictions of the first `n_splits` splits, end to end. It holds no features."""

    def __init__(
        self, dataset: Dataset, models: Sequence[Any], keep_all: bool, time: Any = None
    ) -> None:
        groups, query = dataset.groups, dataset.query
        if groups is not None and query is not None:
            of_query = np.empty(query.max() + 1, groups.dtype)
            of_query[query] = groups
            groups = (
                groups if (of_query[query] == groups).all() else None
            )  # they cut across queries
        self._columns = dataset.inputs.changed(cluster=groups, time=time)
        # The user may refill these arrays before the result is read.
        self._columns = self._columns.map(lambda _, x: x.copy() if type(x) is np.ndarray else x)
        self.models, self._keep_all, self._n_values = models, keep_all, 0
        self._rows: list[Array] = []
        self._predictions: list[Sequence[Predicted]] = []
        self.has_queries = dataset.query is not None
        self.sizes: list[int] = []  # of each split's test rows
        self.is_tested = np.zeros(dataset.n_rows, bool)  # in any split, kept or not

    def add(self, batch: SplitBatch, predictions: Sequence[Predicted]) -> None:
        self.is_tested[batch.test_rows] = True
        if not self.has_enough:
            self._rows.append(batch.test_rows)
            self._predictions.append(predictions)
            self.sizes += np.diff(batch.ends, prepend=0).tolist()
            self._n_values += len(batch.test_rows) + sum(
                x.size for model in predictions for x in model.values()
            )

    @property
    def has_enough(self) -> bool:
        """Whether the predictions of further splits would be let go."""
        is_large = self._n_values > _MOST_VALUES and not self._keep_all
        return is_large and sum(self.sizes) >= _FEWEST_PER_ROW * len(self.is_tested)

    @property
    def n_tested(self) -> int:
        """How many rows, or queries, were ever tested."""
        if (query := self._columns.query) is not None:
            return len(np.unique(query[self.is_tested]))
        return int(np.count_nonzero(self.is_tested))

    @property
    def share_tested(self) -> float:
        """Of the rows ever tested, the share that a split tests on average."""
        return float(np.mean(self.sizes) / np.count_nonzero(self.is_tested))

    @cached_property
    def n_rarest(self) -> int:
        """The tested rows of the rarest class, or the groups or queries if they are fewer."""
        y, groups = self._columns.truth, self._columns.cluster
        counts = [self.n_tested, *([] if groups is None else [groups.max() + 1])]
        if y.ndim > 1:
            counts.append((y > 0).sum(axis=0).min() if y.dtype.kind in "fiub" else 0)
        elif not self.has_queries:
            counts.append(np.bincount(encode(y[self.is_tested], "y").codes).min())
        return int(min(counts))

    @cached_property
    def rows(self) -> Array:
        """The row that each prediction is of."""
        return np.concatenate(self._rows)

    def predictions(self, need: Need) -> dict[Any, Any]:
        return {
            name: end_to_end([batch[place][need] for batch in self._predictions])
            for place, name in enumerate(self.models)
        }

    def inputs(self, need: Need) -> Inputs:
        """A row for each prediction. Those of one group, or else of one row, are a cluster."""
        inputs = self._record(need, slice(None))
        if inputs.cluster is None and len(self.rows) > np.count_nonzero(self.is_tested):
            inputs.cluster = self._columns.query[self.rows] if self.has_queries else self.rows
        return inputs

    def each_row_once(self, need: Need) -> Inputs:
        """The first prediction of each tested row."""
        return self._record(need, np.unique(self.rows, return_index=True)[1])

    def _record(self, need: Need, chosen: slice | Array) -> Inputs:
        models = {name: take_rows(x, chosen) for name, x in self.predictions(need).items()}
        inputs = self._columns.take(self.rows[chosen]).changed(models=models)
        if self.has_queries:  # scores of different fits are never ranked in one list
            split = np.arange(len(self.sizes)).repeat(self.sizes)[chosen]
            inputs.query = inputs.query * np.int64(len(self.sizes)) + split
        return inputs

    def per_split(self, values: Any) -> list[Any]:
        ends = np.cumsum(self.sizes).tolist()
        return [values[end - size : end] for end, size in zip(ends, self.sizes, strict=True)]

    def per_row(self, values: Any, vote: bool) -> Array:
        """One prediction per row: the mean or the commonest. NaN or None if it was never tested."""
        rows, n_rows = self.rows, len(self.is_tested)
        values = values.toarray() if hasattr(values, "toarray") else values
        times = np.bincount(rows, minlength=n_rows)
        if (times == 1).all():
            return values[np.argsort(rows)]
        if not vote or values.ndim > 1:
            total = np.zeros((n_rows, *values.shape[1:]))
            np.add.at(total, rows, (values.T / times[rows]).T)
            total[times == 0] = np.nan
            return total
        labels, codes = encode(values, "y_pred")
        votes = np.bincount(rows * len(labels) + codes, minlength=n_rows * len(labels))
        winners = labels[votes.reshape(n_rows, -1).argmax(axis=1)]
        return (
            winners if times.all() else np.where(times > 0, winners.astype(object), np.array(None))
        )
