"""The tally: the weight of each class at each distinct score, and terms swept over it.

Its state is simply scored rows. Sorting waits until a result is wanted, or until merging ties would
save memory; a merged tie is one row with a larger weight.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend, backend_for
from fastmetrics.backends.datatypes import Array, Beyond, Numeric, Scored, Term, joined
from fastmetrics.backends.threads import is_worth_a_thread_each, parallel_map
from fastmetrics.inputs.domains import ANY_NUMBERS, FINITE
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Regrouping, Statistic, View
from fastmetrics.statistics.windows import window_sums

# Weights that differ by this share of the total are equal but for rounding in their sums.
ROUNDING = 2.0**-34
# Functions of terms that need only the steps near the quantile that their parameter names.
QUANTILE_FUNCTIONS: set[Callable[..., Any]] = set()


class TallySource(NamedTuple):
    """Makes the columns to be tallied: one, or one per output, class or pair of classes."""

    columns: Callable[[Rows], Iterator[Scored]]
    view: View

    def single(self, rows: Rows) -> Scored:
        (column,) = self.columns(rows)
        return column


def _scores(rows: Rows) -> Iterator[Scored]:
    FINITE.check(rows.p, rows.names[1], rows.start)
    yield Scored(rows.p, rows.y, rows.w, rows.groups)


def _all_positive(values: Array, rows: Rows) -> Iterator[Scored]:
    everything = np.ones(len(rows), bool)
    for column in np.atleast_2d(values.T):
        yield Scored(column, everything, rows.w, rows.groups)


def _absolute_errors(rows: Rows) -> Iterator[Scored]:
    with np.errstate(all="ignore"):
        errors = np.subtract(rows.y, rows.p, dtype=np.float64)
    np.abs(errors, out=errors)
    if not backend().within(errors, FINITE.low, FINITE.high):
        rows.check(ANY_NUMBERS)
        FINITE.check(errors, "the error", rows.start)
    return _all_positive(errors, rows)


def _truths(rows: Rows) -> Iterator[Scored]:
    rows.check(ANY_NUMBERS)
    return _all_positive(np.asarray(rows.y, np.float64), rows)


def _each_class(rows: Rows) -> Iterator[Scored]:
    FINITE.check(rows.p, rows.names[1], rows.start)
    for k, score in enumerate(rows.p.T):
        yield Scored(score, rows.y == k if rows.y.ndim == 1 else rows.y[:, k], rows.w, rows.groups)


def _each_entry(rows: Rows) -> Iterator[Scored]:
    FINITE.check(rows.p, rows.names[1], rows.start)
    width = rows.p.shape[1]
    truth = rows.y if rows.y.ndim > 1 else rows.y[:, None] == np.arange(width)
    w, groups = (x if x is None else np.repeat(x, width) for x in (rows.w, rows.groups))
    yield Scored(rows.p.ravel(), truth.ravel(), w, groups)


def _each_pair(rows: Rows) -> Iterator[Scored]:
    members = [np.flatnonzero(rows.y == k) for k in range(rows.p.shape[1])]
    for k, whole in enumerate(_each_class(rows)):
        for other in members[:k] + members[k + 1 :]:
            yield whole.take(np.concatenate([members[k], other]))


SCORES = TallySource(_scores, "binary")
ABSOLUTE_ERRORS = TallySource(_absolute_errors, "values")
TRUTHS = TallySource(_truths, "values")
EACH_CLASS = TallySource(_each_class, "columns")
EACH_ENTRY = TallySource(_each_entry, "columns")
EACH_PAIR = TallySource(_each_pair, "columns")


class Columns(NamedTuple):
    """For each column, its rows in pieces. `dropped_bits` is how coarse their scores are."""

    pieces: tuple[tuple[Scored, ...], ...]
    n_groups: int
    dropped_bits: int = 0
    windows: Array | None = None  # if set, group i stands for those from `windows[i]` to i

    @property
    def n_rows(self) -> int:
        return sum(len(piece.score) for column in self.pieces for piece in column)


class Swept(NamedTuple):
    """Class weights and each term's value, with a last axis of columns if there are several."""

    positives: Numeric
    negatives: Numeric
    values: dict[Term, Numeric]


