"""How far a difference between two cells may be from the one seen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.chooser import PAIRED_T, PARTED, SIGN_TEST
from fastmetrics.inference.dependence import spread_of
from fastmetrics.inference.formulas import Limits, clopper_pearson, mover
from fastmetrics.inference.methods.base import NO_INTERVAL, Unknowable, per_row
from fastmetrics.inference.methods.counts import MOVER
from fastmetrics.inference.moments import Pieces, reaches
from fastmetrics.inference.resampled import BOOTSTRAP, ByResampling, Draws
from fastmetrics.inference.uncertainty import ByFormula

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence

Cells = tuple[Array, Array]

_ALIKE = 1.05  # changes within this factor of each other are of one size


class Difference:
    """Some contrasts that share a method. This one is of a cell with itself."""

    name: Any = ""
    error: Numeric = 0.0
    ratio_error: Numeric = 0.0
    exact_pvalue: Numeric = np.nan  # where it need not be read off the interval

    def reaches(self, z: float) -> tuple[Numeric, Numeric]:
        """How far below and above the difference its limits lie."""
        return 0.0, 0.0

    def ratio_limits(self, z: float) -> tuple[Numeric, Numeric]:
        return 1.0, 1.0


class OfIntervals(Difference):
    """From the two cells' own intervals and their correlation (Zou and Donner's MOVER, 2008)."""

    def __init__(
        self, evidence: Evidence, name: str, a: Cells, b: Cells, correlation: Numeric, label: str
    ) -> None:
        self._limits_at, self._cells = (lambda z: evidence.limits(name, z)), (a, b)
        self._correlation, self.name = correlation, label
        values = evidence.values(name)
        errors = np.array([x.standard_error for x in evidence.uncertainties(name)])
        self._a, self._b = values[a], values[b]
        known = 0.0 if label == PARTED else correlation
        self.error = mover(errors[a], errors[b], known)
        self.ratio_error = mover(errors[a], errors[b] * self._a / self._b, known) / abs(self._b)

    def _ends(self, z: float) -> list[Array]:
        low, high = self._limits_at(z)
        return [end[cells] for cells in self._cells for end in (low, high)]

    def reaches(self, z: float) -> Limits:
        (a_low, a_high, b_low, b_high), a, b = self._ends(z), self._a, self._b
        return (
            mover(a - a_low, b_high - b, self._correlation),
            mover(a_high - a, b - b_low, self._correlation),
        )

    def ratio_limits(self, z: float) -> Limits:
        """Donner and Zou's (2012) form of Fieller's interval, for values that are not negative."""

        def lowest(top: Array, top_low: Array, bottom: Array, bottom_high: Array) -> Array:
            down, up = np.minimum(top - top_low, top), bottom_high - bottom
            middle = top * bottom - self._correlation * down * up
            constant = top * top - down * down
            root = np.sqrt(np.maximum(middle**2 - constant * (bottom * bottom - up * up), 0))
            return np.where((constant > 0) & np.isfinite(up), constant / (middle + root), 0.0)

        (a_low, a_high, b_low, b_high), a, b = self._ends(z), self._a, self._b
        return lowest(a, a_low, b, b_high), 1 / lowest(b, b_low, a, a_high)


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
        self._unseen_skew = np.nan_to_num(found["tail"] / of_rows, posinf=0, neginf=0)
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

    def _of_changes(self, z: float) -> Limits:
        """Bonett and Price's (2012) reach, which adds a row in each model's favour. Toward zero it
        goes as far as the sign test does, and no further if that test finds a difference.
        """
        count, distance = self._count, abs(self._difference)
        away = z * np.sqrt(abs(self._rows.second) + 2 * self._step**2)
        lowest = 2 * clopper_pearson(self._wins / count, count, z)[0] - 1
        exact = np.where(count > 0, distance - self._step * count * lowest, 0.0)
        toward = np.where((exact < distance) & (away >= distance), exact, np.maximum(away, exact))
        return tuple(np.where(self._difference > 0, (toward, away), (away, toward)))

    def reaches(self, z: float) -> Limits:
        rows, degrees = self._rows, np.minimum(self._rows.degrees, np.maximum(self._n_rare - 1, 1))
        found = np.array(
            reaches(
                z,
                self._row_error,
                degrees,
                rows.skew * rows.heaviness(self._difference),
                rows.skew + self._unseen_skew,
            )
        )
        if self._is_discrete.any():
            found = np.where(self._is_discrete, self._of_changes(z), found)
        for units in self._units:
            found = np.fmax(
                found, reaches(z, np.sqrt(abs(units.second)), units.degrees, units.skew)
            )
        down, up = np.hypot(found, z * np.sqrt(2) * self._unseen)
        return down, up


class OfResamples(Difference):
    name = BOOTSTRAP

    def __init__(self, difference: Array, designs: list[Draws], has_tails: bool) -> None:
        self._found = ByResampling(difference, (-np.inf, np.inf), designs, has_tails)
        self.error = self._found.standard_error

    def reaches(self, z: float) -> Limits:
        low, high = self._found.limits(z)
        return self._found.value - low, high - self._found.value


def _model_pairs(a: Cells, b: Cells, index: Array) -> Iterator[tuple[int, int, Array]]:
    """The pairs of models among some contrasts, and which of those contrasts each pair has."""
    codes = a[0][index] * (int(b[0].max()) + 1) + b[0][index]
    order = np.argsort(codes, kind="stable")
    for some in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield int(a[0][index[some[0]]]), int(b[0][index[some[0]]]), some


def _paired(evidence: Evidence, name: str, a: Cells, b: Cells, index: Array) -> Paired:
    formulas: list[Any] = evidence.uncertainties(name)
    n_groups, size = evidence.data.n_groups, len(index)
    layout = evidence.data.unread(0, formulas[0].method.given.recipe.statistics[0].view)
    traits = ("difference", "n_rare", "step", "tail", "mistake", "inflation")
    found = {key: np.full(size, np.nan) for key in traits}
    found |= {"rows": np.empty((4, size)), "changes": np.full((2, size), np.nan)}
    of_units = np.empty((len(formulas[0].pieces), 4, size))
    for first, second, some in _model_pairs(a, b, index):
        group, one, other = a[1][index[some]], formulas[first], formulas[second]
        moves = evidence.influence(name, first) - evidence.influence(name, second)  # type: ignore[operator]
        difference = one.value - other.value
        rows = Pieces.of(moves, layout.groups, n_groups)
        found["rows"][:, some] = np.array(
            [
                np.maximum(
                    one.method.given.weights.n_counted, other.method.given.weights.n_counted
                ),
                *rows[1:],
            ]
        )[:, group]
        found["difference"][some] = difference[group]
        found["n_rare"][some] = np.broadcast_to(one.method.n_rare, n_groups)[group]
        found["tail"][some] = np.broadcast_to(
            one.method.unseen_tail - other.method.unseen_tail, n_groups
        )[group]
        found["step"][some] = np.minimum(one.method.step, other.method.step)[group]
        counts_mistakes = one.method.counts_mistakes and other.method.counts_mistakes
        found["mistake"][some] = found["step"][some] * counts_mistakes
        found["inflation"][some] = np.maximum(one.inflation, other.inflation)[group]
        if one.method.is_discrete and other.method.is_discrete:
            # Under the null hypothesis a row on which the models agree moves nothing.
            shift = np.where(one.method.is_total, 0.0, difference / 2)
            for model, formula in ((first, one), (second, other)):
                moves += per_row(shift, layout) * evidence.of_rows(
                    formula.method.leverage, name, model
                )
            found["changes"][:, some] = np.array(
                Pieces.of(moves, layout.groups, n_groups, centred=False)
            )[1::2, group]
        for out, x, y in zip(of_units, one.pieces, other.pieces, strict=False):
            out[:, some] = np.array(spread_of(x.values - y.values, x.units, n_groups))[:, group]
    return Paired(found, [Pieces(*x) for x in of_units])


def _correlation(evidence: Evidence, name: str, a: Cells, b: Cells, index: Array) -> Numeric:
    """Of cells in different groups, through the clusters that those share."""
    if evidence.inputs.cluster is None:
        return 0.0
    from scipy.sparse import csr_array

    def by_cluster(model: int) -> Any:
        cell = evidence.uncertainty(name, model)
        if isinstance(cell, ByFormula) and cell.pieces:
            units, values = cell.pieces[0]
            values = np.nan_to_num(values / cell.standard_error[units.group], posinf=0, neginf=0)
            return csr_array(
                (values, (units.group, units.identity)), (len(cell.value), units.identity.max() + 1)
            )
        samples = evidence.samples_across_groups(name)[model]
        return csr_array(standardised(samples) / np.sqrt(samples.shape[1]))

    found = np.zeros(len(index))
    for first, second, some in _model_pairs(a, b, index):
        products = by_cluster(first) @ by_cluster(second).T
        found[some] = np.ravel(products[a[1][index[some]], b[1][index[some]]])
    return found.clip(-1, 1)


def standardised(samples: Array) -> Array:
    """To mean 0 and variance 1 along the last axis, with 0 for what is undefined or constant."""
    is_defined = np.isfinite(samples)
    count = is_defined.sum(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        mean = samples.sum(axis=-1, where=is_defined, keepdims=True) / count
        centred = np.where(is_defined, samples - mean, 0.0)
        return np.nan_to_num(centred / centred.std(axis=-1, keepdims=True))


def parts_of(
    evidence: Evidence, name: str, a: Cells, b: Cells, is_ratio: bool
) -> Iterator[tuple[Array, Difference]]:
    """Each way of comparing, with the contrasts that it serves."""
    cells = evidence.uncertainties(name)
    methods = [getattr(x, "method", None) for x in cells]
    errors = np.array([x.standard_error for x in cells])

    def of_intervals(index: Array, correlation: Numeric, label: str = MOVER) -> Any:
        own = [(model[index], group[index]) for model, group in (a, b)]
        return index, OfIntervals(evidence, name, own[0], own[1], correlation, label)

    in_one_group, is_itself = a[1] == b[1], (a[0] == b[0]) & (a[1] == b[1])
    if isinstance(methods[0], Unknowable):
        yield of_intervals(np.arange(len(is_itself)), 0.0, NO_INTERVAL)
        return
    yield np.flatnonzero(is_itself), Difference()
    if any(x is not None and x.is_biased for x in methods):
        yield of_intervals(np.flatnonzero(~is_itself), -1.0, PARTED)
        return
    if len(index := np.flatnonzero(~in_one_group)):
        yield of_intervals(index, _correlation(evidence, name, a, b, index))
    # A value that did not vary, such as an AUC of 1, shows nothing of how it varies with another.
    is_flat = (errors[a] == 0) | (errors[b] == 0)
    is_apart = is_ratio | (is_flat & (not all(x is not None and x.is_discrete for x in methods)))
    if len(index := np.flatnonzero(in_one_group & ~is_itself & is_apart)):
        yield of_intervals(index, 0.0)
    if not len(index := np.flatnonzero(in_one_group & ~is_itself & ~is_apart)):
        return
    if all(x is not None and x.has_influence for x in methods):
        yield index, _paired(evidence, name, a, b, index)
        return
    first, second, group, values = a[0][index], b[0][index], a[1][index], evidence.values(name)
    designs = [
        Draws(samples[first, group] - samples[second, group], n_units[group])
        for samples, n_units in evidence.draws(name)
    ]
    yield (
        index,
        OfResamples(
            values[first, group] - values[second, group], designs, evidence.has_tails(name)
        ),
    )
