"""Telling which of scikit-learn's estimators are plain ridge or least squares."""

from __future__ import annotations

import math
import sys
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

# Settings that leave the predictions as they are, with the values that scikit-learn accepts.
_HARMLESS = {
    "copy_X": lambda x: isinstance(x, bool),
    "with_mean": lambda x: isinstance(x, bool),  # the intercept does the centring
    "n_jobs": lambda x: type(x) is int,
    "max_iter": lambda x: type(x) is int and x > 0,
    "random_state": lambda x: type(x) is int and 0 <= x < 2**32,
    "solver": lambda x: x == "cholesky",
    "alpha": lambda x: isinstance(x, Real) and 0 <= float(x) < math.inf,
    "steps": lambda x: True,  # read apart
}


class RidgeModel(NamedTuple):
    alpha: float
    has_scaler: bool
    flattens: bool  # its predictions of a single column are a vector


@cache
def _usual_settings(module: str, name: str) -> dict[str, Any]:
    kind = getattr(sys.modules[f"sklearn.{module}"], name)
    return vars(kind([]) if name == "Pipeline" else kind())


def _is_plain(estimator: Any, module: str, name: str) -> bool:
    """Whether this is that very class, with no setting or attribute that we do not allow for."""
    kind = getattr(sys.modules.get(f"sklearn.{module}"), name, None)
    if type(estimator) is not kind:
        return False
    usual = _usual_settings(module, name)
    return vars(estimator).keys() == usual.keys() and all(
        (type(value) is type(usual[key]) and value == usual[key])
        or (key in _HARMLESS and _HARMLESS[key](value))
        for key, value in vars(estimator).items()
    )


def as_ridge(estimator: Any) -> RidgeModel | None:
    """What an unfitted estimator computes, if that has a closed form."""
    before: list[Any] = []
    if _is_plain(estimator, "pipeline", "Pipeline") and estimator.steps:
        *before, estimator = (step for _, step in estimator.steps)
    if not all(_is_plain(step, "preprocessing", "StandardScaler") for step in before):
        return None
    if _is_plain(estimator, "linear_model", "Ridge"):
        return RidgeModel(float(estimator.alpha), bool(before), True)
    is_least_squares = _is_plain(estimator, "linear_model", "LinearRegression")
    return RidgeModel(0.0, bool(before), False) if is_least_squares else None
