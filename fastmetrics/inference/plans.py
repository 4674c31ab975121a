"""Plans that also keep what intervals need, so that those merge as the values do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Beyond, Scored, Term
from fastmetrics.definitions.metric import Form, Recipe
from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.finishing import Finished
from fastmetrics.engine.layout import Layout, laid_out
from fastmetrics.engine.partials import ByUnit, Partial
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.inference.chooser import methods_for, refuse_needing_rows
from fastmetrics.inference.formulas import z_of
from fastmetrics.inference.methods.base import Unknowable
from fastmetrics.inference.thin_groups import without_intervals
from fastmetrics.inference.uncertainty import ModelStatistics, weights_for
from fastmetrics.inference.units import (
    UnitKind,
    entries_of,
    group_of_entries,
    kinds_of_units,
    rounds_of,
)
from fastmetrics.inputs import options
from fastmetrics.inputs.groups import Groups, crossed
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.estimates import Estimates
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.placements import PLACEMENTS, WEIGHTED_PLACEMENTS, placements_by_entry
from fastmetrics.statistics.tally import SCORES, Columns, Tally, class_weights, swept_of


def _with_more(recipes: Mapping[str, Recipe], more: Iterable[Statistic]) -> Layout:
    """The layout of `recipes` and of more statistics, which no metric finishes."""
    unnamed: Any = None
    layout = laid_out({**recipes, unnamed: Recipe(tuple(more), lambda *_: np.nan)})
    del layout.recipes[unnamed]
    return layout


class _Extended(Plan):
    """A plan with another layout."""

    def __init__(self, plain: Plan) -> None:
        super().__init__(tuple(plain.metrics.items()), plain.options)
        self.plain = plain
        self._extended: dict[Form, Layout] = {}

    def _laid_out(self, form: Form) -> Layout:
        raise NotImplementedError

    def _weights(self, form: Form) -> list[Statistic]:
        recipes = self.plain.layout(form).recipes.values()
        return [weights_for(recipe, self.plain, form) for recipe, _ in recipes]

    def layout(self, form: Form) -> Layout:
        if form not in self._extended:
            self._extended[form] = self._laid_out(form)
        return self._extended[form]


class IntervalPlan(_Extended):
    """Its values have intervals. Unless the rows are at hand, it refuses those that need them."""

    def __init__(self, plain: Plan, confidence_level: float, has_rows: bool = False) -> None:
        super().__init__(plain)
        self.confidence_level, self._z = confidence_level, z_of(confidence_level)
        self._has_rows = has_rows
        self._by_unit: dict[tuple[UnitKind, int], UnitPlan] = {}

    def __reduce__(self) -> Any:
        return with_intervals, (self.plain, self.confidence_level, self._has_rows)

    @property
    def settings(self) -> dict[str, Any]:
        return self.plain.settings | {"ci": True, "confidence_level": self.confidence_level}

    def with_options(self, metrics: Metrics | None = None, **changes: Any) -> IntervalPlan:
        plain = self.plain.with_options(metrics, **changes)
        return with_intervals(plain, self.confidence_level, self._has_rows)

    def _laid_out(self, form: Form) -> Layout:
        plain = self.plain.layout(form)
        if not self._has_rows:
            refuse_needing_rows(self, form)
        recipes = {name: recipe for name, (recipe, _) in plain.recipes.items()}
        methods = methods_for(self.plain, form).items()
        more = [x for name, method in methods if method for x in method.statistics(recipes[name])]
        return _with_more(recipes, [*plain.statistics, *more, *self._weights(form)])

    def tracks(self, inputs: Inputs) -> dict[Any, Any]:
        n_group_keys = len(inputs.keys) + (self.options.every is not None)
        kinds = kinds_of_units(inputs)
        by_unit = {ByUnit(x, kind, n_group_keys): x for x in inputs.models for kind in kinds}
        return super().tracks(inputs) | by_unit

    def of_track(self, track: Any) -> Plan:
        if not isinstance(track, ByUnit):
            return self
        key: Any = track.kind, track.n_group_keys
        if key not in self._by_unit:
            self._by_unit[key] = UnitPlan(self.plain, *key)
        return self._by_unit[key]

    def summarise(self, partial: Partial, ready: Mapping[int, Any] | None = None) -> list[Any]:
        """Rows without weights leave one tally empty, and it is not worth a sweep."""
        states = enumerate(partial.states)
        empty = (k for k, x in states if isinstance(x, Columns) and not x.n_rows)
        unused = {k: None for k in empty if self.tallies(partial)[k] == WEIGHTED_PLACEMENTS}
        return super().summarise(partial, {**unused, **(ready or {})})

    def intervals(self, tracks: Sequence[Finished]) -> tuple[dict[str, Estimates], str]:
        each = defaultdict(list)
        for statistics in statistics_by_model([x.track for x in tracks], tracks.__getitem__):
            finished = statistics.finished
            for name, method in methods_for(self.plain, finished.partial.shape.form).items():
                assert method is not None
                cell = statistics.uncertainty(name, statistics.method(name, method))
                each[name].append(_beyond_bins(cell.estimates(self._z), finished, name, self))
        cells = {name: Estimates.stack(parts) for name, parts in each.items()}
        return cells, without_intervals(cells, finished.partial.keys)


def statistics_by_model(
    tracks: Sequence[Any], finish: Callable[[int], Finished]
) -> list[ModelStatistics]:
    """`finish` gives the statistics of the track in some place."""
    by_unit: dict[Any, dict[Any, Any]] = defaultdict(dict)
    for place, track in enumerate(tracks):
        if isinstance(track, ByUnit):
            by_unit[track.model][track.kind] = lambda place=place: finish(place)
    maps: dict[Any, Any] = {}
    own = (x for x in enumerate(tracks) if not isinstance(x[1], ByUnit))
    return [ModelStatistics(finish(place), by_unit[track], maps) for place, track in own]


def _beyond_bins(found: Estimates, finished: Finished, name: str, plan: Plan) -> Estimates:
    """Where scores were binned, the interval also covers what the bins hide."""
    if finished.bounds is None:
        return found
    ends = zip((found.low, found.high), finished.bounds, strict=True)
    low, high = (end + (bound[name].value - found.value) for end, bound in ends)
    return replace(
        found, low=low.clip(*plan.metrics[name].range), high=high.clip(*plan.metrics[name].range)
    )


class UnitPlan(_Extended):
    """Keeps the metrics' own statistics for each group's share of each cluster or span of time."""

    def __init__(self, plain: Plan, kind: UnitKind, n_group_keys: int) -> None:
        super().__init__(plain)
        self._kind, self._n_group_keys = kind, n_group_keys

    def __reduce__(self) -> Any:
        return UnitPlan, (self.plain, self._kind, self._n_group_keys)

    def _laid_out(self, form: Form) -> Layout:
        plain = self.plain.layout(form)
        kept: list[Statistic] = []
        for name, method in methods_for(self.plain, form).items():
            if method is not None and method is not Unknowable and not method.needs_rows:
                kept += plain.recipes[name][0].statistics
        kept = [Tally(SCORES, PLACEMENTS) if isinstance(x, Tally) else x for x in kept]
        return _with_more({}, [*kept, *self._weights(form)])

    def groups_of(self, inputs: Inputs) -> Groups:
        groups = super().groups_of(inputs)
        name = f"entries by {self._kind} and {self.options.every}"
        return inputs.once(name, lambda: crossed(groups, entries_of(inputs, self._kind, groups)))

    def windows_of(self, partial: Partial) -> None:
        """Entries stay as they are, and only their units span a window."""

    def sweep_range(
        self,
        partial: Partial,
        terms: Sequence[Term],
        pieces: Sequence[Scored],
        above: Array,
        totals: Array,
    ) -> Any:
        """Each entry's rows are placed among those of its group, or of each of its windows."""
        assert partial.keys is not None
        group = group_of_entries(partial.keys, self._n_group_keys)
        keys = partial.keys.only(slice(self._n_group_keys)).take(np.diff(group, prepend=-1) > 0)
        rounds = rounds_of(group, self.plain.windows_of(partial._replace(keys=keys)))
        placed = [placements_by_entry(pieces, x, Beyond(above, totals)) for x in rounds]
        return [*totals.T, *np.transpose(placed, (2, 0, 1))]

    def summarise(self, partial: Partial, ready: Mapping[int, Any] | None = None) -> list[Any]:
        ready = dict(ready or {})
        for place in self.tallies(partial).keys() - ready.keys():
            (pieces,) = partial.states[place].pieces
            totals = class_weights(pieces, partial.n_groups)
            swept = self.sweep_range(partial, PLACEMENTS, pieces, 0 * totals, totals)
            ready[place] = swept_of(PLACEMENTS, [swept])
        return super().summarise(partial, ready)


_cached = lru_cache(maxsize=256)(IntervalPlan)


def with_intervals(plain: Plan, confidence_level: float, has_rows: bool = False) -> IntervalPlan:
    make = IntervalPlan if plain.columns or plain.needs_rows else _cached
    return make(plain, options.number("confidence_level", confidence_level, 0, 1, "()"), has_rows)


def plan_with(
    metrics: Metrics, ci: bool = False, confidence_level: float = 0.95, **settings: Any
) -> Plan:
    """As `plan_for`, and with `ci` a plan that gives intervals."""
    plain = plan_for(metrics, **settings)
    if ci is not False and options.flag("ci", ci):
        return with_intervals(plain, confidence_level)
    return plain
