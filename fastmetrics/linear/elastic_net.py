"""`elastic_net_cv`: its checks, and its choice among the penalties."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.registry import MetricLike
from fastmetrics.errors import InputError, arg, warn, warn_unconverged, warn_undefined
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.labels import as_label_vector, positive_class
from fastmetrics.linear.penalty_grid import PenaltyGrid, is_still_falling
from fastmetrics.linear.problem import Problem
from fastmetrics.linear.replay import Replay
from fastmetrics.linear.result import RULES, ElasticNetResult
from fastmetrics.linear.scoring import PathMetric
from fastmetrics.linear.split_fits import fits_for
from fastmetrics.progress import progress_bar
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Seed
from fastmetrics.validation import split_means
from fastmetrics.validation.columns import DOUBLE_ROUNDING, check_finite, rounding_of
from fastmetrics.validation.dataset import dataset_of, refuse_renumbering
from fastmetrics.validation.features import as_matrix, column_names
from fastmetrics.validation.native_threads import on_threads
from fastmetrics.validation.splits import Split, SplitChoice, Splits
from fastmetrics.validation.workers import check_n_jobs

_FINEST_TOL = 1e-13  # below this, rounding decides
# Unless the data is small, the descent is compiled in any case, so
# NumPy takes only cross-products that are nearly free.
_IMPATIENCE = 256


@public
def elastic_net_cv(
    X: Column,
    y: Column,
    *,
    data: Data | None = None,
    cv: SplitChoice = 10,
    l1_ratio: float = 0.5,
    alphas: int | ArrayLike = 100,
    alpha_min_ratio: float | None = None,
    family: Literal["gaussian", "binomial"] = "gaussian",
    metric: MetricLike | None = None,
    rule: Literal["min", "1se"] = "min",
    standardize: bool = True,
    screen: int | None = None,
    sample_weight: Column | None = None,
    groups: KeyColumns | None = None,
    time: Column | None = None,
    threshold: float | None = None,
    pos_label: Label | None = None,
    drop_missing: bool = False,
    tol: float = 1e-7,
    max_iter: int = 10_000,
    return_paths: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> ElasticNetResult:
    """Choose the penalty of a linear or logistic model by cross-validation, and refit it.

    Each fit minimises `loss + alpha * (l1_ratio * Σ|b| + (1 - l1_ratio) * Σb² / 2)`, where the loss
    is half the mean squared error, or the mean log loss. The intercept is not penalised.

    Returns an `ElasticNetResult`: the score at each penalty, and the model at the chosen one.

    - `X`: The features: finite numbers in an array or frame; with `data`, a list of names.
    - `y`: The true value of each row or, for the binomial family, one of two classes.
    - `cv`: A splitter, a list of (train, test) row numbers, or a number of folds. Those are
      shuffled by `rng`, and stratified for classes; with times they are a `RollingOrigin`.
    - `l1_ratio`: From 0 for ridge to 1 for the lasso.
    - `alphas`: The penalties, or how many to try; at most 10,000. These run down from the smallest
      that keeps every coefficient at zero, as far as the score improves.
    - `alpha_min_ratio`: End that grid at this share of its start instead.
    - `family`: "gaussian" for quantities, or "binomial" for two classes.
    - `metric`: A name, `Metric`, `Costs` or function of (y, p); by default "mse" or "log_loss". In
      the binomial family a function gets 1 for the positive class or 0, and probabilities.
    - `rule`: "min" chooses the best penalty, and "1se" the largest within a standard error of it.
    - `standardize`: Penalise b per standard deviation of the training rows.
    - `screen`: Keep this many features, the most correlated with `y` in the training rows.
    - `groups`: Rows that share a key stay on one side.
    - `time`: The date, time or number of each row. By default, a pandas time index of `X` or `y`.
    - `threshold`: Where metrics of labels and `Costs` cut the probabilities, by default 0.5. If it
      is given, a function gets labels too.
    - `tol`: A fit has converged when every subgradient, in standard deviations of its feature and
      of `y`, is this near to zero.
    - `max_iter`: The most rounds of descent for one fit.
    - `return_paths`: Keep every split's coefficients on the result.
    - `n_jobs`: Threads, by default one per core. The result is the same on any number.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = 3 * X[:, 0] + rng.normal(size=200)
    >>> net = fm.elastic_net_cv(X, y, cv=fm.MonteCarlo(50, rng=0), l1_ratio=1, rule="1se")
    >>> np.flatnonzero(net.coef)
    array([0])
    """
    binomial = options.one_of("family", family, ("gaussian", "binomial")) == "binomial"
    options.one_of("rule", rule, RULES)
    options.flag("return_paths", return_paths)
    check_n_jobs(n_jobs)
    refuse_renumbering(cv, drop_missing)
    penalties = PenaltyGrid.checked(alphas, alpha_min_ratio)
    judge = PathMetric(metric, binomial, threshold)
    reading = judge.plan.with_options(labels=None, pos_label=pos_label) if binomial else judge.plan
    columns = {"groups": groups, "time": time, "sample_weight": sample_weight}
    dataset = dataset_of(X, y, reading, data=data, drop_missing=drop_missing, **columns)
    values = np.ascontiguousarray(as_matrix(dataset.X))
    check_finite(values)
    target, classes = _target(dataset.y, binomial, pos_label)
    dataset.inputs = dataset.inputs.changed(truth=target)
    cv = list(cv) if isinstance(cv, Iterator) else cv  # a longer grid needs the splits again
    splits = Splits(cv, dataset, binomial, rng)
    problem = Problem(
        values,
        target.astype(np.float64, copy=False),
        dataset.w,
        np.append(np.broadcast_to(rounding_of(dataset.X), values.shape[1]), DOUBLE_ROUNDING),
        binomial,
        options.number("l1_ratio", l1_ratio, 0, 1),
        options.flag("standardize", standardize),
        None if screen is None else options.whole("screen", screen, 1),
        max(options.number("tol", tol, 0, 1), _FINEST_TOL),
        options.whole("max_iter", max_iter, 1),
        _IMPATIENCE * values.size * (splits.total or 1),
    )
    # A user's function may not be safe on other threads.
    with on_threads(1 if judge.record.kind == "function" else n_jobs):
        fits = fits_for(problem, judge, dataset.inputs)
        for grid in penalties.attempts(problem, fits.associations):
            folds = _Folds(dataset.n_rows, dataset.w)
            with progress_bar(progress, splits.total, "splits") as advance:
                found = fits.run(folds.watch(splits), splits.total, grid, return_paths, advance)
            scores = found.scores[1:]
            if folds.are_k_fold:
                mean, error = split_means.across_folds(scores, np.array(folds.weights))
            else:
                mean, error = split_means.corrected(scores, splits.test_to_train)
            chosen = split_means.choose(mean, error, judge.greater_is_better, judge.name)
            if not is_still_falling(grid, -mean if judge.greater_is_better else mean, error):
                break

    (refit, *paths), n_features = found.paths, values.shape[1]
    _report_unconverged(found.converged, grid, problem)
    if n_undefined := np.count_nonzero(np.isnan(scores)):
        warn_undefined(
            f"{judge.name} is undefined in {n_undefined:,} of {scores.size:,} fits, as "
            f"{judge.record.undefined_when}. Those are left out of the mean"
        )
    if complaint := penalties.complaint(grid, chosen[0], refit.coefs[0].any()):
        warn(complaint)
    kept = [path.spread_out(n_features) for path in paths]
    split_coefs, split_intercepts = map(np.array, zip(*kept, strict=True)) if kept else (None, None)
    return ElasticNetResult(
        grid,
        mean,
        error,
        scores,
        found.converged[1:],
        *chosen,
        judge.name,
        judge.greater_is_better,
        family,
        problem.l1_ratio,
        rule,
        n_features,
        column_names(dataset.X) or _names_given(X, data),
        classes,
        split_coefs,
        split_intercepts,
        splits.note,
        _path=refit,
        _replay=Replay(problem, judge, dataset, splits, fits.associations, n_jobs),
    )


def _names_given(X: Any, data: Data | None) -> list[Any] | None:
    names = [X] if isinstance(X, str) else X
    are_names = data is not None and isinstance(names, list | tuple) and isinstance(names[0], str)
    return list(names) if are_names else None


def _target(y: Any, binomial: bool, pos_label: Label | None) -> tuple[Array, Array | None]:
    """The values; or 1 for the positive class and 0, and the negative and the positive class."""
    if not binomial:
        values = np.ascontiguousarray(as_vector(y, "y"), np.float64)
        FINITE.check(values, "y")
        return values, None
    classes, codes = as_label_vector(y, "y").encoded()
    if len(classes) != 2:
        family = arg("family='binomial'")
        raise InputError(f"{family} needs two classes, but {arg('y')} has {len(classes):,}")
    labels = classes.tolist()
    positive = labels.index(positive_class(labels, options.label("pos_label", pos_label), "y"))
    return (codes == positive).astype(np.int64), classes[[1 - positive, positive]]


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
    advice = f"raise {arg('max_iter')}, or leave out the smallest {arg('alphas')}"
    if problem.binomial and largest == 0:
        advice = "without a penalty there is no finite fit to classes that can be separated"
    warn_unconverged(
        f"{np.count_nonzero(~converged):,} of {converged.size:,} elastic net fits did not "
        f"converge, the first at alpha={largest:.3g}; {advice}"
    )
