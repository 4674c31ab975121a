"""Copying and fitting users' estimators, with or without scikit-learn."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fastmetrics.backends.records import Array
from fastmetrics.errors import invalid_parameter, warn
from fastmetrics.inputs.options import takes
from fastmetrics.validation.columns import Preparation
from fastmetrics.validation.features import take_rows
from fastmetrics.validation.predictions import Need, predictions_for
from fastmetrics.validation.splits import Split


def unfitted(value: Any) -> Any:
    """A copy with the same settings and, where the estimator can list those, nothing learned."""
    if type(value) in (list, tuple):
        return type(value)(map(unfitted, value))
    if not isinstance(value, type):
        if hasattr(value, "__sklearn_clone__"):
            return value.__sklearn_clone__()
        if hasattr(value, "get_params"):
            shallow = {"deep": False} if takes(value.get_params, "deep") else {}
            return type(value)(**{k: unfitted(x) for k, x in value.get_params(**shallow).items()})
    return copy.deepcopy(value)


def is_classifier(estimator: Any) -> bool:
    with suppress(AttributeError):
        return estimator.__sklearn_tags__().estimator_type == "classifier"
    kind = getattr(estimator, "_estimator_type", None)
    return kind == "classifier" or hasattr(estimator, "predict_proba")


def sklearn_settings() -> dict[str, Any]:
    return sys.modules["sklearn"].get_config() if sys.modules.get("sklearn") else {}


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` that carries weights to the estimator, or to a pipeline's last step."""
    if not sklearn_settings().get("enable_metadata_routing"):
        if steps := getattr(estimator, "steps", None):
            inner = _weight_keyword(steps[-1][1])
            return inner and f"{steps[-1][0]}__{inner}"
        if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
            return _weight_keyword(estimator.estimator)
    return "sample_weight" if takes(estimator.fit, "sample_weight") else None


class Model(NamedTuple):
    title: str
    template: Any
    weight_keyword: str | None


def models_from(given: Any, weighted: bool) -> tuple[list[Any] | None, list[Model]]:
    """The names, if `given` is a dict, and the models."""
    names = list(given) if isinstance(given, Mapping) else None
    if names == []:
        raise ValueError("models is an empty dict; give it at least one estimator")
    models = []
    for name, estimator in given.items() if names else [(type(given).__name__, given)]:
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            expected = "an estimator object with fit and predict, or a dict of them"
            raise invalid_parameter("models", estimator, expected)
        keyword = _weight_keyword(estimator) if weighted else None
        models.append(Model(f"model {name!r}", unfitted(estimator), keyword))
    if weighted and (deaf := [model.title for model in models if not model.weight_keyword]):
        warn(
            f"the fit of {', '.join(deaf)} takes no sample_weight, so weights only score it; "
            "pass weighted_fit=False to fit every model that way"
        )
    return names, models


def named_failure(error: Exception, where: str) -> Exception:
    """An error that says `where`, of the same class if that is a plain one."""
    message = f"{where}: {type(error).__name__}: {error}"
    plain = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    with suppress(TypeError):
        if plain is not Exception and plain is not StopIteration:
            return plain(message)
    return RuntimeError(message)


class Fitted(NamedTuple):
    """One split's work. The lists have an entry per model."""

    split: Split
    predictions: list[dict[Need, Any]]
    estimators: list[Any]
    kept: Array | None


class Fitting(NamedTuple):
    """All that a worker needs beside the data."""

    models: list[Model]
    preparation: Preparation
    needs: tuple[Need, ...]
    pos_label: Any
    classes: Array | None
    per_class: bool
    keep_models: bool

    def run(self, split: Split, X: Any, y: Any, w: Array | None) -> Fitted:
        train, test = split.train, split.test
        X_train, X_test, kept = self.preparation.apply(X, train, test, w)
        predictions, estimators = [], []
        for model in self.models:
            # An estimator may overwrite its input, so only the last one gets the original.
            share: Any = (lambda x: x) if model is self.models[-1] else copy.deepcopy
            weights = (
                {} if w is None or not model.weight_keyword else {model.weight_keyword: w[train]}
            )
            stage = "fit"
            try:
                estimator = copy.deepcopy(model.template)
                estimator.fit(share(X_train), take_rows(y, train), **weights)
                stage = "predict"
                predictions.append(
                    predictions_for(
                        estimator,
                        share(X_test),
                        self.needs,
                        self.pos_label,
                        self.classes,
                        self.per_class,
                    )
                )
            except Exception as error:
                where = f"{model.title} failed to {stage} on split {split.number}"
                raise named_failure(error, where) from error
            if self.keep_models:
                estimators.append(estimator)
        return Fitted(split, predictions, estimators, kept)
