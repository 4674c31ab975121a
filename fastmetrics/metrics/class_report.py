"""`classification_report`: per-class scores as text or as a dict."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fastmetrics.errors import warn
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_array
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.metrics.counting import chosen, counts_of, rows_of, sample_counts
from fastmetrics.metrics.parameters import Entries, ZeroDivision, of_labels
from fastmetrics.metrics.precision_recall import F1, PRECISION, RECALL, ZeroDivisionRule, support_of

_HEADINGS = ("precision", "recall", "f1-score", "support")
_SCORES = (PRECISION, RECALL, F1)

Line = tuple[Any, ...]  # a name, then one value per heading


def _as_text(per_class: list[Line], summary: list[Line], digits: int) -> str:
    width = max(digits, *(len(line[0]) for line in per_class + summary))

    def spaced(name: str, *cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def rendered(name: str, *values: Any, is_summary: bool) -> str:
        cells = [f"{value:.{digits}f}" for value in values[:3]]
        if is_summary and name == "accuracy":
            cells[:2] = "", ""
        return spaced(name, *cells, values[3])

    return "\n".join(
        [
            spaced("", *_HEADINGS),
            "".join(rendered(*line, is_summary=False) for line in per_class),
            "".join(rendered(*line, is_summary=True) for line in summary),
        ]
    )


@of_labels
def classification_report(
    y_true: Entries,
    y_pred: Entries,
    *,
    labels: Entries | None = None,
    target_names: Iterable[str] | None = None,
    sample_weight: Entries | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Precision, recall, F1 and support for each class, with their averages.

    Returns a table as text or, with `output_dict`, a dict from each class and average to its
    "precision", "recall", "f1-score" and "support". Its "accuracy" is a float.

    - `target_names`: The name to show for each class.
    - `digits`: The decimal places in the text.
    - `output_dict`: Give a dict of unrounded values in place of text.

    >>> fm.classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]["recall"]
    0.5
    """
    digits, rule = options.whole("digits", digits, 0), ZeroDivisionRule(zero_division)
    rows = rows_of(y_true, y_pred, sample_weight)
    found = counts_of(rows)
    counts = chosen(found, labels, rows)
    classes = counts.classes if labels is None else as_array(labels, "labels")
    names = [str(name) for name in (classes if target_names is None else target_names)]
    if len(names) != len(counts.classes):
        mismatch = f"target_names has {len(names)} names for {len(counts.classes)} classes"
        if labels is None:
            raise ValueError(f"{mismatch}; say which classes they name with labels=")
        warn(mismatch)

    support = support_of(counts, rows)
    columns = [rule.averaged(score, counts, None).tolist() for score in _SCORES]
    per_class = list(zip(names, *columns, support.tolist(), strict=False))
    averages = {
        f"{average} avg": [rule.averaged(score, counts, average) for score in _SCORES]
        for average in ("micro", "macro", "weighted")
    }
    if rows.y.ndim > 1:
        blocks = sample_counts(rows, labels)
        averages["samples avg"] = [rule.over_samples(score, blocks, rows.w) for score in _SCORES]
    elif labels is None or positions_in(counts.classes, found.classes, "labels").min() >= 0:
        averages = {"accuracy": averages.pop("micro avg"), **averages}
    summary = [(name, *values, support.sum().item()) for name, values in averages.items()]
    rule.warn()

    if not options.flag("output_dict", output_dict):
        return _as_text(per_class, summary, digits)
    report: dict[str, Any] = {
        name: dict(zip(_HEADINGS, map(float, values), strict=True))
        for name, *values in per_class + summary
    }
    if "accuracy" in averages:
        report["accuracy"] = averages["accuracy"][0]
    return report
