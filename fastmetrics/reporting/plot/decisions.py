"""Plots of what `leaderboard`, `gaps` and `slices` return."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.gaps import Gaps
from fastmetrics.decisions.leaderboard import Leaderboard
from fastmetrics.decisions.slices import Slices
from fastmetrics.definitions.metric import Metric
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.plot.canvas import (
    COLOURS,
    GUIDE,
    Axes,
    axes_or_new,
    captioned,
    finish,
    legend_names,
    literal,
    literals,
    plotting,
)
from fastmetrics.reporting.plot.estimates import draw_groups, height_for, metric_of, name_rows
from fastmetrics.reporting.wording import amount
from fastmetrics.results.tables import Table


def _check(result: Any, kind: type, call: str) -> None:
    if not isinstance(result, kind):
        raise invalid_parameter("result", type(result).__name__, f"what {call} returns")


def _draw_rows(ax: Axes, table: Table, rows: Array, label: str, **style: Any) -> None:
    if len(rows):
        ax.hlines(rows, table["low"][rows], table["high"][rows], color=style["color"], lw=1.4)
        ax.plot(table["value"][rows], rows, "o", label=label, **style)


@plotting
def leaderboard(result: Leaderboard, *, max_models: int = 30, ax: Axes | None = None) -> Axes:
    """Each model's value and interval, best first, with those tied for best filled in.

    Returns the axes. Intervals may overlap where the paired test still tells two models apart.

    - `result`: What `leaderboard` gives.
    - `max_models`: Of more models than this, the best are drawn and the axis says so.

    >>> board = fm.leaderboard(None, {"a": [1, 0, 0, 0] * 50, "b": [1, 1, 1, 0] * 50}, "mean")
    >>> [label.get_text() for label in fm.plot.leaderboard(board).get_yticklabels()]
    ['b', 'a']
    """
    _check(result, Leaderboard, "leaderboard")
    tied = result["tied"][: options.whole("max_models", max_models, 1)]
    ax, (title,) = axes_or_new(ax, height_for(len(tied), 1)), literals([result.metric])
    _draw_rows(ax, result, np.flatnonzero(tied), "best, or tied with it", color=COLOURS[0])
    hollow = {"color": COLOURS[-1], "markerfacecolor": "white"}
    _draw_rows(ax, result, np.flatnonzero(~tied), "clearly worse", **hollow)
    name_rows(ax, literals(result["model"][: len(tied)]))
    if len(tied) < len(result):
        title += f"\n(the best {len(tied)} of {len(result):,} models)"
    return finish(ax, title, "", "above", grid="x")


@plotting
def gaps(
    result: Gaps,
    metric: str | Metric | None = None,
    *,
    max_segments: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Each group's gap from the reference, with its interval. Returns the axes.

    Without a reference it draws each group's own value, and the axis gives the widest gap.

    - `result`: What `gaps` gives.
    - `max_segments`: Of more groups than this, the largest are drawn and the axis says so.

    >>> flags, group = np.arange(400) % 4 < 1 + np.arange(400) // 200, np.repeat(["A", "B"], 200)
    >>> fm.plot.gaps(fm.gaps(flags, flags, ["flagged"], by=group, reference="A")).get_xlabel()
    'flagged, minus that of A'
    """
    _check(result, Gaps, "gaps")
    name, most = metric_of(result, metric, "gaps"), options.whole("max_segments", max_segments, 1)
    if result.reference is not None:
        relation = "over" if result.ratio else "minus"
        title = f"{shown(name)}, {relation} that of {shown(result.reference)}"
        return draw_groups(ax, result, name, most, literal(title), float(result.ratio))
    relation = "smallest over largest" if result.ratio else "largest minus smallest"
    models, lines = legend_names(result.models or [None]).values(), literals([name])
    for model, gap in zip(models, result.estimates(name).tolist(), strict=True):
        span = "no range" if np.isnan(gap.low) else f"{amount(gap.low)} to {amount(gap.high)}"
        lines.append(captioned(model, f"{relation} {amount(gap.value)} ({span})"))
    return draw_groups(ax, result.by_group, name, most, "\n".join(lines))


@plotting
def slices(result: Slices, *, max_slices: int = 15, ax: Axes | None = None) -> Axes:
    """Each slice's value and interval, worst first, beside the value on all the other rows.

    Returns the axes.

    - `result`: What `slices` gives.
    - `max_slices`: Of more slices than this, the worst are drawn and the axis says so.
    """
    _check(result, Slices, "slices")
    rows = np.arange(min(len(result), options.whole("max_slices", max_slices, 1)))
    ax, (title,) = axes_or_new(ax, height_for(len(rows), 2)), literals([result.metric])
    if result.has_baseline:
        ax.axvline(0, **GUIDE)
        title += ", minus the baseline's"
    if not len(rows):
        ax.text(0.5, 0.5, "No slice is clearly worse", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return finish(ax, title, "", None)
    _draw_rows(ax, result, rows, "in the slice", color=COLOURS[1])
    ax.plot(result["rest"][rows], rows, "D", color=COLOURS[0], markersize=5, label="elsewhere")
    names = (x.replace(" and ", "\nand ") for x in literals(result["slice"][rows], 80))
    name_rows(ax, [f"{x} ({n:,})" for x, n in zip(names, result["n"][rows], strict=True)])
    if len(rows) < len(result):
        title += f"\n(the worst {len(rows)} of {len(result):,} slices)"
    return finish(ax, title, "Slice (rows)", "above", grid="x")
