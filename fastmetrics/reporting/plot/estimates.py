"""Plots of results with their uncertainty: segments, cross-validation and the penalty curve."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.errors import InputError, arg, invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.linear.result import ElasticNetResult
from fastmetrics.reporting.plot.canvas import (
    COLOURS,
    GUIDE,
    Axes,
    axes_or_new,
    finish,
    legend_names,
    literals,
    next_style,
    plotting,
    unscaled,
)
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.results import Results
from fastmetrics.results.tables import Table

THIN = 30  # fewer rows than this are marked
_GOLDEN = (5**0.5 - 1) / 2


def height_for(n_segments: int, n_models: int) -> float:
    return max(2.4, 1.3 + n_segments * (0.14 + 0.1 * n_models))


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), names, usetex=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def draw_segments(
    ax: Axes, names: Sequence[str], thin: Array, models: Mapping[str, Any], title: str
) -> Axes:
    """`models` maps legend names to the segments' values, lower limits and upper limits."""
    for k, (model, (value, low, high)) in enumerate(models.items()):
        style = next_style(ax, marker=True)
        style |= {"linestyle": "none", "markersize": 5.5}
        y = np.arange(len(names)) + min(0.22 * len(models), 0.8) * ((k + 0.5) / len(models) - 0.5)
        ax.hlines(y[~thin], low[~thin], high[~thin], color=style["color"], linewidth=1.4)
        with unscaled(ax, when=not thin.all()):
            ax.hlines(y[thin], low[thin], high[thin], color=style["color"], linewidth=1.4)
        ax.plot(value[~thin], y[~thin], label=model or None, **style)
        style |= {"gid": None, "markerfacecolor": "white"}
        ax.plot(value[thin], y[thin], **style)
    if thin.any():
        ax.plot([], [], "o", color="#555555", markerfacecolor="white", label="few cases")
    name_rows(ax, names)
    return finish(ax, title, "", "above", grid="x")


def metric_of(result: Any, metric: Any, source: str) -> str:
    if not isinstance(result, Results):
        raise invalid_parameter("result", type(result).__name__, f"what {source} returns")
    return next(iter(result)) if metric is None else result.name_of(metric)


def title_of(result: Results, name: str) -> str:
    """Only differences have p-values."""
    (title,) = literals([name])
    return title if result.estimates(name).pvalue is None else f"Difference in {title}"


