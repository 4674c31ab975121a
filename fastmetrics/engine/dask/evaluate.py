"""`evaluate` on Dask arrays and series, as one task graph.

Each partition becomes a small partial, merged in a tree, and for ranking metrics a sorted run,
which stays on the workers. Runs are cut by score and exchanged, so that each task sweeps one range.
Tasks are pure, so Dask can repeat those of a lost worker.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial as bound
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.records import Array, Scored
from fastmetrics.engine.dask.graph import Graph, Node
from fastmetrics.engine.dask.partitions import is_dask, partitions_of
from fastmetrics.engine.in_memory import results_of
from fastmetrics.engine.merging import partial_of_batch
from fastmetrics.engine.plan import Partial, Plan, plan_for
from fastmetrics.engine.sorted_runs import Slot, detach, finish_detached, group_numbers, renumbered
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.groups import key_columns
from fastmetrics.inputs.labels import as_label_vector
from fastmetrics.inputs.record import models_of
from fastmetrics.results.results import Results
from fastmetrics.statistics import ranges
from fastmetrics.statistics.tally import Tally, class_weights, sweep_with

FAN = 16  # the most parts that a task splits or joins, which keeps the graph at P log P tasks

Runs = dict[Slot, list[Scored]]
PerSlot = dict[Slot, Any]


def holds_dask(y_true: Any, y_pred: Any, sample_weight: Any, by: Any) -> bool:
    columns = [y_true, y_pred, sample_weight, by]
    for several in (y_pred, by):
        if isinstance(several, Mapping):
            columns += several.values()
        elif isinstance(several, list | tuple):
            columns += several[:8]
    return any(map(is_dask, columns))


def _tree(combine: Callable[[list[Node]], Node], items: list[Node]) -> Node:
    while len(items) > 1:
        items = [combine(items[k : k + FAN]) for k in range(0, len(items), FAN)]
    return items[0]


class _Columns(NamedTuple):
    """Where one model's inputs stand in a partition's tuple."""

    name: str
    prediction: int
    weight: int | None
    keys: range


def _reduce_partition(plan: Plan, at: _Columns, number: int, columns: Any) -> tuple[Any, Any, Any]:
    w = None if at.weight is None else columns[at.weight]
    by = [key for k in at.keys for key in key_columns(columns[k])] or None
    try:
        partial = partial_of_batch(plan, columns[0], columns[at.prediction], w, by, at.name)
    except ValueError as error:
        raise ValueError(f"in partition {number}: {error}") from None
    if partial is None:
        return None, {}, (None, {})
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


def _exchanged(graph: Graph, holders: list[Node], cuts: Node, first: int) -> list[Node]:
    """From holders of any rows within their ranges, to one holder per range, from range `first`."""
    if len(holders) == 1:
        return holders
    edges = _even_edges(first, first + len(holders), min(FAN, len(holders)))
    parts = [graph.parts(graph.add(_split, x, cuts, edges), len(edges) - 1) for x in holders]
    exchanged = []
    for k, (start, stop) in enumerate(pairwise(edges)):
        senders = pairwise(_even_edges(0, len(parts), stop - start))
        receivers = [graph.add(_join, [part[k] for part in parts[a:b]]) for a, b in senders]
        exchanged += _exchanged(graph, receivers, cuts, start)
    return exchanged


def _weigh(runs: Runs, whole: Partial) -> PerSlot:
    return {slot: class_weights(pieces, whole.n_groups) for slot, pieces in runs.items()}


def _add(first: PerSlot, second: PerSlot) -> PerSlot:
    return {slot: first.get(slot, 0.0) + weights for slot, weights in second.items()}


def _sweep(plan: Plan, whole: Partial, runs: Runs, above: PerSlot, totals: PerSlot) -> PerSlot:
    swept = {}
    for slot, pieces in runs.items():
        before = above.get(slot, np.zeros(totals[slot].shape))
        swept[slot] = sweep_with(pieces, plan.tallies(whole)[slot[0]].terms, before, totals[slot])
    return swept


def _add_up(plan: Plan, whole: Partial, parts: list[PerSlot]) -> PerSlot:
    return {
        slot: reduce(
            bound(ranges.added_up, plan.tallies(whole)[slot[0]].terms), (x[slot] for x in parts)
        )
        for slot in parts[0]
    }


def _tasks_of_model(graph: Graph, plan: Plan, at: _Columns) -> list[Node]:
    """Its merged partial, and what the sweep gave for its tallies."""
    reduced = (graph.add(_reduce_partition, plan, at, k, x) for k, x in enumerate(graph.partitions))
    partials, samples, held = map(list, zip(*(graph.parts(x, 3) for x in reduced), strict=True))
    whole = _tree(bound(graph.add, _merge, plan), partials)
    recipes = [x for m in plan.metrics.values() for x in (m.vector, m.matrix, m.table) if x]
    if not any(isinstance(s, Tally) for recipe in recipes for s in recipe.statistics):
        return [whole, graph.add(dict)]
    holders = [graph.add(_numbered, x, whole) for x in held]
    by_range = _exchanged(graph, holders, graph.add(_cuts, samples), 0)
    above = [graph.add(dict)]
    for runs in by_range:
        above.append(graph.add(_add, above[-1], graph.add(_weigh, runs, whole)))
    swept = [graph.add(_sweep, plan, whole, x, above[k], above[-1]) for k, x in enumerate(by_range)]
    return [whole, _tree(bound(graph.add, _add_up, plan, whole), swept)]


def _classes(columns: Any) -> Array:
    return as_label_vector(columns[0], "y_true").encoded().distinct


def _with_all_classes(
    plan: Plan, y_true: Any, predictions: Sequence[Any], partitions: list[Any]
) -> Plan:
    """A partition may lack a class, so the classes of a score matrix are found first."""
    has_matrix = any(getattr(x, "ndim", 1) == 2 and x.shape[1] > 1 for x in predictions)
    threshold, pos_label, labels, only_numbers, *_ = plan.choices
    if only_numbers or labels is not None or not has_matrix or getattr(y_true, "ndim", 1) > 1:
        return plan
    graph = Graph(partitions)
    found = [x for x in graph.compute([graph.add(_classes, x) for x in graph.partitions]) if len(x)]
    return (
        plan_for(plan.metrics, threshold, pos_label, union(found, "y_true")[0]) if found else plan
    )


def evaluate_on_dask(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, by: Any) -> Results:
    models, predictions = models_of(y_pred)
    keys = [] if by is None else [by] if is_dask(by) else key_columns(by)
    columns = {"y_true": y_true, **predictions}
    weight = None if sample_weight is None else len(columns)
    if sample_weight is not None:
        columns["sample_weight"] = sample_weight
    partitions = partitions_of([*columns, *["by"] * len(keys)], [*columns.values(), *keys])
    plan = _with_all_classes(plan, y_true, list(predictions.values()), partitions)
    key_places = range(len(columns), len(columns) + len(keys))
    graph = Graph(partitions)
    places = (_Columns(name, 1 + k, weight, key_places) for k, name in enumerate(predictions))
    computed = graph.compute([node for at in places for node in _tasks_of_model(graph, plan, at)])
    if computed[0] is None:
        raise ValueError("y_true and y_pred are empty")
    pairs = zip(computed[::2], computed[1::2], strict=True)
    return results_of(plan, computed[0], [finish_detached(plan, *x) for x in pairs], models)
