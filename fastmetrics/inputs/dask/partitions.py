"""A record with Dask columns as one record per partition. Rows match by position."""

from __future__ import annotations

from functools import wraps
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.docstrings import Call
from fastmetrics.inputs.arrays import is_dask, n_rows_of
from fastmetrics.inputs.dask.graph import Graph, Node
from fastmetrics.inputs.dask.shuffles import UnpairedRowsError, is_frame, shuffles_in
from fastmetrics.inputs.joining import end_to_end
from fastmetrics.inputs.record import Inputs, Place
from fastmetrics.inputs.rows import unequal_lengths
from fastmetrics.inputs.subsets import take_rows


class _Bundle(NamedTuple):
    """Columns that are cut alike. Each piece gives a tuple with its part of every one."""

    places: list[Place]
    pieces: list[Node]
    lengths: list[int] | None = None
    shuffles: frozenset[str] = frozenset()
    has_sorted_index: bool = False


class _Box:
    """Carries a partition's columns through Dask's data frame machinery as one opaque value."""

    def __init__(self, columns: tuple[Any, ...]) -> None:
        self.columns = columns


def _boxed(*columns: Any) -> Any:
    import pandas

    return pandas.Series([_Box(columns)], dtype=object)


def _unboxed(series: Any) -> tuple[Any, ...]:
    return series.iloc[0].columns


def _alone(column: Any) -> tuple[Any]:
    return (column,)


