"""What the plots share: axes, colours, legends, and names that stay text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from fastmetrics.docstrings import Call, documented_with
from fastmetrics.errors import invalid_parameter, require
from fastmetrics.reporting.names import all_shown
from fastmetrics.reporting.wording import tick
from fastmetrics.spellings import public

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # Matplotlib is optional

# Okabe and Ito's palette for colour-blind readers. Its yellow is too faint on white, so grey
# stands in. Dashes and markers tell series apart without colour too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
DASHES = ("-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (8, 1.5, 2, 1.5)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GUIDE: dict[str, Any] = {"color": "#777777", "linestyle": ":", "linewidth": 1.2, "zorder": 1.5}
_SERIES = "fastmetrics-series"


_PARAMETERS = {
    "ax": "The Matplotlib axes to draw on. By default a new figure is made.",
    "metric": "The one to draw. By default it is the first.",
    "y_score": "A score for each row, higher for the positive class; or a dict of several models'.",
}


def plotting(call: Call) -> Call:
    """`public`, with the parameters that plots share."""
    return public(documented_with(_PARAMETERS)(call))


def axes_or_new(ax: Axes | None, height: float = 4.2) -> Axes:
    if ax is None:
        pyplot = require("matplotlib.pyplot", "fm.plot")
        return pyplot.subplots(figsize=(5.6, height), layout="constrained")[1]
    if not hasattr(ax, "plot"):
        raise invalid_parameter("ax", type(ax).__name__, "one Matplotlib Axes")
    return ax


def literal(text: str) -> str:
    """Text that Matplotlib neither reads as maths nor, for its underscore, hides from a legend."""
    if require("matplotlib", "fm.plot").rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    return "\u200b" + text if text.startswith("_") else text


def literals(names: Iterable[Any], longest: int = 32) -> list[str]:
    return [literal(text) for text in all_shown(names, longest)]


def legend_names(models: Iterable[Any]) -> dict[Any, str]:
    """Each model's name for a legend, which is empty for a lone one."""
    models = list(models)
    return {None: ""} if models == [None] else dict(zip(models, literals(models), strict=True))


def captioned(name: str, note: str) -> str:
    return f"{name}: {note}" if name and note else name or note


def next_style(ax: Axes, marker: bool = False) -> dict[str, Any]:
    """Options for a new series' line, unlike those of series that earlier calls drew there."""
    k = sum((line.get_gid() or "").startswith(_SERIES) for line in ax.lines)
    style = {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)]}
    style |= {"gid": f"{_SERIES}-{k}"}
    return style | {"marker": MARKERS[k % len(MARKERS)]} if marker else style


@contextmanager
def unscaled(ax: Axes, when: bool = True) -> Iterator[None]:
    """What is drawn in this block may run off the axes, so that it cannot squash the rest."""
    limits = ax.dataLim.frozen()
    yield
    if when:
        ax.dataLim.set(limits)
        ax.autoscale_view()


def guide(ax: Axes, x: Any, y: Any, label: str) -> None:
    """A reference line, unless an earlier call drew it."""
    if label not in ax.get_legend_handles_labels()[1]:
        ax.plot(x, y, label=label, **GUIDE)


def _tick_text(axis: Any, value: float, _: Any) -> str:
    first, second, *rest = axis.get_major_locator()().tolist()
    return tick(value, abs(second - first), max(map(abs, (first, second, *rest))))


def _readable(axis: Any) -> None:
    """Matplotlib's own numbers put a factor or an offset in a corner, where it is missed."""
    ticker = require("matplotlib.ticker", "fm.plot")
    is_plain = type(axis.get_major_formatter()) is ticker.ScalarFormatter
    if is_plain and type(axis.get_major_locator()) is ticker.AutoLocator:
        axis.set_major_formatter(partial(_tick_text, axis))
        if axis.axis_name == "x":
            axis.get_major_locator().set_params(nbins=5)  # room for long numbers


def finish(
    ax: Axes, x: str, y: str, legend: str | None = "best", grid: Literal["both", "x"] = "both"
) -> Axes:
    _readable(ax.xaxis)
    _readable(ax.yaxis)
    ax.set_xlabel(x, usetex=False)
    ax.set_ylabel(y, usetex=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="#888888", alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)
    if legend and (labels := ax.get_legend_handles_labels()[1]):
        place: dict[str, Any] = {"loc": legend}
        if legend == "above" or len(labels) > 5:
            columns = max(66 // (max(map(len, labels)) + 7), 1)  # as many as fit across
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns}
        drawn = ax.legend(**place, fontsize="small", edgecolor="none", framealpha=0.85)
        for text in drawn.get_texts():
            text.set_usetex(False)
    return ax
