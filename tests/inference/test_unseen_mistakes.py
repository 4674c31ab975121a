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
