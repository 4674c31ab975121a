"""The penalties to try: the user's own, or a grid that reaches the best one in any units."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError, arg
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_vector
from fastmetrics.inputs.domains import NOT_NEGATIVE
from fastmetrics.linear.problem import Associations, Problem
from fastmetrics.validation.columns import strongest

MOST_ALPHAS = 10_000
# Ridge never reaches zero. With less lasso than this, the grid starts where ridge leaves this share
# of a coefficient.
_NEARLY_NOTHING = 1e-3
# The usual end of the grid stands while it penalises no column more than this many times as hard
# as it would in standard units.
_SLACK = 10
_LENGTHENING = 100
# A fall over the last halving of the penalty counts if it is this many standard errors.
_MATERIAL_FALL = 0.05


class PenaltyGrid(NamedTuple):
    """`alphas` and `alpha_min_ratio`, checked. `given` is descending."""

    given: Array | None
    n_alphas: int
    min_ratio: float | None

    @classmethod
    def checked(cls, alphas: ArrayLike, min_ratio: float | None) -> PenaltyGrid:
        if min_ratio is not None:
            min_ratio = options.number("alpha_min_ratio", min_ratio, 0, 1, "()")
        if isinstance(alphas, Integral):
            return cls(None, options.whole("alphas", alphas, 1, MOST_ALPHAS), min_ratio)
        given = as_vector([alphas] if isinstance(alphas, Real) else alphas, "alphas")
        if not len(given):
            raise InputError(f"{arg('alphas')} is empty", "give a penalty, or how many to try")
        if len(given) > MOST_ALPHAS:
            raise InputError(
                f"{arg('alphas')} holds {len(given):,} penalties", f"give at most {MOST_ALPHAS:,}"
            )
        NOT_NEGATIVE.check(given, "alphas")
        return cls(np.sort(given.astype(np.float64))[::-1].copy(), len(given), min_ratio)

    def attempts(self, problem: Problem, all_rows: Associations) -> Iterator[Array]:
        """Descending penalties, then longer grids to try while the score is still falling."""
        if self.given is not None:
            yield self.given
            return
        start, weakest = _extent(problem, all_rows)
        steps = np.arange(self.n_alphas) / max(self.n_alphas - 1, 1)
        ratio = self.min_ratio or (1e-2 if len(problem.X) < problem.X.shape[1] else 1e-4)
        if self.min_ratio is not None:
            yield start * ratio**steps
            return
        while True:
            yield start * (min(1, _SLACK * weakest / start) * ratio) ** steps
            if ratio <= problem.tol:  # a weaker penalty would be lost in the tolerance
                return
            ratio /= _LENGTHENING

    def complaint(self, alphas: Array, best: int, has_coefficients: bool) -> str:
        """What to say if the user's own grid stops at the best penalty, and could go further."""
        if alphas[0] == alphas[-1] or (self.given is None and self.min_ratio is None):
            return ""
        if 0 < alphas[best] == alphas[-1]:
            end, further = "smallest", "smaller"
        elif best == 0 and has_coefficients and self.given is not None:
            end, further = "largest", "larger"
        else:
            return ""
        option = "alpha_min_ratio" if self.given is None else "alphas"
        return (
            f"the best penalty, {alphas[best]:.3g}, is the {end} in the grid, so a {further} one "
            f"may be better; leave out {arg(option)} for a grid that reaches the best"
        )


def _extent(problem: Problem, all_rows: Associations) -> tuple[float, float]:
    """Where the grid starts, and the least penalty that is still strong for some column.

    The lasso term grows with the units of y and the ridge term does not, and without `standardize`
    both depend on each column's units. So a fixed share of the start can be far from weak.
    """
    covariance, deviation, y_deviation = all_rows
    used = np.arange(len(deviation))
    if problem.screen is not None and len(used):
        used = strongest(covariance, deviation, problem.screen)
    used = used[(deviation[used] > 0) & (covariance[used] != 0)]
    if not len(used):  # nothing covaries with y, so every penalty gives the same fit
        return 1.0, 1.0
    pulls = np.abs(covariance[used]) / deviation[used]
    units = np.ones(len(used)) if problem.standardize else deviation[used]
    curvatures = units**2 * (y_deviation**2 if problem.binomial else 1.0)
    l1, l2 = np.float64(problem.l1_ratio), np.float64(1 - problem.l1_ratio)
    with np.errstate(divide="ignore", over="ignore"):
        start = (pulls * units).max() / l1
        if l1 < _NEARLY_NOTHING:
            start = min(start, curvatures.max() / _NEARLY_NOTHING)
        return start, min(pulls.max() * units.min() / l1, curvatures.min() / l2)


def is_still_falling(alphas: Array, loss: Array, error: Array) -> bool:
    """Whether the curve ends at or near its lowest point, and on its way down."""
    halving = max(int(np.count_nonzero(alphas >= 2 * alphas[-1])) - 1, 0)
    noise = np.nan_to_num(error[-1])
    return bool(
        loss[-1] <= np.nanmin(loss) + noise and loss[halving] - loss[-1] > _MATERIAL_FALL * noise
    )
