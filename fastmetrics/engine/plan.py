"""A plan: the statistics that a set of metrics needs, each computed once, and how they finish."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions.metric import Filled, Form, Metric, Recipe
from fastmetrics.definitions.probability import warn_unless_normalised
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.reading import Reading
from fastmetrics.errors import InputError, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import Encoded, union
from fastmetrics.inputs.groups import Groups, from_columns
from fastmetrics.inputs.labels import as_label_list, column_of_class, positive_class
from fastmetrics.inputs.rows import NO_WEIGHT
from fastmetrics.inputs.task import Choices
from fastmetrics.statistics.base import ByGroup, Regrouping, State, Statistic, combined
from fastmetrics.statistics.tally import Tally


class Layout(NamedTuple):
    """The distinct statistics for one form of input, and each metric's places among them."""

    statistics: tuple[Statistic, ...]
    recipes: dict[str, tuple[Recipe, list[int]]]

    def finish(self, summaries: Sequence[Any]) -> dict[str, Filled]:
        return {
            name: recipe.apply(*(summaries[place] for place in places))
            for name, (recipe, places) in self.recipes.items()
        }


class Shape(NamedTuple):
    """What batches must agree on to be merged, and the classes that they have shown so far."""

    form: Form
    n_columns: int
    key_kinds: tuple[str, ...]  # one per key of `by`
    text_labels: bool
    column_classes: tuple[Any, ...] | None
    binary_classes: frozenset[Any]
    classes_found: frozenset[Any]


_DISAGREEMENTS = (
    "the shape of the inputs",
    "the number of columns",
    "the keys of by= (their names, order and types)",
    "whether labels are text or numbers",
    "the classes that the columns stand for (list them all with labels=)",
)


class Partial(NamedTuple):
    """All that is kept of some rows. Partials merge, and finish to their rows' metrics."""

    shape: Shape
    keys: tuple[Array, ...] | None
    n_rows: Any  # a number, or one per group
    has_weight: bool
    states: tuple[State, ...]

    @property
    def n_groups(self) -> int:
        return 1 if self.keys is None else len(self.keys[0])


def _kind_of_key(key: Array, name: Any = None) -> str:
    if name is not None:
        return f"{name}: {_kind_of_key(key)}"
    if key.dtype.kind == "O":
        return type(key[0]).__name__
    return "number" if key.dtype.kind in "fiub" else key.dtype.type.__name__


def united_keys(all_keys: Sequence[tuple[Array, ...]]) -> tuple[tuple[Array, ...], Regrouping]:
    """The groups found in any set of keys, and where each set's groups stand among them."""
    columns = []
    for parts in zip(*all_keys, strict=True):
        distinct, places = union(parts, "by")
        columns.append(Encoded(distinct, np.concatenate(places)))
    groups = from_columns(columns)
    edges = np.cumsum([len(keys[0]) for keys in all_keys])[:-1]
    return groups.keys, Regrouping(np.split(groups.codes.astype(np.int32), edges), groups.size)


