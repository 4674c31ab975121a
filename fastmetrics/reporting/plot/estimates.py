"""Plots of results with their uncertainty: segments, cross-validation and the penalty curve."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.reporting.plot.canvas import (
    COLOURS,
    GUIDE,
    Axes,
    axes_or_new,
    finish,
    literals,
    next_style,
)
from fastmetrics.results.results import Estimate, Results
from fastmetrics.results.tables import as_list

THIN = 30  # fewer rows than this are marked
_GOLDEN = (5**0.5 - 1) / 2


def height_for(n_segments: int, n_models: int) -> float:
    return max(2.4, 1.3 + n_segments * (0.14 + 0.1 * n_models))


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), names, usetex=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def draw_segments(
    ax: Axes, names: Sequence[str], thin: Array, models: Mapping[str, Sequence[Array]], title: str
) -> Axes:
    """`models` maps legend names to the segments' values, lower limits and upper limits."""
    for k, (model, (value, low, high)) in enumerate(models.items()):
        style = next_style(ax, marker=True) | {"linestyle": "none", "markersize": 5.5}
        y = np.arange(len(names)) + min(0.22 * len(models), 0.8) * ((k + 0.5) / len(models) - 0.5)
        ax.hlines(y, low, high, color=style["color"], linewidth=1.4)
        ax.plot(value[~thin], y[~thin], label=model or None, **style)
        ax.plot(value[thin], y[thin], markerfacecolor="white", **style | {"gid": None})
    if thin.any():
        ax.plot([], [], "o", color="#555555", markerfacecolor="white", label="few cases")
    _name_rows(ax, names)
    return finish(ax, title, "", "above", grid="x")


def _metric_of(result: Any, metric: Any, source: str) -> str:
    if not isinstance(result, Results):
        raise invalid_parameter("result", type(result).__name__, f"what {source} returns")
    return next(iter(result)) if metric is None else result.name_of(metric)


def segments(
    result: Results, metric: Any = None, *, max_segments: int = 30, ax: Axes | None = None
) -> Axes:
    """Each segment's value and interval, from `bootstrap`, `compare` or `evaluate` with `by=`.

    `metric` defaults to the first. Segments under 30 rows get hollow marks. Of more than
    `max_segments`, the largest are drawn and the axis says so.

    >>> y, site = np.arange(200) % 2, np.repeat(["north", "south"], 100)
    >>> result = fm.bootstrap(y, y + np.sin(np.arange(200)), ["roc_auc"], by=site, rng=0)
    >>> [label.get_text() for label in fm.plot.segments(result).get_yticklabels()]
    ['north', 'south']
    """
    name = _metric_of(result, metric, "bootstrap(..., by=)")
    most = options.whole("max_segments", max_segments, 1)
    table = {key: np.asarray(column) for key, column in result.columns().items()}
    if table["group"][0] is None:
        raise ValueError("the result has no segments; compute it with by=")
    models = list(dict.fromkeys(table["model"].tolist()))
    place = list(result).index(name)
    table = {key: x.reshape(len(models), -1, len(result))[..., place] for key, x in table.items()}
    sizes = table["n"][0]
    kept = np.sort(np.argsort(-sizes, kind="stable")[:most])
    parts = [table.get(key, table["value"])[:, kept] for key in ("value", "low", "high")]
    legend = [""] if models == [None] else literals(models)
    series = {text: [x[k] for x in parts] for k, text in enumerate(legend)}
    names, (title,) = literals(as_list(table["group"][0, kept])), literals([name])
    ax = axes_or_new(ax, height_for(len(kept), len(models)))
    if "pvalue" in table:
        ax.axvline(0, **GUIDE)
        title = f"Difference in {title}"
    if len(kept) < len(sizes):
        title += f"\n(the {len(kept)} largest of {len(sizes):,} segments)"
    return draw_segments(ax, names, sizes[kept] < THIN, series, title)


def cv_scores(result: Results, metric: Any = None, *, ax: Axes | None = None) -> Axes:
    """From `cross_validate`: each split's score, and each model's mean with its interval.

    `metric` defaults to the first.
    """
    name = _metric_of(result, metric, "cross_validate")
    found = result[name]
    models = found if isinstance(found, dict) else {"model": found}
    if not all(isinstance(x, Estimate) and x.samples is not None for x in models.values()):
        raise ValueError("the result has no scores per split; pass what cross_validate returns")
    ax = axes_or_new(ax, max(2.4, 1.3 + 0.6 * len(models)))
    for k, estimate in enumerate(models.values()):
        scores, first = estimate.samples, k == 0
        # Spread evenly without a random number, so that the picture is the same each time.
        y = k - 0.3 + 0.3 * (np.arange(len(scores)) * _GOLDEN % 1)
        dots = {"alpha": 0.7 if len(scores) < 30 else 0.35, "color": COLOURS[0], "linewidths": 0}
        ax.scatter(scores, y, 18, label="one split" if first else None, **dots)
        ax.hlines(k + 0.15, estimate.low, estimate.high, color=COLOURS[1], linewidth=2)
        label = "mean and its interval" if first else None
        ax.plot([estimate.value], [k + 0.15], "D", color=COLOURS[1], label=label)
    _name_rows(ax, literals(models))
    return finish(ax, literals([name])[0], "", "above", grid="x")


def penalty(result: Any, *, ax: Axes | None = None) -> Axes:
    """From `elastic_net_cv`: the held-out score at each penalty, give or take a standard error.

    Lines mark the best penalty, and the largest within one standard error of it.
    """
    if not hasattr(result, "alpha_1se"):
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
