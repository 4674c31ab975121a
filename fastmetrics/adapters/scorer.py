"""A metric as a scikit-learn scorer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.registry import MetricLike, as_metric
from fastmetrics.engine.in_memory import evaluate_in_memory, value_of
from fastmetrics.engine.loading import read_whole, request_for
from fastmetrics.engine.plan import plan_for
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import is_sparse
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.frames import names_in
from fastmetrics.inputs.labels import as_labels
from fastmetrics.spellings import pickled_by_public_name, public
from fastmetrics.typing import Label
from fastmetrics.validation.predictions import classes_seen_by, need_of, predicting_for


class _Scorer:
    def __init__(self, metric: MetricLike, threshold: float | None, pos_label: Any) -> None:
        self._given, self.metric = metric, as_metric(metric)
        self.threshold, self.pos_label = threshold, pos_label
        self._sign = 1 if is_greater_better(self.metric) else -1

    def __reduce__(self) -> Any:
        return partial(scorer, threshold=self.threshold, pos_label=self.pos_label), (self._given,)

    def __repr__(self) -> str:
        return f"scorer({self.metric.name!r})"

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        metrics, classes = {self.metric.name: self.metric}, self._classes(estimator, y_true)
        predicting, plans = predicting_for(metrics, self.threshold, self.pos_label, classes)
        ((need, plan),) = plans.items()
        if self.metric.columns and names_in(X) is None:
            raise InputError(f"{self!r} reads its costs from columns of X, so X must be a frame")
        predictions = {None: predicting.ask(estimator, X)[need]}
        data = X if self.metric.columns else None
        with read_whole(
            request_for(plan, y_true, predictions, data, sample_weight=sample_weight)
        ) as found:
            (value,) = evaluate_in_memory(*found).values()
        return self._sign * value

    def _classes(self, estimator: Any, y_true: Any) -> Any:
        """Those of the training rows and of the test rows, as either may lack one."""
        seen = classes_seen_by(estimator)
        if seen is None or is_sparse(y_true) or np.shape(y_true)[1:] > (1,):
            return None
        return union([np.sort(seen), as_labels(y_true, "y_true").encoded().distinct], "y_true")[0]

    # scikit-learn has no public protocol for the rest. TunedThresholdClassifierCV reads `_sign`,
    # `_kwargs` and `_score_func`, and searches ask `_accept_sample_weight` when routing is off.

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self.pos_label}

    @property
    def _score_func(self) -> Callable[..., float]:
        if need_of(self.metric, self.threshold) != "labels":
            raise InputError(
                f"{self!r} reads scores, so it cannot tune a threshold",
                f"use a metric of labels, without {arg('threshold=')}",
            )
        return _OfLabels(self)

    def _accept_sample_weight(self) -> bool:
        return True

    def get_metadata_routing(self) -> Any:
        """With routing on, weights are wanted whenever they are given."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request


class _OfLabels:
    """A scorer's metric as a function of predicted labels. Tuned classifiers keep it."""

    def __init__(self, owner: _Scorer) -> None:
        self._owner, self.__name__ = owner, owner.metric.name

    def __reduce__(self) -> Any:
        return getattr, (self._owner, "_score_func")

    def __call__(
        self, y_true: Any, y_pred: Any, pos_label: Any = None, sample_weight: Any = None
    ) -> float:
        return value_of(
            plan_for([self._owner.metric], None, pos_label), y_true, y_pred, sample_weight
        )


@pickled_by_public_name
@public
def scorer(
    metric: MetricLike, *, threshold: float | None = None, pos_label: Label | None = None
) -> Callable[..., float]:
    """Returns a scorer for scikit-learn's `scoring=`. Losses are negated, since searches maximise.

    It asks the estimator for labels, scores or probabilities by the rule of `cross_validate`, and
    takes the search's `sample_weight`.

    - `metric`: A name, `Metric`, `Costs` or function of (y, p). Costs may name columns of `X`.
    - `threshold`: A metric of labels cuts `predict_proba` here, or else `decision_function` on its
      own scale, where 0 is what `predict` does. By default it reads `predict`.

    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[0], [0]], [1, 3]
    >>> fm.scorer("mse")(DummyRegressor().fit(X, y), X, y)
    -1.0
    """
    made = _Scorer(metric, threshold, pos_label)
    plan_for([made.metric], threshold, pos_label)  # a bad option fails here, not deep in a search
    if not all(isinstance(column, str) for column in made.metric.columns.values()):
        raise InputError(
            "a search does not tell a scorer which rows it tests, so costs cannot be arrays",
            'name a column of X, as in Costs(fn="amount")',
        )
    return made
