"""The paired permutation test: two models' predictions are swapped within rows or units."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import LANES, Array, Scored
from fastmetrics.definitions.metric import Filled
from fastmetrics.errors import InputError
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.methods.ranks import OfAuc, auc_influence
from fastmetrics.inference.resampling import swaps
from fastmetrics.inference.scoring import Values, difference
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.rows import Rows
from fastmetrics.progress import progress_bar
from fastmetrics.statistics.base import ByResample, Statistic, reducer_of
from fastmetrics.statistics.placements import PLAIN_PLACEMENTS
from fastmetrics.statistics.tally import SCORES, Tally, class_weights, grouped_order


def _stacked(first: Rows, second: Rows) -> Rows:
    """Two models' rows end to end."""
    columns = [(first.y, second.y), (first.p, second.p)]
    categories = first.categories
    if categories is not None and second.categories is not None and first.p.ndim == 1:
        categories, tables = union([categories, second.categories], "the two models' labels")
        columns = [(tables[0][a], tables[1][b]) for a, b in columns]
    y, p = (
        np.concatenate([x.toarray() if hasattr(x, "toarray") else x for x in pair])
        for pair in columns
    )
    rows = Rows(y, p, None if first.w is None else np.tile(first.w, 2), first.names)
    rows.categories, rows.n_groups = categories, first.n_groups
    rows.groups = None if first.groups is None else np.tile(first.groups, 2)
    rows.extras = first.extras and {key: np.tile(x, 2) for key, x in first.extras.items()}
    return rows


def _as_ranks(rows: Rows) -> Rows:
    """Scores as mid-ranks in their group, which ranking metrics cannot tell from the scores."""
    entries = Scored(
        rows.p.ravel(),
        rows.y,
        None,
        None if rows.groups is None else rows.groups.repeat(rows.width),
    )
    order, ends = grouped_order(entries.score, entries.group, rows.n_groups)
    leads = np.append(True, entries.score[order][1:] != entries.score[order][:-1])
    leads[ends[:-1]] = True
    edges = np.append(np.flatnonzero(leads), len(order))
    ranked, ranks = rows.block(), np.empty(len(order))
    ranks[order] = -np.repeat(edges[1:] + edges[:-1], np.diff(edges))
    ranked.p = ranks.reshape(rows.p.shape)
    return ranked


def _gains_in_area(stacked: Rows) -> Array:
    """What each row adds to the difference between two AUCs. To swap it negates just that, so no
    mixture needs a sweep (Bandos, Rockette and Gur 2005).
    """
    column = SCORES.single(stacked)
    totals = class_weights([column], stacked.n_groups)
    with np.errstate(all="ignore"):
        first, second = np.split(auc_influence(column, totals, np.zeros(len(totals)), stacked), 2)
    return np.nan_to_num(2 * (first - second))


def swapped_differences(evidence: Evidence, first: int, second: int) -> Values:
    """Each metric of one mixture of two models less that of the other, by (1, group, swap)."""
    data, units, names = evidence.data, evidence.designs[0].units, evidence.plan.metrics
    if data.readings[first].width != data.readings[second].width:
        raise InputError("a permutation test needs predictions of the same shape")

    def both(statistic: Statistic) -> Rows:
        blocks = [data.rows(model, statistic.view) for model in (first, second)]
        # Two models' scores may be on any two scales, and only their ranks can be exchanged.
        by_rank = isinstance(statistic, Tally) and statistic.view != "values"
        return _stacked(*(map(_as_ranks, blocks) if by_rank else blocks))

    methods = evidence.methods(data.readings[first].form)
    areas = {x: evidence.plan.metrics[x].range for x in names if methods[x] is OfAuc}
    others = [name for name in names if name not in areas]
    of_row = np.arange(data.n_rows, dtype=np.int32) if units.of_row is None else units.of_row
    score = data.scorer(first, others, np.append(of_row, of_row + units.size), both)
    gains = _gains_in_area(both(PLAIN_PLACEMENTS)) if areas else np.zeros(0)
    groups = data.groups and data.groups.codes, data.n_groups
    unswapped = np.tile(reducer_of(data.rows(first, "binary")).sum(gains), LANES) if areas else 0.0

    def differ(flips: Array) -> Values:
        found = {}
        if areas:
            area = unswapped - 2 * ByResample(flips, units.of_row, *groups).sum(gains)
            found = {
                x: Filled((high - low) * area, np.isnan(area)) for x, (low, high) in areas.items()
            }
        if others:
            # Each model's units, and then the first's again, so that both mixtures are views.
            counts = np.empty((3, *flips.shape), np.uint8)
            counts[1] = flips
            counts[2] = np.bitwise_xor(flips, 1, out=counts[0])
            one, other = (counts[k : k + 2].reshape(-1, LANES) for k in (0, 1))
            found |= difference(score(one), score(other))
        return found

    flips = swaps(units, evidence.n_resamples, [*evidence.entropy, 0, 2])
    with progress_bar(evidence.progress, evidence.n_resamples, "swaps") as advance:
        return data.run([differ], names, flips, advance)
