"""Scoring whole paths on test rows, by any metric."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.registry import MetricLike, named
from fastmetrics.definitions.regression import OF_ERRORS, OF_TRUTHS, SQUARED
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import BadValueError, InputError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.moment_paths import Paths
from fastmetrics.linear.problem import Path, probability
from fastmetrics.statistics.sums import Total
from fastmetrics.validation.split_means import without_stand_ins
from fastmetrics.validation.splits import Split, at_original_row

# With fewer test rows a call costs more than its rows do, so many alphas go in one, as groups.
_FEW_ROWS = 1024
_PREDICTIONS_AT_ONCE = 1 << 21


class PathMetric:
    """The one metric that chooses the penalty. Its scores are NaN where it is undefined."""

    def __init__(self, metric: MetricLike | None, binomial: bool, threshold: float | None) -> None:
        records = named(("log_loss" if binomial else "mse") if metric is None else metric)
        if len(records) > 1:
            raise InputError(
                f"{arg('metric')} must be the one that chooses the penalty, not several"
            )
        ((self.name, self.record),) = records.items()
        self.greater_is_better, self._binomial = is_greater_better(self.record), binomial
        threshold = None if threshold is None else options.number("threshold", threshold)
        self._cut = threshold if binomial and self.record.kind == "function" else None
        if self.record.kind in ("regression", "function"):
            self.plan = plan_for(records)
        elif binomial:
            cut = DEFAULT_THRESHOLD if threshold is None else threshold
            self.plan = plan_for(records, cut, labels=(0, 1))
        else:
            needed = arg("family='binomial'")
            raise InputError(f"{self.name} is a metric for classes, so it needs {needed}")

    def predictions(self, path: Path, X: Array, steps: slice = slice(None)) -> Array:
        """What the metric reads, by alpha and row."""
        p = path.linear(X, steps)
        p = probability(p) if self._binomial else p
        if self._cut is not None:
            return (p >= self._cut).astype(np.int64)
        return p if self.record.vector is not None else np.stack([1 - p, p], axis=-1)

    def on_rows(self, path: Path, X: Array, inputs: Inputs, rows: Array) -> Array:
        """The score at each alpha. `inputs` has the truths, weights and costs of all of `X`."""
        n_alphas, X = len(path.levels), X[rows]
        if inputs.w is not None and not inputs.w[rows].any():
            return np.full(n_alphas, np.nan)

        def score(tested: Inputs, p: Array, groups: Groups | None = None) -> Array:
            try:
                reading = self.plan.read(tested.changed(models={None: p}))
                return without_stand_ins(
                    self.plan.finish_for_averaging(self.plan.build(reading, groups))[self.name]
                )
            except BadValueError as error:
                raise at_original_row(error, rows) from None

        if len(rows) < _FEW_ROWS and len(rows) * n_alphas <= _PREDICTIONS_AT_ONCE:
            steps, p = np.arange(n_alphas, dtype=np.int32), self.predictions(path, X)
            copies = inputs.map(lambda _, column: np.tile(column[rows], n_alphas))
            groups = Groups(Keys([steps]), steps.repeat(len(rows)))
            return score(copies, p.reshape(-1, *p.shape[2:]), groups)
        tested = inputs.map(lambda _, column: column[rows])
        step = max(_PREDICTIONS_AT_ONCE // len(rows), 1)
        blocks = (self.predictions(path, X, slice(k, k + step)) for k in range(0, n_alphas, step))
        return np.array([score(tested, p) for block in blocks for p in block])

    def on_moments(
        self, paths: Paths, test: CrossProducts, splits: Sequence[Split]
    ) -> tuple[Array, Array]:
        """The (split, alpha) scores, and the splits for which the test rows' moments give them."""
        layout, scores = self.plan.layout("vector"), np.empty(paths.converged.shape)
        if not set(layout.statistics) <= {SQUARED, OF_TRUTHS, OF_ERRORS}:
            return scores, np.zeros(len(splits), bool)
        truths, errors, exact = paths.errors(test, np.array([float(x.n_test) for x in splits]))
        squared = Total(truths.squared_error, truths.weight)
        known = {SQUARED: squared, OF_TRUTHS: truths, OF_ERRORS: errors}
        scores[:] = without_stand_ins(
            layout.for_averaging().finish([known[x] for x in layout.statistics])[self.name]
        )
        return scores, exact
