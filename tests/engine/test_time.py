"""Periods and rolling windows, against pandas and a loop over each window's rows."""

import datetime as dt
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
SCORES = ["roc_auc", "average_precision", "ks", "recall_at_fpr(fpr=0.2)", "f1", "ece", "log_loss"]
ERRORS = ["mse", "medae", "r2", "max_error", "d2_absolute_error"]
UNITS = {"m": "min", "h": "h", "d": "D"}


def log(n=1500, days=40, seed=0):
    rng = np.random.default_rng(seed)
    hours = rng.integers(0, 24 * days, n)
    hours = hours[(hours // 24 % 11 != 4)]  # some days have no rows
    y = rng.random(len(hours)) < 0.3
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2026-03-10", tz="Europe/Berlin") + pd.to_timedelta(hours, "h"),
            "y": y,
            "p": (0.3 * y + 0.7 * rng.random(len(y))).round(3),
            "w": rng.random(len(y)) * (rng.random(len(y)) > 0.1),
            "shop": rng.choice(["a", "b"], len(y)),
        }
    )


def by_loop(frame, metrics, days):
    date = frame.ts.dt.tz_localize(None).dt.normalize()
    for (shop, day), _ in frame.groupby([frame.shop, date]):
        rows = frame[(frame.shop == shop) & date.between(day - pd.Timedelta(days=days - 1), day)]
        key = shop, day.tz_localize("Europe/Berlin")
        if rows.w.any():
            yield key, len(rows), fm.evaluate("y", "p", metrics, data=rows, sample_weight="w")


@pytest.mark.parametrize("metrics", [SCORES, ERRORS])
@pytest.mark.parametrize("days", [1, 7, 100])
def test_windows_equal_their_rows(backend, metrics, days):
    frame = log()
    found = fm.evaluate(
        "y", "p", metrics, data=frame, sample_weight="w", by="shop",
        time="ts", every="1d", window=f"{days}d",
    )  # fmt: skip
    expected = list(by_loop(frame, metrics, days))
    assert found.groups == [key for key, *_ in expected]
    assert found.n.tolist() == [n for _, n, _ in expected]
    for key, _, values in expected:
        assert {x: found[x][key] for x in metrics} == pytest.approx(dict(values), nan_ok=True)


def assert_same(found, expected):
    assert found.groups == expected.groups
    assert found.n.tolist() == expected.n.tolist()
    for name in expected:
        np.testing.assert_allclose(found.estimates(name).value, expected.estimates(name).value)


def test_windows_through_streams_dask_and_plain_functions(backend, tmp_path):
    frame, rolling = log(), {"every": "1d", "window": "1w"}
    columns = {"sample_weight": "w", "by": "shop", "time": "ts"}
    expected = fm.evaluate("y", "p", SCORES, data=frame, **columns, **rolling)
    spread = dd.from_pandas(frame, npartitions=3)
    assert_same(fm.evaluate("y", "p", SCORES, data=spread, **columns, **rolling), expected)
    for k in (0, 1):
        night = fm.Accumulator(SCORES, **rolling, max_bins=5000)
        night.update("y", "p", data=frame[k::2], **columns).save(tmp_path / str(k))
    assert_same(sum(fm.Accumulator.load(tmp_path / k) for k in "01").result(), expected)
    called = fm.evaluate("y", "p", {"roc_auc": fm.roc_auc_score}, data=frame, **columns, **rolling)
    assert called["roc_auc"] == pytest.approx(expected["roc_auc"])


def test_windows_of_many_classes():
    rng = np.random.default_rng(1)
    t, y = rng.integers(0, 900, 5000), rng.integers(0, 400, 5000)
    p = np.where(rng.random(5000) < 0.6, y, rng.integers(0, 400, 5000))
    found = fm.evaluate(y, p, ["f1_macro"], time=t, every=1, window=6)["f1_macro"]
    for end in list(found)[::100]:
        rows = (t > end - 6) & (t <= end)
        assert found[end] == pytest.approx(fm.f1_score(y[rows], p[rows], average="macro"))


