"""Which rows make up each query."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.sampling import sample_positions
from fastmetrics.inputs.arrays import as_array
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.groups import Groups, crossed, starts_of
from fastmetrics.inputs.record import Inputs


class Queries:
    """Queries are numbered in the order of their keys. One that spans groups is one in each.

    `in_runs` gives a column a run of rows for each: run k starts at `starts[k]` and is query
    `numbers[k]`. Mostly the rows come that way, and then nothing is sorted.
    """

    def __init__(self, inputs: Inputs, groups: Groups | None) -> None:
        ids = None if groups else _whole_numbers(inputs.query, inputs.n_rows)
        if ids is None:
            ids = crossed(groups, inputs.grouped_by("query")).codes
        self._are_runs = True
        # Runs are slow to list if they are as many as the rows, which a sample of neighbours shows.
        some = sample_positions(len(ids), 64)
        if np.count_nonzero(ids[some] == ids[some - 1]) > len(some) // 4:
            self.starts = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]])
            distinct, self.numbers = encode(ids[self.starts[:-1]], "query")
            if len(distinct) == len(self.numbers):
                return
        distinct, self.codes = encode(ids, "query")
        self._are_runs, self.starts = False, starts_of(self.codes, len(distinct))
        self.numbers = np.arange(len(distinct))

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def codes(self) -> Array:
        """The number of each row's query."""
        return np.repeat(self.numbers, np.diff(self.starts))

    @cached_property
    def firsts(self) -> Array:
        """The first row of each query."""
        if self._are_runs:
            return self.of_runs(self.starts[:-1])
        return self.in_runs(np.arange(len(self.codes)))[self.starts[:-1]]

    def in_runs(self, values: Array) -> Array:
        if self._are_runs:
            return values
        return backend().sorted_by_group(values, self.codes, self.starts)

    def of_runs(self, values: Array) -> Array:
        """From a last axis of runs to one of queries."""
        placed = np.empty_like(values)
        placed[..., self.numbers] = values
        return placed

    def earliest(self, times: Array) -> Array:
        """The row of each query that has its least time."""
        least = self.of_runs(np.minimum.reduceat(self.in_runs(times), self.starts[:-1]))
        rows, chosen = np.flatnonzero(times == least[self.codes]), np.empty(len(self), np.intp)
        chosen[self.codes[rows]] = rows
        return chosen

    def varying(self, values: Array) -> Array:
        """The rows that differ from the first of their query. Missing values are all alike."""
        first = values[self.firsts][self.codes]
        return (values != first) & ((values == values) | (first == first))


def _whole_numbers(column: Any, n_rows: int) -> Array | None:
    """Such ids need no encoding to be compared."""
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "kind", "") not in ("i", "u") and not str(dtype).startswith(("Int", "UInt")):
        return None
    ids = as_array(column, "query")
    return ids if ids.shape == (n_rows,) and n_rows else None
