"""DeLong's variance of an AUC, and of the difference between two.

DeLong, DeLong and Clarke-Pearson (1988); for clusters, Obuchowski (1997).
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import SMALLEST_CHUNK, parallel_map
from fastmetrics.errors import InputError, arg
from fastmetrics.inference import plain
from fastmetrics.inference.bootstrap import evidence_for
from fastmetrics.inference.dependence import spread_of
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.methods.ranks import OfAuc
from fastmetrics.inference.moments import Pieces
from fastmetrics.inputs import options
from fastmetrics.results.estimates import Estimate, Estimates
from fastmetrics.spellings import public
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


def delong_differences(evidence: Evidence, name: str) -> Estimates:
    """Each model less the last, with a symmetric interval and its test."""
    if not _is_auc(evidence, name):
        raise InputError(
            f"{arg('method=')}'delong' compares only roc_auc or gini of two classes", "use 'auto'"
        )
    cells: list[Any] = evidence.uncertainties(name)
    last, rows, each = len(cells) - 1, evidence.data.rows(0, "binary"), []
    lowest, highest = evidence.plan.metrics[name].range
    threads = None if len(rows) >= SMALLEST_CHUNK else 1  # each model's sweep of its rows is serial
    for model, cell in enumerate(cells[:last]):
        pair: list[Any] = parallel_map(partial(evidence.influence, name), [model, last], threads)
        moves = pair[0] - pair[1]
        with np.errstate(all="ignore"):
            of_rows = Pieces.of(
                cell.method.unbiased(moves, rows), rows.groups, rows.n_groups
            ).second
            pairs = zip(cell.pieces, cells[last].pieces, strict=True)
            spreads = [spread_of(x.values - y.values, x.units, rows.n_groups) for x, y in pairs]
        variance = np.max(
            [np.where(x.count, x.second, of_rows) for x in spreads] or [of_rows], axis=0
        )
        error = np.sqrt(abs(variance)) + 0 * cell.standard_error
        given = cell.value - cells[last].value, error, _degrees(cell), evidence.z
        each.append(plain.wald(*given, (lowest - highest, highest - lowest), WALD))
    return Estimates.stack(each)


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
