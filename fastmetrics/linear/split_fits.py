"""Fitting and scoring the path of every split, on all threads."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.engine.plan import Plan
from fastmetrics.linear import moment_paths, scoring, split_moments, working_set
from fastmetrics.linear.problem import Associations, Path, Problem
from fastmetrics.validation.splits import Split

_TICKETS = range(1024)


class Scores(NamedTuple):
    """For some splits: (split, alpha) arrays, and their paths if those are kept."""

    value: Array
    undefined: Array
    converged: Array
    paths: list[Path]


class _Stopped(Exception):
    """Another thread failed, or the user pressed Ctrl-C."""


class Fits:
    """One way to fit paths. `associations` are those of all the rows, for the grid of alphas."""

    associations: Associations
    batch_size = 1

    def __init__(self, problem: Problem, plan: Plan, keep_paths: bool) -> None:
        self.problem, self.plan, self.keep_paths = problem, plan, keep_paths
        self._stop = threading.Event()

    def refit(self, alphas: Array) -> Path:
        raise NotImplementedError

    def score(self, splits: Sequence[Split], alphas: Array) -> Scores:
        raise NotImplementedError

    def checkpoint(self) -> None:
        if self._stop.is_set():
            raise _Stopped

    def run(
        self, splits: Iterator[Split], alphas: Array, advance: Callable[[int], None]
    ) -> tuple[Path, list[Scores]]:
        """The path of all the rows, and the scores of the splits in order.

        Each thread draws its next batch when it is free, so few splits exist at any time.
        """
        lock, numbers, done = threading.Lock(), itertools.count(), threading.Event()
        outputs: dict[int, Any] = {}
        self._stop = threading.Event()

        def work(_: int) -> None:
            if done.is_set():
                return
            try:
                with lock:
                    number = next(numbers)
                    batch = list(itertools.islice(splits, self.batch_size if number else 0))
                if not number:
                    outputs[number] = self.refit(alphas)
                elif batch:
                    outputs[number] = self.score(batch, alphas)
                    advance(len(batch))
                else:
                    done.set()
            except _Stopped:
                pass

        try:
            while not done.is_set():
                parallel_map(work, _TICKETS)
        finally:
            self._stop.set()
        refit, *scores = (outputs[number] for number in sorted(outputs))
        return refit, scores


class _FromMoments(Fits):
    def __init__(self, problem: Problem, plan: Plan, keep_paths: bool) -> None:
        super().__init__(problem, plan, keep_paths)
        self._data = problem.X, problem.y[:, None], problem.w
        self._all_rows = moment_paths.finite(split_moments.of_all_rows(*self._data))
        (covariance,), (deviation,) = split_moments.covariances(self._all_rows, problem.rounding)
        self.associations = Associations(covariance[-1, :-1], deviation[:-1], deviation[-1])
        self.batch_size = split_moments.batch_size(*problem.X.shape)

    def refit(self, alphas: Array) -> Path:
        return moment_paths.fit(self.problem, self._all_rows, alphas).path(0)

    def score(self, splits: Sequence[Split], alphas: Array) -> Scores:
        train, test = map(moment_paths.finite, split_moments.of_splits(*self._data, splits))
        paths = moment_paths.fit(self.problem, train, alphas)
        scores = scoring.from_moments(self.plan, self.problem, paths, test, splits)
        kept = [paths.path(k) for k in range(len(splits))] if self.keep_paths else []
        return Scores(*scores, paths.converged, kept)


class _FromColumns(Fits):
    def __init__(self, problem: Problem, plan: Plan, keep_paths: bool) -> None:
        super().__init__(problem, plan, keep_paths)
        self._transposed = np.ascontiguousarray(problem.X.T)
        data = self._training(np.arange(len(problem.y)), "y")
        self.associations = Associations(data.covariance, data.deviation, data.y_deviation)

    def _training(self, rows: Array, name: str) -> working_set.Training:
        data = working_set.Training(self.problem, self._transposed, rows)
        if self.problem.binomial and not 0 < data.y_mean < 1:
            raise ValueError(
                f"only one class has weight in {name}; a binomial fit needs both, "
                "which a splitter with stratify=True ensures"
            )
        return data

    def refit(self, alphas: Array) -> Path:
        data = self._training(np.arange(len(self.problem.y)), "y")
        return working_set.fit(self.problem, data, alphas, self.checkpoint)

    def score(self, splits: Sequence[Split], alphas: Array) -> Scores:
        (split,) = splits
        data = self._training(split.train, f"the training rows of split {split.number}")
        path = working_set.fit(self.problem, data, alphas, self.checkpoint)
        value, undefined = scoring.from_rows(self.plan, self.problem, path, split.test)
        return Scores(value[None], undefined[None], path.converged[None], [path] * self.keep_paths)


def fits_for(problem: Problem, plan: Plan, keep_paths: bool) -> Fits:
    is_tall = split_moments.are_worthwhile(*problem.X.shape, problem.screen)
    kind = _FromMoments if is_tall and not problem.binomial else _FromColumns
    return kind(problem, plan, keep_paths)
