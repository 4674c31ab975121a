"""The logistic loss and its slopes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends import series
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import BLOCK, padded

_ROWS_AT_ONCE = 8192  # over several fits


class LogisticRows(NamedTuple):
    """The rows of some fits that share their features."""

    columns: Array  # (column, row), perhaps padded beyond the last row
    signs: Array  # 1 for positive rows and -1 for the rest
    shares: Array  # (fit, row): of the weight
    centres: Array  # (fit, column): subtracted from the columns
    residuals: Array  # (fit, row): receives share * (y - p)


def loss_and_slopes(sums: Array) -> tuple[Array, Array]:
    """From each fit's partial sums of its slopes and then of its loss."""
    totals = sums.sum(axis=-1)
    return totals[:, -1], totals[:, :-1]


def logistic_pass(
    rows: LogisticRows, fits: Array, coefs: Array, matched: bool = False
) -> tuple[Array, Array]:
    """The weighted log loss of the numbered `fits`, and its downhill slope in each coefficient.

    `coefs` has a row for each of them, which ends with the intercept. To be `matched`, the columns
    must be padded to whole blocks.
    """
    n_rows, width = len(rows.signs), len(rows.columns)
    exp, log1p = (series.exp, series.log1p) if matched else (np.exp, np.log1p)
    sums, step = np.zeros((len(fits), width + 2, BLOCK)), max(_ROWS_AT_ONCE // n_rows, 1)
    for some in (slice(k, k + step) for k in range(0, len(fits), step)):
        own, coef = fits[some], coefs[some, :, None]
        centred, shares = rows.columns[:, :n_rows] - rows.centres[own, :, None], rows.shares[own]
        if matched:  # along any axis but the last, NumPy adds in turn
            terms = centred * coef[:, :-1]
            terms[:, 0] += coef[:, -1]
            margin = rows.signs * terms.sum(axis=1)
        else:
            margin = rows.signs * (coef[:, :-1].swapaxes(1, 2) @ centred + coef[:, -1:])[:, 0]
        odds = exp(-np.abs(margin))
        residual = np.where(margin > 0, odds, 1.0) * rows.signs * shares / (1 + odds)
        loss, rows.residuals[own] = shares * (log1p(odds) - np.minimum(margin, 0.0)), residual
        if matched:
            terms = np.zeros((len(own), width + 2, padded(n_rows)))
            np.multiply(centred, residual[:, None], out=terms[:, :width, :n_rows])
            terms[:, -2, :n_rows], terms[:, -1, :n_rows] = residual, loss
            sums[some] = terms.reshape(len(own), width + 2, -1, BLOCK).sum(axis=2)
        else:
            sums[some, :width, :1] = centred @ residual[..., None]
            sums[some, -2, 0], sums[some, -1, 0] = residual.sum(axis=1), loss.sum(axis=1)
    return loss_and_slopes(sums)