class Plan:
    """Metrics with the options for reading their inputs. Get one from `plan_for`."""

    def __init__(
        self,
        metrics: tuple[tuple[str, Metric], ...],
        threshold: float | None,
        pos_label: Any,
        labels: tuple[Any, ...] | None,
    ) -> None:
        self.metrics = dict(metrics)
        records = self.metrics.values()
        recipes = [x for m in records for x in (m.vector, m.matrix, m.table) if x is not None]
        self.choices = Choices(
            threshold,
            pos_label,
            labels,
            only_numbers=all(s.view == "values" for x in recipes for s in x.statistics),
            scores=threshold is not None or any(metric.needs_scores for metric in records),
            binary=any(metric.binary for metric in records),
        )
        self._layouts: dict[Form, Layout] = {}

    def __reduce__(self) -> Any:
        return plan_for, (self.metrics, *self.choices[:3])

    def layout(self, form: Form) -> Layout:
        if form not in self._layouts:
            self._layouts[form] = _laid_out({k: m.recipe(form) for k, m in self.metrics.items()})
        return self._layouts[form]

    def read(
        self,
        y_true: Any,
        y_pred: Any,
        w: Array | None,
        name: str = "y_pred",
        is_batch: bool = False,
    ) -> Reading:
        reading = Reading(self.choices, y_true, y_pred, w, name, is_batch)
        if reading.form in ("pair", "matrix") and any(
            metric.kind == "probabilities" and metric.recipe(reading.form) is not metric.vector
            for metric in self.metrics.values()
        ):
            warn_unless_normalised(reading.view("columns"))
        return reading

    def build(self, reading: Reading, groups: Groups | None = None) -> Partial:
        """Read the rows once: every statistic takes its turn at a block while that is in cache."""
        statistics = self.layout(reading.form).statistics
        wanted = [s.ungrouped_view if groups is None else s.view for s in statistics]
        views = {view: reading.view(view, groups) for view in wanted}

        def states_of(cut: slice | None) -> list[State]:
            blocks = {view: rows.block(cut) for view, rows in views.items()}
            return [s.build(blocks[view]) for s, view in zip(statistics, wanted, strict=True)]

        cuts = chunks(reading.n_rows, reading.width, 1 if groups is None else 4 * groups.size)
        if len(cuts) == 1:
            states = states_of(None)
        else:
            parts = zip(*parallel_map(states_of, cuts), strict=True)
            states = [s.merge(part) for s, part in zip(statistics, parts, strict=True)]
        shape = Shape(
            reading.form,
            reading.width,
            ()
            if groups is None
            else tuple(map(_kind_of_key, groups.keys, groups.names or repeat(None))),
            reading.truth.categories is not None,
            reading.column_classes,
            reading.binary_classes,
            reading.classes_found,
        )
        w = next(iter(views.values())).w
        has_weight = w is None or bool(w[0] or w.any())
        if groups is None:
            return Partial(shape, None, reading.n_rows, has_weight, tuple(states))
        n_rows = ByGroup(groups.codes, groups.size).sum(None)
        return Partial(shape, groups.keys, n_rows, has_weight, tuple(states))

    def joint_shape(self, first: Shape, second: Shape) -> Shape:
        """The shape of both batches together, or an error saying why they do not fit."""
        if first == second:
            return first
        for before, now, what in zip(first, second, _DISAGREEMENTS, strict=False):
            if before != now:
                raise ValueError(f"batches differ in {what}: {before!r} before, and {now!r} now")
        binary_classes = first.binary_classes | second.binary_classes
        if binary_classes:
            positive_class(binary_classes, self.choices.pos_label, "all the batches")
        found = first.classes_found | second.classes_found
        return first._replace(binary_classes=binary_classes, classes_found=found)

    def merge(self, partials: Sequence[Partial]) -> Partial:
        if len(partials) == 1:
            return partials[0]
        shape, keys, regrouping = partials[0].shape, None, None
        for partial in partials[1:]:
            shape = self.joint_shape(shape, partial.shape)
        if shape.key_kinds:
            keys, regrouping = united_keys([x.keys for x in partials if x.keys is not None])
        _, _, n_rows, has_weight, states = zip(*partials, strict=True)
        statistics = self.layout(shape.form).statistics
        merged = (
            statistic.merge(parts, regrouping)
            for statistic, parts in zip(statistics, zip(*states, strict=True), strict=True)
        )
        return Partial(shape, keys, combined(n_rows, regrouping), any(has_weight), tuple(merged))

    def check_complete(self, partial: Partial) -> None:
        """Refuse what a batch may lack but the whole data may not."""
        if not partial.has_weight:
            raise InputError(NO_WEIGHT)
        shape = partial.shape
        if shape.column_classes is not None and self.choices.labels is None:
            found = as_label_list(sorted(shape.classes_found))
            column_of_class(found, shape.n_columns, None, "y_pred")

    def finish(self, partial: Partial, ready: Mapping[int, Any] | None = None) -> dict[str, Filled]:
        """Each metric's value. `ready` has summaries made elsewhere, by place in the layout."""
        self.check_complete(partial)
        layout, ready = self.layout(partial.shape.form), ready or {}
        return layout.finish(
            [
                ready[place] if place in ready else statistic.summarise(partial.states[place])
                for place, statistic in enumerate(layout.statistics)
            ]
        )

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
            flags = [outcome[name].undefined for outcome in outcomes]
            if count := max(map(np.count_nonzero, flags)):
                size = np.size(flags[0])
                extent = f" in {count:,} of {size:,} {units}" if size > 1 else ""
                causes.append(f"{name} is undefined{extent}, as {metric.undefined_when}")
        return "; ".join(causes) + ". It is NaN there, or 0 where that is usual" if causes else ""

    def warn_where_undefined(
        self, outcomes: Sequence[Mapping[str, Filled]], units: str = "groups"
    ) -> None:
        if message := self.undefined_message(outcomes, units):
            warn_undefined(message)


def _laid_out(recipes: Mapping[str, Recipe]) -> Layout:
    def identity(statistic: Statistic) -> Any:
        return statistic.source if isinstance(statistic, Tally) else statistic

    shared: dict[Any, Statistic] = {}
    for _, recipe in sorted(recipes.items(), key=lambda item: str(item[0])):
        for statistic in recipe.statistics:
            earlier = shared.setdefault(identity(statistic), statistic)
            if isinstance(statistic, Tally) and isinstance(earlier, Tally):  # one sort for all
                terms = tuple(dict.fromkeys(earlier.terms + statistic.terms))
                shared[statistic.source] = Tally(statistic.source, terms)
    # In order of key and name, so that the same metrics in any order have the same layout.
    order = sorted(shared, key=lambda x: shared[x].key)
    return Layout(
        tuple(shared[x] for x in order),
        {k: (r, [order.index(identity(s)) for s in r.statistics]) for k, r in recipes.items()},
    )


_cached_plan = lru_cache(maxsize=256)(Plan)


def plan_for(
    metrics: Metrics, threshold: float | None = None, pos_label: Any = None, labels: Any = None
) -> Plan:
    if threshold is not None:
        as_float = options.number("threshold", threshold)
        # An integer or long double threshold stays as exact as the scores it came from.
        threshold = as_float if as_float == threshold else threshold
    return _cached_plan(
        tuple(named(metrics).items()),
        threshold,
        options.label("pos_label", pos_label),
        None if labels is None else tuple(as_label_list(labels).tolist()),
    )
