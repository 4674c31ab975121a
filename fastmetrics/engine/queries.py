"""Metrics by query. Rows become one row per query, on which every metric is a weighted mean.

Groups, periods, streams, intervals and tests then need to know nothing of queries.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LARGEST, Array, Term
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions.costs import CostColumn
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.over_queries import QueryCounts
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.query_reading import undefined_in
from fastmetrics.engine.reading import Reading
from fastmetrics.errors import BadValueError, arg, warn_undefined
from fastmetrics.inputs.arrays import Several, first_row
from fastmetrics.inputs.domains import FINITE, NOT_NEGATIVE, RANKABLE
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.queries import Queries
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.inputs.task import Choices
from fastmetrics.inputs.times import Zoned
from fastmetrics.statistics.lists import RankedLists
from fastmetrics.statistics.tally import SCORES, Tally

_CHUNK_ROWS = 240_000  # each chunk costs some hundred calls to NumPy, which hold the GIL


def per_query(plan: Plan, inputs: Inputs) -> tuple[Plan, Inputs]:
    """The plan and the record for a row per query; or both as they are, if there are no queries.

    Each model then has a column of values for each metric, which is NaN where that is undefined.
    The truth says whether the query has anything relevant, and its weight is the mean of its rows'.
    """
    if inputs.query is None:
        return plan, inputs
    readings = {model: plan.read(inputs, model) for model in inputs.models}
    queries = Queries(inputs, plan.groups_of(inputs.changed(cluster=None)))
    weight, within = _weights(inputs, queries)
    models, has_relevant = {}, np.ones(len(queries), bool)
    for model, reading in readings.items():
        choices = plan.choices_for(model, inputs.models)
        terms = {
            k: x.lists for k, x in plan.metrics.items() if x.lists and reading.form == "vector"
        }
        values = {}
        if terms:
            if within is not None:
                why = f"{next(iter(terms))} weighs whole queries"
                _refuse_varying(queries, reading.inputs.w, "sample_weight", why)
            n_relevant, *columns = _of_lists(list(terms.values()), choices, reading, queries)
            values, has_relevant = dict(zip(terms, columns, strict=True)), n_relevant > 0
        if others := {k: x for k, x in plan.metrics.items() if k not in terms}:
            rows = inputs.changed(weight=within, keys={})
            values |= _of_groups(others, choices, reading, rows, model, queries)
        models[model] = Several(values)
    shared = _shared_columns(inputs, queries)
    if inputs.features:  # a slice's mask is of rows, not of queries
        shared.reductions += (queries.codes,)
    return plan.with_options(query=True), shared.changed(
        truth=has_relevant, models=models, weight=weight, has_row_per_query=True
    )


def plan_of_rows(plan: Plan) -> Plan:
    """The plan that `per_query` was given."""
    if not plan.options.query:
        return plan
    metrics = {name: metric.of_rows or metric for name, metric in plan.metrics.items()}
    return plan.with_options(metrics, query=False)


def _refuse_varying(queries: Queries, values: Any, name: str, why: str) -> None:
    if (varying := queries.varying(np.asarray(values))).any():
        problem = f"differs from the first row of its {arg('query')}"
        raise BadValueError(name, first_row(varying), problem, f"{why}, so give each one value")


def _weights(inputs: Inputs, queries: Queries) -> tuple[Array | None, Array | None]:
    """Each query's weight, and each row's relative to it unless all are equal to it."""
    if (w := inputs.w) is None:
        return None, None
    NOT_NEGATIVE.check(w, "sample_weight")
    if not queries.varying(w).any():
        return w[queries.firsts], None
    totals, sizes = (backend().scatter_add(queries.codes, x, len(queries)) for x in (w, None))
    of_row = (totals / sizes)[queries.codes]
    return totals / sizes, np.divide(w, of_row, out=np.ones(len(w)), where=of_row > 0)


def _shared_columns(inputs: Inputs, queries: Queries) -> Inputs:
    """The keys, clusters, times and features of each query."""
    extras = {key: x for key, x in inputs.extras.items() if not isinstance(key, CostColumn)}
    rest = inputs.changed(truth=None, models={}, weight=None, query=None, extras=extras)
    why = "intervals and slices take whole queries"
    if inputs.cluster is not None:
        _refuse_varying(queries, inputs.grouped_by("cluster").codes, "cluster", why)
    for name, column in (extras | inputs.features).items():
        _refuse_varying(queries, column, str(name), why)
    if inputs.time is None:
        rows = queries.firsts if rest.columns() else np.zeros(0, int)
    else:
        rows = queries.earliest(x.utc if isinstance(x := inputs.times, Zoned) else x)
    return rest.map(lambda _, column: take_rows(column, rows)).changed(origin=None)


def _is_graded(choices: Choices, reading: Reading) -> bool:
    """Whether truths are relevances, of which those above 0 count, rather than two classes."""
    are_numbers = reading.inputs.truth is not None and reading.truth.categories is None
    return are_numbers and reading.form == "vector" and choices.scores and choices.pos_label is None


def _gains(choices: Choices, reading: Reading) -> Array:
    if not _is_graded(choices, reading):
        return reading.view("binary").block().y
    relevance = reading.truth.values
    if backend().within(relevance, 0.0, LARGEST):
        return relevance
    FINITE.check(relevance, "y_true")
    return np.maximum(relevance, 0)


def _of_lists(terms: Sequence[Term], choices: Choices, reading: Reading, queries: Queries) -> Array:
    """Each query's number of relevant rows, then its value of each term, from one ranking."""
    gain, (score, _, name) = _gains(choices, reading), reading.prediction
    check_scores = cache(lambda: RANKABLE.check(score, name))
    n_threads = 1 if len(score) < _CHUNK_ROWS else None
    (scores, gains), starts = (
        parallel_map(queries.in_runs, [score, gain], n_threads),
        queries.starts,
    )

    def of_some(runs: tuple[int, int]) -> Array:
        edges = starts[runs[0] : runs[1] + 1]
        span = slice(edges[0], edges[-1])
        if not (are_finite := backend().within(scores[span], FINITE.low, FINITE.high)):
            check_scores()
        lists = RankedLists(scores[span], gains[span], edges - edges[0], are_finite)
        return np.array([lists.n_relevant, *(term.of(lists) for term in terms)])

    ends = [cut.stop for cut in chunks(len(score), at_least=_CHUNK_ROWS)]
    cuts = np.unique(np.searchsorted(starts, [0, *ends]))
    parts = parallel_map(of_some, list(pairwise(cuts)))
    return queries.of_runs(np.concatenate(parts, axis=1))


