"""What a few rows of a kind that the data may lack by luck would do to a metric of classes."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Recipe
from fastmetrics.inference.formulas import Limits
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import reducer_of
from fastmetrics.statistics.powers import squared_weights

_UNSEEN = 3  # the rule of three: what n rows never showed may yet happen 3 times in n
_MOST_CLASSES = 1000


def classes_of(rows: Rows, view: str) -> Array | None:
    """Each row's class as a number from 0, or None if the truths are not classes."""
    y = rows.y
    if view == "values" or y.ndim > 1:
        return None
    if y.dtype.kind == "b":
        return y.view(np.uint8)
    if y.dtype.kind == "f" and not (y == np.rint(y)).all():
        return None
    distinct, codes = encode(y, "y_true")
    are_amounts = y.dtype.kind in "fiu" and rows.p.ndim == 1 and rows.p.dtype.kind == "f"
    return codes if len(distinct) <= (2 if are_amounts else _MOST_CLASSES) else None


def class_sizes(rows: Rows, classes: Array) -> Array:
    """The effective number of rows by (group, class)."""
    reducer, size = reducer_of(rows), max(int(classes.max()) + 1, 2)
    weight, squares = (reducer.cells(x.w, classes, size) for x in (rows, squared_weights(rows)))
    with np.errstate(all="ignore"):
        return np.nan_to_num(weight * (weight / squares)).reshape(-1, size)


def unseen_moves(recipe: Recipe, rows: Rows, classes: Array, value: Array) -> Limits:
    """How far down and up each group's value would go with a few more rows, of the rarest or the
    commonest class, that have the highest or the lowest prediction.
    """
    counts = np.bincount(classes)
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    p = rows.p if rows.p.ndim == 1 else rows.p[:, min(rarest, rows.p.shape[1] - 1)]
    n_rows, n_more = len(rows), _UNSEEN * rows.n_groups
    moves = [np.zeros(len(value))]
    for label in {rarest, len(counts) - 1 - int(counts[::-1].argmax())}:
        members = np.flatnonzero(classes == label)
        for extreme in (p.argmin(), p.argmax()):
            more = rows.take(np.append(np.arange(n_rows), np.full(n_more, extreme)))
            more.y[n_rows:] = rows.y[members[0]]
            if rows.w is not None:
                w = rows.w[members].astype(np.float64)
                typical = (w * (w / w.sum())).sum() if w.any() else 0.0
                more.w = np.append(rows.w, np.full(n_more, typical))
            if rows.groups is not None:
                added = np.arange(rows.n_groups, dtype=np.int32).repeat(_UNSEEN)
                more.groups, more.n_groups = np.append(rows.groups, added), rows.n_groups
            summaries = (x.summarise(x.build(more)) for x in recipe.statistics)
            moves.append(recipe.apply(*summaries).value - value)
    found = np.where(np.isfinite(moves), moves, 0.0)
    return np.linalg.norm(found.clip(None, 0), axis=0), np.linalg.norm(found.clip(0), axis=0)
