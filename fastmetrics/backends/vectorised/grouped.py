"""Sums by group, straight from the rows. Each group's rows are added in their order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array, Beyond, Limits, Scored, Term, weighted
from fastmetrics.backends.vectorised.powers import term_values
from fastmetrics.backends.vectorised.sums import scatter_add, scatter_max, within


def reduce_term_by_group(
    term: Term, y: Array, p: Array, w: Array | None, group: Array, n_groups: int, limits: Limits
) -> tuple[Array, Array] | None:
    """As `reduce_term` for vectors, in each group. None if `limits` do not hold."""
    if not (within(y, *limits[:2]) and within(p, *limits[2:])):
        return None
    values = weighted(term, term_values(term, y, p), w if w is None else w.astype(np.float64))
    scatter = scatter_add if term.reduce == "sum" else scatter_max
    return scatter(group, values, n_groups), scatter_add(group, w, n_groups)


def centred_sums_by_group(
    y: Array, p: Array, w: Array | None, group: Array, centre: Array, p_share: float
) -> Array:
    """For each group, along the last axis: its rows, its centre, and then as `centred_sums`.

    A `centre` of NaN stands for the value of the group's first row that has weight, or else 0.
    """
    y, p, n_groups = y.astype(np.float64), p.astype(np.float64), len(centre)
    weight = np.ones(len(y)) if w is None else w.astype(np.float64)
    with np.errstate(all="ignore"):
        error, values = y - p, y - p_share * p
        first = np.full(n_groups, len(y))
        np.minimum.at(first, group[weight > 0], np.flatnonzero(weight))
        centre = np.where(np.isnan(centre), np.append(values, 0.0)[first], centre)
        d = np.where(weight > 0, values - centre[group], 0.0)
        columns = None, weight, weight * d, weight * d * d, weight * error * error
    n_rows, *sums = (scatter_add(group, column, n_groups) for column in columns)
    return np.array([n_rows, centre, *sums])


def class_sums(
    y: Array, p: Array, w: Array | None, group: Array | None, n_groups: int, n_classes: int
) -> Array:
    """(TP, FP, FN) by group and class, where `y` and `p` are positions among the classes."""
    correct, size = y == p, 2 * n_groups * n_classes
    first = np.int64(0) if group is None else group * np.int64(n_classes)
    actual, predicted = (
        scatter_add((first + x.astype(np.int64, copy=False)) * 2 + correct, w, size) for x in (y, p)
    )
    return np.array([actual[1::2], predicted[::2], actual[::2]]).reshape(3, n_groups, n_classes)


def pair_sums(y: Array, p: Array, w: Array | None, n_classes: int) -> Array:
    """The weight, or as integers the count, of each true class with each predicted one."""
    cell, size = y.astype(np.intp, copy=False) * n_classes + p, n_classes**2
    table = np.bincount(cell, minlength=size) if w is None else scatter_add(cell, w, size)
    return table.reshape(n_classes, n_classes)


def near_quantile(
    pieces: Sequence[Scored], n_groups: int, share: float
) -> tuple[list[Scored], Beyond] | None:
    """Of rows that are all positive, a range of scores around each group's quantile.

    Sweeping these finds the same quantile. None means that it is as quick to sweep every row.
    """
    return None
