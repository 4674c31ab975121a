import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fastmetrics as fm
from fastmetrics.decisions.change_point import _best_fit, rise_in


def test_the_best_fit_is_that_of_weighted_least_squares():
    rng, t = np.random.default_rng(0), np.arange(15)
    for _ in range(20):
        values, weights = rng.normal(size=15) + t * rng.random() / 3, rng.gamma(2, size=15)
        fits = []
        for start in range(2, 15):
            for top in (1, 15):
                x = np.clip(t - start + 1, 0, top)
                slope, level = np.polyfit(x, values, 1, w=weights**0.5)
                spread = weights @ (x - np.average(x, weights=weights)) ** 2
                fits.append((slope * spread**0.5, start, values - level - slope * x))
        size, start, residuals = max(fits, key=lambda fit: fit[0])
        found = _best_fit(values[None], weights)
        assert found[0] == start and found[2] == pytest.approx(size)
        np.testing.assert_allclose(found[3][0], residuals * weights**0.5, atol=1e-9)


NOISE = {
    "good and bad days": lambda rng, n: 3 * rng.normal(size=n),
    "spells": lambda rng, n: 3 * lfilter([1], [1, -0.5], rng.normal(size=n + 20))[20:],
    "heavy tails": lambda rng, n: 3 * rng.standard_t(3, n),
    "weekends": lambda rng, n: 5.0 * ((np.arange(n) + rng.integers(7)) % 7 > 4),
}


@pytest.mark.parametrize("n", [12, 30, 365])
@pytest.mark.parametrize("kind", NOISE)
def test_a_series_that_only_wobbles_seldom_raises_an_alarm(kind, n):
    rng, ones = np.random.default_rng(0), np.ones(n)
    series = (NOISE[kind](rng, n) + rng.normal(size=n) for _ in range(300))
    assert np.mean([rise_in(x, ones, ones).pvalue <= 0.05 for x in series]) <= 0.075


@pytest.mark.parametrize("gradual", [False, True])
def test_a_step_or_a_slide_is_found_and_dated(gradual):
    rng, ones = np.random.default_rng(0), np.ones(60)
    rise = np.clip(np.arange(60) - 39, 0, None) / 2 if gradual else 4.0 * (np.arange(60) >= 40)
    found = [rise_in(rise + rng.normal(size=60), ones, ones) for _ in range(100)]
    assert np.mean([x.pvalue <= 0.05 and abs(x.start - 40) <= 3 for x in found]) >= 0.9
    assert np.mean([x.is_gradual == gradual for x in found]) >= 0.9


def test_only_the_model_and_group_that_got_worse_are_marked():
    rng, n = np.random.default_rng(0), 20_000
    day, site = rng.integers(0, 40, n), rng.choice(["east", "west"], n)
    late, y = day >= 25, rng.normal(size=n)
    frame = pd.DataFrame({"y": y, "site": site})
    frame["at"] = pd.Timestamp("2026-01-01", tz="Asia/Tokyo") + pd.to_timedelta(day, "D")
    frame["broke"] = y + rng.normal(size=n) * (1 + (late & (site == "west")))
    frame["mended"] = y + rng.normal(size=n) * (2 - late)
    options = {"data": frame, "time": "at", "every": "1d", "by": "site"}
    found = fm.decline("y", ["broke", "mended"], ["mae", "r2"], **options)
    worse = [row for row in found if row["worse"]]
    assert [(x["model"], x["group"]) for x in worse] == [("broke", "west")] * 2 and len(found) == 8
    assert {x["since"].date() for x in worse} == {datetime.date(2026, 1, 26)}
    errors = (frame.y - frame.broke).abs()[site == "west"].groupby(late[site == "west"]).mean()
    assert [worse[0]["before"], worse[0]["after"]] == pytest.approx(errors.tolist())
    same = fm.evaluate("y", ["broke", "mended"], ["mae", "r2"], ci=True, **options)
    assert found.periods["mae"] == same["mae"]


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
def test_too_few_periods_or_one_slip_of_a_perfect_model_is_no_decline():
    day, y = np.arange(2000) // 100, np.arange(2000) % 2
    (few,) = fm.decline(y, y, ["accuracy"], time=day, every=7)
    assert np.isnan(few["pvalue"]) and not few["worse"] and few["since"] is None
    for p in (y, np.append(y[:-1], 0)):
        assert not fm.decline(y, p, ["accuracy"], time=day, every=1)["worse"].any()
