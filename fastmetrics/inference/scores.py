"""One model's scores for two classes, for work on their whole curve and on its resamples."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.loading import loaded
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.reading import Reading
from fastmetrics.errors import InputError, arg
from fastmetrics.inference import intervals
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.resampling import (
    Units,
    entropy_of,
    stratum_codes,
    units_of,
    with_replacement,
)
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows
from fastmetrics.progress import progress_bar

METHODS = ("auto", "percentile")


class Scores(NamedTuple):
    plan: Plan
    inputs: Inputs
    reading: Reading
    stratify: Any

    @property
    def rows(self) -> Rows:
        return self.reading.view("binary")

    def units(self) -> Units:
        """What `bootstrap` would resample."""
        inputs, n_rows = self.inputs, self.reading.n_rows
        if inputs.time is not None:  # stretches of time or else clusters, whichever are fewer
            designs = Evidence(self.plan, inputs, stratify=self.stratify is True).designs
            units = min((x.units for x in designs), key=lambda x: x.size)
            return units._replace(n_clusters=units.size)
        cluster = None if inputs.cluster is None else inputs.grouped_by("cluster").codes
        return units_of(n_rows, cluster, stratum_codes(self.stratify, self.reading.truth, n_rows))


@contextmanager
def loaded_scores(
    y_true: Any, y_score: Any, metrics: Iterable[Metric] = (), stratify: Any = False, **more: Any
) -> Iterator[Scores]:
    """As `loaded`, with the columns that `metrics` read, such as costs per row."""
    extras = {key: column for metric in metrics for key, column in metric.columns.items()}
    if not isinstance(stratify, bool | np.bool_ | None):
        extras["stratify"] = stratify
    with loaded(y_true, y_score, "roc_auc", extras=extras, argument="y_score", **more) as found:
        plan, inputs = found
        if len(inputs.models) > 1:
            raise InputError(
                f"{arg('y_score')} holds {len(inputs.models)} models", "make one call for each"
            )
        reading = plan.read(inputs, next(iter(inputs.models)))
        if reading.form not in ("vector", "pair"):
            raise InputError(
                f"{arg('y_score')} must have one score per row: this is for two classes"
            )
        yield Scores(plan, inputs, reading, inputs.extras.get("stratify", stratify))


class Resampling(NamedTuple):
    size: int
    tail: float
    rng: Any
    progress: bool | None

    @classmethod
    def of(
        cls, n_resamples: int, confidence_level: float, rng: Any, progress: bool | None
    ) -> Resampling:
        size = intervals.checked_resamples(n_resamples, confidence_level)
        return cls(size, intervals.tail_of(confidence_level), rng, progress)

    def map(self, task: Callable[[Array], Any], units: Units) -> Array:
        """A row for each resample that `bootstrap` draws. `task` gives one for each lane."""
        batches = with_replacement(units, self.size, [*entropy_of(self.rng), 0, 0])
        with progress_bar(self.progress, self.size, "resamples") as advance:
            return np.concatenate(batches.map(task, advance))[: self.size]
