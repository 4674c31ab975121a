"""Users' own metrics."""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastmetrics.backends import backend_for, uses_kernels
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.definitions.counts import from_formula
from fastmetrics.definitions.metric import UNBOUNDED, Fingerprint, Metric, Recipe, regression_metric
from fastmetrics.errors import BadValueError, invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.rows import Rows
from fastmetrics.spellings import pickled_by_public_name
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.sums import Sum, Total, largest, mean

# Compiled code freezes what it reads from outside, so that must be a value or a module of maths.
_CONSTANT = (int, float, str, types.NoneType, np.number, np.ufunc, types.BuiltinFunctionType)
_MATHS = (np, math)

# Made-up inputs of many sizes. A function's values on them tell it from another of the same name,
# in any process and Python version, and show which way is better.
_SIZES = np.array([0.003, 0.25, 1.0, 7.0, 300.0, 2e4, 1e9])
_PROBE_ROWS = np.repeat([0.0, *_SIZES], len(_SIZES)), np.tile(_SIZES, len(_SIZES) + 1)
# TP, FP, FN and TN of a good classifier and a bad one, at three sizes.
_PROBE_CELLS = tuple(np.outer([1, 100, 1e6], [37.0, 3, 7, 53, 13, 41, 31, 15]).reshape(6, 4).T)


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


def _names_in(code: types.CodeType) -> list[str]:
    inner = (x for x in code.co_consts if isinstance(x, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _outside_values(function: Any) -> tuple[Any, ...]:
    """The globals, captured values and defaults that a function reads."""
    scope = function.__globals__
    read = [scope[name] for name in _names_in(function.__code__) if name in scope]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    return (*read, *captured, *(function.__defaults__ or ()))


def _is_constant(value: Any) -> bool:
    return isinstance(value, _CONSTANT) or any(value is module for module in _MATHS)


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
        # A user's function may round differently once compiled, so only the size decides.
        function, is_large = self.term.function, uses_kernels(rows.p.size)
        if is_large and rows.groups is None and isinstance(function, types.FunctionType):
            chosen, outside = backend_for(rows.p.size), _outside_values(function)
            if all(map(_is_constant, outside)) and (
                compiled := _compiled(function, outside, chosen.as_term)
            ):
                term = self.term._replace(function=compiled)
                value, weight, in_domain = chosen.reduce_term(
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


def _probed(function: Callable[..., Any], arguments: Sequence[Array]) -> Array:
    try:
        with np.errstate(all="ignore"):
            return on_arrays(function, *(x.copy() for x in arguments))
    except Exception:  # it takes only some values; real rows will tell
        return np.full(len(arguments[0]), np.nan)


def _direction(given: bool | None, if_good: Array, if_bad: Array, otherwise: bool) -> bool:
    """As given; or else as the function's values on good and bad predictions all agree."""
    if given is not None:
        return options.flag("greater_is_better", given)
    rises, falls = (if_good > if_bad).any(), (if_good < if_bad).any()
    return otherwise if rises == falls else bool(rises)


class ByValue:
    """Pickles as the function it holds, even a lambda."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __reduce__(self) -> Any:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


def _as_users(record: Metric, factory: Any, function: Any, probe: Array, **settings: Any) -> Metric:
    settings |= {"name": record.name, "greater_is_better": record.greater_is_better}
    origin = partial(factory, **settings), (ByValue(function),)
    described = ", ".join(f"{key}={value!r}" for key, value in sorted(settings.items()))
    fingerprint = Fingerprint(f"{factory.__name__}({described})", tuple(probe.tolist()))
    return replace(record, origin=origin, fingerprint=fingerprint)


def _name_of(function: Any, name: str | None) -> str:
    if not callable(function):
        raise invalid_parameter("function", function, "callable")
    return str(name or getattr(function, "__name__", "custom").replace("<lambda>", "custom"))


@pickled_by_public_name
def row_metric(
    function: Callable[[Numeric, Numeric], Numeric],
    name: str | None = None,
    *,
    reduce: str = "mean",
    greater_is_better: bool | None = None,
) -> Metric:
    """Returns a `Metric` that reduces one value per row. It works wherever built-in ones do.

    - `function`: Gives a row's value from `(y, p)`. It is compiled if Numba can, and otherwise runs
      on NumPy arrays.
    - `name`: What results call it. By default, the function's name.
    - `reduce`: "mean" or "sum", which are weighted, or "max", which skips rows of zero weight.
    - `greater_is_better`: By default it is a loss, unless exact predictions raise it.

    >>> shortfall = fm.row_metric(lambda y, p: np.maximum(y - p, 0), "shortfall", reduce="max")
    >>> fm.evaluate([3, 5], [4, 3], [shortfall])["shortfall"]
    2.0
    """
    name = _name_of(function, name)
    options.one_of("reduce", reduce, ("mean", "sum", "max"))
    _refuse_unless_rowwise(function, name)
    statistic = _UsersSum(Term(function, 0.0, "max" if reduce == "max" else "sum"), name=name)
    finish = {"mean": mean, "sum": lambda total: total.value, "max": largest}[reduce]
    probe, exact = (_probed(function, (_PROBE_ROWS[0], p)) for p in _PROBE_ROWS[::-1])
    direction = _direction(greater_is_better, exact, probe, otherwise=False)
    record = regression_metric(name, Recipe((statistic,), finish), direction, range=UNBOUNDED)
    return _as_users(record, row_metric, function, probe, reduce=reduce)


@pickled_by_public_name
def count_metric(
    function: Callable[[Numeric, Numeric, Numeric, Numeric], Numeric],
    name: str | None = None,
    *,
    greater_is_better: bool | None = None,
    average: str = "binary",
) -> Metric:
    """Returns a `Metric` of the confusion matrix. It works wherever built-in ones do.

    - `function`: Gives the value from the weighted counts `(tp, fp, fn, tn)`. Where it divides zero
      by zero, the metric is undefined, and NaN.
    - `name`: What results call it. By default, the function's name.
    - `greater_is_better`: By default, the direction in which a good classifier moves it.
    - `average`: "binary" or, for several classes, "macro", "micro" or "weighted".

    >>> profit = fm.count_metric(lambda tp, fp, fn, tn: 90 * tp - 5 * fp, "profit")
    >>> fm.evaluate([1, 0, 1], [1, 1, 0], [profit])["profit"]
    85.0
    """
    name = _name_of(function, name)
    probe = _probed(function, _PROBE_CELLS)
    direction = _direction(greater_is_better, probe[::2], probe[1::2], otherwise=True)

    def formula(*cells: Numeric) -> Array:
        return on_arrays(function, *(np.array(cell, float) for cell in cells))

    record = from_formula(name, formula, average, direction, UNBOUNDED, convention=np.nan)
    return _as_users(record, count_metric, function, probe, average=average)
