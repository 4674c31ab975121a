"""`decline`: whether a model has got worse over time, and since when."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.change_point import FEWEST_PERIODS, rise_in
from fastmetrics.decisions.judging import per_case, sign_of, undefined_in
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.loading import loaded
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inputs.arrays import as_list
from fastmetrics.inputs.keys import Keys
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Span, Threshold

_MOST_DRAWS = 400_000


class Decline(Table):
    """A row for each model, group and metric. `periods` has the `Results` that were tested."""

    def __init__(self, columns: dict[str, Any], periods: Results) -> None:
        super().__init__(columns)
        self.periods = periods


def series_in(keys: Keys) -> list[tuple[Any, slice]]:
    """Each group's key, or None without `by`, and the span of its periods among `keys`."""
    groups = keys.only(slice(-1)).tolist() if len(keys) > 1 else [None] * keys.n_groups
    found, start = [], 0
    for group, members in groupby(groups):
        stop = start + sum(1 for _ in members)
        found.append((group, slice(start, stop)))
        start = stop
    return found


def _tested(
    series: Estimates, sizes: Array, starts: list[Any], sign: int, z: float, n_draws: int
) -> Any:
    """A row's since, gradual, before, after and pvalue. `sign` makes worse values higher."""
    kept = np.flatnonzero(np.isfinite(series.value))
    if len(kept) < FEWEST_PERIODS:
        return None, False, math.nan, math.nan, math.nan
    values, sizes = series.value[kept], sizes[kept]
    # A period without a mistake has a standard error of 0, but its interval still has a width.
    from_width = (series.field("high") - series.field("low")) / (2 * z)
    errors = np.fmax(series.field("standard_error"), np.where(np.isinf(from_width), 0, from_width))
    start, is_gradual, pvalue = rise_in(sign * values, errors[kept], sizes, n_draws)
    before, after = (np.average(values[x], weights=sizes[x]) for x in np.s_[:start, start:])
    return starts[kept[start]], is_gradual, before, after, pvalue


@public
def decline(
    y_true: Column | None,
    y_pred: Predictions,
    metrics: Metrics,
    *,
    time: Column,
    every: Span,
    data: Data | None = None,
    sample_weight: Column | None = None,
    by: KeyColumns | None = None,
    cluster: Column | None = None,
    query: Column | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    greater_is_better: bool | None = None,
    confidence_level: float = 0.95,
    rng: Seed = None,
    progress: bool | None = None,
) -> Decline:
    """Whether each metric has got worse over the periods, in one step or steadily, and since when.

    Good and bad periods that come and go are not a decline. It takes four periods to tell, and a
    dozen or more to see a small one. A total, such as `Costs`, is taken per unit of weight.

    Returns a table with a row for each `model`, `group` and `metric`. Its `periods` attribute is
    what `evaluate` gives with `ci=True`. The other columns are:

    - `worse`: Whether the decline is more than chance would give.
    - `since`: The start of its first period, or None where `worse` is false.
    - `gradual`: Whether a steady slide fits better than one step.
    - `before`, `after`: The mean on each side of the likeliest start, weighting periods by rows.
    - `pvalue`: One-sided. It allows for the choice of the start and, by Bonferroni's rule, for all
      the rows of the table. It is NaN with too few periods.

    - `every`: The length of a period of `time`, such as "1d" or "1w"; a number if `time` is.

    >>> day, noise = np.arange(3000) // 100, np.sin(np.arange(3000))
    >>> found = fm.decline(noise * (1 + (day >= 20)), 0 * noise, ["mae"], time=day, every=1)
    >>> found["since"].tolist()
    [20]
    """
    columns = {"sample_weight": sample_weight, "by": by, "cluster": cluster, "query": query}
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    source = {"data": data, "drop_missing": drop_missing, "time": time, "every": every}
    given = named(metrics)
    signs = {name: -sign_of(metric, greater_is_better) for name, metric in given.items()}
    records = {name: per_case(metric) for name, metric in given.items()}
    with loaded(y_true, y_pred, records, **source, **columns, **reading) as (plan, inputs):
        options: Any = {"confidence_level": confidence_level, "rng": rng, "progress": progress}
        periods = (evidence := Evidence(plan, inputs, **options)).results()
        undefined = {name: undefined_in(evidence, name) for name in given}
    assert periods.group_keys is not None
    starts, alpha = as_list(periods.group_keys.columns()[-1]), 1 - confidence_level
    cells = [*product(enumerate(inputs.models), series_in(periods.group_keys), plan.metrics)]
    n_draws = min(max(4000, math.ceil(20 * len(cells) / alpha)), _MOST_DRAWS)
    rows = []
    for (place, model), (group, span), name in cells:
        series = periods.estimates(name)[place, span]
        series = replace(series, value=np.where(undefined[name][place, span], np.nan, series.value))
        how = signs[name], evidence.z, n_draws
        since, *fit, pvalue = _tested(series, periods.n[span], starts[span], *how)
        is_worse = (pvalue := np.minimum(pvalue * len(cells), 1)) <= alpha
        rows.append((model, group, name, is_worse, since if is_worse else None, *fit, pvalue))
    kinds = {"model": object, "group": object, "metric": object, "worse": bool, "since": object}
    kinds |= {"gradual": bool, "before": float, "after": float, "pvalue": float}
    filled = zip(kinds.items(), zip(*rows, strict=True), strict=True)
    return Decline({name: np.fromiter(x, kind, len(x)) for (name, kind), x in filled}, periods)