def _of_frame(graph: Graph, columns: dict[Place, Any], is_only_frame: bool) -> _Bundle:
    import dask.dataframe as dd

    # As one expression, the columns of a frame are read once.
    boxes = dd.map_partitions(
        _boxed,
        *columns.values(),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    plain, lean = (x.lower_completely() for x in (boxes.expr, boxes.expr.simplify()))
    tasks, lean_tasks = plain.__dask_graph__(), lean.__dask_graph__()
    shuffles = shuffles_in(tasks)
    if not shuffles or (is_only_frame and len(shuffles_in(lean_tasks)) == len(shuffles)):
        plain, tasks = lean, lean_tasks  # it reads less, and repeats no shuffle
    pieces = [graph.add(_unboxed, x) for x in graph.include(tasks, plain.__dask_keys__())]
    is_sorted = all(x.known_divisions for x in columns.values())
    return _Bundle(list(columns), pieces, None, shuffles_in(tasks), is_sorted)


def _of_array(graph: Graph, place: Place, array: Any) -> _Bundle:
    from dask.core import flatten

    array = array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array
    tasks = dict(array.__dask_graph__())
    pieces = [graph.add(_alone, x) for x in graph.include(tasks, flatten(array.__dask_keys__()))]
    lengths = None if np.isnan(array.chunks[0]).any() else list(array.chunks[0])
    return _Bundle([place], pieces, lengths, shuffles_in(tasks))


def _bundles(graph: Graph, columns: dict[Place, Any]) -> list[_Bundle]:
    frames: list[dict[Place, Any]] = []
    for place, column in columns.items():
        if is_frame(column):
            alike = (x for x in frames if _are_cut_alike(column, *x.values()))
            if (frame := next(alike, None)) is None:
                frames.append(frame := {})
            frame[place] = column
    return [
        *(_of_frame(graph, frame, len(frames) == 1) for frame in frames),
        *(_of_array(graph, place, x) for place, x in columns.items() if not is_frame(x)),
    ]


def _are_cut_alike(first: Any, second: Any, *_: Any) -> bool:
    from dask.dataframe.dask_expr._expr import are_co_aligned

    # Dask takes a frame of one partition to be aligned with any other.
    is_shared = first.npartitions > 1 or {*_sources(first)} == {*_sources(second)}
    return (
        first.npartitions == second.npartitions
        and is_shared
        and are_co_aligned(first.expr, second.expr)
    )


def _sources(frame: Any) -> list[str]:
    return [x._name for x in frame.expr.walk() if not x.dependencies()]


def _with_known_order(name: str, columns: tuple[Any, ...]) -> tuple[Any, ...]:
    index = getattr(columns[0], "index", columns[0])
    if not (index.is_monotonic_increasing and index.is_unique):
        raise UnpairedRowsError(name)
    return columns


def _paired(graph: Graph, inputs: Inputs, bundles: list[_Bundle], local: Any) -> list[_Bundle]:
    """Shuffled rows pair with any others only if an index that never repeats fixes their order."""
    shuffled = [x for x in bundles if x.shuffles]
    if not shuffled:
        return bundles
    orders: set[frozenset[str]] = {x.shuffles for x in bundles} | {
        frozenset() for x in local if not _is_constant(x)
    }
    if len(orders) == 1:
        return bundles
    name = inputs.argument_of(shuffled[0].places[0])
    if not any(x.has_sorted_index for x in shuffled):
        raise UnpairedRowsError(name)
    return [
        x._replace(pieces=[graph.add(_with_known_order, name, piece) for piece in x.pieces])
        if x.shuffles and x.has_sorted_index
        else x
        for x in bundles
    ]


def _is_constant(column: Any) -> bool:
    values = np.asarray(column)
    return bool((values == values[:1]).all())


def _length(columns: tuple[Any, ...]) -> int:
    return n_rows_of(columns[0], "a partition")


def _joined(cuts: tuple[slice, ...], pieces: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(end_to_end(list(map(take_rows, x, cuts))) for x in zip(*pieces, strict=True))


def _recut(graph: Graph, pieces: list[Node], lengths: list[int], wanted: list[int]) -> list[Node]:
    if lengths == wanted:
        return pieces
    edges, recut = np.cumsum([0, *lengths]).tolist(), []
    for start, stop in pairwise(np.cumsum([0, *wanted]).tolist()):
        first = min(int(np.searchsorted(edges, start, "right")) - 1, len(pieces) - 1)
        last = max(int(np.searchsorted(edges, stop)), first + 1)
        cuts = tuple(slice(max(start - edge, 0), stop - edge) for edge in edges[first:last])
        recut.append(graph.add(_joined, cuts, pieces[first:last]))
    return recut


def _cut_alike(
    graph: Graph, inputs: Inputs, bundles: list[_Bundle], local: dict[Place, Any]
) -> list[_Bundle]:
    unknown = [graph.add(_length, x) for each in bundles if not each.lengths for x in each.pieces]
    counted = iter(graph.compute(unknown) if unknown else ())
    lengths = [x.lengths or [next(counted) for _ in x.pieces] for x in bundles]
    wanted = max(lengths, key=len)
    totals = {x.places[0]: sum(each) for x, each in zip(bundles, lengths, strict=True)}
    totals |= {place: n_rows_of(x, inputs.argument_of(place)) for place, x in local.items()}
    (first, n_rows), *others = totals.items()
    for place, total in others:
        if total != n_rows:
            raise unequal_lengths(
                inputs.argument_of(first), n_rows, inputs.argument_of(place), total
            )
    cuts = [slice(*span) for span in pairwise(np.cumsum([0, *wanted]).tolist())]
    parts = [graph.add(tuple, tuple(take_rows(x, cut) for x in local.values())) for cut in cuts]
    pairs = zip(bundles, lengths, strict=True)
    recut = [x._replace(pieces=_recut(graph, x.pieces, each, wanted)) for x, each in pairs]
    return [*recut, _Bundle(list(local), parts)]


def _filled(blank: Inputs, places: tuple[Place, ...], pieces: list[tuple[Any, ...]]) -> Inputs:
    columns = dict(zip(places, (x for piece in pieces for x in piece), strict=True))
    return blank.map(lambda place, _: columns[place])


def _aligned(graph: Graph, inputs: Inputs) -> list[_Bundle]:
    columns = inputs.columns()
    local = {place: x for place, x in columns.items() if not is_dask(x)}
    bundles = _bundles(graph, {place: x for place, x in columns.items() if place not in local})
    bundles = _paired(graph, inputs, bundles, local.values())
    return _cut_alike(graph, inputs, bundles, local) if local or len(bundles) > 1 else bundles


def partitioned(graph: Graph, inputs: Inputs) -> list[Node]:
    """For each partition, a task that gives its `Inputs`."""
    bundles = _aligned(graph, inputs)
    blank = inputs.map(lambda *_: True).changed(is_batch=True)
    places = tuple(place for bundle in bundles for place in bundle.places)
    each = zip(*(bundle.pieces for bundle in bundles), strict=True)
    return [graph.add(_filled, blank, places, list(pieces)) for pieces in each]


def collected(inputs: Inputs) -> Inputs:
    """All the rows in memory, from one run of the graph."""
    graph = Graph()
    parts = [x.columns() for x in graph.compute(partitioned(graph, inputs))]
    return inputs.map(
        lambda place, x: end_to_end([part[place] for part in parts]) if is_dask(x) else x
    )


def pairing_shuffled_rows(function: Call) -> Call:
    """For functions that read their arguments one by one, which a shuffled column refuses."""

    @wraps(function)
    def paired(*arguments: Any, **keywords: Any) -> Any:
        try:
            if not keywords and len(arguments) == 2:  # the commonest call, made the quickest way
                return function(arguments[0], arguments[1])
            return function(*arguments, **keywords)
        except UnpairedRowsError:
            given: dict[Any, Any] = dict(enumerate(arguments)) | keywords
        is_column = {0, 1, "sample_weight", *function.__code__.co_varnames[:2]}
        columns = {k: x for k, x in given.items() if k in is_column and x is not None}
        given |= collected(Inputs(None, columns, argument="")).models
        by_position = [given.pop(k) for k in range(len(arguments))]
        return function(*by_position, **given)

    return paired  # type: ignore[return-value]
