"""scikit-learn's regression errors, R² and explained variance."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import ArrayLike

from fastmetrics.definitions.regression import (
    ABSOLUTE,
    FLOORED_RELATIVE,
    OF_ERRORS,
    OF_TRUTHS,
    SQUARED,
    SQUARED_LOG,
    WORST,
    explained,
)
from fastmetrics.inputs import options
from fastmetrics.inputs.rows import as_weights, value_rows
from fastmetrics.metrics.outputs import has_two_rows, mean_of, one_output, over_outputs
from fastmetrics.statistics.quantiles import quantile_of
from fastmetrics.statistics.tally import ABSOLUTE_ERRORS


def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (y - p)².

    `multioutput` is "uniform_average", "raw_values" for one value per column, or their weights.

    >>> fm.mean_squared_error([3, -0.5, 2, 7], [2.5, 0, 2, 8])
    0.375
    """
    return over_outputs(mean_of(SQUARED, y_true, y_pred, sample_weight), multioutput)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of each output's mean squared error.

    >>> fm.root_mean_squared_error([0, 0], [1, 7])
    5.0
    """
    return over_outputs(mean_of(SQUARED, y_true, y_pred, sample_weight) ** 0.5, multioutput)


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y - p|.

    >>> fm.mean_absolute_error([0, 0], [1, 7])
    4.0
    """
    return over_outputs(mean_of(ABSOLUTE, y_true, y_pred, sample_weight), multioutput)


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of |y - p| / max(|y|, eps): a fraction, not a percentage.

    >>> fm.mean_absolute_percentage_error([4, 8], [5, 6])
    0.25
    """
    return over_outputs(mean_of(FLOORED_RELATIVE, y_true, y_pred, sample_weight), multioutput)


def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (log(1 + y) - log(1 + p))², for values above -1.

    >>> fm.mean_squared_log_error([3, 5, 2.5, 7], [2.5, 5, 4, 8])
    0.03973...
    """
    return over_outputs(mean_of(SQUARED_LOG, y_true, y_pred, sample_weight), multioutput)


def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of each output's mean squared log error.

    >>> fm.root_mean_squared_log_error([0], [1])
    0.69314...
    """
    return over_outputs(mean_of(SQUARED_LOG, y_true, y_pred, sample_weight) ** 0.5, multioutput)


def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: ArrayLike = "uniform_average",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The median of |y - p|; the midpoint of two errors if the weight splits evenly between them.

    >>> fm.median_absolute_error([0, 0, 0, 0], [1, 2, 4, 100])
    3.0
    """
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    return over_outputs(quantile_of(rows, ABSOLUTE_ERRORS, 0.5), multioutput)


def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest |y - p|.

    >>> fm.max_error([0, 0], [1, -7])
    7.0
    """
    return float(WORST.of(one_output(y_true, y_pred, None)).value)


def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - sum((y - p)²) / sum((y - mean(y))²).

    On a constant target, exact predictions score 1 and others 0, or NaN and -inf without
    `force_finite`. `multioutput` can also be "variance_weighted".

    >>> fm.r2_score([1, 2, 3, 4], [1.5, 1.5, 3.5, 3.5])
    0.8
    """
    finite = options.flag("force_finite", force_finite)
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    truths = OF_TRUTHS.of(rows)
    squares = truths.squares
    score = over_outputs(explained(truths.squared_error, squares, finite), multioutput, squares)
    return score if has_two_rows(rows, "R²") else math.nan


def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - var(y - p) / var(y): R² that forgives a constant offset. Options are as in `r2_score`.

    >>> fm.explained_variance_score([1, 2, 3], [11, 12, 13])
    1.0
    """
    finite = options.flag("force_finite", force_finite)
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    squares = OF_TRUTHS.of(rows).squares
    return over_outputs(
        explained(OF_ERRORS.of(rows).squares, squares, finite), multioutput, squares
    )
