"""Centring, scaling and screening of features, from the rows given and no others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import is_sparse
from fastmetrics.inputs.domains import FINITE
from fastmetrics.validation.features import as_matrix, take_columns, take_rows, with_values

TOO_LARGE = "the variance of a column overflows float64; divide the largest columns by a constant"


def check_finite(X: Any) -> None:
    """Name the row and column of the first value that is not a finite number."""
    try:
        FINITE.check(X.data if is_sparse(X) else X, "X")
    except BadValueError as error:
        row = error.position
        if is_sparse(X):
            row, column = int(np.searchsorted(X.indptr, row, "right")) - 1, X.indices[row]
        else:
            column = np.isfinite(X[row]).argmin()
        raise BadValueError("X", row, f"(column {column}) {error.problem}") from None


def weighted_rows(rows: Array, w: Array | None) -> tuple[Array, Array]:
    """Those of `rows` that have weight, and their shares of it."""
    if w is None:
        return rows, np.full(len(rows), 1 / len(rows))
    rows = rows[w[rows] > 0]
    relative = w[rows] / w[rows].max()
    return rows, relative / relative.sum()


def centre(columns: Array, shares: Array) -> tuple[Array, Array]:
    """Centre (column, row) values in place, and give each column's mean and standard deviation."""
    # Measured from one of its own values, a constant is exactly zero and a mean of 1e9 is harmless.
    pivot = columns[:, shares.argmax()].copy()
    with np.errstate(over="ignore", invalid="ignore"):
        columns -= pivot[:, None]
        offset = columns @ shares
        columns -= offset[:, None]
        if shares.min() == shares.max():
            variance = np.einsum("ji,ji->j", columns, columns) * shares[0]
        else:
            variance = np.einsum("ji,ji,i->j", columns, columns, shares)
    if not np.isfinite(variance).all():
        raise ValueError(TOO_LARGE)
    return pivot + offset, np.sqrt(variance)


def _sparse_deviation(X: Any, shares: Array) -> Array:
    mean, column = X.T @ shares, X.indices
    share = np.repeat(shares, np.diff(X.indptr))
    stored = np.bincount(column, share * (X.data - mean[column]) ** 2, X.shape[1])
    is_full = np.bincount(column, minlength=X.shape[1]) == X.shape[0]
    zeros = np.where(is_full, 0.0, 1 - np.bincount(column, share, X.shape[1])).clip(0)
    varies = (X.max(axis=0) - X.min(axis=0)).toarray().ravel() > 0
    return np.sqrt(stored + zeros * mean**2) * varies


def nonzero(deviation: Array) -> Array:
    """A divisor that leaves constant columns alone."""
    return np.where(deviation > 0, deviation, 1.0)


def strongest(covariance: Array, deviation: Array, count: int) -> Array:
    """The `count` columns most correlated with a target, ascending, along the last axis."""
    strength = np.where(deviation > 0, np.abs(covariance) / nonzero(deviation), -1.0)
    # Single precision makes ties of what differs only by rounding; the earlier column wins them.
    strength = (strength / nonzero(strength.max(axis=-1, keepdims=True))).astype(np.float32)
    return np.sort(np.argsort(-strength, kind="stable")[..., :count])


class Preparation(NamedTuple):
    """Screening and standardising for `cross_validate`.

    `target` holds numbers or, if `n_classes` is set, class codes.
    """

    screen: int | None
    standardize: bool
    target: Array | None = None
    n_classes: int = 0

    def _contrasts(self, rows: Array, shares: Array) -> Array:
        """Vectors whose products with a column have a norm that is its covariance with the target.

        For classes that is the root of the variance between them, so their coding never matters.
        """
        assert self.target is not None
        if self.n_classes:
            targets = (self.target[rows] == np.arange(self.n_classes)[:, None]).astype(float)
        else:
            targets = self.target[rows].reshape(len(rows), -1).T.astype(float)
        mean, deviation = centre(targets, shares)
        return (targets * shares).T / nonzero(np.sqrt(mean) if self.n_classes else deviation)

    def apply(self, X: Any, train: Array, test: Array, w: Array | None) -> tuple[Any, Any, Any]:
        """The training and test features, and the columns kept if there was screening."""
        sides, kept = [take_rows(X, train), take_rows(X, test)], None
        if self.screen is None and not self.standardize:
            return sides[0], sides[1], kept
        rows, shares = weighted_rows(train, w)
        if is_sparse(X):
            values = X[rows].astype(np.float64)
            values.sum_duplicates()
            columns, deviation = values.T, _sparse_deviation(values, shares)
        else:
            columns = np.array(as_matrix(sides[0] if w is None else take_rows(X, rows))).T
            mean, deviation = centre(columns, shares)
        chosen: Any = slice(None)
        if self.screen is not None:
            covariance = np.linalg.norm(columns @ self._contrasts(rows, shares), axis=1)
            chosen = kept = strongest(covariance, deviation, self.screen)
            sides = [take_columns(side, kept) for side in sides]
        if self.standardize:
            scale = nonzero(deviation[chosen])
            if is_sparse(X):  # centring would fill in the zeros
                sides = [side.multiply(1 / scale).tocsr() for side in sides]
            else:
                sides = [with_values(x, (as_matrix(x) - mean[chosen]) / scale) for x in sides]
        return sides[0], sides[1], kept
