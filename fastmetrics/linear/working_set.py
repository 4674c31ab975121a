"""Paths over many columns, one training set at a time.

A few alphas at a time are solved on a working set of columns. One product with their residuals then
checks all the other columns. The alphas that pass are kept, and the columns that should not have
been zero join the set (Tibshirani and others, 2012).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.linear.curvature import Curvature
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.descent import violation
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows
from fastmetrics.linear.logistic_paths import (
    MOST_HALVINGS,
    MOST_STEPS,
    is_no_worse,
    is_separated,
    row_curvatures,
)
from fastmetrics.linear.problem import Path, Problem
from fastmetrics.validation.columns import centre, nonzero, strongest, weighted_rows

_FEWEST_ADMITTED = 32
_RUN_END = 0.6  # a run of alphas ends by this share of its first
_PRODUCTS_AT_ONCE = 1 << 18
# A Hessian is kept, across alphas too, while each step shrinks the error by this factor.
_GOOD_PROGRESS = 0.05
_MODEL_ERROR = 0.02  # a quadratic model is not worth solving past this share of the error


class Training:
    """The centred (column, row) features of some rows, less those screened out or constant."""

    def __init__(self, problem: Problem, transposed: Array, rows: Array) -> None:
        rows, self.shares = weighted_rows(rows, problem.w)
        self.columns, self.y = transposed.take(rows, axis=1), problem.y[rows]
        self.centre, self.deviation = centre(self.columns, self.shares, problem.rounding[:-1])
        self.centred_y = self.y.copy()
        (self.y_mean,), (self.y_deviation,) = centre(self.centred_y[None], self.shares)
        self.covariance = self.columns @ (self.shares * self.centred_y)
        self.features = np.arange(len(transposed))
        if problem.screen is not None:
            self.features = strongest(self.covariance, self.deviation, problem.screen)
        kept = self.features = self.features[self.deviation[self.features] > 0]
        if len(kept) < len(transposed):
            self.columns, self.centre = self.columns[kept], self.centre[kept]
            self.deviation, self.covariance = self.deviation[kept], self.covariance[kept]


class _Solutions(NamedTuple):
    """Solutions on the working set, with a row per alpha."""

    coefs: Array
    levels: Array
    converged: Array


class _WorkingSet:
    """The working set is kept as the first `size` columns, by swapping those of `data`."""

    longest_run = 1

    def __init__(self, problem: Problem, data: Training) -> None:
        self.data, self.max_iter = data, problem.max_iter
        self.tol = problem.tol * float(nonzero(data.y_deviation))
        self.l1, self.l2 = problem.penalties(data.deviation)
        self.size, self.level = 0, data.y_mean
        self.coef, self.slope = np.zeros(len(self.l1)), data.covariance.copy()

    def excess(self, slopes: Array, bound: Numeric) -> Array:
        """How far the slopes of the columns outside the set pass `bound` times their l1."""
        outside = slice(self.size, None)
        return (np.abs(slopes) - bound * self.l1[outside]) / self.data.deviation[outside]

    def admit(self, excess: Array, alpha: float) -> None:
        """Add the columns with an `excess`, at most doubling the set."""
        size, data = self.size, self.data
        chosen = np.flatnonzero(excess > self.tol)
        if not len(chosen):
            return
        most = max(size, _FEWEST_ADMITTED)
        if not (alpha and self.l1[0]):  # nothing holds any coefficient at zero
            chosen = np.arange(len(excess))
        elif len(chosen) > most:
            chosen = np.sort(chosen[np.argsort(-excess[chosen], kind="stable")[:most]])
        is_placed = np.zeros(len(chosen), bool)
        is_placed[chosen[chosen < len(chosen)]] = True
        coming, going = chosen[chosen >= len(chosen)] + size, np.flatnonzero(~is_placed) + size
        sources, targets = np.concatenate([coming, going]), np.concatenate([going, coming])
        features = data.columns, data.features, data.centre, data.deviation
        for values in (*features, self.l1, self.l2, self.slope):
            values[targets] = values[sources]
        self.size += len(chosen)

    def model_minima(
        self, curvature: Curvature, level_slope: float, alphas: Array, tol: float
    ) -> tuple[Array, Array, Array]:
        inside = slice(self.size)
        columns, penalties = self.data.columns[inside], (self.l1[inside], self.l2[inside])
        slope, coef = self.slope[inside], self.coef[inside]
        return curvature.minimise(
            columns, slope, level_slope, coef, penalties, alphas, tol, self.max_iter
        )

    def solve_working_set(self, alphas: Array) -> tuple[_Solutions, Array]:
        """Also the (alpha, column) slopes of all the columns."""
        raise NotImplementedError

    def advance(self, alphas: Array, previous: float) -> _Solutions:
        """Solve the first few `alphas`; or none, if the working set must grow first."""
        length = max(sum(x > _RUN_END * alphas[0] for x in alphas[: self.longest_run].tolist()), 1)
        alphas = alphas[:length]
        # The sequential strong rule, unless a long jump means that it would exclude nothing.
        bound = alphas[0] if previous > 1.5 * alphas[0] else 2 * alphas[0] - previous
        self.admit(self.excess(self.slope[self.size :], bound), alphas[0])
        if not self.size:
            return _Solutions(np.zeros((1, 0)), np.array([self.level]), np.ones(1, bool))
        run, slopes = self.solve_working_set(alphas)
        excess = self.excess(slopes[:, self.size :], alphas[:, None])
        fails = excess.max(axis=1, initial=0.0) > self.tol
        n_passed = int(fails.argmax()) if fails.any() else length
        last = min(n_passed, length - 1)
        self.coef[: self.size], self.slope[:] = run.coefs[last], slopes[last]
        if n_passed < length:
            self.admit(excess.max(axis=0), alphas[0])
        return _Solutions(*(field[:n_passed] for field in run))


class _Gaussian(_WorkingSet):
    longest_run = 8

    def __init__(self, problem: Problem, data: Training) -> None:
        super().__init__(problem, data)
        self.curvature = Curvature(data.shares)

    def solve_working_set(self, alphas: Array) -> tuple[_Solutions, Array]:
        coefs, _, reached = self.model_minima(self.curvature, 0.0, alphas, self.tol)
        data = self.data
        residuals = data.shares * (data.centred_y - coefs @ data.columns[: self.size])
        # BLAS skips its copying of the operands when a product is small, which halves the time.
        slopes = np.empty((len(alphas), len(data.columns)))
        step = max(_PRODUCTS_AT_ONCE // residuals.size, 64)
        whole = len(data.columns) // step * step
        blocks = data.columns[:whole].reshape(-1, step, len(data.shares))
        slopes[:, :whole] = (blocks @ residuals.T).reshape(whole, len(alphas)).T
        slopes[:, whole:] = residuals @ data.columns[whole:].T
        return _Solutions(coefs, np.full(len(alphas), self.level), reached), slopes


class _Point(NamedTuple):
    coef: Array
    level: float
    loss: float
    slope: Array
    residual: Array


class _Binomial(_WorkingSet):
    """Proximal Newton steps. A pass over the rows is the cost, so each is made to count."""

    def __init__(self, problem: Problem, data: Training) -> None:
        super().__init__(problem, data)
        self.signs, share = 2 * data.y - 1, data.y_mean
        self.level = math.log(share) - math.log1p(-share)
        self.loss = -share * math.log(share) - (1 - share) * math.log1p(-share)
        self.residual = data.shares * data.centred_y
        self.curvature: Curvature | None = None

    def _at(self, coef: Array, level: float) -> _Point:
        inside, shares = self.data.columns[: self.size], self.data.shares[None]
        centres, residuals = np.zeros((1, self.size)), np.empty(shares.shape)
        rows = LogisticRows(inside, self.signs, shares, centres, residuals)
        loss, slope = kernels().logistic_pass(
            rows, np.arange(1), np.concatenate([coef, [level]])[None]
        )
        return _Point(coef, level, loss[0], slope[0, :-1], residuals[0])

    def _move_if_no_worse(self, point: _Point, alpha: float) -> bool:
        inside = slice(self.size)
        penalties = alpha * self.l1[inside], alpha * self.l2[inside]
        if not is_no_worse(point.loss, point.coef, self.loss, self.coef[inside], *penalties):
            return False
        self.coef[inside], self.level, self.loss, self.slope[inside], self.residual = point
        return True

    def _error(self, alpha: float, level_slope: float) -> float:
        inside = slice(self.size)
        coef = self.coef[inside]
        slope = self.slope[inside] - alpha * self.l2[inside] * coef
        gaps = violation(slope, coef, alpha * self.l1[inside]) / self.data.deviation[inside]
        return max(float(gaps.max()), abs(level_slope))

    def solve_working_set(self, alphas: Array) -> tuple[_Solutions, Array]:
        reached, size = self._descend(alphas[0]), self.size
        np.matmul(self.data.columns[size:], self.residual, out=self.slope[size:])
        run = _Solutions(self.coef[None, :size].copy(), np.array([self.level]), np.array([reached]))
        return run, self.slope[None]

    def _descend(self, alpha: float) -> bool:
        error, steps = math.inf, min(self.max_iter, MOST_STEPS)
        for steps_left in range(steps, -1, -1):
            level_slope = float(self.residual.sum())
            earlier, error = error, self._error(alpha, level_slope)
            if error <= self.tol or not steps_left:
                break
            if self.curvature is None or error > _GOOD_PROGRESS * earlier:
                self.curvature = Curvature(row_curvatures(self.residual, self.data.shares))
            enough = max(self.tol / 2, _MODEL_ERROR * error)
            given = self.curvature, level_slope, np.array([alpha]), enough
            (coef,), (shift,), _ = self.model_minima(*given)
            for _ in range(MOST_HALVINGS):
                if self._move_if_no_worse(self._at(coef, self.level + shift), alpha):
                    break
                coef, shift = (coef + self.coef[: self.size]) / 2, shift / 2
            else:
                return False
        is_unbounded = alpha == 0 and is_separated(self.residual, self.data.shares)
        return error <= self.tol and not is_unbounded


def fit(problem: Problem, data: Training, alphas: Array, checkpoint: Callable[[], None]) -> Path:
    """This reorders the columns of `data`. `checkpoint` may raise to stop between alphas."""
    solver = (_Binomial if problem.binomial else _Gaussian)(problem, data)
    runs, done = [], 0
    while done < len(alphas):
        checkpoint()
        runs.append(solver.advance(alphas[done:], alphas[done - 1] if done else math.inf))
        done += len(runs[-1].levels)
    found, levels, converged = zip(*runs, strict=True)
    coefs = np.zeros((len(alphas), solver.size))
    for row, coef in zip(coefs, itertools.chain(*found), strict=True):
        row[: len(coef)] = coef
    used = np.flatnonzero(coefs.any(axis=0))
    fits = coefs[:, used], np.concatenate(levels), np.concatenate(converged)
    return Path(data.features[used], data.centre[used], *fits)
