"""The paired permutation test: two models' predictions are swapped within rows or units."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Array, Scored
from fastmetrics.errors import InputError
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.resampling import swaps
from fastmetrics.inference.scoring import Values, difference
from fastmetrics.inputs.encoding import union
from fastmetrics.inputs.rows import Rows
from fastmetrics.progress import progress_bar
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.tally import Tally, grouped_order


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

    of_row = np.arange(data.n_rows, dtype=np.int32) if units.of_row is None else units.of_row
    score = data.scorer(first, names, np.append(of_row, of_row + units.size), both)

    def differ(flips: Array) -> Values:
        # Each model's units, and then the first's again, so that both mixtures are views.
        counts = np.empty((3, *flips.shape), np.uint8)
        counts[1] = flips
        counts[2] = np.bitwise_xor(flips, 1, out=counts[0])
        one, other = (counts[k : k + 2].reshape(-1, flips.shape[1]) for k in (0, 1))
        return difference(score(one), score(other))

    flips = swaps(units, evidence.n_resamples, [*evidence.entropy, 0, 2])
    with progress_bar(evidence.progress, evidence.n_resamples, "swaps") as advance:
        return data.run([differ], names, flips, advance)
