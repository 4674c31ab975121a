import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm

RNG = np.random.default_rng(0)
N = 30_000
STORE = np.where(np.arange(N) < 8, 45, RNG.integers(45, size=N))
Y = (RNG.random(N) < 0.1) & (STORE != 45)
OLD = RNG.normal(size=N) + 1.8 * Y
NEW = RNG.normal(size=N) + np.where(STORE < 5, 0.2, 2.4) * Y


def test_every_segment_is_listed_worst_first_and_the_thin_last():
    frame = pd.DataFrame({"y": Y, "new": NEW, "store": STORE})
    table = fm.segments("y", "new", ["roc_auc"], by="store", data=frame)
    assert len(table) == 46 and sorted(table["store"][table["worse"]]) == [0, 1, 2, 3, 4]
    assert (np.diff(table["value"][:45]) >= 0).all() and table["thin"][-1] == "8 rows"
    worst = table["group"][0] == STORE
    assert table["value"][0] == pytest.approx(sklearn.metrics.roc_auc_score(Y[worst], NEW[worst]))
    assert table["reference"][0] == pytest.approx(sklearn.metrics.roc_auc_score(Y, NEW))


def test_against_a_baseline_with_costs_per_case():
    costs, cuts = fm.Costs(fp=1, fn=20), {"old": 0.5, "new": 0.9}
    models = {"old": OLD, "new": NEW}
    table = fm.segments(Y, models, [costs, "fn"], by=STORE, baseline="old", threshold=cuts)
    assert set(table["model"]) == {"new"}
    assert sorted(table["group"][table["worse"]]) == sorted([*range(5)] * 2)
    rows = table["group"][0] == STORE
    old = np.where(Y, 20 * (OLD < 0.5), OLD >= 0.5)[rows].mean()
    assert table["reference"][0] == pytest.approx(old) and table["value"][46] < 1


def test_segments_that_only_differ_in_prevalence_are_not_worse():
    side = np.arange(N) % 2
    y = RNG.random(N) < np.where(side, 0.8, 0.2)
    table = fm.segments(y, RNG.normal(size=N) + y + 3 * side, ["roc_auc"], by=side)
    assert (table["value"] < table["reference"] - 0.05).all() and not table["worse"].any()


def test_a_tiny_perfect_segment_does_not_make_the_large_one_worse():
    y = np.arange(1200) % 5 == 0
    s = np.where(np.arange(1200) < 1185, RNG.normal(size=1200), 0) + 2.5 * y
    table = fm.segments(y, s, ["roc_auc", "precision"], by=np.arange(1200) < 1185, threshold=1.5)
    assert table["value"].max() == 1 and not table["worse"].any()


def test_noise_is_seldom_found():
    found = [
        fm.segments(np.zeros(4000), RNG.standard_t(3, 4000), ["mse"], by=STORE[:4000])[
            "worse"
        ].any()
        for _ in range(60)
    ]
    assert sum(found) <= 4


def test_the_baseline_must_be_a_model():
    with pytest.raises(ValueError, match="must name one of several models"):
        fm.segments(Y, {"new": NEW}, ["roc_auc"], by=STORE, baseline="old")
