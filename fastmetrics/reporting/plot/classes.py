"""Plots of predicted against actual classes: calibration and the confusion matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers
from fastmetrics.inputs.domains import PROBABILITY
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.inputs.labels import as_label_list
from fastmetrics.inputs.task import Task, guess_task
from fastmetrics.metrics import calibration_curve, confusion
from fastmetrics.reporting.cases import Cases, flagged, read_cases
from fastmetrics.reporting.plot.canvas import (
    Axes,
    axes_or_new,
    finish,
    guide,
    literals,
    next_style,
)
from fastmetrics.reporting.wording import amount, percent

_MOST_NUMBERED, _MOST_NAMED = 13, 40


def draw_calibration(
    ax: Axes | None, cases: Cases, names: Sequence[str], n_bins: int, strategy: str
) -> Axes:
    lines = []
    for model in cases.models:
        happened, chance = cases.y, np.asarray(model.scores)
        if chance.ndim > 1:
            picked = np.asarray(model.decisions)
            happened, chance = picked == cases.y, chance[np.arange(len(chance)), picked]
        lines.append(
            calibration_curve(
                happened, chance, n_bins=n_bins, strategy=strategy, sample_weight=cases.w
            )
        )
    ax = axes_or_new(ax)
    for name, (share, mean) in zip(names, lines, strict=True):
        ax.plot(mean, share, label=name or None, markersize=5, **next_style(ax, marker=True))
    # Rare events would leave every point in one corner.
    drawn = [line.get_xydata().max() for line in ax.lines if line.get_gid()]
    top = 1.0 if max(drawn) > 0.5 else 1.15 * max(drawn) or 1.0
    guide(ax, [0, 1], [0, 1], "perfectly calibrated")
    ax.set(xlim=(-0.03 * top, 1.03 * top), ylim=(-0.03 * top, 1.03 * top))
    if cases.task.name == "binary":
        return finish(ax, "Predicted probability", "Share that were positive")
    return finish(ax, "Probability of the predicted class", "Share that were right")


def calibration(
    y_true: Any,
    y_prob: Any,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How often events happened against the probability they were given: `calibration_curve`.

    With a column for each of three or more classes, each row's most probable class is judged.

    >>> ax = fm.plot.calibration([0, 1, 1, 1], [0.25, 0.25, 0.75, 0.75], n_bins=2)
    >>> ax.lines[0].get_xydata().tolist()
    [[0.25, 0.5], [0.75, 1.0]]
    """
    several = isinstance(y_prob, Mapping)
    given = [as_numbers(x, "y_prob") for x in (y_prob.values() if several else [y_prob])]
    for values in given:
        PROBABILITY.check(values, "y_prob")
    is_wide = any(x.ndim > 1 and x.shape[1] > 2 for x in given)
    task = Task("multiclass" if is_wide else "binary", "probabilities")
    cases = read_cases(task, y_true, y_prob, sample_weight, pos_label, labels)
    return draw_calibration(ax, cases, literals(y_prob) if several else [""], n_bins, strategy)


def draw_confusion(
    ax: Axes | None, table: Array, classes: Sequence[Any], normalize: str | None = None
) -> Axes:
    """Each row is shaded by its own shares, so that a rare class can be seen."""
    size, ax = len(classes), axes_or_new(ax)
    totals = table.sum(axis=1, keepdims=True)
    shade = table if normalize else table / np.where(totals > 0, totals, 1)
    image = ax.imshow(shade, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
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
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    slant = slant if size <= _MOST_NUMBERED else {"rotation": 90}
    ax.set_xticks(ticks, names, **style, **(slant if max(map(len, names)) * size > 36 else {}))
    ax.set_yticks(ticks, names, **style)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    return ax


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    threshold: float | None = None,
    normalize: str | None = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One model's confusion matrix, from labels, from scores and a threshold, or from a matrix.

    `normalize` is as in `fm.confusion_matrix`. Without it the cells show counts, and are shaded by
    their share of the row. With predicted labels, `labels` picks and orders the classes.

    >>> [text.get_text() for text in fm.plot.confusion_matrix([0, 0, 1], [0.2, 0.7, 0.9]).texts]
    ['1', '1', '0', '1']
    """
    if isinstance(y_pred, Mapping):
        raise ValueError("a confusion matrix shows one model; draw each on axes of its own")
    options.one_of("normalize", normalize, ("true", "pred", "all", None))
    threshold = plan_for("recall", threshold).choices.threshold
    task = guess_task(y_true, y_pred, None, threshold)
    if threshold is not None and (task.name != "binary" or task.predictions == "labels"):
        raise ValueError("threshold is for the scores of two classes")
    if task.needs_threshold:
        raise ValueError("y_pred holds scores outside [0, 1]; give a threshold")
    are_labels = task.predictions in ("labels", "values")
    task = Task("multiclass", "labels") if are_labels else task
    cases = read_cases(
        task, y_true, y_pred, sample_weight, pos_label, None if are_labels else labels
    )
    (model,), classes = cases.models, cases.classes
    if model.decisions is None:
        cut = DEFAULT_THRESHOLD if threshold is None else threshold
        model.decisions = flagged(np.asarray(model.scores), cut)
        classes = ["other" if x is None else x for x in classes]
    codes = np.arange(len(classes))
    if are_labels and labels is not None:
        wanted = as_label_list(labels)
        codes = positions_in(as_label_list(classes), wanted, "labels with y_true")
        codes = np.where(codes < 0, len(classes) + np.arange(len(codes)), codes)
        classes = wanted.tolist()
    table = confusion.confusion_matrix(
        cases.y, model.decisions, labels=codes, sample_weight=cases.w, normalize=normalize
    )
    return draw_confusion(ax, table, classes, normalize)
