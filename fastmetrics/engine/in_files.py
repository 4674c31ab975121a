"""Running a plan on files, a batch at a time, within a memory limit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.loading import Request
from fastmetrics.engine.partials import ByUnit
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.queries import per_query
from fastmetrics.engine.spilling import Spiller
from fastmetrics.engine.whole_queries import in_whole_queries
from fastmetrics.inputs.arrays import Several
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.results import Results

if TYPE_CHECKING:
    from fastmetrics.files.reader import Batch
    from fastmetrics.files.scan import Scan


def _with_row_per_query(
    plan: Plan, batches: Iterator[Inputs], scan: Scan
) -> Iterator[tuple[None, Inputs]]:
    """These rows no longer stand for any one batch of the files."""
    for inputs in in_whole_queries(batches, scan.reader.memory_limit, scan.reader.temp_dir):
        with inputs.explaining():
            _, scored = per_query(plan, inputs)
        yield None, scored


def _evaluate_batches(plan: Plan, scan: Scan, batches: Iterator[Batch]) -> Results:
    batches = chain(iter([next(batches)]), batches)  # the first shows whether labels are words
    plan, reader = plan.with_options(**scan.class_options()), scan.reader
    classes: frozenset[Any] = frozenset()
    spillers: dict[Any, Spiller] = {}
    batches = scan.numbered(batches, lambda: max(x.n_groups for x in spillers.values()))
    pairs: Iterator[tuple[Batch | None, Inputs]]
    pairs = ((batch, scan.inputs(batch, is_batch=True)) for batch in batches)
    if scan.names.query is not None:
        pairs = _with_row_per_query(plan, (inputs for _, inputs in pairs), scan)
        plan = plan.with_options(query=True)
    tracks = plan.tracks(scan.names)
    share = reader.memory_limit // len(tracks)
    with ExitStack() as stack:
        for track in tracks:
            spiller = Spiller(plan.of_track(track), share, reader.temp_dir)
            spillers[track] = stack.enter_context(spiller)
        for batch, inputs in pairs:
            for track, spiller in spillers.items():
                with scan.explaining(batch, classes):
                    spiller.add(partial := plan.of_track(track).partial(inputs, tracks[track]))
                classes |= partial.shape.binary_classes
        with scan.explaining(None):
            return _results(plan, scan, (Whole(k, *x.finish()) for k, x in spillers.items()))


def _results(plan: Plan, scan: Scan, wholes: Iterator[Whole]) -> Results:
    """Groups get their names before they are finished, for any warning, and their order after."""
    first = next(wholes)
    wholes, groups = chain([first], wholes), scan.keys_as_written(first.partial.keys)
    if groups is None:
        return results_of(plan, wholes)
    types = [kind._replace(categories=None) for kind in groups.keys.types]
    keys = Keys(groups.keys.take(groups.codes).arrays, types)
    named = (
        x if isinstance(x.track, ByUnit) else x._replace(partial=x.partial._replace(keys=keys))
        for x in wholes
    )
    order = np.empty(groups.size, np.intp)
    order[groups.codes] = np.arange(groups.size)
    return results_of(plan, named).regrouped(groups.keys, order)


def evaluate_in_files(request: Request) -> Results:
    plan, names, drop_missing, files, _ = request
    assert files is not None
    plan.refuse_without_rows("files are read a batch at a time", "read the columns into a frame")
    with files.opened(names, plan.choices, drop_missing, plan.options.every) as scan:
        return scan.read(lambda batches: _evaluate_batches(plan, scan, batches))


class Glance(NamedTuple):
    """The first rows of some files. If they are all, later calls can take them as their `data`."""

    inputs: Inputs
    is_whole: bool
    frame: dict[str, Any]
    models: dict[Any, list[str]]  # with patterns spelled out, in the order of the classes
    options: dict[str, Any]  # those that then change


@contextmanager
def glanced(request: Request, is_whole: bool) -> Iterator[Glance]:
    """All the rows or, unless `is_whole`, as many as fit in a quarter of the memory limit."""
    plan, names, drop_missing, files, _ = request
    assert files is not None
    with files.opened(names, plan.choices, drop_missing, plan.options.every) as scan:
        batch, is_whole = scan.head(float("inf") if is_whole else scan.reader.memory_limit / 4)
        inputs = scan.inputs(batch)
        models = {
            model: list(x) if isinstance(x, Several) else [scan.names.models[model]]
            for model, x in inputs.models.items()
        }
        options = scan.class_options() | {"drop_missing": False}
        with scan.explaining(batch):
            yield Glance(inputs, is_whole, scan.frame(batch), models, options)
