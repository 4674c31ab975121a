"""The same answer from every container, dtype and memory layout."""

import array

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics.inputs.arrays import as_numbers

pytestmark = pytest.mark.usefixtures("backend")
Y, SCORES = [0, 1, 1, 0], [1, 9, 4, 5]


def tensor(values, dtype="float32"):
    torch = pytest.importorskip("torch")
    return torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=True)


def unaligned(values):
    view = np.zeros(8 * len(values) + 1, np.uint8)[1:].view(float)
    view[:] = values
    return view


def read_only(values):
    frozen = np.array(values, float)
    frozen.flags.writeable = False
    return frozen


DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", ">f8", ">i4", "O"]
NUMBERS = {dtype: lambda x, dtype=dtype: np.array(x, dtype) for dtype in DTYPES} | {
    "tuple": tuple,
    "array": lambda x: array.array("d", x),
    "strided": lambda x: np.repeat(x, 3)[::3],
    "reversed": lambda x: np.array(x[::-1], float)[::-1],
    "column": lambda x: np.array(x)[:, None],
    "unaligned": unaligned,
    "read-only": read_only,
    "unmasked": lambda x: np.ma.array(x, mask=False),
    "series": lambda x: pd.Series(x, index=range(len(x), 0, -1)),
    "index": pd.Index,
    "frame": lambda x: pd.DataFrame({"a": x}),
    "nullable": lambda x: pd.Series(x, dtype="Int64"),
    "nullable frame": lambda x: pd.DataFrame({"a": x}, dtype="Float32"),
    "pandas arrow": lambda x: pd.Series(x, dtype="int32[pyarrow]"),
    "categorical": lambda x: pd.Series(
        pd.Categorical(x, categories=sorted({*x, 77}, reverse=True))
    ),
    "polars": pl.Series,
    "polars decimal": lambda x: pl.Series(x).cast(pl.Decimal(10, 2)),
    "polars frame": lambda x: pl.DataFrame({"a": x}),
    "arrow": pa.array,
    "arrow chunks": lambda x: pa.chunked_array([x[:1], x[1:]]),
    "arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
    "arrow table": lambda x: pa.table({"a": x}),
    "tensor": tensor,
    "bfloat16": lambda x: tensor(x, "bfloat16"),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers(kind):
    y, scores, w, guess = map(NUMBERS[kind], (Y, SCORES, [1, 2, 2, 1], [0, 1, 0, 0]))
    assert fm.roc_auc_score(y, scores) == fm.roc_auc_score(y, scores, sample_weight=w) == 0.75
    assert fm.mean_absolute_error(y, scores, sample_weight=w) == 28 / 6
    assert fm.median_absolute_error(y, scores) == 4
    assert fm.r2_score(y, guess) == 0
    assert fm.confusion_matrix(y, guess, sample_weight=w).tolist() == [[2, 0], [2, 2]]
    assert fm.f1_score(scores, scores, average="macro") == 1
    assert fm.evaluate(y, scores, ["mae"], by=w)["mae"] == {1: 3, 2: 5.5}
    assert fm.delong(y, scores, sample_weight=w).value == 0.75


TEXT = {
    "list": list,
    "unicode": np.array,
    "objects": lambda x: np.array(x, object),
    "pandas": pd.Series,
    "pandas objects": lambda x: pd.Series(x, dtype=object),
    "pandas string": lambda x: pd.Series(x, dtype="string"),
    "pandas arrow": lambda x: pd.Series(x, dtype=pd.ArrowDtype(pa.string())),
    "categorical": lambda x: pd.Categorical(x, categories=["zebra", "no", "yes", "é"]),
    "polars": pl.Series,
    "polars categorical": lambda x: pl.Series(x, dtype=pl.Categorical),
    "polars enum": lambda x: pl.Series(x, dtype=pl.Enum(["zebra", "é", "yes", "no"])),
    "arrow": pa.array,
    "arrow dictionaries": lambda x: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (x[:1], x[1:])]
    ),
}


@pytest.mark.parametrize("kind", TEXT)
def test_text_labels(kind):
    y, guess = TEXT[kind](["no", "yes", "yes", "no"]), TEXT[kind](["é", "yes", "no", "no"])
    assert fm.roc_auc_score(y, SCORES) == 0.75
    assert fm.evaluate(y, SCORES, ["roc_auc"], pos_label="no")["roc_auc"] == 0.25
    assert fm.confusion_matrix(y, guess).tolist() == [[1, 0, 1], [1, 1, 0], [0, 0, 0]]
    assert fm.accuracy_score(y, ["no", "yes", "no", "no"]) == 0.75
    assert fm.evaluate(Y, SCORES, ["mae"], by=guess)["mae"] == {"no": 4, "yes": 8, "é": 1}


@pytest.mark.parametrize("kind", [kind for kind in TEXT if kind != "unicode"])
def test_missing_text_is_named(kind):
    with pytest.raises(ValueError, match="y_true at position 2 is missing"):
        fm.accuracy_score(TEXT[kind](["no", "yes", None, "no"]), ["no"] * 4)


@pytest.mark.parametrize(
    "make",
    [
        np.asfortranarray,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).convert_dtypes(),
        pl.DataFrame,
        lambda x: x.tolist(),
    ],
)
def test_matrices(make):
    y = np.arange(12.0).reshape(4, 3)
    found = fm.mean_squared_error(make(y), y + np.arange(1, 4), multioutput="raw_values")
    assert found.tolist() == [1, 4, 9]
    assert fm.top_k_accuracy_score([2, 2, 1, 0], make(y), k=1) == 0.5


def test_a_memory_map_is_read_in_place(tmp_path):
    np.save(tmp_path / "scores.npy", np.array(SCORES, float))
    mapped = np.load(tmp_path / "scores.npy", mmap_mode="r")
    assert fm.roc_auc_score(Y, mapped) == 0.75
    assert np.shares_memory(as_numbers(mapped, "y"), mapped)


@pytest.mark.parametrize("wrap", [lambda x: pd.Series(x, copy=False), pl.Series, pa.array])
def test_columns_are_not_copied(wrap):
    values = np.arange(100.0)
    assert np.shares_memory(as_numbers(wrap(values), "y"), values)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (3.0, "an array or a list"),
        ("0110", "an array or a list"),
        (iter(Y), "an array or a list"),
        ([[1], [1, 2], [1], [1]], "rows of y_true differ in length"),
        (np.zeros((4, 2, 2)), "a vector or a matrix"),
        (np.zeros(4, complex), "real numbers"),
        (np.zeros(4, "M8[D]"), "real numbers"),
    ],
)
def test_what_is_not_a_column_is_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        fm.mean_squared_error(bad, SCORES)


@pytest.mark.parametrize("n", [5, 5000])
def test_short_and_long_polars_text_reads_alike(n):
    y = np.resize(["b", "a", "", "b", "ä"], n)
    p = np.roll(y, 1)
    np.testing.assert_array_equal(
        fm.confusion_matrix(pl.Series(y), pl.Series(p)), fm.confusion_matrix(y, p)
    )
    with pytest.raises(ValueError, match="y_pred"):
        fm.confusion_matrix(pl.Series(y), pl.Series([*p[1:].tolist(), None]))
