"""Units: the clusters, or the stretches of time, that are taken as independent where rows are not.

Statistics are kept for each *entry*: a group's share of one cluster, or of one short span of time.
Entries become units only at the end, when all the times are known.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.groups import Groups, from_columns
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.times import Zoned

UnitKind: TypeAlias = Literal["cluster", "time"]

_MOST_SPANS = 2048  # in a group; it is even, so rounding twice gives the same as rounding once
_FEWEST_TIMES, _FEWEST_BLOCKS = 5, 8


def kinds_of_units(inputs: Inputs) -> list[UnitKind]:
    kinds: tuple[UnitKind, ...] = ("cluster", "time")
    return [kind for kind in kinds if getattr(inputs, kind) is not None]


def _as_seconds(times: Array | Zoned) -> Array:
    values = times.utc if isinstance(times, Zoned) else times
    if values.dtype.kind == "M":
        return values.astype("M8[us]").view(np.int64) / 1e6
    return values.astype(np.float64)


def _rounded(times: Array, group: Array | None, n_groups: int) -> Array:
    """Down to multiples of the least power of two that leaves a group few enough spans.

    A batch is rounded no more than the whole will be, so batching does not change the result.
    """
    if group is None:
        first, last = times.min(keepdims=True), times.max(keepdims=True)
    else:
        first, last = (k * backend().scatter_max(group, k * times, n_groups) for k in (-1, 1))
    with np.errstate(all="ignore"):
        step = np.ldexp(0.25, np.frexp((last - first) / _MOST_SPANS)[1])
        step = np.where(last > first, step, np.spacing(abs(first) + (first == 0)))
        for _ in range(3):
            step *= 1 + (np.floor(last / step) - np.floor(first / step) >= _MOST_SPANS)
    step = step if group is None else step[group]
    return np.floor(times / step) * step


def entries_of(inputs: Inputs, kind: UnitKind, groups: Groups | None) -> Groups:
    """The key that divides each group into entries."""
    if kind == "cluster":
        keys, codes = inputs.grouped_by("cluster")
        return Groups(Keys(keys.arrays), codes)
    within = (None, 1) if groups is None else (groups.codes, groups.size)
    return from_columns([encode(_rounded(_as_seconds(inputs.times), *within), "time")])


def group_of_entries(keys: Keys, n_group_keys: int) -> Array:
    """Entries are in the order of their keys, of which the groups' come first."""
    leads = np.zeros(keys.n_groups, bool)
    for values in keys.arrays[:n_group_keys]:
        leads[1:] |= values[1:] != values[:-1]
    return np.cumsum(leads, dtype=np.int32)


def rounds_of(group: Array, windows: Array | None) -> Iterator[Array]:
    """The group that each entry counts in, or -1. Windows overlap, so they take several rounds."""
    if windows is None:
        yield group
        return
    every = np.arange(len(windows))
    n_rounds = int((every - windows).max()) + 1
    for turn in range(n_rounds):
        window = every + (turn - every) % n_rounds
        holds = (window < len(every)) & (windows[np.minimum(window, len(every) - 1)] <= every)
        yield np.where(holds, window, -1).astype(np.int32)[group]


class UnitMap(NamedTuple):
    """`entries` lists those that count, and `unit` their units. The other arrays are by unit."""

    kind: UnitKind
    entries: Array
    unit: Array
    group: Array
    identity: Array  # the same for parts of one cluster in different groups

    def sums(self, values: Array) -> Array:
        """From a value for each of `entries`."""
        return backend().scatter_add(self.unit, values, len(self.group))


def _blocks(times: Array, n_rows: Array, group: Array, n_groups: int) -> Array:
    """Each entry's block: one of its group's stretches of equally many rows, or -1.

    The means of long blocks are nearly independent (Ibragimov and Müller 2010). Their number grows
    as the 2/3 power of the number of times, as Lazarus and others (2018) advise.
    """
    if not len(group):
        return group
    spans = from_columns([encode(group, "by"), encode(_rounded(times, group, n_groups), "time")])
    own, rows = spans.keys[0], np.bincount(spans.codes, n_rows)
    n_times, totals = np.bincount(own, minlength=n_groups), np.bincount(own, rows, n_groups)
    n_blocks = np.maximum(np.rint(0.2 * n_times ** (2 / 3)), _FEWEST_BLOCKS)
    before = np.cumsum(rows) - rows / 2 - (np.cumsum(totals) - totals)[own]
    block = (before * n_blocks[own] / totals[own]).astype(np.int64)
    return np.where(n_times[own] >= _FEWEST_TIMES, block, -1)[spans.codes]


def unit_map(kind: UnitKind, keys: Keys, n_rows: Array, group: Array, n_groups: int) -> UnitMap:
    """From each entry's own keys, its number of rows with weight, and its group or -1.

    A group with only a few distinct times has no units, and its rows are taken as independent.
    """
    entries = np.flatnonzero((group >= 0) & (n_rows > 0))
    if kind == "cluster":
        key = from_columns([encode(values, "cluster") for values in keys]).codes[entries]
    else:
        key = _blocks(keys[0][entries], n_rows[entries], group[entries], n_groups)
        entries, key = entries[key >= 0], key[key >= 0]
    size = int(key.max(initial=0)) + 1
    pairs = group[entries] * np.int64(size) + key
    unit = np.arange(len(pairs))
    if (pairs[1:] <= pairs[:-1]).any():
        pairs, unit = encode(pairs, kind)
    return UnitMap(kind, entries, unit, pairs // size, pairs % size if kind == "cluster" else pairs)
