"""Binomial paths over few columns, many splits at a time.

A pass over the rows is the cost, so the splits share each one, and each is made to count. The steps
are proximal quasi-Newton (Lee, Sun and Saunders, 2014): a Hessian learns from every pass by the
BFGS update, and is computed afresh only when progress slows.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.backends.switching import count_steps
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.kernels.vectorised.descent import Quadratics, violation
from fastmetrics.linear.kernels.vectorised.logistic import LogisticRows
from fastmetrics.linear.problem import Path, Problem
from fastmetrics.linear.split_moments import covariances, of_all_rows, usable
from fastmetrics.validation.columns import nonzero

MOST_FEATURES = 128
MOST_STEPS = 200
MOST_HALVINGS = 40
_GOOD_PROGRESS = 0.2  # a Hessian is kept while each step shrinks the error by this factor
_TRAIL = 3


def row_curvatures(residuals: Array, shares: Array) -> Array:
    """Each row's weight in the Hessian, from its share times y - p."""
    miss = np.abs(residuals) / nonzero(shares)
    return shares * np.maximum(miss * (1 - miss), 1e-10)


def is_no_worse(
    loss: Numeric, coef: Array, old_loss: Numeric, old_coef: Array, l1: Array, l2: Array
) -> Numeric:
    """Whether the penalised loss did not rise, but for rounding."""
    sizes = np.abs([coef, old_coef])
    penalty, old_penalty = (sizes * (l1 + l2 / 2 * sizes)).sum(axis=-1)
    return loss + penalty <= (old_loss + old_penalty) * (1 + 1e-13)


def is_separated(residuals: Array, shares: Array) -> Numeric:
    """Whether every row is on its own side. An unpenalised fit then only improves by growing."""
    return (np.abs(residuals) < np.where(shares > 0, shares / 2, 1.0)).all(axis=-1)


