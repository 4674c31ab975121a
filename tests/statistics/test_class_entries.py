"""Many groups of many classes, where only the counts that occur are kept."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import fastmetrics as fm
from fastmetrics.statistics import class_entries
from tests import naive

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")


def skewed(n, n_classes, n_groups):
    """A few large groups among many tiny ones, with weights of which some are zero."""
    rng = np.random.default_rng(n)
    y = rng.integers(0, n_classes, n) * 3 - 5
    p = np.where(rng.random(n) < 0.5, y, rng.permutation(y))
    return y, p, rng.random(n) * (rng.random(n) < 0.9), rng.zipf(1.3, n) % n_groups


def values(results):
    return results.columns()["value"]


@pytest.mark.parametrize("kind", ["numbers", "text", "multilabel"])
@pytest.mark.parametrize("weighted", [False, True])
def test_entries_give_what_full_arrays_do(backend, monkeypatch, tmp_path, kind, weighted):
    y, p, w, by = skewed(1500, 40, 300)
    names, w = list(naive.ANY_CLASSES), w if weighted else np.ones(1500)
    if kind == "text":
        y, p = y.astype(str), p.astype(str)
    if kind == "multilabel":
        names = list(naive.MULTILABEL)
        y, p = (sparse.csr_array(x[:, None] % np.arange(20, 60) == 1) for x in (y, p))
    monkeypatch.setattr(class_entries, "_FEW_CELLS", np.inf)
    expected = values(fm.evaluate(y, p, names, sample_weight=w, by=by))
    monkeypatch.setattr(class_entries, "_FEW_CELLS", 0)
    monkeypatch.setattr(class_entries, "_NOT_MANY_CELLS", 500)
    whole = fm.evaluate(y, p, names, sample_weight=w if weighted else None, by=by)
    np.testing.assert_allclose(values(whole), expected, atol=1e-12)
    stream = fm.Accumulator(names)
    for rows in np.split(np.arange(1500), [1, 4, 9, 700, 705]):  # full arrays meet entries
        stream.update(y[rows], p[rows], sample_weight=w[rows], by=by[rows]).save(tmp_path / "state")
        stream = fm.Accumulator.load(tmp_path / "state")
    np.testing.assert_allclose(values(stream.result()), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["accuracy", "f1_macro", "kappa(weights='quadratic')"])
@pytest.mark.parametrize("batch", [60_000, 500])
def test_memory_follows_the_rows(name, batch):
    y, p, _, _ = skewed(60_000, 1000, 1)
    by, stream = np.arange(60_000) // 12, fm.Accumulator([name])
    with fm.config_context(backend="numpy"):
        tracemalloc.start()
        for rows in np.split(np.arange(60_000), 60_000 // batch):
            stream.update(y[rows], p[rows], by=by[rows])
        found = stream.result()[name]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 60e6  # the full counts alone would take 200 MB
    assert found[7] == pytest.approx(fm.evaluate(y[84:96], p[84:96], [name])[name])
