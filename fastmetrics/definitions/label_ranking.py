"""Metrics of how each multilabel row ranks its own labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LARGEST, Array, Numeric, Scored, Step, Term
from fastmetrics.backends.elementwise import where
from fastmetrics.definitions.metric import FROM_ZERO, UNIT, Metric, Recipe
from fastmetrics.definitions.ranking import PRECISION_STEPS
from fastmetrics.definitions.registry import register
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.lists import comparable
from fastmetrics.statistics.sums import RowScore, Sum, mean
from fastmetrics.statistics.tally import Swept, swept_of


def within_rows(terms: tuple[Any, ...], block: Rows) -> Swept:
    """Sweep each multilabel row on its own, over its labels."""
    FINITE.check(block.p, block.names[1], block.start)
    group = np.repeat(np.arange(len(block), dtype=np.int32), block.p.shape[1])
    entries = Scored(block.p.ravel(), block.y.ravel(), None, group)
    return swept_of(terms, [backend().sweep([entries], len(block), terms)])


def misordered_pairs(s: Step, _: float) -> Numeric:
    return (s.tp1 - s.tp0) * s.fp1


def negated_relevant_score(y: Numeric, p: Numeric, _: Numeric) -> Numeric:
    return where(y > 0, -p, -LARGEST)


def reaches(y: Numeric, p: Numeric, lowest: Numeric) -> Numeric:
    return where((p >= lowest) & (lowest < LARGEST), 1.0, 0.0)


def row_coverage(rows: Rows, _: float) -> Array:
    scores = comparable(rows.p)
    lowest = -backend().fold_rows(Term(negated_relevant_score, reduce="max"), rows.y, scores)
    return backend().fold_rows(Term(reaches), rows.y, scores, lowest)


def row_precision(rows: Rows, _: float) -> Array:
    relevant, _, values = within_rows((PRECISION_STEPS,), rows)
    return np.where(relevant > 0, values[PRECISION_STEPS] / np.maximum(relevant, 1), 1.0)


def row_ranking_loss(rows: Rows, _: float) -> Array:
    term = Term(misordered_pairs)
    relevant, irrelevant, values = within_rows((term,), rows)
    return values[term] / np.maximum(relevant * irrelevant, 1)


COVERAGE = RowScore(Term(row_coverage))
PRECISION = RowScore(Term(row_precision))
RANKING_LOSS = RowScore(Term(row_ranking_loss))


def _of_rows(name: str, statistic: Sum, direction: bool, bounds: tuple[float, float]) -> Metric:
    return Metric(name, "scores", direction, bounds, table=Recipe((statistic,), mean))


register(_of_rows("coverage_error", COVERAGE, False, FROM_ZERO))
register(_of_rows("label_ranking_average_precision", PRECISION, True, UNIT))
register(_of_rows("label_ranking_loss", RANKING_LOSS, False, UNIT))