@plotting
def segments(
    result: Results | Table,
    metric: str | Metric | None = None,
    *,
    max_segments: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Each group's value and interval. A group with few rows gets a hollow mark. Returns the axes.

    - `result`: What `segments` returns, or `evaluate`, `bootstrap` or `compare` with `by`.
    - `max_segments`: The most groups to draw: the worst ones from `segments`, and otherwise the
      largest. The axis says if any are left out.

    >>> y, site = np.arange(200) % 2, np.repeat(["north", "south"], 100)
    >>> result = fm.bootstrap(y, y + np.sin(np.arange(200)), ["roc_auc"], by=site, rng=0)
    >>> [label.get_text() for label in fm.plot.segments(result).get_yticklabels()]
    ['north', 'south']
    """
    most = options.whole("max_segments", max_segments, 1)
    if isinstance(result, Table) and "thin" in result.columns():
        return _draw_table_of_segments(ax, result, metric, most)
    name = metric_of(result, metric, "segments or evaluate(..., by=)")
    assert isinstance(result, Results)
    no_gap = None if result.estimates(name).pvalue is None else 0.0
    return draw_groups(ax, result, name, most, title_of(result, name), no_gap)


def _draw_table_of_segments(ax: Axes | None, table: Table, metric: Any, most: int) -> Axes:
    """The segments stand in the table's order for its first model, which is worst first."""
    name = table["metric"][0] if metric is None else getattr(metric, "name", metric)
    rows = {(x["model"], x["group"]): x for x in table if x["metric"] == name}
    if not rows:
        raise invalid_parameter("metric", name, f"one of {', '.join(np.unique(table['metric']))}")
    legend = legend_names(dict.fromkeys(model for model, _ in rows))
    groups = list(dict.fromkeys(group for _, group in rows))
    kept, (title,) = groups[:most], literals([name])
    series = {
        text: [np.array([rows[model, x][end] for x in kept]) for end in ("value", "low", "high")]
        for model, text in legend.items()
    }
    thin = np.array([any(rows[model, x]["thin"] for model in legend) for x in kept])
    if len(kept) < len(groups):
        title += f"\n(the worst {len(kept)} of {len(groups):,} segments)"
    ax = axes_or_new(ax, height_for(len(kept), len(legend)))
    return draw_segments(ax, literals(kept), thin, series, title)


def draw_groups(
    ax: Axes | None, result: Results, name: str, most: int, title: str, no_gap: float | None = None
) -> Axes:
    """A line marks `no_gap`, the value that a difference or ratio has between equals."""
    if result.group_keys is None:
        raise InputError("the result has no segments", f"compute it with {arg('by=')}")
    sizes = result.n
    kept = np.sort(np.argsort(-sizes, kind="stable")[:most])
    found, legend = result.estimates(name)[:, kept], legend_names(result.models or [None])
    series = {
        text: [found[k].field(x) for x in ("value", "low", "high")]
        for k, text in enumerate(legend.values())
    }
    ax = axes_or_new(ax, height_for(len(kept), len(legend)))
    if no_gap is not None:
        ax.axvline(no_gap, **GUIDE)
    if len(kept) < len(sizes):
        title += f"\n(the {len(kept)} largest of {len(sizes):,} segments)"
    names = literals(result.group_keys.take(kept).tolist())
    return draw_segments(ax, names, sizes[kept] < THIN, series, title)


@plotting
def cv_scores(
    result: Results, metric: str | Metric | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each split's score, and each model's mean with its interval. Returns the axes.

    - `result`: What `cross_validate` gives.
    """
    name = metric_of(result, metric, "cross_validate")
    found = result[name]
    models = found if isinstance(found, dict) else {"model": found}
    if not all(isinstance(x, Estimate) and x.samples is not None for x in models.values()):
        raise ValueError("the result has no scores per split; pass what cross_validate returns")
    ax = axes_or_new(ax, max(2.4, 1.3 + 0.6 * len(models)))
    for k, estimate in enumerate(models.values()):
        scores, first = estimate.samples, k == 0
        # Spread evenly without a random number, so that the picture is the same each time.
        y = k - 0.3 + 0.3 * (np.arange(len(scores)) * _GOLDEN % 1)
        dots: dict[str, Any] = {"alpha": 0.7 if len(scores) < 30 else 0.35, "linewidths": 0}
        ax.scatter(scores, y, 18, color=COLOURS[0], label="one split" if first else None, **dots)
        ax.hlines(k + 0.15, estimate.low, estimate.high, color=COLOURS[1], linewidth=2)
        label = "mean and its interval" if first else None
        ax.plot([estimate.value], [k + 0.15], "D", color=COLOURS[1], label=label)
    name_rows(ax, literals(models))
    return finish(ax, literals([name])[0], "", "above", grid="x")


@plotting
def penalty(result: ElasticNetResult, *, ax: Axes | None = None) -> Axes:
    """The held-out score at each penalty, give or take a standard error. Returns the axes.

    Lines mark the best penalty, and the largest within one standard error of it.

    - `result`: What `elastic_net_cv` gives.
    """
    if not isinstance(result, ElasticNetResult):
        raise invalid_parameter("result", type(result).__name__, "what elastic_net_cv returns")
    alphas, mean, error = result.alphas, result.mean, result.standard_error
    ax = axes_or_new(ax)
    ax.plot(alphas, mean, color=COLOURS[0], label="mean ± one standard error")
    ax.fill_between(alphas, mean - error, mean + error, color=COLOURS[0], alpha=0.18, linewidth=0)
    marks = (
        ("best", result.alpha_min, "--"),
        ("within one standard error", result.alpha_1se, "-."),
    )
    for colour, (text, alpha, dashes) in zip(COLOURS[1:], marks, strict=False):
        ax.axvline(alpha, color=colour, linestyle=dashes, label=f"{text}: {alpha:.3g}")
    if alphas.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min(initial=1.0))
    return finish(ax, "Penalty (alpha)", f"Held-out {literals([result.metric])[0]}", "above")
