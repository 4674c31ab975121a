"""Gaps between groups: from a reference group, or from the smallest value to the largest."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.judging import undefined_in
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import InputError, arg, warn, warn_undefined
from fastmetrics.inference.cautions import caution_about
from fastmetrics.inference.contrasts import Contrasts, simultaneous
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.thin_groups import without_intervals
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.results.estimates import Estimate, Estimates
from fastmetrics.results.results import Results
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Threshold

_EXTREME_GROUPS = 50  # with more groups than twice this, only the pairs of the outermost are formed


class Gaps(Results):
    """`Results` in which each value is the `Estimate` of a gap.

    - `by_group`: The `Results` of each group's own values, with intervals.
    - `left_out`: For each metric that is undefined in some groups, their keys.
    - `reference`: The group that the others are compared with, or None.
    - `ratio`: Whether the gaps are ratios.
    """

    by_group: Results
    left_out: dict[str, list[Any]]
    reference: Any
    ratio: bool

    def __getitem__(self, metric: str | Metric) -> Any:
        found = super().__getitem__(metric)
        if self.reference is None or not (
            left_out := {*self.left_out.get(self.name_of(metric), ())}
        ):
            return found

        def kept(gaps: dict[Any, Estimate]) -> dict[Any, Estimate]:
            return {k: x for k, x in gaps.items() if k not in left_out or not np.isnan(x.value)}

        return kept(found) if self.models is None else {k: kept(x) for k, x in found.items()}


class _Pairs(NamedTuple):
    """Pairs of one model's groups, the larger value first. There may be more: `n_possible`."""

    contrasts: Contrasts
    n_possible: int


def _pairs(evidence: Evidence, name: str, model: int, defined: Array, ratio: bool) -> _Pairs:
    values, groups = evidence.values(name)[model], np.flatnonzero(defined)
    n_possible = len(groups) * (len(groups) - 1) // 2
    if len(groups) > 2 * _EXTREME_GROUPS:
        low, high = (x[model] for x in evidence.limits(name, 2 * evidence.z))
        ranked = [groups[np.argsort(x[groups])] for x in (values, low, high)]
        groups = np.unique([(x[:_EXTREME_GROUPS], x[-_EXTREME_GROUPS:]) for x in ranked])
    groups = groups[np.argsort(-values[groups], kind="stable")]
    larger, smaller = ((model, groups[x]) for x in np.triu_indices(len(groups), 1))
    pair = (smaller, larger) if ratio else (larger, smaller)
    return _Pairs(evidence.differences(name, *pair, ratio), n_possible)


def _widest(pairs: Estimates, metric: Metric, ratio: bool) -> Estimate:
    """From intervals that hold for all pairs at once, whichever pair is truly the furthest apart.

    A pair with no interval could be as far apart as the metric allows.
    """
    low, high, pvalue = (pairs.field(x) for x in ("low", "high", "pvalue"))
    value = np.nan_to_num(pairs.value, nan=1.0 if ratio else 0.0, posinf=np.inf)
    (widest,) = pairs[[value.argmin() if ratio else value.argmax()]].tolist()
    if np.isnan(low).all():
        return widest
    if ratio:
        with np.errstate(divide="ignore"):
            ends = np.nan_to_num(np.minimum(low, 1 / high)).min(), np.fmin.reduce(high, initial=1)
    else:
        most = np.fmin(np.maximum(high, -low), metric.range[1] - metric.range[0])
        ends = np.fmax.reduce(low, initial=0), most.max()
    method = pairs.field("method")[~np.isnan(low)][0]
    least = float(np.nanmin(pvalue))
    return replace(widest, low=float(ends[0]), high=float(ends[1]), pvalue=least, method=method)


def _ranges(evidence: Evidence, undefined: dict[str, Array], ratio: bool) -> dict[str, Estimates]:
    families = {
        (name, model): _pairs(evidence, name, model, ~flags, ratio)
        for name, by_model in undefined.items()
        for model, flags in enumerate(by_model)
        if np.count_nonzero(~flags) > 1
    }
    contrasts = [x.contrasts for x in families.values()]
    unformed = sum(x.n_possible - x.contrasts.shape[0] for x in families.values())
    each = simultaneous(contrasts, more=unformed) if contrasts else []
    found = dict(zip(families, each, strict=True))
    nothing = Estimate(np.nan, np.nan, np.nan, np.nan, np.nan)
    return {
        name: Estimates.stack(
            [
                _widest(found[name, model], metric, ratio) if (name, model) in found else nothing
                for model in range(evidence.n_models)
            ]
        )[:, None]
        for name, metric in evidence.plan.metrics.items()
    }


