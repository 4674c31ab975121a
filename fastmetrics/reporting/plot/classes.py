"""Plots of predicted against actual classes: calibration and the confusion matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.engine.loading import loaded
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.domains import PROBABILITY
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.labels import as_label_list
from fastmetrics.inputs.task import Task, guess_task
from fastmetrics.metrics import calibration_curve, confusion
from fastmetrics.reporting.plot.canvas import (
    Axes,
    axes_or_new,
    finish,
    guide,
    legend_names,
    literals,
    next_style,
    plotting,
)
from fastmetrics.reporting.subject import Subject, subject_of
from fastmetrics.reporting.wording import amount, percent
from fastmetrics.typing import Column, Data, Label, Predictions

_MOST_NUMBERED, _MOST_NAMED = 13, 40


def draw_calibration(
    ax: Axes | None, subject: Subject, names: Mapping[Any, str], n_bins: int, strategy: str
) -> Axes:
    """`names` has the models to draw, and their names for the legend."""
    lines = []
    for model in names:
        happened, chance = subject.y, subject.models[model]
        if chance.ndim > 1:
            picked = subject.predicted_classes(model)
            happened, chance = picked == subject.y, chance[np.arange(len(chance)), picked]
        lines.append(
            calibration_curve(
                happened, chance, n_bins=n_bins, strategy=strategy, sample_weight=subject.w
            )
        )
    ax = axes_or_new(ax)
    for name, (share, mean) in zip(names.values(), lines, strict=True):
        ax.plot(mean, share, label=name or None, markersize=5, **next_style(ax, marker=True))
    # Rare events would leave every point in one corner.
    drawn = [np.max(line.get_xydata()) for line in ax.lines if line.get_gid()]
    top = 1.0 if max(drawn) > 0.5 else 1.15 * max(drawn) or 1.0
    guide(ax, [0, 1], [0, 1], "perfectly calibrated")
    ax.set(xlim=(-0.03 * top, 1.03 * top), ylim=(-0.03 * top, 1.03 * top))
    if subject.task.name == "binary":
        return finish(ax, "Predicted probability", "Share that were positive")
    return finish(ax, "Probability of the predicted class", "Share that were right")


@plotting
def calibration(
    y_true: Column,
    y_prob: Predictions,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """How often events happened against the probability they were given. Returns the axes.

    - `y_prob`: One model's probabilities, or a dict of several. With a column for each of three or
      more classes, each row's most probable class is judged.
    - `n_bins`: The number of points.
    - `strategy`: "uniform" for bins of equal width, or "quantile" for bins of equal weight.

    >>> ax = fm.plot.calibration([0, 1, 1, 1], [0.25, 0.25, 0.75, 0.75], n_bins=2)
    >>> ax.lines[0].get_xydata().tolist()
    [[0.25, 0.5], [0.75, 1.0]]
    """
    source = {"data": data, "drop_missing": drop_missing, "sample_weight": sample_weight}
    classes = {"pos_label": pos_label, "labels": labels}
    with loaded(y_true, y_prob, "brier", argument="y_prob", **source, **classes) as (plan, inputs):
        is_wide = False
        for model, given in inputs.models.items():
            values = as_numbers(given, inputs.name_of(model))
            PROBABILITY.check(values, inputs.name_of(model))
            is_wide |= values.ndim > 1 and values.shape[1] > 2
        task = Task("multiclass" if is_wide else "binary", "probabilities")
        subject = subject_of(plan, inputs, task)
        return draw_calibration(ax, subject, legend_names(inputs.models), n_bins, strategy)


def draw_confusion(
    ax: Axes | None, table: Array, classes: Sequence[Any], normalize: str | None = None
) -> Axes:
    """Each row is shaded by its own shares, so that a rare class can be seen."""
    size, ax = len(classes), axes_or_new(ax)
    totals = table.sum(axis=1, keepdims=True)
    shade = table if normalize else table / np.where(totals > 0, totals, 1)
    image = ax.imshow(shade, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    style: dict[str, Any]
    if size <= _MOST_NUMBERED:
        texts = [percent(x) if normalize else amount(x) for x in table.ravel().tolist()]
        points = min(11, 380 / (size * (max(map(len, texts)) + 1)))
        for (i, j), text in zip(np.ndindex(size, size), texts, strict=True):
            colour = "white" if shade[i, j] > 0.55 else "#222222" if table[i, j] else "#999999"
            style = {"color": colour, "fontsize": points, "usetex": False, "in_layout": False}
            ax.text(j, i, text, ha="center", va="center", **style)
    else:
        ax.figure.colorbar(image, ax=ax, label="Share" if normalize else "Share of the row")
    ticks = np.arange(0, size, -(-size // _MOST_NAMED))
    names = literals([classes[k] for k in ticks.tolist()], 20)
    style = {"usetex": False, "fontsize": min(10, 240 / len(ticks))}
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    slant = slant if size <= _MOST_NUMBERED else {"rotation": 90}
    ax.set_xticks(ticks, names, **style, **(slant if max(map(len, names)) * size > 36 else {}))
    ax.set_yticks(ticks, names, **style)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    return ax


@plotting
def confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    threshold: float | None = None,
    normalize: str | None = None,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """One model's confusion matrix. Returns the axes.

    - `y_pred`: Labels, scores to cut at `threshold`, or a column of scores per class.
    - `threshold`: A score at or above it is positive. Probabilities are cut at 0.5 by default.
    - `normalize`: "true", "pred" or "all" shows shares of each row, column or the whole. Without
      it the cells show counts, and are shaded by their share of the row.
    - `labels`: With predicted labels, it picks and orders the classes. With a column per class, it
      names the columns.

    >>> [text.get_text() for text in fm.plot.confusion_matrix([0, 0, 1], [0.2, 0.7, 0.9]).texts]
    ['1', '1', '0', '1']
    """
    options.one_of("normalize", normalize, ("true", "pred", "all", None))
    source = {"data": data, "drop_missing": drop_missing, "sample_weight": sample_weight}
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels}
    with loaded(y_true, y_pred, "accuracy", **source, **reading) as (plan, inputs):
        model, *others = inputs.models
        if others:
            raise InputError("a confusion matrix shows one model", "draw each on axes of its own")
        threshold, labels = plan.choices_for(model, [model]).threshold, plan.options.labels
        task = guess_task(inputs.truth, inputs.models, None, threshold)
        if threshold is not None and (task.name != "binary" or task.predictions == "labels"):
            raise InputError(f"{arg('threshold')} is for the scores of two classes")
        if task.needs_threshold:
            problem = f"{arg('y_pred')} holds scores outside [0, 1]"
            raise InputError(problem, f"give a {arg('threshold')}")
        if are_labels := task.predictions in ("labels", "values"):
            task, plan = Task("multiclass", "labels"), plan.with_options(labels=None)
        subject = subject_of(plan, inputs, task)
    subject.thresholds = {model: DEFAULT_THRESHOLD if threshold is None else threshold}
    classes = ["other" if x is None else x for x in subject.classes]
    codes = np.arange(len(classes))
    if are_labels and labels is not None:
        wanted = as_label_list(labels)
        codes = positions_in(as_label_list(classes), wanted, "labels with y_true")
        codes = np.where(codes < 0, len(classes) + np.arange(len(codes)), codes)
        classes = wanted.tolist()
    pair = subject.y, subject.predicted_classes(model)
    table = confusion.confusion_matrix(
        *pair, labels=codes, sample_weight=subject.w, normalize=normalize
    )
    return draw_confusion(ax, table, classes, normalize)
