"""The parts of the XGBoost bridge that need XGBoost itself."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from xgboost import Booster, DMatrix
from xgboost.callback import EarlyStopping, TrainingCallback

from fastmetrics.adapters.boosting import BoosterMetric, xgboost_params
from fastmetrics.errors import InputError

_OBJECTIVES_OF_LABELS = ("multi:softmax", "binary:hinge")


class _Deferred:
    """Is pickled or deep-copied as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call

    def __getitem__(self, key: Any) -> Any:  # for a shallow copy, which gets this object itself
        function, arguments = self._call
        return function(*arguments)[key]


class ForXGBoost(BoosterMetric):
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        if isinstance(second, DMatrix):  # `train` passes predictions and the data
            return self.__name__, self.on(second, first)
        self._refuse_labels(second)
        return self.value(first, second, sample_weight, None, self.given.pos_label)

    def on(self, rows: DMatrix, predictions: Any, objective: str | None = None) -> float:
        y, weight, sizes = (
            rows.get_label(),
            rows.get_weight(),
            np.diff(rows.get_uint_info("group_ptr")),
        )
        y = y.reshape(len(predictions), -1) if y.size > len(predictions) else y
        if not len(sizes):
            self._refuse_labels(predictions, objective)
        elif len(weight):  # a ranker has one for each query
            weight = weight.repeat(sizes)
        weight, sizes = (x if len(x) else None for x in (weight, sizes))
        return self.value(y, predictions, weight, sizes, self.given.pos_label)

    def _refuse_labels(self, predictions: Any, objective: str | None = None) -> None:
        """Without the `objective`, labels are told by their values."""
        if not self.metric.needs_scores:
            return
        if objective in _OBJECTIVES_OF_LABELS or (
            objective is None and np.isin(predictions, (0, 1)).all()
        ):
            raise InputError(
                f"{self.metric.name} needs scores, but this objective predicts labels, as "
                f"{' and '.join(_OBJECTIVES_OF_LABELS)} do",
                "use binary:logistic or multi:softprob",
            )

    def params(self, rounds: int | None = None) -> _Deferred:
        return _Deferred(
            partial(xgboost_params, **self.given._asdict(), early_stopping_rounds=rounds)
        )

    def __reduce__(self) -> Any:
        return getitem, (self.params(), "eval_metric")

    def __repr__(self) -> str:
        # XGBoost quotes this if it is put among the params of `train`, which takes only names.
        return f"<fastmetrics {self.__name__}: for xgboost.train, pass it as custom_metric>"


class Evaluation(TrainingCallback):
    """Logs the metric each round and, given `rounds`, stops early. It starts afresh with every fit.

    XGBoost would round a custom metric to six decimals, which stops a small loss at once, and for a
    ranker would call it query by query and weigh each by its length. Callbacks are not shown the
    data, so this one stands in for the booster's `eval_set` once each round.
    """

    def __init__(self, metric: ForXGBoost, rounds: int | None) -> None:
        super().__init__()
        self._metric, self._rounds = metric, rounds
        self._stopping: EarlyStopping | None = None
        self._objective: str | None = None

    def __reduce__(self) -> Any:
        return getitem, (_Deferred(getitem, self._metric.params(self._rounds), "callbacks"), 0)

    def before_training(self, model: Any) -> Any:
        self._objective = None
        if self._rounds is None:
            return model
        name, maximize = self._metric.__name__, self._metric.greater_is_better
        self._stopping = EarlyStopping(rounds=self._rounds, metric_name=name, maximize=maximize)
        return self._stopping.before_training(model)

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        for booster in [model] if isinstance(model, Booster) else [x.bst for x in model.cvfolds]:
            vars(booster)["eval_set"] = partial(self._eval_set, booster)
        return False

    def _eval_set(
        self,
        booster: Booster,
        evals: Any,
        iteration: int = 0,
        feval: Any = None,
        output_margin: bool = True,
    ) -> str:
        del vars(booster)["eval_set"]
        if self._objective is None:
            self._objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        is_ours = (
            isinstance(feval, ForXGBoost) or getattr(feval, "__module__", "") == "xgboost.sklearn"
        )
        log = booster.eval_set(evals, iteration, None if is_ours else feval, output_margin)
        for rows, name in evals:
            value = self._metric.on(
                rows, booster.predict(rows, output_margin=output_margin), self._objective
            )
            log += f"\t{name}-{self._metric.__name__}:{value!r}"
        return log

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        return self._stopping is not None and self._stopping.after_iteration(
            model, epoch, evals_log
        )
