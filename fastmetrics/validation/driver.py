"""The loop of cross-validation: predict a batch of splits, score it, and keep what is needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.inputs.arrays import n_rows_of
from fastmetrics.validation.fitting import FitColumns, Fitted, Fitting, Job, warn_of_unweighted
from fastmetrics.validation.scoring import Predicted, Scoring, end_to_end
from fastmetrics.validation.splits import SplitBatch, Splits
from fastmetrics.validation.workers import Workers

# A batch is this large so that workers seldom wait at its end, and no larger, to bound memory.
_ROWS_PER_BATCH = 1 << 22
_SPLITS_PER_WORKER = 8


class Tested(NamedTuple):
    """A batch of splits with its outcome. Lists have an entry per model."""

    batch: SplitBatch
    predictions: list[Predicted]  # of the batch's test rows
    scores: dict[str, Filled]  # by (model, split)
    kept: Array | None  # (split, k): the columns that screening kept
    estimators: list[list[Any]]  # by split, if they were asked for


class Driver:
    """Workers only fit and predict. Scoring is quick, and here it needs no compiling in each."""

    def __init__(
        self, fitting: Fitting, scoring: Scoring, X: Any, columns: FitColumns, n_jobs: int | None
    ) -> None:
        self._fitting, self._scoring, self._n_rows = fitting, scoring, columns.y.shape[0]
        self._workers = Workers(fitting.run, (X, columns), n_jobs)
        self._refusals: dict[str, str] = {}

    def run(self, splits: Splits, advance: Callable[[int], None]) -> Iterator[Tested]:
        size = max(_ROWS_PER_BATCH // self._n_rows, _SPLITS_PER_WORKER * self._workers.count)
        for batch in splits.batches(size):
            n_later = max((splits.total or 0) - batch.first - len(batch), 0)
            yield self._by_fitting(batch, n_later, advance)
        if self._refusals:
            warn_of_unweighted(list(self._refusals), next(iter(self._refusals.values())))

    def _jobs(self, batch: SplitBatch) -> list[Job]:
        """A split's models share its features, unless splits are too few to keep workers busy."""
        models, preparation = range(len(self._fitting.models)), self._fitting.preparation
        is_prepared = preparation.screen is not None or preparation.standardize
        if is_prepared or len(batch) >= _SPLITS_PER_WORKER * self._workers.count:
            return [Job(batch[k], models) for k in range(len(batch))]
        return [Job(batch[k], [model]) for k in range(len(batch)) for model in models]

    def _by_fitting(
        self, batch: SplitBatch, n_later: int, advance: Callable[[int], None]
    ) -> Tested:
        fits: list[list[Fitted]] = [[] for _ in self._fitting.models]
        jobs = self._jobs(batch)
        with closing(self._workers.run(jobs, n_later)) as outputs:
            for job, output in zip(jobs, outputs, strict=True):
                for place, fitted in zip(job.models, output, strict=True):
                    self._check(place, fitted, job)
                    fits[place].append(fitted)
                if job.models[-1] == len(fits) - 1:
                    if job.split.number == 0 and len(batch) > 1:  # fail now, not after every fit
                        first = [_joined(x[:1]) for x in fits]
                        self._scoring.of_batch(SplitBatch([job.split]), first)
                    advance(1)
        predictions = list(map(_joined, fits))
        kept = None if fits[0][0].kept is None else np.array([x.kept for x in fits[0]])
        estimators = [[x.estimator for x in of_model] for of_model in fits]
        return Tested(
            batch, predictions, self._scoring.of_batch(batch, predictions), kept, estimators
        )

    def _check(self, place: int, fitted: Fitted, job: Job) -> None:
        title = self._fitting.models[place].title
        if fitted.refusal:
            self._refusals[title] = fitted.refusal
        for values in fitted.predictions.values():
            if (found := n_rows_of(values, "y_pred")) != job.split.n_test:
                raise ValueError(
                    f"{title} gave {found:,} predictions for the {job.split.n_test:,} test rows "
                    f"of split {job.split.number}"
                )


def _joined(fits: list[Fitted]) -> Predicted:
    return {need: end_to_end([x.predictions[need] for x in fits]) for need in fits[0].predictions}
