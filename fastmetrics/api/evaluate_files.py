"""`evaluate_files`: exact metrics on files of any size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fastmetrics.api.evaluate import evaluate
from fastmetrics.definitions.registry import Metrics
from fastmetrics.docstrings import documented_with
from fastmetrics.engine.plan import plan_for
from fastmetrics.files.description import READING_OPTIONS, Files
from fastmetrics.inference.chooser import refuse_needing_rows
from fastmetrics.results.results import Results
from fastmetrics.spellings import public
from fastmetrics.typing import Label, Path, Paths, Seed, Span, Threshold


@public
@documented_with(READING_OPTIONS)
def evaluate_files(
    paths: Paths,
    *,
    truth: str,
    pred: str | Sequence[str | Sequence[str]] | Mapping[Label, str | Sequence[str]],
    metrics: Metrics,
    sample_weight: str | None = None,
    by: str | Sequence[str] | None = None,
    ci: bool = False,
    confidence_level: float = 0.95,
    cluster: str | Sequence[str] | None = None,
    rng: Seed = None,
    query: str | Sequence[str] | None = None,
    time: str | None = None,
    every: Span | None = None,
    window: Span | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    truth_file: Paths | None = None,
    on: str | Sequence[str] | None = None,
    memory_limit: int | str = "1GB",
    temp_dir: Path | None = None,
    drop_missing: bool = False,
    text_labels: bool = False,
    decimal: str | None = None,
    encoding: str = "utf-8",
    time_zone: str | None = None,
    progress: bool | None = None,
) -> Results:
    """What `evaluate` gives on all the rows of some Parquet, Arrow, CSV or JSON Lines files.

    Returns `Results`. The files may be larger than memory, and the answer stays exact. Arguments
    such as `sample_weight` and `by` name columns.

    - `truth`: The column of true values or classes.
    - `pred`: One model's column, or several models' in a list or dict. A model with a score per
      class is a column of lists, a pattern such as "p_*", or a list of its own, as in
      {"net": ["a", "b"]}.
    - `metrics`: As in `evaluate`, except that plain functions of (y, p) are refused.
    - `ci`: Give each value as an `Estimate` with an interval. A metric whose interval needs all the
      rows at once, such as average precision, is refused.
    - `labels`: The class of each score, in their order, where the columns' names do not tell.
    """
    files = Files(
        paths,
        truth_file=truth_file,
        on=on,
        encoding=encoding,
        decimal=decimal,
        text_labels=text_labels,
        time_zone=time_zone,
        memory_limit=memory_limit,
        temp_dir=temp_dir,
        progress=progress,
    )
    if ci and query is None:  # `evaluate` would read all the rows into memory for those
        refuse_needing_rows(plan_for(metrics))
    return evaluate(
        truth,
        pred,
        metrics,
        data=files,
        sample_weight=sample_weight,
        by=by,
        ci=ci,
        confidence_level=confidence_level,
        cluster=cluster,
        rng=rng,
        query=query,
        time=time,
        every=every,
        window=window,
        threshold=threshold,
        pos_label=pos_label,
        labels=labels,
        drop_missing=drop_missing,
    )
