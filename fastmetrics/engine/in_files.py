"""Running a plan on files, a batch at a time, within a memory limit."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.loading import Request
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.spilling import Spiller
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.results.results import Results

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions
    from fastmetrics.files.reader import Batch


def _with_typed_keys(results: Results, predictions: Predictions) -> Results:
    """Only all the rows can show that keys in text are integers. They sort anew: 10 after 9."""
    keys = results.group_keys
    if keys is None or not any(column.is_untyped for column in predictions.keys):
        return results
    typed = [x.typed(values) for x, values in zip(predictions.keys, keys, strict=False)]
    typed += keys.arrays[len(typed) :]
    order = as_groups(typed, keys.n_groups).codes.argsort()
    return results.regrouped(Keys(typed, keys.types).take(order), order)


def evaluate_batches(plan: Plan, predictions: Predictions, batches: Iterable[Batch]) -> Results:
    reader = predictions.reader
    share = reader.memory_limit // len(predictions.models)
    classes: frozenset[Any] = frozenset()
    with ExitStack() as stack:
        spillers = {
            model: stack.enter_context(Spiller(plan, share, reader.temp_dir))
            for model in predictions.models
        }
        for batch in batches:
            inputs = replace(predictions.inputs(batch, is_whole=False), is_batch=True)
            for model, spiller in spillers.items():
                with predictions.explaining(batch, classes):
                    spiller.add(partial := plan.partial(inputs, model))
                classes |= partial.shape.binary_classes
        with predictions.explaining(None):
            results = results_of(plan, (Whole(k, *x.finish()) for k, x in spillers.items()))
    return _with_typed_keys(results, predictions)


def evaluate_in_files(request: Request) -> Results:
    plan, names, drop_missing, files = request
    assert files is not None
    plan.refuse_without_rows("files are read a batch at a time", "read the columns into a frame")
    with files.opened(names, plan.choices, drop_missing) as predictions:
        batches = predictions.batches()
        batches = chain([next(batches)], batches)  # the first shows whether labels are words
        plan = plan.with_options(**predictions.typed(plan.choices))
        return evaluate_batches(plan, predictions, batches)
