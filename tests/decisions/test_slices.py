import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics import backends

N = 12_000


def features(rng, n=N):
    return pd.DataFrame(
        {
            "region": rng.choice(["North", "East", "South", "West"], n),
            "age": rng.integers(18, 90, n),
            "income": rng.lognormal(10, 1, n),
            "channel": rng.choice(["web", "shop", "phone"], n),
        }
    )


RNG = np.random.default_rng(0)
FRAME, NOISE, Y = features(RNG), RNG.normal(size=N), RNG.random(N) < 0.3
PLANTED = FRAME.eval("region == 'West' and age >= 60").to_numpy()


def scores(weak, noise=NOISE):
    return 1 / (1 + np.exp(1.5 - noise - np.where(weak, 0, 2) * Y))


def errors(where):
    return np.zeros(N), NOISE * np.where(where, 4, 1)


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("roc_auc", sklearn.metrics.roc_auc_score),
        ("log_loss", sklearn.metrics.log_loss),
        ("average_precision", sklearn.metrics.average_precision_score),
        ("recall", lambda y, s: sklearn.metrics.recall_score(y, s >= 0.5)),
        ("mcc", lambda y, s: sklearn.metrics.matthews_corrcoef(y, s >= 0.5)),
        (fm.Costs(fp=1, fn=4), lambda y, s: np.mean(np.where(y, 4 * (s < 0.5), s >= 0.5))),
    ],
)
def test_a_planted_slice_comes_once(metric, peer):
    s = scores(PLANTED)
    found = fm.slices(Y, s, metric, features=FRAME, threshold=0.5)
    (row,) = found
    assert list(row) == ["slice", "n", "value", "low", "high", "rest", "pvalue"]
    assert row["slice"] == "region = West and age >= 60" and row["n"] == PLANTED.sum()
    assert found.conditions == [(("region", "=", "West"), ("age", ">=", 60))]
    np.testing.assert_array_equal(found.mask(0), PLANTED)
    assert row["low"] < row["value"] == pytest.approx(peer(Y[PLANTED], s[PLANTED]))
    assert row["rest"] == pytest.approx(peer(Y[~PLANTED], s[~PLANTED])) and row["pvalue"] < 1e-6


@pytest.mark.parametrize(
    ("query", "depth", "text"),
    [
        ("channel == 'web'", 3, "channel = web"),
        ("30 <= age < 50", 2, "age >= 30 and age < 50"),
        ("age == 33", 1, "age = 33"),
        ("income < 10000", 2, "income < 10000"),
        (
            "region == 'East' and age < 40 and channel == 'shop'",
            3,
            "region = East and age < 40 and channel = shop",
        ),
    ],
)
@pytest.mark.parametrize("metric", ["mse", "medae"])
def test_kinds_of_slice(query, depth, text, metric):
    found = fm.slices(*errors(FRAME.eval(query)), metric, features=FRAME, depth=depth)
    assert found["slice"].tolist() == [text]


def test_a_cut_between_quantiles_and_a_steady_rise_leave_no_echo():
    between = FRAME.income.to_numpy() > 37_777
    for scale in (np.where(between, 6, 1), FRAME.age.to_numpy() / 20):
        assert len(fm.slices(np.zeros(N), NOISE * scale, "mae", features=FRAME)) == 1


def test_amounts_of_zero_are_cut_off():
    amount = np.where(PLANTED, FRAME.income, 0.0)
    found = fm.slices(*errors(PLANTED), "mae", features={"amount": amount})
    np.testing.assert_array_equal(found.mask(0), PLANTED)


def test_several_slices_come_worst_first():
    shop = RNG.integers(45, size=N).astype(str)
    scale = 1 + sum((shop == str(k)) * (1 + k / 2) for k in range(5))
    found = fm.slices(np.zeros(N), NOISE * scale, "mae", features={"shop": shop, **FRAME})
    assert found["slice"].tolist() == [f"shop = {k}" for k in (4, 3, 2, 1, 0)]


def test_auc_is_judged_within_the_slice():
    """One region's scores are all low but well ordered. Another's are all high, and useless."""
    low, high = (FRAME.region == x for x in ("East", "West"))
    y = RNG.random(N) < np.where(high, 0.8, 0.05)
    s = NOISE + np.where(high, 5, 2 * y) - 0.5 * low
    assert fm.slices(y, s, "roc_auc", features=FRAME)["slice"].tolist() == ["region = West"]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("column", ["income", "channel"])
def test_a_missing_value_is_a_value(library, column):
    lacking = RNG.random(N) < 0.1
    values = [None if gone else x for gone, x in zip(lacking, FRAME[column], strict=True)]
    y, p = errors(lacking)
    frame = library.DataFrame({"y": y, "p": p, column: values, "age": FRAME.age.to_numpy()})
    found = fm.slices("y", "p", "mae", data=frame, features=[column, "age"], drop_missing=True)
    assert found["slice"].tolist() == [f"{column} is missing"]
    np.testing.assert_array_equal(found.mask(0), lacking)


