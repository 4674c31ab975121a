"""scikit-learn's regression errors, R² and explained variance."""

from __future__ import annotations

import math

from fastmetrics.backends.datatypes import Array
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
from fastmetrics.inputs.rows import as_weights
from fastmetrics.inputs.views import value_rows
from fastmetrics.metrics.outputs import has_two_rows, mean_of, one_output, over_outputs
from fastmetrics.metrics.parameters import Entries, Multioutput, of_regression
from fastmetrics.statistics.quantiles import quantile_of
from fastmetrics.statistics.tally import ABSOLUTE_ERRORS


@of_regression
def mean_squared_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The mean of (y - p)².

    Returns a float, or an array for "raw_values".

    >>> fm.mean_squared_error([3, -0.5, 2, 7], [2.5, 0, 2, 8])
    0.375
    """
    return over_outputs(mean_of(SQUARED, y_true, y_pred, sample_weight), multioutput)


@of_regression
def root_mean_squared_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The square root of each output's mean squared error.

    Returns a float, or an array for "raw_values".

    >>> fm.root_mean_squared_error([0, 0], [1, 7])
    5.0
    """
    return over_outputs(mean_of(SQUARED, y_true, y_pred, sample_weight) ** 0.5, multioutput)


@of_regression
def mean_absolute_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The mean of |y - p|.

    Returns a float, or an array for "raw_values".

    >>> fm.mean_absolute_error([0, 0], [1, 7])
    4.0
    """
    return over_outputs(mean_of(ABSOLUTE, y_true, y_pred, sample_weight), multioutput)


@of_regression
def mean_absolute_percentage_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The mean of |y - p| / max(|y|, eps): a fraction, not a percentage.

    A truth of 0 makes it huge, as in scikit-learn. In `evaluate`, "mape" is undefined there.
    Returns a float, or an array for "raw_values".

    >>> fm.mean_absolute_percentage_error([4, 8], [5, 6])
    0.25
    """
    return over_outputs(mean_of(FLOORED_RELATIVE, y_true, y_pred, sample_weight), multioutput)


@of_regression
def mean_squared_log_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The mean of (log(1 + y) - log(1 + p))², for values above -1.

    Returns a float, or an array for "raw_values".

    >>> fm.mean_squared_log_error([3, 5, 2.5, 7], [2.5, 5, 4, 8])
    0.03973...
    """
    return over_outputs(mean_of(SQUARED_LOG, y_true, y_pred, sample_weight), multioutput)


@of_regression
def root_mean_squared_log_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The square root of each output's mean squared log error.

    Returns a float, or an array for "raw_values".

    >>> fm.root_mean_squared_log_error([0], [1])
    0.69314...
    """
    return over_outputs(mean_of(SQUARED_LOG, y_true, y_pred, sample_weight) ** 0.5, multioutput)


@of_regression
def median_absolute_error(
    y_true: Entries,
    y_pred: Entries,
    *,
    multioutput: Multioutput = "uniform_average",
    sample_weight: Entries | None = None,
) -> float | Array:
    """The median of |y - p|; the midpoint of two errors if the weight splits evenly between them.

    Returns a float, or an array for "raw_values".

    >>> fm.median_absolute_error([0, 0, 0, 0], [1, 2, 4, 100])
    3.0
    """
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    return over_outputs(quantile_of(rows, ABSOLUTE_ERRORS, 0.5), multioutput)


@of_regression
def max_error(y_true: Entries, y_pred: Entries) -> float:
    """The largest |y - p|.

    Returns a float.

    >>> fm.max_error([0, 0], [1, -7])
    7.0
    """
    return float(WORST.of(one_output(y_true, y_pred, None)).value)


@of_regression
def r2_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """1 - sum((y - p)²) / sum((y - mean(y))²). It is NaN for a single row.

    Returns a float, or an array for "raw_values".

    - `multioutput`: "uniform_average" for the mean over outputs, "variance_weighted" for the mean
      by their variances, "raw_values" for an array with a value each, or one weight per output.

    >>> fm.r2_score([1, 2, 3, 4], [1.5, 1.5, 3.5, 3.5])
    0.8
    """
    finite = options.flag("force_finite", force_finite)
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    truths = OF_TRUTHS.of(rows)
    squares = truths.squares
    score = over_outputs(explained(truths.squared_error, squares, finite), multioutput, squares)
    return score if has_two_rows(rows, "R²") else math.nan


@of_regression
def explained_variance_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """1 - var(y - p) / var(y): R² that forgives a constant offset.

    Returns a float, or an array for "raw_values".

    - `multioutput`: "uniform_average" for the mean over outputs, "variance_weighted" for the mean
      by their variances, "raw_values" for an array with a value each, or one weight per output.

    >>> fm.explained_variance_score([1, 2, 3], [11, 12, 13])
    1.0
    """
    finite = options.flag("force_finite", force_finite)
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    squares = OF_TRUTHS.of(rows).squares
    return over_outputs(
        explained(OF_ERRORS.of(rows).squares, squares, finite), multioutput, squares
    )
