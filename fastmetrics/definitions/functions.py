"""Any function of (y, p) as a metric. It has no state to merge, so it needs all the rows."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import LANES, Array, Numeric
from fastmetrics.definitions import registry
from fastmetrics.definitions.custom import ByValue
from fastmetrics.definitions.metric import UNBOUNDED, Filled, Metric, Recipe
from fastmetrics.errors import InputError, UndefinedMetricWarning, arg
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.groups import members_of
from fastmetrics.inputs.options import takes
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Statistic, View

# How a function says that some rows lack a class, once it has worked on others.
_UNDEFINED = (ValueError, ZeroDivisionError)
# Their functions are known to mean what our metrics of the same names do.
_FAMILIAR_MODULES = ("fastmetrics.metrics", "sklearn.metrics")


class Returned(NamedTuple):
    value: Numeric
    is_stand_in: Numeric  # as the function itself warned


@dataclass(frozen=True, eq=False)
class FunctionCall(Statistic):
    function: Callable[..., Any]
    name: str
    pos_label: Any = None
    view: View = "as_given"
    state_type = Returned
    needs_rows = True

    @property
    def key(self) -> str:
        return f"function:{self.name}"

    def _call(self, rows: Rows) -> float:
        # Copies, since a function that sorts or scales in place would spoil the other metrics.
        keywords = {} if rows.w is None else {"sample_weight": rows.w.copy()}
        if self.pos_label is not None:
            keywords["pos_label"] = self.pos_label
        value = self.function(rows.y.copy(), rows.p.copy(), **keywords)
        if not isinstance(value, Real) and np.shape(value) not in ((), (1,)):
            raise TypeError(f"{self.name} must return one number, not {np.size(value):,} values")
        return float(np.ravel(value)[0] if np.ndim(value) else value)

    def _calls(self, parts: Any) -> Returned:
        values, are_stand_ins = [], []
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")  # all that is undefined gets one warning, from us
            for rows in parts:
                try:
                    values.append(np.nan if rows is None else self._call(rows))
                except _UNDEFINED:
                    values.append(np.nan)
                # By name, as ours and scikit-learn's are two classes.
                kinds = {x.category.__name__ for x in heard}
                are_stand_ins.append(UndefinedMetricWarning.__name__ in kinds)
                heard.clear()
        return Returned(np.array(values), np.array(are_stand_ins))

    def _check(self, rows: Rows) -> None:
        if rows.w is not None and not takes(self.function, "sample_weight"):
            raise InputError(f"{self.name} must accept sample_weight= to be used with weights")
        for values, name in zip((rows.y, rows.p), rows.names, strict=True):
            if values.dtype.kind == "f":
                FINITE.check(values, name)

    def build(self, rows: Rows) -> Returned:
        self._check(rows)
        if rows.groups is None:
            return Returned(np.float64(self._call(rows)), np.False_)  # its own warnings are heard
        returned = self._calls(map(rows.take, members_of(rows.groups, rows.n_groups)))
        if np.isnan(returned.value).all():
            self._call(rows)  # if it fails on all the rows too, its error is the one to see
        return returned

    def resampler(self, rows: Rows, unit: Array | None) -> Callable[[Array], Returned]:
        self._check(rows)
        members = [np.arange(len(rows))]
        if rows.groups is not None:
            members = members_of(rows.groups, rows.n_groups)

        def resampled(counts: Array) -> Returned:
            times = counts if unit is None else counts[unit]
            drawn = (some.repeat(times[some, k]) for k in range(LANES) for some in members)
            return self._calls(rows.take(x) if len(x) else None for x in drawn)

        return resampled


def _finish(returned: Returned) -> Filled:
    return Filled(returned.value, np.isnan(returned.value) | returned.is_stand_in)


def function_metric(
    function: Callable[..., Any], pos_label: Any = None, view: View = "as_given"
) -> Metric:
    name = getattr(function, "__name__", "custom")
    recipe = Recipe((FunctionCall(function, name, pos_label, view),), _finish)
    return Metric(
        name,
        "function",
        None,  # type: ignore[arg-type]
        UNBOUNDED,
        vector=recipe,
        matrix=recipe,
        table=recipe,
        undefined_when="the function warned of it, gave NaN or raised an error",
        origin=(function_metric, (ByValue(function), pos_label, view)),
    )


def _twin_of(function: Any) -> Metric | None:
    """Our metric of classes that one of scikit-learn's functions computes."""
    if not (getattr(function, "__module__", None) or "").startswith(_FAMILIAR_MODULES):
        return None
    twin = registry.familiar(getattr(function, "__name__", ""))
    return None if twin is None or twin.kind == "regression" else twin


def with_class_options(metric: Metric, pos_label: Any, has_threshold: bool = False) -> Metric:
    """For a call with a threshold or a positive class, which a function would otherwise ignore.

    One of scikit-learn's gives way to our metric of that name or, if it is a `partial`, gets the
    positive class as True. Any other gets `pos_label`, if it has that parameter and it is not set.
    """
    if metric.kind != "function":
        return metric
    function = function_of(metric)
    if (twin := _twin_of(function)) and not twin.name.endswith(")"):
        return twin
    if isinstance(function, partial) and not function.keywords.keys() & {"pos_label", "labels"}:
        twin = _twin_of(function.func)
        if twin and twin.kind == "labels" and has_threshold:
            return function_metric(function, view="labels")
        if twin and twin.needs_scores and twin.vector and pos_label is not None:
            return function_metric(function, view="binary")
    with suppress(TypeError, ValueError):  # written in C
        has_parameter = "pos_label" in inspect.signature(function).parameters
        if has_parameter and "pos_label" not in getattr(function, "keywords", ()):
            return function_metric(function, pos_label)
    return metric


# Pairs of truths with good and with bad predictions: as labels, probabilities and quantities.
_Y = np.array([0, 1, 1, 0, 1, 0, 0, 1])
_SAME = np.arange(8) > 0
_TRIALS = (
    (_Y, np.where(_SAME, _Y, 1 - _Y), np.where(_SAME, 1 - _Y, _Y)),
    (_Y, 0.1 + 0.8 * _Y, 0.9 - 0.8 * _Y),
    (1.0 + np.arange(8), 1.1 + np.arange(8), 12.0 - np.arange(8)),
)


def function_of(metric: Metric) -> Callable[..., Any]:
    (call,) = metric.recipe("vector").statistics
    assert isinstance(call, FunctionCall)
    return call.function


def is_greater_better(metric: Metric) -> bool:
    """A function does not declare its direction, so it is tried on good and bad predictions."""
    metric = metric.of_rows or metric
    if metric.is_signed:
        raise InputError(
            f"{metric.name} is best at 0, so neither a higher nor a lower one is better",
            "choose by an error such as mae or wape",
        )
    if metric.kind != "function":
        return metric.greater_is_better
    call = FunctionCall(function_of(metric), metric.name)
    directions = set()
    for y, *predictions in _TRIALS:
        try:
            good, bad = call._calls(Rows(y, p, None) for p in predictions).value
        except Exception:  # it takes other kinds of values
            continue
        if abs(good - bad) > 0:
            directions.add(bool(good > bad))
    if len(directions) != 1:
        raise InputError(
            f"cannot tell whether a greater {metric.name} is better",
            f"declare it with {arg('greater_is_better=')} in row_metric or count_metric",
        )
    return directions.pop()
