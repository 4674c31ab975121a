"""How each model does in each segment, and which of many segments are worth showing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.records import Array
from fastmetrics.definitions.registry import metric
from fastmetrics.inference.means import STUDENT, WILSON, Design, Mean
from fastmetrics.inputs.groups import Groups
from fastmetrics.reporting.cases import Cases, Model
from fastmetrics.reporting.findings import Findings, thin_among, values_of
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.measures import shares_of
from fastmetrics.reporting.names import all_shown
from fastmetrics.reporting.tables import Cell, cell_of
from fastmetrics.reporting.wording import count_of, decimal, listing, places_for
from fastmetrics.results.results import Estimate
from fastmetrics.results.tables import as_list

MOST_SHOWN, MOST_WEAK = 30, 10
_COLUMNS = {"binary": ("recall", "precision"), "multiclass": ("accuracy",), "regression": ("mae",)}


class Segment(NamedTuple):
    """`cells` runs over the models, and then the columns."""

    name: str
    n_rows: int
    is_thin: bool
    cells: list[list[Cell]]


class Segments(NamedTuple):
    """`plotted` holds each model's values, lower limits and upper limits in the first column."""

    titles: list[str]
    rows: list[Segment]
    plotted: list[list[Array]]
    method: str
    sentence: str
    note: str


def _means(cases: Cases, model: Model, design: Design) -> dict[str, Mean]:
    if cases.task.name != "regression":
        return shares_of(cases, model, design, ())
    errors = np.subtract(cases.y, np.asarray(model.scores), dtype=float)
    return {"mae": design.mean(np.abs(errors, out=errors))}


def _shortfall(name: str, means: Mean, overall: float, tail: float) -> Array:
    """How far each segment's whole interval lies on the bad side of the overall value."""
    low, high = means.interval(tail)
    if not metric(name).greater_is_better:
        return low - overall
    # So far into its tail, Wilson's limit is too low for a share near 1. Clopper and Pearson's
    # is exact, but slow enough to keep for the suspects.
    if means.trials is not None and (suspect := high < overall).any():
        from scipy.special import betaincinv

        n, share = means.trials[suspect], means.value[suspect]
        exact = betaincinv(n * share + 1, n * (1 - share), 1 - tail)
        high[suspect] = np.maximum(high[suspect], exact)
    return overall - high


def _chosen(sizes: Array, weakness: Array) -> Array:
    """All segments in their order, or else the weakest and then the largest."""
    if len(sizes) <= MOST_SHOWN:
        return np.arange(len(sizes))
    weakest = np.argsort(-weakness, kind="stable")[: min(MOST_WEAK, np.count_nonzero(weakness))]
    largest = np.argsort(-sizes, kind="stable")[:MOST_SHOWN]
    return np.array(list(dict.fromkeys([*weakest, *largest]))[:MOST_SHOWN])


def _sentence(names: list[str], n_weak: int, thin: Array, several: bool) -> str:
    total, n_thin = len(thin), int(thin.sum())
    if n_thin == total:
        return "Every segment has too few cases to be judged on its own."
    text = "No segment does clearly worse than the whole."
    if n_weak:
        named = [f"“{name}”" for name in names[:3]]
        named += [f"{n_weak - len(named):,} more"] * (n_weak > len(named))
        text = (
            f"Results are clearly worse than overall{', for at least one model,' * several} in "
            f"{n_weak:,} of {total:,} segments: {listing(named)}."
        )
    if n_thin:
        text += f" {count_of(n_thin, 'segment has', 'segments have')} too few cases to judge."
    return text


def segments_of(found: Findings, groups: Groups) -> Segments:
    cases, tail, columns = found.cases, found.how.tail, _COLUMNS[found.cases.task.name]
    design = Design(cases.w, groups, found.how.cluster)
    means = [_means(cases, model, design) for model in cases.models]
    sizes = backend().scatter_add(groups.codes, None, groups.size)
    thin = thin_among(design.sizes(len(cases.y)), means[0])
    # Bonferroni's correction: among thousands of segments, dozens would look weak by luck.
    strict, weak = tail / (max(int((~thin).sum()), 1) * len(columns) * len(means)), []
    for model, of_model, shares in zip(cases.models, means, found.shares, strict=True):
        overall = {k: x.value[0] for k, x in (shares or _means(cases, model, found.design)).items()}
        gaps = [_shortfall(x, of_model[x], overall[x], strict) for x in columns]
        floors = [1e-9 * overall[x] for x in columns]  # equal but for rounding is not worse
        weak.append([np.where((g > f) & ~thin, g, 0.0) for g, f in zip(gaps, floors, strict=True)])
    weakness = np.max(weak, axis=(0, 1))
    kept = _chosen(sizes, weakness)
    keys = [as_list(key[kept]) for key in groups.keys]
    names = all_shown(keys[0] if len(keys) == 1 else zip(*keys, strict=True))

    def limits(mean: Mean) -> list[Array]:
        return [np.maximum(x[kept], 0) for x in (mean.value, *mean.interval(tail))]

    table = [[limits(of_model[x]) for x in columns] for of_model in means]
    titles, lead = [described(x, metric(x))[0] for x in columns], found.measures[0]
    extra = None
    if lead.metric.name not in columns:
        extra = values_of(cases, lead.metric, groups)[:, kept]
        titles.append(described(lead.name, lead.metric)[0])

    def cells(model: int, k: int) -> list[Cell]:
        row = []
        for (value, low, high), gaps in zip(table[model], weak[model], strict=True):
            estimate = Estimate(value[k], low[k], high[k], np.nan)
            cell = cell_of(estimate, cases.task.name != "regression")
            row.append(cell._replace(note="worse" if gaps[kept[k]] else ""))
        if extra is not None:
            row.append(Cell(decimal(extra[model, k], places_for(lead.values[0].value or 0.5))))
        return row

    rows = [
        Segment(name, int(sizes[at]), bool(thin[at]), [cells(m, k) for m in range(len(means))])
        for k, (name, at) in enumerate(zip(names, kept, strict=True))
    ]
    worst_first = [names[k] for k in np.argsort(-weakness[kept]) if weakness[kept[k]]]
    note = ""
    if len(kept) < groups.size:
        weakest = f"the {len(worst_first[:MOST_WEAK])} weakest, then " * bool(worst_first)
        note = f"Showing {len(kept)} of {groups.size:,} segments: {weakest}the largest."
    return Segments(
        titles,
        rows,
        [of_model[0] for of_model in table],
        STUDENT if cases.task.name == "regression" else WILSON,
        _sentence(worst_first, int(np.count_nonzero(weakness)), thin, len(means) > 1),
        note,
    )
