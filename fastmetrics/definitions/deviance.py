"""Pinball loss, Tweedie deviances, and the D² scores that compare them with a constant guess."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends import elementwise
from fastmetrics.backends.elementwise import log, maximum, minimum, where
from fastmetrics.backends.records import Numeric, Step, Term
from fastmetrics.definitions.metric import Metric, Recipe, regression_metric
from fastmetrics.definitions.outputs import (
    TOO_FEW_ROWS,
    explained,
    has_two_rows,
    mean_of,
    one_output,
    over_outputs,
    unless_single_row,
)
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.definitions.regression import OF_TRUTHS, SQUARED, r2
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import FINITE, NOT_NEGATIVE, POSITIVE, Domain
from fastmetrics.inputs.rows import Rows, as_weights, value_rows
from fastmetrics.statistics.coarse import declare_unbounded
from fastmetrics.statistics.moments import Spread
from fastmetrics.statistics.quantiles import quantile_of
from fastmetrics.statistics.sums import Sum, Total, mean
from fastmetrics.statistics.tally import TRUTHS, Swept, Tally


def pinball(y: Numeric, p: Numeric, alpha: float) -> Numeric:
    return maximum(alpha * (y - p), (alpha - 1) * (y - p))


def poisson_deviance(y: Numeric, p: Numeric, _: float) -> Numeric:
    return 2 * (y * log(where(y > 0, y / p, 1.0)) - (y - p))


def gamma_deviance(y: Numeric, p: Numeric, _: float) -> Numeric:
    return 2 * ((y / p - 1) - log(y / p))


def root_deviance(y: Numeric, p: Numeric, _: float) -> Numeric:
    """Power 1.5, the usual choice for claims, needs only square roots."""
    gap = np.sqrt(y) - np.sqrt(p)
    return 4 * gap * gap / np.sqrt(p)


def inverse_gaussian_deviance(y: Numeric, p: Numeric, _: float) -> Numeric:
    """Power 3, in a form that does not cancel where p is near y."""
    relative = (y - p) / p
    return relative * (relative / y)


def tweedie_deviance(y: Numeric, p: Numeric, power: float) -> Numeric:
    of_y = where(y > 0, elementwise.power(where(y > 0, y, 1.0), 2 - power), 0.0)
    of_p = elementwise.power(p, 1 - power) * ((1 - power) * p - (2 - power) * y)
    return (of_y + of_p) * (2 / ((1 - power) * (2 - power)))


# A potential's mean, less its value at the mean, is the deviance of always predicting the mean.


def log_potential(y: Numeric, _: Numeric, power: float) -> Numeric:
    return 2 * where(power == 1, y, -1.0) * log(where(y > 0, y, 1.0))


def inverse_potential(y: Numeric, _: Numeric, power: float) -> Numeric:
    return 1 / y


def power_potential(y: Numeric, _: Numeric, power: float) -> Numeric:
    of_y = where(y > 0, elementwise.power(where(y > 0, y, 1.0), 2 - power), 0.0)
    return of_y * (2 / ((1 - power) * (2 - power)))


def pinball_baseline(s: Step, alpha: float) -> Numeric:
    """A step's part in the loss of always predicting the best constant, which itself cancels."""
    above = minimum(maximum((1 - alpha) * s.positives, s.tp0), s.tp1) - s.tp0
    return s.score * (alpha * above - (1 - alpha) * (s.tp1 - s.tp0 - above))


declare_unbounded(pinball_baseline)  # raising one value can lower it

_SIMPLER_DEVIANCES = {
    1.0: poisson_deviance,
    1.5: root_deviance,
    2.0: gamma_deviance,
    3.0: inverse_gaussian_deviance,
}
_SIMPLER_POTENTIALS = {1.0: log_potential, 2.0: log_potential, 3.0: inverse_potential}
_DOMAINS = {
    "any truth": Domain(FINITE, POSITIVE),
    "counts": Domain(NOT_NEGATIVE, POSITIVE),
    "amounts": Domain(POSITIVE, POSITIVE),
}


@lru_cache(maxsize=64)
def _tweedie_of(power: float) -> Sum:
    if 0 < power < 1:
        raise invalid_parameter("power", power, "at most 0 or at least 1")
    if power == 0:
        return SQUARED
    function = _SIMPLER_DEVIANCES.get(power, tweedie_deviance)
    domain = "any truth" if power < 0 else "counts" if power < 2 else "amounts"
    return Sum(Term(function, power), _DOMAINS[domain])


def _tweedie(power: float) -> Sum:
    return _tweedie_of(options.number("power", power, ends="()"))


def _pinball(alpha: float) -> Sum:
    return Sum(Term(pinball, options.number("alpha", alpha, 0, 1)))


@parameterised("pinball")
def _pinball_metric(alpha: float = 0.5) -> Metric:
    return regression_metric("pinball", Recipe((_pinball(alpha),), mean))


