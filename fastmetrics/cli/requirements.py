"""`--require`: conditions on results that decide the exit status."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.cli.arguments import items
from fastmetrics.definitions.registry import named
from fastmetrics.errors import InputError
from fastmetrics.inference.methods.base import NO_INTERVAL
from fastmetrics.inputs.arrays import as_list
from fastmetrics.inputs.names import as_number
from fastmetrics.results.printing import cell_text, exact_text
from fastmetrics.results.results import Results

COST_ROWS = ("cost", "best_cost", "best_threshold")  # what --costs adds to the metrics
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_MOST_NAMED = 10


class Requirement(NamedTuple):
    text: str
    metric: str
    sign: str
    limit: float

    def holds(self, number: float) -> bool:
        """Rounding must not decide: 0.8 - 0.9 is not quite -0.1. NaN meets no requirement."""
        is_at_limit = abs(number - self.limit) <= 1e-12 * abs(self.limit)
        return _SIGNS[self.sign](self.limit if is_at_limit else number, self.limit)


def requirements_in(values: Iterable[str] | None) -> list[Requirement]:
    found = []
    for text in items(values):
        parts = re.fullmatch(r"([^<>]+?)\s*([<>]=?)\s*([-+.\d][^<>]*)", text)
        if parts is None or (limit := as_number(parts[3])) is None:
            raise InputError(
                f"cannot use {text!r} in --require",
                "write it like 'roc_auc>=0.9' or 'mae<=2.5', in quotes so that the shell leaves it",
            )
        metric = parts[1] if parts[1] in COST_ROWS else next(iter(named([parts[1]])))
        found.append(Requirement(text, metric, parts[2], limit))
    if values and not found:  # as from a variable that was never set
        raise InputError("--require is empty")
    return found


def metrics_in(requirements: Sequence[Requirement]) -> list[str]:
    return [x.metric for x in requirements if x.metric not in COST_ROWS]


def _shortfall(requirement: Requirement, row: Mapping[str, Any]) -> str | None:
    """What is wrong in a row of results, if anything is."""
    has_interval = row.get("method", "") not in ("", NO_INTERVAL)
    end = "low" if ">" in requirement.sign else "high"
    number = row[end] if has_interval else row["value"]
    if requirement.holds(number):
        return None
    if number != number:
        return (
            "it is undefined"
            if row["value"] != row["value"]
            else "it has too few rows for an interval"
        )
    shown = cell_text(number)
    shown = exact_text(number) if requirement.holds(float(shown)) else shown
    return f"its interval reaches {shown}" if has_interval else f"it is {shown}"


def failures(requirements: Sequence[Requirement], results: Results) -> list[str]:
    """A sentence for each requirement and row of results that fails it."""
    said: list[str] = []
    columns: Mapping[str, Any] = results.columns() if requirements else {}
    for requirement in requirements:
        places = np.flatnonzero(np.asarray(columns["metric"]) == requirement.metric)
        if not len(places):
            raise InputError(
                f"--require names {requirement.metric}, which is not among the results"
            )
        names = [x for x in ("model", "group", "value", "low", "high", "method") if x in columns]
        cells = zip(*(as_list(columns[name][places]) for name in names), strict=True)
        rows = [dict(zip(names, row, strict=True)) for row in cells]
        failed = [(row, x) for row in rows if (x := _shortfall(requirement, row))]
        for row, shortfall in failed[:_MOST_NAMED]:
            group = "" if row["group"] is None else f" in {cell_text(row['group']):.100}"
            said.append(f"{requirement.text} for {row['model']}{group}: {shortfall}")
        if len(failed) > _MOST_NAMED:
            said.append(f"{requirement.text} in {len(failed) - _MOST_NAMED:,} more rows")
    return said
