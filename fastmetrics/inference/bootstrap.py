"""`bootstrap`: intervals, together with each metric's value on every resample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.loading import loaded
from fastmetrics.inference import plain
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.resampling import FRESH, refuse_fixed_strata, refuse_one_cluster
from fastmetrics.inputs import options
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Span, Threshold


@contextmanager
def evidence_for(
    y_true: Any,
    y_pred: Any,
    metrics: Metrics,
    confidence_level: float,
    rng: Seed = None,
    n_resamples: int | None = None,
    progress: bool | None = None,
    stratify: Any = False,
    **arguments: Any,
) -> Iterator[Evidence]:
    """From a call's arguments, of which the rest are `loaded`'s. With no `rng`, draws are fresh."""
    is_flag = isinstance(stratify, bool | np.bool_ | None)
    extras = {} if is_flag else {"stratify": stratify}
    with loaded(y_true, y_pred, metrics, extras=extras, **arguments) as (plan, inputs):
        rng = FRESH if rng is None else rng
        by_class = is_flag and bool(stratify)
        evidence = Evidence(plan, inputs, confidence_level, rng, n_resamples, progress, by_class)
        # A group with one cluster only lacks an interval, but with no groups nothing would be left.
        if inputs.cluster is not None and not inputs.keys:
            refuse_one_cluster(inputs.grouped_by("cluster").size)
        if evidence.strata is not None:
            refuse_fixed_strata(evidence.designs[0].units)
        yield evidence


def with_samples(estimates: Estimates, resampled: Filled) -> Estimates:
    n_undefined = resampled.undefined.sum(axis=-1)
    return replace(estimates, samples=resampled.value, n_undefined=n_undefined)


@public
def bootstrap(
    y_true: Column | None,
    y_pred: Predictions,
    metrics: Metrics,
    *,
    data: Data | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    method: str = "auto",
    sample_weight: Column | None = None,
    by: KeyColumns | None = None,
    cluster: KeyColumns | None = None,
    query: KeyColumns | None = None,
    time: Column | None = None,
    every: Span | None = None,
    window: Span | None = None,
    stratify: bool | Column = False,
    rng: Seed = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    progress: bool | None = None,
) -> Results:
    """Each metric with an interval, and its value on resamples drawn with replacement.

    Returns `Results` of `Estimate`s, whose `samples` hold those values. All metrics and models see
    the same resamples, and one `rng` gives the same ones on any back end and thread count. Whole
    clusters, queries or stretches of time are drawn, and each group is resampled on its own.

    - `method`: "auto" gives the interval of `evaluate(..., ci=True)`. "percentile", "basic" and
      "bca" are the textbook ones, which are too narrow with few positives or outliers.

    >>> y = np.arange(200) % 2
    >>> auc = fm.bootstrap(y, y + np.sin(np.arange(200)), ["roc_auc"], rng=0)["roc_auc"]
    >>> auc.low < auc.value < auc.high, len(auc.samples)
    (True, 2000)
    """
    options.one_of("method", method, ("auto", "percentile", "basic", "bca"))
    with evidence_for(
        y_true,
        y_pred,
        metrics,
        confidence_level,
        rng,
        options.whole("n_resamples", n_resamples, 1),
        progress,
        stratify,
        data=data,
        sample_weight=sample_weight,
        by=by,
        cluster=cluster,
        query=query,
        time=time,
        every=every,
        window=window,
        threshold=threshold,
        pos_label=pos_label,
        labels=labels,
        drop_missing=drop_missing,
    ) as evidence:
        records, cells = evidence.plan.metrics, {}
        values = {name: evidence.values(name) for name in records}
        skews = plain.accelerations(evidence) if method == "bca" else {}
        for name, resampled in evidence.resample(records, evidence.designs[0]).items():
            if method == "auto":
                cells[name] = with_samples(evidence.estimates(name), resampled)
            else:
                given = values[name], resampled, records[name].range
                cells[name] = plain.of_resamples(evidence, *given, method, skews.get(name))
        evidence.warn(cells, plain.undefined_resamples(cells, n_resamples, method == "auto"))
        return Results(cells, evidence.n, evidence.inputs.model_names, evidence.keys)
