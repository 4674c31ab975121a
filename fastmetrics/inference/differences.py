"""How far a difference between two cells may be from the one seen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.inference.chooser import PARTED
from fastmetrics.inference.formulas import Limits, mover
from fastmetrics.inference.methods.base import NO_INTERVAL, Unknowable
from fastmetrics.inference.methods.counts import MOVER
from fastmetrics.inference.paired import Cells, model_pairs, paired
from fastmetrics.inference.resampled import BOOTSTRAP, ByResampling, Draws
from fastmetrics.inference.uncertainty import ByFormula, Difference

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence


class OfIntervals(Difference):
    """From the two cells' own intervals and their correlation (Zou and Donner's MOVER, 2008)."""

    def __init__(
        self, evidence: Evidence, name: str, a: Cells, b: Cells, correlation: Numeric, label: str
    ) -> None:
        self._limits_at, self._cells = (lambda z: evidence.limits(name, z)), (a, b)
        self._correlation, self.name = correlation, label
        values = evidence.values(name)
        errors = evidence.errors(name)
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


class OfResamples(Difference):
    name = BOOTSTRAP

    def __init__(self, difference: Array, designs: list[Draws], has_tails: bool) -> None:
        self._found = ByResampling(difference, (-np.inf, np.inf), designs, has_tails)
        self.error = self._found.standard_error

    def reaches(self, z: float) -> Limits:
        low, high = self._found.limits(z)
        return self._found.value - low, high - self._found.value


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
    for first, second, some in model_pairs(a, b, index):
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
    errors = evidence.errors(name)

    def of_intervals(index: Array, correlation: Numeric, label: str = MOVER) -> Any:
        own = [(model[index], group[index]) for model, group in (a, b)]
        return index, OfIntervals(evidence, name, own[0], own[1], correlation, label)

    in_one_group, is_itself = a[1] == b[1], (a[0] == b[0]) & (a[1] == b[1])
    if isinstance(methods[0], Unknowable):
        yield of_intervals(np.arange(len(is_itself)), 0.0, NO_INTERVAL)
        return
    if is_itself.any() or not len(is_itself):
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
        yield index, paired(evidence, name, a, b, index)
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
