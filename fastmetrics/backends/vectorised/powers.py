"""Sums of powers of values and weights, from which a mean's variance and skewness follow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array, Term
from fastmetrics.backends.vectorised.matching import evaluated

VALUE_POWER = np.tril_indices(5)[1]  # in each sum


def term_values(term: Term, y: Array, p: Array) -> Array:
    """A term of each row, for vectors that have been checked."""
    y, p = np.asarray(y, np.float64), np.asarray(p, np.float64)
    return np.asarray(evaluated(term, y, p, term.parameter), np.float64)


def _total(a: Array, b: Array | None, group: Array | None, n_groups: int) -> Array:
    """Each group's sum of a times b."""
    if group is not None:
        return np.bincount(group, a if b is None else a * b, n_groups)
    return a.sum(dtype=float, keepdims=True) if b is None else np.einsum("i,i", a, b)[None]


def power_sums(
    term: Term, y: Array, p: Array, w: Array | None, group: Array | None, n_groups: int
) -> tuple[Array, Array]:
    """Each group's first value of a term, and its sums of w^k (value - that)^j for j <= k <= 4.

    Rows of zero weight are left out.
    """
    values = term_values(term, y, p)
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

    pairs: tuple[tuple[Array, Array | None], ...]
    with np.errstate(all="ignore"):
        d = values - (centre if group is None else centre[group])
        if w is None:
            square = d * d
            pairs = (d, None), (d, d), (square, d), (square, square)
            count = np.array([len(d)]) if group is None else np.bincount(group, minlength=n_groups)
            sums = np.column_stack([count, *(_total(a, b, group, n_groups) for a, b in pairs)])
            return centre, sums[:, VALUE_POWER]
        u = w.astype(np.float64, copy=False)
        v = u * d
        uu, uv, vv = u * u, u * v, v * v
        pairs = (u > 0, None), (u, None), (v, None), (u, u), (u, v), (v, v)
        pairs += (
            (uu, u),
            (uu, v),
            (vv, u),
            (vv, v),
            (uu, uu),
            (uu, uv),
            (uu, vv),
            (uv, vv),
            (vv, vv),
        )
        return centre, np.column_stack([_total(a, b, group, n_groups) for a, b in pairs])


def features(columns: Sequence[Array], squared: Array, centre: Array, group: Array | None) -> Array:
    """Ones, then each column less its group's centre or, if `squared`, the last one's square."""
    v = np.ones((1 + len(columns), len(columns[0])))
    for k, values in enumerate(columns):
        own = centre[0, k] if group is None else centre[group, k]
        np.square(v[k], out=v[k + 1]) if squared[k] else np.subtract(values, own, out=v[k + 1])
    return v


def product_sums(
    columns: Sequence[Array],
    squared: Array,
    centre: Array,
    w: Array | None,
    group: Array | None,
) -> Array:
    """For each group, the sum of w² v vᵀ over the rows' `features` v, above a last row of w v."""
    with np.errstate(all="ignore"):
        v = features(columns, squared, centre, group)
        weighted = v if w is None else np.where(w > 0, v * w, 0.0)
        out = np.empty((len(centre), len(v) + 1, len(v)))
        for k, a in enumerate(weighted):
            for j, b in enumerate(weighted[: k + 1]):
                out[:, k, j] = out[:, j, k] = _total(a, b, group, len(out))
            out[:, -1, k] = out[:, 0, k] if w is None else _total(a, None, group, len(out))
    return out
