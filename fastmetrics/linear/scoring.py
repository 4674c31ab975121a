"""Scoring whole paths on test rows, by any metric."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.regression import OF_ERRORS, OF_TRUTHS, SQUARED
from fastmetrics.engine.plan import Plan
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.linear.moment_paths import Paths
from fastmetrics.linear.problem import Path, Problem, probability
from fastmetrics.statistics.sums import Total
from fastmetrics.validation.splits import Split, at_original_row

# With fewer test rows a call costs more than its rows do, so all alphas go in one, as groups.
_FEW_ROWS = 1024
_PREDICTIONS_AT_ONCE = 1 << 21


def _only(outcome: dict[str, Filled]) -> Filled:
    return next(iter(outcome.values()))


def from_rows(plan: Plan, problem: Problem, path: Path, rows: Array) -> Filled:
    """The score at each alpha."""
    X, y, w = problem.X[rows], problem.y[rows], None if problem.w is None else problem.w[rows]
    n_alphas = len(path.levels)
    if w is not None and not w.any():
        return Filled(np.full(n_alphas, np.nan), np.ones(n_alphas, bool))
    (record,) = plan.metrics.values()

    def score(y: Array, predictor: Array, w: Array | None, groups: Groups | None = None) -> Filled:
        p = probability(predictor) if problem.binomial else predictor
        p = p if record.vector is not None else np.column_stack([1 - p, p])
        try:
            return _only(plan.finish(plan.build(plan.read(y, p, w), groups)))
        except BadValueError as error:
            raise at_original_row(error, rows) from None

    if problem.binomial:
        y = y.astype(np.int64)
    if len(rows) < _FEW_ROWS:
        steps = np.arange(n_alphas, dtype=np.int32)
        groups = Groups(Keys([steps]), steps.repeat(len(rows)))
        tiled = None if w is None else np.tile(w, n_alphas)
        value, undefined = score(np.tile(y, n_alphas), path.linear(X).ravel(), tiled, groups)
        return Filled(value, np.broadcast_to(undefined, n_alphas))
    step = max(_PREDICTIONS_AT_ONCE // len(rows), 1)
    blocks = (path.linear(X, slice(start, start + step)) for start in range(0, n_alphas, step))
    scores = [score(y, predictor, w) for block in blocks for predictor in block]
    return Filled(*map(np.array, zip(*scores, strict=True)))


def from_moments(
    plan: Plan, problem: Problem, paths: Paths, test: CrossProducts, splits: Sequence[Split]
) -> Filled:
    """The (split, alpha) scores, without reading the test rows again where their moments serve."""
    layout, shape = plan.layout("vector"), paths.converged.shape
    value, undefined, done = np.empty(shape), np.empty(shape, bool), np.zeros(len(splits), bool)
    if set(layout.statistics) <= {SQUARED, OF_TRUTHS, OF_ERRORS}:
        truths, errors, done = paths.errors(test, np.array([float(x.n_test) for x in splits]))
        squared = Total(truths.squared_error, truths.weight)
        known = {SQUARED: squared, OF_TRUTHS: truths, OF_ERRORS: errors}
        value[:], undefined[:] = _only(layout.finish([known[x] for x in layout.statistics]))
    for k in np.flatnonzero(~done).tolist():
        value[k], undefined[k] = from_rows(plan, problem, paths.path(k), splits[k].test)
    return Filled(value, undefined)
