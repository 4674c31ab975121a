"""`evaluate_files`: exact metrics on files of any size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.definitions.metric import Filled
from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.in_memory import results_of
from fastmetrics.engine.merging import partial_of_batch
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.errors import invalid_parameter, require
from fastmetrics.inputs import options
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.record import models_of
from fastmetrics.results.results import Results

if TYPE_CHECKING:
    from fastmetrics.files.predictions import Predictions
    from fastmetrics.files.reader import Batch


def bytes_in(memory_limit: Any) -> int:
    """From a number of bytes, or text such as "500MB" or "2 GiB"."""
    size = memory_limit
    if isinstance(size, str):
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", size.strip().lower())
        power = " kmgt".index(match[2] or " ") if match else 0
        size = match and float(match[1]) * (1024 if match[3] else 1000) ** power
    if not isinstance(size, int | float | np.integer) or not 1 <= size < np.inf or size is True:
        raise invalid_parameter("memory_limit", memory_limit, "a size such as 500MB or 2GB")
    return int(size)


def check_folder(temp_dir: Any) -> None:
    if temp_dir is not None and not os.path.isdir(temp_dir):
        raise invalid_parameter("temp_dir", str(temp_dir), "a folder that exists")


def evaluate_batches(plan: Plan, predictions: Predictions, batches: Iterable[Batch]) -> Results:
    from fastmetrics.engine.spilling import Spiller

    reader, truth = predictions.reader, predictions.truth
    share = reader.memory_limit // len(predictions.models)
    classes: frozenset[Any] = frozenset()
    with ExitStack() as stack:
        spillers = [
            stack.enter_context(Spiller(plan, share, reader.temp_dir)) for _ in predictions.models
        ]
        for batch in batches:
            models, y_preds = models_of(predictions.y_pred(batch))
            w, by = predictions.sample_weight(batch), predictions.by(batch)
            for spiller, (name, y_pred) in zip(spillers, y_preds.items(), strict=True):
                with predictions.explaining(batch, classes):
                    partial = partial_of_batch(plan, batch.values[truth], y_pred, w, by, name)
                    assert partial is not None
                    spiller.add(partial)
                classes |= partial.shape.binary_classes
        with predictions.explaining(None):
            wholes, outcomes = zip(*(spiller.finish() for spiller in spillers), strict=True)
    whole = wholes[0]
    if whole.keys is not None and any(column.is_untyped for column in predictions.keys):
        # Keys that prove to be integers sort anew: 10 after 9.
        typed = [x.typed(keys) for x, keys in zip(predictions.keys, whole.keys, strict=True)]
        groups = as_groups(dict(enumerate(typed)), whole.n_groups)
        order = np.argsort(groups.codes)
        whole = whole._replace(keys=groups.keys, n_rows=whole.n_rows[order])
        outcomes = tuple(
            {name: Filled(x.value[order], x.undefined) for name, x in outcome.items()}
            for outcome in outcomes
        )
    return results_of(plan, whole, outcomes, models)


def evaluate_files(
    paths: Any,
    *,
    truth: str,
    pred: Any,
    metrics: Metrics,
    sample_weight: str | None = None,
    by: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    labels: Any = None,
    memory_limit: int | str = "1GB",
    temp_dir: Any = None,
    drop_missing: bool = False,
    text_labels: bool = False,
    decimal: str | None = None,
    encoding: str = "utf-8",
    progress: bool | None = None,
) -> Results:
    """What `evaluate` gives on all the rows of some Parquet, Arrow, CSV or TSV files.

    `paths` is a file, a folder, a pattern or a list of them. `truth`, `sample_weight` and `by` name
    columns. `pred` names one model's column, or several models' in a list or dict. A model with a
    column per class is a pattern such as "p_*" or a list of its own, as in {"net": ["a", "b"]};
    their names tell their classes, or else `labels` does, in the same order.

    Scores that outgrow `memory_limit` are sorted through `temp_dir`, and the answer stays exact. A
    missing value is an error unless `drop_missing` is set. For text files, `decimal` says whether
    1,234 is about one or over a thousand, and `text_labels` takes labels exactly as written.
    Other options are as in `evaluate`.
    """
    require("pyarrow", "evaluate_files")
    from fastmetrics.files.predictions import Predictions, models_in, name_in, names_in
    from fastmetrics.files.reader import Reader

    plan = plan_for(metrics, threshold, pos_label, labels)
    truth, models, keys = name_in("truth", truth), models_in(pred), names_in("by", by)
    weights = [] if sample_weight is None else [name_in("sample_weight", sample_weight)]
    check_folder(temp_dir)
    with Reader(
        paths,
        [truth, *chain(*models.values()), *weights, *keys],
        encoding=encoding,
        decimal=decimal,
        drop_missing=drop_missing,
        memory_limit=bytes_in(memory_limit),
        temp_dir=temp_dir,
        progress=progress,
    ) as reader:
        predictions = Predictions(
            reader,
            truth,
            models,
            choices=plan.choices,
            sample_weight=sample_weight,
            by=keys,
            labels=plan.choices.labels,
            text_labels=options.flag("text_labels", text_labels),
        )
        batches = predictions.batches()
        batches = chain([next(batches)], batches)  # the first shows whether labels are words
        plan = plan_for(
            plan.metrics, threshold, predictions.truth.label(pos_label), predictions.labels
        )
        return evaluate_batches(plan, predictions, batches)
