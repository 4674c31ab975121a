"""Sums of powers of values and weights, from which a mean's variance and skewness follow."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Array, Term
from fastmetrics.backends.vectorised.matching import evaluated

# The power of the weight, and of the value, in each sum.
WEIGHT_POWER, VALUE_POWER = np.tril_indices(5)


def term_values(term: Term, y: Array, p: Array) -> Array:
    """A term of each row, for vectors that have been checked."""
    y, p = np.asarray(y, np.float64), np.asarray(p, np.float64)
    return np.asarray(evaluated(term, y, p, term.parameter), np.float64)


def power_sums(
    values: Array, w: Array | None, group: Array | None, n_groups: int
) -> tuple[Array, Array]:
    """Each group's first value, and (group, 15) sums of w^k (value - that)^j for j <= k <= 4.

    Rows of zero weight are left out.
    """
    if w is not None and not w.all():
        kept = w > 0
        values, w, group = values[kept], w[kept], None if group is None else group[kept]
    centre = np.zeros(n_groups)
    if group is None:
        centre[:] = values[0] if len(values) else 0.0
    else:
        first = np.full(n_groups, len(group))
        np.minimum.at(first, group, np.arange(len(group)))
        centre = np.append(values, 0.0)[first]

    def powers(x: Array) -> list[Array]:
        square = x * x
        return [np.ones(len(x)), x, square, square * x, square * square]

    def total(x: Array) -> Array:
        return x.sum(keepdims=True) if group is None else np.bincount(group, x, n_groups)

    with np.errstate(all="ignore"):
        of_values = powers(values - (centre if group is None else centre[group]))
        if w is None:
            return centre, np.column_stack([total(x) for x in of_values])[:, VALUE_POWER]
        of_weights = powers(w.astype(np.float64))
        pairs = zip(WEIGHT_POWER, VALUE_POWER, strict=True)
        return centre, np.column_stack([total(of_weights[k] * of_values[j]) for k, j in pairs])
