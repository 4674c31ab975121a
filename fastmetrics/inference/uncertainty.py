"""From one model's merged statistics to each metric's interval in every group."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import Form, Recipe
from fastmetrics.engine.finishing import Finished
from fastmetrics.engine.plan import Plan
from fastmetrics.inference.dependence import dependence_of, spread_of
from fastmetrics.inference.formulas import Limits, wider
from fastmetrics.inference.methods.base import (
    INDEPENDENT,
    NO_INTERVAL,
    TOO_FEW,
    UNDEFINED,
    ByEntry,
    Dependence,
    Method,
    Summaries,
)
from fastmetrics.inference.methods.counts import OfCounts, OfCountsInBlocks
from fastmetrics.inference.moments import Pieces
from fastmetrics.inference.units import UnitKind, UnitMap, group_of_entries, rounds_of, unit_map
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.estimates import Estimates
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.powers import Weights, WeightSums
from fastmetrics.statistics.ragged import InBlocks
from fastmetrics.statistics.tally import Columns, Swept


class Uncertainty:
    """One metric of one model in every group: its value, and its interval at any level."""

    value: Array
    standard_error: Array  # NaN where there is no interval
    bounds: tuple[float, float]
    name: Any
    is_undefined: Any = False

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
        method = np.empty(low.shape, object)
        method[...] = self.name
        method[has_none], method[has_none & self.is_undefined] = TOO_FEW, UNDEFINED
        return Estimates(self.value, low, high, self.standard_error, method=method)


class Difference:
    """Some contrasts that share a method. This one is of a cell with itself."""

    name: Any = ""
    error: Numeric = 0.0
    ratio_error: Numeric = 0.0
    exact_pvalue: Numeric = np.nan  # where it need not be read off the interval

    def reaches(self, z: float) -> tuple[Numeric, Numeric]:
        """How far below and above the difference its limits lie."""
        return 0.0, 0.0

    def ratio_limits(self, z: float) -> tuple[Numeric, Numeric]:
        return 1.0, 1.0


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

    @property
    def inflation(self) -> Array:
        """How many rows are worth one independent row."""
        each = (x.inflation for x in self._dependences)
        return reduce(np.maximum, each, np.ones(len(self.value)))

    def _limits(self, z: float) -> Limits:
        return wider(*(self.method.limits(z, x) for x in self._dependences or [INDEPENDENT]))


def _with_group_axis(summary: Any) -> Any:
    if isinstance(summary, Swept):
        values = {term: np.asarray(x)[None] for term, x in summary.values.items()}
        return Swept(
            np.asarray(summary.positives)[None], np.asarray(summary.negatives)[None], values
        )
    if summary is None or isinstance(summary, Columns):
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


class UnitStatistics(NamedTuple):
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
        by_unit: Mapping[UnitKind, Callable[[], Finished]],
        maps: dict[UnitKind, list[UnitMap]],
    ) -> None:
        """`by_unit` is called only if needed. All models share `maps`, and the first fills it."""
        self.finished, self._by_unit, self._maps = finished, by_unit, maps

    @cached_property
    def entries(self) -> list[UnitStatistics]:
        found, maps = [], self._maps
        for kind in sorted(self._by_unit):
            kept = self._by_unit[kind]()
            maps[kind] = maps.get(kind) or _maps(kind, kept, self.finished)
            found.append(UnitStatistics(kind, kept, maps[kind]))
        return found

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

    def is_undefined(self, name: str) -> Array:
        """Where a convention stands in for the whole value, and not just for one class's."""
        (value, undefined), metric = self.finished.values[name], self.finished.plan.metrics[name]
        has_one_column = self.finished.partial.shape.form in ("vector", "pair")
        is_whole = metric.binary or (has_one_column and metric.kind != "labels")
        return np.atleast_1d(undefined if is_whole else np.isnan(value))

    def method(self, name: str, kind: type[Method]) -> Method:
        given = self.summaries(name, kind)
        is_sparse = kind is OfCounts and isinstance(given.own[0], InBlocks)
        with np.errstate(all="ignore"):
            return (OfCountsInBlocks if is_sparse else kind)(given)

    def _by_entry(self, method: Method, kept: Finished, inputs: Inputs | None) -> ByEntry:
        recipe = method.given.recipe
        groups = None if inputs is None else kept.plan.groups_of(inputs)
        statistics = () if method.needs_rows else recipe.statistics
        places = [kept.layout.place_of(x) for x in statistics]
        return ByEntry(
            self._weights(recipe, kept).weight,
            [self._of(x, self.finished.partial.states) for x in statistics],
            [kept.partial.states[place] for place in places],
            [kept.summaries[place] for place in places],
            None if groups is None else groups.codes,
        )

    def uncertainty(self, name: str, method: Method, inputs: Inputs | None = None) -> ByFormula:
        with np.errstate(all="ignore"):
            return self._allowing_for_units(name, method, inputs if method.needs_rows else None)

    def _allowing_for_units(self, name: str, method: Method, inputs: Inputs | None) -> ByFormula:
        """With both clusters and time, each end of the interval is the wider of the two."""
        n_groups, undefined = len(method.value), self.is_undefined(name)
        of_rows = np.where(method.given.weights.are_enough & ~undefined, method.error, np.nan)
        errors, dependences, all_pieces = [], [], []
        for kind, kept, maps in self.entries if method.name is not NO_INTERVAL else ():
            entries, sums = self._by_entry(method, kept, inputs), np.zeros((6, n_groups))
            basis = method.basis(entries)
            for turn, units in enumerate(maps):
                pieces, weight = (
                    method.pieces(entries, units, turn),
                    units.sums(basis[units.entries]),
                )
                sums[:4] += np.array(spread_of(pieces, units, n_groups))
                sums[4:] += [np.bincount(units.group, x, n_groups) for x in (weight, weight**2)]
            spread = Pieces(*sums[:4])
            error = np.where(spread.count > 1, np.sqrt(np.maximum(spread.second, 0)), np.nan)
            errors.append(error if kind == "cluster" else np.where(error >= 0, error, of_rows))
            dependences.append(dependence_of(method, spread, sums[4] ** 2 / sums[5]))
            all_pieces.append(UnitPieces(units, pieces))
        found = ByFormula(
            method,
            np.max(errors, axis=0) + 0 * of_rows if errors else of_rows,
            dependences,
            all_pieces,
        )
        found.is_undefined = undefined
        return found
