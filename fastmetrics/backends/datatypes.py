"""The types that cross between the back ends and the layers built on them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A number or an array of numbers: terms and finishers work on either.
Numeric: TypeAlias = Any
# The closed intervals that y and p must lie in: (y low, y high, p low, p high).
Limits: TypeAlias = tuple[float, float, float, float]
Reduction: TypeAlias = Literal["sum", "max"]

_DOUBLE = {np.dtype(np.float64)}
LARGEST = sys.float_info.max
# Resamples are reduced this many at a time, side by side, so that each step is a vector operation.
LANES = 32
# Long sums keep this many partial sums, and total them after each block: see `compiled.strips`.
SUM_WIDTH, SUM_BLOCK = 128, 2048
# Values are added in turn instead in a row of up to so many columns, or a sweep of fewer steps.
NARROW_ROW, FEW_STEPS = 32, 16


class Term(NamedTuple):
    """A branch-free expression, its one parameter, and how its values are reduced.

    A term of a row is `function(y, p, parameter)`. A term of a step of the sweep is
    `function(step, parameter)`. Both call only what `elementwise` offers.
    """

    function: Callable[..., Any]
    parameter: float = 0.0
    reduce: Reduction = "sum"

    def of(self, *arguments: Any) -> Any:
        return self.function(*arguments, self.parameter)

    @property
    def identity(self) -> float:
        return 0.0 if self.reduce == "sum" else -np.inf

    @property
    def ufunc(self) -> np.ufunc:
        return np.add if self.reduce == "sum" else np.maximum


def weighted(term: Term, values: Array, w: Array | None) -> Array:
    """What each row brings to the reduction of `term`, given its value and weight."""
    if w is None:
        return values
    with np.errstate(invalid="ignore"):
        return np.where(w > 0, values * w if term.reduce == "sum" else values, term.identity)


class Step(NamedTuple):
    """The move of the threshold down to `score`, with the weight flagged before and after it.

    Where positives are rare, a run of steps that flag only negatives may come as one, or a step may
    flag nothing; `score` then means nothing. No term's result may depend on that.
    """

    score: Numeric
    tp0: Numeric
    fp0: Numeric
    tp1: Numeric
    fp1: Numeric
    positives: Numeric
    negatives: Numeric


class Scored(NamedTuple):
    """Rows for the sweep, in any order. Scores are finite, and weights finite and not negative."""

    score: Array
    positive: Array
    weight: Array | None = None
    group: Array | None = None

    def take(self, index: Any) -> Scored:
        score, positive, weight, group = self
        return Scored(
            score[index],
            positive[index],
            None if weight is None else weight[index],
            None if group is None else group[index],
        )


def score_type(pieces: Sequence[Scored]) -> np.dtype[Any]:
    """The dtype that holds every piece's scores without merging any two."""
    dtypes = {piece.score.dtype for piece in pieces}
    if dtypes == _DOUBLE:
        return pieces[0].score.dtype
    if any(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in dtypes):
        wide = [piece.score for piece in pieces if piece.score.dtype.kind in "iu"]
        if any(x.size and max(int(x.max()), -int(x.min())) > 2**53 for x in wide):
            return np.result_type(*dtypes) if len(dtypes) == 1 else np.dtype(np.longdouble)
    return np.result_type(np.float32, *dtypes)


def flip_negatives(bits: Array) -> Array:
    """Between floats' bits and signed integers in the same order. It is its own inverse."""
    top = 8 * bits.itemsize - 1
    return bits ^ ((bits >> top) & ((1 << top) - 1))


def joined(pieces: Sequence[Scored]) -> Scored:
    """The pieces as one."""
    weight = group = None
    if any(piece.weight is not None for piece in pieces):
        weight = np.concatenate(
            [np.ones(len(x.score)) if x.weight is None else x.weight for x in pieces], dtype=float
        )
    if pieces[0].group is not None:
        group = np.concatenate([piece.group for piece in pieces])
    score = np.concatenate([x.score for x in pieces], dtype=score_type(pieces), casting="unsafe")
    return Scored(score, np.concatenate([piece.positive for piece in pieces]), weight, group)


def spans(starts: Array, sizes: Array) -> Array:
    """The positions of several spans, one after another."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


class Tallied(NamedTuple):
    """One range of the sorted rows: each group's distinct scores, descending, and their weights.

    Group `first_group + k` ends before entry `ends[k]`. Running weights start from zero in each
    group and range.
    """

    score: Array
    tp: Array
    fp: Array
    ends: Array
    first_group: int = 0


class Beyond(NamedTuple):
    """What a range of scores must know of the others. Both are (group, [positive, negative])."""

    above: Array
    totals: Array


class Hits(NamedTuple):
    """The rows whose gain is not zero, in their order, and where each stands in its list."""

    owner: Array  # the number of its list
    gain: Array
    above: Array  # how many rows of the list score higher
    through: Array  # and how many score at least as high, itself included
    hits_above: Array  # the same two counts, among hits alone
    hits_through: Array
    starts: Array  # where each list's hits start, then where the last ends
