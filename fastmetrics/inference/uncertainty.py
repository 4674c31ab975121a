"""From one model's merged statistics to each metric's interval in every group."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Form, Recipe
from fastmetrics.engine.finishing import Finished
from fastmetrics.engine.plan import Plan
from fastmetrics.inference import dependence
from fastmetrics.inference.formulas import Limits, wider
from fastmetrics.inference.methods.base import (
    INDEPENDENT,
    NO_INTERVAL,
    TOO_FEW,
    Dependence,
    Method,
    Summaries,
)
from fastmetrics.inference.methods.counts import OfCounts, OfCountsInBlocks
from fastmetrics.inference.methods.ranks import OfAuc
from fastmetrics.inference.units import UnitKind, UnitMap, group_of_entries, rounds_of, unit_map
from fastmetrics.results.estimates import Estimates
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.placements import PLACEMENTS
from fastmetrics.statistics.powers import Weights, WeightSums
from fastmetrics.statistics.ragged import InBlocks
from fastmetrics.statistics.tally import Columns, Swept


class Uncertainty:
    """One metric of one model in every group: its value, and its interval at any level."""

    value: Array
    standard_error: Array  # NaN where there is no interval
    bounds: tuple[float, float]
    name: Any

    def _limits(self, z: float) -> Limits:
        raise NotImplementedError

    def limits(self, z: float) -> Limits:
        with np.errstate(all="ignore"):
            low, high = self._limits(z)
        is_known = np.isfinite(self.standard_error + self.value)
        low, high = (np.where(is_known, x, np.nan).clip(*self.bounds) for x in (low, high))
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def estimates(self, z: float) -> Estimates:
        low, high = self.limits(z)
        has_none = np.isnan(low) & (self.name is not NO_INTERVAL)
        method = np.where(has_none, TOO_FEW, np.asarray(self.name, object))
        return Estimates(self.value, low, high, self.standard_error, method=method)


class UnitPieces(NamedTuple):
    """The squares of `values` add up to each group's variance."""

    units: UnitMap
    values: Array


class ByFormula(Uncertainty):
    def __init__(
        self, method: Method, error: Array, dependences: list[Dependence], pieces: list[UnitPieces]
    ) -> None:
        self.method, self._dependences, self.pieces = method, dependences, pieces
        self.value, self.standard_error = method.value, error
        self.bounds, self.name = method.given.metric.range, method.name

    def _limits(self, z: float) -> Limits:
        return wider(*(self.method.limits(z, x) for x in self._dependences or [INDEPENDENT]))


def _with_group_axis(summary: Any) -> Any:
    if isinstance(summary, Swept):
        values = {term: np.asarray(x)[None] for term, x in summary.values.items()}
        return Swept(
            np.asarray(summary.positives)[None], np.asarray(summary.negatives)[None], values
        )
    if isinstance(summary, Columns):
        return summary
    fields = summary._asdict().items()
    return type(summary)(*(x if name == "classes" else np.asarray(x)[None] for name, x in fields))


def weights_for(recipe: Recipe, plain: Plan, form: Form) -> Weights:
    """All metrics share the rows' weights, but each leaves out queries of its own."""
    first = recipe.statistics[0] if plain.options.query else plain.layout(form).statistics[0]
    return Weights(first.view, first.ungrouped_view)


def _weights_in(finished: Finished, statistic: Weights) -> WeightSums:
    sums = finished.summaries[finished.layout.place_of(statistic)]
    sums = _with_group_axis(sums) if finished.partial.keys is None else sums
    return sums.with_plain_rows(finished.partial.n_rows - sums.n_given)


class Entries(NamedTuple):
    """One model's statistics by entry, and the units of each round of windows."""

    kind: UnitKind
    finished: Finished
    maps: list[UnitMap]


def _maps(kind: UnitKind, by_entry: Finished, whole: Finished) -> list[UnitMap]:
    keys, n_rows = by_entry.partial.keys, by_entry.partial.n_rows
    assert keys is not None
    n_group_keys, n_groups = len(whole.partial.keys or ()), whole.partial.n_groups
    group, own = group_of_entries(keys, n_group_keys), keys.only(slice(n_group_keys, None))
    if group[-1] + 1 != n_groups:
        raise ValueError(f"the statistics by {kind} do not match the groups")
    if not whole.plan.options.query:
        shared = next(x for x in by_entry.layout.statistics if isinstance(x, Weights))
        n_rows = _weights_in(by_entry, shared).n_counted
    return [unit_map(kind, own, n_rows, x, n_groups) for x in rounds_of(group, whole.windows)]


