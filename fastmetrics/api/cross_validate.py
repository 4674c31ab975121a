"""`cross_validate`: any estimators, on the same splits, scored by any metrics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.engine.plan import plan_for
from fastmetrics.errors import BadValueError, InputError, arg
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers, is_sparse
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Encoded
from fastmetrics.inputs.labels import as_labels
from fastmetrics.linear.closed_forms import as_ridge, closed_forms
from fastmetrics.progress import progress_bar
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Seed, Threshold
from fastmetrics.validation.columns import Preparation, check_finite
from fastmetrics.validation.dataset import Dataset, dataset_of, refuse_renumbering
from fastmetrics.validation.driver import Driver
from fastmetrics.validation.estimators import Estimator, GivenModel, candidates_from, is_classifier
from fastmetrics.validation.features import as_matrix
from fastmetrics.validation.fitting import FitColumns, Fitting, warn_of_unweighted
from fastmetrics.validation.held_out import HeldOut
from fastmetrics.validation.nested import warn_if_out_of_reach
from fastmetrics.validation.predictions import predicting_for
from fastmetrics.validation.results import CrossValidation
from fastmetrics.validation.scoring import Scoring, side_by_side
from fastmetrics.validation.splits import SplitChoice, Splits
from fastmetrics.validation.workers import check_n_jobs


@public
def cross_validate(
    models: Estimator | Mapping[Any, Estimator],
    X: Column,
    y: Column,
    metrics: Metrics,
    *,
    data: Data | None = None,
    cv: SplitChoice = 5,
    groups: KeyColumns | None = None,
    time: Column | None = None,
    query: KeyColumns | None = None,
    sample_weight: Column | None = None,
    weighted_fit: bool = True,
    params: Mapping[Any, object] | None = None,
    screen: int | None = None,
    standardize: bool = False,
    threshold: Threshold | None = None,
    pos_label: Label | None = None,
    drop_missing: bool = False,
    confidence_level: float = 0.95,
    return_predictions: bool = False,
    return_estimators: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> CrossValidation:
    """Fit a fresh copy of each estimator on every split, and score it on the rows held out.

    Returns a `CrossValidation`, which has an `Estimate` for each metric and model.

    - `models`: An estimator with `fit` and `predict`, or a dict of them by name.
    - `X`: The features: an array, list, frame or sparse matrix; with `data`, a list of names.
    - `y`: The true value or class of each row.
    - `cv`: A splitter, a list of (train, test) row numbers, or a number of folds. Those are
      shuffled by `rng`, and stratified for classes; with times they are a `RollingOrigin`.
    - `groups`: Rows that share a key stay on one side, in nested searches too.
    - `time`: The date, time or number of each row. By default, a pandas time index of `X` or `y`.
    - `query`: The ranked list that each row belongs to. Scores are means over queries. Each stays
      on one side, unless there are `groups` or the splits follow time.
    - `weighted_fit`: Whether `sample_weight` weights the fits as well as the scores.
    - `params`: More arguments for `fit`, or a dict of such dicts by model. Those with an entry per
      row are cut to the training rows.
    - `screen`: Keep this many features, the most correlated with `y` in the training rows.
    - `standardize`: Scale features to mean 0 and variance 1 in the training rows.
    - `threshold`: Metrics of labels cut `predict_proba` here, or else `decision_function` on its
      own scale. By default they read `predict`. A dict gives each model its own.
    - `drop_missing`: First leave out rows with a missing value, in `X` too. Row numbers in the
      result then count the rows that are left.
    - `return_predictions`: Keep `predictions`, `split_predictions` and `splits` on the result.
    - `return_estimators`: Keep the fitted `estimators` and the `splits`.
    - `n_jobs`: joblib's workers. By default long runs use every core, and an enclosing
      `joblib.parallel_config` is obeyed.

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
    refuse_renumbering(cv, drop_missing)
    candidates = candidates_from(models, params)
    entries = list(candidates.values())
    dataset = dataset_of(
        X,
        y,
        plan_for(records),
        data=data,
        groups=groups,
        time=time,
        query=query,
        sample_weight=sample_weight,
        drop_missing=drop_missing,
    )
    w = dataset.w if options.flag("weighted_fit", weighted_fit) else None
    encoded = _classes_of(dataset, entries, records)
    classes = None if encoded is None else encoded.distinct
    predicting, plans = predicting_for(records, threshold, pos_label, classes, query is not None)
    preparation = _preparation(dataset.X, dataset.y, encoded, screen, standardize)
    splits = Splits(cv, dataset, encoded is not None, rng)
    _check_fits(entries, dataset, splits, preparation, w is not None)

    shortcut = None
    if list(plans) == ["labels"] and encoded is None and not return_estimators:
        # A copy is needed only to forget an earlier fit, and costs as much as a closed form.
        plain = {
            k: x.given if as_ridge(x.given) else x.template
            for k, x in enumerate(entries)
            if not x.params
        }
        shortcut = closed_forms(plain, dataset.X, dataset.y, w, preparation, splits.total or 1)
    driver = Driver(
        Fitting(entries, preparation, predicting, return_estimators),
        Scoring(plans, dataset, {name: x.title for name, x in candidates.items()}),
        dataset.X,
        FitColumns(dataset.y, w, splits.groups, splits.time, dataset.query),
        n_jobs,
        shortcut,
    )
    held_out = HeldOut(dataset, list(candidates), return_predictions, splits.given_time)
    scores, pairs = [], []
    kept: list[Any] = []
    estimators: dict[Any, list[Any]] = {name: [] for name in candidates}
    with progress_bar(progress, splits.total, "splits") as advance:
        for tested in driver.run(splits, advance):
            held_out.add(tested.batch, tested.predictions)
            scores.append(tested.scores)
            kept.append(tested.kept)
            if return_predictions or return_estimators:
                pairs += [(x.train, x.test) for x in tested.batch]
            if return_estimators:
                for earlier, more in zip(estimators.values(), tested.estimators, strict=True):
                    earlier += more

    joined = side_by_side(scores)
    joined = {name: joined[name] for name in records}
    result = CrossValidation(joined, plans, held_out, splits, confidence_level)
    result.threshold, result.pos_label, result.labels = threshold, predicting.pos_label, classes
    result.selected = None if screen is None else np.concatenate(kept)
    result.splits = pairs or None
    if return_estimators:
        result.estimators = result.by_model(estimators)
    if return_predictions:
        vote = predicting.needs[0] == "labels" and encoded is not None
        richest = held_out.predictions(predicting.needs[0]).items()
        result.split_predictions = result.by_model({k: held_out.per_split(x) for k, x in richest})
        result.predictions = result.by_model({k: held_out.per_row(x, vote) for k, x in richest})
    return result


