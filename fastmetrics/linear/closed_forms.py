"""Predicting for scikit-learn's `LinearRegression` and `Ridge` without fitting them.

All such models in a call share the cross-products of each split's training rows. Wherever the
result might differ from the estimator's own, it is marked as not sure, and the caller fits that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.inputs.arrays import as_array, is_sparse
from fastmetrics.linear import hat_matrix, ridge, split_moments
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.ridge_estimators import RidgeModel, as_ridge
from fastmetrics.validation.columns import (
    DOUBLE_ROUNDING,
    Preparation,
    column_dtypes,
    is_narrow,
    nonzero,
    rounding_of,
    strongest,
    varies,
)
from fastmetrics.validation.estimators import sklearn_settings
from fastmetrics.validation.splits import Split


class Solved(NamedTuple):
    """`values` is (model, test row, output) for the splits' test rows, end to end."""

    values: Array
    sure: Array  # (model, split)
    kept: Array | None  # (split, k): the columns that screening kept


class ClosedForms:
    """`models` maps the places of the estimators that this stands in for to what they compute."""

    def __init__(
        self,
        models: dict[int, RidgeModel],
        features: Any,
        X: Array,
        Y: Array,
        w: Array | None,
        preparation: Preparation,
    ) -> None:
        """`features` is the user's own container of the values in `X`."""
        self.models, self._features, self._X, self._Y, self._w = models, features, X, Y, w
        self._preparation = preparation
        self._rounding = np.broadcast_to(rounding_of(features), X.shape[1])
        width = min(X.shape[1], preparation.screen or X.shape[1])
        self.serves_any_split = width <= min(max(len(X), 64), split_moments.MOST_FEATURES)
        self._screens_first = preparation.screen is not None and not split_moments.are_worthwhile(
            *X.shape, preparation.screen
        )
        self.batch_size = split_moments.batch_size(len(X), width + Y.shape[1])

    def predict(self, splits: Sequence[Split], test_rows: Array, ends: Array) -> Solved:
        """`test_rows` are those of the splits, end to end, and each split's stop at its `ends`."""
        n_models, n_outputs = len(self.models), self._Y.shape[1]
        values = np.empty((n_models * n_outputs, len(test_rows)))
        with np.errstate(all="ignore"):  # what overflows is not sure
            train, kept = self._screened(splits)
            moments, deviation, is_clear = self._moments(train, kept)
            own_scale = nonzero(deviation if self._preparation.standardize else 0 * deviation)
            if self._w is not None and any(model.has_scaler for model in self.models.values()):
                # A pipeline gives the weights to its last step alone.
                _, deviation, also_clear = self._moments(self._products(splits, None, kept), kept)
                is_clear &= also_clear
            fits = [
                ridge.fit(moments, x.alpha, nonzero(deviation) if x.has_scaler else own_scale)[:3]
                for x in self.models.values()
            ]
            each_coefs, each_intercepts, sure = zip(*fits, strict=True)
            coefs, intercepts = np.concatenate(each_coefs, 2), np.concatenate(each_intercepts, 1)
            for k, cut in enumerate(map(slice, [0, *ends[:-1]], ends)):
                tested = self._X.take(test_rows[cut], axis=0)
                tested = tested if kept is None else tested[:, kept[k]]
                values[:, cut] = coefs[k].T @ tested.T + intercepts[k, :, None]
        return Solved(values.reshape(n_models, n_outputs, -1).swapaxes(1, 2), sure & is_clear, kept)

    def _products(self, splits: Sequence[Split], w: Array | None, kept: Any) -> CrossProducts:
        """Of each split's training rows: its `kept` columns, or all, and then the outputs."""
        if kept is None:
            return split_moments.of_splits(self._X, self._Y, w, splits)[0]
        return CrossProducts.joined(
            split_moments.of_splits(self._X[:, columns], self._Y, w, [split])[0]
            for split, columns in zip(splits, kept, strict=True)
        )

    def _screened(self, splits: Sequence[Split]) -> tuple[CrossProducts, Array | None]:
        """The training rows' products over the columns that screening keeps, and those columns."""
        if self._screens_first:  # the products of all the columns would be wasted
            learn = self._preparation.learn
            kept = np.array([learn(self._features, split.train, self._w)[2] for split in splits])
            return self._products(splits, self._w, kept), kept
        train, k = self._products(splits, self._w, None), self._X.shape[1]
        if self._preparation.screen is None:
            return train, None
        rounding = np.append(self._rounding, np.full(self._Y.shape[1], DOUBLE_ROUNDING))
        covariance, deviation = split_moments.covariances(train, rounding)
        pulls = np.linalg.norm(covariance[:, :k, k:] / nonzero(deviation[:, None, k:]), axis=2)
        kept = strongest(pulls, deviation[:, :k], self._preparation.screen)
        outputs = np.tile(np.arange(k, len(rounding)), (len(kept), 1))
        return train.of_columns(np.hstack([kept, outputs])), kept

    def _moments(self, train: CrossProducts, kept: Any) -> tuple[ridge.Moments, Array, Array]:
        """Also the features' deviations, and whether each feature is clearly constant or not."""
        mean, k = train.pivot + train.offset, train.pivot.shape[1] - self._Y.shape[1]
        covariance = train.products / train.weight[:, None, None]
        deviation = np.sqrt(split_moments.diagonals(covariance)[:, :k])
        # `StandardScaler` allows for a rounding per row.
        rounding = self._rounding if kept is None else self._rounding[kept]
        doubt = 2 * np.maximum(rounding, len(self._X) * ridge.EPSILON)
        is_clear = ((deviation == 0) | varies(mean[:, :k], deviation, doubt)).all(axis=1)
        return ridge.Moments(train.weight, mean, covariance, k), deviation, is_clear

    def leave_one_out(self) -> Solved | None:
        """Every split at once, where split k tests row k, unless the splits prepare differently."""
        scaled = [x.has_scaler or self._preparation.standardize for x in self.models.values()]
        alphas = np.array([model.alpha for model in self.models.values()])
        if self._preparation.screen is not None or alphas[scaled].any():
            return None
        with np.errstate(all="ignore"):
            residuals, sure = hat_matrix.left_out_residuals(self._X, self._Y, self._w, alphas)
        return Solved(self._Y - residuals, sure, None)


def closed_forms(
    estimators: Mapping[int, Any], X: Any, y: Any, w: Array | None, preparation: Preparation
) -> ClosedForms | None:
    """For those of the unfitted `estimators` that have one on this data. `w` weights the fits."""
    models = {k: model for k, x in estimators.items() if (model := as_ridge(x)) is not None}
    if w is not None and sklearn_settings().get("enable_metadata_routing"):
        return None  # where the weights go is then the estimators' affair
    if not models or is_sparse(X) or is_sparse(y) or preparation.n_classes:
        return None
    try:
        values, Y, dtypes = as_array(X, "X"), as_array(y, "y"), column_dtypes(X)
    except ValueError:
        return None  # the estimator will name what it cannot take
    if values.ndim != 2 or not values.size or Y.ndim > 2:
        return None
    if any(dtype.kind not in "fiub" or dtype.itemsize > 8 for dtype in {*dtypes, Y.dtype}):
        return None
    if any(map(is_narrow, dtypes)) and not preparation.standardize:
        return None  # scikit-learn would fit in single precision
    values, Y = (np.ascontiguousarray(x, np.float64) for x in (values, Y.reshape(len(Y), -1)))
    if not (np.isfinite(values).all() and np.isfinite(Y).all()):
        return None
    return ClosedForms(models, X, values, Y, w, preparation)
