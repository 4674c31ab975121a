"""Running a plan on files, a batch at a time, within a memory limit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.loading import Request
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.spilling import Spiller
from fastmetrics.results.results import Results

if TYPE_CHECKING:
    from fastmetrics.files.reader import Batch
    from fastmetrics.files.scan import Scan


def _evaluate_batches(plan: Plan, scan: Scan, batches: Iterator[Batch]) -> Results:
    batches = chain(iter([next(batches)]), batches)  # the first shows whether labels are words
    plan, reader, models = plan.with_options(**scan.class_options()), scan.reader, scan.names.models
    share = reader.memory_limit // len(models)
    classes: frozenset[Any] = frozenset()
    with ExitStack() as stack:
        spillers = {x: stack.enter_context(Spiller(plan, share, reader.temp_dir)) for x in models}
        for batch in batches:
            inputs = scan.inputs(batch, is_batch=True)
            for model, spiller in spillers.items():
                with scan.explaining(batch, classes):
                    spiller.add(partial := plan.partial(inputs, model))
                classes |= partial.shape.binary_classes
        with scan.explaining(None):
            return results_of(plan, (Whole(k, *x.finish()) for k, x in spillers.items()))


def evaluate_in_files(request: Request) -> Results:
    plan, names, drop_missing, files = request
    assert files is not None
    plan.refuse_without_rows("files are read a batch at a time", "read the columns into a frame")
    with files.opened(names, plan.choices, drop_missing) as scan:
        return scan.read(lambda batches: _evaluate_batches(plan, scan, batches))
