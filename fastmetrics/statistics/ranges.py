"""Sweeping a tally that no one place can hold.

Each holder sorts its own rows into a *run*. Samples of the runs give cuts of the score axis. One
range takes a slice of every run and is swept alone, given the class weights above it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Scored, Term, joined
from fastmetrics.statistics.tally import collapsed

SAMPLES_PER_RUN = 2048


class RunSample(NamedTuple):
    scores: Array  # evenly spaced through the run
    n_rows: int


def sorted_run(pieces: Sequence[Scored], n_groups: int) -> Scored:
    """The rows with ties merged, by descending score across all groups."""
    run = collapsed(pieces, n_groups)
    return run if run.group is None else run.take(backend().descending_order(run.score))


def sample_of(run: Scored, size: int = SAMPLES_PER_RUN) -> RunSample:
    n_rows = len(run.score)
    size = min(size, n_rows)
    return RunSample(
        np.array(run.score[(2 * np.arange(size) + 1) * n_rows // max(2 * size, 1)]), n_rows
    )


def cuts_from(samples: Sequence[RunSample], n_ranges: int) -> Array:
    """`n_ranges - 1` descending cuts that share the rows out about evenly. Some may repeat."""
    rows = joined(
        [
            Scored(
                x.scores,
                np.ones(len(x.scores), bool),
                np.full(len(x.scores), x.n_rows / max(len(x.scores), 1)),
            )
            for x in samples
        ]
    )
    if rows.weight is None or not len(rows.score):
        return np.zeros(n_ranges - 1)
    order = np.argsort(rows.score)[::-1]
    above = np.cumsum(rows.weight[order])
    return rows.score[order[np.searchsorted(above, np.arange(1, n_ranges) / n_ranges * above[-1])]]


def slices_of(score: Array, cuts: Array) -> list[slice]:
    """Where each range lies in a run. Range k holds `cuts[k-1] > score >= cuts[k]`."""
    exact = score.dtype == cuts.dtype or score.dtype.kind == cuts.dtype.kind == "f"
    wide: Any = np.result_type(score, cuts) if exact else np.longdouble
    # Bisection by hand reads a few entries; searchsorted would copy a descending array.
    low, high, cuts = np.zeros(len(cuts), int), np.full(len(cuts), len(score)), cuts.astype(wide)
    while (unsettled := low < high).any():
        middle = (low + high) // 2
        inside = score[np.minimum(middle, len(score) - 1)].astype(wide) >= cuts
        low, high = np.where(unsettled & inside, middle + 1, low), np.where(inside, high, middle)
    edges = [0, *low.tolist(), len(score)]
    return list(map(slice, edges[:-1], edges[1:]))


def added_up(terms: Sequence[Term], first: Any, second: Any) -> list[Any]:
    """What the sweep of two ranges together gives, from what each gave."""
    reduced = (term.ufunc(a, b) for term, a, b in zip(terms, first[2:], second[2:], strict=True))
    return [first[0], first[1], *reduced]
