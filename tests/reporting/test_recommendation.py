"""What a manager takes from the first screen."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, ndtri
from sklearn import metrics as sk

import fastmetrics as fm


def scores_of(y, auc, rng, prevalence=0.02):
    """Calibrated probabilities with that AUC, which may vary by row."""
    shift = 2**0.5 * ndtri(auc)
    evidence = shift * (shift * y + rng.normal(size=len(y))) - shift**2 / 2
    return expit(np.log(prevalence / (1 - prevalence)) + evidence)


def number(text):
    return float(text.replace(",", ""))


@pytest.fixture(scope="module")
def fraud():
    """The new model is better overall, and far worse in the west."""
    rng, n = np.random.default_rng(0), 60_000
    y = rng.random(n) < 0.02
    region = rng.choice(["North", "South", "East", "West"], n, p=[0.35, 0.3, 0.25, 0.1])
    old, new = scores_of(y, 0.9, rng), scores_of(y, np.where(region == "West", 0.77, 0.96), rng)
    amount = rng.lognormal(4.5, 0.8, n).round()
    return SimpleNamespace(y=y, region=region, old=old, new=new, amount=amount)


def test_the_cheaper_model_is_recommended_and_its_weak_region_named(read, fraud):
    named = {"data": vars(fraud), "by": "region", "costs": fm.Costs(fp=5, fn="amount")}
    text = read("y", ["old", "new"], **named)
    first_screen = text[: text.index("Is the difference real?")]
    costs = fm.Costs(fp=5, fn=fraud.amount)
    old, new = (fm.best_threshold(fraud.y, s, costs) for s in (fraud.old, fraud.new))
    for name, best in (("old", old), ("new", new)):
        caught = 100 * best.tp / (best.tp + best.fn)
        assert caught > 40 and f"{name} catches {caught:.0f} of every 100" in first_screen
        expected = re.search(rf"the total is {best.value:,.0f}; expect about ([\d,]+)", text)[1]
        assert best.value < number(expected) < 1.05 * best.value
    said = re.search(
        r"Use “new”. Judged on total cost, it is clearly better than “old”: .*?"
        r"a gain of ([\d,]+) \(range ([\d,]+) to ([\d,]+)\)",
        first_screen,
    )
    gain, low, high = map(number, said.groups())
    assert 0 < low < gain < high and gain == pytest.approx(old.value - new.value, rel=0.1)
    west = fraud.region == "West"
    there = sk.roc_auc_score(fraud.y[west], fraud.new[west])
    assert "“old” does better than “new” in “West”" in first_screen
    assert "“new” is weak in “West”" in first_screen and f"{there:.3f}" in first_screen
    assert "“old” is weak" not in text and "No weak spot" not in text


def test_a_threshold_of_one_half_is_not_kept_where_it_flags_almost_nothing(read, fraud):
    text = read(fraud.y, scores_of(fraud.y, 0.8, np.random.default_rng(1)))
    assert "about as many alerts as there are positives" in text
    assert int(re.search(r"catches (\d+) of every 100", text)[1]) > 10


def test_models_without_a_threshold_are_all_cut_by_one_rule(read, data):
    assert read(data.y, {"a": data.strong, "b": data.strong**0.9}).count("0.5 or more.") == 2
    assert read(data.y, {"a": data.strong, "b": data.strong / 2}).count("as many alerts") == 2


def test_each_model_may_have_a_threshold_or_be_left_to_get_one(read, data):
    models, costs = {"a": data.weak, "b": data.strong}, fm.Costs(fp=1, fn=4)
    text = read(data.y, models, threshold={"a": 0.9}, costs=costs)
    best = fm.best_threshold(data.y, data.weak, costs)
    assert (
        "An alert is a score of 0.9 or more." in text and text.count("the cheapest threshold") == 1
    )
    shown = re.search(rf"a threshold of (\S+) would have made it {best.value:.0f}\.", text)[1]
    assert fm.evaluate(data.y, data.weak, [costs], threshold=float(shown))["cost"] == best.value


def test_a_tiny_threshold_is_explained_and_reads_back(read, data):
    s, costs = data.strong * 1e-18, fm.Costs(fp=1, fn=4)
    text, best = read(data.y, s, costs=costs), fm.best_threshold(data.y, s, costs)
    shown = re.search(r"score of (\S+e-19) \(a decimal point, 18 zeros, then \d+\) or more", text)[
        1
    ]
    assert (s >= float(shown)).sum() == best.tp + best.fp
    assert (
        f"flags the {100 * (best.tp + best.fp) / data.n:.3g}% of cases that score highest" in text
    )


def test_the_worst_stores_come_first_all_are_listed_and_thin_ones_say_why(read):
    rng = np.random.default_rng(0)
    store = np.repeat(np.arange(100, 146), [*[2000] * 40, *[600] * 5, 40])
    y = (rng.random(len(store)) < 0.2) & (store != 145)
    y[-3:] = True
    text = read(y, scores_of(y, np.where(store >= 140, 0.68, 0.9), rng, 0.2), by=store)
    weak = re.search(r"The model is weak in (.*?), on ranking", text)[1]
    assert sorted(re.findall(r"\d+", weak)) == ["140", "141", "142", "143", "144"]
    listed = re.findall(r"(1\d\d) [\d,]+ cases", text[text.index("Does it work everywhere") :])
    assert listed[:5] == re.findall(r"\d+", weak) and len(set(listed)) == 46
    assert "1 segment has too few cases to judge: “145” (3 positives)" in text


@pytest.mark.filterwarnings("ignore:neighbouring rows")  # as one in a few hundred samples looks
@pytest.mark.parametrize("costs", [None, fm.Costs(fp=1, fn=5)])
def test_equal_models_are_seldom_told_apart(read, costs):
    rng, told_apart = np.random.default_rng(0), 0
    for _ in range(60):
        y = rng.random(500) < 0.3
        models = {name: scores_of(y, 0.8, rng, 0.3) for name in "abcde"}
        told_apart += "clearly" in read(y, models, costs=costs, metrics=["roc_auc"])
    assert told_apart <= 6  # which a rate of 5% passes 97 times in 100


def test_verdicts_follow_the_evidence_and_the_measures_direction(read, data):
    twin = np.where(np.arange(data.n) < 2, 0.5, data.strong)
    text = read(data.y, {"a": data.strong, "weak": data.weak, "twin": twin}, metrics=["brier"])
    assert re.search("Too close to call between “(a” and “twin|twin” and “a)”", text)
    assert "“weak” is clearly worse" in text and "clearly better" not in text
    assert "Use “a”." in read(data.y, {"a": data.strong, "weak": data.weak}, metrics=["brier"])
    assert "clearly" not in read([0, 1], {"a": [1, 0], "b": [0, 1]})


@pytest.mark.filterwarnings("ignore:the errors change slowly")  # as they do, with such a step
def test_a_decline_is_dated(read):
    rng, n = np.random.default_rng(0), 30_000
    day = np.datetime64("2026-03-01") + rng.integers(0, 60, n)
    y, broke = rng.random(n) < 0.2, day >= np.datetime64("2026-04-10")
    models = {"old": scores_of(y, 0.8, rng), "new": scores_of(y, np.where(broke, 0.75, 0.9), rng)}
    text = read(y, models, time=day, plots=True)
    assert "“new” has been worse since 10 April 2026, on ranking (ROC AUC): 0." in text
    assert "Over 60 periods, no decline shows for “old”" in text
    assert "It takes 4 periods" in read(y, models, time=day, every="1mo")


def test_ranked_lists_are_judged_by_query(read):
    rng, query = np.random.default_rng(0), np.arange(6000) // 20
    grade = rng.binomial(2, 0.1, 6000)
    models = {name: k * grade + rng.normal(size=6000) for name, k in (("old", 0.5), ("new", 2))}
    text = read(grade, models, query=query, by=query % 2, time=query // 10)
    options = {"query": query, "time": query // 10, "ci": True}
    with pytest.warns(fm.UndefinedMetricWarning):
        found = fm.evaluate(grade, models["new"], ["ndcg@10", "hit_rate@1"], **options)
    assert "Use “new”. Judged on quality of the top 10 (NDCG)" in text and "300 queries" in text
    assert f"first for {100 * found['hit_rate@1'].value:.0f} of every 100 queries" in text
    assert "{0.value:.3f} {0.low:.3f} to {0.high:.3f}".format(found["ndcg@10"]) in text


@pytest.mark.parametrize("splitter", [fm.KFold(5), fm.MonteCarlo(8)])
def test_a_cross_validation_is_reported_from_its_held_out_predictions(read, splitter):
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = X.sum(axis=1) + rng.normal(size=600) > 0
    models = {"stump": DecisionTreeClassifier(max_depth=1), "linear": LogisticRegression()}
    cv = fm.cross_validate(models, X, y, ["roc_auc"], cv=splitter, n_jobs=1)
    text = read(cv, None, by=np.where(X[:, 0] > 0, "high", "low"), plots=True)
    assert "Use “linear”" in text and f"from {cv.n_splits} splits of a cross-validation" in text
    assert f"expect {cv.best_estimate('roc_auc').value:.3f} from the leader" in text
    assert f"{cv.pooled['roc_auc']['linear']:.3f}" in text[text.index("How sure are") :]
    assert f"high {(X[cv.out_of_fold_rows, 0] > 0).sum()} cases" in text
    with pytest.raises(ValueError, match="by has 601 rows, but the cross-validation had 600"):
        read(cv, None, by=np.zeros(601))


def test_a_cross_validation_of_named_classes_and_costs(read, data):
    from sklearn.linear_model import LogisticRegression

    X, y = data.strong[:, None], np.where(data.y, "bad", "ok")
    options = {"cv": 5, "pos_label": "bad", "n_jobs": 1}
    of_labels = fm.cross_validate(LogisticRegression(), X, y, ["f1"], **options)
    assert "no threshold to move" in read(of_labels, None)
    cv = fm.cross_validate(
        LogisticRegression(), X, y, ["brier"], return_predictions=True, **options
    )
    best = fm.best_threshold(data.y, cv.predictions, fm.Costs(fp=10, fn=data.w * 20))
    text = read(cv, None, costs=fm.Costs(fp=10, fn="loss"), data={"loss": data.w * 20})
    assert f"the total is {best.value:,.0f};" in text


def test_splits_decide_only_what_they_were_scored_on(read, data):
    from sklearn.linear_model import LogisticRegression

    models = {"firm": LogisticRegression(C=0.1), "free": LogisticRegression()}
    wanted = [fm.Costs(fp=1, fn=4), "brier"]
    cv = fm.cross_validate(models, data.strong[:, None], data.y, wanted, threshold=0.3, n_jobs=1)
    assert "averages over the splits" in read(cv, None)
    for other in ({"threshold": 0.6}, {"costs": fm.Costs(fp=9, fn=1)}):
        assert "averages over the splits" not in read(cv, None, **other)