def test_bins_bound_each_window():
    frame, rolling = log(), {"every": "1d", "window": "5d"}
    exact = fm.evaluate("y", "p", "roc_auc", data=frame, time="ts", **rolling)["roc_auc"]
    binned = fm.Accumulator("roc_auc", max_bins=16, **rolling).update(
        "y", "p", data=frame, time="ts"
    )
    for day, (low, high) in binned.result().bounds["roc_auc"].items():
        assert low < exact[day] < high


def sizes(times, **options):
    zeros = np.zeros(len(times))
    found = fm.evaluate(zeros, zeros, "mse", time=times, **options)
    return dict(zip(found.groups, found.n.tolist(), strict=True))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "UTC"])
@pytest.mark.parametrize("every", ["15m", "1d", "1w", "1mo", "3mo", "1y"])
def test_periods_are_those_of_polars(zone, every):
    seconds = np.random.default_rng(0).integers(1_700_000_000, 1_760_000_000, 3000)
    times = pl.Series(seconds * 10**6).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    expected = times.dt.truncate(every).alias("time").value_counts().sort("time")
    for given in (times, times.to_pandas(), times.to_arrow(), pa.chunked_array([times.to_arrow()])):
        found = fm.evaluate(seconds, seconds, "mse", time=given, every=every).to_polars(wide=True)
        assert found["time"].equals(expected["time"], check_dtypes=True)
        assert found["n"].to_list() == expected["count"].to_list()


def test_days_and_hours_across_clock_changes():
    hours = pd.date_range("2026-10-24", periods=72, freq="h", tz="Europe/Berlin")
    assert list(sizes(hours, every="1d").values()) == [24, 25, 23]
    assert list(sizes(hours, every="6h").values())[3:6] == [6, 7, 6]
    assert list(sizes(hours, every="1h").values()) == [1] * 72  # 02:00 comes twice
    assert list(sizes(hours, every="1h", window="3h").values()) == [1, 2] + [3] * 70
    assert list(sizes(hours, every="1d", window="2d").values()) == [24, 49, 48]


def test_a_day_that_has_no_midnight():
    hours = pd.date_range("2018-11-03", periods=47, freq="h", tz="America/Sao_Paulo")
    zone = ZoneInfo("America/Sao_Paulo")
    days = dt.datetime(2018, 11, 3, tzinfo=zone), dt.datetime(2018, 11, 4, 1, tzinfo=zone)
    assert sizes(hours, every="1d") == dict(zip(days, (24, 23), strict=True))


def test_dates_stay_dates_and_months_have_their_lengths():
    days = np.arange("2024-01-01", "2024-04-01", dtype="M8[D]")
    starts = [dt.date(2024, month, 1) for month in (1, 2, 3)]
    for given in (
        days,
        days.tolist(),
        days.astype(str),
        pl.Series(days),
        pl.Series(days.astype(str)),
    ):
        assert sizes(given, every="1mo") == dict(zip(starts, (31, 29, 31), strict=True))
    assert list(sizes(days, every="1mo", window="2mo").values()) == [31, 60, 60]
    assert sizes(days, every="1d", window="1mo")[dt.date(2024, 2, 29)] == 29
    assert all(day.weekday() == 0 for day in sizes(days, every="2w"))


def test_periods_of_numbers_start_at_multiples():
    assert sizes([-1, 0, 9, 10, 35], every=10) == {-10: 1, 0: 2, 10: 1, 30: 1}
    assert sizes([-1, 0, 9, 10, 35], every=10, window=20) == {-10: 1, 0: 3, 10: 3, 30: 1}
    for dtype in (np.float64, np.float32):
        tenths = (np.arange(100) / 10).astype(dtype)
        assert sizes(tenths, every=0.1) == dict.fromkeys((np.arange(100) / 10).tolist(), 1)
        assert list(sizes(tenths, every=0.1, window=0.3).values()) == [1, 2] + [3] * 98


