"""Metrics by name."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.spellings import our_spelling
from fastmetrics.errors import InputError, arg, invalid_parameter
from fastmetrics.spellings import pickled_by_public_name

Factory: TypeAlias = Callable[..., Metric]


class HasMetric(Protocol):
    """Stands for a metric, as `Costs` do."""

    def as_metric(self) -> Metric: ...


MetricLike: TypeAlias = str | Metric | HasMetric | Callable[..., Any]
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]

_factories: dict[str, Factory] = {}
_examples: dict[str, dict[str, Any]] = {}
_aliases: dict[str, str] = {}


def register(record: Metric) -> Metric:
    """Add a metric that has no parameters."""
    _factories[record.name], _examples[record.name] = lambda: record, {}
    return record


def parameterised(name: str, **example: Any) -> Callable[[Factory], Factory]:
    """Add a function from parameters to a metric. `example` gives those that have no default."""

    def add(factory: Factory) -> Factory:
        _factories[name], _examples[name] = factory, example
        return factory

    return add


def alias(name: str, of: str) -> None:
    _aliases[name] = of


def _unknown(name: str) -> InputError:
    ours = our_spelling(name, {*_factories, *_aliases})
    remedy = f"did you mean {ours!r}?" if ours else f"{arg('list_metrics()')} shows them all"
    if ours and name.startswith("neg_"):
        remedy += " Each metric knows which way is better, so none is negated"
    return InputError(f"unknown metric {name!r}", remedy)


def familiar(name: str) -> Metric | None:
    """The metric that another library calls `name`, if we have it.

    Parameters that have no default get example values, which then stand in its name.
    """
    ours = our_spelling(name, {*_factories, *_aliases})
    if ours is None:
        return None
    try:
        return metric(ours)
    except ValueError:
        return metric(ours, **_examples[ours])


def _parsed(call: str) -> tuple[str, dict[str, Any]]:
    try:
        tree: Any = ast.parse(call.strip(), mode="eval").body
        if not tree.args:
            return tree.func.id, {x.arg: ast.literal_eval(x.value) for x in tree.keywords}
    except (SyntaxError, ValueError, AttributeError):
        pass
    raise ValueError(f"cannot read the metric {call!r}; write it like 'fbeta(beta=2)'")


@pickled_by_public_name
def metric(name: str, **parameters: float | str | None) -> Metric:
    """Returns a built-in `Metric`.

    - `name`: One that `list_metrics` shows. It may spell its parameters, as in "fbeta(beta=2)".
      "ndcg@10" is short for "ndcg(k=10)".
    - `parameters`: The metric's parameters, as keywords.

    >>> fm.metric("fbeta", beta=2).name
    'fbeta(beta=2)'
    >>> fm.metric("fbeta(beta=2)").greater_is_better
    True
    """
    if not isinstance(name, str):
        raise invalid_parameter("a metric", name, "a name, a Metric, Costs or a function")
    if cut := re.fullmatch(r"(\w+)@(\d+)", name):
        name, parameters = cut[1], {"k": int(cut[2])} | parameters
    if "(" in name:
        name, spelled = _parsed(name)
        parameters = spelled | parameters
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in sorted(parameters.items())}
    for key, value in plain.items():
        if not isinstance(value, int | float | str | None):
            raise invalid_parameter(key, value, "a single number or word")
    return _made(_aliases.get(name, name), **plain)


@lru_cache(maxsize=1024, typed=True)
def _made(name: str, /, **parameters: Any) -> Metric:
    if name not in _factories:
        raise _unknown(name)
    signature = inspect.signature(_factories[name])
    try:
        signature.bind(**parameters)
    except TypeError:
        if not signature.parameters:
            raise ValueError(f"the metric {name} takes no parameters") from None
        hint = f", as in {_spelled(name, _examples[name])!r}" if _examples[name] else ""
        raise ValueError(
            f"the metric {name} takes {', '.join(signature.parameters)}{hint}"
        ) from None
    full_name = _spelled(name, parameters)
    return replace(_factories[name](**parameters), name=full_name, origin=(metric, (full_name,)))


def _spelled(name: str, parameters: dict[str, Any]) -> str:
    # Infinity is spelled as a literal that reads back as itself.
    parts = (f"{key}={'1e999' if v == np.inf else repr(v)}" for key, v in parameters.items())
    return f"{name}({', '.join(parts)})" if parameters else name


_by_name = lru_cache(maxsize=1024)(metric)


def as_metric(given: MetricLike) -> Metric:
    if type(given) is str:
        return _by_name(given)
    if isinstance(given, Metric):
        return given
    if hasattr(given, "as_metric"):
        return given.as_metric()
    if callable(given):
        from fastmetrics.definitions.functions import function_metric

        return function_metric(given)
    return metric(given)


def named(metrics: Metrics) -> dict[str, Metric]:
    """From display name to metric."""
    if type(metrics) is not list and isinstance(metrics, Mapping):
        found = {name: as_metric(given) for name, given in metrics.items()}
    else:
        found, sources = {}, dict[str, Any]()
        single = isinstance(metrics, str) or not hasattr(metrics, "__iter__")
        for given in [metrics] if single else metrics:  # type: ignore[union-attr]
            record = as_metric(given)  # type: ignore[arg-type]
            name = given if isinstance(given, str) else record.name
            earlier = found.setdefault(name, record)
            if sources.setdefault(name, given) is not given and earlier is not record:
                raise ValueError(f"two metrics are named {name!r}; pass a dict to name them")
    if not found:
        raise ValueError("metrics is empty; name at least one")
    return found


def examples() -> list[Metric]:
    """Every built-in metric, with example values for the parameters that need one."""
    return [metric(name, **example) for name, example in _examples.items()]


def parameters_of(name: str) -> list[str]:
    return list(inspect.signature(_factories[name.partition("(")[0]]).parameters)