class ModelStatistics:
    """All that is kept of one model's rows: by group, and by entry for each kind of unit."""

    def __init__(
        self,
        finished: Finished,
        by_unit: Mapping[UnitKind, Finished],
        maps: dict[UnitKind, list[UnitMap]],
    ) -> None:
        """`maps` is shared by all the models, and filled by the first."""
        self.finished, self.entries = finished, []
        for kind in sorted(by_unit):
            maps[kind] = maps.get(kind) or _maps(kind, by_unit[kind], finished)
            self.entries.append(Entries(kind, by_unit[kind], maps[kind]))

    def _weights(self, recipe: Recipe, kept: Finished) -> WeightSums:
        plain = self.finished.plan.plain  # type: ignore[attr-defined]
        return _weights_in(kept, weights_for(recipe, plain, kept.partial.shape.form))

    def weights(self, name: str) -> WeightSums:
        return self._weights(self.finished.layout.recipes[name][0], self.finished)

    def _of(self, statistic: Statistic, kept: Any) -> Any:
        one = kept[self.finished.layout.place_of(statistic)]
        return _with_group_axis(one) if self.finished.partial.keys is None else one

    def summaries(self, name: str, kind: type[Method]) -> Summaries:
        recipe, kept = self.finished.layout.recipes[name][0], self.finished.summaries
        own, extra = (
            [self._of(x, kept) for x in some]
            for some in (recipe.statistics, kind.statistics(recipe))
        )
        return Summaries(self.finished.plan.metrics[name], recipe, own, extra, self.weights(name))

    def uncertainty(self, name: str, kind: type[Method]) -> ByFormula:
        given = self.summaries(name, kind)
        is_sparse = kind is OfCounts and isinstance(given.own[0], InBlocks)
        with np.errstate(all="ignore"):
            return self.allowing_for_units((OfCountsInBlocks if is_sparse else kind)(given))

    def allowing_for_units(
        self, method: Method, influence_by_entry: Callable[[Entries], Array] | None = None
    ) -> ByFormula:
        """With both clusters and time, each end of the interval is the wider of the two."""
        n_groups, weights = len(method.value), method.given.weights
        of_rows = np.where(weights.n_counted > 1, method.error, np.nan)
        errors, dependences, all_pieces = [], [], []
        for entries in self.entries if method.name is not NO_INTERVAL else ():
            spread, shares = np.zeros((2, 4, n_groups))
            by_entry = self._weights(method.given.recipe, entries.finished).weight
            for turn, units in enumerate(entries.maps):
                weight = by_entry[units.entries]
                if influence_by_entry is None:
                    pieces = self._pieces(method, entries, turn)
                else:
                    sums = units.sums(influence_by_entry(entries)[units.entries])
                    pieces = dependence.centred(sums, units, n_groups, 0.5)
                share = units.sums(weight) / weights.weight[units.group]
                spread += dependence.spread_of(pieces, units, n_groups)
                shares += dependence.spread_of(share, units, n_groups)
            found = dependence.Pieces(*spread)
            error = np.where(found.count > 1, np.sqrt(np.maximum(found.second, 0)), np.nan)
            errors.append(
                error if entries.kind == "cluster" else np.where(error >= 0, error, of_rows)
            )
            dependences.append(dependence.dependence_of(method, found, dependence.Pieces(*shares)))
            all_pieces.append(UnitPieces(units, pieces))
        error = np.max(errors, axis=0) + 0 * of_rows if errors else of_rows
        return ByFormula(method, error, dependences, all_pieces)

    def _pieces(self, method: Method, entries: Entries, turn: int) -> Array:
        statistics, kept = method.given.recipe.statistics, entries.finished
        layout, units = kept.layout, entries.maps[turn]
        if isinstance(method, OfAuc):
            swept = kept.summaries[layout.place_of(statistics[0])]
            weights, placed = (
                np.column_stack([units.sums(x[units.entries]) for x in pair])
                for pair in (swept[:2], [swept.values[term][turn] for term in PLACEMENTS])
            )
            return method.of_units(weights, placed, units.group)
        wholes = [self._of(x, self.finished.partial.states) for x in statistics]
        parts = [kept.partial.states[layout.place_of(x)] for x in statistics]
        return dependence.jackknife_pieces(method, wholes, parts, units)
