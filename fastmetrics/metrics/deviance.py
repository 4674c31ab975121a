"""scikit-learn's pinball loss, Tweedie deviances and their D² scores."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.deviance import d2_tweedie, pinball_sum, tweedie_sum
from fastmetrics.definitions.regression import explained
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import value_rows
from fastmetrics.metrics.outputs import has_two_rows, mean_of, one_output, over_outputs
from fastmetrics.metrics.parameters import Entries, Multioutput, of_regression
from fastmetrics.statistics.quantiles import quantile_of
from fastmetrics.statistics.sums import Sum, mean
from fastmetrics.statistics.tally import TRUTHS


def _loss_of_constant(statistic: Sum, rows: Rows, constant: Numeric) -> Numeric:
    return statistic.of(Rows(rows.y, np.broadcast_to(constant, rows.y.shape), rows.w)).value


@of_regression
def mean_pinball_loss(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    alpha: float = 0.5,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """The mean of alpha (y - p) where p is too low, and (1 - alpha)(p - y) where it is too high.

    The `alpha` quantile minimises it. Returns a float, or an array for "raw_values".

    >>> fm.mean_pinball_loss([4, 4], [0, 4], alpha=0.75)
    1.5
    """
    return over_outputs(mean_of(pinball_sum(alpha), y_true, y_pred, sample_weight), multioutput)


@of_regression
def mean_tweedie_deviance(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    power: float = 0,
) -> float:
    """The mean deviance of a distribution whose variance grows as its mean to this `power`.

    Power 0 is the squared error. Any other needs p > 0; from 1 it needs y >= 0, and from 2, y > 0.
    Returns a float.

    >>> fm.mean_tweedie_deviance([0], [4], power=1.5)
    8.0
    """
    return float(mean(tweedie_sum(power).of(one_output(y_true, y_pred, sample_weight))))


@of_regression
def mean_poisson_deviance(
    y_true: Entries, y_pred: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The mean of 2 (y log(y / p) - y + p), for counts.

    Returns a float.

    >>> fm.mean_poisson_deviance([0, 2], [1, 2])
    1.0
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


@of_regression
def mean_gamma_deviance(
    y_true: Entries, y_pred: Entries, *, sample_weight: Entries | None = None
) -> float:
    """The mean of 2 (log(p / y) + y / p - 1), for positive amounts.

    Returns a float.

    >>> fm.mean_gamma_deviance([2], [1])
    0.61370...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


@of_regression
def d2_tweedie_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    power: float = 0,
) -> float:
    """1 - the Tweedie deviance / that of always predicting the mean. Power 0 is R².

    Returns a float.

    >>> fm.d2_tweedie_score([1, 4], [1, 2], power=1)
    0.1983...
    """
    recipe, rows = d2_tweedie(tweedie_sum(power)), one_output(y_true, y_pred, sample_weight)
    score = float(recipe.apply(*(statistic.of(rows) for statistic in recipe.statistics)).value)
    if has_two_rows(rows, "D²") and math.isnan(score):
        raise ValueError(f"D² with power={power} needs y_true to have a positive mean")
    return score


@of_regression
def d2_pinball_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    alpha: float = 0.5,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """1 - the pinball loss / that of always predicting the `alpha` quantile.

    Returns a float, or an array for "raw_values".

    >>> fm.d2_pinball_score([1, 2, 3], [1, 3, 3])
    0.5
    """
    statistic, rows = pinball_sum(alpha), value_rows(y_true, y_pred, as_weights(sample_weight))
    loss = statistic.of(rows).value
    baseline = _loss_of_constant(statistic, rows, quantile_of(rows, TRUTHS, float(alpha)))
    score = over_outputs(explained(loss, baseline), multioutput)
    return score if has_two_rows(rows, "D²") else math.nan


@of_regression
def d2_absolute_error_score(
    y_true: Entries,
    y_pred: Entries,
    *,
    sample_weight: Entries | None = None,
    multioutput: Multioutput = "uniform_average",
) -> float | Array:
    """1 - the mean absolute error / that of always predicting the median.

    Returns a float, or an array for "raw_values".

    >>> fm.d2_absolute_error_score([1, 2, 3], [2, 2, 2])
    0.0
    """
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)
