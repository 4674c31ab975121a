"""A metric over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.decline import Decline, series_in
from fastmetrics.definitions.metric import Metric
from fastmetrics.errors import InputError, arg, require
from fastmetrics.inputs.arrays import as_list
from fastmetrics.inputs.times import zone_named
from fastmetrics.reporting.plot.canvas import (
    GUIDE,
    Axes,
    axes_or_new,
    captioned,
    finish,
    legend_names,
    literals,
    next_style,
    plotting,
    unscaled,
)
from fastmetrics.reporting.plot.estimates import THIN, metric_of, title_of
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results

_MOST_MARKED, _MOST_LINES = 60, 40
_MOST_TIMES_WIDER = 5  # than the median interval


def draw_trend(
    ax: Axes | None, result: Results | Decline, metric: str, models: Sequence[str], title: str
) -> Axes:
    """`models` are the names for the legend."""
    periods = result.periods if isinstance(result, Decline) else result
    keys = periods.group_keys
    if keys is None or keys[-1].dtype.kind not in "Miuf":
        raise InputError("the result has no periods", f"give {arg('time')} and {arg('every')}")
    series, starts = series_in(keys), keys[-1]
    if (n_lines := len(series) * len(models)) > _MOST_LINES:
        raise InputError(f"a trend shows up to {_MOST_LINES} lines, not {n_lines:,}")
    groups = literals(key for key, _ in series) if len(keys) > 1 else [""]
    rows = [x for x in result if x["metric"] == metric] if isinstance(result, Decline) else []
    began, ax = iter([x["since"] for x in rows]), axes_or_new(ax)
    for place, model in enumerate(models):
        for group, (_, span) in zip(groups, series, strict=True):
            x, found = starts[span], periods.estimates(metric)[place, span]
            style = next_style(ax, marker=len(x) <= _MOST_MARKED)
            ax.plot(x, found.value, label=captioned(model, group) or None, markersize=3.5, **style)
            if found.low is not None:
                _shade(ax, x, found, periods.n[span], style["color"])
            if (since := next(began, None)) is not None:
                at = as_list(keys.columns()[-1][span]).index(since)
                ax.axvline(x[at], color=style["color"], linewidth=1, linestyle=":")
    if periods.estimates(metric).pvalue is not None:
        ax.axhline(0, **GUIDE)
    if np.issubdtype(starts.dtype, np.datetime64):
        _dated(ax.xaxis, keys.types[-1].zone)
    return finish(ax, literals([keys.names[-1] or "time"])[0], title, "above")


def _shade(ax: Axes, x: Array, found: Estimates, sizes: Array, colour: str) -> None:
    """The axes fit each interval, except a tiny period's that would flatten all the others."""
    ends = np.array([found.low, found.high])
    with unscaled(ax):
        ax.fill_between(x, *ends, color=colour, alpha=0.15, linewidth=0)
    if (is_drawn := np.isfinite(ends).all(axis=0)).any():
        ends, sizes = ends[:, is_drawn], sizes[is_drawn]
        widths = ends[1] - ends[0]
        shown = ends[:, (sizes >= THIN) | (widths <= _MOST_TIMES_WIDER * np.median(widths))]
        ax.update_datalim([(0, shown.min()), (0, shown.max())], updatex=False)
        ax.autoscale_view()


def _dated(axis: Any, zone: str | None) -> None:
    dates, named = require("matplotlib.dates", "fm.plot"), zone_named(zone or "UTC")
    axis.set_major_locator(locator := dates.AutoDateLocator(named, minticks=3, maxticks=7))
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, named))


@plotting
def trend(
    result: Results | Decline, metric: str | Metric | None = None, *, ax: Axes | None = None
) -> Axes:
    """A line through the periods for each model and group, with any interval. Returns the axes.

    - `result`: What `evaluate` or `compare` returns with `time` and `every`, or what `decline`
      returns. The start of each decline is marked.

    >>> day, error = np.arange(40) // 10, np.repeat([1.0, 1.0, 2.0, 4.0], 10)
    >>> result = fm.evaluate(error, 0 * error, ["mae"], time=day, every=1)
    >>> fm.plot.trend(result).lines[0].get_ydata().tolist()
    [1.0, 1.0, 2.0, 4.0]
    """
    periods = result.periods if isinstance(result, Decline) else result
    name = metric_of(periods, metric, "evaluate(..., time=, every=)")
    models = list(legend_names(periods.models or [None]).values())
    return draw_trend(ax, result, name, models, title_of(periods, name))
