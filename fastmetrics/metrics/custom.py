"""Users' own metrics."""

from __future__ import annotations

import hashlib
import types
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array, Numeric, Term
from fastmetrics.errors import BadValueError, invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.rows import Rows
from fastmetrics.metrics.counts import from_formula
from fastmetrics.metrics.record import UNBOUNDED, Metric, Recipe, regression_metric
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.sums import Sum, Total, largest, mean

_CONSTANT = (
    int,
    float,
    str,
    types.NoneType,
    np.number,
    types.ModuleType,
    np.ufunc,
    types.BuiltinFunctionType,
)


def on_arrays(function: Callable[..., Any], *arguments: Array) -> Array:
    """Call a function of numbers on arrays, a value at a time if it branches or uses `math`."""
    try:
        values = np.asarray(function(*arguments), np.float64)
    except (TypeError, ValueError):
        values = np.frompyfunc(lambda *x: function(*map(np.float64, x)), len(arguments), 1)(
            *arguments
        )
        values = np.asarray(values, np.float64)
    if values.shape != np.shape(arguments[0]):
        raise ValueError(
            f"a metric's function must give one value for each it gets, but gave shape "
            f"{values.shape} for {np.shape(arguments[0])}; leave sums and means to the metric"
        )
    return values


def _outside_values(function: Any) -> tuple[Any, ...]:
    """The globals, captured values and defaults that a function reads."""
    names = [name for name in function.__code__.co_names if name in function.__globals__]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    return (
        *(function.__globals__[name] for name in names),
        *captured,
        *(function.__defaults__ or ()),
    )


@lru_cache(maxsize=256)
def _compiled(function: Any, outside_values: tuple[Any, ...], compiler: Any) -> Any:
    """Compiled code freezes `outside_values`, so a change to one compiles again."""
    return compiler(function)


@dataclass(frozen=True)
class _UsersSum(Sum):
    name: str = ""

    @property
    def key(self) -> str:
        return f"user:{self.term.reduce}:{self.name}"

    def values(self, rows: Rows) -> Array:
        with np.errstate(all="ignore"):
            values = on_arrays(self.term.function, rows.y.astype(float), rows.p.astype(float))
        undefined = np.isnan(values) if rows.w is None else (np.isnan(values).T & (rows.w > 0)).T
        if undefined.any():
            raise BadValueError(self.name, rows.start + first_row(undefined), "is NaN")
        return values

    def build(self, rows: Rows) -> Total:
        function = self.term.function
        if rows.groups is None and isinstance(function, types.FunctionType):
            outside = _outside_values(function)
            if all(isinstance(value, _CONSTANT) for value in outside) and (
                compiled := _compiled(function, outside, backend().as_term)
            ):
                term = self.term._replace(function=compiled)
                value, weight, in_domain = backend().reduce_term(
                    term, rows.y, rows.p, rows.w, self.domain.limits
                )
                if in_domain and not np.isnan(value).any():
                    return Total(value, weight)
        return Statistic.build(self, rows)


def _refuse_unless_rowwise(function: Callable[..., Any], name: str) -> None:
    """Rows are read in blocks, so a value that depends on other rows would be silently wrong."""
    y, p = np.array([1.0, 0.0, 3.0, 1.0, 7.0]), np.array([0.25, 0.5, 4.0, 0.75, 2.0])
    with np.errstate(all="ignore"):
        try:
            whole = np.asarray(function(y.copy(), p.copy()), float)
            parts = np.hstack([function(y[:2], p[:2]), function(y[2:], p[2:])])
        except Exception:
            return  # it needs single numbers or other values; real rows will tell
    if whole.shape != y.shape or not np.allclose(whole, parts, equal_nan=True):
        raise ValueError(
            f"the function of {name} must give each row's value from that row alone; "
            "use reduce= for the mean, sum or max"
        )


def _fingerprint(function: Any) -> str:
    parts: Any = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, types.FunctionType):
        code = function.__code__
        values = (*code.co_consts, *_outside_values(function))
        parts = code.co_code, code.co_names, [x for x in values if isinstance(x, int | float)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _ByValue:
    """Pickles as the function it holds, even a lambda."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __reduce__(self) -> Any:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


def _remade(factory: Callable[..., Metric], function: Any, settings: dict[str, Any]) -> Metric:
    return factory(function, **settings)


def _as_users(record: Metric, factory: Any, function: Any, **settings: Any) -> Metric:
    settings |= {"name": record.name, "greater_is_better": record.greater_is_better}
    origin = _remade, (factory, _ByValue(function), settings)
    fingerprint = f"{factory.__name__}{sorted(settings.items())} {_fingerprint(function)}"
    return replace(record, origin=origin, fingerprint=fingerprint)


def _name_of(function: Any, name: str | None) -> str:
    if not callable(function):
        raise invalid_parameter("function", function, "callable")
    return str(name or getattr(function, "__name__", "custom").replace("<lambda>", "custom"))


def row_metric(
    function: Callable[[Numeric, Numeric], Numeric],
    name: str | None = None,
    *,
    reduce: str = "mean",
    greater_is_better: bool = False,
) -> Metric:
    """A metric from `function(y, p)`, the value of one row, reduced by "mean", "sum" or "max".

    Means and sums are weighted; a maximum skips rows of zero weight. The function is compiled if
    Numba can, and otherwise runs on NumPy arrays.

    >>> shortfall = fm.row_metric(lambda y, p: np.maximum(y - p, 0), "shortfall", reduce="max")
    >>> fm.evaluate([3, 5], [4, 3], [shortfall])["shortfall"]
    2.0
    """
    name = _name_of(function, name)
    options.one_of("reduce", reduce, ("mean", "sum", "max"))
    _refuse_unless_rowwise(function, name)
    statistic = _UsersSum(Term(function, 0.0, "max" if reduce == "max" else "sum"), name=name)
    finish = {"mean": mean, "sum": lambda total: total.value, "max": largest}[reduce]
    direction = options.flag("greater_is_better", greater_is_better)
    record = regression_metric(name, Recipe((statistic,), finish), direction, range=UNBOUNDED)
    return _as_users(record, row_metric, function, reduce=reduce)


def count_metric(
    function: Callable[[Numeric, Numeric, Numeric, Numeric], Numeric],
    name: str | None = None,
    *,
    greater_is_better: bool = True,
    average: str = "binary",
) -> Metric:
    """A metric from `function(tp, fp, fn, tn)`, which gets weighted counts.

    `average` is "binary" or, for several classes, "macro", "micro" or "weighted". Where the
    function divides zero by zero the metric is undefined, and NaN.

    >>> profit = fm.count_metric(lambda tp, fp, fn, tn: 90 * tp - 5 * fp, "profit")
    >>> fm.evaluate([1, 0, 1], [1, 1, 0], [profit])["profit"]
    85.0
    """
    name = _name_of(function, name)
    direction = options.flag("greater_is_better", greater_is_better)

    def formula(*cells: Numeric) -> Array:
        return on_arrays(function, *(np.array(cell, float) for cell in cells))

    record = from_formula(name, formula, average, direction, UNBOUNDED, convention=np.nan)
    return _as_users(record, count_metric, function, average=average)
