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
from fastmetrics.errors import InputError, arg
from fastmetrics.linear import logistic_paths, moment_paths, scoring, split_moments, working_set
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros, padded
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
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

    def training_rows(self, split: Split) -> Array:
        rows = split.train
        _check_classes(self.problem, rows, f"the training rows of split {split.number}")
        return rows

    def scored_on_rows(self, splits: Sequence[Split], paths: list[Path]) -> Scores:
        scores = [
            scoring.from_rows(self.plan, self.problem, path, split.test)
            for split, path in zip(splits, paths, strict=True)
        ]
        value, undefined = map(np.array, zip(*scores, strict=True))
        converged = np.array([path.converged for path in paths])
        return Scores(value, undefined, converged, paths if self.keep_paths else [])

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


class _LogisticInStep(_FromMoments):
    def __init__(self, problem: Problem, plan: Plan, keep_paths: bool) -> None:
        super().__init__(problem, plan, keep_paths)
        n_rows, n_features = problem.X.shape
        self._transposed = aligned_zeros(n_features, padded(n_rows) | BLOCK)
        self._transposed[:, :n_rows] = problem.X.T
        # A few large splits share each pass, which leaves enough batches for the threads.
        self.batch_size = min(max((1 << 21) // problem.X.size, 3), 48)

    def _paths(self, trains: list[Array], moments: CrossProducts, alphas: Array) -> list[Path]:
        problem = self.problem
        shares = np.array([np.bincount(rows, minlength=len(problem.y)) for rows in trains], float)
        shares *= (1.0 if problem.w is None else problem.w) / moments.weight[:, None]
        given = self._transposed, shares, moments, alphas, self.checkpoint
        return logistic_paths.fit(problem, *given)

    def refit(self, alphas: Array) -> Path:
        return self._paths([np.arange(len(self.problem.y))], self._all_rows, alphas)[0]

    def score(self, splits: Sequence[Split], alphas: Array) -> Scores:
        moments = moment_paths.finite(split_moments.of_splits(*self._data, splits)[0])
        paths = self._paths([self.training_rows(split) for split in splits], moments, alphas)
        return self.scored_on_rows(splits, paths)


class _FromColumns(Fits):
    def __init__(self, problem: Problem, plan: Plan, keep_paths: bool) -> None:
        super().__init__(problem, plan, keep_paths)
        self._transposed = np.ascontiguousarray(problem.X.T)
        data = working_set.Training(problem, self._transposed, np.arange(len(problem.y)))
        self.associations = Associations(data.covariance, data.deviation, data.y_deviation)

    def _path(self, rows: Array, alphas: Array) -> Path:
        data = working_set.Training(self.problem, self._transposed, rows)
        return working_set.fit(self.problem, data, alphas, self.checkpoint)

    def refit(self, alphas: Array) -> Path:
        return self._path(np.arange(len(self.problem.y)), alphas)

    def score(self, splits: Sequence[Split], alphas: Array) -> Scores:
        paths = [self._path(self.training_rows(split), alphas) for split in splits]
        return self.scored_on_rows(splits, paths)


def _check_classes(problem: Problem, rows: Array | slice, name: str) -> None:
    y = problem.y[rows] if problem.w is None else problem.y[rows][problem.w[rows] > 0]
    if problem.binomial and (y.all() or not y.any()):
        raise InputError(
            f"only one class has weight in {name}",
            "a binomial fit needs both, which a splitter with stratify=True ensures",
        )


def fits_for(problem: Problem, plan: Plan, keep_paths: bool) -> Fits:
    _check_classes(problem, slice(None), arg("y"))
    n_rows, n_features = problem.X.shape
    kind: type[Fits] = _FromColumns
    if split_moments.are_worthwhile(n_rows, n_features, problem.screen):
        if not problem.binomial:
            kind = _FromMoments
        elif n_features <= logistic_paths.MOST_FEATURES:
            kind = _LogisticInStep
    return kind(problem, plan, keep_paths)
