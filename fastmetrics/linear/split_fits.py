"""Fitting and scoring the path of every split, on all threads, by the solver that suits."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.switching import count_steps, job
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.record import Inputs
from fastmetrics.linear import logistic_paths, moment_paths, split_moments, working_set
from fastmetrics.linear.kernels.alignment import BLOCK, aligned_zeros, padded
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.problem import Associations, Path, Problem
from fastmetrics.linear.scoring import PathMetric
from fastmetrics.validation.lazy_map import lazy_map
from fastmetrics.validation.splits import Split

_BATCHES_AT_ONCE = 1024
_ROWS_IN_CACHE = 512
_SMALL_VALUES = 1 << 19


class ScoredPaths(NamedTuple):
    """For some splits: (split, alpha) arrays, and their paths."""

    scores: Array
    converged: Array
    paths: list[Path]


class Fits:
    """One way to fit paths. `associations` are those of all the rows, for the grid of alphas."""

    associations: Associations
    batch_size = 1
    gains_from_threads = True

    def __init__(self, problem: Problem, metric: PathMetric, inputs: Inputs) -> None:
        self.problem, self.metric, self.inputs = problem, metric, inputs
        self._stop = threading.Event()

    def paths(self, splits: Sequence[Split], alphas: Array) -> list[Path]:
        raise NotImplementedError

    def scored(self, splits: Sequence[Split], alphas: Array) -> ScoredPaths:
        paths = self.paths(splits, alphas)
        scores = np.array(list(map(self.on_test_rows, paths, splits)))
        return ScoredPaths(scores, np.array([path.converged for path in paths]), paths)

    def on_test_rows(self, path: Path, split: Split) -> Array:
        if not split.n_test:
            return np.full(len(path.levels), np.nan)
        return self.metric.on_rows(path, self.problem.X, self.inputs, split.test)

    def checkpoint(self) -> None:
        if self._stop.is_set():
            raise RuntimeError("the call was interrupted")

    def run(
        self,
        splits: Iterable[Split],
        n_splits: int | None,
        alphas: Array,
        keep_paths: bool,
        advance: Callable[[int], None],
    ) -> ScoredPaths:
        """First a fit to all the rows, with a path but no scores, and then those of the splits."""

        def work(batch: list[Split]) -> ScoredPaths:
            found, n_refits = self.scored(batch, alphas), int(batch[0] is all_rows)
            advance(len(batch) - n_refits)
            return found if keep_paths else found._replace(paths=found.paths[:n_refits])

        all_rows = Split(-1, np.zeros(len(self.problem.y), bool))
        every, self._stop = itertools.chain([all_rows], splits), threading.Event()
        n_batches = _BATCHES_AT_ONCE if n_splits is None else (n_splits + 1) // self.batch_size + 1
        try:
            rounds = lazy_map(
                work, every, self.batch_size, n_batches if self.gains_from_threads else 1
            )
            with job(n_splits and n_splits + 1):
                scores, converged, paths = zip(*itertools.chain.from_iterable(rounds), strict=True)
        except BaseException:
            self._stop.set()  # after Ctrl-C, other threads leave their paths unfinished
            raise
        return ScoredPaths(np.vstack(scores), np.vstack(converged), [*itertools.chain(*paths)])


class _OfMoments(Fits):
    def __init__(self, problem: Problem, metric: PathMetric, inputs: Inputs) -> None:
        super().__init__(problem, metric, inputs)
        self._data = problem.X, problem.y[:, None], problem.w
        all_rows = moment_paths.finite(split_moments.of_all_rows(*self._data, problem.work))
        (covariance,), (deviation,) = split_moments.covariances(all_rows, problem.rounding)
        self.associations = Associations(covariance[-1, :-1], deviation[:-1], deviation[-1])

    def moments(self, splits: Sequence[Split]) -> Iterator[CrossProducts]:
        """Of the training rows, and of the test rows."""
        return map(
            moment_paths.finite, split_moments.of_splits(*self._data, splits, self.problem.work)
        )


class _TallGaussian(_OfMoments):
    def __init__(self, problem: Problem, metric: PathMetric, inputs: Inputs) -> None:
        super().__init__(problem, metric, inputs)
        self.batch_size = split_moments.batch_size(*problem.X.shape)

    def paths(self, splits: Sequence[Split], alphas: Array) -> list[Path]:
        return moment_paths.fit(self.problem, next(self.moments(splits)), alphas).each()

    def scored(self, splits: Sequence[Split], alphas: Array) -> ScoredPaths:
        train, test = self.moments(splits)
        paths = moment_paths.fit(self.problem, train, alphas)
        count_steps(len(splits))
        scores, exact = self.metric.on_moments(paths, test, splits)
        each = paths.each()
        for k in np.flatnonzero(~exact).tolist():
            scores[k] = self.on_test_rows(each[k], splits[k])
        return ScoredPaths(scores, paths.converged, each)


class _TallBinomial(_OfMoments):
    def __init__(self, problem: Problem, metric: PathMetric, inputs: Inputs) -> None:
        super().__init__(problem, metric, inputs)
        n_rows, n_features = problem.X.shape
        self._transposed = aligned_zeros(n_features, padded(n_rows) | BLOCK)
        for start in range(0, n_rows, _ROWS_IN_CACHE):
            rows = problem.X[start : start + _ROWS_IN_CACHE]
            self._transposed[:, start : start + len(rows)] = rows.T
        # A few large splits share each pass, which leaves enough batches for the threads.
        self.batch_size = min(max((1 << 21) // problem.X.size, 3), 48)

    def paths(self, splits: Sequence[Split], alphas: Array) -> list[Path]:
        problem, train = self.problem, next(self.moments(splits))
        counts = [np.bincount(_training_rows(problem, x), minlength=len(problem.y)) for x in splits]
        shares = (
            np.array(counts) * (1.0 if problem.w is None else problem.w) / train.weight[:, None]
        )
        return logistic_paths.fit(problem, self._transposed, shares, train, alphas, self.checkpoint)


class _Wide(Fits):
    def __init__(self, problem: Problem, metric: PathMetric, inputs: Inputs) -> None:
        super().__init__(problem, metric, inputs)
        self._training = partial(working_set.Training, problem, np.ascontiguousarray(problem.X.T))
        # Small Newton steps are mostly Python, so a second thread only adds waits for the GIL.
        self.gains_from_threads = not problem.binomial or problem.X.size > _SMALL_VALUES
        data = self._training(np.arange(len(problem.y)))
        self.associations = Associations(data.covariance, data.deviation, data.y_deviation)

    def paths(self, splits: Sequence[Split], alphas: Array) -> list[Path]:
        each = (self._training(_training_rows(self.problem, split)) for split in splits)
        return [working_set.fit(self.problem, data, alphas, self.checkpoint) for data in each]


def _training_rows(problem: Problem, split: Split) -> Array:
    rows = split.train
    y = problem.y[rows if problem.w is None else rows[problem.w[rows] > 0]]
    if problem.binomial and (y.all() or not y.any()):
        if not split.n_test:
            raise InputError(
                f"only one class has weight in {arg('y')}", "a binomial fit needs both"
            )
        raise InputError(
            f"only one class has weight in the training rows of split {split.number}",
            "a binomial fit needs both; stratify the splits or, if they follow time, make fewer",
        )
    return rows


def fits_for(problem: Problem, metric: PathMetric, inputs: Inputs) -> Fits:
    """`inputs` has the columns that `metric` reads."""
    n_rows, n_features = problem.X.shape
    kind: type[Fits] = _Wide
    if split_moments.are_worthwhile(n_rows, n_features, problem.screen):
        if not problem.binomial:
            kind = _TallGaussian
        elif n_features <= logistic_paths.MOST_FEATURES:
            kind = _TallBinomial
    return kind(problem, metric, inputs)
