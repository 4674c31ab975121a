"""How much each unit moves a metric, from the metric's value without it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.units import UnitMap
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.statistics.base import Regrouping, State, Statistic
from fastmetrics.statistics.class_entries import ByClass
from fastmetrics.statistics.moments import Spread

if TYPE_CHECKING:
    from fastmetrics.inference.methods.base import Method

_VALUES_AT_ONCE = 1 << 19


def _without(statistic: Statistic, whole: State, part: State) -> State:
    """The state of the rows of `whole` that are not in `part`."""
    if isinstance(statistic, ByClass):
        whole, part = statistic.in_full(whole), statistic.in_full(part)
        if not np.array_equal(whole.classes, part.classes):
            places = positions_in(whole.classes, part.classes, "the labels")
            part = statistic.widened(part, whole.classes, places)
    if isinstance(whole, Spread):
        shift = part.centre - whole.centre
        first = part.first + part.weight * shift
        part = part._replace(first=first, second=part.second + shift * (part.first + first))

    def rest(name: str, total: Array, own: Array) -> Array:
        if name in ("classes", "centre"):
            return total
        left = total.reshape(own.shape) - own
        return left * (abs(left) > 1e-10 * abs(own))  # less is rounding

    return type(whole)(*map(rest, whole._fields, whole, part))


def _by_unit(statistic: Statistic, state: State, units: UnitMap) -> State:
    taken = statistic.take(state, units.entries)
    if np.array_equal(units.unit, np.arange(len(units.group))):
        return taken
    return statistic.merge([taken], Regrouping([units.unit], len(units.group)))


def jackknife_pieces(
    method: Method, wholes: Sequence[State], by_entry: Sequence[State], units: UnitMap
) -> Array:
    """A piece for each unit, from the value without it. Their squares add up to the variance.

    With few or unequal clusters that is safer than the plain sandwich (MacKinnon, Nielsen and Webb
    2023). `wholes` and `by_entry` are the states of the recipe's statistics.
    """
    recipe, moves = method.given.recipe, np.empty(len(units.group))
    if not len(moves):
        return moves
    parts = [_by_unit(*pair, units) for pair in zip(recipe.statistics, by_entry, strict=True)]
    first = recipe.statistics[0]
    width = len(wholes[0].classes) ** first.n_axes if isinstance(first, ByClass) else 16
    size = max(_VALUES_AT_ONCE // max(width, 16), 1)
    for start in range(0, len(moves), size):
        some = np.arange(start, min(start + size, len(moves)))
        rests = (
            _without(
                statistic, statistic.take(whole, units.group[some]), statistic.take(part, some)
            )
            for statistic, whole, part in zip(recipe.statistics, wholes, parts, strict=True)
        )
        value, undefined = recipe.apply(*rests)
        if method.given.metric.binary:
            value = np.where(undefined, np.nan, value)
        moves[some] = method.value[units.group[some]] - value
    # Leaving a unit out moves a ratio by more than its share, and a total by just that.
    return centred(moves, units, len(method.value), np.where(method.is_total, 0.5, -0.5))


def centred(values: Array, units: UnitMap, n_groups: int, power: Numeric) -> Array:
    """Less their group's mean, and times k / (k - 1) to `power`, where it has k units."""
    counts = backend().scatter_add(units.group, None, n_groups)
    mean = backend().scatter_add(units.group, values, n_groups) / counts
    return (values - mean[units.group]) * ((counts / (counts - 1)) ** power)[units.group]
