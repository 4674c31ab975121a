"""The opening of the report: what was measured and what each model does, in plain words."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.registry import named
from fastmetrics.metrics import confusion_matrix, precision_recall_fscore_support
from fastmetrics.reporting import wording
from fastmetrics.reporting.findings import MOST_MODELS, Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.subject import Subject
from fastmetrics.reporting.wording import amount, at_most, count_of, of_every_100, percent

RARE = 0.2  # of two classes; with more, the same fraction of an even share
FEW_CASES, FEW_OF_A_CLASS = 30, 10
_MOST_MIXED = 1000  # classes, the commonest, among which mix-ups are counted
_WHY = {
    "cheapest": "the cheapest threshold",
    "matched": "chosen to raise about as many alerts as there are positives",
}


class Headline(NamedTuple):
    """`claim` follows the model's name."""

    name: str
    claim: str
    detail: str


def total_cost(found: Findings, model: Any) -> float:
    """At the model's threshold. With no costs given, each mistake costs 1."""
    if found.cost is None:
        counts = found.cuts[model].stops.at_start()
        return counts["fp"] + counts["fn"]
    totals = found.subject.ask(evaluate, {"cost": found.cost}, [model], time=None)
    return totals.estimates("cost").value.item()


def _of_costs(found: Findings, model: Any) -> str:
    (_, _, rule, cheapest, threshold, _), total = (
        found.cuts[model],
        amount(total_cost(found, model)),
    )
    text = f"At the costs given, the total is {total}"
    if cheapest is None:
        return text + "."
    if rule == "given" and amount(cheapest.value) != total:
        return f"{text}; a threshold of {threshold} would have made it {amount(cheapest.value)}."
    if (expected := cheapest.corrected_value) is not None and math.isfinite(expected):
        return f"{text}; expect about {amount(expected)} on as many new cases."
    return text + "."


def _of_alerts(found: Findings, model: Any) -> Headline:
    stops, _, rule, *_ = found.cuts[model]
    tp, fp, fn, tn = stops.at_start().values()
    claim, parts = f"{wording.catches(tp, fn)}; {wording.alerts(tp, fp)}.", []
    if fp or tn:
        parts.append(f"It raises a false alarm for {of_every_100(fp, tn, 'negatives')}.")
    if rule:
        threshold, why = stops.thresholds[stops.start], f", {_WHY[rule]}" if rule in _WHY else ""
        parts.append(
            f"An alert is a score of {threshold}{wording.spelled_out(threshold)} or more{why}. "
            f"That {wording.flags(tp + fp, fn + tn)}."
        )
    if found.cost is not None:
        parts.append(_of_costs(found, model))
    return Headline(found.names[model], claim, " ".join(parts))


def by_class(subject: Subject, model: Any) -> tuple[Array, Array]:
    """Each class's recall and weight."""
    _, recall, _, weights = precision_recall_fscore_support(
        subject.y,
        subject.predicted_classes(model),
        labels=np.arange(len(subject.classes)),
        sample_weight=subject.w,
        zero_division=0,
    )
    return np.asarray(recall), np.asarray(weights)


def _commonest_mix_up(subject: Subject, model: Any, weights: Array) -> str:
    kept = np.argsort(-weights, kind="stable")[:_MOST_MIXED]
    predicted = subject.predicted_classes(model)
    table = confusion_matrix(subject.y, predicted, labels=kept, sample_weight=subject.w)
    np.fill_diagonal(table, 0)
    if not (mixed := table.max()):
        return ""
    actual, taken_for = kept[list(np.unravel_index(table.argmax(), table.shape))]
    first, second = (shown(subject.classes[k]) for k in (actual, taken_for))
    share = of_every_100(mixed, max(weights[actual] - mixed, 0), f"cases of “{first}”")
    return f"Its commonest mix-up is to take “{first}” for “{second}”, which it does in {share}."


def _of_classes(found: Findings, model: Any) -> Headline:
    subject = found.subject
    recall, weights = by_class(subject, model)
    (right, wrong), detail = found.measured(model, ["accuracy", "zero_one_loss"]), ""
    if wrong:
        detail = _commonest_mix_up(subject, model, weights)
    if wrong and len(present := np.flatnonzero(weights)) > 1:
        worst = present[recall[present].argmin()]
        share = of_every_100(recall.item(worst), 1 - recall.item(worst), "cases")
        detail += (
            f" It is weakest on “{shown(subject.classes[worst])}”, where it recognises {share}."
        )
    claim = f"gives the right answer for {of_every_100(right, wrong, 'cases')}."
    return Headline(found.names[model], claim, detail)


def _of_errors(found: Findings, model: Any) -> Headline:
    wanted = ["mae", "medae", "error_quantile(q=0.9)", "r2"]
    mae, half, most, r2 = found.measured(model, wanted)
    if not mae:
        return Headline(found.names[model], "predicts every case exactly.", "")
    parts = [
        f"At least half of its predictions are within {at_most(half)}, "
        f"and 9 in 10 within {at_most(most)}."
    ]
    results = found.subject.ask(evaluate, named(["bias"]), [model], ci=True, **found.options)
    (bias,) = results.estimates("bias").tolist()
    if bias.low > 0 or bias.high < 0:
        side = "high" if bias.low > 0 else "low"
        parts.append(f"On average it predicts {amount(abs(bias.value))} too {side}.")
    elif not math.isnan(bias.low):
        parts.append("Any tendency to predict too high or too low is within noise.")
    if np.ptp(found.subject.y):
        smaller = f"{percent(r2)} smaller" if r2 > 1e-9 else "no smaller"
        parts.append(f"Its squared error is {smaller} than that of always predicting the average.")
    return Headline(found.names[model], f"is off by {amount(mae)} on average.", " ".join(parts))


