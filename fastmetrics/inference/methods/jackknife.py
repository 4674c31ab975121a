"""How much each unit moves a metric, from the metric's value without it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.natures import OverClasses
from fastmetrics.inference.methods import class_sums
from fastmetrics.inference.units import UnitMap
from fastmetrics.inputs.encoding import positions_in
from fastmetrics.statistics.base import Regrouping, State, Statistic
from fastmetrics.statistics.class_entries import ByClass, ClassEntries
from fastmetrics.statistics.moments import Spread

if TYPE_CHECKING:
    from fastmetrics.inference.methods.base import Method

_VALUES_AT_ONCE = 1 << 19


def less(total: Array, part: Array) -> Array:
    """Exactly 0 where only rounding would be left."""
    left = total - part
    return left * (abs(left) > 1e-10 * abs(part))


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
        return less(total.reshape(own.shape), own)

    return type(whole)(*map(rest, whole._fields, whole, part))


def _by_unit(statistic: Statistic, state: State, units: UnitMap) -> State:
    taken = statistic.take(state, units.entries)
    if np.array_equal(units.unit, np.arange(len(units.group))):
        return taken
    return statistic.merge([taken], Regrouping([units.unit], len(units.group)))


def _moves_of_classes(
    nature: OverClasses, statistic: ByClass, whole: State, part: State, units: UnitMap
) -> tuple[Array, Array]:
    """Each unit's move, from the classes it has rows of; and the units too large for that way."""
    whole, part = (
        x if isinstance(x, ClassEntries) else statistic.entries_of(x) for x in (whole, part)
    )
    place = positions_in(whole.classes, part.classes, "the labels")[part.places[0]]
    own = whole.cells().searchsorted(units.group[part.group] * np.int64(len(whole.classes)) + place)
    sums = [
        backend().scatter_add(whole.group, x, whole.n_groups)[units.group]
        for x in class_sums.parts_of(nature, whole.sums)
    ]
    before = whole.sums.take(own, axis=1)
    moves = -class_sums.gains(nature, sums, before, less(before, part.sums), part.group)
    total, weight = (
        backend().scatter_add(x.group, x.sums[0] + x.sums[2], x.n_groups) for x in (whole, part)
    )
    largest_class = np.zeros(whole.n_groups)
    np.maximum.at(largest_class, whole.group, whole.sums[:3].sum(axis=0))
    limit = class_sums.largest_change(nature, total, largest_class)
    return moves, np.flatnonzero(weight >= limit[units.group])


def _moves(
    method: Method, wholes: Sequence[State], parts: Sequence[State], units: UnitMap
) -> Array:
    """The value less that without each unit."""
    recipe, moves, width = method.given.recipe, np.empty(len(units.group)), 16
    left = np.arange(len(moves))  # for the metric's own formula
    if isinstance(first := recipe.statistics[0], ByClass):
        n_classes = len(wholes[0].classes)
        if nature := class_sums.nature_over(recipe, n_classes):
            moves, left = _moves_of_classes(nature, first, wholes[0], parts[0], units)
        width = max(n_classes**first.n_axes, width)
        most_trials = np.bincount(units.group[left]).max(initial=0)
        class_sums.refuse_too_many(method.given.metric, n_classes, most_trials, width)
    size = max(_VALUES_AT_ONCE // width, 1)
    for start in range(0, len(left), size):
        some = left[start : start + size]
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
    return moves


def jackknife_pieces(
    method: Method, wholes: Sequence[State], by_entry: Sequence[State], units: UnitMap
) -> Array:
    """A piece for each unit, from the value without it. Their squares add up to the variance.

    With few or unequal clusters that is safer than the plain sandwich (MacKinnon, Nielsen and Webb
    2023). `wholes` and `by_entry` are the states of the recipe's statistics.
    """
    if not len(units.group):
        return np.empty(0)
    pairs = zip(method.given.recipe.statistics, by_entry, strict=True)
    moves = _moves(method, wholes, [_by_unit(*pair, units) for pair in pairs], units)
    # Leaving a unit out moves a ratio by more than its share, and a total by just that.
    return centred(moves, units, len(method.value), np.where(method.is_total, 0.5, -0.5))


def centred(values: Array, units: UnitMap, n_groups: int, power: Numeric) -> Array:
    """Less their group's mean, and times k / (k - 1) to `power`, where it has k units."""
    counts = backend().scatter_add(units.group, None, n_groups)
    mean = backend().scatter_add(units.group, values, n_groups) / counts
    return (values - mean[units.group]) * ((counts / (counts - 1)) ** power)[units.group]
