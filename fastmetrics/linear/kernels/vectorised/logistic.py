"""The logistic loss and its slopes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array


class LogisticRows(NamedTuple):
    """The rows of some fits that share their features."""

    columns: Array  # (column, row), perhaps padded beyond the last row
    signs: Array  # 1 for positive rows and -1 for the rest
    shares: Array  # (fit, row): of the weight
    centres: Array  # (fit, column): subtracted from the columns
    residuals: Array  # (fit, row): receives share * (y - p)


def logistic_pass(rows: LogisticRows, fits: Array, coefs: Array) -> tuple[Array, Array]:
    """The weighted log loss of the numbered `fits`, and its downhill slope in each coefficient.

    `coefs` has a row for each of them, which ends with the intercept.
    """
    columns = rows.columns[:, : len(rows.signs)]
    losses, slopes = np.empty(len(fits)), np.empty(coefs.shape)
    for place, fit in enumerate(fits):
        centred, shares = columns - rows.centres[fit, :, None], rows.shares[fit]
        margin = rows.signs * (coefs[place, :-1] @ centred + coefs[place, -1])
        odds = np.exp(-np.abs(margin))
        residual = np.where(margin > 0, odds, 1.0) * rows.signs * shares / (1 + odds)
        losses[place] = shares @ (np.log1p(odds) - np.minimum(margin, 0.0))
        slopes[place, :-1], slopes[place, -1] = centred @ residual, residual.sum()
        rows.residuals[fit] = residual
    return losses, slopes
