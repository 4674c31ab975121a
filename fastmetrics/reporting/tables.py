"""Estimates as cells of text, and the tables of measures and of differences."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.natures import Share, unchanged
from fastmetrics.inference.chooser import METHODS
from fastmetrics.inference.methods.base import UNDEFINED as NO_VALUE
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.wording import UNDEFINED, decimal, percent, places_for
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.results import Results

NO_RANGE = "no range"


class Cell(NamedTuple):
    """`tag` is a verdict, and `note` a reason."""

    value: str
    span: str = ""
    tag: str = ""
    note: str = ""


class Row(NamedTuple):
    title: str
    meaning: str
    cells: list[Cell]
    methods: tuple[str, ...] = ()


def is_share(metric: Metric) -> bool:
    nature = metric.vector and metric.vector.nature
    return isinstance(nature, Share) and nature.scale is unchanged


class Digits:
    """Writes one metric's numbers alike: shares in percent, and others to the same decimals."""

    def __init__(self, metric: Metric, values: Iterable[float]) -> None:
        self._size = max((abs(x) for x in values if math.isfinite(x)), default=0.0)
        self._is_share = is_share(metric)
        self._usual = 1 if self._is_share else places_for(self._size)

    def _places(self, width: float) -> int:
        """The usual decimals, or enough that the ends of a narrow interval differ."""
        needed = places_for(width * (100 if self._is_share else 1), 1)
        return max(self._usual, min(needed, self._usual + 5))

    def text(self, value: float) -> str:
        return (percent if self._is_share else decimal)(value, self._usual)

    def cell(self, value: float, low: float, high: float) -> Cell:
        if math.isnan(value):
            return Cell(UNDEFINED)
        write, places = percent if self._is_share else decimal, self._places(high - low)
        if not low < high:
            return Cell(write(value, places), NO_RANGE)
        # An upper end may round up to a perfect score, although a value may not.
        top = 1.0 if 0 < 1 - high < 10.0 ** -(places + 2 * self._is_share) / 2 else high
        return Cell(write(value, places), f"{write(low, places)} to {write(top, places)}")

    def gap(self, value: float, low: float, high: float, plus: str = "+") -> Cell:
        """A difference. One between shares is in percentage points."""
        if math.isnan(value):
            return Cell(UNDEFINED)
        scale, places = 100 if self._is_share else 1, self._places(high - low)
        # Rounding alone can part two equal models.
        numbers = (x * (abs(x) > 1e-12 * self._size) for x in (value, low, high))
        text, start, end = (plus * (x > 0) + decimal(scale * x, places, math.inf) for x in numbers)
        text += " points" * self._is_share
        return Cell(text, NO_RANGE if math.isnan(low) else f"{start} to {end}")


def estimates_of(results: Results, name: str) -> list[Estimate]:
    """One for each model."""
    return results.estimates(name).tolist()


def digits_of(found: Findings, name: str) -> Digits:
    return Digits(found.metrics[name], found.values.estimates(name).value.ravel().tolist())


def _methods(estimates: Iterable[Estimate]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(x.method for x in estimates if x.method and x.low < x.high))


def _measure(estimate: Estimate, metric: Metric, digits: Digits) -> Cell:
    cell = digits.cell(estimate.value, estimate.low, estimate.high)
    if cell.value == UNDEFINED or estimate.method == NO_VALUE:
        return Cell(UNDEFINED, note=f"as {metric.undefined_when}")
    return (
        cell._replace(note=METHODS.get(estimate.method, "")) if math.isnan(estimate.low) else cell
    )


def measure_rows(found: Findings) -> list[Row]:
    rows = []
    for name, metric in found.metrics.items():
        estimates, digits = estimates_of(found.values, name), digits_of(found, name)
        cells = [_measure(x, metric, digits) for x in estimates]
        title, _, meaning, direction = described(name, metric)
        rows.append(Row(title, f"{meaning} {direction}".strip(), cells, _methods(estimates)))
    return rows


def ranking_rows(found: Findings) -> list[Row]:
    """The models on the page, best first: each one's lead measure, and that less the best's."""
    if found.board is None:
        return []
    rows, digits = [], digits_of(found, found.lead)
    entry: dict[str, Any]
    for entry in (x for x in found.board if x["model"] in found.names):
        gap = found.board.differences[entry["model"]]
        behind = digits.gap(gap.value, gap.low, gap.high)
        if entry["model"] == found.best:
            behind = Cell("", tag="leads")
        elif math.isnan(gap.low):
            behind = behind._replace(tag="cannot tell")
        else:
            behind = behind._replace(tag="within noise" if entry["tied"] else "worse")
        value = digits.cell(entry["value"], entry["low"], entry["high"])
        rows.append(Row(found.names[entry["model"]], "", [value, behind], _methods([gap])))
    return rows


def difference_rows(found: Findings) -> list[Row]:
    """Each later model minus the first, in the other measures. They get no verdict: among so
    many, some would look clear by chance."""
    if found.differences is None:
        return []
    rows = []
    for name in found.differences:
        gaps, digits = estimates_of(found.differences, name), digits_of(found, name)
        cells = [digits.gap(x.value, x.low, x.high) for x in gaps]
        title, _, _, direction = described(name, found.metrics[name])
        rows.append(Row(title, direction, cells, _methods(gaps)))
    return rows
