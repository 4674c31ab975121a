"""`cross_validate`: any estimators, on the same splits, scored by any metrics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import BadValueError
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_array, as_numbers, is_sparse
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Encoded
from fastmetrics.inputs.labels import as_labels
from fastmetrics.progress import progress_bar
from fastmetrics.validation.columns import Preparation, check_finite
from fastmetrics.validation.estimators import (
    Fitted,
    Fitting,
    Model,
    is_classifier,
    models_from,
    named_failure,
)
from fastmetrics.validation.features import as_matrix, check_rows, count_rows, indexable
from fastmetrics.validation.predictions import Need, need_of
from fastmetrics.validation.results import CrossValidation, out_of_fold
from fastmetrics.validation.splits import Splits, at_original_row, checked_weights
from fastmetrics.validation.workers import check_n_jobs, run_all

_RICHEST_FIRST: tuple[Need, ...] = ("probabilities", "scores", "thresholded", "labels")


def cross_validate(
    models: Any,
    X: Any,
    y: Any,
    metrics: Metrics,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    weighted_fit: bool = True,
    screen: int | None = None,
    standardize: bool = False,
    threshold: float | None = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
    return_predictions: bool = False,
    return_estimators: bool = False,
    n_jobs: int | None = None,
    rng: Any = 0,
    progress: bool | None = None,
) -> CrossValidation:
    """Fit a fresh copy of an estimator, or of each in a dict, on every split, and score it.

    `cv` is a splitter, a list of (train, test) index pairs, or a number of folds, which are
    shuffled by `rng` and stratified for classification. Rows that share a key in `groups` stay on
    one side. `sample_weight` weights the scores and, unless `weighted_fit` is False, the fits.

    `screen=k` keeps the k features most correlated with `y`, and `standardize` scales features to
    mean 0 and variance 1. Both learn from each split's training rows only.

    Metrics of labels read `predict`, or with a `threshold` the scores. Intervals carry the
    Nadeau-Bengio correction for overlapping splits. `n_jobs` is joblib's; by default long runs use
    every core, and an enclosing `joblib.parallel_config` is obeyed.

    >>> from sklearn.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> models = {"strong": Ridge(1000), "weak": Ridge(1)}
    >>> cv = fm.cross_validate(models, X, X @ [1, 2, 3], ["mse"], cv=fm.MonteCarlo(20, rng=0))
    >>> cv.best("mse"), len(cv["mse"]["weak"].samples)
    ('weak', 20)
    """
    records = named(metrics)
    tail_of(confidence_level)  # refused now, not after the fits
    options.flag("return_predictions", return_predictions)
    options.flag("return_estimators", return_estimators)
    check_n_jobs(n_jobs)
    X, n_rows = indexable(X), count_rows(X, "X")
    truth = indexable(y) if is_sparse(y) else as_array(y, "y")
    check_rows(n_rows, y=truth)
    w = checked_weights(sample_weight, n_rows)
    fit_weights = w if options.flag("weighted_fit", weighted_fit) else None
    names, entries = models_from(models, fit_weights is not None)
    encoded = _classes_of(truth, entries, records)
    classes = None if encoded is None else encoded.distinct
    plans = _plans(records, threshold, pos_label, classes)
    fitting = Fitting(
        entries,
        _preparation(X, truth, encoded, screen, standardize),
        tuple(plans),
        pos_label,
        classes,
        classes is None or any(x.needs_scores and x.vector is None for x in records.values()),
        return_estimators,
    )
    splits = Splits(cv, X, truth, groups, fit_weights, encoded is not None, rng)

    # Workers only fit and predict. Scoring is quick, and here it needs no compiling in each.
    scores: list[list[dict[str, Filled]]] = [[] for _ in entries]
    kept: list[Any] = []
    stored: list[Fitted] = []
    fits: Any = run_all(fitting.run, splits, (X, truth, fit_weights), n_jobs, splits.total, n_rows)
    with progress_bar(progress, splits.total, "splits") as advance, closing(fits):
        for fitted in fits:
            test = fitted.split.test
            y_test, w_test = truth[test], None if w is None else w[test]
            for model, predictions, past in zip(entries, fitted.predictions, scores, strict=True):
                try:
                    past.append(_scored(plans, y_test, predictions, w_test))
                except BadValueError as error:
                    where = f"{model.title} cannot be scored on split {fitted.split.number}"
                    raise named_failure(at_original_row(error, test), where) from None
            kept.append(fitted.kept)
            if return_predictions or return_estimators:
                stored.append(fitted)
            advance(1)

    by_model = [{name: _stacked([x[name] for x in past]) for name in records} for past in scores]
    plan_for(records).warn_where_undefined(by_model, "splits")
    result = CrossValidation(
        by_model, records, names, n_rows, splits.test_to_train, confidence_level
    )

    def per_model(values: Sequence[Any]) -> Any:
        return values[0] if names is None else dict(zip(names, values, strict=True))

    if screen is not None:
        result.selected = np.array(kept)
    if stored:
        result.splits = [(x.split.train, x.split.test) for x in stored]
    if return_estimators:
        result.estimators = per_model(
            [[x.estimators[k] for x in stored] for k in range(len(scores))]
        )
    if return_predictions:
        need, tests = next(iter(plans)), [x.split.test for x in stored]
        parts = [[x.predictions[k][need] for x in stored] for k in range(len(scores))]
        vote = need == "labels" and encoded is not None
        result.split_predictions = per_model(parts)
        result.predictions = per_model([out_of_fold(x, tests, n_rows, vote) for x in parts])
    return result


def _classes_of(y: Any, models: Sequence[Model], records: Mapping[str, Metric]) -> Encoded | None:
    """The classes, if this is classification with one label per row."""
    if is_sparse(y):
        return None
    if not any(record.kind != "regression" for record in records.values()):
        FINITE.check(as_numbers(y, "y"), "y")
        if any(is_classifier(model.template) for model in models) and y.size == len(y):
            with suppress(BadValueError):
                return as_labels(y, "y").encoded()
        return None
    labels = as_labels(y, "y")
    return labels.encoded() if labels.values.ndim == 1 else None


def _plans(
    records: Mapping[str, Metric], threshold: float | None, pos_label: Any, classes: Array | None
) -> dict[Need, Plan]:
    """One plan for each kind of prediction. Each is told every class, as a split may lack some."""
    plans = {}
    for need in _RICHEST_FIRST:
        if chosen := {k: m for k, m in records.items() if need_of(m, threshold) == need}:
            cut = threshold if need == "thresholded" else None
            plans[need] = plan_for(chosen, cut, pos_label, None if need == "labels" else classes)
    return plans


def _preparation(
    X: Any, y: Any, encoded: Encoded | None, screen: int | None, standardize: bool
) -> Preparation:
    if options.flag("standardize", standardize) or screen is not None:
        check_finite(X if is_sparse(X) else as_matrix(X))
    if screen is None:
        return Preparation(None, standardize)
    screen = options.whole("screen", screen, 1)
    if encoded is None:
        return Preparation(screen, standardize, as_numbers(y, "y"))
    return Preparation(screen, standardize, encoded.codes, len(encoded.distinct))


def _scored(
    plans: Mapping[Need, Plan], y: Any, predictions: Mapping[Need, Any], w: Array | None
) -> dict[str, Filled]:
    if w is not None and not w.any():
        return {name: Filled(np.nan, True) for plan in plans.values() for name in plan.metrics}
    scores: dict[str, Filled] = {}
    for need, plan in plans.items():
        scores |= plan.finish(plan.build(plan.read(y, predictions[need], w)))
    return scores


def _stacked(scores: Sequence[Filled]) -> Filled:
    values, undefined = zip(*scores, strict=True)
    return Filled(np.array(values, float), np.array(undefined, bool))
