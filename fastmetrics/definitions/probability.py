"""Proper scoring rules for probabilities: Brier score, log loss and their D² scores."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.backends.elementwise import log, maximum, minimum, where
from fastmetrics.definitions.metric import FROM_ZERO, UP_TO_ONE, Metric, Recipe
from fastmetrics.definitions.natures import Mean
from fastmetrics.definitions.registry import register
from fastmetrics.definitions.regression import squared_error
from fastmetrics.errors import warn
from fastmetrics.inputs.domains import FINITE, PROBABILITIES
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.counts import ClassWeights, Shares, others
from fastmetrics.statistics.sums import RowScore, Sum, Total, mean

_EPSILONS = {size: float(np.finfo(f"f{size}").eps) for size in (2, 4, 8)}


def epsilon_of(probabilities: Array) -> float:
    dtype = probabilities.dtype
    return _EPSILONS[min(dtype.itemsize, 8) if dtype.kind == "f" else 8]


def surprise(y: Numeric, p: Numeric, epsilon: float) -> Numeric:
    p = minimum(maximum(p, epsilon), 1 - epsilon)
    chance = where(y > 0, p, 1 - p)
    # Where p is tiny, 1 - p rounds away most of the loss. This puts back what was lost.
    lost = where(y > 0, 0.0, ((1 - chance) - p) * (1 + p))
    return -log(chance) - lost


def any_score(distance: Numeric, p: Numeric, _: Numeric) -> Numeric:
    return p


def one_hot_error(distance: Numeric, p: Numeric, _: Numeric) -> Numeric:
    error = p - where(distance == 0, 1.0, 0.0)
    return error * error


def _fold(function: Any, rows: Rows) -> Array:
    """Sum a term along each row. A multilabel row has distance 0 at each of its labels."""
    return backend().fold_rows(Term(function), rows.y if rows.y.ndim == 1 else ~rows.y, rows.p)


def class_surprise(rows: Rows, _: float) -> Array:
    epsilon = epsilon_of(rows.p)
    if rows.y.ndim > 1:
        return -(np.log(rows.p.astype(float).clip(epsilon, 1 - epsilon)) * rows.y).sum(axis=1)
    own = backend().own_scores(rows.y, rows.p)
    return np.negative(np.log(own.clip(epsilon, 1 - epsilon, out=own), out=own), out=own)


def class_squared_error(rows: Rows, _: float) -> Array:
    return _fold(one_hot_error, rows)


class _ClippedAtEpsilon(Sum):
    def term_for(self, rows: Rows) -> Term:
        return Term(surprise, epsilon_of(rows.p))


BRIER = Sum(Term(squared_error), PROBABILITIES, "binary")
LOG_LOSS = _ClippedAtEpsilon(Term(surprise), PROBABILITIES, "binary")
CLASS_BRIER = RowScore(Term(class_squared_error), PROBABILITIES)
CLASS_LOG_LOSS = RowScore(Term(class_surprise), PROBABILITIES)


def gini_impurity(weights: Array, rest: Array) -> Numeric:
    """The Brier total of always predicting the class shares; `rest` is the weight outside each."""
    return (weights * (rest / (weights + rest))).sum(axis=-1)


def entropy(weights: Array, rest: Array) -> Numeric:
    return -(weights * np.log(np.where(weights > 0, weights / (weights + rest), 1.0))).sum(axis=-1)


def _register(
    name: str, bounds: tuple[float, float], one: Sum, several: Sum, baseline: Any
) -> None:
    # One column's squared error is half that of two, and scikit-learn reports the half.
    half = 0.5 if one is BRIER else 1.0
    # An outcome too rare to have been seen in n rows was given a chance of about 1 / n.
    nature = Mean(np.ones_like if one is BRIER else np.log1p)
    matrix = Recipe((several,), mean, nature)
    pair = Recipe((several,), lambda total: half * mean(total), nature)
    register(
        Metric(
            name,
            "probabilities",
            False,
            bounds,
            Recipe((one,), mean, replace(nature, most=1.0) if one is BRIER else nature),
            matrix,
            pair=pair,
            symmetric=True,
        )
    )

    def d2(loss: Sum, scale: float) -> Recipe:
        def finish(total: Total, shares: Shares) -> Numeric:
            constant = scale * baseline(shares.weights, others(shares.weights))
            return np.where(constant > 0, 1 - total.value / constant, np.nan)

        return Recipe((loss, ClassWeights(loss.view)), finish)

    vector, matrix, reason = d2(one, half), d2(several, 1.0), "y_true holds only one class"
    register(
        Metric(
            f"d2_{name}",
            "probabilities",
            True,
            UP_TO_ONE,
            vector,
            matrix,
            None,
            matrix,
            undefined_when=reason,
            symmetric=True,
        )
    )


_register("brier", (0.0, 2.0), BRIER, CLASS_BRIER, gini_impurity)
_register("log_loss", FROM_ZERO, LOG_LOSS, CLASS_LOG_LOSS, entropy)


def rows_sum_to_one(rows: Rows, tolerance: float | None = None) -> bool:
    """Whether each row of scores does, to the square root of their type's precision by default."""
    margin = tolerance or math.sqrt(epsilon_of(rows.p)) + 1e-8

    def holds(block: Rows) -> bool:
        if backend().within(_fold(any_score, block), 1 - margin, 1 + margin):
            return True
        FINITE.check(block.p, block.names[1], block.start)
        return False

    return all(rows.map(holds))


def warn_unless_normalised(rows: Rows) -> None:
    if rows.p.ndim > 1 and not rows_sum_to_one(rows):
        warn(f"some rows of {rows.names[1]} do not sum to 1, so they are not class probabilities")
