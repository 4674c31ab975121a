"""Rows: truths, predictions and weights of equal length, read a block at a time."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import LARGEST_CHUNK, SMALLEST_CHUNK, chunks, parallel_map
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import NOT_NEGATIVE, Domain
from fastmetrics.inputs.subsets import rows_in

Output = TypeVar("Output")
# Converts part of a column, given the position at which that part starts.
Reader = Callable[[Any, int], Any]

NO_WEIGHT = f"{arg('sample_weight')} is zero for every row; at least one must be positive"


def unequal_lengths(first: str, n_first: int, second: str, n_second: int) -> InputError:
    return InputError(
        f"{arg(first)} and {arg(second)} differ in length: {n_first:,} and {n_second:,} rows"
    )


class LabelPair(NamedTuple):
    """For unread labels: the two that they should all be, and readers that name any other."""

    labels: tuple[Any, Any]  # negative, positive
    read_y: Reader
    read_p: Reader


class Rows:
    """Columns as the user gave them. `block` applies the readers, so no whole copy is made."""

    __slots__ = (
        "categories",
        "extras",
        "groups",
        "n_classes",
        "n_groups",
        "names",
        "p",
        "pair",
        "read_p",
        "read_y",
        "start",
        "w",
        "whole_size",
        "y",
    )

    def __init__(
        self,
        y: Any,
        p: Any,
        w: Array | None,
        names: tuple[str, str] = ("y_true", "y_pred"),
        read_y: Reader | None = None,
        read_p: Reader | None = None,
    ) -> None:
        n_rows = y.shape[0]
        if p.shape[0] != n_rows:
            raise unequal_lengths(names[0], n_rows, names[1], p.shape[0])
        if w is not None and len(w) != n_rows:
            raise unequal_lengths(names[0], n_rows, "sample_weight", len(w))
        if not n_rows:
            raise InputError(f"{arg(names[0])} and {arg(names[1])} are empty")
        self.y, self.p, self.w, self.names = y, p, w, names
        self.read_y, self.read_p = read_y, read_p
        self.start = 0
        self.whole_size = p.size  # the predictions' values, in a block and all the others
        self.groups: Array | None = None
        self.n_groups = 1
        self.n_classes = 1  # a guess, for cutting blocks
        self.extras: dict[Any, Array] | None = None  # more columns, such as costs
        self.pair: LabelPair | None = None
        self.categories: Array | None = None  # what label codes stand for

    def __len__(self) -> int:
        return self.y.shape[0]

    @property
    def width(self) -> int:
        """About how many values a row holds."""
        return max(self.p.size // len(self), 1)

    def block(self, cut: slice | None = None) -> Rows:
        """Some or all of the rows, read, and with their weights checked."""
        y, p, w, groups, start = self.y, self.p, self.w, self.groups, self.start
        if cut is not None:
            y, p, start = rows_in(y, cut), rows_in(p, cut), start + cut.start
            w, groups = w if w is None else w[cut], groups if groups is None else groups[cut]
        if w is not None:
            NOT_NEGATIVE.check(w, "sample_weight", start)
        block = object.__new__(Rows)  # the lengths are known to agree
        block.y = y if self.read_y is None else self.read_y(y, start)
        block.p = p if self.read_p is None else self.read_p(p, start)
        block.w, block.groups, block.start, block.read_y, block.read_p = (
            w,
            groups,
            start,
            None,
            None,
        )
        block.names, block.n_groups, block.categories = self.names, self.n_groups, self.categories
        block.pair, block.extras = self.pair, self.extras
        if self.extras and cut is not None:
            block.extras = {key: values[cut] for key, values in self.extras.items()}
        block.n_classes, block.whole_size = self.n_classes, self.whole_size
        return block

    def whole(self) -> Rows:
        """As `block()`, but these very rows if there is nothing to read."""
        if self.read_y is not None or self.read_p is not None:
            return self.block()
        if self.w is not None:
            NOT_NEGATIVE.check(self.w, "sample_weight", self.start)
        return self

    def with_weights(self, w: Array | None) -> Rows:
        changed = copy.copy(self)
        changed.w = w
        return changed

    def take(self, index: Array) -> Rows:
        """Some rows of a block."""
        taken = Rows(
            self.y[index], self.p[index], None if self.w is None else self.w[index], self.names
        )
        taken.categories = self.categories
        if self.extras:
            taken.extras = {key: values[index] for key, values in self.extras.items()}
        return taken

    def map(self, task: Callable[[Rows], Output]) -> list[Output]:
        """`task` of each block, on all threads."""
        if self.p.size < 2 * SMALLEST_CHUNK:
            return [task(self.whole())]
        return parallel_map(lambda cut: task(self.block(cut)), self.cuts())

    def cuts(self) -> list[slice]:
        """The blocks. Each keeps sums by group and class, so it should have far more rows."""
        if self.p.size < 2 * SMALLEST_CHUNK:
            return [slice(0, len(self))]
        n_classes = self.n_classes if self.categories is None else len(self.categories)
        # Groups keep only the classes that they have, once those outnumber the rows.
        of_classes = max(min(12 * self.n_groups * n_classes, LARGEST_CHUNK), 12 * n_classes)
        wanted = min(max(12 * self.n_groups, of_classes // self.width), len(self) // 2)
        return chunks(len(self), self.width, max(wanted, 4 * self.n_groups))

    def check(self, domain: Domain) -> None:
        domain.y.check(self.y, self.names[0], self.start)
        domain.p.check(self.p, self.names[1], self.start)


def as_weights(sample_weight: Any, allow_all_zero: bool = False) -> Array | None:
    """A vector of weights. Their signs are checked block by block."""
    if sample_weight is None:
        return None
    w = as_vector(sample_weight, "sample_weight")
    if len(w) and not (allow_all_zero or w[0] or w.any()):
        raise InputError(NO_WEIGHT)
    return w
