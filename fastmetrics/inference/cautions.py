"""Signs in the data that its intervals are too narrow, which no method here can make up for."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import arg
from fastmetrics.inference.methods.base import Method
from fastmetrics.inference.methods.means import OfMean
from fastmetrics.inputs.rows import Rows

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence

_ROWS_CHECKED = 1024
_FEWEST_ROWS, _CRITICAL_Z, _WORTH_SAYING = 30, 3.0, 0.1
_FEW_INDEPENDENT, _FEW_CARRYING = 30, 2.5


def _is_sorted(values: Array, same_group: Array) -> bool:
    """Whether it runs one way, in one stretch or in several, or else has its classes in blocks."""
    if values.ndim > 1:
        return any(_is_sorted(column, same_group) for column in values.T[:2])
    rises, falls = (
        np.count_nonzero(x & same_group)
        for x in (values[1:] > values[:-1], values[1:] < values[:-1])
    )
    return bool(rises + falls > 0 and min(rises, falls) <= (rises + falls) / 10)


def _comes_in_blocks(truths: Array, same_group: Array) -> bool:
    if truths.ndim > 1:
        return False
    n_changes = np.count_nonzero((truths[1:] != truths[:-1]) & same_group)
    n_classes = len(np.unique(truths))
    return bool(1 < n_classes <= len(truths) / 10 and n_changes < n_classes)


def _autocorrelation(influence: Array, rows: Rows) -> float | None:
    """The lag-one autocorrelation of the ranks of rows' influences, if it is beyond chance.

    Rows sorted by their score or class resemble their neighbours too, but are still independent.
    """
    same_group = np.ones(len(rows) - 1, bool)
    if rows.groups is not None:
        same_group = rows.groups[1:] == rows.groups[:-1]
    if np.count_nonzero(same_group) < _FEWEST_ROWS or not np.isfinite(influence).all():
        return None
    _, tie, sizes = np.unique(influence, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(sizes) - sizes / 2)[tie]
    group = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups
    ranks -= (np.bincount(group, ranks) / np.maximum(np.bincount(group), 1))[group]
    products = (ranks[1:] * ranks[:-1])[same_group]
    if not products.any():
        return None
    z = products.sum() / math.sqrt((products * products).sum())
    found = float(products.mean() / (ranks * ranks).mean())
    if z < _CRITICAL_Z or found < _WORTH_SAYING or _comes_in_blocks(rows.y, same_group):
        return None
    return None if any(_is_sorted(x, same_group) for x in (rows.y, rows.p, influence)) else found


def _of_neighbours(evidence: Evidence, name: str, method: Method) -> str:
    first = slice(0, min(_ROWS_CHECKED, evidence.data.n_rows))
    rows = evidence.data.unread(0, method.given.recipe.statistics[0].view).block(first)
    if not (found := _autocorrelation(method.influence(rows), rows)):
        return ""
    return (
        f"neighbouring rows have similar errors (autocorrelation {found:.2f} for {name}), so "
        f"intervals that take them as independent are too narrow; give {arg('time=')} for a "
        f"series, or {arg('cluster=')} for related rows"
    )


def _of_memory(influence: Array, span: Array, name: str) -> str:
    series = np.bincount(span, influence - influence.mean())
    found = (series[1:] * series[:-1]).sum() / (series * series).sum()
    if not (found > 0.6 and len(series) * (1 - found) / (1 + found) < _FEW_INDEPENDENT):
        return ""
    return (
        f"the errors change slowly for so short a series (autocorrelation {found:.2f} for {name}), "
        "so intervals may be somewhat too narrow; a longer one would help"
    )


def _of_sizes(cluster: Array) -> str:
    sizes = np.bincount(cluster)
    effective = len(cluster) / ((sizes / len(cluster)) * sizes).sum()
    if effective >= min(len(sizes) / 6, _FEW_INDEPENDENT):
        return ""
    return (
        f"a few clusters hold most of the rows, and the {len(sizes):,} count as about "
        f"{effective:.0f}, so intervals may be somewhat too narrow"
    )


def _of_outliers(evidence: Evidence) -> str:
    if evidence.keys is not None or evidence.data.n_rows < 2 * _FEW_INDEPENDENT:
        return ""
    for name, kind in evidence.methods(evidence.data.readings[0].form).items():
        for model in range(evidence.n_models) if kind is OfMean else ():
            method: Any = evidence.method(name, model)
            with np.errstate(all="ignore"):
                if method.n_carrying[0] < _FEW_CARRYING:
                    return (
                        f"two or three rows make up nearly all of {name}, so larger errors are "
                        "likely in new data and its interval may be too low"
                    )
    return ""


def caution_about(evidence: Evidence) -> str:
    """What to warn of, or ""."""
    return _of_dependence(evidence) or _of_outliers(evidence)


def _of_dependence(evidence: Evidence) -> str:
    """The first metric that has a value for each row speaks for all."""
    inputs = evidence.inputs
    if inputs.keys and (inputs.cluster is not None or inputs.time is not None):
        return ""
    if inputs.cluster is not None:
        return _of_sizes(inputs.grouped_by("cluster").codes)
    for name in evidence.plan.metrics:
        kind = evidence.methods(evidence.data.readings[0].form)[name]
        if kind is None or kind.is_of_ranks or not evidence.has_quick_method(name):
            continue
        method = evidence.method(name, 0)
        if method is None or not method.has_influence:
            continue
        with np.errstate(all="ignore"):
            if inputs.time is None:
                return _of_neighbours(evidence, name, method)
            spans = evidence.statistics[0].entries[0].finished.plan.groups_of(inputs)
            influence = evidence.influence(name, 0)
            assert spans is not None and influence is not None
            return _of_memory(influence, spans.codes, name)
    return ""
