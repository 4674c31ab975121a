"""The best threshold, and how far to trust it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.thresholds.criteria import Goal, Limit, criterion_of
from fastmetrics.decisions.thresholds.guarantee import evidence_at, guaranteed
from fastmetrics.decisions.thresholds.limits import read_limits, unmet
from fastmetrics.decisions.thresholds.resampled import Rechooser
from fastmetrics.decisions.thresholds.sweeping import (
    SortedRows,
    narrowed_sweep,
    sorted_rows,
    sweep_of,
)
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.registry import MetricLike, named
from fastmetrics.errors import InputError, arg
from fastmetrics.inference import intervals
from fastmetrics.inference.scores import METHODS, Resampling, Scores, loaded_scores
from fastmetrics.inputs import options
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.printing import exact_text
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Seed


@dataclass(frozen=True)
class BestThreshold:
    """A chosen threshold, and what it does.

    - `threshold`: Rows with this score or more are flagged. Infinity flags nothing.
    - `value`: The objective at that threshold.
    - `tp`, `fp`, `fn`, `tn`: The true and false positives and negatives there, counted by weight.
    - `limits`: An `Estimate` at that threshold of each metric in `at_least` and `at_most`, by name.

    These are filled in only if `n_resamples` was given:

    - `low`, `high`: The interval for the best threshold.
    - `optimism`: How much better `value` looks because the same rows chose the threshold.
    - `corrected_value`: The value to expect on new rows: `value` without the `optimism`.
    - `samples`: The threshold that each resample chose.
    - `n_undefined`: The number of resamples on which no threshold could be chosen.
    """

    threshold: float
    value: float
    tp: float
    fp: float
    fn: float
    tn: float
    low: float | None = None
    high: float | None = None
    corrected_value: float | None = None
    optimism: float | None = None
    n_undefined: int = 0
    samples: Array | None = field(default=None, repr=False, compare=False)
    limits: dict[str, Estimate] = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        def shown(name: str) -> str:
            value = getattr(self, name)
            return exact_text(value) if isinstance(value, np.longdouble) else repr(value)

        names = (x.name for x in fields(self) if x.repr and getattr(self, x.name) != x.default)
        kept = (name for name in names if name != "limits" or self.limits)
        return f"BestThreshold({', '.join(f'{name}={shown(name)}' for name in kept)})"


def _widened(low: float, high: float, rows: SortedRows) -> tuple[float, float]:
    """A resample can only choose among the scores seen, and seldom past the last of a scarce class.

    So each end moves out until it has passed one more row of each class, but by no more than the
    interval's length, counting the gap below it in which every cut flags the same rows.
    """
    scores, positive = rows.scores[::-1], rows.stakes[None].up.take(rows.order[::-1])
    start, stop = np.searchsorted(scores, low, "right"), np.searchsorted(scores, high)
    below = scores[max(int(np.searchsorted(scores, low)) - 1, 0)]
    length = high - below if high > below else 0.0
    lowest, highest = low, high
    for members in (positive, ~positive):
        before, after = np.flatnonzero(members[:start]), stop + np.flatnonzero(members[stop:])
        lowest = min(lowest, scores[before[-2] if len(before) > 1 else 0])
        highest = max(highest, scores[after[1] if len(after) > 1 else -1])
    return max(lowest, low - length if length < np.inf else lowest), min(highest, high + length)


def _with_resamples(
    best: BestThreshold, scores: Scores, goal: Goal, resampling: Resampling, method: str
) -> BestThreshold:
    """Repeats the choice on each resample, for its interval and Efron's (1983) optimism."""
    rows, units = sorted_rows(scores.rows, goal.ledgers), scores.units()
    places, values = resampling.map(Rechooser(rows, goal, units.of_row), units).T
    defined = ~np.isnan(places)
    n_undefined = resampling.size - int(defined.sum())
    intervals.warn_of_undefined({"the choice of threshold": n_undefined}, resampling.size)
    ledger = goal.objective.ledger
    chosen = rows._replace(stakes={ledger: rows.stakes[ledger]}).sweep(
        places[defined].astype(np.int64)
    )
    samples = np.full(resampling.size, np.nan, chosen.thresholds.dtype)
    samples[defined] = chosen.thresholds
    low = high = optimism = np.nan
    if not intervals.is_hopeless(n_undefined, resampling.size):
        tail = units.widening.tail(resampling.tail)
        low, high = np.quantile(chosen.thresholds, [tail, 1 - tail], method="inverted_cdf")
        ends = _widened(low, high, rows) if method == "auto" else (low, high)
        low, high = np.array(ends, samples.dtype).tolist()
        optimism = float(np.mean(values[defined] - chosen.values(goal.objective).value))
    return replace(
        best,
        low=low,
        high=high,
        corrected_value=best.value - optimism,
        optimism=optimism,
        n_undefined=n_undefined,
        samples=samples,
    )


