"""Weighted quantiles as terms of the sweep, and a short cut that sorts only the rows near one."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Scored, Step, Term
from fastmetrics.backends.elementwise import minimum, where
from fastmetrics.backends.sampling import sample_positions
from fastmetrics.backends.threads import SMALLEST_CHUNK
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.tally import (
    QUANTILE_FUNCTIONS,
    ROUNDING,
    Swept,
    Tally,
    TallySource,
    sweep_with,
)

_SAMPLE = 1 << 14
_MARGIN = 5 * 0.5 / _SAMPLE**0.5  # five standard errors of a sampled share


def upper_quantile(s: Step, share: float) -> Numeric:
    """The highest score at which the weight above reaches `1 - share` of the total."""
    slack = minimum(ROUNDING * s.positives, (s.tp1 - s.tp0) / 4)
    reached = (s.tp1 >= (1 - share) * s.positives - slack) & (s.tp1 > s.tp0)
    return where(reached, s.score, -np.inf)


def lower_quantile(s: Step, share: float) -> Numeric:
    """The highest score at which it passes that. The two differ if a score splits it exactly."""
    slack = minimum(ROUNDING * s.positives, (s.tp1 - s.tp0) / 4)
    passed = (s.tp1 > (1 - share) * s.positives + slack) & (s.tp1 > s.tp0)
    return where(passed, s.score, -np.inf)


QUANTILE_FUNCTIONS.update([upper_quantile, lower_quantile])


def quantile_terms(share: float) -> tuple[Term, Term]:
    return Term(upper_quantile, share, "max"), Term(lower_quantile, share, "max")


def _midpoint(upper: Numeric, lower: Numeric) -> Numeric:
    if isinstance(upper, float) and lower > -np.inf:
        return lower + (upper - lower) / 2
    lower = np.where(lower > -np.inf, lower, upper)  # nothing lies below the minimum
    with np.errstate(invalid="ignore"):
        return lower + (upper - lower) / 2


def quantile(swept: Swept, share: float) -> Numeric:
    upper, lower = quantile_terms(share)
    return _midpoint(swept.values[upper], swept.values[lower])


def quantile_of(rows: Rows, source: TallySource, share: float) -> Numeric:
    """The exact quantile of each column of `source`, over rows without groups."""
    if len(rows) >= SMALLEST_CHUNK and (found := _from_bracket(rows, source, share)) is not None:
        return found
    if rows.w is None and len(rows) < SMALLEST_CHUNK:
        ordered = [backend().ascending(x.score) for x in source.columns(rows)]
        return _of_equal_weights(np.array(ordered), share)
    tally = Tally(source, quantile_terms(share))
    return quantile(tally.summarise(tally.of(rows)), share)


def _of_equal_weights(ordered: Array, share: float) -> Numeric:
    n_rows = ordered.shape[1]
    below, slack = share * n_rows, ROUNDING * n_rows
    lower = ordered[:, max(math.ceil(below - slack) - 1, 0)]
    upper = ordered[:, min(math.floor(below + slack), n_rows - 1)]
    values = lower + (upper - lower) / 2
    return values if len(values) > 1 else values.item()


def _from_bracket(rows: Rows, source: TallySource, share: float) -> Numeric | None:
    """Bracket the quantile from a sample, and sweep the bracket alone. None if it missed."""
    picked = sample_positions(len(rows), _SAMPLE)
    sample = Rows(rows.y[picked], rows.p[picked], None if rows.w is None else rows.w[picked])
    try:
        brackets = [_bracket(piece, share) for piece in source.columns(sample.block())]
    except ValueError:
        return None  # the full pass names the first bad value

    def split(block: Rows) -> list[tuple[Scored, float, float]]:
        parts = []
        for piece, (low, high) in zip(source.columns(block), brackets, strict=True):
            over = piece.score > high
            inside = piece.take(np.flatnonzero((piece.score >= low) ^ over))
            _, (above, _, _, rest) = backend().count_binary(over, over, piece.weight)
            parts.append((inside, above, above + rest))
        return parts

    found = []
    for column in zip(*rows.map(split), strict=True):
        pieces, above, total = zip(*column, strict=True)
        if not sum(above) < (1 - share - 2 * ROUNDING) * sum(total):
            return None
        weights: Array = np.array([[[sum(above), 0.0]], [[sum(total), 0.0]]])
        _, _, upper, lower = sweep_with(pieces, quantile_terms(share), *weights)
        if lower == -np.inf:
            return None
        found.append(_midpoint(upper, lower))
    return found[0] if len(found) == 1 else np.array(found)


def _bracket(sample: Scored, share: float) -> tuple[float, float]:
    if sample.weight is None:
        ordered = backend().ascending(sample.score)
        places = (np.array([share - _MARGIN, share + _MARGIN]) * len(ordered)).astype(int)
    else:
        order = backend().descending_order(sample.score)[::-1]
        ordered, below = sample.score[order], np.cumsum(sample.weight[order], dtype=float)
        places = np.searchsorted(
            below, np.array([share - 2 * _MARGIN, share + 2 * _MARGIN]) * below[-1]
        )
    low, high = ordered[places.clip(0, len(ordered) - 1)]
    return low, high
