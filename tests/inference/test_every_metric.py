"""What holds for the interval of every metric, on ordinary and on degenerate data."""

import warnings

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.inference.chooser import METHODS
from tests import naive
from tests.families import FAMILIES, draw

N = 240
DESIGNS = {
    "plain": {},
    "clusters": {"cluster": np.arange(N) // 4},
    "time": {"time": np.arange(N), "by": np.arange(N) % 2},
}


def table(call, *given, **options):
    """Any warning but the one about what is undefined is an error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", fm.UndefinedMetricWarning)
        found = call(*given, **options).to_pandas()
    assert len(caught) <= 1
    assert caught or found["low"].notna().all()
    assert set(found["method"]) <= METHODS.keys()
    assert (found["low"].isna() == found["method"].str.startswith("none")).all()
    return found[found["low"].notna()]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_hold_their_value_and_grow_with_the_level(family, design):
    (y, p, w), names = draw(family, N, design != "plain"), list(naive.FAMILIES[family])
    options = DESIGNS[design] | {"sample_weight": w, "ci": True}
    usual, wide = (
        table(fm.evaluate, y, p, names, confidence_level=x, **options) for x in (0.95, 0.99)
    )
    assert len(usual) >= len(names) - 1
    assert ((wide.low <= usual.low) & (usual.low < usual.high) & (usual.high <= wide.high)).all()
    assert ((usual.low <= usual.value) & (usual.value <= usual.high)).all()
    ranges = np.array([fm.metric(name).range for name in wide.metric])
    assert ((ranges[:, 0] <= wide.low) & (wide.high <= ranges[:, 1])).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_standard_errors_agree_with_resampling(family):
    (y, p, w), names = draw(family, 1500, True), list(naive.FAMILIES[family])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
        found = fm.bootstrap(y, p, names, sample_weight=w, n_resamples=400, rng=0)
    for name, estimate in found.items():
        if not estimate.method.startswith("none") and np.nanstd(estimate.samples) > 1e-12:
            ratio = estimate.standard_error / np.nanstd(estimate.samples)
            assert (
                0.85 < ratio < (1.5 if estimate.method in ("MOVER", "folded normal") else 1.15)
            ), name


@pytest.mark.parametrize("design", ["plain", "clusters"])
@pytest.mark.parametrize("family", FAMILIES)
def test_tests_agree_with_their_intervals(family, design):
    (y, a, w), names = draw(family, N, design != "plain"), list(naive.FAMILIES[family])
    b = a.copy()
    b[: N // 8] = a[N // 8 : N // 4]
    options = DESIGNS[design] | {"sample_weight": w, "n_resamples": 200, "rng": 0}
    found = table(fm.compare, y, {"same": a, "other": b}, a, names, **options)
    assert ((found.pvalue < 0.05) == ((found.low > 0) | (found.high < 0))).all()
    assert (found[found.model == "same"].pvalue == 1).all()


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(N) // 2}, {"time": np.arange(N)}])
@pytest.mark.parametrize("family", FAMILIES)
def test_thin_groups_never_stop_the_others(family, design):
    (y, p, w), names = draw(family, N, True), list(naive.FAMILIES[family])
    by, w = np.searchsorted([1, 3, 6, 10, 16], np.arange(N), "right"), w.copy()
    w[6:10] = 0
    options = design | {"by": by, "sample_weight": w}
    found = table(fm.evaluate, y, p, names, ci=True, **options)
    assert not found.group.isin([0, 3]).any()
    assert (found.group == 5).sum() >= len(names) - 1
    found = table(fm.compare, y, p[::-1], p, names, n_resamples=64, rng=0, **options)
    assert not found.group.isin([0, 3]).any()
