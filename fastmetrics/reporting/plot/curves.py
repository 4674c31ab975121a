"""Plots of what happens as the threshold moves: ROC, precision-recall, metrics and cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends.records import Array
from fastmetrics.decisions.thresholds import threshold_table
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.registry import named
from fastmetrics.errors import invalid_parameter
from fastmetrics.inference.bands import pr_band, roc_band
from fastmetrics.inference.ranked_study import read_scores
from fastmetrics.inputs import options
from fastmetrics.reporting.plot.canvas import (
    COLOURS,
    DASHES,
    Axes,
    axes_or_new,
    captioned,
    finish,
    guide,
    literals,
    named_models,
    next_style,
)
from fastmetrics.reporting.thinning import COLUMNS, visible
from fastmetrics.reporting.wording import amount, decimal, percent
from fastmetrics.results.tables import Table
from fastmetrics.statistics.curves import Curve, curve_of

UNIT_LIMITS = (-0.02, 1.02)


def roc_points(curve: Curve, columns: int = COLUMNS) -> tuple[Array, Array]:
    kept = visible(curve.fp, curve.tp, columns)
    return curve.fp[kept] / curve.fp[-1], curve.tp[kept] / curve.tp[-1]


def _precision(curve: Curve) -> Array:
    precision = curve.tp + curve.fp
    np.divide(curve.tp[1:], precision[1:], out=precision[1:])
    precision[0] = precision[1]  # nothing is flagged there
    return precision


def pr_points(curve: Curve, columns: int = COLUMNS) -> tuple[Array, Array]:
    precision = _precision(curve)
    kept = visible(curve.tp, precision, columns)
    return curve.tp[kept] / curve.tp[-1], precision[kept]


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


def _plot_curves(
    is_roc: bool,
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    pos_label: Any,
    band: bool,
    confidence_level: float,
    n_resamples: int,
    cluster: Any,
    rng: Any,
    ax: Axes | None,
) -> Axes:
    points, band_of, metric, short = _ROC if is_roc else _PR
    reading = {"sample_weight": sample_weight, "pos_label": pos_label}
    design = {"confidence_level": confidence_level, "n_resamples": n_resamples, "cluster": cluster}
    band, lines = options.flag("band", band), []
    for name, scores in named_models(y_score):
        curve = curve_of(read_scores(y_true, scores, **reading).view("binary"))
        if not (curve.tp[-1] and curve.fp[-1]):
            raise ValueError("the curve needs both classes in y_true, each with some weight")
        area = decimal(evaluate(y_true, scores, metric, **reading)[metric])
        shade = band_of(y_true, scores, rng=rng, **reading, **design) if band else None
        lines.append((points(curve), captioned(name, f"{short} {area}"), shade))
    ax = axes_or_new(ax)
    for line in lines:
        draw_curve(ax, *line, steps=not is_roc)
    if is_roc:
        guide(ax, [0, 1], [0, 1], "chance")
        return finish(ax, "False positive rate", "True positive rate (recall)", "lower right")
    prevalence = curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
    guide(ax, [0, 1], [prevalence] * 2, f"prevalence {percent(prevalence)}")
    return finish(ax, "Recall", "Precision")


def roc(
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    band: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    cluster: Any = None,
    rng: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """ROC curves with their areas and the chance line.

    `band` shades the pointwise bootstrap interval of `roc_band`, whose options it takes.

    >>> ax = fm.plot.roc([0, 0, 1, 1], {"new": [0.1, 0.6, 0.4, 0.9]})
    >>> ax.get_legend_handles_labels()[1]
    ['new: AUC 0.750', 'chance']
    """
    design = band, confidence_level, n_resamples, cluster, rng
    return _plot_curves(True, y_true, y_score, sample_weight, pos_label, *design, ax)


def pr(
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    band: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    cluster: Any = None,
    rng: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Precision-recall curves with their average precision, and the share of positives.

    `band` shades the pointwise bootstrap interval of `pr_band`, whose options it takes.

    >>> fm.plot.pr([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).get_legend_handles_labels()[1]
    ['AP 0.833', 'prevalence 50%']
    """
    design = band, confidence_level, n_resamples, cluster, rng
    return _plot_curves(False, y_true, y_score, sample_weight, pos_label, *design, ax)


def _by_threshold(table: Table, name: str) -> tuple[Array, Array]:
    """Ascending. Each value holds from the score before it, exclusive, up to its own."""
    x, y = (np.ascontiguousarray(table[key][:0:-1], float) for key in ("threshold", name))
    kept = visible(x, y)
    return x[kept], y[kept]


def thresholds(
    y_true: Any,
    y_score: Any,
    metrics: Any = ("precision", "recall", "f1"),
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Count metrics against the threshold, as `threshold_table` gives them.

    >>> fm.plot.thresholds([0, 1, 1], [0.5, 0.2, 0.9], ["recall"]).get_ylabel()
    'recall'
    """
    records, lines = named(metrics), []
    titles, keyed = literals(records), {str(k): x for k, x in enumerate(records.values())}
    for name, scores in named_models(y_score):
        table = threshold_table(
            y_true, scores, keyed, sample_weight=sample_weight, pos_label=pos_label
        )
        for key, title in zip(keyed, titles, strict=True):
            label = captioned(name, title if len(titles) > 1 else "")
            lines.append((_by_threshold(table, key), label or None))
    ax = axes_or_new(ax)
    for k, (points, text) in enumerate(lines):
        style, (model, measure) = next_style(ax), divmod(k, len(titles))
        if 1 < len(titles) < len(lines):  # a colour for each metric, and a dash for each model
            style |= {
                "color": COLOURS[measure % len(COLOURS)],
                "linestyle": DASHES[model % len(DASHES)],
            }
        ax.plot(*points, label=text, drawstyle="steps-pre", **style)
    return finish(ax, "Threshold", titles[0] if len(titles) == 1 else "Value")


def cost(
    y_true: Any,
    y_score: Any,
    costs: Costs,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The total of `costs` against the threshold, with a dot at the lowest.

    >>> ax = fm.plot.cost([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9], fm.Costs(fp=1, fn=10))
    >>> ax.get_legend_handles_labels()[1]
    ['lowest 1, near 0.3']
    """
    if not isinstance(costs, Costs):
        raise invalid_parameter("costs", costs, "an fm.Costs")
    lines = []
    for name, scores in named_models(y_score):
        table = threshold_table(
            y_true, scores, costs, sample_weight=sample_weight, pos_label=pos_label
        )
        at = int(table["cost"].argmin())
        lowest = float(table["threshold"][at]), float(table["cost"][at])
        lines.append((name, _by_threshold(table, "cost"), lowest))
    ax = axes_or_new(ax)
    for name, points, (x, y) in lines:
        style, where = next_style(ax), f"near {x:.4g}" if x < np.inf else "flagging nothing"
        label = captioned(name, f"lowest {amount(y)}, {where}")
        ax.plot(*points, label=label, drawstyle="steps-pre", **style)
        ax.plot([min(x, points[0][-1])], [y], "o", color=style["color"], zorder=3)
    return finish(ax, "Threshold", "Total cost", "above")
