"""The same data gives the same interval through every way in."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

N = 12_000
_rng = np.random.default_rng(0)
_y, _shop = _rng.random(N) < 0.3, _rng.integers(0, 60, N)
_margin = 1.5 * _y - 1 + _rng.normal(size=N) + _rng.normal(size=60)[_shop] / 2
FRAME = pd.DataFrame(
    {
        "y": _y.astype(int),
        "a": 1 / (1 + np.exp(-_margin)),
        "b": (1 / (1 + np.exp(-_margin - _rng.normal(size=N)))).round(2),
        "w": _rng.lognormal(size=N) * (_rng.random(N) > 0.05),
        "amount": _rng.gamma(2, 50, N),
        "shop": [f"shop {k}" for k in _shop],
        "region": _rng.integers(0, 3, N),
        "at": pd.Timestamp("2026-01-01") + pd.to_timedelta(_rng.integers(0, 8 * 86400, N), "s"),
    }
)
METRICS = [
    *("roc_auc", "recall", "f1", "mcc", "kappa(weights='linear')", "tp", "log_loss", "ece"),
    *("rmse", "r2", "explained_variance", "wape", "d2_brier", fm.Costs(fp=5, fn="amount")),
]
DESIGNS = {
    "plain": {},
    "weights": {"sample_weight": "w"},
    "groups": {"by": "region"},
    "clusters": {"cluster": "shop"},
    "time": {"time": "at"},
    "all": {"sample_weight": "w", "by": "region", "cluster": "shop", "time": "at"},
    "periods": {"time": "at", "every": "1d"},
    "windows": {"time": "at", "every": "1d", "window": "3d", "cluster": "shop", "by": "region"},
    "queries": {"query": "shop"},
}
MODELS = ["a", "b"]


def assert_same(found, expected):
    found, expected = found.to_pandas(), expected.to_pandas()
    assert np.isfinite(expected["low"]).all() and (expected["low"] < expected["high"]).all()
    assert list(found["method"]) == list(expected["method"])
    for field in ("value", "low", "high", "standard_error"):
        np.testing.assert_allclose(found[field], expected[field], rtol=1e-6, err_msg=field)


def in_memory(design):
    return fm.evaluate("y", MODELS, METRICS, data=FRAME, ci=True, **DESIGNS[design])


@pytest.mark.parametrize("design", [x for x in DESIGNS if x != "queries"])
def test_accumulators_that_are_saved_and_added(design, tmp_path):
    options = dict(DESIGNS[design])
    settings = {name: options.pop(name) for name in ("every", "window") if name in options}
    parts = [fm.Accumulator(METRICS, ci=True, **settings) for _ in range(2)]
    for k, rows in enumerate(np.split(np.argsort(FRAME["at"].to_numpy()), [7, 500, 5000])):
        parts[k % 2].update("y", MODELS, data=FRAME.iloc[rows], **options)
    parts[0].save(tmp_path / "saved")
    both = fm.Accumulator.load(tmp_path / "saved") + pickle.loads(pickle.dumps(parts[1]))
    assert_same(both.result(), in_memory(design))


@pytest.mark.parametrize("design", DESIGNS)
def test_files_that_spill(design, tmp_path):
    for k in range(3):
        FRAME.iloc[k::3].to_parquet(tmp_path / f"{k}.parquet")
    options = DESIGNS[design] | {"memory_limit": "1MB", "ci": True}
    found = fm.evaluate_files(tmp_path, truth="y", pred=MODELS, metrics=METRICS, **options)
    assert_same(found, in_memory(design))


@pytest.mark.parametrize("design", ["plain", "all", "windows", "queries"])
def test_dask(design):
    frame = dd.from_pandas(FRAME, npartitions=3)
    found = fm.evaluate("y", MODELS, METRICS, data=frame, ci=True, **DESIGNS[design])
    assert_same(found, in_memory(design))


@pytest.mark.parametrize("design", DESIGNS)
def test_bootstrap(design):
    found = fm.bootstrap("y", MODELS, METRICS, data=FRAME, n_resamples=40, **DESIGNS[design])
    assert_same(found, in_memory(design))


@pytest.mark.parametrize("design", ["plain", "weights", "clusters", "time"])
def test_delong(design):
    expected = fm.evaluate("y", "a", ["roc_auc"], data=FRAME, ci=True, **DESIGNS[design])
    assert fm.delong("y", "a", data=FRAME, **DESIGNS[design]) == expected["roc_auc"]


@pytest.mark.parametrize("design", ["weights", "clusters", "time"])
def test_a_group_is_as_on_its_own(backend, design):
    metrics, options = [*METRICS, "average_precision"], DESIGNS[design] | {"ci": True}
    together = fm.evaluate("y", "a", metrics, data=FRAME, by="region", **options)
    alone = fm.evaluate("y", "a", metrics, data=FRAME[FRAME.region == 1], **options)
    for name, estimate in alone.items():
        found = together[name][1]
        assert (found.low, found.high) == pytest.approx((estimate.low, estimate.high)), name


def test_what_needs_the_rows_says_so(tmp_path):
    FRAME.to_parquet(path := tmp_path / "rows.parquet")
    metrics, frame = ["roc_auc", "average_precision", "medae"], dd.from_pandas(FRAME, npartitions=2)
    for call in (
        lambda: fm.Accumulator(metrics, ci=True).update(FRAME.y, FRAME.a),
        lambda: fm.evaluate_files(path, truth="y", pred="a", metrics=metrics, ci=True),
        lambda: fm.evaluate("y", "a", metrics, data=frame, ci=True),
    ):
        with pytest.raises(ValueError, match="average_precision, medae needs all the rows"):
            call()
    from_file, from_frame = (fm.evaluate("y", "a", metrics, data=x, ci=True) for x in (path, FRAME))
    assert_same(from_file, from_frame)


def test_batches_must_agree_on_their_units():
    accumulator = fm.Accumulator(["mse"], ci=True).update(FRAME.y, FRAME.a, cluster=FRAME.shop)
    with pytest.raises(ValueError, match="some batches have cluster"):
        accumulator.update(_y[:9] * 1.0, _margin[:9])
    with pytest.raises(ValueError, match="differ in ci"):
        accumulator.merge(fm.Accumulator(["mse"]))


def test_groups_in_many_chunks_are_as_on_their_own():
    rng = np.random.default_rng(0)
    group, y = rng.integers(0, 3, 300_000), rng.normal(size=300_000)
    y = y + 1e7 * group
    p, metrics = y + rng.normal(size=len(y)), ["mse", "r2", "mean", "wape"]
    together = fm.evaluate(y, p, metrics, by=group, ci=True)
    for name, alone in fm.evaluate(y[group == 2], p[group == 2], metrics, ci=True).items():
        assert together[name][2].standard_error == pytest.approx(alone.standard_error, rel=1e-5)
