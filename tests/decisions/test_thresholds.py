import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import fastmetrics as fm
from fastmetrics.decisions.thresholds import sweeping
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


def unfriendly(seed):
    """Some with ties, weights of zero, rare classes or scores that point the wrong way."""
    rng = np.random.default_rng(seed)
    y = rng.random(4500) < rng.uniform(0.02, 0.9)
    s = (rng.normal(size=4500) + y * rng.uniform(-1, 4)).round([0, 2, 9][seed % 3])
    w = rng.random(4500) * (rng.random(4500) < 0.9) if seed % 2 else None
    by_row = fm.Costs(fp=rng.random(4500), fn=rng.normal(2, 2, 4500), tp=-1)
    objectives = ["f1", "mcc", by_row, "npv", "kappa", "precision_weighted", "lr_positive"]
    limits = {"at_most": {"flagged": 0.6}} if seed % 4 == 0 else {}
    return y, s, objectives[seed % 7], w, limits


def best_of_the_table(y, s, objective, w, limits):
    table = fm.threshold_table(y, s, {"x": objective, "flagged": "flagged"}, sample_weight=w)
    gains = -table["x"] if isinstance(objective, fm.Costs) else table["x"]
    gains = np.where(np.isnan(gains) | (table["flagged"] > (0.6 if limits else 2)), -np.inf, gains)
    return table["threshold"][np.argmax(gains >= gains.max() - 1e-12 * abs(gains.max()))]


@pytest.mark.parametrize("seed", range(14))
def test_ruling_out_blocks_never_loses_the_best(seed, monkeypatch):
    monkeypatch.setattr(sweeping, "_ROWS_WORTH_NARROWING", 4096)
    y, s, objective, w, limits = unfriendly(seed)
    options = {"n_resamples": 40, "rng": seed}
    best = fm.best_threshold(y, s, objective, sample_weight=w, **limits, **options)
    assert best.threshold == best_of_the_table(y, s, objective, w, limits)

    def chosen(_, rows):
        times = np.bincount(rows, minlength=len(y))
        return best_of_the_table(y, s, objective, times * (1.0 if w is None else w), limits)

    expected = fm.bootstrap(y, np.arange(len(y)), [chosen], method="percentile", **options)
    np.testing.assert_array_equal(best.samples, expected["chosen"].samples)


def test_the_interval_reaches_into_the_gap_between_parted_classes():
    y, s = np.repeat([0, 1], 20), np.r_[np.linspace(0, 0.3, 20), np.linspace(0.7, 1, 20)]
    safe, plain = (
        fm.best_threshold(y, s, n_resamples=200, rng=0, method=x) for x in ("auto", "percentile")
    )
    assert safe.low < 0.5 < plain.low == np.quantile(plain.samples, 0.025, method="inverted_cdf")


@pytest.mark.parametrize("n_positives", [14, 20, 77, 300])
def test_a_guaranteed_recall_is_the_exact_order_statistic(n_positives):
    rng = np.random.default_rng(n_positives)
    y = np.arange(1000) < n_positives
    s = rng.normal(size=1000) + y
    best = fm.best_threshold(y, s, "specificity", at_least={"recall": 0.8}, guarantee=0.95)
    needed = int(scipy.stats.binom.ppf(0.95, n_positives, 0.8)) + 1
    assert best.threshold == np.sort(s[y])[-needed]


def test_guarantees_of_precision_and_cost_are_stricter_than_the_plain_limits():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    s, alerts = rng.normal(size=3000) + 2 * y, fm.Costs(fp=rng.gamma(2, 1, 3000))
    for limits in ({"at_least": {"precision": 0.8}}, {"at_most": {alerts: 400}}):
        plain, sure = (
            fm.best_threshold(y, s, "recall", **limits, guarantee=x) for x in (None, 0.975)
        )
        ((bound,),), (at_plain,), (at_sure,) = (
            [x.values() for x in limits.values()],
            plain.limits.values(),
            sure.limits.values(),
        )
        assert at_plain.low < bound < at_plain.high and not at_sure.low < bound < at_sure.high
        assert plain.value - 0.15 < sure.value < plain.value


def test_a_guarantee_that_the_rows_cannot_give():
    y, s = np.arange(100) < 13, -np.arange(100)
    with pytest.raises(ValueError, match=r"recall >= 0.8.*nearest found is 0.794"):
        fm.best_threshold(y, s, "precision", at_least={"recall": 0.8}, guarantee=0.95)
    with pytest.raises(ValueError, match="guarantee is for limits"):
        fm.best_threshold(y, s, guarantee=0.95)


def test_each_limit_has_the_interval_that_evaluate_gives():
    options = {"sample_weight": W, "cluster": np.arange(80) // 2}
    best = fm.best_threshold(Y, S, "precision", at_least={"recall": 0.8}, **options)
    expected = fm.evaluate(Y, S, ["recall"], threshold=best.threshold, ci=True, **options)
    assert best.limits == dict(expected) and "limits={'recall'" in repr(best)


@pytest.mark.parametrize(
    "scores",
    [
        np.array([0.1, 0.7654327, 0.7654328, 0.9]),
        np.array([0.1, 0.7654327, 0.7654328, 0.9], np.float32),
        2**60 + np.arange(4),
        1 + np.arange(4) * np.finfo(np.longdouble).eps,
    ],
)
def test_a_printed_threshold_flags_the_same_rows(scores):
    y, read = [0, 0, 1, 1], {"i": int, "f": scores.dtype.type}[scores.dtype.kind]
    table = fm.threshold_table(y, scores, [])
    shown = [
        re.search(r"threshold=([^,]+)", repr(fm.best_threshold(y, scores)))[1],
        repr(table).splitlines()[3].split()[0],
        re.findall(r"<tr><td[^>]*>([^<]*)", table._repr_html_())[2],
    ]
    assert [(scores >= read(text)).tolist() for text in shown] == [[False, False, True, True]] * 3


def test_columns_by_name_with_missing_values():
    frame = pd.DataFrame({"y": Y, "s": S, "amount": AMOUNT, "shop": np.arange(80) % 3})
    frame.loc[0, "amount"] = np.nan
    options = {"n_resamples": 40, "rng": 0}
    with pytest.warns(UserWarning, match="dropped 1 of 80"):
        best = fm.best_threshold(
            "y",
            "s",
            fm.Costs(fp=30, fn="amount"),
            data=frame,
            stratify="shop",
            drop_missing=True,
            **options,
        )
    costs = fm.Costs(fp=30, fn=AMOUNT[1:])
    assert best == fm.best_threshold(Y[1:], S[1:], costs, stratify=frame.shop[1:], **options)
    with pytest.raises(ValueError, match="column 'amount' at position 0"):
        fm.threshold_table("y", "s", fm.Costs(fn="amount"), data=frame)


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
