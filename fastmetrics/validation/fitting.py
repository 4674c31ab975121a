"""Fitting fresh copies of estimators on one split, and predicting its test rows."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import warn
from fastmetrics.inputs.arrays import is_sparse
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.validation.columns import Preparation
from fastmetrics.validation.estimators import GivenModel, parts_of
from fastmetrics.validation.nested import inner_splits
from fastmetrics.validation.predictions import Need, Predicting
from fastmetrics.validation.rolling_origin import Timeline
from fastmetrics.validation.splits import Split


def named_failure(error: Exception, where: str) -> Exception:
    """An error that says `where`, of the same class if that is a plain one."""
    message = f"{where}: {type(error).__name__}: {error}"
    plain = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    with suppress(TypeError):
        if plain is not Exception and plain is not StopIteration:
            return plain(message)
    return RuntimeError(message)


def warn_of_unweighted(titles: Sequence[str], cause: str = "") -> None:
    warn(
        f"the fit of {', '.join(titles)} takes no sample_weight, so weights only score it; "
        f"pass weighted_fit=False to fit every model that way{cause and f'. It said: {cause}'}"
    )


class FitColumns(NamedTuple):
    """What fits are given beside the features. `groups` and `query` are codes."""

    y: Any
    w: Array | None
    groups: Array | None
    time: Timeline | None
    query: Array | None


class FitJob(NamedTuple):
    split: Split
    models: Sequence[int]  # places among the candidates


class Fitted(NamedTuple):
    predictions: dict[Need, Any]
    estimator: Any
    kept: Array | None  # the columns that screening kept
    refusal: str  # what a wrapper said of weights, if it was then fitted without them


def _is_per_row(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (n_rows,)


def _ranker_arguments(model: GivenModel, columns: FitColumns, train: Array) -> dict[str, Any]:
    """For training rows that are in order of query."""
    assert columns.query is not None and model.query_keyword
    query = columns.query[train]
    _, first, sizes = np.unique(query, return_index=True, return_counts=True)
    if not model.query_keyword.endswith("qid"):
        return {model.query_keyword: sizes}
    arguments = {model.query_keyword: query}
    if columns.w is not None and model.weight_keyword:  # XGBoost weighs whole queries
        arguments[model.weight_keyword] = np.add.reduceat(columns.w[train], first) / sizes
    return arguments


class Fitting(NamedTuple):
    """All that a worker needs beside the data."""

    models: list[GivenModel]
    preparation: Preparation
    predicting: Predicting
    keep_estimators: bool

    def run(self, job: FitJob, X: Any, columns: FitColumns) -> list[Fitted]:
        train, test = job.split.train, job.split.test
        *shared, kept = self.preparation.apply(X, train, test, columns.w)
        outputs = []
        for place in job.models:
            model, stage = self.models[place], "fit"
            # An estimator may overwrite its input, so only the last one gets the original.
            X_train, X_test = shared if place == job.models[-1] else copy.deepcopy(shared)
            if model.is_pairwise:
                X_train, X_test = (
                    (x if is_sparse(x) else np.asarray(x))[:, train] for x in (X_train, X_test)
                )
            try:
                estimator, refusal = self._fitted(model, X_train, columns, train)
                stage = "predict"
                predictions = self.predicting.ask(estimator, X_test)
            except Exception as error:
                where = f"{model.title} failed to {stage} on split {job.split.number}"
                raise named_failure(error, where) from error
            estimator = estimator if self.keep_estimators else None
            outputs.append(Fitted(predictions, estimator, kept, refusal))
        return outputs

    def _fitted(
        self, model: GivenModel, X: Any, columns: FitColumns, train: Array
    ) -> tuple[Any, str]:
        arguments = {}
        if columns.query is not None and model.query_keyword:
            order = np.argsort(columns.query[train], kind="stable")
            X, train = take_rows(X, order), train[order]
            arguments = _ranker_arguments(model, columns, train)
        for name, value in model.params.items():
            is_per_row = _is_per_row(value, columns.y.shape[0])
            arguments[name] = take_rows(value, train) if is_per_row else value
        groups = None if columns.groups is None else columns.groups[train]
        time = columns.time and columns.time.take(train)

        def fit(weights: dict[str, Any]) -> Any:
            estimator = copy.deepcopy(model.template)
            with inner_splits(estimator, groups, time):
                estimator.fit(X, take_rows(columns.y, train), **(weights | arguments))
            return estimator

        if columns.w is None or not model.weight_keyword:
            return fit({}), ""
        try:
            return fit({model.weight_keyword: columns.w[train]}), ""
        except (TypeError, ValueError) as error:
            # A wrapper's signature does not tell whether it can pass weights on; only trying does.
            if not parts_of(model.template):
                raise
            return fit({}), str(error)
