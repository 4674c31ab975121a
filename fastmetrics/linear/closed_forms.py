"""Predicting for scikit-learn's `LinearRegression` and `Ridge` without fitting them.

All such models in a call share the cross-products of each split's training rows. Wherever the
result might differ from the estimator's own, it is marked as not sure, and the caller fits that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.switching import count_steps, job
from fastmetrics.backends.threads import parallel_map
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
from fastmetrics.validation.driver import Solved
from fastmetrics.validation.estimators import sklearn_settings
from fastmetrics.validation.splits import Split, SplitBatch

# Predicting every row in one product beats copying out the test rows, up to this many for each.
_MOST_WASTE = 6
# Solving is so quick that threads would queue for the interpreter on smaller batches.
_BATCH_VALUES = 1 << 24


class ClosedForms:
    """`models` maps the places of the estimators that this stands in for to what they compute."""

    def __init__(
        self,
        models: dict[int, RidgeModel],
        features: Any,
        X: Array,
        y: Array,
        w: Array | None,
        preparation: Preparation,
        n_splits: int,
    ) -> None:
        """`features` is the user's own container of the values in `X`."""
        self._models, self._features, self._X, self._w = models, features, X, w
        self._Y, self._y_is_vector = y.reshape(len(y), -1), y.ndim == 1
        self._preparation, self.n_models = preparation, len(models)
        self._rounding = np.broadcast_to(rounding_of(features), X.shape[1])
        self._width = min(X.shape[1], preparation.screen or X.shape[1])
        self._work = X.size * n_splits
        values = min(max(self._work // 3, _BATCH_VALUES // 32), _BATCH_VALUES)
        shape = len(X), self._width + self._Y.shape[1]
        self.batch_size = split_moments.batch_size(*shape, values)
        self._screens_first = preparation.screen is not None and not split_moments.are_worthwhile(
            len(X), X.shape[1], preparation.screen
        )

    def solve(self, batch: SplitBatch, leaves_one_out: bool) -> Solved:
        alphas = np.array([model.alpha for model in self._models.values()])
        scaled = [x.has_scaler or self._preparation.standardize for x in self._models.values()]
        # Each split would scale by its own deviations, which matters only to a penalty.
        is_one_problem = self._preparation.screen is None and not alphas[scaled].any()
        if leaves_one_out and is_one_problem:
            with np.errstate(all="ignore"):
                residuals, sure = hat_matrix.left_out_residuals(self._X, self._Y, self._w, alphas)
            values, kept = self._Y - residuals, None
        elif self._width <= min(len(self._X), split_moments.MOST_FEATURES):
            values, sure, kept = self._by_splits(batch)
        else:  # the estimator does better, from the products of the rows
            return Solved({}, {}, None)
        shaped = {
            place: x[:, 0] if x.shape[1] == 1 and (self._y_is_vector or model.flattens) else x
            for (place, model), x in zip(self._models.items(), values, strict=True)
        }
        return Solved(shaped, dict(zip(self._models, sure, strict=True)), kept)

    def _by_splits(self, batch: SplitBatch) -> tuple[Array, Array, Array | None]:
        """The (model, test row, output) predictions, which are sure, and the columns kept."""
        n_models, n_outputs, bounds = len(self._models), self._Y.shape[1], [0, *batch.ends.tolist()]
        values = np.empty((n_models * n_outputs, len(batch.test_rows)))
        size = self.batch_size

        def predict(first: int) -> tuple[Array, Array | None]:
            places = range(first, min(first + size, len(batch)))
            own = slice(bounds[first], bounds[places.stop])
            sizes = np.diff(bounds[first : places.stop + 1])
            with np.errstate(all="ignore"):  # what overflows is not sure
                coefs, intercepts, sure, kept = self._fit([batch[k] for k in places])
                values[:, own] = _predicted(self._X, batch.test_rows[own], sizes, coefs, kept)
                values[:, own] += intercepts.T.repeat(sizes, axis=1)
            count_steps(len(places))
            return sure, kept

        with job(len(batch)):
            sure, kept = zip(*parallel_map(predict, range(0, len(batch), size)), strict=True)
        by_model = values.reshape(n_models, n_outputs, -1).swapaxes(1, 2)
        return by_model, np.hstack(sure), None if kept[0] is None else np.vstack(kept)

    def _fit(self, splits: Sequence[Split]) -> tuple[Array, Array, Array, Array | None]:
        """Coefficients and intercepts, models side by side; which are sure; the columns kept."""
        train, kept = self._screened(splits)
        moments, deviation, is_clear = self._moments(train, kept)
        # With fewer rows than features, `Ridge` solves another system, which rounds differently.
        is_clear &= [split.n_train >= self._width for split in splits]
        own_scale = nonzero(deviation) if self._preparation.standardize else np.ones_like(deviation)
        if self._w is not None and any(model.has_scaler for model in self._models.values()):
            # A pipeline gives the weights to its last step alone.
            _, deviation, also_clear = self._moments(self._products(splits, None, kept), kept)
            is_clear &= also_clear
        fits = [
            ridge.fit(moments, x.alpha, nonzero(deviation) if x.has_scaler else own_scale)[:3]
            for x in self._models.values()
        ]
        coefs, intercepts, doubt = zip(*fits, strict=True)
        sure = (np.array(doubt) <= 1) & is_clear
        return np.concatenate(coefs, 2), np.hstack(intercepts), sure, kept

    def _products(self, splits: Sequence[Split], w: Array | None, kept: Any) -> CrossProducts:
        """Of each split's training rows: its `kept` columns, or all, and then the outputs."""
        if kept is None:
            return split_moments.of_splits(self._X, self._Y, w, splits, self._work)[0]
        return CrossProducts.joined(
            split_moments.of_splits(self._X[:, columns], self._Y, w, [split], self._work)[0]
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

    def _moments(
        self, train: CrossProducts, kept: Any
    ) -> tuple[ridge.TrainingMoments, Array, Array]:
        """Also the features' deviations, and whether each feature is clearly constant or not."""
        mean, k = train.pivot + train.offset, train.pivot.shape[1] - self._Y.shape[1]
        covariance = train.products / train.weight[:, None, None]
        deviation = np.sqrt(split_moments.diagonals(covariance)[:, :k])
        # `StandardScaler` allows for a rounding per row.
        rounding = self._rounding if kept is None else self._rounding[kept]
        doubt = 2 * np.maximum(rounding, len(self._X) * ridge.EPSILON)
        is_clear = ((deviation == 0) | varies(mean[:, :k], deviation, doubt)).all(axis=1)
        return ridge.TrainingMoments(train.weight, mean, covariance, k), deviation, is_clear


def _predicted(X: Array, rows: Array, sizes: Array, coefs: Array, kept: Array | None) -> Array:
    """Each run of `rows` times its own (feature, column) `coefs`, as (column, row)."""
    if kept is None and coefs.shape[2] == 1 and len(sizes) * len(X) <= _MOST_WASTE * len(rows):
        split_of_row = np.arange(len(sizes)).repeat(sizes)
        return (X @ coefs[..., 0].T).take(rows * len(sizes) + split_of_row)[None]
    tested = (X.take(own, axis=0) for own in np.split(rows, sizes.cumsum()[:-1]))
    return np.hstack(
        [coefs[k].T @ (x if kept is None else x[:, kept[k]]).T for k, x in enumerate(tested)]
    )


def closed_forms(
    estimators: Mapping[int, Any],
    X: Any,
    y: Any,
    w: Array | None,
    preparation: Preparation,
    n_splits: int,
) -> ClosedForms | None:
    """For those of the unfitted `estimators` that have one on this data. `w` weights the fits."""
    models = {k: model for k, x in estimators.items() if (model := as_ridge(x)) is not None}
    if w is not None and sklearn_settings().get("enable_metadata_routing"):
        return None  # where the weights go is then the estimators' affair
    if not models or is_sparse(X) or is_sparse(y):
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
    values, Y = (np.ascontiguousarray(x, np.float64) for x in (values, Y))
    if not (np.isfinite(values).all() and np.isfinite(Y).all()):
        return None
    return ClosedForms(models, X, values, Y, w, preparation, n_splits)