def swept_of(terms: Sequence[Term], columns: Sequence[Any]) -> Swept:
    """From what the back end's sweep gave for each column."""
    rows = columns[0] if len(columns) == 1 else np.stack(columns, axis=-1)
    values = {terms[0]: rows[2]} if len(terms) == 1 else dict(zip(terms, rows[2:], strict=True))
    return Swept(rows[0], rows[1], values)


@dataclass(frozen=True)
class Tally(Statistic):
    source: TallySource
    terms: tuple[Term, ...] = ()
    state_type = Columns

    @property
    def view(self) -> View:  # type: ignore[override]
        return self.source.view

    @property
    def key(self) -> str:
        return "tally:" + self.source.columns.__name__.lstrip("_")

    def is_built_whole(self, rows: Rows) -> bool:
        # In blocks, Python takes a step for each pair of classes in each block.
        return self.source is EACH_PAIR and len(rows) < 4096 * rows.width

    def build(self, rows: Rows) -> Columns:
        return Columns(tuple((piece,) for piece in self.source.columns(rows)), rows.n_groups)

    def merge(self, states: Sequence[Columns], regrouping: Regrouping | None = None) -> Columns:
        columns: list[list[Scored]] = [[] for _ in states[0].pieces]
        for k, state in enumerate(states):
            moved = regrouping is not None and state.n_groups < regrouping.n_groups
            for column, pieces in zip(columns, state.pieces, strict=True):
                if regrouping is not None and moved:
                    target = regrouping.targets[k]
                    column.extend(x._replace(group=target[x.group]) for x in pieces)
                else:
                    column.extend(pieces)
        n_groups = states[0].n_groups if regrouping is None else regrouping.n_groups
        return Columns(tuple(map(tuple, columns)), n_groups, max(x.dropped_bits for x in states))

    def over_windows(self, state: Columns, first: Array) -> Columns:
        return state._replace(windows=first)

    def summarise(self, state: Columns) -> Swept:
        def swept(pieces: Sequence[Scored]) -> Any:
            if state.windows is None:
                return self._swept(pieces, state.n_groups)
            totals = class_weights(pieces, state.n_groups)
            return sweep_with(pieces, self.terms, 0 * totals, totals, state.windows)

        columns = state.pieces
        if len(columns) > 1 and is_worth_a_thread_each(state.n_rows // len(columns)):
            return swept_of(self.terms, parallel_map(swept, columns))
        return swept_of(self.terms, list(map(swept, columns)))

    def _swept(self, pieces: Sequence[Scored], n_groups: int) -> Any:
        shares = {x.parameter if x.function in QUANTILE_FUNCTIONS else None for x in self.terms}
        near = None
        if len(shares) == 1 and (share := shares.pop()) is not None:
            near = backend_for(sum(len(x.score) for x in pieces)).near_quantile(
                pieces, n_groups, share
            )
        pieces, beyond = near or (pieces, None)
        return backend().sweep(pieces, n_groups, self.terms, beyond)

    def resampler(self, rows: Rows, unit: Array | None) -> Callable[[Array], Swept]:
        tagged = rows.block()  # each column then says which row each of its entries came from
        tagged.groups = np.arange(len(rows), dtype=np.int32)
        columns = [self._sorted_once(x, rows, unit) for x in self.source.columns(tagged)]
        return lambda counts: swept_of(self.terms, [sweep(counts) for sweep in columns])

    def _sorted_once(
        self, piece: Scored, rows: Rows, unit: Array | None
    ) -> Callable[[Array], list[Array]]:
        row: Any = piece.group
        unit, group = row if unit is None else unit[row], None
        cell = (~piece.positive).astype(np.int32)
        if rows.groups is not None:
            group = rows.groups[row]
            cell = cell + group * np.int64(2)
        order, ends = grouped_order(piece.score, group, rows.n_groups)
        _, in_order, signed, last = _in_order(piece._replace(group=unit), order)
        last[ends[ends > 0] - 1] = True
        # A run of negatives that tie with no other row makes one step, as `Step` allows.
        is_lone = last & np.append(True, last[:-1]) & ~in_order.positive
        last[:-1] &= ~(is_lone[:-1] & is_lone[1:])
        last[ends[ends > 0] - 1] = True
        units: Any = in_order.group
        swept = units, in_order.score.astype(np.float64), signed, last, ends

        def sweep(counts: Array) -> list[Array]:
            sums = backend().lane_cells(counts, unit, piece.weight, cell, 2 * rows.n_groups)
            totals = sums.reshape(len(sums), -1, 2)
            values = [backend().lane_sweep(x, counts, *swept, totals).ravel() for x in self.terms]
            return [*totals.reshape(-1, 2).T, *values]

        return sweep


def grouped_order(score: Array, group: Array | None, n_groups: int) -> tuple[Array, Array]:
    """Positions by group and then by descending score, and where each group ends among them."""
    order = backend().descending_order(score)
    if group is None:
        return order, np.array([len(order)])
    order = order[backend().descending_order(-group[order].astype(np.float64))]
    return order, backend().scatter_add(group, None, n_groups).cumsum().astype(np.int64)


class Ranked(NamedTuple):
    """Rows by descending score, for work that must know which row went where."""

    order: Array
    rows: Scored
    signed: Array  # weights, negated for negatives
    last: Array  # marks the last row of each tie

    def running(self, values: Array) -> Array:
        """From sorted rows' values: 0, then their sum down to each distinct score."""
        sums = np.zeros(len(values) + 1)
        np.cumsum(values, out=sums[1:])
        return sums if self.last.all() else sums[np.append(True, self.last)]

    def flagged(self, times: Numeric = None) -> tuple[Array, Array]:
        """The running weights of positives and negatives, each row counting `times`."""
        return backend().running_weights(times, self.signed, self.last)

    def per_row(self, values: Array) -> Array:
        """From one value per distinct score to one per row, in the original order."""
        spread = np.empty(len(self.order))
        tie = slice(None) if self.last.all() else np.cumsum(self.last) - self.last
        spread[self.order] = values[tie]
        return spread


def ranked(piece: Scored) -> Ranked:
    return _in_order(piece, backend().descending_order(piece.score))


def _in_order(piece: Scored, order: Array) -> Ranked:
    rows = piece.take(order)
    signed = np.where(rows.positive, 1.0, -1.0) * (1.0 if rows.weight is None else rows.weight)
    return Ranked(
        order, rows, signed, np.append(rows.score[1:] != rows.score[:-1], True)[: len(order)]
    )


def collapsed(pieces: Sequence[Scored], n_groups: int) -> Scored:
    """The same rows with ties merged, in order of group and then of descending score."""
    parts = []
    for score, tp, fp, ends, first_group in backend().tally(pieces, n_groups, False):
        weights = np.column_stack([tp, fp]).ravel()
        kept = np.flatnonzero(weights)
        group = None
        if pieces[0].group is not None:
            numbers = np.arange(first_group, first_group + len(ends), dtype=np.int32)
            group = np.repeat(numbers, np.diff(ends, prepend=0))[kept >> 1]
        parts.append(Scored(score[kept >> 1], kept & 1 == 0, weights[kept], group))
    return joined(parts)


def class_weights(pieces: Sequence[Scored], n_groups: int) -> Array:
    """(group, [positive, negative]) weights."""
    totals = np.zeros(2 * n_groups)
    for _, positive, weight, group in pieces:
        cell = ~positive if group is None else group * np.int64(2) + ~positive
        totals += backend().scatter_add(cell, weight, 2 * n_groups)
    return totals.reshape(n_groups, 2)


def sweep_with(
    pieces: Sequence[Scored],
    terms: Sequence[Term],
    above: Array,
    totals: Array,
    windows: Array | None = None,
) -> Numeric:
    """Sweep one range of scores, given each group's class weights above it and over all ranges."""
    if windows is None:
        return backend().sweep(pieces, len(totals), terms, Beyond(above, totals))
    rows, beyond = joined(pieces), Beyond(window_sums(above, windows), window_sums(totals, windows))
    n_steps = len(rows.score) * int((np.arange(len(windows)) - windows).mean() + 1)
    # NumPy takes a second for some millions of steps, which is about what compiling costs.
    return backend_for(n_steps // 8).window_sweep(rows, windows, terms, beyond)
