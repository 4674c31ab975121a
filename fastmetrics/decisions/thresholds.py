"""Choosing where to cut: count metrics and costs at every threshold, from one sweep."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.counts import at_thresholds
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.definitions.registry import as_metric
from fastmetrics.engine.reading import Reading
from fastmetrics.inference import intervals
from fastmetrics.inference.ranked_study import on_resamples, read_scores
from fastmetrics.inputs import options
from fastmetrics.results.tables import Column, Table
from fastmetrics.statistics.curves import Curve, curve_of
from fastmetrics.statistics.tally import SCORES, Ranked, ranked

Criterion: TypeAlias = Metric | Costs
_ROUNDING = 1e-12  # values this close, relative to their size, are equal
_BLOCK = 1 << 14  # thresholds at a time, so that a formula's temporaries stay in cache


@dataclass(frozen=True)
class BestThreshold:
    """The chosen threshold, the objective's value there, and the weighted counts.

    `threshold` is a score, or infinity to flag nothing. With resampling, `low` and `high` bound the
    threshold, `samples` holds each resample's choice, and `corrected_value` is `value` less the
    `optimism` that comes of choosing and measuring on the same rows.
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


def _criterion(given: Any) -> tuple[str, Criterion]:
    if isinstance(given, Costs):
        return "cost", given
    metric = as_metric(given)
    if metric.kind != "labels":
        raise ValueError(
            f"{metric.name} does not depend on a threshold; use a count metric or Costs"
        )
    return given if isinstance(given, str) else metric.name, metric


class RowCosts:
    """Costs that vary by row, in the order of the sorted rows."""

    def __init__(self, costs: Costs, ranked: Ranked, n_rows: int) -> None:
        costs.check_length(n_rows)

        def of(cell: str) -> Any:
            values = getattr(costs, cell)
            return values[ranked.order].astype(np.float64) if np.ndim(values) else values

        positive = ranked.rows.positive
        weight: Any = 1.0 if ranked.rows.weight is None else ranked.rows.weight
        self._if_flagged = np.where(positive, of("tp"), of("fp")) * weight
        self._if_passed = np.where(positive, of("fn"), of("tn")) * weight
        self._ranked = ranked

    def totals(self, times: Array | None) -> Array:
        """The total cost at each threshold, with each row counting `times`."""
        flagged, passed = (
            self._ranked.running(x if times is None else x * times)
            for x in (self._if_flagged, self._if_passed)
        )
        return flagged + (passed[-1] - passed)


class _Sweep:
    """Criteria at every threshold, on the rows as given or on a resample of them."""

    def __init__(self, reading: Reading, criteria: Iterable[Criterion], resamples: bool) -> None:
        rows = reading.view("binary")
        by_row = [x for x in criteria if isinstance(x, Costs) and x.by_row]
        self.ranked: Ranked | None = None
        if not (by_row or resamples):
            self.curve = curve_of(rows)
            return
        piece = SCORES.single(rows.block())
        if piece.weight is None or piece.weight.all():
            self.ranked = ranked(piece)
        else:
            counted = np.flatnonzero(piece.weight)
            subset = ranked(piece.take(counted))
            self.ranked = subset._replace(order=counted[subset.order])
        scores = self.ranked.rows.score[self.ranked.last]
        self.curve = Curve.from_scores(scores, *self.ranked.flagged())
        self._row_costs = {costs: RowCosts(costs, self.ranked, len(rows)) for costs in by_row}

    def resampled(self, times: Array) -> Curve:
        assert self.ranked is not None
        return Curve(self.curve.thresholds, *self.ranked.flagged(times))

    def values(self, criterion: Criterion, curve: Curve, times: Array | None = None) -> Filled:
        _, tp, fp = curve
        if isinstance(criterion, Costs) and criterion.by_row:
            return Filled(self._row_costs[criterion].totals(times), np.zeros(len(tp), bool))
        out = Filled(np.empty(len(tp)), np.zeros(len(tp), bool))

        def fill(chunk: slice) -> None:
            for start in range(chunk.start, chunk.stop, _BLOCK):
                part = slice(start, min(start + _BLOCK, chunk.stop))
                cells = tp[part], fp[part], tp[-1], fp[-1]
                if isinstance(criterion, Costs):
                    out.value[part] = criterion.total(*cells)
                else:
                    out.value[part], out.undefined[part] = at_thresholds(criterion, *cells)

        parallel_map(fill, chunks(len(tp)))
        return out


