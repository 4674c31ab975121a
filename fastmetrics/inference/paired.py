"""The difference between two models on the same rows, from how each row moves both."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.chooser import PAIRED_T, SIGN_TEST
from fastmetrics.inference.dependence import spread_of
from fastmetrics.inference.formulas import Limits, clopper_pearson
from fastmetrics.inference.methods.base import per_row
from fastmetrics.inference.moments import Pieces, powers_of, reaches
from fastmetrics.inference.uncertainty import Difference
from fastmetrics.statistics.powers import N_POWERS

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence

Cells = tuple[Array, Array]

_ALIKE = 1.05  # changes within this factor of each other are of one size


class Paired(Difference):
    """From how much each row, and each unit, moves one model's value more than the other's.

    Where the models differ on whole rows, as with counts, the rows' test is the exact sign test on
    the effective number of those that differ. For accuracy that is McNemar's.
    """

    def __init__(self, found: dict[str, Array], unit_pieces: list[Pieces]) -> None:
        from scipy.special import betainc

        self._difference, self._rows = found["difference"], Pieces(*found["rows"])
        self._n_rare, self._units = found["n_rare"], unit_pieces
        of_rows = self._rows.error
        # A model with heavier tails than the other usually looks better than it is.
        skew, unseen = self._rows.skew, np.nan_to_num(found["tail"] / of_rows, posinf=0, neginf=0)
        self._skews = skew * self._rows.heaviness(self._difference), skew + unseen
        self._degrees = np.minimum(self._rows.degrees, np.maximum(self._n_rare - 1, 1))
        self._row_error = of_rows * np.sqrt(1 + 1 / np.maximum(self._n_rare - 1, 1))
        of_units = [np.where(x.count > 1, np.sqrt(abs(x.second)), of_rows) for x in unit_pieces]
        self.error = np.max(of_units, axis=0) if of_units else of_rows
        self._is_discrete = np.isfinite(found["changes"][0])
        second, fourth = found["changes"]
        score = np.nan_to_num(abs(self._difference) / np.sqrt(second))
        self._count = np.maximum(np.nan_to_num(second / fourth * second), score * score).round(7)
        self._step = np.where(self._count > 0, np.sqrt(second / self._count), found["step"])
        self._wins = np.minimum(
            (self._count + score * np.sqrt(self._count)) / 2, self._count
        ).round(7)
        self._unseen = self._unseen_change(found)
        is_exact = self._is_discrete & (self._unseen == 0) & (not unit_pieces)
        self.name = np.where(is_exact, SIGN_TEST, PAIRED_T).astype(object)
        exact = 2 * betainc(self._wins, self._count - self._wins + 1, 0.5)
        self.exact_pvalue = np.where(is_exact, np.fmin(exact, 1.0), np.nan)

    def _unseen_change(self, found: dict[str, Array]) -> Array:
        """How much more one change of decision could matter than those seen, in quadrature.

        The models may agree, by luck, on every rare positive, heavy row or whole cluster.
        """
        seen = np.where(self._is_discrete, self._step, 0.0)
        largest = found["mistake"]
        for units in self._units:
            n_changed = np.where(self._rows.second > 0, units.second**2 / units.fourth, 0.0)
            doubt = np.exp(-np.nan_to_num(n_changed) / 3)
            largest = np.fmax(largest, found["mistake"] * found["inflation"] ** doubt)
        return np.sqrt(np.where(largest > _ALIKE * seen, largest**2 - seen**2, 0.0))

    def _lowest_share(self, z: float) -> Array:
        """Of the changes that go the better model's way. Small groups often have the same few."""
        cases, alike = np.unique(self._wins + 1j * self._count, return_inverse=True)
        return clopper_pearson(cases.real / cases.imag, cases.imag, z)[0][alike]

    def _of_changes(self, z: float) -> Limits:
        """Bonett and Price's (2012) reach, which adds a row in each model's favour. Toward zero it
        goes as far as the sign test does, and no further if that test finds a difference.
        """
        count, distance = self._count, abs(self._difference)
        away = z * np.sqrt(abs(self._rows.second) + 2 * self._step**2)
        lowest = 2 * self._lowest_share(z) - 1
        exact = np.where(count > 0, distance - self._step * count * lowest, 0.0)
        toward = np.where((exact < distance) & (away >= distance), exact, np.maximum(away, exact))
        return tuple(np.where(self._difference > 0, (toward, away), (away, toward)))

    def reaches(self, z: float) -> Limits:
        found: Any = 0.0
        if not self._is_discrete.all():
            found = reaches(z, self._row_error, self._degrees, *self._skews)
        if self._is_discrete.any():
            found = np.where(self._is_discrete, self._of_changes(z), found)
        for units in self._units:
            found = np.fmax(
                found, reaches(z, np.sqrt(abs(units.second)), units.degrees, units.skew)
            )
        down, up = np.hypot(found, z * np.sqrt(2) * self._unseen)
        return down, up


