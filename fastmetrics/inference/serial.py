"""Noticing that rows follow each other in time, when nobody said so."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.inputs.rows import Rows

ROWS_CHECKED = 1024
_FEWEST_ROWS, _CRITICAL_Z, _WORTH_SAYING = 30, 3.0, 0.1


def _is_sorted(values: Array, same_group: Array) -> bool:
    """Whether it runs one way, in one stretch or in several, or else has its classes in blocks."""
    if values.ndim > 1:
        return any(_is_sorted(column, same_group) for column in values.T[:2])
    rises, falls = (
        np.count_nonzero(x & same_group)
        for x in (values[1:] > values[:-1], values[1:] < values[:-1])
    )
    return rises + falls > 0 and min(rises, falls) <= (rises + falls) / 10


def _comes_in_blocks(truths: Array, same_group: Array) -> bool:
    if truths.ndim > 1:
        return False
    n_changes = np.count_nonzero((truths[1:] != truths[:-1]) & same_group)
    n_classes = len(np.unique(truths))
    return 1 < n_classes <= len(truths) / 10 and n_changes < n_classes


def autocorrelation(influence: Array, rows: Rows) -> float | None:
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
