"""Count metrics and costs at every threshold, from one sweep."""

from __future__ import annotations

from collections.abc import Sized

from fastmetrics.decisions.thresholds.criteria import criterion_of
from fastmetrics.decisions.thresholds.sweeping import sweep_of
from fastmetrics.definitions.registry import Metrics, named
from fastmetrics.errors import InputError
from fastmetrics.inference.scores import loaded_scores
from fastmetrics.results import tables
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, Label


class ThresholdTable(tables.Table):
    """Its thresholds print with all their digits."""

    exact_columns = ("threshold",)


@public
def threshold_table(
    y_true: Column,
    y_score: Column,
    metrics: Metrics = ("precision", "recall", "fpr", "f1"),
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    pos_label: Label = None,
    drop_missing: bool = False,
) -> tables.Table:
    """Counts, count metrics and `Costs` of flagging `y_score >= threshold`, per distinct score.

    Returns a `Table` of `threshold`, `tp`, `fp`, `fn`, `tn` and each metric. Rows descend from a
    threshold of infinity, which flags nothing. Some ratios are always 0/0 in the first or last
    row, such as precision with nothing flagged. They are 0 or NaN there, with no warning.

    - `metrics`: Count metrics and `Costs`, if any; in a dict, by column name.

    >>> fm.threshold_table([0, 1, 1], [0.5, 0.2, 0.9], ["recall"])
    threshold  tp  fp  fn  tn  recall
          inf   0   0   2   1       0
          0.9   1   0   1   1     0.5
          0.5   1   1   1   0     0.5
          0.2   2   1   0   0       1
    """
    records = {} if isinstance(metrics, Sized) and not len(metrics) else named(metrics)
    reading = {"data": data, "pos_label": pos_label, "drop_missing": drop_missing}
    with loaded_scores(
        y_true, y_score, records.values(), sample_weight=sample_weight, **reading
    ) as scores:
        criteria = [criterion_of(name, metric, scores.rows) for name, metric in records.items()]
        sweep = sweep_of(scores.rows, list(dict.fromkeys([None, *(x.ledger for x in criteria)])))
    tp, fp, positives, negatives, _ = sweep.sums[None]
    columns: dict[str, tables.Column] = {
        "threshold": sweep.thresholds,
        "tp": tp,
        "fp": fp,
        "fn": positives - tp,
        "tn": negatives - fp,
    }
    for criterion in criteria:
        if criterion.name in columns and criterion.metric.name != criterion.name:
            raise InputError(
                f"the table has its own column {criterion.name!r}", "give the metric another name"
            )
        columns[criterion.name] = sweep.values(criterion).value
    return ThresholdTable(columns)
