"""DeLong's variance of the AUC, from each row's influence, so it takes weights and clusters.

DeLong, DeLong and Clarke-Pearson (1988); for clusters, Obuchowski (1997).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.inference.intervals import Reference
from fastmetrics.inference.resampling import renumbered_clusters
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.tally import SCORES

TOO_FEW = "DeLong's variance needs two or more positives and negatives, in different clusters"


class Influence(NamedTuple):
    """An AUC, and how much each row moves it. The values sum to zero within each class."""

    auc: float
    values: Array


def influence_of(rows: Rows) -> Influence:
    """From a block of binary rows."""
    auc, values = backend().auc_influence(SCORES.single(rows))
    return Influence(auc, values)


def standard_error(
    values: Array, rows: Rows, cluster: Array | None, where: str = ""
) -> tuple[float, Reference]:
    """From influence values, with the distribution that goes with it. NaN if there are too few."""
    if cluster is None:
        counted = rows.y if rows.w is None else rows.y[rows.w > 0]
        sizes = np.array([len(counted) - np.count_nonzero(counted), np.count_nonzero(counted)])
        if sizes.min() < 2:
            return math.nan, Reference()
        _, squares = backend().count_binary(rows.y, rows.y, values * values)
        return math.sqrt(np.dot((squares[3], squares[0]), sizes / (sizes - 1))), Reference()
    cluster, n_clusters = renumbered_clusters(cluster, where)
    cell = cluster * np.int64(2) + rows.y
    sums, weights = (
        backend().scatter_add(cell, x, 2 * n_clusters).reshape(-1, 2) for x in (values, rows.w)
    )
    sizes = np.count_nonzero(weights, axis=0)
    if sizes.min() < 2:
        return math.nan, Reference()
    totals = (sums * np.sqrt(sizes / (sizes - 1))).sum(axis=1)
    return math.sqrt((totals * totals).sum()), Reference(n_clusters - 1)
