"""`data=`: columns by name, missing values, and keys that keep their types."""

import datetime as dt
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk

import fastmetrics as fm

FRAMES = {
    "pandas": lambda x: x,
    "pandas on Arrow": lambda x: pa.Table.from_pandas(x).to_pandas(types_mapper=pd.ArrowDtype),
    "dict": lambda x: {name: column.tolist() for name, column in x.items()},
    "polars": pl.from_pandas,
    "lazy": lambda x: pl.from_pandas(x).lazy(),
    "arrow": pa.Table.from_pandas,
    "dask": lambda x: dd.from_pandas(x, npartitions=2),
}


@pytest.fixture(params=FRAMES)
def convert(request):
    return FRAMES[request.param]


def test_a_column_per_class_is_matched_by_name(convert):
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 6)
    pets = ["cat", "dog", "eel", "dog", "dog", "cat"]
    data = convert(
        pd.DataFrame({"pet": pets, "p_eel": p[:, 2], "p_cat": p[:, 0], "p_dog": p[:, 1]})
    )
    expected = pytest.approx(sk.log_loss(pets, p))
    assert fm.evaluate("pet", "p_*", "log_loss", data=data)["log_loss"] == expected
    models = {"net": ["p_dog", "p_eel", "p_cat"]}
    for labels in (None, ["dog", "eel", "cat"]):
        found = fm.evaluate("pet", models, "log_loss", data=data, labels=labels)
        assert found["log_loss"] == {"net": expected}


@pytest.mark.parametrize("kind", ["pandas", "pandas on Arrow", "polars", "arrow"])
def test_a_list_column_is_a_column_per_class(kind):
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 4)
    data = FRAMES[kind](pd.DataFrame({"y": [0, 1, 2, 1], "p": p.tolist()}))
    found = fm.evaluate("y", "p", "log_loss", data=data)["log_loss"]
    assert found == pytest.approx(sk.log_loss([0, 1, 2, 1], p))
    ragged = FRAMES[kind](pd.DataFrame({"y": [0, 1], "p": [[0.5, 0.5], [1.0]]}))
    with pytest.raises(ValueError, match=r"differ in length|has 1 values"):
        fm.evaluate("y", "p", "log_loss", data=ragged)


def test_several_outputs(convert):
    data = convert(pd.DataFrame({"a": [0, 0], "b": [0, 0], "pa": [1, 1], "pb": [3, 3]}))
    assert fm.evaluate(["a", "b"], [["pa", "pb"]], "mse", data=data)["mse"] == 5


def test_an_arrow_table_of_outputs_named_alike():
    y, p = (pa.table([pa.array([0.0]), pa.array([x])], names=["a", "a"]) for x in (0.0, 4.0))
    p = p.set_column(0, "a", pa.array([2.0]))
    assert fm.mean_squared_error(y, p) == 10


def test_missing_values_are_named_or_dropped(convert):
    frame = pd.DataFrame({"y": [1, 2, 3, 4], "p": [2, np.nan, 3, 9], "g": ["a", "a", "a", None]})
    with pytest.raises(ValueError, match=r"column 'p' .*missing"):
        fm.evaluate("y", "p", "mse", data=convert(frame))
    with pytest.warns(UserWarning, match="dropped 2 of 4 rows"):
        found = fm.evaluate("y", "p", "mse", data=convert(frame), by="g", drop_missing=True)
    assert found["mse"] == {"a": 0.5}


def test_an_error_after_dropping_names_the_row_as_given():
    with (
        pytest.warns(UserWarning, match="dropped"),
        pytest.raises(ValueError, match=r"row 2: y_pred is inf"),
    ):
        fm.evaluate([None, 1, 1], [1, 1, np.inf], "mse", drop_missing=True)


def test_absent_columns_and_names_without_data(convert):
    with pytest.raises(ValueError, match="no column 'q'; its columns are 'y', 'p'"):
        fm.evaluate("y", "q", "mse", data=convert(pd.DataFrame({"y": [1], "p": [1]})))
    with pytest.raises(ValueError, match="to name a column, give data="):
        fm.evaluate([1, 0], [1, 0], fm.Costs(fn="amount"))


def test_names_mix_with_arrays_and_an_index():
    frame = pd.DataFrame({"y": [0, 0, 0]}, pd.Index(["a", "b", "b"], name="shop"))
    assert fm.evaluate("y", np.arange(3), "mae", data=frame, by="shop")["mae"] == {"a": 0, "b": 1.5}


