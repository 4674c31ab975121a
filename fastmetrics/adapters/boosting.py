"""Metrics for LightGBM's and XGBoost's evaluation and early stopping."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.definitions.registry import MetricLike, as_metric
from fastmetrics.engine.in_memory import value_of
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import require
from fastmetrics.inputs import options


class BoosterMetric:
    """Scores what boosters predict: values, one probability, or a column for each class from 0."""

    def __init__(self, metric: MetricLike, threshold: float | None) -> None:
        self.metric, self._threshold = as_metric(metric), threshold
        plan_for([self.metric], threshold)  # a bad option fails here, not in the first round
        # XGBoost logs by this name, and parses the log at spaces and colons.
        self.__name__ = re.sub(r"[\s:]+", "_", self.metric.name)

    def value(self, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
        p, threshold = np.asarray(y_pred), self._threshold
        per_class = p.ndim == 2 and np.ndim(y_true) == 1
        if self.metric.kind == "labels" and threshold is None and not per_class:
            are_probabilities = backend().within(p, 0.0, 1.0) and (p != p.round()).any()
            threshold = DEFAULT_THRESHOLD if are_probabilities else None
        plan = plan_for([self.metric], threshold, labels=range(p.shape[1]) if per_class else None)
        return value_of(plan, y_true, p, sample_weight)


class _ForLightGBM(BoosterMetric):
    def __call__(self, first: Any, second: Any, weight: Any = None) -> tuple[str, float, bool]:
        if hasattr(second, "get_label"):  # `train` passes predictions and a Dataset
            first, second, weight = second.get_label(), first, second.get_weight()
        return self.metric.name, self.value(first, second, weight), self.metric.greater_is_better


def lightgbm_metric(metric: MetricLike, *, threshold: float | None = None) -> Any:
    """A metric for `feval=` of `lightgbm.train` and `cv`, or `eval_metric=` of its estimators.

    It carries its direction and uses the data's weights. Set LightGBM's own `metric` to "None", or
    early stopping will watch that one too.

    >>> fm.lightgbm_metric("roc_auc")([0, 1, 1], [0.2, 0.9, 0.1])
    ('roc_auc', 0.5, True)
    """
    return _ForLightGBM(metric, threshold)


def xgboost_params(
    metric: MetricLike, *, early_stopping_rounds: int | None = None, threshold: float | None = None
) -> dict[str, Any]:
    """Arguments that make an XGBoost estimator log this metric and stop on it, the right way up.

    Give `early_stopping_rounds` here: the estimator itself takes any custom metric as a loss.

    >>> sorted(fm.xgboost_params("pr_auc", early_stopping_rounds=20))
    ['callbacks', 'disable_default_eval_metric', 'eval_metric']
    """
    require("xgboost", "xgboost_params")
    from fastmetrics.adapters.xgboost_hooks import ForXGBoost, Stopping

    evaluate = ForXGBoost(metric, threshold)
    params: dict[str, Any] = {"eval_metric": evaluate, "disable_default_eval_metric": True}
    if early_stopping_rounds is not None:
        rounds = options.whole("early_stopping_rounds", early_stopping_rounds, 1)
        params["callbacks"] = [
            Stopping(rounds, evaluate.__name__, evaluate.metric.greater_is_better)
        ]
    return params
