"""The loop of cross-validation: predict a batch of splits, score it, and keep what is needed."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.inputs.arrays import n_rows_of
from fastmetrics.validation.fitting import FitColumns, FitJob, Fitted, Fitting, warn_of_unweighted
from fastmetrics.validation.lazy_map import lazy_map
from fastmetrics.validation.native_threads import on_threads
from fastmetrics.validation.scoring import Predicted, Scoring, end_to_end
from fastmetrics.validation.splits import Split, SplitBatch, Splits
from fastmetrics.validation.workers import Workers

# A batch is this large so that workers seldom wait at its end, and no larger, to bound memory.
_ROWS_PER_BATCH = 1 << 22
_SPLITS_PER_WORKER = 8
_WORTH_AN_EARLY_CHECK_SECONDS = 1.0


class Tested(NamedTuple):
    """A batch of splits with its outcome. Lists have an entry per model."""

    batch: SplitBatch
    predictions: list[Predicted]  # of the batch's test rows
    scores: dict[str, Filled]  # by (model, split)
    kept: Array | None  # (split, k): the columns that screening kept
    estimators: list[list[Any]]  # by split, if they were asked for


class Solved(NamedTuple):
    """What some models would predict for a batch's test rows. The dicts are by model's place."""

    values: dict[int, Array]
    sure: dict[int, Array]  # by split. Where it is False, the model must be fitted after all.
    kept: Array | None  # (split, k): the columns that screening kept


class Shortcut(Protocol):
    """Predicts for `n_models` of the models without fitting them, `batch_size` splits a thread."""

    n_models: int
    batch_size: int

    def solve(self, batch: SplitBatch, leaves_one_out: bool) -> Solved: ...


class Driver:
    """Workers only fit and predict. Scoring is quick, and here it needs no compiling in each."""

    def __init__(
        self,
        fitting: Fitting,
        scoring: Scoring,
        X: Any,
        columns: FitColumns,
        n_jobs: int | None,
        shortcut: Shortcut | None,
    ) -> None:
        self._fitting, self._scoring, self._n_rows = fitting, scoring, columns.y.shape[0]
        self._workers, self._shortcut = Workers(fitting.run, (X, columns), n_jobs), shortcut
        self._n_jobs = n_jobs
        self._refusals: dict[str, str] = {}

    def run(self, splits: Splits, advance: Callable[[int], None]) -> Iterator[Tested]:
        size = max(_ROWS_PER_BATCH // self._n_rows, _SPLITS_PER_WORKER * self._workers.count)
        for item in self._work(splits, size):
            if isinstance(item, Tested):
                advance(len(item.batch))
                yield item
                continue
            n_later = max((splits.total or 0) - item.first - len(item), 0)
            yield self._tested(item, self._solved(item, splits), n_later, advance)
        if self._refusals:
            warn_of_unweighted(list(self._refusals), next(iter(self._refusals.values())))

    def _solved(self, batch: SplitBatch, splits: Splits) -> Solved:
        if self._shortcut is None:
            return Solved({}, {}, None)
        with on_threads(self._n_jobs):
            return self._shortcut.solve(batch, splits.leaves_one_out)

    def _work(self, splits: Splits, size: int) -> Iterator[Tested | SplitBatch]:
        """Batches to fit and, where the shortcut leaves nothing to fit, their outcomes already."""
        shortcut = self._shortcut
        if (
            shortcut is None
            or shortcut.n_models < len(self._fitting.models)
            or splits.leaves_one_out
            or self._scoring.calls_functions
        ):
            yield from splits.batches(size)
            return

        def attempt(some: list[Split]) -> Any:
            solved = shortcut.solve(batch := SplitBatch(some), False)
            is_sure = solved.sure and all(x.all() for x in solved.sure.values())
            return self._tested(batch, solved, 0, lambda _: None) if is_sure else some

        at_once = max(size // shortcut.batch_size, self._workers.count)
        rounds = lazy_map(attempt, iter(splits), shortcut.batch_size, at_once)
        while True:
            with on_threads(self._n_jobs):  # real fits are not held to its limits
                outcomes = next(rounds, None)
            if outcomes is None:
                return
            for kind, group in itertools.groupby(outcomes, type):
                run = list(group)  # splits that need fits go together, to keep the workers busy
                yield from run if kind is Tested else [SplitBatch([*itertools.chain(*run)])]

    def _jobs(self, batch: SplitBatch, is_wanted: Array) -> list[FitJob]:
        """A split's models share its features, unless splits are too few to keep workers busy."""
        jobs = [
            FitJob(batch[k], np.flatnonzero(is_wanted[:, k]).tolist())
            for k in np.flatnonzero(is_wanted.any(axis=0)).tolist()
        ]
        preparation = self._fitting.preparation
        is_prepared = preparation.screen is not None or preparation.standardize
        if is_prepared or len(jobs) >= _SPLITS_PER_WORKER * self._workers.count:
            return jobs
        return [FitJob(job.split, [model]) for job in jobs for model in job.models]

    def _fit(
        self, batch: SplitBatch, is_wanted: Array, n_later: int, advance: Callable[[int], None]
    ) -> list[dict[int, Fitted]]:
        """Each model's fits by place in the batch, for the (model, split) pairs that are wanted."""
        fits: list[dict[int, Fitted]] = [{} for _ in is_wanted]
        jobs, waiting = self._jobs(batch, is_wanted), is_wanted.sum(axis=0)
        advance(int(np.count_nonzero(waiting == 0)))
        if not jobs:
            return fits
        start = time.perf_counter()
        with closing(self._workers.run(jobs, n_later)) as outputs:
            for job, output in zip(jobs, outputs, strict=True):
                k = job.split.number - batch.first
                for place, fitted in zip(job.models, output, strict=True):
                    self._check(place, fitted, job)
                    fits[place][k] = fitted
                waiting[k] -= len(job.models)
                if not waiting[k]:
                    is_long = (time.perf_counter() - start) * (
                        len(batch) - 1
                    ) > _WORTH_AN_EARLY_CHECK_SECONDS
                    if job.split.number == 0 and is_long and all(fits):
                        first = [_joined([x[0]]) for x in fits]  # fail now, not after every fit
                        self._scoring.of_batch(SplitBatch([job.split]), first)
                    advance(1)
        return fits

    def _tested(
        self, batch: SplitBatch, solved: Solved, n_later: int, advance: Callable[[int], None]
    ) -> Tested:
        is_wanted = np.ones((len(self._fitting.models), len(batch)), bool)
        for place, sure in solved.sure.items():
            is_wanted[place] = ~sure
        fits = self._fit(batch, is_wanted, n_later, advance)
        predictions = [
            _mended(solved.values[place], own, batch)
            if place in solved.values
            else _joined(list(own.values()))
            for place, own in enumerate(fits)
        ]
        kept = solved.kept
        if kept is None and self._fitting.preparation.screen is not None:
            kept = np.array([x.kept for x in fits[0].values()])
        estimators = [[x.estimator for x in own.values()] for own in fits]
        scores = self._scoring.of_batch(batch, predictions)
        return Tested(batch, predictions, scores, kept, estimators)

    def _check(self, place: int, fitted: Fitted, job: FitJob) -> None:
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


def _mended(values: Array, fits: dict[int, Fitted], batch: SplitBatch) -> Predicted:
    """A shortcut's predictions, with those of real fits in the splits where it was not sure."""
    for k, fitted in fits.items():
        own = values[batch.ends[k] - batch[k].n_test : batch.ends[k]]
        own[:] = np.reshape(fitted.predictions["labels"], own.shape)
    return {"labels": values}
