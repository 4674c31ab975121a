"""Partials whose tallies live elsewhere, as sorted runs in files or on a cluster's workers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.inputs.groups import united
from fastmetrics.inputs.keys import Keys
from fastmetrics.statistics.tally import Columns, swept_of

# One tallied column: its tally's place in the layout, and its place in the tally.
Slot: TypeAlias = tuple[int, int]


def detach(partial: Partial) -> tuple[Partial, dict[Slot, tuple[Scored, ...]]]:
    """The partial with empty tallies, and the rows that they held."""
    pieces = {
        (place, k): column
        for place, state in enumerate(partial.states)
        if isinstance(state, Columns)
        for k, column in enumerate(state.pieces)
    }
    return partial.with_tallies(lambda x: x._replace(pieces=((),) * len(x.pieces))), pieces


def group_numbers(keys: Keys | None, whole: Partial) -> Array:
    """The numbers that the groups of a part have in the whole."""
    if keys is None or whole.keys is None:
        return np.zeros(1, np.int32)
    return united([whole.keys, keys])[1][1]


def renumbered(run: Scored, numbers: Array) -> Scored:
    return run if run.group is None else run._replace(group=numbers[run.group])


def summaries_of(plan: Plan, whole: Partial, swept: Mapping[Slot, Any]) -> dict[int, Any]:
    """Each tally's summary, given what the sweep gave for each of its columns."""
    return {
        place: swept_of(tally.terms, [swept[slot] for slot in sorted(swept) if slot[0] == place])
        for place, tally in plan.tallies(whole).items()
    }
