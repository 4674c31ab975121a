"""From each model's whole partial to `Results`. Every way of running a plan ends here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.layout import Layout
from fastmetrics.engine.partials import ByUnit, Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import undefined_queries_in
from fastmetrics.engine.windows import windowed
from fastmetrics.errors import warn_undefined
from fastmetrics.inputs.record import names_of_models
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.statistics.coarse import bounded_summary
from fastmetrics.statistics.tally import Columns

_BOUND_MARGIN = 1e-12  # covers rounding


class Whole(NamedTuple):
    """All the rows of one track, which is usually a model."""

    track: Any
    partial: Partial
    # The summaries of tallies that were swept on disk or on a cluster, by place in the layout.
    swept: Mapping[int, Any] | None = None


class Finished(NamedTuple):
    """A track's summaries and values. Its partial is by window, and may lack its tallied rows."""

    track: Any
    plan: Plan
    partial: Partial
    summaries: list[Any]
    values: dict[str, Filled]
    windows: Array | None
    bounds: list[dict[str, Filled]] | None  # the lowest and highest values that bins allow

    @property
    def layout(self) -> Layout:
        return self.plan.layout(self.partial.shape.form)


def _without_rows(state: Columns) -> Columns:
    return Columns((), *state[1:])


def finished(plan: Plan, whole: Whole, is_binned: bool = False) -> Finished:
    track, partial, swept = whole
    windows, bounds = plan.windows_of(partial), None
    partial = partial if windows is None else windowed(plan, partial, windows)
    if is_binned and not isinstance(track, ByUnit):
        tallies = plan.tallies(partial).items()
        three = {k: bounded_summary(x, partial.states[k]) for k, x in tallies}
        swept, *ends = ({k: x[side] for k, x in three.items()} for side in range(3))
        bounds = [plan.finish(partial, end) for end in ends]
    summaries = plan.summarise(partial, swept)
    values = plan.layout(partial.shape.form).finish(summaries)
    if plan.has_tallies and track is not None:  # a lone model's rows make way for no other's
        partial = partial.with_tallies(_without_rows)
    return Finished(track, plan, partial, summaries, values, windows, bounds)


def _stacked(outcomes: Sequence[dict[str, Filled]], name: str) -> Any:
    if len(outcomes) == 1:
        return np.array(outcomes[0][name].value, ndmin=2)
    return np.array([x[name].value for x in outcomes]).reshape(len(outcomes), -1)


def _bare(plan: Plan, outcomes: Sequence[dict[str, Filled]]) -> dict[str, Estimates]:
    return {name: Estimates(_stacked(outcomes, name)) for name in plan.metrics}


def _bounds(plan: Plan, models: Iterable[Finished]) -> dict[str, Estimates]:
    bounds, (lows, highs) = {}, zip(*(x.bounds or () for x in models), strict=True)
    for name, metric in plan.metrics.items():
        low, high = _stacked(lows, name), _stacked(highs, name)
        least = 1.0 if metric.range[1] == 1 else 0.0  # a score near 0 is a difference from 1
        margin = _BOUND_MARGIN * np.maximum(np.maximum(abs(low), abs(high)), least)
        with np.errstate(over="ignore", invalid="ignore"):
            bounds[name] = Estimates(low, *np.clip([low - margin, high + margin], *metric.range))
    return bounds


def results_of(plan: Plan, wholes: Iterable[Whole], is_binned: bool = False) -> Results:
    """Models share their rows, and so their groups. Binned tallies also give bounds."""
    tracks, models, of_queries = [], {}, []
    for whole in wholes:
        tracks.append(track := finished(plan.of_track(whole.track), whole, is_binned))
        if type(whole.track) is not ByUnit:
            models[whole.track] = track
            if plan.options.query:
                of_queries.append(whole.partial)
    each, partial = [x.values for x in models.values()], tracks[0].partial
    cells, lacking = plan.intervals(tracks) or (_bare(plan, each), "")
    causes = undefined_queries_in(plan, of_queries), plan.undefined_message(each), lacking
    if any(causes):
        warn_undefined("; ".join(filter(None, causes)))
    bounds = _bounds(plan, models.values()) if is_binned else None
    return Results(cells, partial.n_rows, names_of_models(models), partial.keys, bounds)
