"""The threshold at which each model of two classes is shown, and what it does at the others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.decisions.thresholds import BestThreshold, best_threshold, threshold_table
from fastmetrics.definitions.costs import CELLS, CostColumn, Costs
from fastmetrics.definitions.metric import Metric
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.reporting.plot.curves import pr_points, roc_points
from fastmetrics.reporting.slider import Scale, Stops, amount_name, stops_at
from fastmetrics.reporting.subject import Subject
from fastmetrics.reporting.wording import exact

_STOPS_ON_A_PAGE = 4000
_CURVE_COLUMNS = 1200  # shared among the models, and still finer than a line is wide
_RESAMPLES = 200  # for the optimism, which is a mean and so needs few
# 0.5 is kept unless it predicts the rarer class less than half as often as that occurs.
_LEAST_BALANCE = 0.5

Rule = Literal["given", "cheapest", "default", "matched"]


class Cut(NamedTuple):
    """A model that gives labels has one stop and nothing else.

    `cheapest` is there if costs are, and `curves` if both classes are.
    """

    stops: Stops
    threshold: float | None = None
    rule: Rule | None = None
    cheapest: BestThreshold | None = None
    cheapest_text: str = ""
    curves: Mapping[str, tuple[Array, Array]] = {}


def _amounts(cost: Metric | None) -> dict[str, Costs]:
    """For each outcome whose cost varies by row, that cost alone."""
    rates = zip(CELLS, cost.rates, strict=True) if cost else ()
    return {
        amount_name(cell): Costs(**{cell: cost.columns[rate]})
        for cell, rate in rates
        if cost and isinstance(rate, CostColumn)
    }


def cut_of(
    subject: Subject,
    model: Any,
    given: float | None,
    cost: Metric | None,
    n_on_page: int,
    options: Mapping[str, Any],
) -> Cut:
    """`options` are those of intervals."""
    y, w, scores = subject.y, subject.w, subject.models[model]
    table = threshold_table(y, scores, _amounts(cost), sample_weight=w)
    scale = Scale(table, scores.dtype)
    if not subject.has_scores:
        return Cut(Stops([""], *stops_at(table.columns(), [scale.row_of(1)]), [0], 0))
    are_probabilities = subject.task.predictions == "probabilities"
    also = [k / 20 for k in range(1, 20) if are_probabilities]  # numbers that a group may ask for
    cheapest = None
    if cost is not None:
        can_repeat = given is None and table["tp"][-1] and table["fp"][-1]
        design = {"cluster": subject.given.cluster, "time": subject.given.time}
        repeats = {"n_resamples": _RESAMPLES, **design, **options}
        repeats.pop("confidence_level")
        cheapest = best_threshold(y, scores, cost, sample_weight=w, **repeats if can_repeat else {})
        also.append(scale.cut(scale.row_of(cheapest.threshold)))
    rule: Rule
    if given is not None:
        start, rule = float(given), "given"
    elif cheapest is not None:
        start, rule = also[-1], "cheapest"
    elif are_probabilities and scale.balance(DEFAULT_THRESHOLD) >= _LEAST_BALANCE:
        start, rule = DEFAULT_THRESHOLD, "default"
    else:
        start, rule = scale.matched(), "matched"
    curves = {}
    if table["tp"][-1] and table["fp"][-1]:
        columns = min(_CURVE_COLUMNS // n_on_page, 400)
        curves = {"roc": roc_points(table, columns), "pr": pr_points(table, columns)}
    stops = scale.stops(start, also, _STOPS_ON_A_PAGE // max(n_on_page, 2))
    return Cut(stops, start, rule, cheapest, exact(also[-1]) if cheapest else "", curves)


def prices_of(cost: Metric | None) -> tuple[dict[str, float], dict[str, float]]:
    """What each cost box starts with, and the mean of each cost that varies by row.

    Such a cost is edited as a multiple of itself.
    """
    if cost is None:
        return {"tp": 0, "fp": 1, "fn": 1, "tn": 0}, {}
    given = dict(zip(CELLS, cost.rates.of(cost.columns), strict=True))
    averages = {cell: float(np.mean(np.asarray(x))) for cell, x in given.items() if np.ndim(x)}
    return given | dict.fromkeys(averages, 1), averages
