"""Paired comparison of models on the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.registry import Metrics
from fastmetrics.inference import plain
from fastmetrics.inference.bootstrap import evidence_for, with_samples
from fastmetrics.inference.delong import delong_differences
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.permutation import swapped_differences
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import Several
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Span, Threshold

_MOST_ROWS_SAMPLED, _MOST_GROUPS_SAMPLED = 100_000, 1000  # when nothing needs the resamples


def _models(a: Any, b: Any, threshold: Any) -> tuple[dict[Any, Any], list[Any] | None]:
    """All the models, with `b` last, and the names of the others if they have any."""

    def name_of(argument: str, column: Any) -> Any:
        is_named = isinstance(threshold, Mapping) and isinstance(column, str)
        return column if is_named and column in threshold else argument

    is_several = isinstance(a, Mapping) and not isinstance(a, Several)
    models, last = dict(a) if is_several else {name_of("a", a): a}, name_of("b", b)
    if isinstance(b, Mapping) and not isinstance(b, Several) and len(b) == 1:
        ((last, b),) = b.items()
    while last in models:
        last = f"{last}'"
    return models | {last: b}, list(models) if is_several else None


def _resampled(evidence: Evidence, name: str) -> Filled:
    value, undefined = evidence.resample(evidence.plan.metrics, evidence.designs[0])[name]
    with np.errstate(invalid="ignore"):
        return Filled(value[:-1] - value[-1], undefined[:-1] | undefined[-1])


def _safely(evidence: Evidence, name: str, keeps_samples: bool) -> Estimates:
    others, groups = np.ogrid[: evidence.n_models - 1, : evidence.data.n_groups]
    resampled = _resampled(evidence, name) if keeps_samples else None
    found = evidence.differences(
        name, (others, groups), (evidence.n_models - 1, groups)
    ).estimates()
    return found if resampled is None else with_samples(found, resampled)


def _plainly(evidence: Evidence, name: str, swapped: Array | None) -> Estimates:
    """A percentile interval. The observed arrangement counts as one more, so that a p-value is
    never 0 (Phipson and Smyth 2010).
    """
    values, (lowest, highest) = evidence.values(name), evidence.plan.metrics[name].range
    with np.errstate(invalid="ignore"):
        gap, scale = values[:-1] - values[-1], np.maximum(abs(values[:-1]), abs(values[-1]))
    resampled = _resampled(evidence, name)
    found = plain.of_resamples(evidence, gap, resampled, (lowest - highest, highest - lowest))
    null = resampled.value if swapped is None else swapped
    count = np.count_nonzero(null == null, axis=-1)
    if swapped is None:  # the level at which the interval would just reach zero
        beyond = 2 * (count - np.maximum(*plain.below_and_above(null, 0.0, scale)) + 1)
    else:
        beyond = count - plain.below_and_above(abs(null), abs(gap), scale)[0] + 1
    pvalue = np.minimum(beyond / (count + 1), 1.0)
    return replace(found, pvalue=np.where(np.isnan(found.field("low")), np.nan, pvalue))


@public
def compare(
    y_true: Column | None,
    a: Predictions,
    b: Predictions,
    metrics: Metrics,
    *,
    data: Data | None = None,
    method: str = "auto",
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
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
    keep_samples: bool | None = None,
    progress: bool | None = None,
) -> Results:
    """Each metric of `a` minus that of `b` on the same rows, with a two-sided p-value.

    Returns `Results` of `Estimate`s. Each p-value is for its own comparison; `leaderboard` allows
    for many. Give `cluster` if rows repeat a customer and `time` if they are a series, or the test
    will find differences that are not there.

    - `a`: One model's predictions, or a dict of models that are each compared with `b`.
    - `b`: The predictions to compare with. A dict of one model gives them a name.
    - `method`: "auto" chooses a safe test for each metric. The textbook ones are "bootstrap",
      "permutation", which swaps the models within rows or clusters, and "delong" for the AUC.
    - `n_resamples`: How many resamples to draw: 2,000 by default.
    - `keep_samples`: Whether to fill in `samples` even where the test needs no resamples. By
      default that is done up to 100,000 rows and 1,000 groups, or if `n_resamples` is given.
    - `threshold`: A score at or above it is positive. {"a": 0.2, "b": 0.5} gives each its own, as
      does a dict by the names of the models or of their columns.

    >>> y, noise = np.arange(200) % 2, np.sin(7 * np.arange(200) ** 2)
    >>> gain = fm.compare(y, 2 * y + noise, 0.2 * y + noise, ["roc_auc"], rng=0)["roc_auc"]
    >>> gain.low > 0 and gain.pvalue < 0.01
    True
    """
    options.one_of("method", method, ("auto", "bootstrap", "permutation", "delong"))
    models, names = _models(a, b, threshold)
    with evidence_for(
        y_true,
        models,
        metrics,
        confidence_level,
        rng,
        {"auto": n_resamples, "delong": None}.get(
            method, 2000 if n_resamples is None else n_resamples
        ),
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
        argument="",
    ) as evidence:
        rows, last, cells = evidence.data, evidence.n_models - 1, {}
        is_small = rows.n_rows <= _MOST_ROWS_SAMPLED and rows.n_groups <= _MOST_GROUPS_SAMPLED
        if keep_samples is None:
            keep_samples = is_small or n_resamples is not None
        swaps = [
            swapped_differences(evidence, k, last) for k in range(last * (method == "permutation"))
        ]
        for name in evidence.plan.metrics:
            if method == "auto":
                cells[name] = _safely(evidence, name, keep_samples)
            elif method == "delong":
                cells[name] = delong_differences(evidence, name)
            else:
                swapped = np.concatenate([x[name].value for x in swaps]) if swaps else None
                cells[name] = _plainly(evidence, name, swapped)
        evidence.warn(
            cells, plain.undefined_resamples(cells, evidence.n_resamples, method == "auto")
        )
        return Results(cells, evidence.n, names, evidence.keys)
