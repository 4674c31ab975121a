"""The opening of the report, in plain words."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.inputs.rows import Rows
from fastmetrics.metrics import mean_absolute_error, r2_score
from fastmetrics.reporting import wording
from fastmetrics.reporting.cases import Model
from fastmetrics.reporting.findings import FEW_OF_A_CLASS, MOST_MODELS, Findings
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.plot.estimates import THIN
from fastmetrics.reporting.wording import amount, at_most, count_of, of_every_100, percent
from fastmetrics.statistics.quantiles import quantile_of
from fastmetrics.statistics.tally import ABSOLUTE_ERRORS

RARE = 0.2  # of two classes; with more, the same fraction of an even share


class Headline(NamedTuple):
    """`claim` follows the model's name."""

    name: str
    claim: str
    detail: str


def _of_alerts(found: Findings, k: int) -> tuple[str, str]:
    stops = found.stops[k]
    tp, fp, fn, tn = stops.at_start().values()
    claim = f"{wording.catches(tp, fn)}; {wording.alerts(tp, fp)}."
    detail = f"It raises a false alarm for {of_every_100(fp, tn, 'negatives')}." if fp or tn else ""
    if found.threshold_rule:
        detail += f" An alert is a score of {stops.thresholds[stops.start]} or more."
    if found.costs is not None:
        totals = stops.total_costs(found.costs)
        now, best = totals[stops.start], int(totals.argmin())
        detail += f" At the costs given, the total is {amount(now)}"
        if amount(totals[best]) != amount(now):
            detail += (
                f"; a threshold of {stops.thresholds[best]} would have made it "
                f"{amount(totals[best])}"
            )
        detail += "."
    return claim, detail


def class_hits(found: Findings, model: Model) -> Array:
    """Each class's weight of (wrong, right) answers."""
    cases = found.cases
    cell = cases.y * np.int64(2) + (cases.y == model.decisions)
    return backend().scatter_add(cell, cases.w, 2 * len(cases.classes)).reshape(-1, 2)


def _of_classes(found: Findings, k: int) -> tuple[str, str]:
    table = class_hits(found, found.cases.models[k])
    wrong, right = table.sum(axis=0)
    claim = f"gives the right answer for {of_every_100(right, wrong, 'cases')}."
    present = np.flatnonzero(table.sum(axis=1))
    if not wrong or len(present) < 2:
        return claim, ""
    worst = present[(table[present, 1] / table[present].sum(axis=1)).argmin()]
    (wrong, right), name = table[worst], shown(found.cases.classes[worst])
    share = of_every_100(right, wrong, "cases")
    return claim, f"It is weakest on “{name}”, where it recognises {share}."


def _of_errors(found: Findings, k: int) -> tuple[str, str]:
    y, w, p = found.cases.y, found.cases.w, np.asarray(found.cases.models[k].scores)
    if not (mae := mean_absolute_error(y, p, sample_weight=w)):
        return "predicts every case exactly.", ""
    half, most = (at_most(quantile_of(Rows(y, p, w), ABSOLUTE_ERRORS, x)) for x in (0.5, 0.9))
    parts = [f"At least half of its predictions are within {half}, and 9 in 10 within {most}."]
    bias = found.design.mean(np.subtract(p, y, dtype=float))
    (low,), (high,) = bias.interval(found.how.tail)
    if low > 0 or high < 0:
        side = "high" if low > 0 else "low"
        parts.append(f"On average it predicts {amount(abs(bias.value[0]))} too {side}.")
    elif not math.isnan(low):
        parts.append("Any tendency to predict too high or too low is within noise.")
    counted = y if w is None else y[w > 0]
    if counted.min() < counted.max():
        r2 = r2_score(y, p, sample_weight=w)
        against = "that of always predicting the average"
        parts.append(
            f"Its squared error is {percent(r2)} smaller than {against}."
            if r2 > 1e-9
            else f"Its squared error is no smaller than {against}."
        )
    return f"is off by {amount(mae)} on average.", " ".join(parts)


def headlines(found: Findings) -> list[Headline]:
    say = {"binary": _of_alerts, "multiclass": _of_classes, "regression": _of_errors}
    words = say[found.cases.task.name]
    return [Headline(name, *words(found, k)) for k, name in enumerate(found.names)]


def context(found: Findings) -> str:
    """What was measured."""
    cases, cluster, weights = found.cases, found.how.cluster, found.class_weights
    text = f"Measured on {count_of(len(cases.y), 'case')}"
    if cluster is not None:
        text += f" in {count_of(int(cluster.max()) + 1, 'cluster')} of related cases"
    if cases.task.name == "multiclass":
        text += f", with {count_of(len(cases.classes), 'class', 'classes')}"
    text += "."
    if cases.w is not None:
        text += " Cases are weighted, and all results go by weight."
    if cases.task.name == "binary":
        text += (
            f" A positive is a case labelled “{shown(cases.classes[1])}” "
            f"({percent(weights[1] / weights.sum())} of cases), and any other is a negative. "
            "An alert is a case that a model calls positive."
        )
    return text


def _rare_class(found: Findings) -> str | None:
    weights, classes = found.class_weights, found.cases.classes
    present = np.flatnonzero(weights)
    if len(present) < 2:
        return "Only one class occurs in these cases, so several measures are undefined."
    shares = weights / weights.sum()
    rarest, commonest = present[shares[present].argmin()], int(shares.argmax())
    accuracies = [float(x["accuracy"].value[0]) for x in found.shares]
    if found.cases.task.name == "binary":
        rare = f"only {percent(shares[rarest])} of cases are {('negative', 'positive')[rarest]}"
        lazy = ("Never raising an alert", "Raising an alert for every case")[commonest]
    else:
        rare = f"only {percent(shares[rarest])} of cases are “{shown(classes[rarest])}”"
        lazy = f"Always answering “{shown(classes[commonest])}”"
    scored = [
        f"{percent(x)} for {'the model' if len(accuracies) == 1 else f'“{name}”'}"
        for name, x in zip(found.names, accuracies, strict=True)
    ]
    if len(scored) > 3:
        scored = [f"{percent(min(accuracies))} to {percent(max(accuracies))} for the models"]
    baseline = (
        f"{lazy} would be right {percent(shares[commonest])} of the time, "
        f"against {wording.listing(scored)}."
    )
    if shares[rarest] < RARE * 2 / len(present):
        return f"Accuracy can mislead here, because a class is rare: {rare}. {baseline}"
    return baseline if min(accuracies) <= shares[commonest] else None


def cautions(found: Findings) -> list[str]:
    notes = [_rare_class(found) if found.cases.classes else None]
    if found.is_thin:
        few = f", or fewer than {FEW_OF_A_CLASS} of one class" * (found.cases.task.name == "binary")
        notes.append(
            f"There is little to go on: in effect fewer than {THIN} independent cases{few}. "
            "Take every figure and range as rough."
        )
    if found.threshold_rule == "cheapest":
        notes.append(
            "The threshold is the cheapest on these same cases, so new cases may cost more."
        )
    if found.threshold_rule == "matched":
        notes.append(
            "The scores are not probabilities and no threshold was given, so it was set to raise "
            "about as many alerts as there are positives."
        )
    if found.n_models_given > MOST_MODELS:
        notes.append(
            f"Of {found.n_models_given:,} models, this shows the first and the {MOST_MODELS - 1} "
            f"others with the best {shown(found.measures[0].name)}. Picking the best flatters them."
        )
    return [note for note in notes if note]