def _classes_of(
    dataset: Dataset, models: Sequence[GivenModel], records: Mapping[str, Metric]
) -> Encoded | None:
    """The classes, if this is classification with one label per row."""
    y, kinds = dataset.y, {record.kind for record in records.values()}
    if is_sparse(y):
        return None
    if kinds - {"regression", "function"} and dataset.query is None:
        labels = as_labels(y, "y")
        return labels.encoded() if labels.values.ndim == 1 else None
    if "regression" in kinds:
        FINITE.check(as_numbers(y, "y"), "y")
    if any(is_classifier(model.given) for model in models) and y.size == len(y):
        with suppress(BadValueError):
            return as_labels(y, "y").encoded()
    return None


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


def _check_fits(
    models: Sequence[GivenModel],
    dataset: Dataset,
    splits: Splits,
    preparation: Preparation,
    is_weighted: bool,
) -> None:
    if is_weighted and (deaf := [model.title for model in models if not model.weight_keyword]):
        warn_of_unweighted(deaf)
    for model in models:
        if splits.groups is not None or splits.time is not None:
            warn_if_out_of_reach(model.template, model.title)
        if not model.is_pairwise:
            continue
        what = f"{model.title} takes a precomputed kernel or distances"
        if np.shape(dataset.X) != (dataset.n_rows,) * 2:
            raise InputError(what, f"{arg('X')} must have a column for each row")
        if preparation.screen is not None or preparation.standardize:
            raise InputError(what, f"{arg('screen')} and {arg('standardize')} are for features")
