"""Plots of a regression's errors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import InputError, arg, require
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import ANY_NUMBERS, FINITE
from fastmetrics.inputs.rows import Rows
from fastmetrics.reporting.plot.canvas import (
    GUIDE,
    Axes,
    axes_or_new,
    finish,
    legend_names,
    next_style,
    plotting,
    unscaled,
)
from fastmetrics.typing import Column, Data, Predictions

_MOST_DOTS = 5000
_GRID = 120  # cells along each axis, each smaller than a dot
_TREND_BINS = 12  # divides the grid
_FEWEST_FOR_TREND = 10


class Cloud(NamedTuple):
    """Dots with their opacities, and the mean height in bands of the prediction."""

    x: Array
    y: Array
    opacity: Array
    trend: tuple[Array, Array]


def cloud_of(rows: Rows, kind: str) -> Cloud:
    """Every row as a dot or, with many rows, one dot for each cell of a grid that holds any."""

    def points(block: Rows) -> tuple[Array, Array, Array | None]:
        block.check(ANY_NUMBERS)
        y, x, w = block.y, block.p, block.w
        if w is not None and not w.all():
            y, x, w = y[w > 0], x[w > 0], w[w > 0]
        x, y = np.asarray(x, float), np.asarray(y, float)
        if kind == "residual":
            with np.errstate(over="ignore"):
                y = y - x
            FINITE.check(y, "the error", block.start)
        return x, y, w

    def extent(block: Rows) -> list[tuple[float, float]]:
        return [(v.min(initial=np.inf), v.max(initial=-np.inf)) for v in points(block)[:2]]

    extents = np.array(rows.map(extent))
    low, high = extents[..., 0].min(axis=0), extents[..., 1].max(axis=0)
    width = np.where(high > low, high / _GRID - low / _GRID, 1.0)

    def sums(block: Rows) -> list[Array]:
        x, y, w = points(block)
        i, j = (
            np.minimum(((v - low[k]) / width[k]).astype(np.int32), _GRID - 1)
            for k, v in enumerate((x, y))
        )
        cell, values = i * _GRID + j, (None, w, *((x, y) if w is None else (x * w, y * w)))
        return [backend().scatter_add(cell, v, _GRID * _GRID) for v in values]

    table = np.sum(rows.map(sums), axis=0)
    count, weight, *moments = table.reshape(4, _TREND_BINS, -1).sum(axis=2)
    enough = count >= _FEWEST_FOR_TREND
    trend = moments[0][enough] / weight[enough], moments[1][enough] / weight[enough]
    if len(rows) <= _MOST_DOTS:
        x, y, w = points(rows.block())
        strength = np.ones(len(x)) if w is None else 0.3 + 0.7 * w / w.max()
        return Cloud(x, y, strength * (0.55 if len(x) < 1000 else 0.3), trend)
    _, weight, x, y = table[:, table[1] > 0]
    depth = np.log(weight) - np.log(weight.min())
    return Cloud(x / weight, y / weight, 0.2 + 0.45 * (depth / (depth.max() or 1)) ** 2, trend)


def draw_cloud(ax: Axes, cloud: Cloud, name: str, kind: str) -> Axes:
    effects, style = require("matplotlib.patheffects", "fm.plot"), next_style(ax, marker=True)
    dots: dict[str, Any] = {"color": style["color"], "marker": style["marker"], "linewidths": 0}
    dots |= {"alpha": cloud.opacity, "rasterized": True}
    size = 16 if len(cloud.x) < 1000 else 9
    ax.scatter(cloud.x, cloud.y, size, **dots)
    outline = [effects.withStroke(linewidth=4, foreground="white")]
    label = f"{name}: average" if name else "average"
    ax.plot(*cloud.trend, label=label, markersize=4, path_effects=outline, zorder=3, **style)
    if kind == "residual":
        ax.axhline(0, **GUIDE)
        return finish(ax, "Predicted", "Actual minus predicted", "above")
    middle = float(np.median(cloud.x))
    with unscaled(ax):
        ax.axline((middle, middle), slope=1, **GUIDE)
    return finish(ax, "Predicted", "Actual", "above")


@plotting
def residuals(
    y_true: Column,
    y_pred: Predictions,
    *,
    kind: str = "residual",
    data: Data | None = None,
    sample_weight: Column | None = None,
    drop_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Actual minus predicted against predicted, with a line through the local averages.

    Returns the axes. Past 5,000 rows, those that would overlap share one darker dot; nothing is
    sampled, so every outlier shows.

    - `y_pred`: One model's predictions, or a dict of several.
    - `kind`: "residual", or "actual" to plot the actual values in place of the errors.

    >>> fm.plot.residuals([3, 5], [2, 7]).collections[0].get_offsets().tolist()
    [[2.0, 1.0], [7.0, -2.0]]
    """
    options.one_of("kind", kind, ("residual", "actual"))
    source, clouds = {"data": data, "drop_missing": drop_missing}, []
    with loaded(y_true, y_pred, "mse", sample_weight=sample_weight, **source) as (plan, inputs):
        for model, name in legend_names(inputs.models).items():
            if (rows := plan.read(inputs, model).view("values")).y.ndim > 1:
                raise InputError(f"{arg('y_true')} must have one value per row, not {rows.y.shape}")
            clouds.append((cloud_of(rows, kind), name))
    ax = axes_or_new(ax)
    for cloud, name in clouds:
        draw_cloud(ax, cloud, name, kind)
    return ax
