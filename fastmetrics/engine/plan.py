"""A plan: the statistics that a set of metrics needs, each computed once, and how they finish."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from functools import partial as bound
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored, Term
from fastmetrics.backends.threads import SMALLEST_CHUNK, parallel_map
from fastmetrics.definitions.functions import with_class_options
from fastmetrics.definitions.metric import Filled, Form, Metric, Recipe
from fastmetrics.definitions.over_queries import UndefinedQueries, over_queries
from fastmetrics.definitions.probability import warn_unless_normalised
from fastmetrics.definitions.registry import Metrics, familiar, named
from fastmetrics.engine.layout import Layout, laid_out
from fastmetrics.engine.partials import Partial, Shape, kinds_of_keys
from fastmetrics.engine.query_reading import QueryReading
from fastmetrics.engine.reading import Reading
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.groups import Groups, united
from fastmetrics.inputs.labels import as_label_list, column_of_class
from fastmetrics.inputs.periods import checked_lengths, first_of_windows
from fastmetrics.inputs.record import Inputs, names_of_models
from fastmetrics.inputs.rows import NO_WEIGHT, Rows
from fastmetrics.inputs.task import Choices
from fastmetrics.statistics.base import Regrouping, State, Statistic, combined
from fastmetrics.statistics.tally import Tally, sweep_with


class Options(NamedTuple):
    """A call's settings beside its metrics. Accumulators must agree on them, and save them."""

    threshold: Any = None  # a number, or a (model, number) pair for each model
    pos_label: Any = None
    labels: tuple[Any, ...] | None = None
    every: Any = None
    window: Any = None
    query: bool = False  # whether each metric is its mean over queries


def _states_of(jobs: Sequence[tuple[Statistic, Rows]], cut: slice | None = None) -> list[State]:
    """Of all the rows, or of one block. Statistics that share a view share its reading."""
    blocks: dict[Rows, Rows] = {}
    states = []
    for statistic, rows in jobs:
        if rows not in blocks:
            blocks[rows] = rows.block(cut) if cut else rows.whole()
        is_later = cut and statistic.is_built_whole(rows)
        states.append(None if is_later else statistic.build(blocks[rows]))
    return states


