"""Many models in order of merit, with those that are tied for best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.decisions.judging import one_metric, sign_of
from fastmetrics.decisions.thresholds import BestThreshold
from fastmetrics.definitions.registry import MetricLike
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.contrasts import simultaneous
from fastmetrics.inference.evidence import Evidence
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed

MOST_MODELS = 2000


class Leaderboard(Table):
    """A `Table` with a row for each model, best first. Its columns are:

    - `model`: The model's name.
    - `value`, `low`, `high`: Its own value of the metric, and the interval of that.
    - `difference`: Its value minus the best model's.
    - `pvalue`: The test of that difference, corrected for comparing every pair of models.
    - `tied`: True if the data cannot tell it from the best model, and for the best itself.

    It also has these attributes:

    - `best`: The name of the best model.
    - `metric`: The name of the metric.
    - `values`: A dict of each model's `Estimate`, best first.
    - `differences`: A dict with an `Estimate` of each model minus the best. These intervals are
      widened so that they all hold together.
    - `confidence_level`: The level of all the intervals.
    """

    def __init__(
        self,
        metric: str,
        values: Mapping[Any, Estimate],
        differences: Mapping[Any, Estimate],
        confidence_level: float,
    ) -> None:
        self.metric, self.values, self.differences = metric, values, differences
        self.best, self.confidence_level = next(iter(values)), confidence_level
        columns = {"model": np.fromiter(values, object, len(values))}
        for name in ("value", "low", "high"):
            columns[name] = np.array([getattr(x, name) for x in values.values()])
        columns["difference"] = np.array([differences[model].value for model in values])
        columns["pvalue"] = np.array([differences[model].pvalue for model in values], float)
        # With too few rows for a test, nothing tells a model from the best.
        is_behind = (columns["pvalue"] < 1 - confidence_level) | np.isnan(columns["value"])
        super().__init__({**columns, "tied": ~is_behind})


def _cuts_and_optimism(threshold: Any) -> tuple[Any, dict[Any, float]]:
    if not isinstance(threshold, Mapping):
        return threshold, {}
    chosen = {model: x for model, x in threshold.items() if isinstance(x, BestThreshold)}
    optimism = {model: float(np.nan_to_num(x.optimism or 0.0)) for model, x in chosen.items()}
    return {**threshold, **{model: x.threshold for model, x in chosen.items()}}, optimism


@public
def leaderboard(
    y_true: Column | None,
    y_pred: Predictions,
    metric: MetricLike,
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    query: KeyColumns | None = None,
    threshold: float | Mapping[Any, float | BestThreshold | None] | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    greater_is_better: bool | None = None,
    confidence_level: float = 0.95,
    n_resamples: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> Leaderboard:
    """Rank models by one metric, and mark those that the data cannot tell from the best.

    Returns a `Leaderboard`: a `Table` of `model`, `value`, `low`, `high`, `difference` from the
    best, `pvalue` and `tied`. The p-values are corrected for comparing every pair of models.

    - `y_true`: The truths. If `y_pred` holds marks per item, pass None and the metric "mean".
    - `y_pred`: A dict of the models' predictions or, with `data`, a list of their columns.
    - `threshold`: One for all the models, or a dict by model. A value in the dict may be a
      `BestThreshold` that was chosen on these rows for this metric. Its `optimism` is then taken
      off that model's value.

    >>> marks = {"a": [1, 1, 1, 0] * 50, "b": [1, 0, 0, 0] * 50, "c": [0, 1, 1, 1] * 50}
    >>> board = fm.leaderboard(None, marks, "mean")
    >>> board["model"].tolist(), board["tied"].tolist()
    (['a', 'c', 'b'], [True, True, False])
    """
    metrics, (threshold, optimism) = one_metric(metric), _cuts_and_optimism(threshold)
    ((name, record),) = metrics.items()
    sign = sign_of(record, greater_is_better)
    columns = {"sample_weight": sample_weight, "cluster": cluster, "time": time, "query": query}
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    with loaded(
        y_true, y_pred, metrics, data=data, drop_missing=drop_missing, **columns, **reading
    ) as (plan, inputs):
        models = inputs.model_names
        if models is None:
            raise InputError(
                f"{arg('y_pred')} must name its models",
                f"give a dict of them, or a list of columns with {arg('data=')}",
            )
        if len(models) > MOST_MODELS:
            raise InputError(
                f"a leaderboard takes at most {MOST_MODELS:,} models, not {len(models):,}"
            )
        evidence = Evidence(plan, inputs, confidence_level, rng, n_resamples, progress)
        shift = -np.array([optimism.get(model, 0.0) for model in models])
        values = evidence.estimates(name)[:, 0]
        # Optimism is only an estimate, so the interval still reaches as far as without it.
        values = replace(
            values,
            value=values.value + shift,
            low=values.field("low") + np.minimum(shift, 0),
            high=values.field("high") + np.maximum(shift, 0),
        )
        order = np.argsort(-sign * values.value, kind="stable")
        # The best model was picked by the data, so the family is every pair (Tukey).
        first, second = np.triu_indices(len(models), 1)
        from_best = evidence.differences(name, (order, 0), (order[0], 0))
        (differences,) = simultaneous(
            [from_best.shifted(shift[order] - shift[order[0]])],
            among=[evidence.differences(name, (first, 0), (second, 0))]
            if len(models) > 1
            else None,
        )
        evidence.warn()
    ranked = [models[k] for k in order]
    return Leaderboard(
        name,
        dict(zip(ranked, values[order].tolist(), strict=True)),
        dict(zip(ranked, differences.tolist(), strict=True)),
        confidence_level,
    )
