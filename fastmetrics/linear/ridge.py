"""Ridge and least squares from cross-products, and whether a fit to the rows would agree.

Both minimise Σ w e² + alpha Σ b², with a free intercept. A fit is *sure* when rounding, here or in
scikit-learn, cannot move its predictions by a billionth of its residuals.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.split_moments import diagonals

EPSILON = float(np.finfo(np.float64).eps)
_AGREEMENT = 1e-9
# The sum of the columns' variance inflation factors bounds the condition of the scaled problem.
_MOST_INFLATION = 1e7
# `LinearRegression` drops directions whose singular value is under 1e-6 of the largest.
_MOST_RAW_CONDITION = 1e11
_MOST_OFFSET = 1e9  # of a mean from zero, in penalised standard deviations


class TrainingMoments(NamedTuple):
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
    doubt: Array  # a bound on the disagreement, as a share of what is allowed; perhaps NaN
    inverse: Array  # of the penalised covariances


def fit(moments: TrainingMoments, alpha: float, scale: Array) -> RidgeFits:
    """Ridge on each set, after dividing its features by the (set, feature) `scale`."""
    covariance, linear, y_variance = moments.blocks()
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
    k = moments.n_features
    mean, y_mean = moments.mean[:, None, :k], moments.mean[:, k:]
    # The sizes of the terms that cancel in a prediction.
    sizes = np.sqrt(inflation[:, None] * diagonals(covariance))[:, None] + np.abs(mean)
    terms = (sizes @ np.abs(coefs))[:, 0] + np.abs(y_mean)
    # The estimator centres by a rounded mean, which leaves a constant in the column.
    is_tame = (inflation <= _MOST_INFLATION) & (np.abs(mean) @ unit <= _MOST_OFFSET)[:, 0, 0]
    if alpha == 0:  # `LinearRegression` rounds every column as coarsely as the largest
        largest = (diagonals(covariance) / scale**2).sum(axis=1)
        terms += np.sqrt(largest)[:, None] * np.linalg.norm(coefs * scale[..., None], axis=1)
        is_tame &= largest * (diagonals(inverse) * scale**2).sum(axis=1) <= _MOST_RAW_CONDITION
    residual_variance = y_variance + (coefs * (covariance @ coefs - 2 * linear)).sum(axis=1)
    doubt = (EPSILON / _AGREEMENT * terms / np.sqrt(residual_variance)).max(axis=1)
    return RidgeFits(
        coefs, y_mean - (mean @ coefs)[:, 0], np.where(is_tame, doubt, np.inf), inverse
    )