class _FitsInStep:
    """Arrays have a row per fit. The intercept is the last coefficient."""

    def __init__(self, problem: Problem, columns: Array, shares: Array, train: CrossProducts):
        self.problem, mean = problem, train.pivot + train.offset
        self.kernels = kernels(problem.shape)
        covariance, deviation = covariances(train, problem.rounding)
        self.tol = problem.tol * deviation[:, -1]
        self.used = usable(covariance, deviation, problem.screen)
        self.l1, self.l2 = problem.penalties(deviation)
        self.l1[:, -1] = self.l2[:, -1] = 0.0
        self.unit = self.used / nonzero(deviation)
        self.unit[:, -1] = 1.0
        given = 2 * problem.y - 1, shares, mean[:, :-1].copy(), np.empty(shares.shape)
        self.rows = LogisticRows(columns, *given)
        self.coef, share = np.zeros(mean.shape), mean[:, -1]
        self.coef[:, -1] = np.log(share) - np.log1p(-share)
        self.loss, self.slope = self._pass(np.arange(len(mean)), self.coef)
        covariance[:, -1] = covariance[:, :, -1] = 0.0
        covariance[:, -1, -1] = 1.0
        scale = self.used * deviation[:, -1:]
        self.trail: deque[tuple[float, Array]] = deque(maxlen=_TRAIL)
        self.hessian = covariance * scale[:, None] * scale[..., None]

    def _pass(self, fits: Array, coefs: Array) -> tuple[Array, Array]:
        loss, slope = self.kernels.logistic_pass(self.rows, fits, coefs)
        return loss, slope * self.used[fits]

    def _renew_hessian(self, fit: int) -> None:
        weights = row_curvatures(self.rows.residuals[fit], self.rows.shares[fit])
        ones = np.ones((len(weights), 1))
        moments = of_all_rows(self.problem.X, ones, weights, self.problem.work).at(0)
        shift = (moments.pivot - np.append(self.rows.centres[fit], 0.0)) + moments.offset
        hessian = moments.products + moments.weight * np.outer(shift, shift)
        self.hessian[fit] = hessian * np.outer(self.used[fit], self.used[fit])

    def _learn(self, fits: Array, step: Array, change: Array) -> None:
        """Make the Hessians explain the `change` of the uphill slopes over `step`."""
        hessian = self.hessian[fits]
        expected = (hessian @ step[..., None])[..., 0]
        found, modelled = (step * change).sum(axis=1), (step * expected).sum(axis=1)
        # A step lost in rounding teaches nothing, and a great surprise calls for a fresh Hessian.
        teaches = (modelled > 1e-20) & (found > modelled / 10) & (found < modelled * 10)
        sizes = np.where(teaches, [found, -modelled], np.inf).T[..., None]
        vectors = np.stack([change, expected], axis=1)
        hessian += vectors.swapaxes(1, 2) @ (vectors / sizes)
        self.hessian[fits] = hessian

    def _foreseen(self, alpha: float) -> Array | None:
        """The coefficients and slopes at `alpha`, by a polynomial through those of the last few.

        Modelling the loss around that point, in place of the last, often saves a pass.
        """
        known = [x for x, _ in self.trail]
        gaps = -np.diff([*known, alpha])
        if len(known) < 2 or not 0 < gaps[-1] <= 2 * gaps.min():
            return None
        weights = [math.prod((alpha - b) / (a - b) for b in known if b != a) for a in known]
        return np.sum([x * point for x, (_, point) in zip(weights, self.trail, strict=True)], 0)

    def _step(self, fits: Array, alpha: float, foreseen: Array | None) -> Array:
        """Move toward the models' minima. Give the fits that could not move."""
        coef, hessian, l1, l2 = self.coef[fits], self.hessian[fits], self.l1[fits], self.l2[fits]
        near, slope = (coef, self.slope[fits]) if foreseen is None else foreseen[:, fits]
        linear = slope + (hessian @ near[..., None])[..., 0]
        models = Quadratics(hessian, linear, l1, l2, self.tol[fits] / 2)
        paths, _ = self.kernels.descend(models, np.array([alpha]), coef, self.problem.max_iter)
        trial = paths[:, 0]
        for _ in range(MOST_HALVINGS if foreseen is None else 1):
            loss, slope = self._pass(fits, trial)
            good = is_no_worse(loss, trial, self.loss[fits], coef, alpha * l1, alpha * l2)
            moved = fits[good]
            self._learn(moved, (trial - coef)[good], self.slope[moved] - slope[good])
            self.coef[moved], self.loss[moved] = trial[good], loss[good]
            self.slope[moved] = slope[good]
            if len(moved) == len(fits):
                return fits[:0]
            fits, coef, l1, l2, trial = (x[~good] for x in (fits, coef, l1, l2, (trial + coef) / 2))
        return fits

    def solve(self, alpha: float) -> Array:
        """Which fits converged."""
        error, can_move = np.full(len(self.coef), np.inf), np.ones(len(self.coef), bool)
        l1, l2, foreseen = alpha * self.l1, alpha * self.l2, self._foreseen(alpha)
        for steps_left in range(min(self.problem.max_iter, MOST_STEPS), -1, -1):
            gaps = violation(self.slope - l2 * self.coef, self.coef, l1) * self.unit
            earlier, error = error, gaps.max(axis=1)
            (fits,) = ((error > self.tol) & can_move).nonzero()
            if not (steps_left and len(fits)):
                break
            for fit in fits[error[fits] > _GOOD_PROGRESS * earlier[fits]]:
                self._renew_hessian(fit)
            stuck = self._step(fits, alpha, foreseen)
            can_move[stuck], foreseen = foreseen is not None, None
        self.trail.append((alpha, np.array([self.coef, self.slope])))
        if alpha == 0:
            error[is_separated(self.rows.residuals, self.rows.shares)] = np.inf
        return error <= self.tol


def fit(
    problem: Problem,
    columns: Array,
    shares: Array,
    train: CrossProducts,
    alphas: Array,
    checkpoint: Callable[[], None],
) -> list[Path]:
    """A path for each of the (fit, row) `shares`, whose rows have the moments `train`.

    `columns` is `problem.X` transposed. `checkpoint` may raise to stop between alphas.
    """
    solver = _FitsInStep(problem, columns, shares, train)
    coefs = np.empty((len(shares), len(alphas), len(columns) + 1))
    converged = np.empty(coefs.shape[:2], bool)
    for step, alpha in enumerate(alphas.tolist()):
        checkpoint()
        converged[:, step] = solver.solve(alpha)
        coefs[:, step] = solver.coef
        count_steps(len(shares) / len(alphas))
    return [
        Path(np.arange(len(columns)), centre, path[:, :-1], path[:, -1], reached)
        for centre, path, reached in zip(solver.rows.centres, coefs, converged, strict=True)
    ]
