"""The report's plots, labelled in plain words, as SVG images."""

from __future__ import annotations

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.errors import require
from fastmetrics.inference.bands import pr_band, roc_band
from fastmetrics.inputs.rows import Rows
from fastmetrics.metrics import confusion_matrix
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.plot.canvas import Axes, captioned, finish, guide, literals, next_style
from fastmetrics.reporting.plot.classes import draw_calibration, draw_confusion
from fastmetrics.reporting.plot.curves import UNIT_LIMITS, draw_curve
from fastmetrics.reporting.plot.errors import Cloud, cloud_of, draw_cloud
from fastmetrics.reporting.plot.estimates import draw_segments, height_for
from fastmetrics.reporting.plot.periods import draw_trend
from fastmetrics.reporting.segments import Segments
from fastmetrics.reporting.summary import class_weights, scarcity
from fastmetrics.reporting.tables import is_share
from fastmetrics.reporting.trend import Trend

_WIDTH, _HEIGHT = 4.6, 3.6  # inches: half of a printed page, or all of a phone
_MOST_BANDED_ROWS, _MOST_BANDED_MODELS = 5000, 2
_MOST_CLASSES = 12
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so it can be in any script
    "svg.hashsalt": "fastmetrics",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "axes.edgecolor": "#777777",
}
_STYLING = threading.Lock()


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


@contextmanager
def _own_style() -> Iterator[None]:
    """Matplotlib's defaults for the while, so that the program's own style cannot leak in."""
    matplotlib = require("matplotlib", "fm.report")
    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if not k.startswith("backend")}
    with _STYLING, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _picture(
    title: str, caption: str, draw: Callable[[Axes], Any], height: float = _HEIGHT
) -> Picture:
    file = io.BytesIO()
    with _own_style():
        figure = require("matplotlib.figure", "fm.report").Figure((_WIDTH, height))
        draw(figure.add_subplot())
        # Cheaper than a layout engine, which would draw everything twice.
        box = figure.get_tightbbox().padded(0.04)
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format="svg", dpi=110, bbox_inches=box, metadata=blank)
    encoded = base64.b64encode(file.getvalue()).decode()
    return Picture(title, caption, f"data:image/svg+xml;base64,{encoded}")


def _in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda x, _: f"{100 * x:.4g}%")


def _legend_names(found: Findings) -> list[str]:
    return literals(found.names.values(), 24) if len(found.names) > 1 else [""]


def _titled(found: Findings, title: str, model: Any) -> str:
    return f"{title}: {found.names[model]}" if len(found.names) > 1 else title


def _curves(found: Findings) -> Iterator[Picture]:
    subject, weights = found.subject, class_weights(found)
    banded = len(subject.y) <= _MOST_BANDED_ROWS and len(found.names) <= _MOST_BANDED_MODELS
    banded &= not scarcity(found)
    shading = " Shading is the range at each point." * banded
    options = {"sample_weight": subject.w, "cluster": subject.given.cluster, **found.options}

    def draw(ax: Axes, kind: str, band_of: Any, axes: tuple[str, str]) -> None:
        for model, name in zip(found.names, _legend_names(found), strict=True):
            band = band_of(subject.y, subject.models[model], **options) if banded else None
            colour = draw_curve(ax, found.cuts[model].curves[kind], name, band, steps=kind == "pr")
            x, y, flagged = found.measured(model, [*axes, "flagged"])
            if flagged or "precision" not in axes:  # with no alerts there is no precision
                ax.plot(x, y, "o", color=colour, mec="white", ms=8, zorder=3)
        _in_percent(ax.xaxis, ax.yaxis)

    def roc(ax: Axes) -> None:
        draw(ax, "roc", roc_band, ("fpr", "recall"))
        guide(ax, [0, 1], [0, 1], "guessing")
        finish(ax, "Negatives given a false alarm", "Positives caught", "lower right")

    def pr(ax: Axes) -> None:
        draw(ax, "pr", pr_band, ("recall", "precision"))
        guide(ax, [0, 1], [weights[1] / weights.sum()] * 2, "guessing")
        finish(ax, "Positives caught", "Alerts that are real")

    dot = "A dot marks the threshold that this report uses."
    yield _picture(
        "Catches against false alarms",
        f"The ROC curve: each point is a threshold, and the top left is best. {dot}{shading}",
        roc,
    )
    yield _picture(
        "Catches against real alerts",
        f"The precision-recall curve: the top right is best. {dot}{shading}",
        pr,
    )


