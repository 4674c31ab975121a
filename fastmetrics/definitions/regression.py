"""Regression errors, R² and explained variance."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Numeric, Term
from fastmetrics.backends.elementwise import log1p, maximum, where
from fastmetrics.definitions.metric import UNBOUNDED, Metric, Recipe, regression_metric
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import ABOVE_MINUS_ONE, Domain
from fastmetrics.statistics.moments import Moments, Spread
from fastmetrics.statistics.quantiles import quantile, quantile_terms
from fastmetrics.statistics.sums import Sum, Total, largest, mean
from fastmetrics.statistics.tally import ABSOLUTE_ERRORS, Tally

TOO_FEW_ROWS = "there are fewer than two rows, or than two truths that differ"


def squared_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return (y - p) ** 2


def absolute_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return abs(y - p)


def signed_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return p - y


def relative_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    """Infinite at a truth of 0, which carries through every sum and merge to the finisher."""
    return where(y == 0, np.inf, abs(y - p) / abs(y))


def floored_relative_error(y: Numeric, p: Numeric, floor: float) -> Numeric:
    return abs(y - p) / maximum(abs(y), floor)


def symmetric_relative_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return where(y == p, 0.0, 2 * (abs(y - p) / (abs(y) + abs(p))))


def absolute_truth(y: Numeric, p: Numeric, _: float) -> Numeric:
    return abs(y)


def prediction(y: Numeric, p: Numeric, _: float) -> Numeric:
    return p


def squared_log_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    difference = log1p(y) - log1p(p)
    return difference * difference


SQUARED = Sum(Term(squared_error))
ABSOLUTE = Sum(Term(absolute_error))
RELATIVE = Sum(Term(relative_error), saved_as="sum:values:relative_error:2.220446049250313e-16")
FLOORED_RELATIVE = Sum(Term(floored_relative_error, sys.float_info.epsilon))
SQUARED_LOG = Sum(Term(squared_log_error), Domain(ABOVE_MINUS_ONE, ABOVE_MINUS_ONE))
WORST = Sum(Term(absolute_error, reduce="max"))
MIDDLE = Tally(ABSOLUTE_ERRORS, quantile_terms(0.5))
OF_TRUTHS, OF_ERRORS = Moments(), Moments(of_errors=True)


def _root_mean(total: Total) -> Numeric:
    return mean(total) ** 0.5


def _mape(relative: Total) -> Numeric:
    return np.where(relative.value < np.inf, mean(relative), np.nan)


def _wape(errors: Total, truths: Total) -> Numeric:
    return np.where(truths.value > 0, errors.value / truths.value, np.nan)


def explained(loss: Numeric, baseline: Numeric, force_finite: bool = True) -> Numeric:
    """1 - loss / baseline. Against a baseline of zero, no loss scores 1 and any other 0."""
    if isinstance(baseline, float) and baseline > 0:
        return 1 - loss / baseline
    with np.errstate(all="ignore"):
        score = 1 - np.divide(loss, baseline)
    return np.where(baseline == 0, loss == 0, score) if force_finite else score


def unless_single_row(score: Numeric, n_rows: Numeric, weight: Numeric) -> Numeric:
    return np.where((n_rows < 2) | (weight == 0), np.nan, score)


def r2(truths: Spread) -> Numeric:
    score = explained(truths.squared_error, truths.squares)
    return unless_single_row(score, truths.n_rows, truths.weight)


def has_constant_truths(*summaries: Any) -> Numeric:
    """Then there is nothing to explain. The first `Spread` is that of the truths."""
    return next(x for x in summaries if isinstance(x, Spread)).squares == 0


R2 = Recipe((OF_TRUTHS,), r2, is_arbitrary=has_constant_truths)


def _explained_variance(truths: Spread, errors: Spread) -> Numeric:
    return explained(errors.squares, truths.squares)


register(regression_metric("mse", Recipe((SQUARED,), mean)))
register(regression_metric("rmse", Recipe((SQUARED,), _root_mean)))
register(regression_metric("mae", Recipe((ABSOLUTE,), mean)))
register(
    regression_metric(
        "mape",
        Recipe((RELATIVE,), _mape),
        undefined_when="a truth is 0 (wape and smape allow that)",
    )
)
register(
    regression_metric(
        "wape",
        Recipe((ABSOLUTE, Sum(Term(absolute_truth))), _wape),
        undefined_when="every truth is 0",
    )
)
register(
    regression_metric(
        "smape", Recipe((Sum(Term(symmetric_relative_error)),), mean), range=(0.0, 2.0)
    )
)
register(
    regression_metric(
        "bias", Recipe((Sum(Term(signed_error)),), mean), range=UNBOUNDED, is_signed=True
    )
)
register(
    regression_metric(
        "mean", Recipe((Sum(Term(prediction), view="predictions"),), mean), True, range=UNBOUNDED
    )
)
register(regression_metric("medae", Recipe((MIDDLE,), lambda swept: quantile(swept, 0.5))))
register(regression_metric("msle", Recipe((SQUARED_LOG,), mean)))
register(regression_metric("rmsle", Recipe((SQUARED_LOG,), _root_mean)))
register(regression_metric("max_error", Recipe((WORST,), largest)))
register(regression_metric("r2", R2, True, undefined_when=TOO_FEW_ROWS))
register(
    regression_metric(
        "explained_variance",
        Recipe((OF_TRUTHS, OF_ERRORS), _explained_variance, is_arbitrary=has_constant_truths),
        True,
        undefined_when="no two truths with weight differ",
    )
)


@parameterised("error_quantile")
def _error_quantile(q: float = 0.9) -> Metric:
    share = options.number("q", q, 0, 1)
    tally = Tally(ABSOLUTE_ERRORS, quantile_terms(share))
    return regression_metric("error_quantile", Recipe((tally,), lambda x: quantile(x, share)))
