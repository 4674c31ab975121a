"""The measures and comparisons as rows of text, with a verdict on each difference."""

from __future__ import annotations

import math
from typing import NamedTuple

from fastmetrics.inference.intervals import SUSPECT_SHARE
from fastmetrics.inference.means import WILSON
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.measures import Measure
from fastmetrics.reporting.wording import UNDEFINED, decimal, listing, percent, places_for
from fastmetrics.results.results import Estimate

BETTER, WORSE, NOISE, UNKNOWN = "better", "worse", "within noise", "cannot tell"


class Cell(NamedTuple):
    value: str
    span: str = ""
    note: str = ""


class Row(NamedTuple):
    title: str
    meaning: str
    method: str
    cells: list[Cell]


def _places(estimate: Estimate, scale: float, usual: int) -> int:
    """The usual decimals, or enough that the ends of a narrow interval differ."""
    width = scale * (estimate.high - estimate.low)
    return max(usual, min(places_for(width, 1), usual + 5))


def cell_of(estimate: Estimate, as_percent: bool, size: float | None = None) -> Cell:
    """`size` is that of the numbers beside it, so that they all get the same decimals."""
    if math.isnan(estimate.value):
        return Cell(UNDEFINED)
    numbers = estimate.value, estimate.low, estimate.high
    if as_percent:
        value, low, high = (percent(x, _places(estimate, 100, 1)) for x in numbers)
    else:
        places = _places(estimate, 1, places_for(estimate.value if size is None else size))
        value, low, high = (decimal(x, places) for x in numbers)
    return Cell(value, "no range" if math.isnan(estimate.low) else f"{low} to {high}")


def _size(measure: Measure) -> float:
    return max((abs(x.value) for x in measure.values if math.isfinite(x.value)), default=0.0)


def _is_shaky(estimate: Estimate) -> bool:
    samples = estimate.samples
    return samples is not None and estimate.n_undefined > SUSPECT_SHARE * len(samples)


def _is_undefined(found: Findings, measure: Measure, model: int) -> bool:
    """Wholly so. An average over classes may be undefined only in part."""
    return measure.undefined[model] and found.cases.task.name != "multiclass"


def measure_rows(found: Findings) -> list[Row]:
    rows = []
    for measure in found.measures:
        cells = []
        for k, estimate in enumerate(measure.values):
            cell = cell_of(estimate, measure.method == WILSON, _size(measure))
            if cell.value == UNDEFINED or _is_undefined(found, measure, k):
                cell = Cell(UNDEFINED, note=measure.metric.undefined_when)
            elif measure.undefined[k]:
                cell = cell._replace(note=f"rough, as {measure.metric.undefined_when}")
            elif _is_shaky(estimate):
                cell = cell._replace(note="rough: too few cases of a class")
            elif estimate.low == estimate.high:
                cell = Cell(cell.value, "no range", "these cases show no variation")
            cells.append(cell)
        rows.append(Row(*described(measure.name, measure.metric), measure.method, cells))
    return rows


def verdict(found: Findings, measure: Measure, model: int) -> str:
    """On a later model against the first."""
    gap = measure.differences[model - 1]
    undefined = any(_is_undefined(found, measure, k) for k in (0, model))
    if undefined or found.is_thin or math.isnan(gap.low) or _is_shaky(gap):
        return UNKNOWN
    noise = 1e-12 * _size(measure)  # rounding alone can part two equal models
    if gap.low <= noise and gap.high >= -noise:
        return NOISE
    return BETTER if (gap.low > 0) == measure.metric.greater_is_better else WORSE


def _difference(found: Findings, measure: Measure, model: int) -> Cell:
    gap, judged = measure.differences[model - 1], verdict(found, measure, model)
    if math.isnan(gap.value) or any(_is_undefined(found, measure, k) for k in (0, model)):
        return Cell(UNDEFINED, note=judged)
    scale, unit = (100, " points") if measure.method == WILSON else (1, "")
    places = _places(gap, scale, 1 if unit else places_for(_size(measure)))
    value, low, high = (
        "+" * (x > 0) + decimal(scale * x * (abs(x) > 1e-12 * _size(measure)), places, math.inf)
        for x in (gap.value, gap.low, gap.high)
    )
    return Cell(value + unit, "no range" if math.isnan(gap.low) else f"{low} to {high}", judged)


def comparison_rows(found: Findings) -> list[Row]:
    later = range(1, len(found.names))
    return [
        Row(
            described(x.name, x.metric)[0],
            "",
            x.paired_method,
            [_difference(found, x, model) for model in later],
        )
        for x in found.measures
        if later
    ]


def comparison_sentences(found: Findings) -> list[str]:
    first, *later = (f"“{name}”" for name in found.names)
    sentences, total = [], len(found.measures)
    for model, name in enumerate(later, 1):
        verdicts = [verdict(found, measure, model) for measure in found.measures]
        counts = {x: verdicts.count(x) for x in (BETTER, WORSE, NOISE, UNKNOWN) if x in verdicts}
        if counts.keys() == {UNKNOWN}:
            sentences.append(f"There is too little here to tell {name} from {first}.")
        elif not counts.keys() & {BETTER, WORSE}:
            sentences.append(
                f"No difference between {name} and {first} is clear: any gap is within noise, "
                "and could be luck."
            )
        else:
            words = {NOISE: "within noise", UNKNOWN: "impossible to judge"}
            parts = [f"{words.get(x, f'clearly {x}')} on {count}" for x, count in counts.items()]
            parts[0] += f" of the {total} measures"
            if len(counts) == 1:
                parts = [f"clearly {verdicts[0]} on every measure here"]
            sentences.append(f"Compared with {first}, {name} is {listing(parts)}.")
    return sentences
