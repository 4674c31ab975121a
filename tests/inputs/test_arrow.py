"""Booleans, decimals and masks take short cuts, and must give what Python's own values do."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics.inputs.arrays import as_array, as_numbers
from fastmetrics.inputs.subsets import take_rows

HOLDERS = {
    "Arrow": lambda x: x,
    "Polars": pl.from_arrow,
    "pandas": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(x)),
}
every_holder = pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)


@every_holder
@pytest.mark.parametrize("start", [0, 3, 8, 13])
def test_bits_from_any_offset_and_in_chunks(holder, start):
    flags = np.random.default_rng(start).random(30_001) < 0.5
    whole = pa.array(flags)
    for column in (whole[start:], pa.chunked_array([whole[start:777], whole[:0], whole[777:]])):
        found = as_array(holder(column), "y")
        assert found.dtype == bool
        np.testing.assert_array_equal(found, flags[start:])


@every_holder
@pytest.mark.parametrize("scale", [0, 2, 9, 15])
def test_decimals_become_the_nearest_floats(holder, scale):
    units = np.random.default_rng(scale).integers(-(10**15) + 9, 10**15 - 9, 3000).tolist()
    decimals = [Decimal(x).scaleb(-scale) for x in units]
    column = holder(pa.array(decimals, pa.decimal128(38, scale)))
    assert as_numbers(column, "y").tolist() == list(map(float, decimals))


@every_holder
@pytest.mark.parametrize("scale", [18, 23, 30])
def test_decimals_of_many_places_become_the_nearest_floats(holder, scale):
    decimals = [Decimal(k) / 1000 for k in range(-1000, 1001)]
    column = holder(pa.array(decimals, pa.decimal128(38, scale)))
    assert fm.max_error(list(map(float, decimals)), column) == 0


@every_holder
def test_long_decimals_keep_their_order_and_keys_their_type(holder):
    close = [Decimal("0.500000000000000001"), Decimal("0.500000000000000002")]
    column = holder(pa.array(close, pa.decimal128(38, 18)))
    if np.finfo(np.longdouble).nmant > 52:
        assert fm.roc_auc_score([0, 1], column) == 1
    assert fm.mean_absolute_error([0, 0], column) == pytest.approx(0.5, rel=1e-15)
    assert fm.evaluate([0, 0], [1, 2], ["mae"], by=column)["mae"] == {close[0]: 1, close[1]: 2}
    with pytest.raises(ValueError, match="y_pred at position 1 is missing"):
        fm.mean_absolute_error([0, 0], holder(pa.array([close[0], None])))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["b", "a", "b"], dtype=object, name="k"),
        pd.Series(pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True), name="k"),
        pd.Series(pd.date_range("2026-01-01", periods=3, tz="Asia/Tokyo"), name="k"),
        pd.Series([1, 2, 3], dtype="Int32", name="k"),
        pl.Series("k", [1.0, 2.0, 3.0]),
        pl.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}),
        pa.chunked_array([["a"], ["b", "c"]]),
        np.arange(6).reshape(3, 2),
        [1, 2, 3],
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_mask_keeps_what_its_positions_do(column):
    kept, taken = (take_rows(column, np.array(x)) for x in ([True, False, True], [0, 2]))
    assert type(kept) is type(taken)
    for attribute in ("dtype", "name"):
        assert getattr(kept, attribute, None) == getattr(taken, attribute, None)
    assert np.asarray(kept).tolist() == np.asarray(taken).tolist()