class Plan:
    """Metrics with the options for reading their inputs. Get one from `plan_for`."""

    def __init__(self, metrics: tuple[tuple[str, Metric], ...], options: Options) -> None:
        self.metrics, self.options = dict(metrics), options
        if options.query:
            self.metrics = {name: over_queries(name, metric) for name, metric in metrics}
        records = self.metrics.values()
        recipes = [x for m in records for x in (m.vector, m.matrix, m.table) if x is not None]
        statistics = [s for recipe in recipes for s in recipe.statistics]
        self.needs_rows = any(s.needs_rows for s in statistics)
        self.has_tallies = any(isinstance(s, Tally) for s in statistics)
        self.ignores_classes = all(metric.ignores_classes for metric in records)
        self.columns = {key: x for metric in records for key, x in metric.columns.items()}
        self._needs_scores = any(metric.needs_scores for metric in records)
        views = {s.view for s in statistics} - {"as_given"}
        self.choices = Choices(
            options.threshold,
            options.pos_label,
            options.labels,
            only_numbers=bool(views) and views <= {"values", "predictions"},
            scores=options.threshold is not None or self._needs_scores,
            binary=any(metric.binary for metric in records),
            ordered=any(x.kind == "labels" and x.matrix not in (None, x.vector) for x in records),
            numbers_columns=any(metric.numbers_columns for metric in records),
        )
        self._layouts: dict[Form, Layout] = {}

    def __reduce__(self) -> Any:
        return _plan, (tuple(self.metrics.items()), self.options)

    @property
    def settings(self) -> dict[str, Any]:
        """What makes this plan again, beside its metrics."""
        return self.options._asdict()

    def with_options(self, metrics: Metrics | None = None, **changes: Any) -> Plan:
        return plan_for(metrics or self.metrics, **self.options._asdict() | changes)

    def tracks(self, inputs: Inputs) -> dict[Any, Any]:
        """The name of each partial to keep, and its model. A model's own has the model's name."""
        return {model: model for model in inputs.models}

    def of_track(self, track: Any) -> Plan:
        """The plan that builds, merges and sweeps that partial."""
        return self

    def intervals(self, tracks: Sequence[Any]) -> tuple[dict[str, Any], str] | None:
        """If it has any: each metric's estimates from finished tracks, and what to warn of."""
        return None

    def with_columns(self, inputs: Inputs) -> Inputs:
        """The record with the columns that the metrics bring, such as costs per row."""
        return inputs.changed(extras=self.columns | inputs.extras) if self.columns else inputs

    def refuse_without_rows(self, because: str, remedy: str) -> None:
        for name, metric in self.metrics.items():
            if metric.kind == "function":
                ours = familiar(metric.name)
                by_name = f"if it is our {ours.name!r}, give that name; or else " if ours else ""
                raise InputError(
                    f"the function {name} needs all the rows at once, but {because}",
                    f"{by_name}{remedy}, or write it with row_metric or count_metric",
                )

    def choices_for(self, model: Any, models: Collection[Any]) -> Choices:
        """With that model's own threshold."""
        if not isinstance(self.options.threshold, tuple):
            return self.choices
        thresholds = dict(self.options.threshold)
        if thresholds.keys() != set(models):
            raise InputError(
                f"{arg('threshold')} names {listed(list(thresholds))}, but must name each model: "
                + (listed(list(models)) if names_of_models(models) else "here is only one, unnamed")
            )
        own = thresholds[model]
        return self.choices._replace(threshold=own, scores=own is not None or self._needs_scores)

    def layout(self, form: Form) -> Layout:
        if form not in self._layouts:
            layout = laid_out({k: self._recipe(m, form) for k, m in self.metrics.items()})
            if self.options.query:
                layout = layout._replace(statistics=(*layout.statistics, UndefinedQueries()))
            self._layouts[form] = layout
        return self._layouts[form]

    def _recipe(self, metric: Metric, form: Form) -> Recipe:
        # With `labels`, predicted classes are read as positions, just as the highest columns are.
        has_positions = form == "vector" and metric.kind == "labels" and self.options.labels
        return metric.matrix if has_positions and metric.matrix else metric.recipe(form)

    def read(self, inputs: Inputs, model: Any = None) -> Reading:
        if inputs.has_row_per_query:
            return QueryReading(inputs, model)
        reading = Reading(self.choices_for(model, inputs.models), inputs, model)
        if reading.form in ("pair", "matrix") and any(
            metric.kind == "probabilities" and metric.recipe(reading.form) is not metric.vector
            for metric in self.metrics.values()
        ):
            warn_unless_normalised(reading.view("columns"))
        return reading

    def groups_of(self, inputs: Inputs) -> Groups | None:
        """The groups that partials are kept by."""
        every = self.options.every
        return inputs.groups if every is None else inputs.by_period(every)

    def partial(self, inputs: Inputs, model: Any) -> Partial:
        """Its tallies may view the inputs."""
        return self.build(self.read(inputs, model), self.groups_of(inputs))

    def build(self, reading: Reading, groups: Groups | None = None) -> Partial:
        """Read the rows once: every statistic takes its turn at a block while that is in cache."""
        jobs, views = [], {}
        for statistic in self.layout(reading.form).statistics:
            view = statistic.ungrouped_view if groups is None else statistic.view
            if view not in views:
                views[view] = reading.view(view, groups)
            jobs.append((statistic, views[view]))
        is_long = reading.n_rows * reading.width >= SMALLEST_CHUNK
        if is_long and len(cuts := min((rows.cuts() for rows in views.values()), key=len)) > 1:
            parts = zip(*parallel_map(bound(_states_of, jobs), cuts), strict=True)
            states = [
                s.build(rows.block()) if s.is_built_whole(rows) else s.merge(part)
                for (s, rows), part in zip(jobs, parts, strict=True)
            ]
        else:
            states = _states_of(jobs)
        shape = Shape(
            reading.form,
            reading.width,
            () if groups is None else kinds_of_keys(groups.keys, reading.inputs.keys),
            reading.truth.categories is not None,
            reading.column_classes,
            reading.binary_classes,
            reading.classes_found,
            self.options.every and getattr(reading.inputs.times, "zone", None),
        )
        w = reading.inputs.w
        has_weight = w is None or bool(w[0] or w.any())
        if groups is None:
            return Partial(shape, None, reading.n_rows, has_weight, tuple(states))
        # The groups are kept beside their counts, so that no others can take their id.
        _, n_rows = reading.inputs.once(id(groups), lambda: (groups, groups.count_rows()))
        return Partial(shape, groups.keys, n_rows, has_weight, tuple(states))

    def merge(self, partials: Sequence[Partial]) -> Partial:
        if len(partials) == 1:
            return partials[0]
        shape, keys, regrouping = partials[0].shape, None, None
        for partial in partials[1:]:
            shape = shape.joined(partial.shape, self.options.pos_label)
        if shape.key_kinds:
            keys, targets = united([x.keys for x in partials if x.keys is not None])
            regrouping = Regrouping(targets, keys.n_groups)
        _, _, n_rows, has_weight, states = zip(*partials, strict=True)
        statistics = self.layout(shape.form).statistics
        merged = (
            statistic.merge(parts, regrouping)
            for statistic, parts in zip(statistics, zip(*states, strict=True), strict=True)
        )
        return Partial(shape, keys, combined(n_rows, regrouping), any(has_weight), tuple(merged))

    def check_complete(self, partial: Partial) -> None:
        """Refuse what a batch may lack, for data that is known to be whole."""
        if not partial.has_weight:
            raise InputError(NO_WEIGHT)
        shape = partial.shape
        are_named = self.choices.labels is not None or self.choices.numbers_columns
        if shape.column_classes is not None and not are_named:
            found = as_label_list(sorted(shape.classes_found))
            column_of_class(found, shape.n_columns, None, "y_pred")

    def summarise(self, partial: Partial, ready: Mapping[int, Any] | None = None) -> list[Any]:
        """`ready` has summaries made elsewhere, by place in the layout."""
        ready = ready or {}
        return [
            ready[place] if place in ready else statistic.summarise(partial.states[place])
            for place, statistic in enumerate(self.layout(partial.shape.form).statistics)
        ]

    def finish(self, partial: Partial, ready: Mapping[int, Any] | None = None) -> dict[str, Filled]:
        """Each metric's value."""
        return self.layout(partial.shape.form).finish(self.summarise(partial, ready))

    def finish_for_averaging(self, partial: Partial) -> dict[str, Filled]:
        """For groups that are splits or queries; see `Recipe.for_averaging`."""
        return self.layout(partial.shape.form).for_averaging().finish(self.summarise(partial))

    def windows_of(self, partial: Partial) -> Array | None:
        """The first group of each group's window, or None if there are no windows."""
        if self.options.window is None or partial.keys is None:
            return None
        return first_of_windows(partial.keys, self.options.every, self.options.window)

    def sweep_range(
        self,
        partial: Partial,
        terms: Sequence[Term],
        pieces: Sequence[Scored],
        above: Array,
        totals: Array,
    ) -> Any:
        """One range of a tally's scores, given the class weights above it and over all ranges."""
        return sweep_with(pieces, terms, above, totals, self.windows_of(partial))

    def tallies(self, partial: Partial) -> dict[int, Tally]:
        """The statistics whose state grows with the data, by their place in the layout."""
        statistics = self.layout(partial.shape.form).statistics
        return {place: x for place, x in enumerate(statistics) if isinstance(x, Tally)}

    def undefined_message(
        self, outcomes: Sequence[Mapping[str, Filled]], units: str = "groups"
    ) -> str:
        """What was undefined among all the models, groups and metrics of a call, or ""."""
        causes = []
        for name, metric in self.metrics.items():
            count = 0
            for outcome in outcomes:
                if (flags := outcome[name].undefined) is not np.False_:
                    count = max(count, int(np.count_nonzero(flags)))
            if count:
                size = np.size(flags)
                extent = f" in {count:,} of {size:,} {units}" if size > 1 else ""
                causes.append(f"{name} is undefined{extent}, as {metric.undefined_when}")
        return "; ".join(causes) + ". It is NaN there, or 0 where that is usual" if causes else ""


