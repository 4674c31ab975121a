"""Each way of finding the classes gives the table that counting pairs in Python does."""

from collections import Counter

import numpy as np
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.usefixtures("backend")
CLASSES = {
    "from zero": np.arange(4),
    "with gaps": np.array([1, 5, 40, 63]),
    "negative": np.array([-128, -1, 0, 127], np.int8),
    "wide": np.array([-(2**62), 3, 2**40, 2**62 + 1]),
    "floats": np.array([0.0, 1.0, 2.0, 1e6]),
    "many": np.arange(0, 900, 3),
    "text": np.array(["a", "b", "c", "d"]),
}


@pytest.mark.parametrize("n", [40, 20_000, 270_000])
@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("late", [False, True])
def test_tables_and_counts(kind, n, late):
    """The last class is only ever predicted. If `late`, one row alone shows the third."""
    rng, classes = np.random.default_rng(n), CLASSES[kind]
    y, p = rng.integers(0, 2 if late else len(classes) - 1, (2, n))
    y[-2], p[-1] = 2, len(classes) - 1
    pairs, found = Counter(zip(y.tolist(), p.tolist(), strict=True)), np.union1d(y, p).tolist()
    expected = np.array([[pairs[a, b] for b in found] for a in found])
    y, p = classes[y], classes[p]
    table = fm.confusion_matrix(y, p)
    assert table.dtype == np.int64
    np.testing.assert_array_equal(table, expected)
    halves = fm.confusion_matrix(y, p, sample_weight=np.full(n, 0.5))
    np.testing.assert_array_equal(halves, expected / 2)
    np.testing.assert_allclose(fm.confusion_matrix(y, p, normalize="all"), expected / n)
    f1 = np.mean(2 * expected.diagonal() / (expected.sum(0) + expected.sum(1)))
    assert fm.f1_score(y, p, average="macro") == pytest.approx(f1)
    assert fm.evaluate(y, p, ["f1_macro"], by=np.zeros(n))["f1_macro"][0] == pytest.approx(f1)