def test_a_mask_is_of_the_rows_as_given():
    y, p = errors(PLANTED)
    y[::7] = np.nan
    with pytest.warns(UserWarning, match="dropped"):
        found = fm.slices(y, p, "mae", features=FRAME, drop_missing=True)
    np.testing.assert_array_equal(found.mask(0), PLANTED & ~np.isnan(y))


def test_files_times_and_matrices(tmp_path):
    y, p = errors(PLANTED)
    FRAME.assign(y=y, p=p).to_csv(path := tmp_path / "rows.csv", index=False)
    found = fm.slices("y", "p", "mae", data=path, features=list(FRAME))
    assert found["slice"].tolist() == ["region = West and age >= 60"]
    day = np.datetime64("2026-01-01") + np.arange(N) % 100
    found = fm.slices(*errors(np.arange(N) % 100 >= 80), "mae", features={"day": day})
    assert found["slice"].tolist() == ["day >= 2026-03-22"]
    matrix = np.column_stack([FRAME.income, FRAME.age])
    assert fm.slices(*errors(FRAME.age >= 60), "mae", features=matrix)["slice"][0] == "x1 >= 60"


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc"])
def test_against_a_baseline(metric):
    hard, other = (FRAME.channel == "web").to_numpy(), np.random.default_rng(1).normal(size=N)
    new, old = scores(PLANTED | hard), scores(hard, other)
    found = fm.slices(Y, new, metric, features=FRAME[["region", "age"]], baseline=old)
    (row,) = found
    both = fm.evaluate(Y[PLANTED], {"new": new[PLANTED], "old": old[PLANTED]}, [metric])[metric]
    assert row["slice"] == "region = West and age >= 60"
    assert row["value"] == pytest.approx(both["new"] - both["old"])
    assert len(fm.slices(Y, scores(hard), metric, features=FRAME, baseline=old)) == 0
    everywhere = fm.slices(Y, scores(True), metric, features=FRAME, baseline=scores(False))
    assert everywhere["slice"].tolist() == ["all rows"]


def test_plain_functions_weights_and_queries():
    def worst_tenth(y, p):
        return np.quantile(abs(y - p), 0.9)

    few, west = FRAME[["region", "channel"]], (FRAME.region == "West").to_numpy()
    assert fm.slices(*errors(west), worst_tenth, features=few)["slice"].tolist() == [
        "region = West"
    ]
    assert len(fm.slices(*errors(west), "mse", features=few.region, sample_weight=~west)) == 0
    query = np.arange(N) // 40
    weak = west[query]
    found = fm.slices(Y, scores(weak), "ndcg@5", features=few.iloc[query], query=query)
    assert found["slice"].tolist() == ["region = West"] and found["n"][0] == weak.sum() / 40
    np.testing.assert_array_equal(found.mask(0), weak)


@pytest.mark.parametrize("kind", ["heavy tails", "roc_auc", "recall", "clusters"])
def test_noise_is_seldom_found(kind):
    rng, n, found = np.random.default_rng(2), 2000, 0
    frame, cluster = features(rng, n), np.arange(n) // 25
    for _ in range(30):
        if kind == "heavy tails":
            table = fm.slices(np.zeros(n), rng.standard_t(3, n), "mse", features=frame)
        elif kind != "clusters":
            y = rng.random(n) < 0.03
            table = fm.slices(y, rng.normal(size=n) + 2 * y, kind, features=frame, threshold=0.5)
        else:
            p = rng.normal(size=80)[cluster] + rng.normal(size=n)
            table = fm.slices(np.zeros(n), p, "mse", features=frame.iloc[cluster], cluster=cluster)
        found += len(table) > 0
    assert found <= 2


@pytest.mark.parametrize("mass", [None, Y, NOISE**2])
def test_crossed_sums_add_up_in_row_order(backend, mass):
    first, second = FRAME.age.to_numpy().astype(np.uint8), np.arange(N, dtype=np.int32) % 300
    expected = np.zeros((90, 300, 3))
    columns = np.column_stack([NOISE, NOISE**2, np.ones(N) if mass is None else mass])
    np.add.at(expected, (first, second), columns)
    found = backends.backend().crossed_sums(first, second, (90, 300), NOISE, mass)
    np.testing.assert_array_equal(found, expected)


def test_a_metric_that_cannot_be_tested_gives_no_all_clear():
    with pytest.raises(ValueError, match="max_error has no interval"):
        fm.slices(*errors(PLANTED), "max_error", features=FRAME)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": FRAME, "depth": 4}, "depth must be"),
        ({"features": FRAME[1:]}, "differ in length"),
        ({"features": {}}, "from 1 to"),
        ({"features": ["region"]}, "to name a column, give data="),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fm.slices(*errors(PLANTED), "mse", **options)
