"""Pinball loss, Tweedie deviances, and the D² scores that compare them with a constant guess."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from fastmetrics.backends import elementwise
from fastmetrics.backends.datatypes import Numeric, Step, Term
from fastmetrics.backends.elementwise import log, maximum, minimum, where
from fastmetrics.definitions.metric import Metric, Recipe, regression_metric
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.definitions.regression import (
    OF_TRUTHS,
    R2,
    SQUARED,
    TOO_FEW_ROWS,
    explained,
    has_constant_truths,
    unless_single_row,
)
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import FINITE, NOT_NEGATIVE, POSITIVE, Domain
from fastmetrics.statistics.coarse import declare_unbounded
from fastmetrics.statistics.moments import Spread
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


def tweedie_sum(power: float) -> Sum:
    return _tweedie_of(options.number("power", power, ends="()"))


@lru_cache(maxsize=64)
def _pinball_of(alpha: float) -> Sum:
    return Sum(Term(pinball, alpha))


def pinball_sum(alpha: float) -> Sum:
    return _pinball_of(options.number("alpha", alpha, 0, 1))


@parameterised("pinball")
def _pinball_metric(alpha: float = 0.5) -> Metric:
    return regression_metric("pinball", Recipe((pinball_sum(alpha),), mean))


@parameterised("tweedie", power=1.5)
def _tweedie_metric(power: float = 0) -> Metric:
    return regression_metric("tweedie", Recipe((tweedie_sum(power),), mean))


@lru_cache(maxsize=64)
def d2_tweedie(loss: Sum) -> Recipe:
    if loss is SQUARED:
        return R2
    power = loss.term.parameter
    potential = Term(_SIMPLER_POTENTIALS.get(power, power_potential), power)

    def finish(total: Total, potentials: Total, truths: Spread) -> Numeric:
        baseline = potentials.value - truths.weight * potential.of(truths.mean, None)
        baseline = np.where(truths.mean > 0, baseline, np.nan)
        score = explained(total.value, np.where(truths.squares > 0, baseline, 0.0))
        return unless_single_row(score, truths.n_rows, truths.weight)

    statistics = loss, Sum(potential, loss.domain), OF_TRUTHS
    return Recipe(statistics, finish, is_arbitrary=has_constant_truths)


@parameterised("d2_tweedie", power=1.5)
def _d2_tweedie_metric(power: float = 0) -> Metric:
    recipe = d2_tweedie(tweedie_sum(power))
    return regression_metric("d2_tweedie", recipe, True, undefined_when=TOO_FEW_ROWS)


@parameterised("d2_pinball", alpha=0.8)
def _d2_pinball_metric(alpha: float = 0.5) -> Metric:
    return _d2_pinball("d2_pinball", alpha)


def _d2_pinball(name: str, alpha: float) -> Metric:
    loss = pinball_sum(alpha)
    baseline = Term(pinball_baseline, loss.term.parameter)

    def finish(total: Total, swept: Swept, truths: Spread) -> Numeric:
        varies = (truths.squares > 0) & (0 < alpha < 1)
        score = explained(total.value, np.where(varies, swept.values[baseline], 0.0))
        return unless_single_row(score, truths.n_rows, truths.weight)

    statistics = loss, Tally(TRUTHS, (baseline,)), OF_TRUTHS
    recipe = Recipe(statistics, finish, is_arbitrary=has_constant_truths)
    return regression_metric(name, recipe, True, undefined_when=TOO_FEW_ROWS)


register(_d2_pinball("d2_absolute_error", 0.5))
register(regression_metric("poisson_deviance", Recipe((tweedie_sum(1),), mean)))
register(regression_metric("gamma_deviance", Recipe((tweedie_sum(2),), mean)))