_cached_plan = lru_cache(maxsize=256)(Plan)


def _plan(metrics: tuple[tuple[str, Metric], ...], options: Options) -> Plan:
    # A cached plan would keep a user's function, or a cost for every row, alive.
    for _, metric in metrics:
        if metric.columns or metric.kind == "function":
            return Plan(metrics, options)
    return _cached_plan(metrics, options)


@lru_cache(maxsize=256)
def _plan_of_names(*names: str) -> Plan:
    return plan_for(names)


def _threshold(given: Any) -> Any:
    if given is None:
        return None
    if isinstance(given, Mapping) or (
        isinstance(given, tuple) and given and isinstance(given[0], tuple)
    ):
        each = ((model, _threshold(x)) for model, x in dict(given).items())
        return tuple(sorted(each, key=lambda pair: str(pair[0])))
    as_float = options.number("threshold", given)
    # An integer or long double threshold stays as exact as the scores it came from.
    return as_float if as_float == given else given


def plan_for(
    metrics: Metrics,
    threshold: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    *,
    every: Any = None,
    window: Any = None,
    query: bool = False,
) -> Plan:
    """The arguments after `metrics` are the fields of `Options`, as users give them."""
    is_plain = threshold is pos_label is labels is every is window is None and not query
    if is_plain and type(metrics) is list and set(map(type, metrics)) == {str}:
        return _plan_of_names(*metrics)
    if every is not None or window is not None:
        every, window = checked_lengths(every, window)
    chosen = Options(
        _threshold(threshold),
        options.label("pos_label", pos_label),
        None if labels is None else tuple(as_label_list(labels).tolist()),
        every,
        window,
        query,
    )
    records = named(metrics)
    if threshold is not None or pos_label is not None:
        each = dict(chosen.threshold) if isinstance(chosen.threshold, tuple) else {None: threshold}
        are_cut = all(x is not None for x in each.values())
        records = {k: with_class_options(x, chosen.pos_label, are_cut) for k, x in records.items()}
    return _plan(tuple(records.items()), chosen)
