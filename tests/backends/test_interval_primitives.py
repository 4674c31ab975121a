"""The primitives behind intervals, each against its definition."""

import numpy as np
import pytest

from fastmetrics.backends import backend as primitives
from fastmetrics.backends.datatypes import Scored, Term
from fastmetrics.definitions.regression import squared_error
from fastmetrics.statistics.tally import grouped_order

N = 1300
RNG = np.random.default_rng(0)
Y, P, POSITIVE = RNG.normal(size=N), RNG.normal(size=N).round(1), RNG.random(N) < 0.4
WEIGHTS = pytest.mark.parametrize("w", [None, RNG.random(N) * (np.arange(N) % 7 > 0)])
GROUPS = pytest.mark.parametrize("group", [None, RNG.choice([0, 1, 3], N).astype(np.int32)])


def each_group(group, w):
    """Each group's number, and its rows' weights with 0 for the other rows."""
    w = np.ones(N) if w is None else w
    return [(0, w)] if group is None else [(k, w * (group == k)) for k in range(4)]


@WEIGHTS
@GROUPS
def test_power_sums(backend, w, group):
    groups = each_group(group, w)
    centre, sums = primitives().power_sums(Term(squared_error), Y, P, w, group, len(groups))
    for k, own in groups:
        d, own = ((Y - P) ** 2 - centre[k])[own > 0], own[own > 0]
        expected = [(own**i * d**j).sum() for i in range(5) for j in range(i + 1)]
        np.testing.assert_allclose(sums[k], expected, rtol=1e-9)


@WEIGHTS
@GROUPS
def test_product_sums(backend, w, group):
    groups = each_group(group, w)
    centre = np.arange(3.0 * len(groups)).reshape(-1, 3) * [1, 0, 1]
    squared = np.array([False, True, False])
    sums = primitives().product_sums([Y, Y, POSITIVE], squared, centre, w, group)
    for k, own in groups:
        v = np.array(
            [np.ones(N), Y - centre[k, 0], (Y - centre[k, 0]) ** 2, POSITIVE - centre[k, 2]]
        )
        np.testing.assert_allclose(sums[k], [*(v * own**2) @ v.T, v @ own], rtol=1e-9)


@WEIGHTS
@GROUPS
def test_what_a_sweep_tells_of_each_row(backend, w, group):
    groups = each_group(group, w)
    given = Scored(P, POSITIVE, w), *grouped_order(P, group, len(groups))
    rivals, slopes = primitives().rivals_above(*given), primitives().precision_slopes(*given)
    above = (P[:, None] < P) + 0.5 * (P[:, None] == P)

    def summed_precision(w):
        flagged = P[:, None] <= P
        return (w * POSITIVE * (flagged @ (w * POSITIVE)) / (flagged @ w).clip(1e-300)).sum()

    for _, own in groups:
        expected = (above * (POSITIVE[:, None] != POSITIVE)) @ own
        np.testing.assert_allclose(rivals[own > 0], expected[own > 0], atol=1e-9)
        for row in np.flatnonzero(own)[:3]:
            nudge = 1e-5 * (np.arange(N) == row)
            slope = (summed_precision(own + nudge) - summed_precision(own - nudge)) / 2e-5
            assert slopes[row] == pytest.approx(slope, abs=1e-6)
