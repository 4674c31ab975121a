"""One call's models, metrics and groups, checked once and ready to be scored on any resample."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.records import LANES, Array, Scored
from fastmetrics.definitions.metric import UNBOUNDED, Filled
from fastmetrics.definitions.registry import named
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import Reading
from fastmetrics.inference.intervals import Widening
from fastmetrics.inference.resampling import (
    Batches,
    Units,
    cluster_codes,
    stratum_codes,
    units_of,
    without,
)
from fastmetrics.inputs.arrays import as_array
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import listed, union
from fastmetrics.inputs.groups import as_groups, members_of
from fastmetrics.inputs.labels import as_labels
from fastmetrics.inputs.options import takes
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.results.results import Results
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.tally import Tally, ranked

# A class is rare if it has under this share of the rows. Past this many, its rows are enough.
RARE_SHARE, MOST_RARE_UNITS = 0.1, 128

Values: TypeAlias = dict[str, Filled]
# From a (unit, lane) matrix of multiplicities to each metric's value in each lane.
Scorer: TypeAlias = Callable[[Array], Values]


class Part(NamedTuple):
    """One group, or all the rows."""

    number: int
    index: Any  # of its rows
    n_rows: int
    where: str  # names it in a message


def _split_metrics(metrics: Any) -> tuple[list[str], dict[str, Any], dict[str, Callable[..., Any]]]:
    """The names in order, the registry metrics, and the plain functions."""
    if not isinstance(metrics, Mapping):
        single = isinstance(metrics, str) or not isinstance(metrics, Iterable)
        given, metrics = [metrics] if single else metrics, {}
        for one in given:
            name = getattr(one, "__name__", "custom") if callable(one) else next(iter(named([one])))
            if metrics.setdefault(name, one) != one:
                raise ValueError(f"two metrics are named {name!r}; pass a dict to name them")
    functions = {name: one for name, one in metrics.items() if callable(one)}
    records = {name: one for name, one in metrics.items() if not callable(one)}
    return list(metrics), records if functions and not records else named(records), functions


def _call(function: Callable[..., Any], rows: Rows) -> float:
    weights = {} if rows.w is None else {"sample_weight": rows.w}
    return float(function(rows.y, rows.p, **weights))


def _call_or_nan(function: Callable[..., Any], rows: Rows) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # undefined resamples get one warning in all
        try:
            return _call(function, rows)
        except (ValueError, ZeroDivisionError):  # it worked on all the rows, so these lack a class
            return np.nan


def _stacked(first: Rows, second: Rows) -> Rows:
    """Two models' blocks end to end."""
    columns = [(first.y, second.y), (first.p, second.p)]
    categories = first.categories
    if categories is not None and second.categories is not None and first.p.ndim == 1:
        categories, tables = union([categories, second.categories], "the two models' labels")
        columns = [(tables[0][a], tables[1][b]) for a, b in columns]
    y, p = (
        np.concatenate([x.toarray() if hasattr(x, "toarray") else x for x in pair])
        for pair in columns
    )
    rows = Rows(y, p, None if first.w is None else np.tile(first.w, 2), first.names)
    rows.categories = categories
    return rows


def _as_ranks(rows: Rows) -> Rows:
    """Scores as mid-ranks, which ranking metrics cannot tell from the scores themselves."""
    scores = rows.p.ravel()
    order = ranked(Scored(scores, np.ones(len(scores), bool)))
    above, _ = order.flagged()
    ranks = -order.per_row(above[1:] + above[:-1]).reshape(rows.p.shape)
    return Rows(rows.y, ranks, rows.w, rows.names)


