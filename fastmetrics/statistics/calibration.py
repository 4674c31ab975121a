"""Weight, outcomes and probabilities, summed within bins of probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.domains import PROBABILITY
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Reducer, Statistic, View


class BinSums(NamedTuple):
    weight: Array
    outcome: Array
    probability: Array


@dataclass(frozen=True)
class Bins(Statistic):
    """A bin includes its upper edge. A matrix is judged by its most probable class."""

    inner_edges: tuple[float, ...]
    view: View = "binary"
    state_type = BinSums

    @property
    def key(self) -> str:
        return f"bins:{len(self.inner_edges) + 1}"

    def prepare(self, rows: Rows) -> Callable[[Reducer], BinSums]:
        PROBABILITY.check(rows.p, rows.names[1], rows.start)
        y, p, w, n_bins = rows.y, rows.p, rows.w, len(self.inner_edges) + 1
        refuse_oversized((rows.n_groups, n_bins, 3), "the calibration bins of all groups")
        if p.ndim > 1:
            highest = backend().highest_columns(p)
            y, p = highest == y, p[np.arange(len(p)), highest]
        bins = backend().bin_of(p, np.array(self.inner_edges))
        cell = bins * 2 + y
        mass = p if w is None else np.multiply(p, w, dtype=np.float64)

        def reduce(reducer: Reducer) -> BinSums:
            weights = reducer.cells(w, cell, 2 * n_bins)
            missed, hit = weights[..., ::2], weights[..., 1::2]
            return BinSums(missed + hit, hit, reducer.cells(mass, bins, n_bins))

        return reduce
