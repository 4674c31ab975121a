"""Typed values, lists and times, against the same rows in memory or values worked out by hand."""

import datetime as dt
import subprocess
import sys
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import sklearn.metrics as sk

import fastmetrics as fm
from fastmetrics.engine.loading import loaded

BERLIN = ZoneInfo("Europe/Berlin")


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def scored(paths, metric="mae", **options):
    return fm.evaluate_files(paths, **{"truth": "y", "pred": "p"} | options, metrics=metric)


def test_a_decimal_is_its_value_whatever_the_mark_of_text(tmp_path):
    path = parquet(tmp_path / "a", y=[Decimal("0.000")], p=[Decimal("1.234")])
    assert scored(path, decimal=",")["mae"] == 1.234
    labels = parquet(tmp_path / "b", y=[Decimal("1.000"), Decimal("2.000")], p=[1, 1])
    assert scored(labels, "accuracy", decimal=",")["accuracy"] == 0.5


KEYS = {
    "zoned": [dt.datetime(2024, 3, 1, tzinfo=BERLIN), dt.datetime(2024, 7, 1, tzinfo=BERLIN)],
    "periods": list(pd.period_range("2020-01", periods=2, freq="M")),
    "decimals": [Decimal("2.50"), Decimal("10.25")],
    "durations": [dt.timedelta(hours=2), dt.timedelta(days=10)],
    "times of day": [dt.time(9, 30), dt.time(17)],
}


@pytest.mark.parametrize("writer", ["to_parquet", "to_feather"])
@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_keys_come_back_as_typed(tmp_path, keys, writer):
    rows = pd.DataFrame({"y": 0, "p": [2, 1, 9], "k": [*keys[::-1], None]})
    getattr(rows, writer)(tmp_path / "a")
    with pytest.raises(ValueError, match="row 3: column 'k' is missing"):
        scored(tmp_path, by="k")
    with pytest.warns(UserWarning, match="dropped 1 of 3"):
        got = scored(tmp_path, by="k", drop_missing=True)["mae"]
    assert list(got.items()) == [(keys[0], 1), (keys[1], 2)]
    assert list(map(str, got)) == list(map(str, keys))


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="needs a later PyArrow")
def test_uuids(tmp_path):
    key = uuid.UUID(int=2**127 + 255)
    table = pa.table({"y": [0], "p": [1], "k": pa.array([key.bytes], pa.uuid())})
    pyarrow.feather.write_feather(table, tmp_path / "a")
    assert scored(tmp_path, by="k")["mae"] == {key: 1}


def test_periods_are_known_before_pandas_is_loaded(tmp_path):
    pd.DataFrame({"y": 0, "p": 1, "k": KEYS["periods"]}).to_parquet(tmp_path / "a")
    call = "fm.evaluate_files(sys.argv[1], truth='y', pred='p', metrics='mae', by='k')['mae']"
    code = f"import sys, fastmetrics as fm; print(*{call})"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]) == b"2020-01 2020-02\n"


def test_one_instant_in_two_zones_is_one_key(tmp_path):
    moment = KEYS["zoned"][0]
    parquet(tmp_path / "a", y=[0], p=[1], k=[moment])
    parquet(tmp_path / "b", y=[0], p=[3], k=pa.array([moment], pa.timestamp("ms", "Asia/Tokyo")))
    assert {str(k): x for k, x in scored(tmp_path, by="k")["mae"].items()} == {str(moment): 2}
    (tmp_path / "c").write_text("y,p,k\n0,5,2024-02-29T23:00:00Z\n")
    assert list(scored(tmp_path, by="k")["mae"].values()) == [3]
    parquet(tmp_path / "d", y=[0], p=[1], k=[dt.datetime(2024, 3, 1)])
    with pytest.raises(ValueError, match="a time zone in some files and none in others"):
        scored(tmp_path, by="k")


