"""Arithmetic in the kernels' order, so that a call has the same bits whichever twin serves it.

That is slower than NumPy's own, which therefore serves when the NumPy back end was asked for.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import SUM_BLOCK, SUM_WIDTH, Array, Numeric, Term
from fastmetrics.backends.elementwise import as_in_kernels
from fastmetrics.config import settings


def must_match() -> bool:
    return settings().backend != "numpy"


def evaluated(term: Term, *arguments: Any) -> Array:
    """`term.function` of all its arguments, with no warning for what is not finite."""
    token = as_in_kernels.set(must_match())
    try:
        with np.errstate(all="ignore"):
            return term.function(*arguments)
    finally:
        as_in_kernels.reset(token)


def sum_in_turn(values: Array, axis: int = -1) -> Numeric:
    """The sum as a plain loop makes it."""
    if not (must_match() and values.shape[axis]):
        return values.sum(axis, np.float64)
    return values.cumsum(axis, np.float64).take(-1, axis) + 0.0


def sum_in_strips(values: Array) -> Numeric:
    """The sum along the last axis, as `compiled.strips` makes it."""
    *lead, length = values.shape
    if not (must_match() and length):
        return values.sum(-1, np.float64)
    # Zeros fill the last strip, and change no sum.
    width = min(SUM_WIDTH, 1 << (length - 1).bit_length())
    n_strips = min(-(-length // width), SUM_BLOCK // SUM_WIDTH)
    padded = np.zeros((*lead, length + -length % (n_strips * width)))
    padded[..., :length] = values
    # Along any axis but the last, NumPy adds in turn.
    sums = padded.reshape(*lead, -1, n_strips, width).sum(-2)
    while width := width // 2:
        sums = sums[..., :width] + sums[..., width:]
    return sum_in_turn(sums[..., 0])


def dot(a: Array, b: Array) -> Numeric:
    """Along the last axis, and without BLAS, whose sums depend on its own thread count."""
    return sum_in_strips(a * b) if must_match() else np.einsum("...i,...i", a, b)


def reduced(term: Term, values: Array) -> Numeric:
    """A term's sum or maximum along the last axis."""
    if term.reduce == "sum":
        return sum_in_strips(values)
    return np.maximum.reduce(values, -1, np.float64, initial=-np.inf) + 0.0


def segments_as_rows(values: Array, starts: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Segments of like length at a time: their numbers, positions, and values padded with zeros.

    The padding has the position -1. Lengths in one matrix lie between the same powers of two.
    """
    lengths = np.diff(starts, append=len(values))
    powers, extended = np.frexp(lengths)[1], np.append(values, 0.0)
    for power in np.flatnonzero(np.bincount(powers)):
        chosen = np.flatnonzero(powers == power)
        depth = np.arange(lengths[chosen].max())
        positions = np.where(depth < lengths[chosen, None], starts[chosen, None] + depth, -1)
        yield chosen, positions, extended[positions]
