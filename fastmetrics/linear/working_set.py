"""Paths for wide data and for the binomial family, one training set at a time.

Each alpha is solved on a working set of columns, chosen by the sequential strong rule. The other
columns are then checked against the residuals, and any that should not be zero join the set.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.linear.curvature import Curvature
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.descent import violation
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows
from fastmetrics.linear.logistic_paths import (
    MOST_HALVINGS,
    MOST_STEPS,
    is_separated,
    row_curvatures,
)
from fastmetrics.linear.problem import Path, Problem
from fastmetrics.validation.columns import centre, nonzero, strongest, weighted_rows

_FEWEST_ADMITTED = 32
# A Hessian is kept, across alphas too, while each step shrinks the error by this factor.
_GOOD_PROGRESS = 0.05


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


class _Solver:
    """The working set is kept as the first `size` columns, by swapping those of `data`."""

    def __init__(self, problem: Problem, data: Training) -> None:
        self.data, self.max_iter = data, problem.max_iter
        self.tol = problem.tol * float(nonzero(data.y_deviation))
        self.l1, self.l2 = problem.penalties(data.deviation)
        self.size, self.level = 0, data.y_mean
        self.coef, self.slope = np.zeros(len(self.l1)), data.covariance.copy()
        self.residual = data.shares * data.centred_y

    def admit(self, bound: float, margin: float) -> bool:
        """Add the columns whose slope exceeds `bound` times their l1, at most doubling the set."""
        size, data = self.size, self.data
        excess = (np.abs(self.slope[size:]) - bound * self.l1[size:]) / data.deviation[size:]
        chosen = np.flatnonzero(excess > margin)
        if not len(chosen):
            return False
        most = max(size, _FEWEST_ADMITTED)
        if not (bound and self.l1[0]):  # nothing holds any coefficient at zero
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
        return True

    def model_minimum(
        self, curvature: Curvature, level_slope: float, alpha: float, tol: float
    ) -> tuple[Array, float, bool]:
        inside = slice(self.size)
        columns, penalties = self.data.columns[inside], (self.l1[inside], self.l2[inside])
        slope, coef = self.slope[inside], self.coef[inside]
        return curvature.minimise(
            columns, slope, level_slope, coef, penalties, alpha, tol, self.max_iter
        )

    def solve_working_set(self, alpha: float) -> bool:
        """Update the coefficients, the residuals and the set's slopes. True if that converged."""
        raise NotImplementedError

    def solve(self, alpha: float, previous: float) -> bool:
        # After a long jump the strong rule excludes nothing, so start from what violates now.
        self.admit(alpha if previous > 1.5 * alpha else 2 * alpha - previous, self.tol)
        while True:
            reached = not self.size or self.solve_working_set(alpha)
            np.matmul(self.data.columns[self.size :], self.residual, out=self.slope[self.size :])
            if not self.admit(alpha, self.tol):
                return reached


class _Gaussian(_Solver):
    def __init__(self, problem: Problem, data: Training) -> None:
        super().__init__(problem, data)
        self.curvature = Curvature(data.shares)

    def solve_working_set(self, alpha: float) -> bool:
        coef, _, reached = self.model_minimum(self.curvature, 0.0, alpha, self.tol)
        columns = self.data.columns[: self.size]
        self.residual = self.data.shares * (self.data.centred_y - coef @ columns)
        self.coef[: self.size], self.slope[: self.size] = coef, columns @ self.residual
        return reached


class _Point(NamedTuple):
    coef: Array
    level: float
    loss: float
    slope: Array
    residual: Array


class _Binomial(_Solver):
    """Proximal Newton steps. A pass over the rows is the cost, so each is made to count."""

    def __init__(self, problem: Problem, data: Training) -> None:
        super().__init__(problem, data)
        self.signs, share = 2 * data.y - 1, data.y_mean
        self.level = math.log(share) - math.log1p(-share)
        self.loss = -share * math.log(share) - (1 - share) * math.log1p(-share)
        self.curvature: Curvature | None = None

    def _at(self, coef: Array, level: float) -> _Point:
        inside, shares = self.data.columns[: self.size], self.data.shares[None]
        centres, residuals = np.zeros((1, self.size)), np.empty(shares.shape)
        rows = LogisticRows(inside, self.signs, shares, centres, residuals)
        loss, slope = kernels().logistic_pass(rows, np.arange(1), np.append(coef, level)[None])
        return _Point(coef, level, loss[0], slope[0, :-1], residuals[0])

    def _move_if_no_worse(self, point: _Point, alpha: float) -> bool:
        inside = slice(self.size)

        def objective(loss: float, coef: Array) -> float:
            return loss + alpha * (self.l1[inside] @ np.abs(coef) + self.l2[inside] @ coef**2 / 2)

        before = objective(self.loss, self.coef[inside])
        if not objective(point.loss, point.coef) <= before * (1 + 1e-13):  # allows for rounding
            return False
        self.coef[inside], self.level, self.loss, self.slope[inside], self.residual = point
        return True

    def _error(self, alpha: float, level_slope: float) -> float:
        inside = slice(self.size)
        coef = self.coef[inside]
        slope = self.slope[inside] - alpha * self.l2[inside] * coef
        gaps = violation(slope, coef, alpha * self.l1[inside]) / self.data.deviation[inside]
        return max(float(gaps.max()), abs(level_slope))

    def solve_working_set(self, alpha: float) -> bool:
        error, steps = math.inf, min(self.max_iter, MOST_STEPS)
        for steps_left in range(steps, -1, -1):
            level_slope = float(self.residual.sum())
            earlier, error = error, self._error(alpha, level_slope)
            if error <= self.tol or not steps_left:
                break
            if self.curvature is None or error > _GOOD_PROGRESS * earlier:
                self.curvature = Curvature(row_curvatures(self.residual, self.data.shares))
            coef, shift, _ = self.model_minimum(self.curvature, level_slope, alpha, self.tol / 2)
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
    found, levels, converged, previous = [], [], [], math.inf
    for alpha in alphas.tolist():
        checkpoint()
        converged.append(solver.solve(alpha, previous))
        found.append(solver.coef[: solver.size].copy())
        levels.append(solver.level)
        previous = alpha
    coefs = np.zeros((len(alphas), solver.size))
    for row, coef in zip(coefs, found, strict=True):
        row[: len(coef)] = coef
    used = np.flatnonzero(coefs.any(axis=0))
    fits = coefs[:, used], np.array(levels), np.array(converged)
    return Path(data.features[used], data.centre[used], *fits)
