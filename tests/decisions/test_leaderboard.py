import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm

RNG = np.random.default_rng(0)
Y = RNG.random(1500) < 0.3
MODELS = {
    name: 1 / (1 + np.exp(1 - skill * Y - RNG.normal(size=1500)))
    for name, skill in {"weak": 0.5, "good": 1.5, "twin": 1.5}.items()
}


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("roc_auc", sklearn.metrics.roc_auc_score),
        ("log_loss", sklearn.metrics.log_loss),
        ("average_precision", sklearn.metrics.average_precision_score),
        (sklearn.metrics.brier_score_loss, sklearn.metrics.brier_score_loss),
    ],
)
def test_best_first_with_the_tied_marked(metric, peer):
    w = np.linspace(0.5, 2, 1500)
    board = fm.leaderboard(Y, MODELS, metric, sample_weight=w, n_resamples=64)
    assert list(board.columns()) == [
        "model",
        "value",
        "low",
        "high",
        "difference",
        "pvalue",
        "tied",
    ]
    assert board["model"][-1] == "weak" and board.best == board["model"][0]
    expected = np.array([peer(Y, MODELS[x], sample_weight=w) for x in board["model"]])
    np.testing.assert_allclose(board["value"], expected)
    np.testing.assert_allclose(board["difference"], expected - expected[0], atol=1e-12)
    assert board["tied"].tolist() == [True, True, False] and board["pvalue"][0] == 1
    assert [x.low <= 0 <= x.high for x in board.differences.values()] == [True, True, False]


def test_intervals_are_those_of_evaluate_and_two_models_match_compare():
    two, options = {x: MODELS[x] for x in ("good", "twin")}, {"cluster": np.arange(1500) // 10}
    board = fm.leaderboard(Y, two, "brier", **options)
    assert board.values == fm.evaluate(Y, two, ["brier"], ci=True, **options)["brier"]
    paired = fm.compare(Y, *two.values(), ["brier"], rng=0, **options)["brier"]
    assert board["pvalue"][1] == pytest.approx(paired.pvalue)


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": RNG.lognormal(size=1500)}, {"cluster": np.arange(1500) // 10}]
)
@pytest.mark.parametrize("metric", ["rmse", "log_loss"])
def test_a_models_interval_does_not_depend_on_the_others(metric, options):
    models = MODELS | {"labels": 1.0 * (MODELS["good"] > 0.5)}
    alone = {k: fm.evaluate(Y, x, [metric], ci=True, **options)[metric] for k, x in models.items()}
    assert fm.leaderboard(Y, models, metric, **options).values == alone


def test_equal_models_are_all_tied_as_often_as_promised():
    rng = np.random.default_rng(1)
    boards = [
        fm.leaderboard(None, dict(enumerate(rng.normal(size=(8, 100)))), "mean") for _ in range(100)
    ]
    assert sum(not board["tied"].all() for board in boards) <= 9


def test_losses_per_item_and_copies():
    losses = RNG.exponential(size=300)
    models = {"high": losses + RNG.random(300), "low": losses, "copy": losses}
    board = fm.leaderboard(None, models, "mean", greater_is_better=False)
    assert board["model"].tolist() == ["low", "copy", "high"]
    assert board["tied"].tolist() == [True, True, False]


def test_columns_costs_and_each_models_own_threshold():
    frame = pd.DataFrame({"y": Y, "amount": RNG.gamma(2, 5, 1500), **MODELS})
    costs = fm.Costs(fp=3, fn="amount")
    cuts = {x: fm.best_threshold("y", x, costs, data=frame, n_resamples=64, rng=0) for x in MODELS}
    board = fm.leaderboard("y", list(MODELS), costs, data=frame, threshold=cuts)
    expected = np.array([cuts[x].corrected_value for x in board["model"]])
    np.testing.assert_allclose(board["value"], expected)
    np.testing.assert_allclose(board["difference"], expected - expected.min(), atol=1e-9)


def test_queries_are_the_units():
    query = np.arange(1500) // 30
    board = fm.leaderboard(Y, MODELS, "ndcg@10", query=query)
    expected = fm.evaluate(Y, MODELS, ["ndcg@10"], query=query, ci=True)["ndcg@10"]
    assert board.values == expected and not board["tied"][-1]


def test_one_model_and_too_few_rows():
    assert fm.leaderboard(Y, {"only": MODELS["good"]}, "brier")["tied"].tolist() == [True]
    with pytest.warns(fm.UndefinedMetricWarning, match="no interval"):
        assert fm.leaderboard([1.0], {"a": [1.0], "b": [5.0]}, "mse")["tied"].all()


@pytest.mark.parametrize(
    ("models", "metric", "message"),
    [(MODELS["good"], "brier", "must name its models"), (MODELS, ["mse", "mae"], "one metric")],
)
def test_bad_input(models, metric, message):
    with pytest.raises(ValueError, match=message):
        fm.leaderboard(Y, models, metric)


def test_optimism_does_not_rule_out_the_cost_that_was_seen():
    rng, y, costs = np.random.default_rng(0), np.arange(200) < 4, fm.Costs(fp=1, fn=50)
    models = {name: skill * y + rng.normal(size=200) for name, skill in {"a": 9, "b": 2}.items()}
    cuts = {m: fm.best_threshold(y, x, costs, n_resamples=200, rng=0) for m, x in models.items()}
    found = fm.leaderboard(y, models, costs, threshold=cuts).values["a"]
    assert found.low <= cuts["a"].value == 0 < found.value < found.high