def _of_lists(found: Findings, model: Any) -> Headline:
    wanted = ["hit_rate@1", "hit_rate@10", "recall@10"]
    first, ten, recall = found.measured(model, wanted)
    detail = (
        f"There is one in its top 10 for {of_every_100(ten, 1 - ten, 'queries')}. On average, "
        f"its top 10 hold {percent(recall)} of a query's relevant items."
    )
    claim = f"puts a relevant item first for {of_every_100(first, 1 - first, 'queries')}."
    return Headline(found.names[model], claim, detail)


def headlines(found: Findings) -> list[Headline]:
    say = {
        "binary": _of_alerts,
        "multiclass": _of_classes,
        "regression": _of_errors,
        "ranking": _of_lists,
    }
    return [say[found.subject.task.name](found, model) for model in found.names]


def class_weights(found: Findings) -> Array:
    if not found.cuts:
        return by_class(found.subject, found.best)[1]
    tp, fp, fn, tn = found.cuts[found.best].stops.at_start().values()
    return np.array([fp + tn, tp + fn])


def context(found: Findings) -> str:
    """What was measured."""
    subject, inputs, validation = found.subject, found.subject.given, found.validation
    text = f"Measured on {count_of(inputs.n_rows, 'case')}"
    if validation:
        n_cases = len(np.unique(validation.out_of_fold_rows))
        text = f"Measured on {count_of(inputs.n_rows, 'held-out prediction')} "
        text += f"of {n_cases:,} cases, " * (n_cases < inputs.n_rows)
        text += f"from {count_of(validation.n_splits, 'split')} of a cross-validation"
    elif inputs.cluster is not None:
        text += f" in {count_of(inputs.grouped_by('cluster').size, 'cluster')} of related cases"
    if inputs.query is not None:
        text += f", ranked within {count_of(int(found.values.n[0]), 'query', 'queries')}"
    if subject.task.name == "multiclass":
        text += f", with {count_of(len(subject.classes), 'class', 'classes')}"
    text += "."
    if subject.w is not None:
        text += " Cases are weighted, and all results go by weight."
    if subject.task.name == "binary":
        weights = class_weights(found)
        text += (
            f" A positive is a case labelled “{shown(subject.classes[1])}” "
            f"({percent(weights[1] / weights.sum())} of cases), and any other is a negative. "
            "An alert is a case that a model calls positive."
        )
    return text


def _rare_class(found: Findings) -> str | None:
    weights, classes = class_weights(found), found.subject.classes
    present = np.flatnonzero(weights)
    if len(present) < 2:
        return "Only one class occurs in these cases, so several measures are undefined."
    shares = weights / weights.sum()
    rarest, commonest = present[shares[present].argmin()], int(shares.argmax())
    if found.subject.task.name == "binary":
        rare = f"only {percent(shares[rarest])} of cases are {('negative', 'positive')[rarest]}"
        lazy = ("Never raising an alert", "Raising an alert for every case")[commonest]
    else:
        rare = f"only {percent(shares[rarest])} of cases are “{shown(classes[rarest])}”"
        lazy = f"Always answering “{shown(classes[commonest])}”"
    accuracies = [found.measured(model, ["accuracy"])[0] for model in found.names]
    scored = [
        f"{percent(x)} for {found.quoted(model)}"
        for model, x in zip(found.names, accuracies, strict=True)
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


def scarcity(found: Findings) -> str | None:
    """What there is too little of for much to be concluded, if anything."""
    subject = found.subject
    if (
        subject.given.cluster is not None
        and (n := subject.given.grouped_by("cluster").size) < FEW_CASES
    ):
        return count_of(n, "cluster")
    if (n := int(found.values.n[0])) < FEW_CASES:
        return count_of(n, *("case",) if subject.given.query is None else ("query", "queries"))
    if subject.task.name == "binary":
        positives = int(np.count_nonzero(subject.y))
        fewer, noun = min((positives, "positive"), (n - positives, "negative"))
        return count_of(fewer, noun) if fewer < FEW_OF_A_CLASS else None
    return None


def cautions(found: Findings) -> list[str]:
    notes = [_rare_class(found) if found.subject.classes else None]
    if few := scarcity(found):
        notes.append(f"There is little to go on: {few}. Take every figure and range as rough.")
    if (n_models := len(found.subject.models)) > MOST_MODELS:
        measure = described(found.lead, found.metrics[found.lead]).phrase
        notes.append(
            f"Of {n_models:,} models, this shows the first and the {MOST_MODELS - 1} others that "
            f"do best on {measure}. The verdict allows for all of them."
        )
    return [note for note in notes if note]