def threshold_table(
    y_true: Any,
    y_score: Any,
    metrics: Any = ("precision", "recall", "fpr", "f1"),
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> Table:
    """Counts, count metrics and `Costs` of flagging `y_score >= threshold`, per distinct score.

    Rows descend from a threshold of infinity, which flags nothing. Some ratios are always 0/0 at
    the two ends; they take their usual stand-in without a warning.

    >>> fm.threshold_table([0, 1, 1], [0.5, 0.2, 0.9], ["recall"])
    threshold  tp  fp  fn  tn  recall
          inf   0   0   2   1       0
          0.9   1   0   1   1     0.5
          0.5   1   1   1   0     0.5
          0.2   2   1   0   0       1
    """
    if isinstance(metrics, Mapping):
        criteria = {name: _criterion(given)[1] for name, given in metrics.items()}
    else:
        pairs = [
            *map(_criterion, [metrics] if isinstance(metrics, str | Metric | Costs) else metrics)
        ]
        if len(criteria := dict(pairs)) < len(set(pairs)):
            raise ValueError("two metrics or costs have the same name; pass a dict to name them")
    sweep = _Sweep(read_scores(y_true, y_score, sample_weight, pos_label), criteria.values(), False)
    thresholds, tp, fp = sweep.curve
    columns: dict[str, Column] = {
        "threshold": thresholds,
        "tp": tp,
        "fp": fp,
        "fn": tp[-1] - tp,
        "tn": fp[-1] - fp,
    }
    for name, criterion in criteria.items():
        if name in columns and getattr(criterion, "name", None) != name:
            raise ValueError(f"the table has its own column {name!r}; give the metric another name")
        columns[name] = sweep.values(criterion, sweep.curve).value
    table = Table(columns)
    table.exact_columns = ("threshold",)
    return table


class _Limit(NamedTuple):
    name: str
    criterion: Criterion
    bound: float
    sign: int  # 1 for a floor, -1 for a ceiling

    def holds(self, values: Filled) -> Array:
        slack = _ROUNDING * abs(self.bound)
        return (self.sign * (values.value - self.bound) >= -slack) & ~values.undefined

    def __str__(self) -> str:
        return f"{self.name} {'>=' if self.sign > 0 else '<='} {self.bound:g}"


def _limits(name: str, given: Any, sign: int) -> list[_Limit]:
    if not isinstance(given, Mapping | None):
        raise ValueError(
            f"{name} must be a dict from metric to limit, such as {{'precision': 0.9}}"
        )
    return [
        _Limit(*_criterion(key), options.number(name, bound, ends="()"), sign)
        for key, bound in (given or {}).items()
    ]


def _unmet(limits: list[_Limit], values: list[Filled], objective: str) -> ValueError:
    holds = [limit.holds(x) for limit, x in zip(limits, values, strict=True)]
    if not limits or np.all(holds, axis=0).any():
        return ValueError(
            f"{objective} is undefined at every threshold allowed; is a class absent?"
        )
    nearest = []
    for k, (limit, (value, undefined)) in enumerate(zip(limits, values, strict=True)):
        with_others = np.all([~undefined, *holds[:k], *holds[k + 1 :]], axis=0)
        reachable = value[with_others if with_others.any() else ~undefined]
        if len(reachable) and (with_others.any() or not holds[k].any()):
            best = limit.sign * (limit.sign * reachable).max()
            condition = " within the other limits" * (with_others.any() and len(limits) > 1)
            nearest.append(f"; the nearest reachable {limit.name}{condition} is {best:.6g}")
    return ValueError(f"no threshold has {' and '.join(map(str, limits))}{''.join(nearest)}")


def _best(values: Filled, sign: int, allowed: list[Array]) -> int | None:
    """The highest threshold among the best ones."""
    allowed_everywhere = np.logical_and.reduce([~values.undefined, *allowed])
    gains = np.where(allowed_everywhere, sign * values.value, -np.inf)
    top = gains.max()
    if top == -np.inf:
        return None
    return int((gains >= (top - _ROUNDING * abs(top) if top < np.inf else top)).argmax())


def best_threshold(
    y_true: Any,
    y_score: Any,
    objective: str | Metric | Costs = "f1",
    *,
    at_least: Mapping[Any, float] | None = None,
    at_most: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    cluster: Any = None,
    stratify: Any = False,
    rng: Any = None,
    progress: bool | None = None,
) -> BestThreshold:
    """The threshold with the best count metric or the lowest `Costs`; of equals, the highest.

    `at_least` and `at_most` limit other count metrics or costs; "flagged" is the share flagged.
    With `n_resamples` the choice is repeated on each bootstrap resample, which gives its interval
    and Efron's (1983) estimate of its optimism.

    >>> best = fm.best_threshold([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9], fm.Costs(fp=1, fn=10))
    >>> best.threshold, best.value
    (0.3, 1.0)
    """
    if n_resamples is not None:
        n_resamples = intervals.checked_resamples(n_resamples, confidence_level)
    name, criterion = _criterion(objective)
    sign = 1 if isinstance(criterion, Metric) and criterion.greater_is_better else -1
    limits = _limits("at_least", at_least, 1) + _limits("at_most", at_most, -1)
    reading = read_scores(y_true, y_score, sample_weight, pos_label)
    sweep = _Sweep(reading, [criterion, *(x.criterion for x in limits)], n_resamples is not None)

    def choose(curve: Curve, times: Array | None) -> tuple[int | None, Array]:
        values = sweep.values(criterion, curve, times)
        allowed = [x.holds(sweep.values(x.criterion, curve, times)) for x in limits]
        return _best(values, sign, allowed), values.value

    thresholds, tp, fp = sweep.curve
    at, apparent = choose(sweep.curve, None)
    if at is None:
        raise _unmet(limits, [sweep.values(x.criterion, sweep.curve) for x in limits], name)
    caught, false_alarms = float(tp[at]), float(fp[at])
    missed, passed = float(tp[-1]) - caught, float(fp[-1]) - false_alarms
    best = BestThreshold(
        thresholds[at].item(), float(apparent[at]), caught, false_alarms, missed, passed
    )
    if n_resamples is None or sweep.ranked is None:
        return best

    def repeat(times: Array) -> tuple[float, float]:
        place, values = choose(sweep.resampled(times), times)
        return (
            (np.nan, np.nan)
            if place is None
            else (thresholds[place], values[place] - apparent[place])
        )

    design = cluster, stratify, rng, progress
    samples, widening = on_resamples(repeat, reading, sweep.ranked, n_resamples, *design)
    defined = samples[~np.isnan(samples).any(axis=1)]
    n_undefined = n_resamples - len(defined)
    intervals.warn_of_undefined({"the choice of threshold": n_undefined}, n_resamples)
    low = high = optimism = np.nan
    if not intervals.is_hopeless(n_undefined, n_resamples):
        tail = widening.tail(intervals.tail_of(confidence_level))
        low, high = np.quantile(defined[:, 0], [tail, 1 - tail], method="inverted_cdf").tolist()
        optimism = float(defined[:, 1].mean())
    return replace(
        best,
        low=low,
        high=high,
        corrected_value=best.value - optimism,
        optimism=optimism,
        n_undefined=n_undefined,
        samples=samples[:, 0],
    )
