"""Plots of what happens as the threshold moves: ROC, precision-recall, metrics and cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.thresholds import threshold_table
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.errors import InputError, arg, invalid_parameter
from fastmetrics.inference.bands import pr_band, roc_band
from fastmetrics.inputs import options
from fastmetrics.inputs.task import Task
from fastmetrics.reporting.plot.canvas import (
    COLOURS,
    DASHES,
    Axes,
    axes_or_new,
    captioned,
    finish,
    guide,
    legend_names,
    literals,
    next_style,
    plotting,
)
from fastmetrics.reporting.slider import Scale
from fastmetrics.reporting.subject import Subject, subject_for
from fastmetrics.reporting.thinning import COLUMNS, visible
from fastmetrics.reporting.wording import amount, decimal, exact, percent
from fastmetrics.results.tables import Table
from fastmetrics.typing import Column, Data, Label, Predictions, Seed

UNIT_LIMITS = (-0.02, 1.02)


def roc_points(table: Table, columns: int = COLUMNS) -> tuple[Array, Array]:
    """From a `threshold_table`."""
    tp, fp = table["tp"], table["fp"]
    kept = visible(fp, tp, columns)
    return fp[kept] / fp[-1], tp[kept] / tp[-1]


class _Precision:
    """Worked out for the rows asked for, since a whole column of it is slow to allocate."""

    def __init__(self, tp: Array, fp: Array) -> None:
        self._tp, self._fp = tp, fp

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._tp[rows] / (self._tp[rows] + self._fp[rows])


def pr_points(table: Table, columns: int = COLUMNS) -> tuple[Array, Array]:
    """The first row flags nothing, so it takes the precision of the next."""
    tp, fp = table["tp"][1:], table["fp"][1:]
    kept = visible(tp, _Precision(tp, fp), columns)
    precision = _Precision(tp, fp)[kept]
    return np.append(0, tp[kept] / tp[-1]), np.append(precision[0], precision)


_ROC: Any = roc_points, roc_band, "roc_auc", "AUC"
_PR: Any = pr_points, pr_band, "average_precision", "AP"


def draw_curve(
    ax: Axes, points: tuple[Array, Array], label: str, band: Table | None, steps: bool = False
) -> str:
    """Returns its colour. Precision is drawn in steps, whose area is the average precision."""
    style = next_style(ax)
    ax.plot(*points, label=label or None, drawstyle="steps-pre" if steps else "default", **style)
    if band is not None:
        x = next(iter(band.columns().values()))
        ax.fill_between(x, band["low"], band["high"], color=style["color"], alpha=0.18, linewidth=0)
    ax.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
    return style["color"]


def _scored(y_true: Any, y_score: Any, metrics: Any = (), **arguments: Any) -> Any:
    wanted = {"": "roc_auc"} | dict(metrics)
    task = Task("binary", "scores")
    return subject_for(task, y_true, y_score, wanted, argument="y_score", **arguments)


def _table(subject: Subject, model: Any, metrics: Any = ()) -> Table:
    metrics = {name: subject.with_columns(x) for name, x in dict(metrics).items()}
    return threshold_table(subject.y, subject.models[model], metrics, sample_weight=subject.w)


def _plot_curves(
    is_roc: bool, subject: Subject, band: bool, ax: Axes | None, **design: Any
) -> Axes:
    points, band_of, metric, short = _ROC if is_roc else _PR
    band, lines = options.flag("band", band), []
    for model, name in legend_names(subject.models).items():
        table, pair = _table(subject, model), (subject.y, subject.models[model])
        positives, negatives = table["tp"][-1], table["fp"][-1]
        if not (positives and negatives):
            raise InputError(f"the curve needs both classes in {arg('y_true')}, each with weight")
        area = decimal(evaluate(*pair, metric, sample_weight=subject.w)[metric])
        columns = {"sample_weight": subject.w, "cluster": subject.given.cluster}
        shade = band_of(*pair, **columns, **design) if band else None
        lines.append((points(table), captioned(name, f"{short} {area}"), shade))
    ax = axes_or_new(ax)
    for line in lines:
        draw_curve(ax, *line, steps=not is_roc)
    if is_roc:
        guide(ax, [0, 1], [0, 1], "chance")
        return finish(ax, "False positive rate", "True positive rate (recall)", "lower right")
    prevalence = positives / (positives + negatives)
    guide(ax, [0, 1], [prevalence] * 2, f"prevalence {percent(prevalence)}")
    return finish(ax, "Recall", "Precision")


@plotting
def roc(
    y_true: Column,
    y_score: Predictions,
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    band: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    cluster: Column | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """ROC curves with their areas and the chance line. Returns the axes.

    - `band`: Shade the interval at each point, from `roc_band`.

    >>> ax = fm.plot.roc([0, 0, 1, 1], {"new": [0.1, 0.6, 0.4, 0.9]})
    >>> ax.get_legend_handles_labels()[1]
    ['new: AUC 0.750', 'chance']
    """
    design = {"confidence_level": confidence_level, "n_resamples": n_resamples, "rng": rng}
    source = {"data": data, "drop_missing": drop_missing, "pos_label": pos_label}
    with _scored(
        y_true, y_score, sample_weight=sample_weight, cluster=cluster, **source
    ) as subject:
        return _plot_curves(True, subject, band, ax, **design)


@plotting
def pr(
    y_true: Column,
    y_score: Predictions,
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    band: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    cluster: Column | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Precision-recall curves with their average precision, and the prevalence. Returns the axes.

    - `band`: Shade the interval at each point, from `pr_band`.

    >>> fm.plot.pr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).get_legend_handles_labels()[1]
    ['AP 0.833', 'prevalence 50%']
    """
    design = {"confidence_level": confidence_level, "n_resamples": n_resamples, "rng": rng}
    source = {"data": data, "drop_missing": drop_missing, "pos_label": pos_label}
    with _scored(
        y_true, y_score, sample_weight=sample_weight, cluster=cluster, **source
    ) as subject:
        return _plot_curves(False, subject, band, ax, **design)


