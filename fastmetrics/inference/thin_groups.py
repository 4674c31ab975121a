"""Saying which groups have no interval."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fastmetrics.inference.methods.base import NO_INTERVAL
from fastmetrics.inputs.keys import Keys
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.printing import brief_text

_MOST_NAMED = 10


def _where(groups: tuple[int, ...], keys: Keys | None) -> str:
    if keys is None:
        return ""
    named = keys.take(np.array(groups[:_MOST_NAMED])).tolist()
    text = ", ".join(f"({brief_text(x)})" if len(keys) > 1 else brief_text(x) for x in named)
    more = f" and {len(groups) - len(named):,} more" if len(groups) > len(named) else ""
    return f" in {'group' if len(groups) == 1 else 'groups'} {text}{more}"


def without_intervals(cells: Mapping[str, Estimates], keys: Keys | None) -> str:
    """A sentence for each set of metrics that lack an interval in the same groups."""
    maxima, thin = [], defaultdict(list)
    for name, estimates in cells.items():
        if (lacking := np.isnan(estimates.field("low")).any(axis=0)).any():
            if estimates.field("method").flat[0] == NO_INTERVAL:
                maxima.append(str(name))
            else:
                thin[tuple(np.flatnonzero(lacking).tolist())].append(str(name))
    sentences = [
        f"there is no interval for {', '.join(names)}{_where(groups, keys)}: there are too few "
        "rows, rows of a class, or clusters"
        for groups, names in thin.items()
    ]
    if maxima:
        sentences.append(f"there is no interval for {', '.join(maxima)}: more rows could raise it")
    return "; ".join(sentences)
