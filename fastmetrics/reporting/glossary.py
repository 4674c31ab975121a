"""What each metric is called on the page, and what it tells someone who has never met it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import as_metric
from fastmetrics.errors import InputError
from fastmetrics.reporting.names import shown

# A title, and a meaning that starts with the metric's usual name and a colon if it has one.
_ENTRIES = {
    "cost": ("Total cost", "What all the cases cost together, at the costs given."),
    "cost_per_case": ("Cost per case", "What a case costs on average, at the costs given."),
    "ndcg@k": (
        "Quality of the top {k}",
        "NDCG: 1 if the best items come first, in order.",
    ),
    "precision@k": ("Relevant share of the top {k}", "Precision: averaged over the queries."),
    "recall@k": ("Relevant items in the top {k}", "Recall: the share of them that it finds there."),
    "hit_rate@k": (
        "Queries answered in the top {k}",
        "Hit rate: the share with a relevant item.",
    ),
    "mrr": ("How early the first hit comes", "MRR: 1 if it is always first, 0.5 if always second."),
    "bias": ("Lean", "Bias: the average of predicted minus actual."),
    "wape": ("Error against the total", "WAPE: all the errors as a fraction of all actual values."),
    "recall": ("Positives caught", "Recall: of the real positives, the share that get an alert."),
    "precision": ("Alerts that are real", "Precision: of the alerts, the share that are right."),
    "specificity": (
        "Negatives left alone",
        "Specificity: of the real negatives, the share that get no alert.",
    ),
    "fpr": ("Negatives given an alert", "False positive rate."),
    "fnr": ("Positives missed", "False negative rate."),
    "npv": ("All-clears that are right", "Negative predictive value."),
    "flagged": ("Cases given an alert", "The share of all cases, positive or not."),
    "accuracy": ("Right answers", "Accuracy: the share of all cases that it gets right."),
    "balanced_accuracy": (
        "Right answers, class by class",
        "Balanced accuracy: the share of each class that it gets right, averaged over classes.",
    ),
    "f1": (
        "Balance of catches and false alarms",
        "F1: near 1 only if most positives are caught and most alerts are real.",
    ),
    "f1_macro": (
        "Balance of catches and mix-ups",
        "Macro F1: near 1 only if every class is usually found and seldom named wrongly.",
    ),
    "mcc": ("Agreement with the truth", "Matthews correlation: 0 is guessing, 1 is perfect."),
    "kappa": ("Agreement beyond chance", "Cohen's kappa: 0 is guessing, 1 is perfect."),
    "roc_auc": (
        "Ranking",
        "ROC AUC: how often a positive scores above a negative. 0.5 is guessing, 1 is perfect.",
    ),
    "roc_auc_ovr": (
        "Ranking",
        "ROC AUC: each class against the rest, averaged. 0.5 is guessing, 1 is perfect.",
    ),
    "gini": ("Ranking", "Gini: twice the ROC AUC less one. 0 is guessing, 1 is perfect."),
    "ks": ("Separation", "KS: the widest gap between the shares of the two classes flagged."),
    "average_precision": (
        "Quality of the top of the ranking",
        "Average precision: 1 is perfect, and guessing scores about the share of positives.",
    ),
    "brier": ("Error of the probabilities", "Brier score: their mean squared error. 0 is perfect."),
    "log_loss": ("Penalty for confident mistakes", "Log loss: 0 is perfect."),
    "ece": (
        "Gap between probabilities and outcomes",
        "Expected calibration error: 0 if things happen as often as predicted.",
    ),
    "mae": ("Average error", "MAE: the average distance between predicted and actual."),
    "medae": ("Middle error", "Median absolute error: half of the errors are no larger."),
    "rmse": ("Error that stresses big misses", "RMSE: the root of the average squared error."),
    "mse": ("Squared error", "MSE: the average squared error, in which big misses dominate."),
    "mape": ("Relative error", "MAPE: the average error as a fraction of the actual value."),
    "max_error": ("Worst error", "The largest distance between predicted and actual."),
    "r2": (
        "Variation explained",
        "R²: 1 is perfect, and 0 is as good as always giving the average.",
    ),
}


class Description(NamedTuple):
    """`phrase` names the metric inside a sentence."""

    title: str
    phrase: str
    meaning: str
    direction: str


def is_higher_better(metric: Metric) -> bool | None:
    """None if neither is, as for a bias, or if a user's function does not show which."""
    try:
        return is_greater_better(metric)
    except InputError:
        return None


def described(name: str, metric: Metric) -> Description:
    """A display name that the user chose is kept as the title."""
    better = {True: "Higher", False: "Lower", None: "Nearer 0" * metric.is_signed}
    direction = f"{side} is better." if (side := better[is_higher_better(metric)]) else ""
    # A user's own metric may have any name, so that name says nothing of it.
    is_ours = metric.rates is not None or not (metric.fingerprint or metric.kind == "function")
    at_k = re.fullmatch(r"(\w+)\(k=(\d+)\)", metric.name)
    key = f"{at_k[1]}@k" if at_k else metric.name
    if not is_ours or key not in _ENTRIES:
        return Description(shown(name), shown(name), "", direction)
    title, meaning = (x.format(k=at_k and at_k[2]) for x in _ENTRIES[key])
    if name != metric.name and not _is_spelling(name, metric):
        return Description(shown(name), shown(name), meaning, direction)
    known_as, colon, _ = meaning.partition(": ")
    phrase = title[0].lower() + title[1:] + f" ({known_as})" * bool(colon)
    return Description(title, phrase, meaning, direction)


def _is_spelling(name: Any, metric: Metric) -> bool:
    try:
        return as_metric(name).name == metric.name
    except (TypeError, ValueError):
        return False