def _by_threshold(table: Table, name: str) -> tuple[Array, Array]:
    """Ascending. Each value holds from the score before it, exclusive, up to its own."""
    x, y = (np.ascontiguousarray(table[key][:0:-1], float) for key in ("threshold", name))
    kept = visible(x, y)
    return x[kept], y[kept]


@plotting
def thresholds(
    y_true: Column,
    y_score: Predictions,
    metrics: Metrics = ("precision", "recall", "f1"),
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Count metrics against the threshold, as `threshold_table` gives them. Returns the axes.

    >>> fm.plot.thresholds([0, 1, 1], [0.5, 0.2, 0.9], ["recall"]).get_ylabel()
    'recall'
    """
    records, lines = named(metrics), []
    titles, keyed = literals(records), {str(k): x for k, x in enumerate(records.values())}
    source = {"data": data, "drop_missing": drop_missing, "pos_label": pos_label}
    with _scored(y_true, y_score, keyed, sample_weight=sample_weight, **source) as subject:
        for model, name in legend_names(subject.models).items():
            table = _table(subject, model, keyed)
            for key, title in zip(keyed, titles, strict=True):
                label = captioned(name, title if len(titles) > 1 else "")
                lines.append((_by_threshold(table, key), label or None))
    ax = axes_or_new(ax)
    for k, (points, text) in enumerate(lines):
        style, (place, measure) = next_style(ax), divmod(k, len(titles))
        if 1 < len(titles) < len(lines):  # a colour for each metric, and a dash for each model
            style |= {
                "color": COLOURS[measure % len(COLOURS)],
                "linestyle": DASHES[place % len(DASHES)],
            }
        ax.plot(*points, label=text, drawstyle="steps-pre", **style)
    return finish(ax, "Threshold", titles[0] if len(titles) == 1 else "Value")


@plotting
def cost(
    y_true: Column,
    y_score: Predictions,
    costs: Costs,
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The total cost against the threshold, with a dot at the lowest. Returns the axes.

    - `costs`: An `fm.Costs`.

    >>> ax = fm.plot.cost([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9], fm.Costs(fp=1, fn=10))
    >>> ax.get_legend_handles_labels()[1]
    ['lowest 1, at 0.2']
    """
    if not isinstance(costs, Costs):
        raise invalid_parameter("costs", costs, "an fm.Costs")
    wanted, lines = named(costs), []
    source = {"data": data, "drop_missing": drop_missing, "pos_label": pos_label}
    with _scored(y_true, y_score, wanted, sample_weight=sample_weight, **source) as subject:
        for model, name in legend_names(subject.models).items():
            table = _table(subject, model, wanted)
            at = int(table["cost"].argmin())
            short = exact(Scale(table, subject.models[model].dtype).cut(at))
            where = f"at {short}" if at else "flagging nothing"
            label = captioned(name, f"lowest {amount(table['cost'][at])}, {where}")
            lowest = float(table["threshold"][max(at, 1)]), float(table["cost"][at])
            lines.append((label, _by_threshold(table, "cost"), lowest))
    ax = axes_or_new(ax)
    for label, points, (x, y) in lines:
        style = next_style(ax)
        ax.plot(*points, label=label, drawstyle="steps-pre", **style)
        ax.plot([x], [y], "o", color=style["color"], zorder=3)
    return finish(ax, "Threshold", "Total cost", "above")
