"""`evaluate_files`: exact metrics on files of any size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fastmetrics.api.evaluate import evaluate
from fastmetrics.definitions.registry import Metrics
from fastmetrics.files.description import Files
from fastmetrics.results.results import Results
from fastmetrics.typing import Label, Path, Paths, Span, Threshold


def evaluate_files(
    paths: Paths,
    *,
    truth: str,
    pred: str | Sequence[str | Sequence[str]] | Mapping[Label, str | Sequence[str]],
    metrics: Metrics,
    sample_weight: str | None = None,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    every: Span | None = None,
    window: Span | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    memory_limit: int | str = "1GB",
    temp_dir: Path | None = None,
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
    files = Files(paths, encoding, decimal, text_labels, memory_limit, temp_dir, progress)
    return evaluate(
        truth,
        pred,
        metrics,
        data=files,
        sample_weight=sample_weight,
        by=by,
        time=time,
        every=every,
        window=window,
        threshold=threshold,
        pos_label=pos_label,
        labels=labels,
        drop_missing=drop_missing,
    )