def test_keys_keep_their_zone(convert):
    day = dt.datetime(2024, 3, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    found = fm.evaluate(
        "y", "y", "mse", data=convert(pd.DataFrame({"y": [1, 2], "day": day})), by="day"
    )
    (key,) = found["mse"]
    assert (key, key.tzinfo, key.day) == (day, day.tzinfo, 1)
    assert (
        str(found.to_pandas()["day"].dt.tz)
        == found.to_polars()["day"].dtype.time_zone
        == "Europe/Berlin"
    )


def test_keys_keep_their_category_order(tmp_path):
    order = ["low", "mid", "high"]
    risk = pd.Series(pd.Categorical(["high", "low", "mid"], order, ordered=True), name="risk")
    for by in (risk, pl.Series("risk", list(risk), pl.Enum(order)), {"risk": pa.array(risk)}):
        fm.Accumulator("mae").update([0, 0, 0], [3, 1, 2], by=by).save(tmp_path / "saved")
        for found in (
            fm.evaluate([0, 0, 0], [3, 1, 2], "mae", by=by),
            fm.Accumulator.load(tmp_path / "saved").result(),
        ):
            assert list(found["mae"].items()) == [("low", 1), ("mid", 2), ("high", 3)]
            assert found.to_pandas()["risk"].dtype == risk.dtype
            assert found.to_polars()["risk"].dtype == pl.Enum(order)


def test_the_wide_table_and_a_key_named_like_our_columns():
    data = {"y": [0, 0], "a": [1, 2], "b": [3, 4], "value": ["u", "v"], "shop": [7, 7]}
    found = fm.evaluate("y", ["a", "b"], ["mae", "mse"], data=data, by=["shop", "value"])
    assert found["mse"]["b"][7, "v"] == 16
    assert list(found.to_pandas()) == ["model", "group", "shop", "by_value", "metric", "value", "n"]
    wide = found.to_pandas(wide=True).to_dict("records")
    assert wide[3] == {"model": "b", "shop": 7, "value": "v", "mae": 4, "mse": 16, "n": 1}
    assert found._repr_html_().count("<tr>") == 5


def test_categories_that_pandas_keeps_in_arrow_keep_their_order():
    sizes = pa.array(pd.Categorical(["large", "small"], ["small", "large"], ordered=True))
    by = pd.Series(pd.arrays.ArrowExtensionArray(sizes))
    assert fm.evaluate([1, 2], [1, 2], "mse", by=by).groups == ["small", "large"]


def test_strata_may_be_words_in_a_file(tmp_path):
    frame = pd.DataFrame({"y": np.arange(40.0), "p": 0.0, "shop": ["a", "b"] * 20})
    frame.to_csv(tmp_path / "rows.csv")
    in_frame, in_file = (
        fm.bootstrap("y", "p", "mae", data=x, stratify="shop", method="percentile", rng=0)["mae"]
        for x in (frame, tmp_path / "rows.csv")
    )
    assert (in_file.low, in_file.high) == (in_frame.low, in_frame.high)


def test_the_elastic_net_drops_missing_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "y"])
    frame["y"] += frame.a
    frame.loc[3, "a"] = frame.loc[7, "y"] = np.nan
    with pytest.warns(UserWarning, match="dropped 2 of 40"):
        found = fm.elastic_net_cv(["a", "b"], "y", data=frame, cv=3, drop_missing=True)
    assert (found.coef == fm.elastic_net_cv(["a", "b"], "y", data=frame.dropna(), cv=3).coef).all()
    with pytest.raises(ValueError, match="changes the row numbers"):
        fm.elastic_net_cv(["a", "b"], "y", data=frame, cv=[([0, 1], [2])], drop_missing=True)


@pytest.mark.parametrize(
    "key", [pd.cut([1, 9], 2), pd.period_range("2026-01", periods=2, freq="M")]
)
def test_pandas_objects_among_several_keys_reach_polars(key):
    found = fm.evaluate([0, 0], [1, 2], ["mae"], by={"a": key, "b": ["x", "y"]}).to_polars()
    assert found["value"].to_list() == [1, 2]
    assert found["group"].to_list() == [
        {"field_0": key[0], "field_1": "x"},
        {"field_0": key[1], "field_1": "y"},
    ]
