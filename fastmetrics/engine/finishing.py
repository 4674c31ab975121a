"""From each model's whole partial to `Results`. Every way of running a plan ends here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import undefined_queries_in
from fastmetrics.engine.windows import windowed
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs.record import names_of_models
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.statistics.coarse import bounded_summary

_BOUND_MARGIN = 1e-12  # covers rounding


class Whole(NamedTuple):
    """All of one model's rows."""

    model: Any
    partial: Partial
    # The summaries of tallies that were swept on disk or on a cluster, by place in the layout.
    swept: Mapping[int, Any] | None = None


def _stacked(outcomes: list[Mapping[str, Filled]], name: str) -> Any:
    return np.array([x[name].value for x in outcomes]).reshape(len(outcomes), -1)


def _bounds(plan: Plan, lows: list[Any], highs: list[Any]) -> dict[str, Estimates]:
    bounds = {}
    for name, metric in plan.metrics.items():
        low, high = _stacked(lows, name), _stacked(highs, name)
        least = 1.0 if metric.range[1] == 1 else 0.0  # a score near 0 is a difference from 1
        margin = _BOUND_MARGIN * np.maximum(np.maximum(abs(low), abs(high)), least)
        with np.errstate(over="ignore", invalid="ignore"):
            bounds[name] = Estimates(low, *np.clip([low - margin, high + margin], *metric.range))
    return bounds


def results_of(plan: Plan, wholes: Iterable[Whole], is_binned: bool = False) -> Results:
    """Models share their rows, and so their groups. Binned tallies also give bounds."""
    outcomes: dict[Any, Mapping[str, Filled]] = {}
    lows, highs, unwindowed = [], [], []
    for model, partial, swept in wholes:
        unwindowed += [partial] if plan.options.query else []
        partial = windowed(plan, partial)
        if is_binned:
            tallies = plan.tallies(partial).items()
            three = {k: bounded_summary(x, partial.states[k]) for k, x in tallies}
            swept, low, high = ({k: x[side] for k, x in three.items()} for side in range(3))
            lows.append(plan.finish(partial, low))
            highs.append(plan.finish(partial, high))
        outcomes[model] = plan.finish(partial, swept)
    each = list(outcomes.values())
    causes = undefined_queries_in(plan, unwindowed), plan.undefined_message(each)
    if any(causes):
        warn_undefined("; ".join(filter(None, causes)))
    cells = {name: Estimates(_stacked(each, name)) for name in plan.metrics}
    bounds = _bounds(plan, lows, highs) if is_binned else None
    return Results(cells, partial.n_rows, names_of_models(outcomes), partial.keys, bounds)