DAYS = np.array(["2026-01-01", "2026-01-02"], "M8[D]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "1d"}, "give time too"),
        ({"time": DAYS, "window": "7d"}, "give every too"),
        ({"time": DAYS, "every": "1M"}, "every must be a length of time"),
        ({"time": DAYS, "every": "0d"}, "every must be a length of time"),
        ({"time": DAYS, "every": 7}, "time holds times"),
        ({"time": [1, 2], "every": "1d"}, "time holds numbers"),
        ({"time": DAYS, "every": "1w", "window": "30d"}, "not a whole number of periods"),
        ({"time": DAYS[:1], "every": "1d"}, "time has 1 rows"),
        ({"time": ["01/02/2026"] * 2, "every": "1d"}, "not '01/02/2026'"),
        ({"time": pd.to_datetime(["2026", None]), "every": "1d"}, "time at position 1 is missing"),
        ({"time": [1.0, np.nan], "every": 1}, "time at position 1 is NaN"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate([1, 2], [1, 2], "mse", **options)


BERLIN = pd.to_datetime(["2026-03-28 23:30", "2026-03-29 00:30", "2026-03-30 00:30"]).tz_localize(
    "Europe/Berlin"
)


def test_every_container_keeps_its_zone():
    expected = dict.fromkeys(BERLIN.normalize(), 1)
    table = pa.table({"t": BERLIN})
    for given in (table, pl.from_arrow(table), table["t"].dictionary_encode()):
        assert sizes(given, every="1d") == expected
    assert sizes(BERLIN, every="1D") == expected
    assert sizes(BERLIN, every="15min") == sizes(BERLIN, every="15m")


def test_days_of_several_zones_are_refused():
    texts = pd.DataFrame({"y": 0.0, "t": [x.isoformat() for x in BERLIN]})
    for data in (texts, dd.from_pandas(texts, chunksize=2)):
        with pytest.raises(ValueError, match=r"several time zones \('\+01:00', '\+02:00'\)"):
            fm.evaluate("y", "y", "mse", data=data, time="t", every="1d")
    assert fm.evaluate("y", "y", "mse", data=texts, time="t", ci=True)["mse"].value == 0


def test_an_accumulator_keeps_to_one_zone(tmp_path):
    y = np.zeros(3)
    fm.Accumulator("mse", every="1d").update(y, y, time=BERLIN).save(tmp_path / "days.zip")
    days = fm.Accumulator.load(tmp_path / "days.zip")
    with pytest.raises(ValueError, match="several time zones"):
        days.update(y, y, time=BERLIN.tz_convert("UTC"))
    assert days.update(y, y, time=BERLIN).result().n.tolist() == [2, 2, 2]


def test_extreme_times():
    never = dt.datetime(9999, 12, 31, tzinfo=dt.UTC)
    assert sizes([never], every="1d", window="7d") == {never: 1}
    assert sizes(np.array([3, 2**63 - 1], np.uint64), every=10) == {0: 1, 2**63 - 8: 1}
    with pytest.raises(ValueError, match="must be below"):
        sizes(np.array([3, 2**63 + 15], np.uint64), every=10)


def test_zoned_keys_keep_their_nanoseconds():
    keys = BERLIN[0] + pd.to_timedelta([0, 1, 1])
    for given in (keys, list(keys)):
        assert sizes(keys, by=given) == {keys[0]: 1, keys[1]: 2}


def test_an_offset_that_polars_lacks_gives_the_same_instants():
    india = BERLIN.tz_convert("+05:30")
    found = fm.evaluate([0] * 3, [0] * 3, "mse", by=india).to_polars()
    assert found["group"].to_list() == list(india)