@parameterised("tweedie", power=1.5)
def _tweedie_metric(power: float = 0) -> Metric:
    return regression_metric("tweedie", Recipe((_tweedie(power),), mean))


@lru_cache(maxsize=64)
def _d2_tweedie(loss: Sum) -> Recipe:
    if loss is SQUARED:
        return Recipe((OF_TRUTHS,), r2)
    power = loss.term.parameter
    potential = Term(_SIMPLER_POTENTIALS.get(power, power_potential), power)

    def finish(total: Total, potentials: Total, truths: Spread) -> Numeric:
        baseline = potentials.value - truths.weight * potential.of(truths.mean, None)
        baseline = np.where(truths.mean > 0, baseline, np.nan)
        score = explained(total.value, np.where(truths.squares > 0, baseline, 0.0))
        return unless_single_row(score, truths.n_rows, truths.weight)

    return Recipe((loss, Sum(potential, loss.domain), OF_TRUTHS), finish)


@parameterised("d2_tweedie", power=1.5)
def _d2_tweedie_metric(power: float = 0) -> Metric:
    recipe = _d2_tweedie(_tweedie(power))
    return regression_metric("d2_tweedie", recipe, True, undefined_when=TOO_FEW_ROWS)


@parameterised("d2_pinball", alpha=0.8)
def _d2_pinball_metric(alpha: float = 0.5) -> Metric:
    return _d2_pinball("d2_pinball", alpha)


def _d2_pinball(name: str, alpha: float) -> Metric:
    loss = _pinball(alpha)
    baseline = Term(pinball_baseline, loss.term.parameter)

    def finish(total: Total, swept: Swept, truths: Spread) -> Numeric:
        varies = (truths.squares > 0) & (0 < alpha < 1)
        score = explained(total.value, np.where(varies, swept.values[baseline], 0.0))
        return unless_single_row(score, truths.n_rows, truths.weight)

    recipe = Recipe((loss, Tally(TRUTHS, (baseline,)), OF_TRUTHS), finish)
    return regression_metric(name, recipe, True, undefined_when=TOO_FEW_ROWS)


register(_d2_pinball("d2_absolute_error", 0.5))
register(regression_metric("poisson_deviance", Recipe((_tweedie(1),), mean)))
register(regression_metric("gamma_deviance", Recipe((_tweedie(2),), mean)))


def _loss_of_constant(statistic: Sum, rows: Rows, constant: Numeric) -> Numeric:
    return statistic.of(Rows(rows.y, np.broadcast_to(constant, rows.y.shape), rows.w)).value


def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of alpha (y - p) where p is too low, and (1 - alpha)(p - y) where it is too high.

    The `alpha` quantile minimises it.

    >>> fm.mean_pinball_loss([4, 4], [0, 4], alpha=0.75)
    1.5
    """
    return over_outputs(mean_of(_pinball(alpha), y_true, y_pred, sample_weight), multioutput)


def mean_tweedie_deviance(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    power: float = 0,
) -> float:
    """The mean deviance of a distribution whose variance grows as its mean to this `power`.

    Power 0 is the squared error. Any other needs p > 0; from 1 it needs y >= 0, and from 2, y > 0.

    >>> fm.mean_tweedie_deviance([0], [4], power=1.5)
    8.0
    """
    return float(mean(_tweedie(power).of(one_output(y_true, y_pred, sample_weight))))


def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean of 2 (y log(y / p) - y + p), for counts.

    >>> fm.mean_poisson_deviance([0, 2], [1, 2])
    1.0
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean of 2 (log(p / y) + y / p - 1), for positive amounts.

    >>> fm.mean_gamma_deviance([2], [1])
    0.61370...
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def d2_tweedie_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    power: float = 0,
) -> float:
    """1 - the Tweedie deviance / that of always predicting the mean. Power 0 is R².

    >>> fm.d2_tweedie_score([1, 4], [1, 2], power=1)
    0.1983...
    """
    recipe, rows = _d2_tweedie(_tweedie(power)), one_output(y_true, y_pred, sample_weight)
    score = float(recipe.apply(*(statistic.of(rows) for statistic in recipe.statistics)).value)
    if has_two_rows(rows, "D²") and math.isnan(score):
        raise ValueError(f"D² with power={power} needs y_true to have a positive mean")
    return score


def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """1 - the pinball loss / that of always predicting the `alpha` quantile.

    >>> fm.d2_pinball_score([1, 2, 3], [1, 3, 3])
    0.5
    """
    statistic, rows = _pinball(alpha), value_rows(y_true, y_pred, as_weights(sample_weight))
    loss = statistic.of(rows).value
    baseline = _loss_of_constant(statistic, rows, quantile_of(rows, TRUTHS, float(alpha)))
    score = over_outputs(explained(loss, baseline), multioutput)
    return score if has_two_rows(rows, "D²") else math.nan


def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """1 - the mean absolute error / that of always predicting the median.

    >>> fm.d2_absolute_error_score([1, 2, 3], [2, 2, 2])
    0.0
    """
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)
