"""`Accumulator`: metrics over rows that arrive in batches."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from fastmetrics.definitions.registry import Metrics
from fastmetrics.docstrings import documented
from fastmetrics.engine import saved_format
from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.loading import read_whole, request_for
from fastmetrics.engine.merging import RunningMerge
from fastmetrics.engine.partials import ByUnit, Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query, plan_of_rows
from fastmetrics.engine.saved_format import Saved
from fastmetrics.engine.small_batches import Precedent, Staging
from fastmetrics.errors import InputError, arg, warn
from fastmetrics.inference.plans import plan_with
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.record import Inputs, names_of_models
from fastmetrics.results.results import Results
from fastmetrics.spellings import public
from fastmetrics.statistics.coarse import can_be_bounded
from fastmetrics.statistics.compaction import Arena
from fastmetrics.statistics.tally import Tally
from fastmetrics.typing import (
    Column,
    Data,
    KeyColumns,
    Label,
    Path,
    Predictions,
    Seed,
    Span,
    Threshold,
)


def _refuse_what_cannot_stream(plan: Plan, max_bins: int | None) -> None:
    plan.refuse_without_rows("an Accumulator does not keep them", "use evaluate")
    if not all(isinstance(column, str) for column in plan.columns.values()):
        raise InputError(
            "an Accumulator cannot match a cost per row to its batches",
            "name the cost's column, as in Costs(fn='amount'), and give update data=",
        )
    for name, metric in plan.metrics.items() if max_bins is not None else ():
        statistics = metric.vector.statistics if metric.vector else ()
        if not all(can_be_bounded(x) for x in statistics if isinstance(x, Tally)):
            raise InputError(f"{name} cannot be bounded from bins", "leave out max_bins")


def _warn_if_classes_could_start_at_1(plan: Plan, partial: Partial) -> None:
    """`update` cannot refuse such a batch, as class 0 may still come."""
    columns, found = partial.shape.column_classes, partial.shape.classes_found
    is_assumed = plan.options.labels is None and not plan.choices.numbers_columns
    if is_assumed and columns and found and columns[0] == 0 and 0 not in found:
        warn(
            f"no row is of class 0, yet the columns are taken as classes 0 to {columns[-1]}; "
            f"if they start at 1, give {arg('labels=')}"
        )


@public
class Accumulator:
    """Metrics over batches, equal to `evaluate` on all their rows in any batching or merge order.

    Sums and counts keep a fixed-size state. Ranking metrics and medians are exact, with state in
    proportion to the distinct values. `a + b` is a new accumulator with the rows of both.

    - `metrics`: Names, `Metric`s or `Costs`; in a dict, by display name.
    - `ci`: Give each value as an `Estimate` with an interval. A metric whose interval needs the
      rows, such as average precision, is refused at the first batch.
    - `rng`: Accepted to match `evaluate`. Nothing here is resampled, so it changes no result.
    - `max_bins`: Keep at most this many distinct scores, to bound the memory. Ranking metrics and
      medians are then approximate, and `result().bounds` says where the exact values lie.

    >>> acc = fm.Accumulator(["mse", "max_error"])
    >>> acc.update([1, 2], [1, 4]).update([3, 4], [3, 4]).result()["mse"]
    1.0
    """

    __module__ = "fastmetrics"  # pickles name it so, wherever its file moves

    def __init__(
        self,
        metrics: Metrics,
        *,
        ci: bool = False,
        confidence_level: float = 0.95,
        rng: Seed = None,
        every: Span | None = None,
        window: Span | None = None,
        threshold: Threshold | None = None,
        pos_label: Label = None,
        labels: Sequence[Label] | None = None,
        max_bins: int | None = None,
    ) -> None:
        plan = plan_with(
            metrics,
            ci,
            confidence_level,
            threshold=threshold,
            pos_label=pos_label,
            labels=labels,
            every=every,
            window=window,
        )
        self._start(plan, max_bins, {})

    def _start(self, plan: Plan, max_bins: int | None, partials: Mapping[Any, Partial]) -> None:
        if max_bins is not None:
            max_bins = options.whole("max_bins", max_bins, 2)
        _refuse_what_cannot_stream(plan, max_bins)
        self._plan, self._max_bins = plan, max_bins
        self._staging, self._arena = Staging.for_plan(plan), Arena()
        self._precedent: Precedent | None = None
        # One assignment replaces both each model's rows and the count of staged ones, so a failure
        # or an interrupt leaves the accumulator as it was.
        self._state = (
            {k: RunningMerge.of(plan.of_track(k), max_bins, x) for k, x in partials.items()},
            0,
        )
        self._lock = threading.RLock()

    @classmethod
    def _from(cls, saved: Saved) -> Accumulator:
        accumulator = cls.__new__(cls)
        accumulator._start(*saved)
        return accumulator

    @documented
    def update(
        self,
        y_true: Column | None,
        y_pred: Predictions,
        *,
        data: Data | None = None,
        sample_weight: Column | None = None,
        by: KeyColumns | None = None,
        cluster: KeyColumns | None = None,
        query: KeyColumns | None = None,
        time: Column | None = None,
        drop_missing: bool = False,
    ) -> Accumulator:
        """Add a batch of rows. Returns this accumulator. A batch that is refused changes nothing.

        Every batch must have the same models, and the same columns in `by`.

        - `time`: Each row's date, time or position in a series. `every` needs it.
        - `cluster`: Ids of rows that are not independent, for intervals. One may span batches.
        - `query`: The id of each row's ranked list. A list must be whole within one batch: an id
          that comes again in a later batch counts as another list.
        """
        is_plain = (
            by is None and cluster is None and time is None and query is None and data is None
        )
        if is_plain and drop_missing is False and self._by_short_cut(y_true, y_pred, sample_weight):
            return self
        columns = {
            "sample_weight": sample_weight,
            "by": by,
            "time": time,
            "query": query,
            "cluster": cluster,
            "is_batch": True,
        }
        request = request_for(
            plan_of_rows(self._plan), y_true, y_pred, data, drop_missing, **columns
        )
        with read_whole(request) as (plan, inputs):
            if inputs.is_empty:
                return self
            plan, inputs = per_query(plan, inputs)
            readings = {model: plan.read(inputs, model) for model in inputs.models}
            partials = {}
            for track, model in plan.tracks(inputs).items():
                own = plan.of_track(track)
                partials[track] = own.build(readings[model], own.groups_of(inputs))
            with self._lock:
                self._keep_queries(plan.options.query)
                self._add({k: x.with_tallies(self._arena.own) for k, x in partials.items()})
                if list(partials) == [None] and plan is self._plan and not plan.options.query:
                    self._precedent = Precedent.set_by(plan, readings[None], partials[None])
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of `other`, which is left as it was, and return this accumulator."""
        if not isinstance(other, Accumulator):
            raise ValueError(f"only another Accumulator can be merged, not {type(other).__name__}")
        ours, theirs = self._settings(), other._settings()
        for name, value in ours.items():
            if theirs[name] != value:
                shown = [sorted(x) if name == "metrics" else x for x in (value, theirs[name])]
                detail = (
                    f"{shown[0]} and {shown[1]}"
                    if shown[0] != shown[1]
                    else "same names, other definitions"
                )
                raise ValueError(f"cannot merge accumulators that differ in {name}: {detail}")
        if partials := other._saved().partials:
            with self._lock:
                self._keep_queries(other._plan.options.query)
                self._add(partials)
        return self

    def copy(self) -> Accumulator:
        """Returns an independent accumulator with the same rows and settings."""
        return self._from(self._saved())

    def reset(self) -> Accumulator:
        """Forget all rows, keep the settings, and return this accumulator."""
        with self._lock:
            self._state, self._precedent, self._arena = ({}, 0), None, Arena()
        return self

    def __add__(self, other: Accumulator) -> Accumulator:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Accumulator:
        return self.copy() if isinstance(other, int) and not other else NotImplemented  # for sum()

    def result(self) -> Results:
        """Returns the `Results` of all the rows so far. More can be added afterwards."""
        plan, max_bins, partials = self._saved()
        if not partials:
            raise ValueError("the accumulator is empty; call update first")
        _warn_if_classes_could_start_at_1(plan, next(iter(partials.values())))
        return results_of(plan, map(Whole, partials, partials.values()), max_bins is not None)

    def save(self, path: Path) -> None:
        """Write the state to `path`. An existing file is replaced only by a complete new one."""
        saved_format.save(path, self._saved())

    @classmethod
    def load(cls, path: Path, metrics: Metrics | None = None) -> Accumulator:
        """Returns the accumulator that `save` wrote.

        - `path`: The file.
        - `metrics`: Any metrics of your own that it used. A file holds no code, so it cannot
          restore them.
        """
        return cls._from(saved_format.load(path, metrics, plan_with))

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._saved())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._start(*state)

    def __repr__(self) -> str:
        return f"Accumulator({list(self._plan.metrics)})"

    def _settings(self) -> dict[str, Any]:
        metrics = {name: (x.name, x.fingerprint) for name, x in self._plan.metrics.items()}
        # The first batch settles whether there are queries.
        settings = {"ci": False} | self._plan.settings | {"query": False}
        return {"metrics": metrics, **settings, "max_bins": self._max_bins}

    def _keep_queries(self, has_queries: bool) -> None:
        if has_queries == self._plan.options.query:
            return
        if self._state[0]:
            raise InputError(
                f"some batches have {arg('query')} and others do not", "give it to all"
            )
        self._plan = plan_of_rows(self._plan).with_options(query=has_queries)
        self._staging = Staging.for_plan(self._plan)

    def _add(self, partials: Mapping[Any, Partial]) -> None:
        models, n_staged = self._state
        if not models:
            models = {k: RunningMerge(self._plan.of_track(k), self._max_bins) for k in partials}
        elif models.keys() != partials.keys():
            units = [{k.kind for k in x if isinstance(k, ByUnit)} for x in (models, partials)]
            for kind in units[0] ^ units[1]:
                raise InputError(
                    f"some batches have {arg(kind)} and others do not", "give it to all"
                )
            before, now = (
                listed(
                    names_of_models([k for k in x if not isinstance(k, ByUnit)]) or ["one, unnamed"]
                )
                for x in (models, partials)
            )
            raise InputError(f"batches differ in their models: {before} before, and {now} now")
        self._state = {k: x.plus(partials[k]) for k, x in models.items()}, n_staged

    def _by_short_cut(self, y_true: Any, y_pred: Any, sample_weight: Any) -> bool:
        """Whether the batch was added. The first, which settles the shape, never is."""
        staging, precedent = self._staging, self._precedent
        if staging and staging.suits(y_true, y_pred):
            with self._lock:
                if self._state[1] > staging.nearly_full:
                    self._state = self._unstaged(), 0
                models, n_staged = self._state
                shape = models[None].shape if len(models) == 1 and None in models else None
                is_alike = shape and shape.form == "vector" and not shape.key_kinds
                if is_alike and (end := staging.put(y_true, y_pred, sample_weight, n_staged)):
                    self._state = models, end
                    return True
        if precedent and (partial := precedent.partial(y_true, y_pred, sample_weight)):
            with self._lock:
                self._add({None: partial.with_tallies(self._arena.own)})
            return True
        return False

    def _unstaged(self) -> dict[Any, RunningMerge]:
        models, n_staged = self._state
        if self._staging is None or not n_staged:
            return models
        y, p, w = self._staging.rows(n_staged)
        partial = self._plan.partial(Inputs(y, {None: p}, w, is_batch=True), None)
        return {None: models[None].plus(partial.with_tallies(self._arena.own))}

    def _saved(self) -> Saved:
        with self._lock:
            models = {k: x.settled() for k, x in self._unstaged().items()}
            self._state = models, 0
        return Saved(
            self._plan, self._max_bins, {k: x.merged for k, x in models.items() if x.merged}
        )
