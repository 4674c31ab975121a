"""Limits on a threshold: reading them, and saying why none meets them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.decisions.thresholds.criteria import Goal
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.definitions.registry import named
from fastmetrics.errors import InputError, invalid_parameter
from fastmetrics.inputs import options


def read_limits(at_least: Any, at_most: Any) -> list[tuple[str, Metric, float, int]]:
    """Each limit's name, metric, bound and sign. A second metric of one name is numbered."""
    found: list[tuple[str, Metric, float, int]] = []
    sources: dict[str, Any] = {}
    for argument, given, sign in (("at_least", at_least, 1), ("at_most", at_most, -1)):
        if not isinstance(given, Mapping | None):
            raise invalid_parameter(argument, given, "a dict such as {'precision': 0.9}")
        for key, bound in (given or {}).items():
            name, metric = named([key]).popitem()
            if sources.setdefault(name, key) != key:
                name = f"{name} {len(found) + 1}"
            found.append((name, metric, options.number(argument, bound, ends="()"), sign))
    return found


def unmet(goal: Goal, values: Sequence[Filled]) -> InputError:
    """Why no threshold can be chosen, from each limit's values at every threshold."""
    limits = goal.limits
    holds = [limit.holds(x) for limit, x in zip(limits, values, strict=True)]
    if not limits or np.all(holds, axis=0).any():
        return InputError(
            f"{goal.objective.name} is undefined at every threshold allowed", "is a class absent?"
        )
    nearest = []
    for k, (limit, (value, undefined)) in enumerate(zip(limits, values, strict=True)):
        with_others = np.all([~undefined, *holds[:k], *holds[k + 1 :]], axis=0)
        reachable = value[with_others if with_others.any() else ~undefined]
        if len(reachable) and (with_others.any() or not holds[k].any()):
            best = limit.sign * (limit.sign * reachable).max()
            condition = " within the other limits" * (with_others.any() and len(limits) > 1)
            nearest.append(f"the nearest reachable {limit.criterion.name}{condition} is {best:.6g}")
    return InputError(f"no threshold has {' and '.join(map(str, limits))}", "; ".join(nearest))
