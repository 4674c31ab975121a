"""A metric as a scikit-learn scorer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import MetricLike, as_metric
from fastmetrics.engine.in_memory import value_of
from fastmetrics.engine.plan import plan_for
from fastmetrics.validation.predictions import need_of, predictions_for


@dataclass(frozen=True)
class _Scorer:
    metric: Metric
    threshold: float | None
    pos_label: Any

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        metric, pos_label = self.metric, self.pos_label
        classes = getattr(estimator, "classes_", None)
        is_multilabel = np.ndim(y_true) == 2 and np.shape(y_true)[1] > 1
        classes = None if classes is None or is_multilabel else np.sort(classes)
        if pos_label is None and metric.symmetric and classes is not None and len(classes) == 2:
            pos_label = classes.tolist()[1]
        need = need_of(metric, self.threshold)
        predictions = predictions_for(
            estimator,
            X,
            [need],
            pos_label,
            classes,
            per_class=metric.vector is None or is_multilabel,
        )[need]
        plan = plan_for(
            [metric], self.threshold, pos_label, classes if np.ndim(predictions) == 2 else None
        )
        value = value_of(plan, y_true, predictions, sample_weight)
        return value if metric.greater_is_better else -value

    def _accept_sample_weight(self) -> bool:
        """Searches ask this before they pass weights on, when metadata routing is off."""
        return True

    def get_metadata_routing(self) -> Any:
        """With routing on, weights are wanted whenever they are given."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __repr__(self) -> str:
        return f"scorer({self.metric.name!r})"


def scorer(metric: MetricLike, *, threshold: float | None = None, pos_label: Any = None) -> Any:
    """A metric for scikit-learn's `scoring=`. Losses are negated, since searches maximise.

    It asks the estimator for labels, scores or probabilities as the metric needs, and takes the
    search's `sample_weight`. With `threshold`, a count metric cuts the probabilities there.

    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[0], [0]], [1, 3]
    >>> fm.scorer("mse")(DummyRegressor().fit(X, y), X, y)
    -1.0
    """
    record = as_metric(metric)
    plan_for([record], threshold, pos_label)  # a bad option fails here, not deep in a search
    return _Scorer(record, threshold, pos_label)
