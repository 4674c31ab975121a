"""Which units one call's resamples draw: rows, clusters or stretches of time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inference.resampling import Design, design_of
from fastmetrics.inference.scoring import ModelRows
from fastmetrics.inference.uncertainty import UnitStatistics
from fastmetrics.inputs.groups import crossed


def design_by_entries(
    data: ModelRows, entries: UnitStatistics, strata: Array | None, across_groups: bool = False
) -> Design:
    """With `across_groups`, a cluster that spans groups is drawn for all of them at once."""
    groups, units = entries.finished.plan.groups_of(data.inputs), entries.maps[0]
    assert groups is not None
    of_entry = np.full(groups.size, -1)
    of_entry[units.entries] = units.identity[units.unit] if across_groups else units.unit
    within = None if across_groups else data.groups
    return design_of(data.n_rows, of_entry[groups.codes], within, strata)


def designs_of(
    data: ModelRows, entries: Callable[[], list[UnitStatistics]], strata: Array | None
) -> list[Design]:
    """One for each kind of unit. Each group is resampled on its own."""
    inputs = data.inputs
    if inputs.time is not None or (inputs.cluster is not None and inputs.w is not None):
        return [design_by_entries(data, x, strata) for x in entries()]
    # Every row counts, so no statistics are needed to tell which clusters do.
    units = None if inputs.cluster is None else crossed(data.groups, inputs.grouped_by("cluster"))
    return [design_of(data.n_rows, units and units.codes, data.groups, strata)]
