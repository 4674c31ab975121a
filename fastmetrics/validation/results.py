"""What `cross_validate` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_array
from fastmetrics.inputs.encoding import encode, listed
from fastmetrics.results.results import Results
from fastmetrics.validation.split_means import choose, estimate


class CrossValidation(Results):
    """An `Estimate` for each metric and model, whose `samples` are the scores of the splits.

    `models` lists the names, or is None for a single estimator; `metrics` maps names to records.
    These are None unless asked for, and are dicts by model where that applies:

    - `selected`: with `screen`, the (split, k) numbers of the columns kept.
    - `predictions`: one out-of-fold prediction per row. A row tested several times gets the mean,
      or the commonest label; a row never tested gets NaN, or None for a label.
    - `split_predictions` and `splits`: each split's predictions, and its (train, test) rows.
    - `estimators`: each split's fitted estimator.
    """

    selected: Array | None = None
    splits: list[tuple[Array, Array]] | None = None
    predictions: Any = None
    split_predictions: Any = None
    estimators: Any = None

    def __init__(
        self,
        scores: Sequence[Mapping[str, Filled]],
        metrics: Mapping[str, Metric],
        models: Sequence[Any] | None,
        n_rows: int,
        test_to_train: float,
        confidence_level: float,
    ) -> None:
        """`scores[model][metric]` runs over the splits."""
        self._scores, self._test_to_train = scores, test_to_train
        self.metrics, self.models, self.confidence_level = dict(metrics), models, confidence_level
        cells = {
            name: [[estimate(*x[name], test_to_train, confidence_level, m.range)] for x in scores]
            for name, m in metrics.items()
        }
        self.n_splits = len(next(iter(scores[0].values())).value)
        super().__init__(cells, n_rows, models)

    def _names(self) -> Sequence[Any]:
        if self.models is None:
            raise ValueError("there is only one model; pass cross_validate a dict of them")
        return self.models

    def best(self, metric: str | Metric | None = None, rule: str = "min") -> Any:
        """The name of the model with the best mean of `metric`, by default the first metric.

        `rule="1se"` gives the first model within one standard error of that one, so list the
        models from simplest to most complex.
        """
        options.one_of("rule", rule, ("min", "1se"))
        models, name = self._names(), next(iter(self)) if metric is None else self.name_of(metric)
        mean, error = np.array([(x.value, x.standard_error) for x in self[name].values()]).T
        best, simplest = choose(mean, error, self.metrics[name].greater_is_better, name)
        return models[best if rule == "min" else simplest]

    def compare(self, a: Any, b: Any, *, confidence_level: float | None = None) -> Results:
        """Model `a` minus model `b`, paired by split, with a corrected two-sided t-test."""
        models = list(self._names())
        for name in (a, b):
            if name not in models:
                raise KeyError(f"no model named {name!r}; there are {listed(models)}")
        level = self.confidence_level if confidence_level is None else confidence_level
        first, second = (self._scores[models.index(name)] for name in (a, b))
        cells = {}
        for name in self:
            difference = first[name].value - second[name].value
            undefined = first[name].undefined | second[name].undefined
            cells[name] = [[estimate(difference, undefined, self._test_to_train, level, test=True)]]
        return Results(cells, self._n)


def out_of_fold(parts: Sequence[Any], tests: Sequence[Array], n_rows: int, vote: bool) -> Array:
    """One prediction per row, from those of each split's test rows."""
    rows, values = np.concatenate(tests), np.concatenate([as_array(x, "y_pred") for x in parts])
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
    return winners if times.all() else np.where(times > 0, winners.astype(object), np.array(None))