@pytest.mark.parametrize("writer", ["pandas", "polars", "polars ipc"])
def test_ranked_categories_keep_their_order(tmp_path, writer):
    order, columns = ["low", "mid", "high"], {"y": 0, "p": [3, 1, 2], "k": ["high", "low", "mid"]}
    if writer == "pandas":
        kind = pd.CategoricalDtype(order, ordered=True)
        pd.DataFrame(columns).astype({"k": kind}).to_parquet(tmp_path / "a")
    else:
        rows = pl.DataFrame(columns).cast({"k": pl.Enum(order)})
        (rows.write_ipc if "ipc" in writer else rows.write_parquet)(tmp_path / "a")
    assert list(scored(tmp_path, by="k")["mae"].items()) == [("low", 1), ("mid", 2), ("high", 3)]


def test_a_late_word_makes_every_key_text(tmp_path):
    (tmp_path / "a").write_text("y,p,k\n" + "0,1,10\n0,2,9\n" * 5000 + "0,3,007\n")
    assert scored(tmp_path, by="k", memory_limit=1)["mae"] == {"007": 3, "10": 1, "9": 2}


def test_a_late_long_id_makes_every_key_text(tmp_path):
    (tmp_path / "a").write_text("y,p,k\n" + "0,1,10\n0,2,9\n" * 5000 + f"0,3,{2**62}\n")
    got = scored(tmp_path, by=["y", "k"], memory_limit=1)["mae"]
    assert list(got.items()) == [((0, "10"), 1), ((0, str(2**62)), 3), ((0, "9"), 2)]
    with loaded("y", "p", "mae", data=tmp_path, by="k") as (_, inputs):
        assert inputs.groups.keys.tolist() == ["10", str(2**62), "9"]


def test_features_keep_missing_values(tmp_path):
    (tmp_path / "a").write_text("y,p,age,zip,kind\n0,1,30.5,007,a\n0,1,,012,\n0,1,NA,007,7\n")
    features = {name: name for name in ("age", "zip", "kind")}
    with loaded("y", "p", "mae", data=tmp_path, features=features) as (_, inputs):
        age, code, kind = map(np.asarray, inputs.features.values())
    np.testing.assert_array_equal(age, [30.5, np.nan, np.nan])
    assert (code.tolist(), kind.tolist()) == (["007", "012", "007"], ["a", None, "7"])


class TestLists:
    @pytest.fixture
    def pets(self):
        rng = np.random.default_rng(0)
        return np.repeat(["cat", "dog", "fox"], 900), rng.dirichlet([1, 1, 1], 2700)

    def test_are_a_column_per_class(self, tmp_path, pets):
        y, p = pets
        parquet(tmp_path / "a", y=y[:900], p=list(p[:900]))
        pl.DataFrame({"y": y[900:1800], "p": p[900:1800]}).write_ipc(tmp_path / "b")
        pl.DataFrame({"y": y[1800:], "p": p[1800:].tolist()}).write_ndjson(tmp_path / "c")
        got = scored(tmp_path, ["log_loss", "roc_auc_ovr"], memory_limit=1)
        assert got["log_loss"] == pytest.approx(sk.log_loss(y, p))
        assert got["roc_auc_ovr"] == pytest.approx(sk.roc_auc_score(y, p, multi_class="ovr"))

    def test_labels_give_their_order(self, tmp_path, pets):
        y, p = pets
        path = parquet(tmp_path / "a", y=y[900:], p=list(p[900:, [2, 0, 1]]))
        with pytest.raises(ValueError, match=r"has 2 classes.* labels"):
            scored(path, "log_loss")
        expected = sk.log_loss(y[900:], p[900:], labels=["cat", "dog", "fox"])
        got = scored(path, "log_loss", labels=["fox", "cat", "dog"])
        assert got["log_loss"] == pytest.approx(expected)

    def test_two_classes_and_several_outputs(self, tmp_path):
        path = parquet(tmp_path / "a", y=[0, 1], z=[[1, 0], [1, 1]], p=[[0.75, 0.25], [0.5, 0.5]])
        assert scored(path, "brier")["brier"] == (0.25**2 + 0.5**2) / 2
        assert scored(path, truth="z")["mae"] == 1.5 / 4

    @pytest.mark.parametrize(
        ("entries", "message"),
        [([0.5], "has 1 entries, but 2"), (None, "is missing"), ([0.5, None], "is missing")],
    )
    def test_faults_are_located(self, tmp_path, entries, message):
        path = parquet(tmp_path / "a", y=[0, 0, 1], p=[[0.75, 0.25], entries, [0.25, 0.75]])
        with pytest.raises(ValueError, match=f"row 2: column 'p' {message}"):
            scored(path, "brier")
        if "missing" in message:
            with pytest.warns(UserWarning, match="dropped 1 of 3"):
                assert scored(path, "brier", drop_missing=True)["brier"] == 0.25**2


