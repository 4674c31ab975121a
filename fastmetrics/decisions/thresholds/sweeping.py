"""The running sums at every threshold, or at only those that could be the best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, flip_negatives
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.decisions.thresholds.criteria import (
    Criterion,
    Flagged,
    Goal,
    Ledger,
    RowStakes,
    stakes_of,
)
from fastmetrics.definitions.metric import Filled
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.curves import Curve, curve_of
from fastmetrics.statistics.tally import SCORES

_BLOCK = 1 << 14  # thresholds at a time, so that a formula's temporaries stay in cache
_ROWS_WORTH_NARROWING = 1 << 18
_BUCKET_BITS = 15


class Sweep(NamedTuple):
    """Descending thresholds from infinity, which flags nothing, and each ledger's sums at them."""

    thresholds: Array
    sums: dict[Ledger, Flagged]

    def values(self, criterion: Criterion) -> Filled:
        flagged, size = self.sums[criterion.ledger], len(self.thresholds)
        if size <= _BLOCK:
            return criterion.formula(flagged)
        out = Filled(np.empty(size), np.zeros(size, bool))

        def fill(chunk: slice) -> None:
            for start in range(chunk.start, chunk.stop, _BLOCK):
                part = slice(start, min(start + _BLOCK, chunk.stop))
                out.value[part], out.undefined[part] = criterion.formula(flagged.at(part))

        parallel_map(fill, chunks(size))
        return out


class SortedRows(NamedTuple):
    """`order` has the rows with weight by descending score, and `last` marks each tie's last.

    `stakes` stay in the order of the rows.
    """

    order: Array
    scores: Array
    last: Array
    stakes: dict[Ledger, RowStakes]

    def sweep(self, places: Array | None = None) -> Sweep:
        """At every threshold, or at those in some `places`."""
        sums = {}
        for ledger, stakes in self.stakes.items():
            up, down = backend().running_weights(None, stakes.signed.take(self.order), self.last)
            fixed = 0.0 if stakes.fixed is None else stakes.fixed.sum()
            sums[ledger] = Flagged(up, down, up[-1], down[-1], fixed)
        thresholds = Curve.from_scores(self.scores[self.last], up, down).thresholds
        if places is None:
            return Sweep(thresholds, sums)
        return Sweep(thresholds[places], {ledger: x.at(places) for ledger, x in sums.items()})


def sorted_rows(rows: Rows, ledgers: Sequence[Ledger]) -> SortedRows:
    block = rows.block()
    order = backend().descending_order(SCORES.single(block).score)
    if block.w is not None and not block.w.all():
        order = order[block.w[order] > 0]
    scores = block.p.take(order)
    last = np.concatenate([scores[1:] != scores[:-1], [True]])
    return SortedRows(order, scores, last, {x: stakes_of(x, block) for x in ledgers})


def sweep_of(rows: Rows, ledgers: Sequence[Ledger]) -> Sweep:
    """Every threshold of binary rows."""
    if any(ledgers):
        return sorted_rows(rows, ledgers).sweep()
    thresholds, tp, fp = curve_of(rows)
    return Sweep(thresholds, {None: Flagged(tp, fp, tp[-1], fp[-1])})


def _descending_keys(scores: Array) -> Array:
    """Integers that never rise as scores do. Adding zero makes -0.0 and 0.0 one key."""
    with np.errstate(over="ignore"):
        return ~flip_negatives(np.add(scores, 0, dtype=np.float32, casting="unsafe").view(np.int32))


class _Buckets:
    """Each ledger's sums in narrow ranges of the scores, from one pass and no sort."""

    def __init__(self, rows: Rows, ledgers: Sequence[Ledger]) -> None:
        sample = _descending_keys(rows.p[:: len(rows) >> 12])
        self._first, self._last = int(sample.min()), int(sample.max())
        self._shift = max((self._last - self._first).bit_length() - _BUCKET_BITS, 0)
        self._size = (self._last >> self._shift) - (self._first >> self._shift) + 1
        self._rows, self._ledgers, self._cuts = rows, ledgers, chunks(len(rows))
        self.of_row = np.empty(len(rows), np.uint16)
        tables, fixed = zip(*parallel_map(self._add_up, self._cuts), strict=True)
        self.tables, self.fixed = (
            np.sum(tables, axis=0),
            np.sum(fixed, axis=0),
        )  # (ledger, bucket, [down, up])

    def _add_up(self, cut: slice) -> tuple[Array, Array]:
        tables, fixed = np.zeros((len(self._ledgers), 2 * self._size)), np.zeros(len(self._ledgers))
        for start in range(cut.start, cut.stop, 8 * _BLOCK):
            part = slice(start, min(start + 8 * _BLOCK, cut.stop))
            block = self._rows.block(part)
            bucket = _descending_keys(SCORES.single(block).score)
            bucket.clip(self._first, self._last, out=bucket)
            bucket >>= self._shift
            bucket -= self._first >> self._shift
            self.of_row[part] = bucket
            bucket += bucket
            for k, ledger in enumerate(self._ledgers):
                stakes = stakes_of(ledger, block)
                tables[k] += backend().scatter_add(bucket + stakes.up, stakes.size, 2 * self._size)
                fixed[k] += 0.0 if stakes.fixed is None else stakes.fixed.sum()
        return tables.reshape(len(tables), -1, 2), fixed

    def rows_in(self, first: int, last: int) -> Rows:
        """The rows of a run of buckets."""

        def places(cut: slice) -> Array:
            bucket = self.of_row[cut]
            return np.flatnonzero((bucket >= first) & (bucket <= last)) + cut.start

        taken = self._rows.take(np.concatenate(parallel_map(places, self._cuts)))
        taken.read_y = self._rows.read_y
        return taken


def narrowed_sweep(rows: Rows, goal: Goal) -> Sweep:
    """Infinity and a run of thresholds that holds the best one. Only that run's rows are sorted."""
    ledgers = goal.ledgers
    if len(rows) < _ROWS_WORTH_NARROWING or not goal.objective.is_monotone:
        return sweep_of(rows, ledgers)
    buckets = _Buckets(rows, ledgers)
    filled = np.flatnonzero(buckets.tables[0].any(axis=1))
    tables, edges = buckets.tables[:, filled], {}
    for ledger, table, fixed in zip(ledgers, tables, buckets.fixed, strict=True):
        down, up = (np.append(0.0, column.cumsum()) for column in table.T)
        edges[ledger] = Flagged(up, down, up[-1], down[-1], fixed)
    promising = np.flatnonzero(goal.promising(edges)[1])
    first, last = (promising[0], promising[-1]) if len(promising) else (0, 0)
    thresholds, sums = sweep_of(buckets.rows_in(filled[first], filled[last]), ledgers)
    for ledger, table, fixed in zip(ledgers, tables, buckets.fixed, strict=True):
        up, down = sums[ledger][:2]
        up[1:] += edges[ledger].up[first]
        down[1:] += edges[ledger].down[first]
        down_below, up_below = table[last + 1 :].sum(axis=0)
        sums[ledger] = Flagged(up, down, up[-1] + up_below, down[-1] + down_below, fixed)
    return Sweep(thresholds, sums)
