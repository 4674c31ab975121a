"""Keeping the few points of a long curve that can be seen, or that can be the cheapest."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array

COLUMNS = 4000  # finer than a page-wide plot at 300 dots an inch


def visible(x: Array, y: Any, columns: int = COLUMNS) -> Array:
    """The positions of the first, last, lowest and highest point in each narrow column of `x`.

    `x` is finite and in ascending order. The line through these covers what the whole line does in
    every column, so no spike is lost (M4: Jugel and others, 2014). `y` is only ever sliced.
    """
    if len(x) <= 4 * columns:
        return np.arange(len(x))
    shares = np.linspace(0, 1, columns + 1)[1:-1]
    # Columns narrow towards the start, where a logarithmic axis would look.
    shares = np.append(np.geomspace(1e-8, 1, columns // 4, endpoint=False), shares)
    starts = np.searchsorted(x, x[0] * (1 - shares) + x[-1] * shares)
    kept = []
    for start, stop in pairwise(np.unique([0, *starts, len(x)]).tolist()):
        part = y[start:stop]
        low, high = part.argmin(), part.argmax()
        if np.isnan(part[low]) and not np.isnan(part).all():
            kept += [start + np.nanargmin(part), start + np.nanargmax(part)]
        kept += [start, start + low, start + high, stop - 1]
    return np.unique(kept)


def corners(x: Array, y: Array) -> Array:
    """The positions of the ends and upper left corners of a curve on which neither value falls."""
    rises, runs = y[1:] > y[:-1], x[1:] > x[:-1]
    if not (moves := rises | runs).all():  # a repeated point would hide its corner
        distinct = np.flatnonzero(np.append(True, moves))
        return distinct[corners(x[distinct], y[distinct])]
    corner = np.ones(len(x), bool)
    corner[1:-1] = rises[:-1] & runs[1:]
    return np.flatnonzero(corner)


def upper_hull(x: Array, y: Array) -> Array:
    """The positions of those `corners` that lie on the curve's concave hull."""
    kept = corners(x, y)
    x, y = x[kept] / (x[-1] or 1), y[kept] / (y[-1] or 1)
    while len(kept) > 1000:  # whole passes while they pay, each dropping the dents
        dx, dy = np.diff(x), np.diff(y)
        bends = np.flatnonzero(
            np.concatenate([[True], dy[:-1] * dx[1:] > dy[1:] * dx[:-1], [True]])
        )
        if len(bends) > 0.95 * len(kept):
            break
        kept, x, y = kept[bends], x[bends], y[bends]
    hull: list[tuple[int, float, float]] = []
    for point in zip(kept.tolist(), x.tolist(), y.tolist(), strict=True):
        while len(hull) > 1:
            (_, x0, y0), (_, x1, y1) = hull[-2:]
            if (y1 - y0) * (point[1] - x1) > (point[2] - y1) * (x1 - x0):
                break
            hull.pop()
        hull.append(point)
    return np.array([position for position, _, _ in hull])