def _from_reference(
    evidence: Evidence, undefined: dict[str, Array], reference: int, others: Array, ratio: bool
) -> dict[str, Estimates]:
    models = np.arange(evidence.n_models)[:, None]
    contrasts = [
        evidence.differences(name, (models, others), (models, reference), ratio)
        for name in undefined
    ]
    cells = {}
    for (name, flags), found in zip(undefined.items(), simultaneous(contrasts), strict=True):
        lacking = flags[:, others] | flags[:, [reference]]
        fields = ("value", "low", "high", "standard_error", "pvalue")
        cells[name] = replace(
            found, **{x: np.where(lacking, np.nan, found.field(x)) for x in fields}
        )
    return cells


@public
def gaps(
    y_true: Column | None,
    y_pred: Predictions,
    metrics: Metrics,
    *,
    by: KeyColumns,
    reference: Hashable = None,
    ratio: bool = False,
    data: Data | None = None,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    query: KeyColumns | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> Gaps:
    """How far metrics differ between groups: the largest value minus the smallest.

    Returns `Gaps`, indexed by metric, then by model if there are several, and then by group if
    there is a `reference`. Each gap is an `Estimate`. Its interval and `pvalue` are corrected for
    the number of comparisons in the call. A group where a metric is undefined is left out of its
    gap, and named in a warning and in `left_out`.

    - `by`: One column of keys, or several, whose groups are compared.
    - `reference`: The key of one group. Each other group's gap is then its value minus this one's.
    - `ratio`: Divide instead: the smallest by the largest, or each group by the reference.

    >>> flags, group = [1, 1, 1, 0, 1, 0, 0, 0], list("AAAABBBB")
    >>> fm.gaps([1, 0] * 4, flags, ["flagged"], by=group, reference="A")["flagged"]["B"].value
    -0.5
    """
    ratio = options.flag("ratio", ratio)
    columns = {"sample_weight": sample_weight, "cluster": cluster, "time": time, "query": query}
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    with loaded(
        y_true, y_pred, metrics, by=by, data=data, drop_missing=drop_missing, **columns, **reading
    ) as (plan, inputs):
        evidence = Evidence(plan, inputs, confidence_level, rng, n_resamples, progress)
        if (keys := evidence.keys) is None or keys.n_groups < 2:
            raise InputError(f"{arg('by')} must have at least two groups to compare")
        groups, models = keys.tolist(), inputs.model_names
        undefined = {name: undefined_in(evidence, name) for name in plan.metrics}
        for name in plan.metrics if ratio else ():
            if (evidence.values(name) < 0).any():
                raise InputError(f"{name} is negative in a group", f"leave out {arg('ratio=True')}")
        if reference is None:
            found = Gaps(_ranges(evidence, undefined, ratio), evidence.n.sum(), models)
        elif reference in groups:
            place = groups.index(reference)
            others = np.delete(np.arange(len(groups)), place)
            cells = _from_reference(evidence, undefined, place, others, ratio)
            found = Gaps(cells, evidence.n[others], models, keys.take(others))
        else:
            raise InputError(
                f"{arg('reference')} is {reference!r}, which is not a group",
                f"the groups are {listed(groups)}",
            )
        own = {name: evidence.estimates(name) for name in plan.metrics}
        found.by_group = Results(own, evidence.n, models, keys)
        found.reference, found.ratio = reference, ratio
        found.left_out = {
            name: [groups[k] for k in np.flatnonzero(flags.any(axis=0))]
            for name, flags in undefined.items()
            if flags.any()
        }
        _warn(evidence, found, undefined)
    return found


def _warn(evidence: Evidence, found: Gaps, undefined: dict[str, Array]) -> None:
    causes, kept = [], {}
    for name, flags in undefined.items():
        if keys := found.left_out.get(name):
            causes.append(
                f"the gap in {name} leaves out {listed(keys, 20)}, where "
                + evidence.plan.metrics[name].undefined_when
            )
        elif found.ratio and np.isnan(found.estimates(name).value).any():
            causes.append(f"a ratio of {name} is undefined, as it is 0 in both groups")
        own = found.by_group.estimates(name)
        kept[name] = replace(own, method=np.where(flags, "", own.field("method")))
    if message := "; ".join(filter(None, [*causes, without_intervals(kept, evidence.keys)])):
        warn_undefined(message)
    if caution := caution_about(evidence):
        warn(caution)