def _calibration(found: Findings) -> Picture:
    def draw(ax: Axes) -> None:
        n_bins = int(np.clip(len(found.subject.y) // 30, 2, 10))
        names = dict(zip(found.names, _legend_names(found), strict=True))
        draw_calibration(ax, found.subject, names, n_bins, "quantile")
        _in_percent(ax.xaxis, ax.yaxis)

    return _picture(
        "Do the probabilities mean what they say?",
        "Calibration: each dot is a group of cases with similar probabilities. On the dotted line, "
        "things happen as often as predicted; below it, less often.",
        draw,
    )


def _trade_off(found: Findings) -> Picture:
    def draw(ax: Axes) -> None:
        for model, name in zip(found.names, _legend_names(found), strict=True):
            stops = found.cuts[model].stops
            tp, fp, fn, tn = (x[stops.on_slider] for x in stops.counts.values())
            x, style = (tp + fp) / (tp + fp + fn + tn), next_style(ax)
            for text, rest, dashes in (("caught", fn, "-"), ("alerts real", fp, "--")):
                share = tp / np.where(tp + rest > 0, tp + rest, np.nan)
                ax.plot(x, share, dashes, color=style["color"], gid=style.pop("gid", None))
                ax.lines[-1].set_label(captioned(name, text))
        ax.set_ylim(UNIT_LIMITS)
        _in_percent(ax.xaxis, ax.yaxis)
        finish(ax, "Cases given an alert", "Share", "above")

    return _picture(
        "What more alerts bring",
        "Solid: the share of positives caught. Dashed: the share of alerts that are real.",
        draw,
    )


def _confusion(found: Findings, model: Any) -> Picture:
    subject, classes, note = found.subject, list(found.subject.classes), ""
    y, p = subject.y, subject.predicted_classes(model)
    if len(classes) > _MOST_CLASSES:
        kept = np.sort(np.argsort(-class_weights(found), kind="stable")[: _MOST_CLASSES - 1])
        places = np.full(len(classes), len(kept))
        places[kept] = np.arange(len(kept))
        note = f" The {len(classes) - len(kept):,} rarest classes are pooled, right or wrong."
        y, p, classes = places.take(y), places.take(p), [*(classes[k] for k in kept), "all others"]
    table = confusion_matrix(y, p, labels=np.arange(len(classes)), sample_weight=subject.w)
    return _picture(
        _titled(found, "What is mistaken for what", model),
        "Each row is an actual class, shaded by where its cases went. Right answers lie on the "
        f"diagonal.{note}",
        lambda ax: draw_confusion(ax, table, classes),
    )


def _errors(found: Findings, kind: str) -> list[Picture]:
    """One for each model, all on one scale."""
    subject = found.subject
    clouds = [cloud_of(Rows(subject.y, subject.models[x], subject.w), kind) for x in found.names]
    extent = [(pick(x.x), pick(x.y)) for x in clouds for pick in (np.min, np.max)]
    title, caption = {
        "actual": ("Predicted against actual", "Perfect predictions would lie on the dotted line."),
        "residual": ("Where the errors are", "Above the dotted line, the prediction was too low."),
    }[kind]
    caption += " The solid line is the average among similar predictions."

    def draw(cloud: Cloud, ax: Axes) -> None:
        ax.update_datalim(extent)
        draw_cloud(ax, cloud, "", kind)

    return [
        _picture(_titled(found, title, model), caption, partial(draw, cloud))
        for model, cloud in zip(found.names, clouds, strict=True)
    ]


def pictures(found: Findings) -> list[Picture]:
    task, models = found.subject.task, found.names
    drawn: list[Picture] = []
    if found.cuts and found.cuts[found.best].curves:
        drawn += _curves(found)
        drawn += [_trade_off(found)] if len(models) <= 3 else []
    if task.name == "multiclass":
        drawn += [_confusion(found, k) for k in models]
    if task.predictions == "probabilities":
        drawn.append(_calibration(found))
    if task.name == "regression":
        kinds = ("actual", "residual") if len(models) <= 2 else ("residual",)
        drawn += [picture for kind in kinds for picture in _errors(found, kind)]
    return drawn


def segment_pictures(found: Findings, segments: Segments) -> list[Picture]:
    names = literals([row.name for row in segments.in_view], 20)
    thin = np.array([bool(row.thin) for row in segments.in_view])

    def draw(title: str, metric: Metric, plotted: Array, ax: Axes) -> None:
        series = dict(zip(_legend_names(found), plotted, strict=True))
        draw_segments(ax, names, thin, series, literals([title], 40)[0])
        if is_share(metric):
            _in_percent(ax.xaxis)

    height = min(height_for(len(names), len(found.names)), 9.0)
    caption = "Each line is a range." + " Hollow marks have few cases." * bool(thin.any())
    return [
        _picture(f"{x[0]}, by segment", caption, partial(draw, *x), height)
        for x in zip(segments.titles, segments.metrics.values(), segments.plotted, strict=False)
    ]


def trend_pictures(found: Findings, trend: Trend) -> list[Picture]:
    def draw(name: str, title: str, ax: Axes) -> None:
        draw_trend(ax, trend.decline, name, _legend_names(found), literals([title], 40)[0])
        ax.set_xlabel(literals([found.subject.given.time_name or "Time"])[0])
        if is_share(trend.metrics[name]):
            _in_percent(ax.yaxis)

    caption = "Each period's value, with its range shaded."
    marked = trend.decline["metric"][trend.decline["worse"]].tolist()
    mark = " An upright line marks where a decline began."
    titles = {name: described(name, metric).title for name, metric in trend.metrics.items()}
    return [
        _picture(
            f"{title}, over time", caption + mark * (name in marked), partial(draw, name, title)
        )
        for name, title in titles.items()
    ]
