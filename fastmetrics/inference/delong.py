"""DeLong's variance of an AUC, and of the difference between two.

DeLong, DeLong and Clarke-Pearson (1988); for clusters, Obuchowski (1997).
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import SMALLEST_CHUNK, parallel_map
from fastmetrics.errors import InputError, arg
from fastmetrics.inference import plain
from fastmetrics.inference.bootstrap import evidence_for
from fastmetrics.inference.dependence import spread_of
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.methods.base import weighed
from fastmetrics.inference.methods.ranks import OfAuc
from fastmetrics.inference.units import kinds_of_units
from fastmetrics.inputs import options
from fastmetrics.inputs.rows import Rows
from fastmetrics.results.estimates import Estimate, Estimates
from fastmetrics.spellings import public
from fastmetrics.statistics.tally import SCORES, grouped_order
from fastmetrics.typing import Column, Data, KeyColumns, Label

WALD = "DeLong"
_TOO_FEW = "DeLong's variance needs two or more positives and negatives, in different clusters"


def _is_auc(evidence: Evidence, name: str) -> bool:
    forms = (reading.form for reading in evidence.data.readings)
    return all(evidence.methods(form)[name] is OfAuc for form in forms)


def _degrees(cell: Any) -> Array:
    """Of Student's t for clusters or stretches of time, and infinite for rows."""
    counts = [np.bincount(x.units.group, minlength=len(cell.value)) for x in cell.pieces]
    return np.min(
        [np.full(len(cell.value), np.inf), *(np.where(x, x - 1, np.inf) for x in counts)], axis=0
    )


def _by_rows(evidence: Evidence) -> tuple[Array, Array]:
    """Each model's AUC less the last's, and its variance if rows are independent, by group.

    Both come from how many more rivals outscore each row, so no model's own AUC is needed.
    """
    blocks = [evidence.data.rows(model, "binary") for model in range(evidence.n_models)]
    rows, n_groups = blocks[0], evidence.data.n_groups

    def rivals(block: Rows) -> Array:
        column = SCORES.single(block)
        return backend().rivals_above(column, *grouped_order(column.score, column.group, n_groups))

    *others, last = parallel_map(rivals, blocks, None if len(rows) >= SMALLEST_CHUNK else 1)
    cell = rows.y.view(np.uint8)
    cell = cell if rows.groups is None else rows.groups * np.int64(2) + cell

    def by_class(values: Array | None) -> Array:
        if rows.groups is not None:
            return backend().scatter_add(cell, values, 2 * n_groups).reshape(-1, 2)
        positives, _, _, negatives = backend().count_binary(rows.y, rows.y, values)[1]
        return np.array([[negatives, positives]])

    weight = by_class(rows.w)
    count = weight if rows.w is None else by_class(np.sign(rows.w))
    n_pairs, differences, variances = weight[:, 0] * weight[:, 1], [], []
    for gains in others:
        gains -= last
        mean = by_class(weighed(gains, rows)) / weight
        gains -= mean.take(cell)
        squares = by_class(np.square(weighed(gains, rows), out=gains))
        differences.append(mean[:, 0] / weight[:, 1])  # a negative's rivals are the positives
        unbiased = squares * np.where(count > 1, count / (count - 1), np.nan)
        variances.append(unbiased.sum(axis=1) / n_pairs / n_pairs)
    return np.array(differences), np.array(variances)


def delong_differences(evidence: Evidence, name: str) -> Estimates:
    """Each model less the last, with a symmetric interval and its test."""
    if not _is_auc(evidence, name):
        raise InputError(
            f"{arg('method=')}'delong' compares only roc_auc or gini of two classes", "use 'auto'"
        )
    lowest, highest = evidence.plan.metrics[name].range
    with np.errstate(all="ignore"):
        difference, variance = _by_rows(evidence)
    span, degrees = highest - lowest, np.array(np.inf)
    difference, variance = span * difference, span * span * variance
    if kinds_of_units(evidence.inputs):
        cells: list[Any] = evidence.uncertainties(name)
        for cell, own in zip(cells, variance, strict=False):
            pairs = zip(cell.pieces, cells[-1].pieces, strict=True)
            spreads = [spread_of(x.values - y.values, x.units, len(own)) for x, y in pairs]
            own[:] = np.max([np.where(x.count, x.second, own) for x in spreads], axis=0)
        variance, degrees = variance + 0 * evidence.errors(name)[:-1], _degrees(cells[0])
    return plain.wald(difference, np.sqrt(abs(variance)), degrees, evidence.z, (-span, span), WALD)


@public
def delong(
    y_true: Column,
    y_score: Column,
    *,
    data: Data | None = None,
    method: str = "auto",
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    confidence_level: float = 0.95,
    pos_label: Label = None,
    drop_missing: bool = False,
) -> Estimate:
    """The ROC AUC with DeLong's standard error and an interval, from one sort and no resampling.

    Returns an `Estimate`.

    - `method`: "auto" gives the interval of `evaluate(..., ci=True)`. "wald" is pROC's symmetric
      one, which is too narrow for a good model or a rare class.

    >>> auc = fm.delong([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> round(auc.value, 3), round(auc.standard_error, 3), round(auc.low, 2)
    (0.889, 0.157, 0.26)
    """
    options.one_of("method", method, ("auto", "wald"))
    with evidence_for(
        y_true,
        y_score,
        ["roc_auc"],
        confidence_level,
        rng=0,
        data=data,
        sample_weight=sample_weight,
        cluster=cluster,
        time=time,
        pos_label=pos_label,
        drop_missing=drop_missing,
        argument="y_score",
    ) as evidence:
        (name,) = evidence.plan.metrics
        if evidence.n_models > 1:
            raise InputError(
                f"{arg('y_score')} holds {evidence.n_models} models", "make one call for each"
            )
        if not _is_auc(evidence, name):
            raise InputError(
                f"{arg('y_score')} must have one score per row: this is for two classes"
            )
        found = evidence.estimates(name)
        if method == "wald":
            given = (
                found.value,
                found.field("standard_error"),
                _degrees(evidence.uncertainty(name, 0)),
            )
            found = replace(plain.wald(*given, evidence.z, (0.0, 1.0), WALD), pvalue=None)
        evidence.warn({name: found}, _TOO_FEW * bool(np.isnan(found.field("low")).any()))
    return found.tolist()[0]
