"""`elastic_net_cv`: its checks, and its choice among the penalties."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.registry import MetricLike, named
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.errors import warn, warn_unconverged
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.labels import as_label_vector, positive_class
from fastmetrics.linear.penalty_grid import PenaltyGrid, is_still_falling
from fastmetrics.linear.problem import Problem
from fastmetrics.linear.result import RULES, ElasticNetResult
from fastmetrics.linear.split_fits import fits_for
from fastmetrics.progress import progress_bar
from fastmetrics.validation import split_means
from fastmetrics.validation.columns import DOUBLE_ROUNDING, check_finite, rounding_of
from fastmetrics.validation.dataset import dataset_of
from fastmetrics.validation.features import as_matrix, column_names
from fastmetrics.validation.native_threads import on_threads
from fastmetrics.validation.splits import Split, Splits
from fastmetrics.validation.workers import check_n_jobs

_FINEST_TOL = 1e-13  # below this, rounding decides


def elastic_net_cv(
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    l1_ratio: float = 0.5,
    alphas: Any = 100,
    alpha_min_ratio: float | None = None,
    family: str = "gaussian",
    metric: MetricLike | None = None,
    rule: str = "min",
    standardize: bool = True,
    screen: int | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
    return_paths: bool = False,
    n_jobs: int | None = None,
    rng: Any = 0,
    progress: bool | None = None,
) -> ElasticNetResult:
    """Choose the penalty of a linear or logistic model by cross-validation, and refit it.

    Each fit minimises `loss + alpha * (l1_ratio * Σ|b| + (1 - l1_ratio) * Σb² / 2)`, where the loss
    is half the mean squared error, or the mean log loss. The intercept is not penalised. With
    `standardize`, b is per standard deviation of the training rows.

    `alphas` is the penalties, or how many to space from the smallest that keeps every coefficient
    at zero down to `alpha_min_ratio` of it: by default 1e-4, or 0.01 with fewer rows than features.
    `metric` defaults to "mse" or "log_loss". `cv`, `groups`, `screen` and `rng` are as for
    `cross_validate`, and `n_jobs` counts threads. A fit has converged when every subgradient, in
    standard deviations of its feature and of `y`, is within `tol` of zero.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = 3 * X[:, 0] + rng.normal(size=200)
    >>> net = fm.elastic_net_cv(X, y, cv=fm.MonteCarlo(50, rng=0), l1_ratio=1, rule="1se")
    >>> np.flatnonzero(net.coef)
    array([0])
    """
    binomial = options.one_of("family", family, ("gaussian", "binomial")) == "binomial"
    options.one_of("rule", rule, RULES)
    check_n_jobs(n_jobs)
    penalties = PenaltyGrid.checked(alphas, alpha_min_ratio)
    plan = _plan(metric, binomial, threshold)
    ((name, record),) = plan.metrics.items()
    dataset = dataset_of(X, y, plan, groups=groups, sample_weight=sample_weight)
    values = np.ascontiguousarray(as_matrix(X))
    n_rows, n_features = values.shape
    check_finite(values)
    target, classes = _target(y, binomial, pos_label)
    w = dataset.w
    problem = Problem(
        values,
        target,
        w,
        np.append(np.broadcast_to(rounding_of(X), n_features), DOUBLE_ROUNDING),
        binomial,
        options.number("l1_ratio", l1_ratio, 0, 1),
        options.flag("standardize", standardize),
        None if screen is None else options.whole("screen", screen, 1),
        max(options.number("tol", tol, 0, 1), _FINEST_TOL),
        options.whole("max_iter", max_iter, 1),
    )
    cv = list(cv) if isinstance(cv, Iterator) else cv  # a longer grid needs the splits again
    splits = Splits(cv, dataset, binomial, rng)
    with on_threads(n_jobs):
        fits = fits_for(problem, plan, options.flag("return_paths", return_paths))
        for grid in penalties.attempts(problem, fits.associations):
            folds = _Folds(n_rows, w)
            with progress_bar(progress, splits.total, "splits") as advance:
                refit, batches = fits.run(folds.watch(splits), grid, advance)
            scores, undefined, converged = (
                np.concatenate([x[k] for x in batches]) for k in range(3)
            )
            scores = split_means.without_stand_ins(Filled(scores, undefined))
            if folds.are_k_fold:
                mean, error = split_means.across_folds(scores, np.array(folds.weights))
            else:
                mean, error = split_means.corrected(scores, splits.test_to_train)
            chosen = split_means.choose(mean, error, record.greater_is_better, name)
            if not is_still_falling(grid, -mean if record.greater_is_better else mean, error):
                break

    _report_unconverged(np.vstack([converged, refit.converged]), grid, problem)
    if complaint := penalties.complaint(grid, chosen[0], refit.coefs[0].any()):
        warn(complaint)
    plan.warn_where_undefined([{name: Filled(scores, undefined)}], "fits")
    kept = [path.spread_out(n_features) for batch in batches for path in batch.paths]
    split_coefs, split_intercepts = map(np.array, zip(*kept, strict=True)) if kept else (None, None)
    return ElasticNetResult(
        grid,
        mean,
        error,
        scores,
        converged,
        *chosen,
        name,
        record.greater_is_better,
        family,
        problem.l1_ratio,
        rule,
        n_features,
        column_names(X),
        classes,
        split_coefs,
        split_intercepts,
        _path=refit,
    )


def _plan(metric: MetricLike | None, binomial: bool, threshold: float | None) -> Plan:
    records = named(("log_loss" if binomial else "mse") if metric is None else metric)
    if len(records) > 1:
        raise ValueError("metric must be the one metric that chooses the penalty, not several")
    ((name, record),) = records.items()
    if record.kind == "regression":
        return plan_for(records)
    if not binomial:
        raise ValueError(f"{name} is a metric for classes, so it needs family='binomial'")
    return plan_for(records, DEFAULT_THRESHOLD if threshold is None else threshold, labels=(0, 1))


def _target(y: Any, binomial: bool, pos_label: Any) -> tuple[Array, Array | None]:
    if not binomial:
        values = np.ascontiguousarray(as_vector(y, "y"), np.float64)
        FINITE.check(values, "y")
        return values, None
    classes, codes = as_label_vector(y, "y").encoded()
    if len(classes) != 2:
        raise ValueError(f"family='binomial' needs two classes, but y has {len(classes):,}")
    labels = classes.tolist()
    positive = labels.index(positive_class(labels, options.label("pos_label", pos_label), "y"))
    return (codes == positive).astype(np.float64), classes[[1 - positive, positive]]


class _Folds:
    """Tells, from the splits themselves, whether they are one round of K-fold."""

    def __init__(self, n_rows: int, w: Array | None) -> None:
        self._tested: Array | None = np.zeros(n_rows, bool)
        self._w = w
        self.weights: list[float] = []

    def watch(self, splits: Splits) -> Iterator[Split]:
        for split in splits:
            if self._tested is None or split.mask is None or (self._tested & split.mask).any():
                self._tested = None
            else:
                self._tested |= split.mask
                self.weights.append(split.n_test if self._w is None else self._w @ split.mask)
            yield split

    @property
    def are_k_fold(self) -> bool:
        return self._tested is not None and bool(self._tested.all())


def _report_unconverged(converged: Array, alphas: Array, problem: Problem) -> None:
    if converged.all():
        return
    largest = alphas[converged.all(axis=0).argmin()]
    advice = "raise max_iter or tol, or leave out the smallest alphas"
    if problem.binomial and largest == 0:
        advice = "without a penalty there is no finite fit to classes that can be separated"
    warn_unconverged(
        f"{np.count_nonzero(~converged):,} of {converged.size:,} elastic net fits did not "
        f"converge, the first at alpha={largest:.3g}; {advice}"
    )
