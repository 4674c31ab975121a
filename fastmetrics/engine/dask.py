"""`evaluate` on Dask arrays and series, as one task graph.

Each partition becomes a small partial, merged in a tree, and for ranking metrics a sorted run,
which stays on the workers. Runs are cut by score and exchanged, so that each task sweeps one range.
Tasks are pure, so Dask can repeat those of a lost worker.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from functools import partial as bound
from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored
from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.loading import Request
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.engine.sorted_runs import Slot, detach, group_numbers, renumbered, summaries_of
from fastmetrics.engine.whole_queries import dealt, gathered, hashes_of
from fastmetrics.errors import InputError
from fastmetrics.inputs.arrays import Several
from fastmetrics.inputs.class_columns import in_class_order
from fastmetrics.inputs.dask.graph import Graph, Node
from fastmetrics.inputs.dask.partitions import partitioned
from fastmetrics.inputs.missing import warn_of_dropped, without_missing
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.results import Results
from fastmetrics.statistics import ranges
from fastmetrics.statistics.tally import class_weights

FAN = 16  # the most parts that a task splits or joins, which keeps the graph at P log P tasks

Runs = dict[Slot, list[Scored]]
PerSlot = dict[Slot, Any]


def _tree(combine: Callable[[list[Node]], Node], items: list[Node]) -> Node:
    while len(items) > 1:
        items = [combine(items[k : k + FAN]) for k in range(0, len(items), FAN)]
    return items[0]


def _read(inputs: Inputs, drop_missing: bool) -> tuple[Inputs, Array]:
    """The rows to use, with how many they are and how many there were."""
    kept, n_rows = without_missing(inputs) if drop_missing else (inputs, inputs.n_rows)
    return kept, np.array([kept.n_rows, n_rows])


def _reduce_partition(plan: Plan, model: Any, number: int, inputs: Inputs) -> tuple[Any, Any, Any]:
    if inputs.is_empty:
        return None, {}, (None, {})
    try:
        with inputs.explaining():
            partial = plan.partial(inputs, model)
    except InputError as error:
        where = f"{error.place} of " if error.place else ""
        if not where and error.position is not None:
            where = f"row {error.position} of "
        error.place = ""
        error.explain({}, f"in {where}partition {number}")
        raise
    light, tallied = detach(partial)
    runs = {slot: ranges.sorted_run(pieces, light.n_groups) for slot, pieces in tallied.items()}
    return light, {slot: ranges.sample_of(run) for slot, run in runs.items()}, (light.keys, runs)


def _merge(plan: Plan, partials: list[Partial | None]) -> Partial | None:
    present = [partial for partial in partials if partial is not None]
    return plan.merge(present) if present else None


def _cuts(samples: list[PerSlot]) -> PerSlot:
    slots = {slot for sample in samples for slot in sample}
    return {slot: ranges.cuts_from([x[slot] for x in samples if x], len(samples)) for slot in slots}


def _numbered(held: tuple[Any, PerSlot], whole: Partial) -> Runs:
    keys, runs = held
    numbers = group_numbers(keys, whole)
    return {slot: [renumbered(run, numbers)] for slot, run in runs.items()}


def _split(runs: Runs, cuts: PerSlot, edges: list[int]) -> list[Runs]:
    """Divide runs among the stretches of ranges between `edges`."""
    parts: list[Runs] = [{slot: [] for slot in runs} for _ in edges[1:]]
    for slot, of_slot in runs.items():
        for run in of_slot:
            slices = ranges.slices_of(run.score, cuts[slot][np.array(edges[1:-1]) - 1])
            for part, rows in zip(parts, slices, strict=True):
                # A copy, since a view would keep the whole run alive.
                part[slot].append(Scored._make(x if x is None else x[rows].copy() for x in run))
    return parts


def _join(parts: list[Runs]) -> Runs:
    slots = {slot for part in parts for slot in part}
    return {slot: [run for part in parts for run in part.get(slot, ())] for slot in slots}


def _even_edges(start: int, stop: int, count: int) -> list[int]:
    return [start + (stop - start) * k // count for k in range(count + 1)]


def _exchanged(
    graph: Graph,
    holders: list[Node],
    split: Callable[[Node, list[int]], Node],
    join: Callable[[list[Any]], Any],
    first: int = 0,
) -> list[Node]:
    """From holders of any rows within their ranges, to one holder per range, from range `first`."""
    if len(holders) == 1:
        return holders
    edges = _even_edges(first, first + len(holders), min(FAN, len(holders)))
    parts = [graph.parts(split(x, edges), len(edges) - 1) for x in holders]
    exchanged = []
    for k, (start, stop) in enumerate(pairwise(edges)):
        senders = pairwise(_even_edges(0, len(parts), stop - start))
        receivers = [graph.add(join, [part[k] for part in parts[a:b]]) for a, b in senders]
        exchanged += _exchanged(graph, receivers, split, join, start)
    return exchanged


def _split_by_query(inputs: Inputs, n_ranges: int, edges: list[int]) -> list[Inputs]:
    with inputs.explaining():
        ranges = np.zeros(0, int) if inputs.is_empty else hashes_of(inputs) % n_ranges
    return dealt(inputs, np.searchsorted(edges, ranges, "right") - 1, len(edges) - 1)


def _per_query(plan: Plan, inputs: Inputs) -> Inputs:
    with inputs.explaining():
        return inputs if inputs.is_empty else per_query(plan, inputs)[1]


def _with_row_per_query(
    graph: Graph, plan: Plan, partitions: list[Node]
) -> tuple[Plan, list[Node]]:
    """Rows are exchanged so that each query is whole on one worker, and scored there."""
    size = len(partitions)
    whole = _exchanged(
        graph, partitions, lambda x, edges: graph.add(_split_by_query, x, size, edges), gathered
    )
    return plan.with_options(query=True), [graph.add(_per_query, plan, x) for x in whole]


def _weigh(runs: Runs, whole: Partial) -> PerSlot:
    return {slot: class_weights(pieces, whole.n_groups) for slot, pieces in runs.items()}


def _add(first: PerSlot, second: PerSlot) -> PerSlot:
    return {slot: first.get(slot, 0.0) + weights for slot, weights in second.items()}


def _sweep(plan: Plan, whole: Partial, runs: Runs, above: PerSlot, totals: PerSlot) -> PerSlot:
    swept = {}
    for slot, pieces in runs.items():
        before = above.get(slot, np.zeros(totals[slot].shape))
        swept[slot] = plan.sweep_range(
            whole, plan.tallies(whole)[slot[0]].terms, pieces, before, totals[slot]
        )
    return swept


def _add_up(plan: Plan, whole: Partial, parts: list[PerSlot]) -> PerSlot:
    return {
        slot: reduce(
            bound(ranges.added_up, plan.tallies(whole)[slot[0]].terms), (x[slot] for x in parts)
        )
        for slot in parts[0]
    }


def _tasks_of_model(graph: Graph, plan: Plan, model: Any, partitions: list[Node]) -> list[Node]:
    """Its merged partial, and what the sweep gave for its tallies."""
    reduced = (graph.add(_reduce_partition, plan, model, k, x) for k, x in enumerate(partitions))
    partials, samples, held = map(list, zip(*(graph.parts(x, 3) for x in reduced), strict=True))
    whole = _tree(bound(graph.add, _merge, plan), partials)
    if not plan.has_tallies:
        return [whole, graph.add(dict)]
    holders = [graph.add(_numbered, x, whole) for x in held]
    cuts = graph.add(_cuts, samples)
    by_range = _exchanged(graph, holders, lambda x, edges: graph.add(_split, x, cuts, edges), _join)
    above = [graph.add(dict)]
    for runs in by_range:
        above.append(graph.add(_add, above[-1], graph.add(_weigh, runs, whole)))
    swept = [graph.add(_sweep, plan, whole, x, above[k], above[-1]) for k, x in enumerate(by_range)]
    return [whole, _tree(bound(graph.add, _add_up, plan, whole), swept)]


def _classes(inputs: Inputs) -> list[Any]:
    return [] if inputs.is_empty else inputs.classes_found()


def _with_models(order: dict[Any, Any], inputs: Inputs) -> Inputs:
    models = {k: Several({x: inputs.models[k][x] for x in names}) for k, names in order.items()}
    return inputs.changed(models=inputs.models | models)


def _with_all_classes(
    graph: Graph, plan: Plan, inputs: Inputs, partitions: list[Node]
) -> tuple[Plan, list[Node]]:
    """A partition may lack a class, so the classes that columns stand for are found first."""

    @cache
    def found() -> list[Any]:
        each = graph.compute([graph.add(_classes, x) for x in partitions])
        return sorted({label for labels in each for label in labels})

    if plan.choices.only_numbers or getattr(inputs.truth, "ndim", 1) > 1:
        return plan, partitions
    if inputs.has_class_columns:
        models, labels = in_class_order(inputs.models, found, plan.options.labels)
        order = {k: tuple(x) for k, x in models.items() if isinstance(x, Several)}
        return plan.with_options(labels=labels), [
            graph.add(_with_models, order, x) for x in partitions
        ]
    width = max(x.shape[1] if getattr(x, "ndim", 1) == 2 else 1 for x in inputs.models.values())
    if width != 1 and plan.options.labels is None and found():
        if plan.choices.numbers_columns and set(found()) <= set(range(width)):
            return plan, partitions
        return plan.with_options(labels=found()), partitions
    return plan, partitions


def evaluate_on_dask(request: Request) -> Results:
    plan, inputs, drop_missing, *_ = request
    plan.refuse_without_rows("Dask holds them in partitions", "compute() the columns")
    graph = Graph()
    read = [graph.parts(graph.add(_read, x, drop_missing), 2) for x in partitioned(graph, inputs)]
    plan, partitions = _with_all_classes(graph, plan, inputs, [x for x, _ in read])
    if inputs.query is not None:
        plan, partitions = _with_row_per_query(graph, plan, partitions)
    tracks = plan.tracks(inputs)
    tasks = [
        x
        for track, model in tracks.items()
        for x in _tasks_of_model(graph, plan.of_track(track), model, partitions)
    ]
    (n_kept, n_read), *computed = graph.compute(
        [graph.add(sum, [size for _, size in read]), *tasks]
    )
    if computed[0] is None:
        raise InputError(
            "every row has a missing value" if n_read else "y_true and y_pred are empty"
        )
    warn_of_dropped(n_kept, n_read)
    wholes = []
    for track, whole, swept in zip(tracks, computed[::2], computed[1::2], strict=True):
        plan.check_complete(whole)
        wholes.append(Whole(track, whole, summaries_of(plan.of_track(track), whole, swept)))
    return results_of(plan, wholes)
