"""What a splitter deals out: rows, or whole groups of them, each in one stratum."""

from __future__ import annotations

import heapq
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError
from fastmetrics.inputs.encoding import Encoded, listed
from fastmetrics.inputs.groups import as_groups, members_of
from fastmetrics.inputs.labels import as_label_vector

_STEPS_WITHOUT_GAIN = 200


class Deck(NamedTuple):
    """The units to be dealt, which are rows or groups."""

    size: int
    strata: list[Array]  # the units of each stratum
    group: Array | None = None  # each row's unit, unless rows are the units
    class_rows: Array | None = None  # (group, class) counts of rows

    @property
    def noun(self) -> str:
        return "rows" if self.group is None else "groups"

    def per_row(self, values: Array) -> Array:
        return values if self.group is None else values.take(self.group, axis=-1)


def _classes(y: Any) -> Encoded:
    if y is None:
        raise ValueError("stratify=True needs y, the class of each row")
    try:
        return as_label_vector(y, "y").encoded()
    except BadValueError as error:
        raise BadValueError("y", error.position, f"{error.problem}; cannot stratify") from None


def _refuse_small(classes: Array, counts: Array, needed: int, noun: str) -> None:
    if counts.min() < needed:
        rare = int(counts.argmin())
        raise ValueError(
            f"class {listed(classes[rare : rare + 1])} is too small to stratify: it is in only "
            f"{counts[rare]} of the {noun}, and {needed} are needed; use fewer folds, merge rare "
            "classes, or pass a splitter with stratify=False"
        )


def deck_of(n_rows: int, y: Any, groups: Any, stratify: bool, rows_per_class: int) -> Deck:
    codes, n_classes = np.zeros(n_rows, np.int8), 1
    if stratify:
        classes, codes = _classes(y)
        n_classes = len(classes)
        _refuse_small(classes, np.bincount(codes), rows_per_class, "rows")
    if groups is None:
        return Deck(n_rows, members_of(codes, n_classes) if stratify else [np.arange(n_rows)])
    grouped = as_groups(groups, n_rows, "groups")
    cells = grouped.codes * np.int64(n_classes) + codes
    table = np.bincount(cells, minlength=grouped.size * n_classes).reshape(-1, n_classes)
    if stratify:
        _refuse_small(classes, np.count_nonzero(table, axis=0), 2, "groups")
    # A mixed group goes with the class of which it holds the largest share.
    stratum = (table / table.sum(axis=0)).argmax(axis=1)
    return Deck(grouped.size, members_of(stratum, n_classes), grouped.codes, table)


def deal_rows(deck: Deck, n_folds: int, rng: np.random.Generator | None) -> Array:
    """Each row's fold. Sizes differ by one at most, overall and within each class."""
    fold = np.empty(deck.size, np.int32)
    dealt = 0
    for members in deck.strata:
        # Each class starts where the last one stopped, so their remainders do not pile up.
        turns = np.sort(np.arange(dealt, dealt + len(members)) % n_folds)
        fold[members] = turns if rng is None else rng.permutation(turns)
        dealt += len(members)
    return fold


def deal_groups(deck: Deck, n_folds: int, rng: np.random.Generator | None) -> Array:
    """Each group's fold: large groups first, to the fold that has least of their class."""
    table = deck.class_rows
    assert table is not None
    fold, sizes = np.empty(deck.size, np.int32), table.sum(axis=1)
    held = np.zeros((n_folds, table.shape[1]), np.int64)
    for stratum in np.argsort(table.sum(axis=0), kind="stable"):
        members = deck.strata[stratum]
        # Without the jitter, groups of distinct sizes would fall the same way in every repeat.
        jitter = 1.0 if rng is None else rng.uniform(0.25, 1.0, len(members))
        members = members[np.argsort(-table[members, stratum] * jitter, kind="stable")]
        heap = sorted((int(x[stratum]), int(x.sum()), k) for k, x in enumerate(held))
        chosen = []
        for own, size in np.column_stack([table[members, stratum], sizes[members]]).tolist():
            of_class, total, k = heap[0]
            heapq.heapreplace(heap, (of_class + own, total + size, k))
            chosen.append(k)
        fold[members] = chosen
        np.add.at(held, fold[members], table[members])
    return with_every_class(fold, n_folds, table, rng or np.random.default_rng(0))


def with_every_class(
    side: Array, n_sides: int, class_rows: Array, rng: np.random.Generator, swap: bool = False
) -> Array:
    """Each group's side, after moving groups until every class is on as many sides as it can be.

    Dealing counts a mixed group for one class only, so a side may lack another. This is a
    min-conflicts search (Minton and others, 1992). With `swap`, each side keeps its size in groups.
    """
    holds, sizes = class_rows > 0, class_rows.sum(axis=1)
    held = np.array([np.bincount(side[column], minlength=n_sides) for column in holds.T]).T
    side, best, fewest, idle = side.copy(), side, np.inf, 0

    def move_one(candidates: Array, target: int) -> int:
        """Move the group that opens the fewest gaps, or now and then another, to escape a cycle."""
        opened = (holds[candidates] & (held[side[candidates]] == 1)).sum(axis=1)
        closed = (holds[candidates] & (held[target] == 0)).sum(axis=1)
        harm = opened - closed + rng.random(len(candidates)) * (3.0 if idle > 10 else 0.0)
        group = candidates[np.lexsort((rng.random(len(harm)), sizes[candidates], harm))[0]]
        source, side[group] = int(side[group]), target
        held[source] -= holds[group]
        held[target] += holds[group]
        return source

    while idle < _STEPS_WITHOUT_GAIN:
        n_gaps = int(np.count_nonzero(held == 0))
        best, fewest, idle = (
            (side.copy(), n_gaps, 0) if n_gaps < fewest else (best, fewest, idle + 1)
        )
        fillable = np.argwhere((held == 0) & (held > 1).any(axis=0))
        if not len(fillable):
            break
        target, lacking = fillable[rng.integers(len(fillable))]
        residents = np.flatnonzero(side == target)
        source = move_one(np.flatnonzero(holds[:, lacking] & (held[side, lacking] > 1)), target)
        if swap:
            move_one(residents, source)
    return best


def quotas(sizes: Array, n_test: int, rng: np.random.Generator) -> Array:
    """How many units of each stratum are tested: its share, leaving one on each side if it can."""
    ideal = sizes * (n_test / sizes.sum())
    low, high = (sizes > 1).astype(int), np.where(sizes > 1, sizes - 1, sizes)
    taken = np.clip(ideal.astype(int), low, high)
    luck = rng.random(len(sizes))
    while missing := n_test - int(taken.sum()):
        step = 1 if missing > 0 else -1
        movable = np.flatnonzero(taken < high if step > 0 else taken > low)
        # Larger remainders tend to round up, but no class is always the one favoured.
        wish = step * (ideal - taken - luck)[movable]
        taken[movable[np.argsort(-wish, kind="stable")[: abs(missing)]]] += step
    return taken
