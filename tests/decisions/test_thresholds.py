import numpy as np
import pytest

import fastmetrics as fm
from tests import naive
from tests.families import draw

pytestmark = pytest.mark.usefixtures("backend")
Y, S, W = draw("scores", 80, True)
AMOUNT = np.random.default_rng(0).gamma(2, 20, 80)
CUTS = [np.inf, *np.unique(S[W > 0])[::-1]]


def cost_at(cut, tp=0, fp=0, fn=0, tn=0, w=W):
    flagged = cut <= S
    return w @ np.where(Y, np.where(flagged, tp, fn), np.where(flagged, fp, tn))


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
def test_each_row_of_the_table_equals_evaluate_at_its_threshold():
    names = list(naive.FAMILIES["two_classes"])
    table = fm.threshold_table(Y, S, names, sample_weight=W)
    assert table["threshold"].tolist() == CUTS
    for row in table:
        expected = fm.evaluate(Y, S, names, sample_weight=W, threshold=row.pop("threshold"))
        assert row == pytest.approx(dict(expected), nan_ok=True)


@pytest.mark.parametrize(
    "costs",
    [
        {"fp": 5, "fn": 9},
        {"fp": 5, "fn": AMOUNT},
        {"tp": -AMOUNT, "fp": AMOUNT, "fn": 1, "tn": AMOUNT[::-1] / 9},
    ],
)
def test_costs_equal_brute_force(costs):
    expected = [cost_at(cut, **costs) for cut in CUTS]
    np.testing.assert_allclose(
        fm.threshold_table(Y, S, fm.Costs(**costs), sample_weight=W)["cost"], expected
    )
    best = fm.best_threshold(Y, S, fm.Costs(**costs), sample_weight=W)
    assert (best.threshold, best.value) == pytest.approx((CUTS[np.argmin(expected)], min(expected)))
    assert [best.tp, best.fp, best.fn, best.tn] == naive.cells(Y, best.threshold <= S, W)


def test_flagging_nothing_can_win_and_ties_go_to_the_highest():
    assert fm.best_threshold([0, 1], [0.9, 0.1], fm.Costs(fp=10, fn=1)).threshold == np.inf
    assert fm.best_threshold([1, 0, 0], [3, 2, 1], "recall").threshold == 3
    assert fm.best_threshold([0, 1], [3, 2], "precision", at_most={"flagged": 0.5}).threshold == 3


def test_limits():
    limits = {"at_least": {"precision": 0.55}, "at_most": {"flagged": 0.4}}
    best = fm.best_threshold(Y, S, "recall", sample_weight=W, **limits)
    counts = [naive.cells(Y, cut <= S, W) for cut in CUTS[1:]]
    allowed = [
        tp / (tp + fn)
        for tp, fp, fn, _ in counts
        if 0.55 * (tp + fp) <= tp and tp + fp <= 0.4 * W.sum()
    ]
    assert best.value == max(allowed) < 1


def test_limits_that_no_threshold_meets_give_the_nearest():
    y, scores = [0, 1, 1, 0, 1], [5, 4, 3, 2, 1]
    with pytest.raises(
        ValueError, match=r"precision >= 0.9; the nearest reachable precision is 0.666667"
    ):
        fm.best_threshold(y, scores, "recall", at_least={"precision": 0.9})
    with pytest.raises(
        ValueError,
        match=r"recall within the other limits is 0.666667.*fpr within the other limits is 1",
    ):
        fm.best_threshold(y, scores, "f1", at_least={"recall": 1}, at_most={"fpr": 0.5})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.best_threshold(Y, S, "roc_auc"), "does not depend on a threshold"),
        (lambda: fm.best_threshold(Y, S, fm.Costs(fn=AMOUNT[1:])), "fn has 79 rows"),
        (lambda: fm.Costs(fn=[1, np.nan]), "fn at position 1"),
        (lambda: fm.Costs(fp=np.inf), "the cost fp"),
        (lambda: fm.best_threshold(Y * 0, S, "recall"), "undefined at every threshold"),
        (lambda: fm.threshold_table(Y, S, [fm.Costs(fp=1), fm.Costs(fp=2)]), "named .cost."),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("costs", [{"fp": 30, "fn": AMOUNT}, {"fp": 3, "fn": 4}])
def test_resampled_choices_equal_brute_force(costs):
    def chosen(rows):
        w = W * np.bincount(rows, minlength=80)
        totals = [cost_at(cut, **costs, w=w) for cut in CUTS]
        return CUTS[np.argmin(totals)], min(totals)

    def threshold(y, rows):
        return chosen(rows)[0]

    def optimism(y, rows):
        cut, apparent = chosen(rows)
        return apparent - cost_at(cut, **costs)

    options = {"n_resamples": 60, "rng": 0, "stratify": True}
    expected = fm.bootstrap(Y, np.arange(80), [threshold, optimism], **options)
    best = fm.best_threshold(Y, S, fm.Costs(**costs), sample_weight=W, **options)
    np.testing.assert_array_equal(best.samples, expected["threshold"].samples)
    assert best.corrected_value == pytest.approx(best.value - expected["optimism"].samples.mean())
    assert best.corrected_value > best.value
    assert best.low <= best.threshold <= best.high


def test_against_proc(reference):
    data = reference.data("asah.csv")
    top_left = fm.count_metric(
        lambda tp, fp, fn, tn: (fn / (tp + fn)) ** 2 + (fp / (fp + tn)) ** 2,
        greater_is_better=False,
    )
    for case in reference.starting("asah/best_threshold/"):
        objective = "youden" if case["params"]["method"] == "youden" else top_left
        best = fm.best_threshold(data.y, data[case["params"]["score"]], objective)
        assert best.threshold == case["observed_score_threshold"]
        assert best.tp / (best.tp + best.fn) == pytest.approx(case["expected"]["sensitivity"])
    names = ["sensitivity", "specificity", "accuracy", "ppv", "npv"]
    table = fm.threshold_table(data.y, data.s100b, names)
    for name in ["tp", "fp", "fn", "tn", *names]:
        expected = np.array(reference.cases["asah/threshold_table/s100b"]["expected"][name], float)
        np.testing.assert_allclose(table[name][::-1], np.nan_to_num(expected), atol=1e-12)
