"""What each metric is called on the page, and what it tells someone who has never met it."""

from __future__ import annotations

from fastmetrics.definitions.metric import Metric
from fastmetrics.reporting.names import shown

_ENTRIES = {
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
        "ROC AUC of each class against the rest, averaged. 0.5 is guessing, 1 is perfect.",
    ),
    "gini": ("Ranking (Gini)", "Twice the ROC AUC less one: 0 is guessing, 1 is perfect."),
    "ks": ("Separation", "KS: the widest gap between the shares of the two classes flagged."),
    "average_precision": (
        "Quality of alerts at any threshold",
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
    "rmse": ("Error, stressing big misses", "RMSE: the root of the average squared error."),
    "mse": ("Squared error", "MSE: the average squared error, in which big misses dominate."),
    "mape": ("Relative error", "MAPE: the average error as a fraction of the actual value."),
    "max_error": ("Worst error", "The largest distance between predicted and actual."),
    "r2": (
        "Variation explained",
        "R²: 1 is perfect, and 0 is as good as always giving the average.",
    ),
}


def built_in_name(metric: Metric) -> str | None:
    """A user's own metric may have any name, so that name says nothing of it."""
    return None if metric.fingerprint else metric.name


def described(name: str, metric: Metric) -> tuple[str, str]:
    """A title and an explanation. A display name that the user chose is kept as the title."""
    title, meaning = _ENTRIES.get(built_in_name(metric) or "", (shown(name), ""))
    direction = f"{'Higher' if metric.greater_is_better else 'Lower'} is better."
    return title if name == metric.name else shown(name), f"{meaning} {direction}".strip()