class TestTimes:
    @pytest.fixture
    def daily(self, tmp_path):
        def by_day(*cells, every="1d", **options):
            lines = "".join(f'0,{k},"{cell}"\n' for k, cell in enumerate(cells))
            (tmp_path / "a.csv").write_text("y,p,at\n" + lines)
            got = scored(tmp_path / "a.csv", time="at", every=every, **options)["mae"]
            return {str(key): value for key, value in got.items()}

        return by_day

    @pytest.mark.parametrize(
        "form",
        [
            *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%Y%m%d"),
            *("%d.%m.%Y", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%y", "%B %d, %Y"),
        ],
    )
    def test_spellings(self, daily, form):
        moments = [
            dt.datetime(2026, 3, 1, 9),
            dt.datetime(2026, 3, 14),
            dt.datetime(2026, 3, 1, 23),
        ]
        got = daily(*(x.strftime(form) for x in moments))
        assert {k[:10]: x for k, x in got.items()} == {"2026-03-01": 1, "2026-03-14": 1}

    def test_numbers(self, daily):
        assert daily(5, 12, 19, every=10) == {"0": 0, "10": 1.5}

    def test_days_are_those_of_the_offset(self, daily):
        got = daily("2026-03-01T00:30:00+01:00", "2026-03-01 23:30:00 +0100")
        assert got == {"2026-03-01 00:00:00+01:00": 0.5}
        assert daily("2026-03-01 00:30:00 UTC", "2026-03-01T09:00:00Z") == {
            "2026-03-01 00:00:00+00:00": 0.5
        }

    def test_offsets_that_differ_need_a_zone(self, daily):
        cells = (
            "2026-03-29 00:30:00+01:00",
            "2026-03-29 23:30:00+02:00",
            "2026-03-30 00:30:00+02:00",
        )
        with pytest.raises(ValueError, match=r"\+01:00 and \+02:00.* time_zone="):
            daily(*cells)
        got = daily(*cells, time_zone="Europe/Berlin")
        assert got == {"2026-03-29 00:00:00+01:00": 0.5, "2026-03-30 00:00:00+02:00": 2}

    @pytest.mark.parametrize(
        ("cells", "message"),
        [
            (
                ["01/01/2026", "01/02/2026"],
                "is '01/02/2026', which could be 2026-02-01 or 2026-01-02",
            ),
            (["2026-02-01", "2026-02-30"], "is '2026-02-30', which is not a date"),
            (["13/02/2026", "02/13/2026"], "is '02/13/2026', which is not a date"),
            (["2026-02-01T10:00Z", "2026-02-01T25:00Z"], "is '2026-02-01T25:00Z', which is not"),
            (["2026-02-01T10:00Z", "2026-02-01T10:00"], "is '2026-02-01T10:00', with no time zone"),
            (["2026-02-01", "NaT"], "is missing"),
        ],
    )
    def test_refusals(self, daily, cells, message):
        with pytest.raises(ValueError, match=f"line 3: column 'at' {message}"):
            daily(*cells)

    def test_typed_columns_and_folders_agree_with_memory(self, tmp_path):
        rng = np.random.default_rng(0)
        at = pd.Timestamp("2026-03-27", tz=BERLIN) + pd.to_timedelta(
            rng.integers(120, size=500), "h"
        )
        rows = pd.DataFrame(
            {"y": 0, "p": rng.random(500), "at": at, "day": at.strftime("%Y-%m-%d")}
        )
        rows.to_parquet(tmp_path, partition_cols=["day"])
        expected = rows.groupby(at.normalize()).p.mean()
        got = scored(tmp_path, time="at", every="1d")["mae"]
        assert got == pytest.approx(expected.to_dict())
        assert list(map(str, got)) == list(map(str, expected.index))
        by_folder = scored(tmp_path, time="day", every="1d")["mae"]
        assert list(by_folder.values()) == pytest.approx(expected.tolist())
