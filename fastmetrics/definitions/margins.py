"""Metrics of where the true class stands among a row's scores: hinge loss and top-k accuracy."""

from __future__ import annotations

import math
from dataclasses import replace

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.backends.elementwise import maximum, where
from fastmetrics.definitions.metric import FROM_ZERO, UNIT, Metric, Recipe
from fastmetrics.definitions.registry import parameterised, register
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import RANKABLE, Domain
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.lists import comparable
from fastmetrics.statistics.sums import RowScore, Sum, mean


def hinge(y: Numeric, p: Numeric, _: float) -> Numeric:
    return maximum(1 - (2 * y - 1) * p, 0.0)


def on_right_side(y: Numeric, p: Numeric, boundary: float) -> Numeric:
    return where(p > boundary, y, 1 - y)


def rival_hinge(distance: Numeric, p: Numeric, own: Numeric) -> Numeric:
    return where(distance == 0, 0.0, 1 - (own - p))


def outranks(distance: Numeric, p: Numeric, own: Numeric) -> Numeric:
    """Among equal scores the later column ranks first, as in scikit-learn.

    A true class whose score is -inf has no rank.
    """
    is_above = (p > own) | ((p == own) & (distance > 0))
    return where(is_above, 1.0, where(own == -math.inf, math.inf, 0.0))


def class_hinge(rows: Rows, _: float) -> Array:
    return backend().fold_rows(Term(rival_hinge, reduce="max"), rows.y, rows.p)


def within_top(rows: Rows, k: float) -> Array:
    return (backend().fold_rows(Term(outranks), rows.y, comparable(rows.p)) < k).astype(float)


HINGE, CLASS_HINGE = Sum(Term(hinge), view="binary"), RowScore(Term(class_hinge))
_SEVERAL = Recipe((CLASS_HINGE,), mean)
register(Metric("hinge_loss", "scores", False, FROM_ZERO, Recipe((HINGE,), mean), _SEVERAL))


def top_k_sum(k: int) -> RowScore:
    return RowScore(Term(within_top, float(options.whole("k", k, 1))))


@parameterised("top_k_accuracy")
def _top_k_metric(k: int = 2) -> Metric:
    hits = replace(top_k_sum(k), domain=Domain(p=RANKABLE))  # as logits may be masked
    return Metric("top_k_accuracy", "scores", True, UNIT, matrix=Recipe((hits,), mean))
