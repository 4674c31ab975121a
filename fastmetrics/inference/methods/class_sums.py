"""A metric of many classes after a few of them change, at a cost that ignores all the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.metric import Recipe
from fastmetrics.definitions.natures import OverClasses

# With fewer, the metric's own formula is as quick, and cancels less where one class is nearly all.
FEWEST_CLASSES = 32


def nature_over(recipe: Recipe, n_classes: int) -> OverClasses | None:
    """The metric as sums over classes, if it has that form and they are worth using."""
    is_sums = isinstance(recipe.nature, OverClasses) and n_classes >= FEWEST_CLASSES
    return recipe.nature if is_sums else None  # type: ignore[return-value]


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
