"""Filling the page's template with the findings."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from fastmetrics.errors import require
from fastmetrics.inference.chooser import METHODS
from fastmetrics.reporting import figures, slider, summary, tables, wording
from fastmetrics.reporting.cuts import prices_of
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.recommendation import recommendation_of
from fastmetrics.reporting.segments import segments_of
from fastmetrics.reporting.trend import trend_of

_MOST_BYTES = 1_999_999  # so that a page can be sent by mail


@cache
def template() -> Any:
    jinja2 = require("jinja2", "fm.report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastmetrics.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["amount"] = wording.amount
    return environment.get_template("report.html")


def _decision(found: Findings) -> dict[str, Any] | None:
    """The section with the slider, as it first appears: on the best model."""
    if not found.cuts:
        return None
    prices, averages = prices_of(found.cost)
    stops = {name: found.cuts[model].stops for model, name in found.names.items()}
    return {
        "data": slider.script_data(stops) | {"averages": averages, "hasCosts": bool(found.cost)},
        "first": list(found.names).index(found.best),
        "has_slider": found.subject.has_scores,
        "prices": {cell: wording.exact(x) for cell, x in prices.items()},
        "counts": found.cuts[found.best].stops.at_start(),
        "total": summary.total_cost(found, found.best),
    }


def written(found: Findings, every: Any, title: str | None) -> bytes:
    inputs = found.subject.given
    segments = segments_of(found) if inputs.keys else None
    trend = None if inputs.time is None else trend_of(found, every)
    rows = {
        "measures": tables.measure_rows(found),
        "ranking": tables.ranking_rows(found),
        "differences": tables.difference_rows(found),
    }
    methods = dict.fromkeys(x for table in rows.values() for row in table for x in row.methods)
    cells = [x for table in rows.values() for row in table for x in row.cells]
    for segment in segments.in_view + segments.others if segments else ():
        cells += (x for of_model in segment.cells for x in of_model)
    render = partial(
        template().render,
        title="Model report" if title is None else shown(title, 200),
        names=list(found.names.values()),
        context=summary.context(found),
        recommendation=recommendation_of(found),
        headlines=summary.headlines(found),
        cautions=summary.cautions(found),
        level=f"{100 * found.options['confidence_level']:.10g}%",
        lead=described(found.lead, found.metrics[found.lead]),
        decision=_decision(found),
        segment_pictures=segments and figures.segment_pictures(found, segments),
        trend=trend,
        trend_pictures=trend and figures.trend_pictures(found, trend),
        pictures=figures.pictures(found),
        methods={name: METHODS.get(name, "") for name in methods},
        has_undefined=any(x.value == wording.UNDEFINED for x in cells),
        lacks_ranges=any(x.span == tables.NO_RANGE for x in cells),
        rival=found.board and found.names[found.rival],
        units=("case", "cases") if inputs.query is None else ("query", "queries"),
        is_clustered=inputs.cluster is not None,
        **rows,
    )
    while (
        len(text := render(segments=segments).encode()) > _MOST_BYTES
        and segments
        and segments.others
    ):
        segments = segments.shortened()
    return text
