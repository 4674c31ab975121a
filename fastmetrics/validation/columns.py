"""Centring, scaling and screening of features, from the rows given and no others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.arrays import as_array, columns_of, is_sparse
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.validation.features import as_matrix, take_columns, with_values

TOO_LARGE = "the variance of a column overflows float64; divide the largest columns by a constant"
# A column is constant if its standard deviation is at most this share of its mean. In doubles that
# allows for a few hundred roundings, as a difference of running totals has. Narrower floats have
# too few digits to spare more than two.
DOUBLE_ROUNDING = 1e-13
_NARROW_ROUNDINGS = 2


def column_dtypes(X: Any) -> list[np.dtype[Any]]:
    """The NumPy type of each column of a frame, or the one type of any other matrix."""
    if (columns := columns_of(X)) is None:
        return [X.dtype if is_sparse(X) else as_array(X[:1], "X").dtype]
    kinds = [x.dtype if hasattr(x, "dtype") else x.type for x in columns.values()]
    samples = dict(zip(kinds, columns.values(), strict=True))
    dtypes = {kind: as_array(column, "X").dtype for kind, column in samples.items()}
    return [dtypes[kind] for kind in kinds]


def rounding_of(X: Any) -> Array:
    """The share of each column's mean that its spread may owe to rounding alone."""
    return np.array(
        [
            _NARROW_ROUNDINGS * float(np.finfo(x).eps) if is_narrow(x) else DOUBLE_ROUNDING
            for x in column_dtypes(X)
        ]
    )


def is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" and dtype.itemsize < 8


def varies(mean: Array, deviation: Array, rounding: Numeric) -> Array:
    """Whether each column varies by more than rounding."""
    return deviation > rounding * np.abs(mean)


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


def centre(
    columns: Array, shares: Array, rounding: Numeric = DOUBLE_ROUNDING
) -> tuple[Array, Array]:
    """Centre (column, row) values in place, and give each column's mean and standard deviation.

    A column that varies only by `rounding` becomes exactly zero.
    """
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
    mean, deviation = pivot + offset, np.sqrt(variance)
    constant = ~varies(mean, deviation, rounding)
    columns[constant] = deviation[constant] = 0.0
    return mean, deviation


def _sparse_deviation(X: Any, shares: Array, rounding: Array) -> Array:
    mean, column = X.T @ shares, X.indices
    share = np.repeat(shares, np.diff(X.indptr))
    stored = np.bincount(column, share * (X.data - mean[column]) ** 2, X.shape[1])
    is_full = np.bincount(column, minlength=X.shape[1]) == X.shape[0]
    zeros = np.where(is_full, 0.0, 1 - np.bincount(column, share, X.shape[1])).clip(0)
    # The mean of a long column has rounding of its own, so half the range caps the deviation.
    half_range = (X.max(axis=0) - X.min(axis=0)).toarray().ravel() / 2
    deviation = np.minimum(np.sqrt(stored + zeros * mean**2), half_range)
    return deviation * varies(mean, deviation, rounding)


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

    def learn(self, X: Any, train: Array, w: Array | None) -> tuple[Any, Array, Any]:
        """The training rows' means, if `X` is dense, deviations, and columns, if screened."""
        (rows, shares), mean = weighted_rows(train, w), None
        if is_sparse(X):
            values = X[rows].astype(np.float64)
            values.sum_duplicates()
            columns, deviation = values.T, _sparse_deviation(values, shares, rounding_of(X))
        else:
            columns = np.array(as_matrix(take_rows(X, rows))).T
            mean, deviation = centre(columns, shares, rounding_of(X))
        if self.screen is None:
            return mean, deviation, None
        covariance = np.linalg.norm(columns @ self._contrasts(rows, shares), axis=1)
        return mean, deviation, strongest(covariance, deviation, self.screen)

    def apply(self, X: Any, train: Array, test: Array, w: Array | None) -> tuple[Any, Any, Any]:
        """The training and test features, and the columns kept if there was screening."""
        sides = [take_rows(X, train), take_rows(X, test)]
        if self.screen is None and not self.standardize:
            return sides[0], sides[1], None
        mean, deviation, kept = self.learn(X, train, w)
        chosen = slice(None) if kept is None else kept
        if kept is not None:
            sides = [take_columns(side, kept) for side in sides]
        if self.standardize and is_sparse(X):  # centring would fill in the zeros
            sides = [side.multiply(1 / nonzero(deviation[chosen])).tocsr() for side in sides]
        elif self.standardize:
            sides = [_standardized(side, mean[chosen], deviation[chosen]) for side in sides]
        return sides[0], sides[1], kept


def _standardized(X: Any, mean: Array, deviation: Array) -> Any:
    values = (as_matrix(X) - mean) / nonzero(deviation)
    if not deviation.all():
        # An estimator would magnify what rounding left in a constant column. A test row that really
        # differs from the constant keeps its difference.
        values[(deviation == 0) & ~varies(mean, np.abs(values), 10 * rounding_of(X))] = 0.0
    return with_values(X, values)
