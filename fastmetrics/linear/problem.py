"""What is fitted, and what comes of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array


class Problem(NamedTuple):
    """Checked data and settings. For the binomial family `y` is 1 for the positive class, or 0."""

    X: Array
    y: Array
    w: Array | None
    rounding: Array  # of each feature and then y: see `rounding_of`
    binomial: bool
    l1_ratio: float
    standardize: bool
    screen: int | None
    tol: float
    max_iter: int
    work: int  # decides whether compiling the cross-products pays: see `kernels`

    @property
    def shape(self) -> tuple[int, int]:
        """Of the features with y beside them."""
        return len(self.y), self.X.shape[1] + 1

    def penalties(self, deviation: Array) -> tuple[Array, Array]:
        """Each column's l1 and l2 weight. Scaling its penalty is the same as standardising it."""
        scale = deviation if self.standardize else np.ones(deviation.shape)
        return self.l1_ratio * scale, (1 - self.l1_ratio) * scale * scale


class Associations(NamedTuple):
    """Each feature's covariance with y and standard deviation, and the standard deviation of y."""

    covariance: Array
    deviation: Array
    y_deviation: float


class Path(NamedTuple):
    """One fit per alpha: a row predicts `level + (row[columns] - centre) @ coef`."""

    columns: Array
    centre: Array
    coefs: Array  # (alpha, column)
    levels: Array
    converged: Array

    def linear(self, X: Array, steps: int | slice = slice(None)) -> Array:
        """The (alpha, row) linear predictor. Centring first keeps large means from cancelling."""
        centred = X.take(self.columns, axis=1)
        centred -= self.centre
        predictor = self.coefs[steps] @ centred.T
        predictor += self.levels[steps, None]
        return predictor

    def spread_out(self, n_features: int) -> tuple[Array, Array]:
        """The coefficients of every feature, and the intercepts."""
        coefs = np.zeros((len(self.coefs), n_features))
        coefs[:, self.columns] = self.coefs
        return coefs, self.levels - self.coefs @ self.centre


def probability(predictor: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-predictor))
