"""Ridge and least squares from cross-products, and whether a fit to the rows would agree.

Both minimise Σ w e² + alpha Σ b², with a free intercept. A fit is *sure* when rounding, here or in
scikit-learn, cannot move its predictions by a billionth of its residuals.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.linear.split_moments import diagonals

EPSILON = float(np.finfo(np.float64).eps)
_AGREEMENT = 1e-9
# The sum of the columns' variance inflation factors bounds the condition of the scaled problem.
_MOST_INFLATION = 1e7
# `LinearRegression` drops directions whose singular value is under 1e-6 of the largest.
_MOST_RAW_CONDITION = 1e11


class Moments(NamedTuple):
    """Of some sets of training rows, along a first axis. The outputs follow the features."""

    weight: Array
    mean: Array
    covariance: Array
    n_features: int

    def blocks(self) -> tuple[Array, Array, Array]:
        """The features' covariances, theirs with the outputs, and the outputs' variances."""
        k, covariance = self.n_features, self.covariance
        return covariance[:, :k, :k], covariance[:, :k, k:], diagonals(covariance)[:, k:]


class RidgeFits(NamedTuple):
    """A row predicts `row @ coefs[k] + intercepts[k]`."""

    coefs: Array  # (set, feature, output)
    intercepts: Array
    sure: Array
    inverse: Array  # of the penalised covariances


def fit(moments: Moments, alpha: float, scale: Array) -> RidgeFits:
    """Ridge on each set, after dividing its features by the (set, feature) `scale`."""
    covariance, linear, _ = moments.blocks()
    system = covariance.copy()
    diagonals(system)[...] += alpha / moments.weight[:, None] * scale**2
    unit = diagonals(system)[..., None] ** -0.5
    balanced = system * unit * unit.swapaxes(1, 2)
    diagonals(balanced)[...] = 1 + 8 * EPSILON  # so that duplicated columns leave a pivot
    try:
        inverse = np.linalg.inv(balanced)
    except np.linalg.LinAlgError:
        inverse = np.full(balanced.shape, np.nan)
    inflation = np.abs(diagonals(inverse)).sum(axis=1)
    inverse *= unit * unit.swapaxes(1, 2)
    coefs = inverse @ linear
    coefs += inverse @ (linear - system @ coefs)  # one refinement makes this as exact as a solve
    sure = _is_sure(moments, coefs, inflation)
    if alpha == 0:
        largest = (diagonals(covariance) / scale**2).sum(axis=1)
        sure &= largest * (diagonals(inverse) * scale**2).sum(axis=1) <= _MOST_RAW_CONDITION
    k = moments.n_features
    intercepts = moments.mean[:, k:] - (moments.mean[:, None, :k] @ coefs)[:, 0]
    return RidgeFits(coefs, intercepts, sure, inverse)


def _is_sure(moments: Moments, coefs: Array, inflation: Array) -> Array:
    """Whether the terms that cancel in a prediction are small enough beside the residuals."""
    (covariance, linear, y_variance), k = moments.blocks(), moments.n_features
    residual_variance = y_variance + (coefs * (covariance @ coefs - 2 * linear)).sum(axis=1)
    sizes = np.sqrt(inflation[:, None] * diagonals(covariance)) + np.abs(moments.mean[:, :k])
    terms = (sizes[:, None] @ np.abs(coefs))[:, 0] + np.abs(moments.mean[:, k:])
    is_exact = EPSILON * terms <= _AGREEMENT * np.sqrt(residual_variance)
    return is_exact.all(axis=1) & (inflation <= _MOST_INFLATION)
