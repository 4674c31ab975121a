"""Metrics for LightGBM's and XGBoost's evaluation and early stopping."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.registry import MetricLike, as_metric
from fastmetrics.docstrings import documented_with
from fastmetrics.engine.in_memory import evaluate_in_memory
from fastmetrics.engine.loading import read_whole, request_for
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import InputError, arg, require
from fastmetrics.inputs import options
from fastmetrics.inputs.frames import names_in
from fastmetrics.inputs.labels import positive_class
from fastmetrics.spellings import pickled_by_public_name, public
from fastmetrics.typing import Data, Label


class BoosterOptions(NamedTuple):
    """The arguments that a booster's metric was made with, which are all that is pickled of it."""

    metric: MetricLike
    threshold: float | None
    pos_label: Any
    data: Any


class BoosterMetric:
    """Scores what boosters predict: values, one probability, or a column for each class from 0."""

    def __init__(self, given: BoosterOptions) -> None:
        self.metric = as_metric(given.metric)
        self.greater_is_better = is_greater_better(self.metric)
        # A bad option fails here, not in the first round.
        plan_for([self.metric], given.threshold, given.pos_label)
        self.given = given._replace(data=_cost_columns(self.metric.columns.values(), given.data))
        # XGBoost logs by this name, and parses the log at spaces and colons.
        self.__name__ = re.sub(r"[\s:]+", "_", self.metric.name)

    def value(
        self,
        y_true: Any,
        y_pred: Any,
        sample_weight: Any,
        query_sizes: Array | None = None,
        pos_label: Any = None,
    ) -> float:
        p, threshold = np.asarray(y_pred), self.given.threshold
        per_class = p.ndim == 2 and np.ndim(y_true) == 1
        is_cut = self.metric.kind == "labels" and threshold is None and not per_class
        if is_cut and backend().within(p, 0.0, 1.0) and (p != p.round()).any():
            threshold = DEFAULT_THRESHOLD
        if pos_label == 0 and p.ndim == 1 and (self.metric.needs_scores or threshold is not None):
            p = 1 - p.astype(np.float64) if backend().within(p, 0.0, 1.0) else -p  # it spoke of 1
        plan = plan_for(
            [self.metric], threshold, pos_label, range(p.shape[1]) if per_class else None
        )
        query = None if query_sizes is None else np.arange(len(query_sizes)).repeat(query_sizes)
        if query is not None and sample_weight is not None and self.metric.lists:
            # As in LightGBM's own metrics, a query weighs the mean of its rows.
            sample_weight = (np.bincount(query, sample_weight) / np.bincount(query).clip(1))[query]
        request = request_for(
            plan, y_true, p, self.given.data, sample_weight=sample_weight, query=query
        )
        with read_whole(request) as found:
            (value,) = evaluate_in_memory(*found).values()
        return value


def _cost_columns(costs: Any, data: Any) -> dict[str, Any] | None:
    """Only the columns that costs name, as a model may be saved with its metric inside."""
    names = [x for x in costs if isinstance(x, str)]
    present = [] if data is None else names_in(data) or []
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"the costs name the column {absent[0]!r}",
            f"give {arg('data=')} a frame of the validation rows that has it",
        )
    return {name: np.asarray(data[name]) for name in names} or None


def _classes_of_calling_classifier() -> list[Any] | None:
    """LGBMClassifier turns classes into codes, and shows a metric neither them nor itself."""
    kind = getattr(sys.modules.get("lightgbm"), "LGBMClassifier", ())
    frame: Any = sys._getframe()
    while frame is not None:
        is_a_fit = (
            frame.f_code.co_name == "fit" and frame.f_globals["__name__"] == "lightgbm.sklearn"
        )
        if is_a_fit and isinstance(model := frame.f_locals.get("self"), kind):
            return model._classes.tolist()
        frame = frame.f_back
    return None


class _ForLightGBM(BoosterMetric):
    def __call__(
        self, first: Any, second: Any, weight: Any = None, group: Any = None
    ) -> tuple[str, float, bool]:
        if hasattr(second, "get_label"):  # `train` passes predictions and a Dataset
            first, second, weight, group = (
                second.get_label(),
                first,
                second.get_weight(),
                second.get_group(),
            )
        value = self.value(first, second, weight, group, self._positive_code())
        return self.metric.name, value, self.greater_is_better

    def _positive_code(self) -> Any:
        pos_label, classes, metric = (
            self.given.pos_label,
            _classes_of_calling_classifier(),
            self.metric,
        )
        if classes is None or len(classes) != 2:
            return pos_label
        singles_one_out = (metric.binary or metric.needs_scores) and not metric.symmetric
        if pos_label is None and not singles_one_out:
            return None
        if pos_label in (0, 1) and isinstance(classes[0], str):  # no class, so it means the code
            return pos_label
        return classes.index(positive_class(classes, pos_label, "y"))

    def __reduce__(self) -> Any:
        return partial(lightgbm_metric, **self.given._asdict()), ()


_SHARED = {
    "metric": "A name, `Metric`, `Costs` or function of (y, p). Rankers get its mean by query.",
    "threshold": "Where a metric of labels cuts what the booster predicts; 0.5 for probabilities.",
    "data": "A frame of the validation rows, if `Costs` name its columns.",
}


@pickled_by_public_name
@public
@documented_with(_SHARED)
def lightgbm_metric(
    metric: MetricLike,
    *,
    threshold: float | None = None,
    pos_label: Label | None = None,
    data: Data | None = None,
) -> Callable[..., tuple[str, float, bool]]:
    """Returns a metric for `feval=` of `lightgbm.train` and `cv`, or an estimator's `eval_metric=`.

    It carries its direction, and uses the data's weights and queries. Set LightGBM's own `metric`
    to "None", or early stopping will watch that one too.

    >>> fm.lightgbm_metric("roc_auc")([0, 1, 1], [0.2, 0.9, 0.1])
    ('roc_auc', 0.5, True)
    """
    return _ForLightGBM(BoosterOptions(metric, threshold, pos_label, data))


@pickled_by_public_name
@public
@documented_with(_SHARED)
def xgboost_params(
    metric: MetricLike,
    *,
    early_stopping_rounds: int | None = None,
    threshold: float | None = None,
    pos_label: Label | None = None,
    data: Data | None = None,
) -> dict[str, Any]:
    """Returns the arguments that make an XGBoost estimator log this metric and stop on it.

    They are `eval_metric`, `disable_default_eval_metric` and `callbacks`, a list to which you may
    add your own. `xgboost.train` and `cv` need only the `callbacks`.

    - `early_stopping_rounds`: Stop after this many rounds without gain. Give it here, since the
      estimator itself takes any custom metric as a loss.

    >>> sorted(fm.xgboost_params("pr_auc", early_stopping_rounds=20))
    ['callbacks', 'disable_default_eval_metric', 'eval_metric']
    """
    require("xgboost", "xgboost_params")
    from fastmetrics.adapters.xgboost_hooks import Evaluation, ForXGBoost

    if (rounds := early_stopping_rounds) is not None:
        rounds = options.whole("early_stopping_rounds", rounds, 1)
    evaluate = ForXGBoost(BoosterOptions(metric, threshold, pos_label, data))
    return {
        "eval_metric": evaluate,
        "disable_default_eval_metric": True,
        "callbacks": [Evaluation(evaluate, rounds)],
    }
