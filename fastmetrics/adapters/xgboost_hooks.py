"""The parts of the XGBoost bridge that need XGBoost itself."""

from __future__ import annotations

import threading
from typing import Any

from xgboost.callback import EarlyStopping

from fastmetrics.adapters.boosting import BoosterMetric

# XGBoost rounds a custom metric to six decimals on its way to callbacks, which would stop a small
# loss at once. Cloning an estimator copies metric and callback apart, so they meet here instead.
_latest = threading.local()


class ForXGBoost(BoosterMetric):
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        _latest.value = self.value(y_true, y_pred, sample_weight)
        return _latest.value


class Stopping(EarlyStopping):
    """Early stopping on the unrounded value, which starts afresh with every fit."""

    def __init__(self, rounds: int, name: str, maximize: bool) -> None:
        super().__init__(rounds=rounds, metric_name=name, maximize=maximize)

    def before_training(self, model: Any) -> Any:
        self.stopping_history, self.best_scores, self.current_rounds = {}, {}, 0
        return super().before_training(model)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if evals_log:
            history = list(evals_log.values())[-1][self.metric_name]
            if abs(history[-1] - _latest.value) <= 1e-6:  # it differs if averaged over a cluster
                history[-1] = _latest.value
        return super().after_iteration(model, epoch, evals_log)
