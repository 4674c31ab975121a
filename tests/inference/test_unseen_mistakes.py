"""Mistakes that matter most are rare, so a sample often holds none of them."""

import numpy as np
import pytest

import fastmetrics as fm

TRIALS = 300


def trials(n_rows, n_positives):
    """The truths of many data sets, and the number of each row's set."""
    return np.tile(np.arange(n_rows) < n_positives, TRIALS), np.repeat(np.arange(TRIALS), n_rows)


def coverage(by_trial, truth):
    return np.mean([x.low <= truth <= x.high for x in by_trial.values()])


@pytest.mark.parametrize("recall", [0.9, 0.98])
def test_a_cost_by_row_allows_for_dear_misses(recall):
    rng, (y, trial) = np.random.default_rng(0), trials(200, 10)
    flags = rng.random(len(y)) < np.where(y, recall, 0.1)
    costs = fm.Costs(fp=1, fn=rng.gamma(2, 50, len(y)))
    found = fm.evaluate(y, flags, [costs], by=trial, ci=True)["cost"]
    assert coverage(found, 19 + 1000 * (1 - recall)) > 0.92


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_a_perfect_model_may_cost_as_much_whether_costs_come_by_row_or_not(unit):
    y = np.arange(100) < 10
    fixed, by_row = (
        fm.evaluate(y, y, [fm.Costs(fp=5 * unit, fn=fn)], ci=True)["cost"]
        for fn in (100 * unit, np.full(100, 100.0 * unit))
    )
    assert (by_row.low, by_row.high) == pytest.approx((0, fixed.high), rel=0.1)


def test_a_cost_by_row_has_the_same_interval_from_batches():
    rng = np.random.default_rng(0)
    rows = {"y": rng.random(200) < 0.1, "p": rng.random(200) < 0.2, "amount": rng.gamma(2, 50, 200)}
    costs = fm.Costs(fp=1, fn="amount")
    kept = fm.Accumulator([costs], ci=True)
    for part in (slice(0, 70), slice(70, None)):
        kept.update("y", "p", data={name: x[part] for name, x in rows.items()})
    whole, merged = (
        fm.evaluate("y", "p", [costs], data=rows, ci=True)["cost"],
        kept.result()["cost"],
    )
    assert (merged.low, merged.high) == pytest.approx((whole.low, whole.high))


def flags_of_two(y, recalls, false_alarms, rng, run=1):
    """The second model catches only positives that the first does. Runs of rows are alike."""
    shared, own = rng.random((2, len(y) // run)).repeat(run, axis=1)
    draws = shared, np.where(y, shared, own)
    return [x < np.where(y, a, b) for x, a, b in zip(draws, recalls, false_alarms, strict=True)]


@pytest.mark.parametrize("name", ["balanced_accuracy", "fixed cost", "cost by row"])
def test_models_that_agree_on_a_few_positives_may_yet_differ_on_them(name):
    rng, (y, trial) = np.random.default_rng(0), trials(510, 10)
    a, b = flags_of_two(y, (0.99, 0.89), (0.15, 0.05), rng)  # equally good, by each of these
    metric = {
        "fixed cost": fm.Costs(fp=1, fn=50),
        "cost by row": fm.Costs(fp=1, fn=rng.gamma(2, 25, len(y))),
    }.get(name, name)
    (found,) = fm.compare(y, a, b, [metric], by=trial, keep_samples=False).values()
    assert coverage(found, 0.0) > 0.92
    assert all((x.pvalue < 0.05) == (x.low > 0 or x.high < 0) for x in found.values())


@pytest.mark.parametrize("kind", ["weights", "clusters"])
def test_models_may_differ_on_a_heavy_row_or_a_whole_cluster(kind):
    rng, (y, trial) = np.random.default_rng(0), trials(200, 100)
    if kind == "weights":
        run, options = 1, {"sample_weight": rng.lognormal(0, 2, len(y))}
    else:
        run, options = 10, {"cluster": np.arange(len(y)) // 10}
    a, b = flags_of_two(y, (0.95, 0.85), (0.1, 0.1), rng, run)
    found = fm.compare(y, a, b, ["recall"], by=trial, keep_samples=False, **options)
    assert coverage(found["recall"], 0.1) > 0.92


@pytest.mark.parametrize("n", [3, 5, 6, 12])
@pytest.mark.parametrize("marks", [[5.0], [5.0, 4.0, 5.0]])
def test_a_few_rows_that_differ_alike_prove_no_more_than_their_signs(n, marks):
    better = np.resize(marks, n)
    board = fm.leaderboard(None, {"a": better, "b": better - 1}, "mean")
    gap = fm.compare(np.zeros(n), better, better - 1, ["mae"])["mae"]
    for found in (board.differences["b"], gap):
        assert found.pvalue > 0.7 * 2.0 ** (1 - n)
        assert found.low < found.value < found.high
        assert (found.pvalue < 0.05) == (found.low > 0 or found.high < 0)
    assert board["tied"][1] == (n < 6)


def test_a_perfect_regression_may_yet_err():
    y = np.arange(30.0) + 1
    found = fm.evaluate(y, y, ["r2", "wape"], ci=True)
    unseen = 1.96**2 / (30 + 1.96**2)
    assert (found["r2"].low, found["wape"].high) == pytest.approx((1 - unseen, unseen), rel=1e-3)
