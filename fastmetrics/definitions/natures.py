"""What a metric declares itself to be, so that `inference` can choose its interval.

Most declare nothing: a mean, a function of sums and a function of counts are known by their
statistics, and anything else is resampled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastmetrics.backends.datatypes import Numeric
from fastmetrics.statistics.counts import Confusion
from fastmetrics.statistics.sums import Sum


def unchanged(value: Numeric) -> Numeric:
    return value


@dataclass(frozen=True)
class Nature:
    pass


@dataclass(frozen=True)
class Share(Nature):
    """`scale` of hits / (hits + misses). `parts` adds up the cells of each; `scale` rises."""

    parts: Callable[[Confusion], tuple[Numeric, Numeric]]
    scale: Callable[[Numeric], Numeric] = unchanged


@dataclass(frozen=True)
class OverClasses(Nature):
    """A function of a few sums over the classes, so that a change to one class is cheap to try.

    `parts` gives what a class adds to each sum, from its TP, FP and FN and whether it is seen.
    `finish` turns the sums into the value. `implies_negatives` says that `finish` gets TN by
    subtracting large sums, which fails where few rows lie outside one class.
    """

    parts: Callable[[Numeric, Numeric, Numeric, Numeric], Sequence[Numeric]]
    finish: Callable[..., Numeric]
    implies_negatives: bool = False


@dataclass(frozen=True)
class Mean(Nature):
    """A function of the mean of one value per row, which for several outputs is their mean.

    `worst` gives, from the number of rows, the value of a row so bad that none may have been seen.
    The mean cannot pass `most`, where that is less than the metric's range allows.
    """

    worst: Callable[[Numeric], Numeric] | None = None
    most: float = math.inf


@dataclass(frozen=True)
class Stakes(Nature):
    """A sum of costs. `of_rows` gives what a wrong decision on each row would add or save."""

    of_rows: Sum


@dataclass(frozen=True)
class Concordance(Nature):
    """`offset + slope *` the chance that a positive outscores a negative, averaged over columns."""

    slope: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class MeanPrecision(Nature):
    """The mean over positives of the precision at their score, averaged over columns."""


@dataclass(frozen=True)
class SumOfGaps(Nature):
    """Absolute gaps, added over bins. Noise can only raise it from zero."""


@dataclass(frozen=True)
class LargestGap(Nature):
    """The largest gap between two classes' distributions. Noise can only raise it from zero."""