def _unretrieved_as(metric: Metric, choices: Choices, score: Array) -> Any:
    """What a score of -inf stands for: the last rank, or a row not flagged. None refuses it."""
    statistics = metric.recipe("vector").statistics
    ranks = all(isinstance(x, Tally) and x.source is SCORES for x in statistics)
    if ranks or (metric.kind == "labels" and choices.threshold is not None):
        return max(np.finfo(score.dtype).min, -LARGEST)
    return 0.0 if metric.kind == "labels" else None


def _of_groups(
    metrics: Mapping[Any, Metric],
    choices: Choices,
    reading: Reading,
    inputs: Inputs,
    model: Any,
    queries: Queries,
) -> dict[Any, Array]:
    """Metrics that are not of lists, with each query as a group."""
    score = reading.prediction.values
    unretrieved = reading.form == "vector" and score.dtype.kind == "f" and score.min() == -np.inf
    alike: dict[tuple[bool, Any], dict[Any, Metric]] = {}
    for name, metric in metrics.items():
        views = {x.view for x in metric.recipe(reading.form).statistics}
        splits = _is_graded(choices, reading) and bool(views & {"binary", "labels", "truth"})
        stand_in = _unretrieved_as(metric, choices, score) if unretrieved else None
        alike.setdefault((splits, stand_in), {})[name] = metric
    values: dict[Any, Array] = {}
    groups = Groups(Keys([np.arange(len(queries))]), queries.codes)
    for (splits, stand_in), some in alike.items():
        rows = inputs.changed(truth=_gains(choices, reading) > 0) if splits else inputs
        if stand_in is not None:
            rows = rows.changed(models={model: np.where(score > -np.inf, score, stand_in)})
        part = plan_for(some, labels=choices.labels)
        outcome = part.finish_for_averaging(part.build(Reading(choices, rows, model), groups))
        values |= {k: np.where(x.undefined, np.nan, x.value) for k, x in outcome.items()}
    return values


def _undefined_message(plan: Plan, counts: Array, n_queries: float) -> str:
    """From `UndefinedQueries` counts; "" if all are 0."""
    empty, *left_out = (f"{x:,.0f} of {n_queries:,.0f} queries" if x else "" for x in counts)
    names = sorted(plan.metrics, key=str)
    of_rows = plan_of_rows(plan).metrics
    causes = [
        f"{name} leaves out {extent}, where {of_rows[name].undefined_when}"
        for name, extent in zip(names, left_out, strict=True)
        if extent
    ]
    if empty:
        lists = ", ".join(str(name) for name, metric in of_rows.items() if metric.lists)
        causes.insert(0, f"nothing is relevant in {empty}, which score 0 in {lists}")
    return "; ".join(causes)


def undefined_queries_in(plan: Plan, partials: Sequence[Partial]) -> str:
    """What to warn of, given each model's partial under a plan of queries."""
    if not partials:
        return ""
    each = (state for x in partials for state in x.states if isinstance(state, QueryCounts))
    counts = np.max([np.atleast_2d(x.counts).sum(axis=0) for x in each], axis=0)
    return _undefined_message(plan, counts, np.sum(partials[0].n_rows))


def warn_of_undefined_queries(plan: Plan, inputs: Inputs) -> None:
    """For a record from `per_query`."""
    counts = np.max([undefined_in(inputs, model).sum(axis=0) for model in inputs.models], axis=0)
    if message := _undefined_message(plan, counts, inputs.n_rows):
        warn_undefined(message)
