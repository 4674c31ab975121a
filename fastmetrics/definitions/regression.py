"""Regression errors, R² and explained variance."""

from __future__ import annotations

import sys

import numpy as np

from fastmetrics.backends.elementwise import log1p, maximum
from fastmetrics.backends.records import Numeric, Term
from fastmetrics.definitions.metric import Recipe, regression_metric
from fastmetrics.definitions.registry import register
from fastmetrics.inputs.domains import ABOVE_MINUS_ONE, Domain
from fastmetrics.statistics.moments import Moments, Spread
from fastmetrics.statistics.quantiles import quantile, quantile_terms
from fastmetrics.statistics.sums import Sum, Total, largest, mean
from fastmetrics.statistics.tally import ABSOLUTE_ERRORS, Tally


def squared_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return (y - p) ** 2


def absolute_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    return abs(y - p)


def relative_error(y: Numeric, p: Numeric, floor: float) -> Numeric:
    return abs(y - p) / maximum(abs(y), floor)


def squared_log_error(y: Numeric, p: Numeric, _: float) -> Numeric:
    difference = log1p(y) - log1p(p)
    return difference * difference


SQUARED = Sum(Term(squared_error))
ABSOLUTE = Sum(Term(absolute_error))
RELATIVE = Sum(Term(relative_error, sys.float_info.epsilon))
SQUARED_LOG = Sum(Term(squared_log_error), Domain(ABOVE_MINUS_ONE, ABOVE_MINUS_ONE))
WORST = Sum(Term(absolute_error, reduce="max"))
MIDDLE = Tally(ABSOLUTE_ERRORS, quantile_terms(0.5))
OF_TRUTHS, OF_ERRORS = Moments(), Moments(of_errors=True)


def _root_mean(total: Total) -> Numeric:
    return mean(total) ** 0.5


TOO_FEW_ROWS = "there are fewer than two rows"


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


def _explained_variance(truths: Spread, errors: Spread) -> Numeric:
    return explained(errors.squares, truths.squares)


register(regression_metric("mse", Recipe((SQUARED,), mean)))
register(regression_metric("rmse", Recipe((SQUARED,), _root_mean)))
register(regression_metric("mae", Recipe((ABSOLUTE,), mean)))
register(regression_metric("mape", Recipe((RELATIVE,), mean)))
register(regression_metric("medae", Recipe((MIDDLE,), lambda swept: quantile(swept, 0.5))))
register(regression_metric("msle", Recipe((SQUARED_LOG,), mean)))
register(regression_metric("rmsle", Recipe((SQUARED_LOG,), _root_mean)))
register(regression_metric("max_error", Recipe((WORST,), largest)))
register(regression_metric("r2", Recipe((OF_TRUTHS,), r2), True, undefined_when=TOO_FEW_ROWS))
register(
    regression_metric(
        "explained_variance", Recipe((OF_TRUTHS, OF_ERRORS), _explained_variance), True
    )
)
