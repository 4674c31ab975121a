"""Copying users' estimators and asking what they are, with or without scikit-learn."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from fastmetrics.errors import invalid_parameter
from fastmetrics.inputs.options import takes


class Estimator(Protocol):
    """It also needs `predict`, or for metrics of scores `predict_proba` or `decision_function`."""

    def fit(self, X: Any, y: Any, /) -> object: ...


def settings_of(estimator: Any) -> dict[str, Any]:
    """The arguments that it was made with, if it can list them."""
    if not hasattr(estimator, "get_params"):
        return {}
    return estimator.get_params(**({"deep": False} if takes(estimator.get_params, "deep") else {}))


def parts_of(estimator: Any) -> list[Any]:
    """The estimators that it wraps, such as the steps of a pipeline."""

    def within(values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            if isinstance(value, list | tuple):
                yield from within(value)
            elif hasattr(value, "fit") and not isinstance(value, type):
                yield value

    return list(within(settings_of(estimator).values()))


def unfitted(value: Any) -> Any:
    """A copy with the same settings and, where the estimator can list those, nothing learned."""
    if type(value) in (list, tuple):
        return type(value)(map(unfitted, value))
    if not isinstance(value, type):
        if hasattr(value, "__sklearn_clone__"):
            return value.__sklearn_clone__()
        if hasattr(value, "get_params"):
            return type(value)(**{k: unfitted(x) for k, x in settings_of(value).items()})
    return copy.deepcopy(value)


def is_classifier(estimator: Any) -> bool:
    with suppress(AttributeError):
        return estimator.__sklearn_tags__().estimator_type == "classifier"
    kind = getattr(estimator, "_estimator_type", None)
    return kind == "classifier" or hasattr(estimator, "predict_proba")


def is_pairwise(estimator: Any) -> bool:
    """Whether `X` holds a kernel or distances, with a column for each training row."""
    with suppress(AttributeError):
        return estimator.__sklearn_tags__().input_tags.pairwise
    return False


def sklearn_settings() -> dict[str, Any]:
    return sys.modules["sklearn"].get_config() if sys.modules.get("sklearn") else {}


def _fit_keyword(estimator: Any, name: str, accepts: Callable[[Any, str], bool]) -> str | None:
    """The argument of `fit` that carries `name` to the estimator, or to a pipeline's last step."""
    if not sklearn_settings().get("enable_metadata_routing"):
        if steps := getattr(estimator, "steps", None):
            inner = _fit_keyword(steps[-1][1], name, accepts)
            return inner and f"{steps[-1][0]}__{inner}"
        if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
            return _fit_keyword(estimator.estimator, name, accepts)
    return name if accepts(estimator.fit, name) else None


def _names(function: Any, keyword: str) -> bool:
    with suppress(TypeError, ValueError):
        return keyword in inspect.signature(function).parameters
    return False


@dataclass(frozen=True)
class GivenModel:
    """One of the user's models. `params` are for its `fit`."""

    title: str
    given: Any
    params: Mapping[str, Any]

    @cached_property
    def template(self) -> Any:
        """What each fit copies."""
        return unfitted(self.given)

    def __reduce__(self) -> Any:
        return GivenModel, (self.title, self.template, self.params)  # workers need no earlier fit

    @cached_property
    def weight_keyword(self) -> str | None:
        return _fit_keyword(self.template, "sample_weight", takes)

    @cached_property
    def query_keyword(self) -> str | None:
        """XGBoost's rankers take each row's "qid", and LightGBM's the size of each "group"."""
        return _fit_keyword(self.template, "qid", _names) or _fit_keyword(
            self.template, "group", _names
        )

    @cached_property
    def is_pairwise(self) -> bool:
        return is_pairwise(self.given)


def _params_by_model(params: Any, names: Sequence[Any]) -> list[Mapping[str, Any]]:
    if params is None:
        return [{}] * len(names)
    if not isinstance(params, Mapping):
        raise invalid_parameter("params", type(params).__name__, "a dict of arguments of fit")
    if all(name in names and isinstance(own, Mapping) for name, own in params.items()):
        return [params.get(name, {}) for name in names]
    return [params] * len(names)


def candidates_from(models: Any, params: Any) -> dict[Any, GivenModel]:
    """By name. A lone estimator is named None."""
    given = dict(models) if isinstance(models, Mapping) else {None: models}
    if not given:
        raise ValueError("models is an empty dict; give it at least one estimator")
    found = {}
    for (name, model), own in zip(
        given.items(), _params_by_model(params, list(given)), strict=True
    ):
        if isinstance(model, type) or not hasattr(model, "fit"):
            expected = "an estimator object with fit and predict, or a dict of them"
            raise invalid_parameter("models", model, expected)
        title = f"model {type(model).__name__ if name is None else name!r}"
        found[name] = GivenModel(title, model, own)
    return found