def model_pairs(a: Cells, b: Cells, index: Array) -> Iterator[tuple[int, int, Array]]:
    """The pairs of models among some contrasts, and which of those contrasts each pair has."""
    codes = a[0][index] * (int(b[0].max()) + 1) + b[0][index]
    order = np.argsort(codes, kind="stable")
    cuts = [0, *(np.flatnonzero(np.diff(codes[order])) + 1).tolist(), len(order)]
    for some in (order[start:stop] for start, stop in pairwise(cuts)):
        yield int(a[0][index[some[0]]]), int(b[0][index[some[0]]]), some


def paired(evidence: Evidence, name: str, a: Cells, b: Cells, index: Array) -> Paired:
    formulas: list[Any] = evidence.uncertainties(name)
    methods, n_groups, size = [x.method for x in formulas], evidence.data.n_groups, len(index)
    layout = evidence.data.unread(0, methods[0].given.recipe.statistics[0].view)

    def of_both(trait: Callable[[Any], Numeric]) -> Array:
        """From a number, or one for each group, of each model's formula."""
        table = np.empty((len(formulas), n_groups))
        for row, formula in zip(table, formulas, strict=True):
            row[:] = trait(formula)
        return np.array([table[model[index], group[index]] for model, group in (a, b)])

    step = of_both(lambda x: x.method.step).min(axis=0)
    found = {
        "difference": np.subtract(*of_both(lambda x: x.value)),
        "n_rare": of_both(lambda x: x.method.n_rare)[0],
        "tail": np.subtract(*of_both(lambda x: x.method.unseen_tail)),
        "step": step,
        "mistake": step * of_both(lambda x: x.method.counts_mistakes).all(axis=0),
        "inflation": of_both(lambda x: x.inflation).max(axis=0),
    }
    centres, sums = np.full((2, size), np.nan), np.full((2, size, N_POWERS), np.nan)
    of_units = np.empty((len(formulas[0].pieces), 4, size))

    def keep(kind: int, moves: Array, some: Array, group: Array) -> None:
        centre, own = powers_of(moves, layout.groups, n_groups)
        centres[kind, some], sums[kind, some] = centre[group], own[group]

    @lru_cache(maxsize=2)  # many models are often compared with one
    def influence(model: int) -> Any:
        return evidence.influence(name, model)

    for first, second, some in model_pairs(a, b, index):
        group, one, other = a[1][index[some]], formulas[first], formulas[second]
        moves = influence(first) - influence(second)
        keep(0, moves, some, group)
        if one.method.is_discrete and other.method.is_discrete:
            # Under the null hypothesis a row on which the models agree moves nothing.
            shift = per_row(
                np.where(one.method.is_total, 0.0, (one.value - other.value) / 2), layout
            )
            for model in (first, second):
                moves += shift * evidence.of_rows(methods[model].leverage, name, model)
            keep(1, moves, some, group)
        for out, x, y in zip(of_units, one.pieces, other.pieces, strict=False):
            out[:, some] = np.array(spread_of(x.values - y.values, x.units, n_groups))[:, group]
    count = of_both(lambda x: x.method.given.weights.n_counted).max(axis=0)
    found["rows"] = np.array(Pieces.of_powers(centres[0], sums[0])._replace(count=count))
    found["changes"] = np.array(Pieces.of_powers(centres[1], sums[1], centred=False)[1::2])
    return Paired(found, [Pieces(*x) for x in of_units])
