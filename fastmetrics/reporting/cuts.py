"""The threshold at which each model of two classes is shown, and what it does at the others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.api.evaluate import evaluate
from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.thresholds import BestThreshold, best_threshold, threshold_table
from fastmetrics.definitions.costs import CELLS, CostColumn, Costs
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import named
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


def _suits_one_half(subject: Subject, models: list[Any]) -> bool:
    """For all of them, since models that were cut by different rules would not be comparable."""
    if subject.task.predictions != "probabilities" or not models:
        return False
    counts = subject.ask(evaluate, named(CELLS), models, threshold=DEFAULT_THRESHOLD, time=None)
    tp, fp, fn, tn = (counts.estimates(cell).value for cell in CELLS)
    occurs, predicted = (tp + fn, tp + fp) if (tp + fn <= tn + fp).all() else (tn + fp, tn + fn)
    return bool((predicted >= _LEAST_BALANCE * occurs).all())


def _cheapest(subject: Subject, model: Any, cost: Metric, **options: Any) -> BestThreshold:
    if options:
        options |= {"cluster": subject.given.cluster, "time": subject.given.time}
    return best_threshold(
        subject.y, subject.models[model], cost, sample_weight=subject.w, **options
    )


def cuts_of(
    subject: Subject,
    given: Mapping[Any, float | None],
    cost: Metric | None,
    n_on_page: int,
    options: Mapping[str, Any],
) -> dict[Any, Cut]:
    """`given` has the thresholds that the user chose, and `options` are those of intervals."""
    free = [model for model in subject.models if given.get(model) is None]
    usual: Rule = "cheapest" if cost else "default" if _suits_one_half(subject, free) else "matched"
    # Round numbers, which a group at the slider may ask for.
    rounds = [k / 20 for k in range(1, 20) if subject.task.predictions == "probabilities"]

    def cut_of(model: Any, scores: Array) -> Cut:
        table = threshold_table(subject.y, scores, _amounts(cost), sample_weight=subject.w)
        scale, rule = Scale(table, scores.dtype), usual if model in free else "given"
        if not subject.has_scores:
            return Cut(Stops([""], *stops_at(table.columns(), [scale.row_of(1)]), [0], 0))
        has_both, cheapest, lowest = table["tp"][-1] and table["fp"][-1], None, []
        if cost is not None:
            repeats = {
                "n_resamples": _RESAMPLES,
                "rng": options["rng"],
                "progress": options["progress"],
            }
            is_chosen = rule == "cheapest" and has_both
            cheapest = _cheapest(subject, model, cost, **repeats if is_chosen else {})
            lowest = [scale.cut(scale.row_of(cheapest.threshold))]
        if (start := given.get(model)) is None:
            start = (
                lowest[0] if lowest else DEFAULT_THRESHOLD if rule == "default" else scale.matched()
            )
        stops = scale.stops(float(start), rounds + lowest, _STOPS_ON_A_PAGE // max(n_on_page, 2))
        columns, kinds = min(_CURVE_COLUMNS // n_on_page, 400), {"roc": roc_points, "pr": pr_points}
        curves = {kind: points(table, columns) for kind, points in kinds.items() if has_both}
        return Cut(stops, start, rule, cheapest, exact(lowest[0]) if lowest else "", curves)

    return {model: cut_of(model, scores) for model, scores in subject.models.items()}


def prices_of(cost: Metric | None) -> tuple[dict[str, float], dict[str, float]]:
    """What each cost box starts with, and the mean of each cost that varies by row.

    Such a cost is edited as a multiple of itself.
    """
    if cost is None:
        return {"tp": 0, "fp": 1, "fn": 1, "tn": 0}, {}
    given = dict(zip(CELLS, cost.rates.of(cost.columns), strict=True))
    averages = {cell: float(np.mean(np.asarray(x))) for cell, x in given.items() if np.ndim(x)}
    return given | dict.fromkeys(averages, 1), averages
