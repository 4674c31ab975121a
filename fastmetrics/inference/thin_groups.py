"""Saying which groups have no interval."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inference.methods.base import NO_INTERVAL, TOO_FEW, UNDEFINED
from fastmetrics.inputs.keys import Keys
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.printing import brief_text

_MOST_NAMED = 10
_REASONS = {
    TOO_FEW: "there are too few rows, rows of a class, or clusters",
    UNDEFINED: "it is undefined",
    NO_INTERVAL: "more rows could always raise a maximum",
}


def _where(groups: Array, keys: Keys | None) -> str:
    if keys is None:
        return ""
    named = keys.take(groups[:_MOST_NAMED]).tolist()
    text = ", ".join(f"({brief_text(x)})" if len(keys) > 1 else brief_text(x) for x in named)
    more = f" and {len(groups) - len(named):,} more" if len(groups) > len(named) else ""
    return f" in {'group' if len(groups) == 1 else 'groups'} {text}{more}"


def without_intervals(cells: Mapping[str, Estimates], keys: Keys | None) -> str:
    """A sentence for each set of metrics that lack an interval in the same groups alike."""
    alike = defaultdict(list)
    for name, estimates in cells.items():
        if not (estimates.low is None or np.isnan(estimates.low).any()):
            continue
        for method, reason in _REASONS.items():
            if method == UNDEFINED and keys is None:
                continue  # the warning has said so, and there is no group to name
            if len(groups := np.flatnonzero((estimates.field("method") == method).any(axis=0))):
                where = "" if method == NO_INTERVAL else _where(groups, keys)
                alike[where, reason].append(str(name))
    return "; ".join(
        f"there is no interval for {', '.join(names)}{where}, as {reason}"
        for (where, reason), names in alike.items()
    )