class Study:
    def __init__(
        self,
        y_true: Any,
        predictions: Mapping[str, Any],
        metrics: Any,
        sample_weight: Any,
        by: Any,
        cluster: Any,
        stratify: Any,
        reading_options: Sequence[Any],
    ) -> None:
        """`predictions` goes from argument name to values; `reading_options` are `plan_for`'s."""
        self.names, records, self._functions = _split_metrics(metrics)
        self.plan = plan_for(records, *reading_options) if records else None
        self.w = w = as_weights(sample_weight)
        self.readings: list[Reading] = []
        if self.plan is not None:
            self.readings = [self.plan.read(y_true, p, w, name) for name, p in predictions.items()]
        self._raw = [
            self._as_given(y_true, p, name) for name, p in predictions.items() if self._functions
        ]
        self.n_rows = self.readings[0].n_rows if self.readings else len(self._raw[0])
        self.groups = None if by is None else as_groups(by, self.n_rows)
        self.cluster = cluster_codes(cluster, self.n_rows)
        has_classes = self.plan is None or not self.plan.choices.only_numbers
        truth = (
            as_labels(y_true, "y_true", sparse=True)
            if has_classes and stratify is not False
            else None
        )
        self._strata = stratum_codes(stratify, truth, self.n_rows)
        self._blocks: dict[tuple[int, str], Rows] = {}

    def _as_given(self, y_true: Any, y_pred: Any, name: str) -> Rows:
        for label, function in self._functions.items():
            if self.w is not None and not takes(function, "sample_weight"):
                raise ValueError(f"{label} must accept sample_weight= to be used with weights")
        rows = Rows(as_array(y_true, "y_true"), as_array(y_pred, name), self.w, ("y_true", name))
        for values, argument in zip((rows.y, rows.p), rows.names, strict=True):
            if values.dtype.kind == "f":
                FINITE.check(values, argument)
        return rows.block()

    @property
    def has_functions(self) -> bool:
        return bool(self._functions)

    def range_of(self, name: str) -> tuple[float, float]:
        return (
            UNBOUNDED if name in self._functions or not self.plan else self.plan.metrics[name].range
        )

    def parts(self) -> Iterator[Part]:
        if self.groups is None:
            yield Part(0, slice(None), self.n_rows, "")
            return
        keys, codes = self.groups
        for k, index in enumerate(members_of(codes, self.groups.size)):
            yield Part(k, index, len(index), f" in group {listed([key[k] for key in keys])}")

    def results(self, cells: Any, models: Sequence[Any] | None) -> Results:
        if self.groups is None:
            return Results(cells, self.n_rows, models)
        return Results(cells, np.bincount(self.groups.codes), models, self.groups.keys)

    def units(self, part: Part) -> Units:
        cluster, strata = (x if x is None else x[part.index] for x in (self.cluster, self._strata))
        return units_of(part.n_rows, cluster, strata, part.where)

    def widenings(
        self, part: Part, units: Units, scorer: Scorer, observed: Values, resampled: Values
    ) -> dict[str, Widening]:
        """Each metric's correction for few units, and for a variance that rests on fewer still."""
        for_few, rare = units.widening, self._rare_units(part, units)
        if rare is None and (units.n_clusters or np.inf) <= MOST_RARE_UNITS:
            rare = np.arange(units.size)
        if rare is None:
            return dict.fromkeys(self.names, for_few)
        left_out = self.run(scorer, without(units, rare), lambda done: None)
        with np.errstate(all="ignore"):
            return {
                name: for_few.allowing_for(
                    resampled[name].value, observed[name].value[part.number] - x.value
                )
                for name, x in left_out.items()
            }

    def _rare_units(self, part: Part, units: Units) -> Array | None:
        reading = self.readings[0] if self.readings else None
        if reading is None or len(reading.binary_classes) != 2:
            return None
        truth = reading.truth.values[part.index]
        rare = truth == truth[0]
        rare = np.flatnonzero(rare if 2 * np.count_nonzero(rare) < len(rare) else ~rare)
        if not 0 < len(rare) < RARE_SHARE * part.n_rows:
            return None
        rare = rare if units.of_row is None else np.unique(units.of_row[rare])
        return rare if len(rare) <= MOST_RARE_UNITS else None

    def observed(self, model: int) -> Values:
        """Each metric on all the rows, as an array over groups."""
        values: Values = {}
        if self.plan is not None:
            values = self.plan.finish(self.plan.build(self.readings[model], self.groups))
        for name, function in self._functions.items():
            found = np.array(
                [_call(function, self._raw[model].take(x.index)) for x in self.parts()]
            )
            values[name] = Filled(found, np.isnan(found))
        return {name: Filled(*np.atleast_1d(*values[name])) for name in self.names}

    def rows(self, model: int, view: Any, part: Part) -> Rows:
        if (model, view) not in self._blocks:
            self._blocks[model, view] = self.readings[model].view(view).block()
        return self._blocks[model, view].take(part.index)

    def scorer(self, model: int, part: Part, units: Units) -> Scorer:
        raw = self._raw[model].take(part.index) if self._raw else None
        return self._scorer(lambda x: self.rows(model, x.view, part), model, raw, units)

    def swapping_scorer(self, part: Part, units: Units) -> Scorer:
        """Scores a mixture: twice the units, the first model's and then the second's."""

        def both(statistic: Statistic) -> Rows:
            blocks = [self.rows(model, statistic.view, part) for model in (0, 1)]
            # Two models' scores may be on any two scales, and only their ranks can be exchanged.
            by_rank = isinstance(statistic, Tally) and statistic.view != "values"
            return _stacked(*(map(_as_ranks, blocks) if by_rank else blocks))

        if self.readings and self.readings[0].width != self.readings[1].width:
            raise ValueError("a permutation test needs predictions of the same shape")
        of_row = np.arange(part.n_rows) if units.of_row is None else units.of_row
        doubled = units._replace(of_row=np.append(of_row, of_row.astype(np.int64) + units.size))
        raw = _stacked(*(rows.take(part.index) for rows in self._raw)) if self._raw else None
        return self._scorer(both, 0, raw, doubled)

    def _scorer(
        self, rows_for: Callable[[Statistic], Rows], model: int, raw: Rows | None, units: Units
    ) -> Scorer:
        layout = None if self.plan is None else self.plan.layout(self.readings[model].form)
        reducers = [
            x.resampler(rows_for(x), units.of_row) for x in (layout.statistics if layout else ())
        ]

        def score(counts: Array) -> Values:
            values = layout.finish([reduce(counts) for reduce in reducers]) if layout else {}
            if raw is not None:
                every = np.arange(len(raw))
                drawn = (raw.take(every.repeat(units.times(counts, k))) for k in range(LANES))
                found = np.array(
                    [[_call_or_nan(f, x) for f in self._functions.values()] for x in drawn]
                )
                for name, column in zip(self._functions, found.T, strict=True):
                    values[name] = Filled(column, np.isnan(column))
            return values

        return score

    def run(self, scorer: Scorer, batches: Batches, advance: Callable[[int], None]) -> Values:
        """Each metric on every resample. Users' plain functions stay on the calling thread."""
        if batches.n_units < 2:  # one row says nothing of how rows vary
            nothing = Filled(np.full(batches.size, np.nan), np.ones(batches.size, bool))
            return dict.fromkeys(self.names, nothing)
        outputs = batches.map(scorer, advance, threads=not self._functions)
        return {
            name: Filled(
                *(
                    np.concatenate(x)[: batches.size]
                    for x in zip(*(out[name] for out in outputs), strict=True)
                )
            )
            for name in self.names
        }


def difference(first: Values, second: Values) -> Values:
    with np.errstate(invalid="ignore"):
        return {
            name: Filled(a.value - second[name].value, a.undefined | second[name].undefined)
            for name, a in first.items()
        }
