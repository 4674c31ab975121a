"""A Cholesky factor that gains and loses rows, inside a kernel.

`lower` is the factor over the first `size` of `members`. The rows of `spare` are named below.
"""

from __future__ import annotations

import math

from fastmetrics.backends.compiled.intrinsics import unsigned
from fastmetrics.backends.compiled.jit import Out, inlined
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.compiled.dot_product import add_product

# The reciprocals of the diagonal, and the rotations of a removal.
PIVOT, _COSINE, _SINE = range(3)
SPARE_ROWS = 3


@inlined
def solve_lower(lower: Array, size: int, spare: Array, target: Out) -> None:
    for i in range(unsigned(size)):
        total = 0.0
        for j in range(i):
            total = add_product(total, lower[i, j], target[j])
        target[i] = (target[i] - total) * spare[PIVOT, i]


@inlined
def append(
    lower: Out,
    members: Out,
    size: int,
    spare: Out,
    products: Array,
    new: int,
    diagonal: float,
    damping: float,
) -> None:
    """Add the member `new`, given its row of the matrix."""
    row, left = lower[size], diagonal
    for i in range(unsigned(size)):
        row[i] = products[unsigned(members[i])]
    solve_lower(lower, size, spare, row)
    for i in range(unsigned(size)):
        left = add_product(left, -row[i], row[i])
    row[size] = math.sqrt(max(left, 0.0) + damping * diagonal)
    members[size], spare[PIVOT, size] = new, 1 / row[size]


@inlined
def remove(lower: Out, members: Out, size: int, spare: Out, place: int) -> None:
    """Close the gap at `place`, and restore the triangle by Givens rotations."""
    for row in range(unsigned(place), unsigned(size - 1)):
        below = row + unsigned(1)
        members[row], carried = members[below], lower[below, place]
        for i in range(unsigned(place)):
            lower[row, i] = lower[below, i]
        for i in range(unsigned(place), row):
            x, cosine, sine = lower[below, i + unsigned(1)], spare[_COSINE, i], spare[_SINE, i]
            lower[row, i], carried = cosine * carried + sine * x, cosine * x - sine * carried
        x = lower[below, below]
        lower[row, row] = math.sqrt(carried * carried + x * x)
        spare[PIVOT, row] = inverse = 1 / lower[row, row]
        spare[_COSINE, row], spare[_SINE, row] = carried * inverse, x * inverse
