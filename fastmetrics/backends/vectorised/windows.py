"""The sweep over rolling windows of groups."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array, Beyond, Scored, Term, spans
from fastmetrics.backends.vectorised.sweeping import sweep

_ROWS_AT_ONCE = 1 << 20


def window_sweep(rows: Scored, first: Array, terms: Sequence[Term], beyond: Beyond) -> Array:
    """As `sweep` by group, where window i holds the rows of the groups from `first[i]` to i.

    `first` never falls, and `beyond` is by window.
    """
    assert rows.group is not None
    edges = np.append(0, np.cumsum(np.bincount(rows.group, minlength=len(first))))
    order, sizes = np.argsort(rows.group, kind="stable"), edges[1:] - edges[first]
    batch = np.cumsum(sizes) // _ROWS_AT_ONCE
    parts = []
    for some in np.split(np.arange(len(first)), np.flatnonzero(np.diff(batch)) + 1):
        repeated = rows.take(order[spans(edges[first[some]], sizes[some])])
        repeated = repeated._replace(group=np.repeat(np.arange(len(some)), sizes[some]))
        parts.append(sweep([repeated], len(some), terms, Beyond(*(x[some] for x in beyond))))
    return np.concatenate(parts, axis=1)
