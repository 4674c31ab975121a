"""Text keys across many batches, and what only later batches can show."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics.files.texts import as_integers

SMALL = {"memory_limit": "300kB"}


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 12_000
    names = np.array([f"{'zé'[k % 2]}-{k}" for k in rng.permutation(1500)], object)
    return pd.DataFrame(
        {
            "y": rng.integers(2, size=n),
            "p": rng.random(n),
            "user": names[rng.integers(1500, size=n)],
            "shop": np.array(["west", "east", "north"], object)[rng.integers(3, size=n)],
            "day": rng.integers(6, size=n),
        }
    )


def saved(frame, folder, form):
    for k, start in enumerate(range(0, len(frame), 5000)):
        part, path = frame[start : start + 5000], folder / f"{k}.{form}"
        part.to_csv(path, index=False) if form == "csv" else part.to_parquet(path)
    return folder


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"by": "user"},
        {"by": ["day", "user", "shop"]},
        {"by": "shop", "time": "day", "every": 1, "window": 3},
        {"by": "shop", "cluster": "user", "ci": True},
        {"query": "user"},
        {"query": ["user", "day"], "by": "shop"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
def test_text_keys_give_what_a_frame_does(frame, tmp_path, form, options):
    metrics = ["mse", "roc_auc"]
    found = fm.evaluate_files(
        saved(frame, tmp_path, form), truth="y", pred="p", metrics=metrics, **options, **SMALL
    )
    expected = fm.evaluate("y", "p", metrics, data=frame, **options)
    assert found.groups == expected.groups
    pd.testing.assert_frame_equal(
        *(x.to_pandas(wide=True).drop(columns="model", errors="ignore") for x in (found, expected))
    )


def test_a_warning_names_groups_by_their_text(frame, tmp_path):
    frame.loc[9000, "shop"] = "kiosk"
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        fm.evaluate("y", "p", ["mse"], data=saved(frame, tmp_path, "csv"), by="shop", ci=True)
    assert ["kiosk" in str(note.message) for note in notes] == [True]


@pytest.mark.parametrize(
    "text",
    [
        *("0", "7", "-7", "10", "9223372036854775807", "-9223372036854775808"),
        *("007", "00", "-0", "-07", "+7", "+0", "-", "7.0", "1e3", " 7", "7 ", "0xE8D4A50FFF"),
        *("9223372036854775808", "\u0667"),
    ],
)
def test_only_plain_integers_are_integers(text):
    try:
        is_plain = str(int(text)) == text and -(2**63) <= int(text) < 2**63
    except ValueError:
        is_plain = False
    found = as_integers(pa.array(["x", "12", "", text])[1:])
    assert (found is not None) == is_plain
    assert found is None or found.tolist() == [12, 0, int(text)]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_late_day_shows_the_order_of_day_and_month(tmp_path, form):
    days = pd.date_range("2026-03-01", periods=14)
    rows = pd.DataFrame({"y": 1, "p": 0, "at": days.strftime(form).repeat(1000)})
    options = {"truth": "y", "pred": "p", "metrics": "mae", "time": "at", "every": "1d", **SMALL}
    rows.to_csv(tmp_path / "a.csv", index=False)
    found = fm.evaluate_files(tmp_path / "a.csv", **options)
    assert list(pd.to_datetime(found.groups)) == list(days) and (found.n == 1000).all()
    rows[:12_000].to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=r"line 2: .* could be 2026-0.-0. or 2026-0.-0."):
        fm.evaluate_files(tmp_path / "a.csv", **options)


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("gap", ["", "NA", "-"])
def test_gaps_among_many_numbers(frame, tmp_path, sep, decimal, gap):
    frame.loc[::7, "p"] = np.nan
    frame.to_csv(tmp_path / "a.csv", sep=sep, decimal=decimal, na_rep=gap)
    with pytest.warns(UserWarning, match="dropped 1,715 of"):
        found = fm.evaluate("y", "p", "mae", data=tmp_path / "a.csv", drop_missing=True)
    assert found["mae"] == pytest.approx((frame.y - frame.p).abs().mean(), rel=1e-13)


def test_folders_names_are_unquoted_and_a_broken_link_is_an_error(tmp_path):
    for name in ("a%20b", "5%de", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"k={name}").mkdir()
        (tmp_path / f"k={name}" / "0.csv").write_text("y,p\n1,0\n")
    with pytest.warns(UserWarning, match="dropped 1 of 3"):
        found = fm.evaluate("y", "p", "mae", data=tmp_path, by="k", drop_missing=True)
    assert found.groups == ["5%de", "a b"]
    (tmp_path / "lost.csv").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(FileNotFoundError, match=r"lost\.csv"):
        fm.evaluate("y", "p", "mae", data=tmp_path)


def test_an_exponent_does_not_show_the_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("y;p\n" + "0;5e-1\n" * 20_000 + "0;0,5\n")
    found = fm.evaluate_files(tmp_path / "a.csv", truth="y", pred="p", metrics="mae", **SMALL)
    assert found["mae"] == 0.5


def test_a_category_that_no_row_has_does_not_make_numbers_text(tmp_path):
    rows = pd.DataFrame({"y": 0.0, "p": [1.0, 3.0] * 20, "k": ["2", "10"] * 20})
    rows.to_csv(tmp_path / "a.csv", index=False)
    rows.astype({"k": pd.CategoricalDtype(["2", "10", "other"])}).to_parquet(tmp_path / "b.parquet")
    for call in (fm.evaluate, fm.bootstrap):  # by batches, and with all the rows at once
        assert call("y", "p", ["mae"], by="k", data=tmp_path).groups == [2, 10]
