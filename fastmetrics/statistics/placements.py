"""What the variance of an AUC needs. A row's placement is the share of the other class that it is
wrongly ordered against, with ties counting half.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Beyond, Numeric, Scored, Step, Term, joined
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.tally import SCORES, Tally, TallySource, class_weights, grouped_order


def squared_placements_of_positives(s: Step, _: float) -> Numeric:
    placement = (s.fp0 + s.fp1) * (0.5 / s.negatives)
    return (s.tp1 - s.tp0) * (placement * placement)


def squared_placements_of_negatives(s: Step, _: float) -> Numeric:
    placement = 1 - (s.tp0 + s.tp1) * (0.5 / s.positives)
    return (s.fp1 - s.fp0) * (placement * placement)


def placements_of_positives(s: Step, _: float) -> Numeric:
    return (s.tp1 - s.tp0) * ((s.fp0 + s.fp1) * (0.5 / s.negatives))


def placements_of_negatives(s: Step, _: float) -> Numeric:
    return (s.fp1 - s.fp0) * (1 - (s.tp0 + s.tp1) * (0.5 / s.positives))


SQUARES = Term(squared_placements_of_positives), Term(squared_placements_of_negatives)
PLACEMENTS = Term(placements_of_positives), Term(placements_of_negatives)


def _one_class_squared(rows: Rows) -> Iterator[Scored]:
    """A sweep knows only the total weight at each score, and a variance needs squared weights.

    So the rows are tallied twice more: with the positives' weights squared, and the negatives'.
    Without weights that is not needed, and both columns are empty.
    """
    piece = SCORES.single(rows)
    for is_squared in (piece.positive, ~piece.positive):
        if rows.w is None:
            yield piece.take(slice(0))
        else:
            with np.errstate(over="ignore"):
                squares = np.multiply(rows.w, np.where(is_squared, rows.w, 1), dtype=np.float64)
            yield piece._replace(weight=np.minimum(squares, 1e290))


PLAIN_PLACEMENTS = Tally(SCORES, SQUARES)
WEIGHTED_PLACEMENTS = Tally(TallySource(_one_class_squared, "binary"), (PLACEMENTS[0], *SQUARES))


def placements(rows: Scored, totals: Array, above: Array | None = None) -> Array:
    """Each row's placement, given the (group, class) weights in all and, for one range of scores
    among several, above it.
    """
    rivals = backend().rivals_above(rows, *grouped_order(rows.score, rows.group, len(totals)))
    other_class: Array = rows.positive.view(np.uint8)
    if rows.group is not None:
        other_class = rows.group * np.int64(2) + other_class
    if above is not None:
        rivals += above.take(other_class)
    with np.errstate(all="ignore"):
        rivals *= (np.array([-1, 1]) / totals).take(other_class)
    rivals += ~rows.positive  # a negative's is 1 less the share above it
    return rivals


def placements_by_entry(pieces: Sequence[Scored], group: Array, beyond: Beyond) -> Array:
    """(entry, class) weighted sums of placements, for rows that are numbered by entry.

    An entry is part of a `group`, or of none where that is -1. `beyond` is by entry too.
    """
    rows = joined(pieces)
    if not len(rows.score):
        return np.zeros((len(group), 2))
    group = group + 1 if group.min() < 0 else group
    n_groups = int(group.max()) + 1
    above, totals = (
        np.column_stack([backend().scatter_add(group, x, n_groups) for x in weights.T])
        for weights in beyond
    )
    grouped = rows._replace(group=None if n_groups == 1 else group[rows.group])
    values = placements(grouped, totals, above if above.any() else None)
    weights = values if rows.weight is None else values * rows.weight
    return class_weights([rows._replace(weight=weights)], len(group))
