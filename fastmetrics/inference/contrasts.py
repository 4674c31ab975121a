"""Differences between cells of one `Evidence`, alone and many at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference import differences, joint_draws
from fastmetrics.inference.formulas import Limits, tail_at
from fastmetrics.inference.methods.base import NO_INTERVAL, TOO_FEW
from fastmetrics.inference.uncertainty import Difference
from fastmetrics.results.estimates import Estimates

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence

# The positions of a model and of a group: numbers, or arrays that broadcast.
Cell: TypeAlias = tuple[Any, Any]

_LEVELS = (0.25, 0.6, 1.0, 1.5, 2.4, 2.9, 3.5, 4.2, 5.0, 6.5, 9.0, 14.0, 22.0, 37.0)


def inverted(reach_at: Callable[[float], Array], distance: Array, z: float) -> Array:
    """The two-sided p-value: the level at which the reach toward zero equals `distance`.

    It is interpolated between fixed levels and `z`, so it always agrees with the interval at `z`.
    """
    found, last_z, last = np.full(distance.shape, _LEVELS[-1]), 0.0, np.zeros(distance.shape)
    is_open = distance > 0
    for level in sorted({*_LEVELS, z}):
        if not is_open.any():
            break
        reach = np.fmax(reach_at(level), last)
        reached = is_open & (reach >= distance)
        with np.errstate(all="ignore"):
            between = last_z + (level - last_z) * (distance - last) / (reach - last)
        found[reached] = between[reached]
        is_open, last_z, last = is_open & ~reached, level, reach
    return np.where(distance > 0, 2 * tail_at(found), np.where(distance == 0, 1.0, np.nan))


class Contrasts:
    """Cells `a` less cells `b`, or over them, in the shape that their positions broadcast to.

    Two models in one group are compared row by row. Cells of different groups are compared through
    their own intervals, and their correlation where clusters span the groups.
    """

    def __init__(
        self, evidence: Evidence, name: str, a: Cell, b: Cell, ratio: bool = False
    ) -> None:
        positions = np.broadcast_arrays(*a, *b)
        self.evidence, self.name, self.shape, self._ratio = (
            evidence,
            name,
            positions[0].shape,
            ratio,
        )
        first, own, second, other = (x.ravel() for x in positions)
        self.a, self.b = (first, own), (second, other)
        self._values = evidence.values(name)
        with np.errstate(invalid="ignore"):
            self._difference = self._values[self.a] - self._values[self.b]

    @cached_property
    def _parts(self) -> list[tuple[Array, Difference]]:
        with np.errstate(all="ignore"):
            return list(differences.parts_of(self.evidence, self.name, self.a, self.b, self._ratio))

    def _gathered(self, value_of: Callable[[Any], Any], blank: Any = np.nan) -> Array:
        out = np.full(len(self._difference), blank, object if isinstance(blank, str) else float)
        with np.errstate(all="ignore"):
            for index, part in self._parts:
                out[index] = value_of(part)
        return out

    @cached_property
    def _error(self) -> Array:
        own = self.evidence.errors(self.name)
        known = 0 * (own[self.a] + own[self.b] + self._difference)
        return self._gathered(lambda part: part.error) + known

    def _reaches(self, z: float) -> Array:
        out = np.zeros((2, len(self._difference)))
        with np.errstate(all="ignore"):
            for index, part in self._parts:
                out[0, index], out[1, index] = part.reaches(z)
            return np.maximum(out, self._least_reach(z)) + 0 * self._error

    def _least_reach(self, z: float) -> Array:
        """The sign test's, had every row gone one way. A few rows that happen to differ by the
        same amount show no spread, but are still only a few.
        """
        gap, n_rows = self._gap_in_rows
        return gap * -2 * np.expm1(np.log(tail_at(z)) / n_rows)

    @cached_property
    def _gap_in_rows(self) -> tuple[Array, Array]:
        """Between two models on the same rows, and the number of those."""
        gap = abs(self._values[self.a] - self._values[self.b]) * (self.a[1] == self.b[1])
        return gap, np.maximum(np.ravel(self.evidence.n)[self.a[1]], 1)

    def shifted(self, amount: Numeric) -> Contrasts:
        """With a known amount added to each difference, such as a correction for optimism."""
        moved = Contrasts(self.evidence, self.name, self.a, self.b)
        moved.shape, moved._parts = self.shape, self._parts
        moved._difference = self._difference + np.broadcast_to(amount, self.shape).ravel()
        return moved

    @property
    def value(self) -> Array:
        with np.errstate(all="ignore"):
            flat = self._values[self.a] / self._values[self.b] if self._ratio else self._difference
        return flat.reshape(self.shape)

    @property
    def standard_error(self) -> Array:
        if not self._ratio:
            return self._error.reshape(self.shape)
        return (self._gathered(lambda x: x.ratio_error) + 0 * self._error).reshape(self.shape)

    def limits(self, z: float) -> Limits:
        if self._ratio:
            ends = np.ones((2, len(self._difference)))
            with np.errstate(all="ignore"):
                for index, part in self._parts:
                    ends[0, index], ends[1, index] = part.ratio_limits(z)
            ends += 0 * self._error
        else:
            lowest, highest = self.evidence.plan.metrics[self.name].range
            ends = self._difference + [[-1], [1]] * self._reaches(z)
            ends = ends.clip(lowest - highest, highest - lowest)
        return ends[0].reshape(self.shape), ends[1].reshape(self.shape)

    @cached_property
    def pvalue(self) -> Array:
        """Of each on its own, against no difference."""
        difference = self._difference
        scale = np.maximum(abs(self._values[self.a]), abs(self._values[self.b]))
        distance = abs(difference) * (abs(difference) > 1e-12 * scale) + 0 * self._error
        found = self._gathered(lambda part: part.exact_pvalue)
        is_shifted = difference != self._values[self.a] - self._values[self.b]
        if (is_open := np.isnan(found) | is_shifted).any():

            def toward_zero(z: float) -> Array:
                down, up = self._reaches(z)
                return np.where(difference <= 0, up, down)

            found = np.where(
                is_open, inverted(toward_zero, distance * is_open, self.evidence.z), found
            )
        return np.maximum(found + 0 * distance, 1e-300).reshape(self.shape)

    def estimates(self, z: float | None = None, pvalue: Array | None = None) -> Estimates:
        low, high = self.limits(self.evidence.z if z is None else z)
        names = self._gathered(lambda part: part.name, "").reshape(self.shape)
        has_none = np.isnan(low) & (self._parts[0][1].name is not NO_INTERVAL)
        return Estimates(
            self.value,
            low,
            high,
            self.standard_error,
            self.pvalue if pvalue is None else pvalue,
            method=np.where(has_none, TOO_FEW, names),
        )

    def distinct_pairs(self) -> Array:
        """The two cells of each contrast that can vary, as flat positions, each pair once."""
        size, n_groups = self._values.size, self._values.shape[1]
        a, b = (model * np.int64(n_groups) + group for model, group in (self.a, self.b))
        errors = self.evidence.errors(self.name).ravel()
        kept = (a != b) & np.isfinite(errors[a] + errors[b])
        return np.array(
            np.divmod(np.unique((np.minimum(a, b) * size + np.maximum(a, b))[kept]), size)
        )


def _families(contrasts: Sequence[Contrasts]) -> Iterator[tuple[Array, Array]]:
    for name in dict.fromkeys(x.name for x in contrasts):
        own = [x for x in contrasts if x.name == name]
        pairs = np.hstack([x.distinct_pairs() for x in own])
        yield own[0], pairs if len(own) == 1 else np.unique(pairs, axis=1)  # type: ignore[misc]


def simultaneous(
    contrasts: Sequence[Contrasts], among: Sequence[Contrasts] | None = None, more: int = 0
) -> list[Estimates]:
    """Intervals that hold all together, and p-values that allow for every comparison made.

    Each contrast keeps its own safe test, whose level is read as a normal score and compared with
    the largest of many correlated ones (max-T; Westfall and Young 1993). Šidák's bound, which holds
    for any correlation, serves where it is tighter or the cells are too many to draw. `among` is a
    larger family to allow for, and `more` counts further comparisons that were too many to form.
    """
    from scipy.special import ndtri

    evidence, families = contrasts[0].evidence, list(_families(among or contrasts))
    size = sum(pairs.shape[1] for _, pairs in families) + more
    if size < 2:
        return [x.estimates() for x in contrasts]
    each = (joint_draws.largest_scores(evidence, x.name, pairs) for x, pairs in families)  # type: ignore[attr-defined]
    are_too_many = more or evidence.n_models * evidence.data.n_groups > joint_draws.MOST_CELLS
    largest = np.array([np.inf]) if are_too_many else np.sort(np.max(list(each), axis=0))
    alpha, n_draws = 2 * tail_at(evidence.z), len(largest)
    critical = float(-ndtri(-np.expm1(np.log1p(-alpha) / size) / 2))
    if allowed := int(alpha * (n_draws + 1) + 1e-9):
        critical = max(min(critical, float(largest[-allowed])), evidence.z)

    def adjusted(contrast: Contrasts) -> Estimates:
        own = contrast.pvalue
        beyond = n_draws - np.searchsorted(largest, -ndtri(own / 2))
        with np.errstate(divide="ignore"):
            sidak = -np.expm1(size * np.log1p(-own))
        found = contrast.estimates(
            critical, np.clip((beyond + 1) / (n_draws + 1), own, np.maximum(sidak, own))
        )
        # A p-value is interpolated, so at the very edge the interval has the last word.
        null = float(contrast._ratio)
        is_clear = (found.field("low") > null) | (found.field("high") < null)
        pvalue = found.field("pvalue")
        pvalue = np.where(
            is_clear, np.minimum(pvalue, alpha * (1 - 1e-6)), np.maximum(pvalue, alpha * (1 + 1e-6))
        )
        return replace(found, pvalue=pvalue)

    return [adjusted(x) for x in contrasts]
