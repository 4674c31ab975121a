"""Gaussian paths from the moments of the training rows, many splits at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.kernels.vectorised.descent import Quadratics
from fastmetrics.linear.problem import Path, Problem
from fastmetrics.linear.split_moments import covariances, diagonals, usable
from fastmetrics.statistics.moments import Spread
from fastmetrics.validation.columns import TOO_LARGE, nonzero

# Squared errors from moments are trusted down to this share of the terms that cancel in them.
_SMALLEST_SHARE = 1e-5


def finite(side: CrossProducts) -> CrossProducts:
    if not np.isfinite(side.products).all():
        raise ValueError(TOO_LARGE)
    return side


class Paths(NamedTuple):
    train: CrossProducts
    coefs: Array  # (split, alpha, feature)
    converged: Array

    def each(self) -> list[Path]:
        pivot, offset, columns = self.train.pivot, self.train.offset, np.arange(self.coefs.shape[2])
        centres = pivot + offset
        lost = (centres - pivot) - offset  # in rounding the means
        levels = centres[:, -1:] + ((self.coefs @ lost[:, :-1, None])[..., 0] - lost[:, -1:])
        fields = zip(centres[:, :-1], self.coefs, levels, self.converged, strict=True)
        return [Path(columns, *own) for own in fields]

    def errors(self, test: CrossProducts, n_rows: Array) -> tuple[Spread, Spread, Array]:
        """The (split, alpha) moments of test truths and errors, and which splits are exact."""
        products, coefs = test.products, self.coefs
        weight, y_squares = test.weight[:, None], products[:, -1:, -1]
        slopes = coefs @ products[:, :-1, :-1]
        slopes -= 2 * products[:, -1:, :-1]
        squares = y_squares + np.einsum("baj,baj->ba", slopes, coefs)
        shift = (test.pivot - self.train.pivot) + (test.offset - self.train.offset)
        bias = shift[:, -1:] - (coefs @ shift[:, :-1, None])[..., 0]
        terms = (
            y_squares + (np.square(coefs, out=slopes) @ diagonals(products)[:, :-1, None])[..., 0]
        )
        exact = (squares >= _SMALLEST_SHARE * terms).all(axis=1) & (test.weight > 0)
        count, weight, y_mean, y_squares, zero, total = np.broadcast_arrays(
            n_rows[:, None],
            weight,
            test.pivot[:, -1:] + test.offset[:, -1:],
            y_squares,
            0.0,
            squares + weight * bias * bias,
        )
        truths = Spread(count, weight, y_mean, zero, y_squares, total)
        return truths, Spread(count, weight, bias, zero, squares, total), exact


def fit(problem: Problem, train: CrossProducts, alphas: Array) -> Paths:
    covariance, deviation = covariances(train, problem.rounding)
    if problem.screen is not None:  # a column of zeros never enters
        used = usable(covariance, deviation, problem.screen)
        covariance *= used[:, None] & used[..., None]
    linear = covariance[:, -1, :-1]
    tol = problem.tol * nonzero(deviation[:, -1])
    quadratics = Quadratics(covariance, linear, *problem.penalties(deviation[:, :-1]), tol)
    start, descend = np.zeros(linear.shape), kernels(problem.shape).descend
    return Paths(train, *descend(quadratics, alphas, start, problem.max_iter))
