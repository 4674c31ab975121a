"""The logistic loss and its slopes."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Array


def logistic_pass(
    columns: Array, signs: Array, shares: Array, coef: Array, intercept: float, residual: Array
) -> tuple[float, Array]:
    """The weighted log loss of (column, row) features, and its downhill slope in each coefficient.

    `signs` is 1 for positive rows and -1 for the rest. `residual` receives share * (y - p).
    """
    margin = signs * (coef @ columns + intercept)
    odds = np.exp(-np.abs(margin))
    np.divide(np.where(margin > 0, odds, 1.0) * signs * shares, 1 + odds, out=residual)
    return float(shares @ (np.log1p(odds) - np.minimum(margin, 0.0))), columns @ residual
