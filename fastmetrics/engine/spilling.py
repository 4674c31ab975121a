"""Exact metrics within a memory limit: tallies that outgrow it go to disk as sorted runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import IO, Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored, Term
from fastmetrics.engine.merging import RunningMerge
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.sorted_runs import Slot, detach, group_numbers, renumbered, summaries_of
from fastmetrics.inputs.keys import Keys
from fastmetrics.statistics import ranges
from fastmetrics.statistics.tally import class_weights

# Peak bytes for each row that is held and swept, and for each row that is being made into a run.
_BYTES_PER_HELD_ROW = 64
_BYTES_PER_SORTED_ROW = 256
_FEWEST_ROWS = 1 << 12
_SAMPLES_PER_RUN = 1 << 13


class _Run(NamedTuple):
    """A sorted run in the spill file. Its groups are numbered in the order of their arrival."""

    fields: tuple[tuple[int, np.dtype[Any]] | None, ...]  # each one's offset and type
    sample: ranges.RunSample


class Spiller:
    """Gathers one model's partials. Use it in a `with` block, which removes its temporary file.

    The limit covers tallies, the only state that grows with the rows. Partials are not copied, so
    their inputs must not change afterwards.
    """

    def __init__(self, plan: Plan, memory_limit: int, temp_dir: Any = None) -> None:
        self._plan, self._gathered, self._temp_dir = plan, RunningMerge(plan), temp_dir
        self._most_held = max(memory_limit // _BYTES_PER_HELD_ROW, _FEWEST_ROWS)
        self._run_rows = max(memory_limit // _BYTES_PER_SORTED_ROW, _FEWEST_ROWS)
        self._runs: dict[Slot, list[_Run]] = defaultdict(list)
        # One numbering and one set of totals serve all runs, so that memory does not grow with both
        # the groups and the spills.
        self._keys: Keys | None = None  # as at the last spill
        self._arrivals = np.zeros(0, np.int32)  # the number that each of those groups has on disk
        self._totals: dict[Slot, Array] = {}  # class weights, by that number
        self._fixed_size = 0
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Spiller:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()

    @property
    def n_groups(self) -> int:
        """Those of the partials that are merged so far."""
        merged = self._gathered.merged
        return 0 if merged is None else merged.n_groups

    def add(self, partial: Partial) -> None:
        """Raises if it does not fit the earlier ones."""
        self._gathered = self._gathered.plus(partial)
        if self._gathered.size - self._fixed_size > self._most_held and self._plan.tallies(partial):
            self._spill()

    def finish(self) -> tuple[Partial, dict[int, Any]]:
        """The whole partial, and the summaries of the tallies that went to disk."""
        whole = self._spill() if self._runs else self._gathered.settled().merged
        if whole is None:
            raise ValueError("there are no rows to evaluate")
        self._plan.check_complete(whole)
        if not self._runs:
            return whole, {}
        tallies = self._plan.tallies(whole)
        swept = {
            slot: self._sweep(
                runs, tallies[slot[0]].terms, self._totals[slot][self._arrivals], whole
            )
            for slot, runs in self._runs.items()
        }
        return whole, summaries_of(self._plan, whole, swept)

    def _spill(self) -> Partial:
        merged = self._gathered.settled().merged
        assert merged is not None
        whole, columns = detach(merged)
        self._number_new_groups(whole)
        # Each spill and each range takes a pass over the groups, which are in memory in any case.
        self._most_held, self._run_rows = (
            max(x, whole.n_groups) for x in (self._most_held, self._run_rows)
        )
        for slot, pieces in columns.items():
            totals, earlier = np.zeros((whole.n_groups, 2)), self._totals.get(slot, 0.0)
            totals[: np.size(earlier) // 2] = earlier
            for some in _in_batches(pieces, self._run_rows):
                run = renumbered(ranges.sorted_run(some, whole.n_groups), self._arrivals)
                self._runs[slot].append(self._written(run))
                totals += class_weights([run], whole.n_groups)
            self._totals[slot] = totals
        self._gathered = RunningMerge.of(self._plan, None, whole)
        self._fixed_size = self._gathered.size
        return whole

    def _number_new_groups(self, whole: Partial) -> None:
        arrivals, n_known = np.full(whole.n_groups, -1, np.int32), len(self._arrivals)
        if n_known:
            arrivals[group_numbers(self._keys, whole)] = self._arrivals
        arrivals[arrivals < 0] = np.arange(n_known, whole.n_groups)
        self._keys, self._arrivals = whole.keys, arrivals

    def _written(self, run: Scored) -> _Run:
        if self._file is None:
            import tempfile

            self._file = tempfile.TemporaryFile(prefix="fastmetrics-", dir=self._temp_dir)  # noqa: SIM115
        fields = []
        for values in run:
            fields.append(None if values is None else (self._file.tell(), values.dtype))
            if values is not None:
                self._file.write(np.ascontiguousarray(values).data)
        self._file.flush()
        return _Run(
            tuple(fields), ranges.sample_of(run, min(len(run.score) // 64 + 1, _SAMPLES_PER_RUN))
        )

    def _read(self, field: tuple[int, np.dtype[Any]], rows: slice) -> Array:
        assert self._file is not None
        self._file.seek(field[0] + rows.start * field[1].itemsize)
        return np.frombuffer(
            self._file.read((rows.stop - rows.start) * field[1].itemsize), field[1]
        )

    def _slices(self, run: _Run, cuts: Array) -> list[slice]:
        assert run.fields[0] is not None and self._file is not None
        (offset, dtype), n_rows = run.fields[0], run.sample.n_rows
        score = np.memmap(self._file, dtype, "r", offset, n_rows) if n_rows else np.zeros(0)
        return ranges.slices_of(score, cuts)

    def _sweep(self, runs: list[_Run], terms: Sequence[Term], totals: Array, whole: Partial) -> Any:
        n_groups = whole.n_groups
        n_ranges = 2 * sum(run.sample.n_rows for run in runs) // self._most_held + 1
        cuts = ranges.cuts_from([run.sample for run in runs], n_ranges)
        above, numbers = np.zeros((n_groups, 2)), np.argsort(self._arrivals).astype(np.int32)

        def swept(parts: Sequence[slice]) -> Any:
            pieces = [
                renumbered(Scored._make(x and self._read(x, rows) for x in run.fields), numbers)
                for run, rows in zip(runs, parts, strict=True)
            ]
            values = self._plan.sweep_range(whole, terms, pieces, above, totals)
            above[:] += class_weights(pieces, n_groups)
            return values

        each_range = zip(*(self._slices(run, cuts) for run in runs), strict=True)
        return reduce(lambda a, b: ranges.added_up(terms, a, b), map(swept, each_range))


def _in_batches(pieces: Sequence[Scored], size: int) -> Iterator[list[Scored]]:
    batch: list[Scored] = []
    n_rows = 0
    for piece in pieces:
        for start in range(0, max(len(piece.score), 1), size):
            batch.append(piece.take(slice(start, start + size)))
            n_rows += len(batch[-1].score)
            if n_rows >= size:
                yield batch
                batch, n_rows = [], 0
    if batch:
        yield batch
