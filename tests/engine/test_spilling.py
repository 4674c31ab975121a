"""Spilling to disk with many groups."""

import tracemalloc

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.engine.finishing import Whole, results_of
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.spilling import Spiller
from fastmetrics.inputs.record import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")


def spilled(plan, limit, y, p, by, time=None):
    with Spiller(plan, limit) as spiller:
        for rows in np.array_split(np.arange(len(y)), 100):
            when = None if time is None else time[rows]
            spiller.add(plan.partial(Inputs.of(y[rows], p[rows], by=by[rows], time=when), None))
        return results_of(plan, [Whole(None, *spiller.finish())])


def test_a_lower_limit_never_takes_more_memory():
    rng = np.random.default_rng(0)
    y, p, by = rng.random(400_000) < 0.5, rng.random(400_000), rng.integers(0, 20_000, 400_000)
    expected, peaks = fm.evaluate(y, p, "roc_auc", by=by).estimates("roc_auc").value, []
    for limit in (1 << 30, 1 << 18):
        with fm.config_context(backend="numpy"):
            tracemalloc.start()
            found = spilled(plan_for("roc_auc"), limit, y, p, by)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        np.testing.assert_allclose(found.estimates("roc_auc").value, expected)
    assert peaks[1] < peaks[0] / 2


def test_windows_whose_groups_arrive_in_any_order(backend):
    rng = np.random.default_rng(0)
    y, p, by = rng.random(30_000) < 0.5, rng.random(30_000).round(3), rng.integers(0, 3, 30_000)
    time, rolling = np.arange(30_000)[::-1], {"every": 1000, "window": 4000}
    found = spilled(plan_for(["roc_auc", "ks"], **rolling), 1, y, p, by, time)
    expected = fm.evaluate(y, p, ["roc_auc", "ks"], by=by, time=time, **rolling)
    assert found["roc_auc"] == pytest.approx(expected["roc_auc"])
    assert found["ks"] == pytest.approx(expected["ks"])