@public
def best_threshold(
    y_true: Column,
    y_score: Column,
    objective: MetricLike = "f1",
    *,
    at_least: Mapping[MetricLike, float] | None = None,
    at_most: Mapping[MetricLike, float] | None = None,
    guarantee: float | None = None,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    n_resamples: int | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    stratify: bool | Column = False,
    rng: Seed = None,
    progress: bool | None = None,
) -> BestThreshold:
    """Find the threshold with the best value of a metric, or with the lowest `Costs`.

    Returns a `BestThreshold`, with the `threshold`, the objective's `value` there, and the counts
    `tp`, `fp`, `fn` and `tn`. Among equally good thresholds, the highest is chosen.

    - `objective`: `Costs`, or a metric of the confusion matrix such as "f1" or "precision".
    - `at_least`: Lower limits on other such metrics, as in {"recall": 0.8}.
    - `at_most`: Upper limits, as in {"flagged": 0.05} to flag at most 5% of the rows.
    - `guarantee`: How often the limits should hold on new data, such as 0.95. Without it they hold
      on these rows, and on new data about half the time.
    - `n_resamples`: Repeat the choice on this many resamples, for its interval and its optimism.
    - `method`: "percentile" gives the plain interval, which is too short if a class is scarce.

    >>> best = fm.best_threshold([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9], fm.Costs(fp=1, fn=10))
    >>> best.threshold, best.value
    (0.3, 1.0)
    """
    options.one_of("method", method, METHODS)
    resampling = None
    if n_resamples is not None:
        resampling = Resampling.of(n_resamples, confidence_level, rng, progress)
    name, metric = named([objective]).popitem()
    given = read_limits(at_least, at_most)
    if guarantee is not None:
        guarantee = options.number("guarantee", guarantee, 0.5, 1, "[)")
        if not given:
            raise InputError(
                f"{arg('guarantee')} is for limits", f"give {arg('at_least=')} or {arg('at_most=')}"
            )
    with loaded_scores(
        y_true,
        y_score,
        [metric, *(limit[1] for limit in given)],
        data=data,
        sample_weight=sample_weight,
        cluster=cluster,
        time=time,
        stratify=stratify,
        pos_label=pos_label,
        drop_missing=drop_missing,
    ) as scores:
        rows = scores.rows
        limits = [Limit(criterion_of(x[0], x[1], rows), *x[2:]) for x in given]
        goal = Goal(
            criterion_of(name, metric, rows), 1 if is_greater_better(metric) else -1, limits
        )
        if guarantee is None:
            sweep = narrowed_sweep(rows, goal)
        else:
            sweep = sweep_of(rows, goal.ledgers)
            goal = guaranteed(goal, sweep, scores, guarantee)
        values = [sweep.values(criterion) for criterion in goal.criteria]
        if (at := goal.best(values)) is None:
            sweep = sweep_of(rows, goal.ledgers)
            raise unmet(goal, [sweep.values(limit.criterion) for limit in limits])
        tp, fp, positives, negatives, _ = map(float, sweep.sums[None].at(at))
        threshold, value = sweep.thresholds[at].item(), float(values[0].value[at])
        best = BestThreshold(threshold, value, tp, fp, positives - tp, negatives - fp)
        if limits:
            evidence = evidence_at(threshold, limits, scores, confidence_level)
            best.limits.update(
                {x: evidence.estimates(x).tolist()[0] for x in evidence.plan.metrics}
            )
        if resampling is None:
            return best
        return _with_resamples(best, scores, goal, resampling, method)
