"""What the units show of the dependence of their rows."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inference.methods.base import Dependence, Method
from fastmetrics.inference.moments import Pieces
from fastmetrics.inference.units import UnitMap


def spread_of(pieces: Array, units: UnitMap, n_groups: int) -> Pieces:
    if not len(pieces):
        return Pieces(*np.zeros((4, n_groups)))
    spread = Pieces.of(pieces, units.group if n_groups > 1 else None, n_groups)
    if spread.count.all():
        return spread
    return Pieces(spread.count, *(np.where(spread.count > 0, x, 0.0) for x in spread[1:]))


def dependence_of(method: Method, spread: Pieces, n_units: Array) -> Dependence:
    """The design effect is never under 1. Where hardly any rows show a mistake, it cannot be
    measured, and tends to that of rows which are copies of each other (Korn and Graubard 1998).

    `n_units` is the effective number of units that hold the rows which the value rests on.
    """
    of_rows, rows_per_unit = method.error**2, np.fmax(method.n_basis / n_units, 1.0)
    measured = np.where(of_rows > 0, spread.second / of_rows, 1.0)
    doubt = np.exp(-np.fmin(method.n_mistakes, np.inf) / 1.5)
    is_used = spread.count > 1
    return Dependence(
        np.where(is_used, np.fmax(measured, rows_per_unit**doubt), 1.0),
        np.where(is_used, spread.degrees, np.inf),
        np.where(is_used, spread.skew, 0.0),
    )
