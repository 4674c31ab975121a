import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm

RNG = np.random.default_rng(2)
GROUP = RNG.choice(list("ABCD"), 2000)
Y = RNG.random(2000) < 0.4
FLAGS = RNG.normal(size=2000) + Y * np.where(GROUP == "C", 0.5, 1.5) > 0.7
W = RNG.lognormal(0, 0.5, 2000)


@pytest.mark.parametrize("w", [None, W])
@pytest.mark.parametrize("ratio", [False, True])
def test_values_equal_fairlearns(w, ratio):
    peer = pytest.importorskip("fairlearn.metrics")
    metrics = {
        "recall": peer.true_positive_rate,
        "fpr": peer.false_positive_rate,
        "flagged": peer.selection_rate,
        "f1": sklearn.metrics.f1_score,
    }
    frame = peer.MetricFrame(
        metrics=metrics,
        y_true=Y,
        y_pred=FLAGS,
        sensitive_features=GROUP,
        sample_params={name: {"sample_weight": w} for name in metrics},
    )
    found = fm.gaps(Y, FLAGS, list(metrics), by=GROUP, sample_weight=w, ratio=ratio)
    against = fm.gaps(
        Y, FLAGS, list(metrics), by=GROUP, sample_weight=w, ratio=ratio, reference="A"
    )
    for name, expected in (frame.ratio() if ratio else frame.difference()).items():
        assert found[name].low <= found[name].value == pytest.approx(expected)
        assert found[name].value <= found[name].high
        own = frame.by_group[name]
        expected = (own / own["A"] if ratio else own - own["A"]).drop("A").to_dict()
        assert {k: x.value for k, x in against[name].items()} == pytest.approx(expected)
        assert found.by_group[name]["B"].value == pytest.approx(own["B"])
    assert found["recall"].pvalue < 1e-6 < 0.05 < found["fpr"].pvalue
    assert (found["fpr"].high if ratio else found["fpr"].low) == ratio
    assert against["recall"]["C"].high < ratio


def test_with_no_true_gap_the_interval_reaches_zero():
    rng = np.random.default_rng(1)
    lows = [
        fm.gaps(Y, rng.random(2000) < 0.3, ["recall"], by=rng.integers(6, size=2000))["recall"].low
        for _ in range(100)
    ]
    assert np.count_nonzero(lows) <= 9


def test_a_group_where_the_rate_is_undefined_is_left_out_and_named():
    y, kept = Y & (GROUP != "B"), GROUP != "B"
    with pytest.warns(fm.UndefinedMetricWarning, match="recall leaves out 'B'") as caught:
        found = fm.gaps(y, FLAGS, ["recall"], by=GROUP)
    assert len(caught) == 1 and found.left_out == {"recall": ["B"]}
    expected = fm.gaps(y[kept], FLAGS[kept], ["recall"], by=GROUP[kept])["recall"]
    assert found["recall"].value == expected.value
    assert found["recall"].low == pytest.approx(expected.low, abs=0.01)
    with pytest.warns(fm.UndefinedMetricWarning, match="'B'"):
        against = fm.gaps(y, FLAGS, ["recall", "fpr"], by=GROUP, reference="A")
    assert list(against["recall"]) == ["C", "D"] and list(against["fpr"]) == ["B", "C", "D"]


def test_clusters_that_span_groups_pair_their_rows():
    person = np.arange(400) // 2
    errors = RNG.normal(0, 3, 200)[person] + RNG.normal(0, 0.1, 400)
    side = np.arange(400) % 2
    found = fm.gaps(None, errors + 0.1 * side, ["mean"], by=side, cluster=person, reference=0)
    paired = np.diff((errors + 0.1 * side).reshape(-1, 2)).ravel()
    gap = found["mean"][1]
    assert gap.standard_error == pytest.approx(paired.std(ddof=1) / np.sqrt(200), rel=0.05)
    assert gap.low > 0


def test_thousands_of_groups():
    group, values = np.arange(60_000) % 2000, RNG.normal(size=60_000)
    assert fm.gaps(None, values, ["mean"], by=group)["mean"].low == 0
    planted = fm.gaps(None, values + 5 * (group == 7), ["mean"], by=group)["mean"]
    assert 0 < planted.low < 5 < planted.high


def test_columns_models_and_several_keys():
    frame = pd.DataFrame({"y": Y, "a": FLAGS, "b": ~FLAGS, "g": GROUP, "odd": np.arange(2000) % 2})
    found = fm.gaps("y", ["a", "b"], ["recall"], data=frame, by=["g", "odd"], reference=("A", 0))
    a, b = (found["recall"][model]["C", 1].value for model in "ab")
    assert a == pytest.approx(-b) and a < -0.2
    assert {"g", "odd", "low", "pvalue"} <= set(found.to_pandas())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": GROUP, "reference": "Z"}, "'Z', which is not a group"),
        ({"by": np.zeros(2000)}, "at least two groups"),
        ({"by": GROUP, "ratio": True}, "negative in a group"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fm.gaps(Y, ~FLAGS, ["mcc"], **options)


def test_one_warning_names_groups_left_out_and_groups_without_an_interval():
    group = np.array(GROUP, object)
    group[np.flatnonzero(Y == 0)[0]] = "tiny"
    with pytest.warns(UserWarning) as caught:
        fm.gaps(Y, FLAGS, ["recall", "accuracy"], by=group, reference="A")
    (message,) = (str(x.message) for x in caught)
    assert "recall leaves out 'tiny'" in message
    assert "no interval for accuracy in group tiny" in message


def test_a_ratio_of_zeros_is_warned_of():
    with pytest.warns(UserWarning, match="ratio of fpr is undefined"):
        assert np.isnan(fm.gaps(Y, Y, ["fpr"], by=GROUP, ratio=True)["fpr"].value)
