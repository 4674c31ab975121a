"""A metric of many classes after a few of them change, at a cost that ignores all the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Metric, Recipe
from fastmetrics.definitions.natures import OverClasses
from fastmetrics.errors import InputError, arg

# With fewer, the metric's own formula is as quick, and cancels less where one class is nearly all.
FEWEST_CLASSES = 32
_FEWEST_NEGATIVES = 1e-3  # as a share of all the weight; with fewer, rounding swamps the sums
# The most counts that a metric's own formula may read for one group, over all its trials.
MOST_COUNTS = 10**10  # about ten minutes' work


class TooManyClassesError(InputError):
    """The formula for an interval would take too long. Where the rows are at hand, resample."""


def nature_over(recipe: Recipe, n_classes: int) -> OverClasses | None:
    """The metric as sums over classes, if it has that form and they are worth using."""
    is_sums = isinstance(recipe.nature, OverClasses) and n_classes >= FEWEST_CLASSES
    return recipe.nature if is_sums else None  # type: ignore[return-value]


def largest_change(nature: OverClasses, total: Array, largest_class: Array) -> Array:
    """For each group, the weight that a trial must stay under for the sums to be right.

    `largest_class` is the most TP + FP + FN of any class. Other trials need the metric's formula.
    """
    if not nature.implies_negatives:
        return np.full(len(total), np.inf)
    negatives = total - largest_class
    return np.where(negatives > _FEWEST_NEGATIVES * total, negatives / 2, 0.0)


def refuse_too_many(metric: Metric, n_classes: int, n_trials: int, n_counts: int) -> None:
    """Each trial by the metric's own formula reads `n_counts` counts."""
    if int(n_trials) * n_counts > MOST_COUNTS:
        raise TooManyClassesError(
            f"{n_classes:,} classes are too many for an interval of {metric.name}, which would "
            f"score them all again {n_trials:,} times",
            f"use evaluate on rows in memory, or leave out {arg('ci=True')} or that metric",
        )


def parts_of(nature: OverClasses, counts: Array | Sequence[Array]) -> Sequence[Array]:
    """From the TP, FP, FN and `seen` of some classes."""
    tp, fp, fn, seen = counts
    return nature.parts(tp, fp, fn, seen > 0)


def gains(
    nature: OverClasses,
    wholes: Sequence[Array],
    before: Array | Sequence[Array],
    after: Array | Sequence[Array],
    trial: Array | None = None,
) -> Array:
    """What each trial adds to the value. `wholes` has the sums of its group.

    `before` and `after` have the counts of the classes changed: one in each trial,
    unless `trial` numbers them.
    """
    changes = list(map(np.subtract, parts_of(nature, after), parts_of(nature, before)))
    if trial is not None:
        changes = [backend().scatter_add(trial, x, len(wholes[0])) for x in changes]
    return nature.finish(*map(np.add, wholes, changes)) - nature.finish(*wholes)
