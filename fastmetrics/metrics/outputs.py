"""What the regression functions share: reading one output or several, and averaging them."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Numeric
from fastmetrics.backends.threads import SMALLEST_CHUNK
from fastmetrics.definitions.regression import TOO_FEW_ROWS
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import NOT_NEGATIVE
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import value_rows
from fastmetrics.statistics.sums import Sum


def one_output(y_true: Any, y_pred: Any, sample_weight: Any) -> Rows:
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    if rows.y.ndim > 1:
        raise ValueError(f"this metric takes one output, but y_true has {rows.y.shape[1]}")
    return rows


def mean_of(statistic: Sum, y_true: Any, y_pred: Any, sample_weight: Any) -> Numeric:
    """The weighted mean of a term, per output."""
    rows = value_rows(y_true, y_pred, as_weights(sample_weight))
    is_one_block = sample_weight is None and rows.p.size < SMALLEST_CHUNK
    value, weight = statistic.build(rows) if is_one_block else statistic.of(rows)
    return value / weight


def over_outputs(values: Numeric, multioutput: Any, variances: Numeric = None) -> Any:
    """Apply `multioutput`. "variance_weighted" is on offer where `variances` are given."""
    if multioutput == "uniform_average" if isinstance(multioutput, str) else multioutput is None:
        return float(values) if isinstance(values, float) else float(np.mean(values))
    values = np.atleast_1d(values)
    if isinstance(multioutput, str):
        more = () if variances is None else ("variance_weighted",)
        options.one_of("multioutput", multioutput, ("raw_values", "uniform_average", *more))
        if multioutput == "raw_values":
            return values
        weights = np.atleast_1d(variances) if np.any(variances) else np.ones(len(values))
    else:
        weights = as_vector(multioutput, "multioutput")
        NOT_NEGATIVE.check(weights, "multioutput")
        if len(values) == 1 or len(weights) != len(values) or not weights.any():
            raise ValueError(
                "multioutput must hold one weight, not all zero, for each of several outputs; "
                f"it has {len(weights)} for {len(values)}"
            )
    with np.errstate(invalid="ignore"):
        return float((values * weights).sum() / weights.sum(dtype=float))


def has_two_rows(rows: Rows, name: str) -> bool:
    if len(rows) < 2:
        warn_undefined(f"{name} is undefined, as {TOO_FEW_ROWS}; it is NaN")
    return len(rows) >= 2
