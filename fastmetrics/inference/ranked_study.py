"""Binary scores sorted once, for work that needs the whole curve of each resample."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import Reading
from fastmetrics.inference.intervals import Widening
from fastmetrics.inference.resampling import (
    cluster_codes,
    entropy_of,
    stratum_codes,
    units_of,
    with_replacement,
)
from fastmetrics.inputs.rows import as_weights
from fastmetrics.progress import progress_bar
from fastmetrics.statistics.tally import Ranked


def read_scores(y_true: Any, y_score: Any, sample_weight: Any, pos_label: Any) -> Reading:
    plan = plan_for("roc_auc", pos_label=pos_label)
    reading = plan.read(y_true, y_score, as_weights(sample_weight), "y_score")
    if reading.form not in ("vector", "pair"):
        raise ValueError("y_score must have one score per row: this is for two classes")
    return reading


def on_resamples(
    task: Callable[[Array], Any],
    reading: Reading,
    ranked: Ranked,
    n_resamples: int,
    cluster: Any,
    stratify: Any,
    rng: Any,
    progress: bool | None,
) -> tuple[Array, Widening]:
    """`task` of the sorted rows' multiplicities in each of the resamples that `bootstrap` draws."""
    n_rows = reading.n_rows
    units = units_of(
        n_rows, cluster_codes(cluster, n_rows), stratum_codes(stratify, reading.truth, n_rows)
    )
    unit = ranked.order if units.of_row is None else units.of_row[ranked.order]

    def each_lane(counts: Array) -> list[Any]:
        return [task(times) for times in np.ascontiguousarray(counts.take(unit, axis=0).T)]

    batches = with_replacement(units, n_resamples, [*entropy_of(rng), 0, 0])
    with progress_bar(progress, n_resamples, "resamples") as advance:
        outputs = np.concatenate(batches.map(each_lane, advance))[:n_resamples]
    return outputs, units.widening
