"""Every segment of given columns, with a test of whether a model is worse there."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.judging import (
    cautious_pvalue,
    effective_sizes,
    has_only_its_spread,
    per_case,
    sign_of,
    undefined_in,
)
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.contrasts import inverted
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import mover
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.groups import crossed
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Threshold

_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _FEWEST_CLUSTERS = 20, 10, 5


class _Comparison:
    """One metric of one model in each segment, with its one-sided p-value for being worse."""

    def __init__(self, evidence: Evidence, name: str, model: int, sign: int) -> None:
        self._evidence, self._name, self._model, self._sign = evidence, name, model, sign
        self._cell = evidence.uncertainty(name, model)
        self.value = np.where(undefined_in(evidence, name)[model], np.nan, self._cell.value)
        self._weights = evidence.statistics[model].weights(name).weight
        self._sizes = effective_sizes(evidence, name, model)

    def _shares_and_pooled_errors(self, error: Array) -> tuple[Array, Array]:
        """Each segment's share of the weight, and its error if its rows were like the others'."""
        share = np.where(np.isfinite(error + self.value), self._weights, 0.0)
        share, size = share / share.sum(), self._sizes
        spread = np.where(share > 0, share * error * error * size, 0.0)
        return share, np.sqrt(np.maximum(spread.sum() - spread, 0) / (1 - share) / size)

    def _pvalue(self, harm: Array, own: Array, pooled: Array, safe: Callable[[], Array]) -> Array:
        """`safe` gives the two-sided p-value that the safe intervals do."""
        cautious = cautious_pvalue(harm, own, pooled, self._sizes)
        if has_only_its_spread(self._evidence, self._name):
            return cautious
        return np.maximum(cautious, safe() / 2)

    def with_the_others(self, overall: float) -> Array:
        """A segment must be worse than the mean of the segments, and than the whole.

        For a mean the two are the same. But every segment's AUC may be below the whole's, and the
        average precision of small segments runs high.
        """
        cell, sign = self._cell, self._sign
        error = np.where(np.isnan(self.value), np.nan, cell.standard_error)
        share, pooled = self._shares_and_pooled_errors(error)
        mean = np.nansum(share * self.value)
        harm = np.where(
            share < 1, np.minimum(sign * mean, sign * overall) - sign * self.value, np.nan
        )
        variances = np.nan_to_num((share * np.fmax(error, pooled)) ** 2)
        others = np.sqrt(np.maximum(variances.sum() - variances, 0))

        def reach(z: float) -> Array:
            return mover((1 - share) * abs(cell.limits(z)[sign > 0] - self.value), z * others)

        own, pooled = (np.hypot((1 - share) * x, others) for x in (error, pooled))
        return self._pvalue(
            harm, own, pooled, lambda: inverted(reach, np.maximum(harm, 0), self._evidence.z)
        )

    def with_a_baseline(self, baseline: int) -> Array:
        groups = np.arange(len(self.value))
        contrast = self._evidence.differences(self._name, (self._model, groups), (baseline, groups))
        harm, error = -self._sign * contrast.value + 0 * self.value, contrast.standard_error
        _, pooled = self._shares_and_pooled_errors(error)
        return self._pvalue(harm, error, pooled, lambda: contrast.pvalue)


def _scarcities(evidence: Evidence) -> Array:
    """For each segment, what it has too few of, or ""."""
    inputs, reading, groups = evidence.inputs, evidence.data.readings[0], evidence.inputs.groups
    assert groups is not None
    counts = [(evidence.n, _FEWEST_ROWS, "row", "rows")]
    if inputs.has_row_per_query:
        counts = [(evidence.n, _FEWEST_ROWS, "query", "queries")]
    elif len(reading.binary_classes) == 2:
        positive = reading.view("binary" if evidence.plan.choices.scores else "labels").block().y
        by_class = backend().scatter_add(
            groups.codes * np.int64(2) + positive, None, 2 * groups.size
        )
        counts.append((by_class[1::2], _FEWEST_OF_A_CLASS, "positive", "positives"))
        counts.append((by_class[::2], _FEWEST_OF_A_CLASS, "negative", "negatives"))
    if inputs.cluster is not None:
        group_of_pair = np.empty((pairs := crossed(groups, inputs.grouped_by("cluster"))).size, int)
        group_of_pair[pairs.codes] = groups.codes
        counts.append((np.bincount(group_of_pair), _FEWEST_CLUSTERS, "cluster", "clusters"))
    reasons = np.full(groups.size, "", object)
    for count, fewest, one, many in counts:
        few = (count < fewest) & (reasons == "")
        texts = [f"no {many}", f"1 {one}", *(f"{k} {many}" for k in range(2, fewest))]
        reasons[few] = np.array(texts, object)[count[few].astype(int)]
    return reasons


def _table(
    evidence: Evidence, parts: list[dict[str, Any]], signs: list[int], alpha: float
) -> Table:
    """From the columns of each model and metric."""
    assert evidence.keys is not None
    keys, scarcities = evidence.keys, _scarcities(evidence)
    n_tests = sum(np.count_nonzero(~np.isnan(x["pvalue"])) for x in parts)
    for part, sign in zip(parts, signs, strict=True):
        pvalue = part["pvalue"] = np.minimum(part["pvalue"] * n_tests, 1.0)
        lacking = np.where(np.isnan(pvalue) & (scarcities == ""), "no interval", scarcities)
        part |= {"worse": pvalue < alpha, "thin": np.where(pvalue < alpha, "", lacking)}
        order = np.lexsort([sign * (part["value"] - part["reference"]), part["thin"] != ""])
        part |= {name: np.broadcast_to(x, len(order))[order] for name, x in part.items()}
    columns: dict[str, Any] = {name: np.concatenate([x[name] for x in parts]) for name in parts[0]}
    model, group = columns.pop("model"), columns.pop("group")
    typed = keys.columns()
    whole = typed[0] if len(keys) == 1 else np.fromiter(keys.tolist(), object, keys.n_groups)
    taken = {None, "model", "group", *columns}
    own = {name: x[group] for name, x in zip(keys.names, typed, strict=True) if name not in taken}
    return Table({"model": model, "group": whole[group], **own, **columns})


@public
def segments(
    y_true: Column | None,
    y_pred: Predictions,
    metrics: Metrics,
    *,
    by: KeyColumns,
    baseline: Hashable = None,
    data: Data | None = None,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    query: KeyColumns | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    greater_is_better: bool | None = None,
    confidence_level: float = 0.95,
    n_resamples: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> Table:
    """Every segment's value, worst first, and whether it is clearly worse than the others.

    Returns a `Table` with a row for each model, metric and segment: `model`, `group` and any named
    keys, `metric`, `n`, and `value` from `low` to `high`. `reference` is the value on all the rows.
    `worse` marks the segments that are clearly worse, by a `pvalue` that is corrected for the size
    of the table. If a segment is too small to judge, `thin` says why, as in "3 positives", and it
    comes last. A total, such as `Costs`, is taken per unit of weight.

    - `by`: One column of keys, or several, whose groups are the segments.
    - `baseline`: The name of one of the models. Each other model is then tested against it within
      each segment, and `reference` is its value there.

    >>> row = np.arange(600)
    >>> shop, error = np.array(["a", "b", "c"])[row % 3], np.sin(row)
    >>> table = fm.segments(0 * row, error + 2 * (shop == "b"), ["mae"], by=shop)
    >>> table["group"][table["worse"]].tolist()
    ['b']
    """
    given = named(metrics)
    signs = {name: sign_of(metric, greater_is_better) for name, metric in given.items()}
    records = {name: per_case(metric) for name, metric in given.items()}
    columns = {"sample_weight": sample_weight, "cluster": cluster, "time": time, "query": query}
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    with loaded(
        y_true, y_pred, records, by=by, data=data, drop_missing=drop_missing, **columns, **reading
    ) as (plan, inputs):
        models = list(inputs.models)
        if not inputs.keys:
            raise InputError(f"{arg('by')} must give the segments")
        if baseline is not None and (baseline not in models or len(models) < 2):
            raise InputError(
                f"{arg('baseline')} must name one of several models", f"they are {listed(models)}"
            )
        evidence = Evidence(plan, inputs, confidence_level, rng, n_resamples, progress)
        parts = []
        for k, model in enumerate(models):
            if baseline is not None and model == baseline:
                continue
            overall = (
                None if baseline is not None else plan.finish(plan.build(plan.read(inputs, model)))
            )
            for name, sign in signs.items():
                comparison = _Comparison(evidence, name, k, sign)
                with np.errstate(all="ignore"):
                    if overall is None:
                        reference = evidence.values(name)[models.index(baseline)]
                        pvalue = comparison.with_a_baseline(models.index(baseline))
                    else:
                        reference = overall[name].value
                        pvalue = comparison.with_the_others(reference)
                own = evidence.estimates(name)[k]
                parts.append(
                    {
                        "model": np.fromiter([model], object, 1),
                        "group": np.arange(len(pvalue)),
                        "metric": np.fromiter([name], object, 1),
                        "n": evidence.n.astype(np.int64),
                        "value": comparison.value,
                        "low": own.low,
                        "high": own.high,
                        "reference": reference,
                        "pvalue": pvalue,
                    }
                )
        return _table(evidence, parts, [signs[x["metric"][0]] for x in parts], 1 - confidence_level)
