"""Accuracy compares labels as they lie, and must agree with reading them as classes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics.inputs.matches import matches

NAMES = ["cat", "dog", "a name of more than twelve bytes", "é", ""]


def _as_met(texts):
    """The same labels get other codes in each column."""
    return list(dict.fromkeys(x for x in texts if x is not None))


# Each container, and whether two of them can be compared as they are.
CONTAINERS = {
    "NumPy": (np.array, True),
    "objects": (lambda x: np.array(x, object), False),
    "Polars": (pl.Series, True),
    "Polars enum": (lambda x: pl.Series(x, dtype=pl.Enum(NAMES)), True),
    "Polars own enum": (
        lambda x: pl.Series(x, dtype=pl.Enum(_as_met(x))),
        False,
    ),
    "Polars categorical": (lambda x: pl.Series(x, dtype=pl.Categorical), None),
    "Arrow": (pa.array, True),
    "Arrow chunks": (lambda x: pa.chunked_array([x[:1], x[1:]], pa.string()), True),
    "Arrow dictionary": (lambda x: pa.array(x).dictionary_encode(), False),
    "pandas": (lambda x: pd.Series(x, dtype="string[pyarrow]"), True),
    "pandas categories": (lambda x: pd.Series(pd.Categorical(x, NAMES)), True),
    "pandas own categories": (lambda x: pd.Series(pd.Categorical(x, _as_met(x))), False),
}


@pytest.mark.parametrize("n", [50, 270_000])
@pytest.mark.parametrize("name", CONTAINERS)
def test_text_is_right_where_python_says_so(name, n):
    container, is_direct = CONTAINERS[name]
    rng = np.random.default_rng(0)
    y, p = (np.array(NAMES, object)[rng.integers(0, 5, n)].tolist() for _ in "yp")
    y[0], p[0] = "cat", "dog"
    right, w, by = np.array(list(map(str.__eq__, y, p))), rng.random(n), np.arange(n) % 2
    y, p = container(y), container(p)
    assert is_direct in (None, matches(y, p) is not None)
    assert fm.accuracy_score(y, p) == right.mean()
    assert fm.hamming_loss(y, p, sample_weight=w) == pytest.approx(np.average(~right, weights=w))
    found = fm.evaluate(y, {"a": p, "b": y}, ["accuracy", "zero_one_loss"], by=by)
    assert found["accuracy"]["a"] == {0: right[::2].mean(), 1: right[1::2].mean()}
    assert found["zero_one_loss"]["b"] == {0: 0, 1: 0}


@pytest.mark.parametrize("name", [x for x in CONTAINERS if x != "NumPy"])
def test_two_missing_labels_do_not_match(name):
    column = CONTAINERS[name][0](["cat", None, "dog"])
    with pytest.raises(ValueError, match="y_true at position 1 is missing"):
        fm.accuracy_score(column, column)
    with pytest.raises(ValueError, match="y_true at position 1 is missing"):
        fm.evaluate(column, column, ["accuracy"])


@pytest.mark.parametrize(
    ("y", "p", "problem"),
    [
        (np.array(["1", "2"]), np.array([1, 2]), "mixes"),
        (pl.Series(["1", "2"]), pl.Series([1, 2]), "mixes"),
        (np.array([1, 2]), np.array([1]), "differ in length"),
        (pl.Series(["a", "b"]), pl.Series(["a"]), "differ in length"),
        (np.array([], int), np.array([], int), "empty"),
        (np.array(1), np.array(1), "an array or a list"),
        (np.array([b"a"]), np.array([b"a"]), "decoded"),
        (pd.Series([0.5]).astype("category"), pd.Series([0.5]).astype("category"), "continuous"),
        (pd.Series([1, None], dtype="Int64"), pd.Series([1, 2], dtype="Int64"), "missing"),
        (np.ma.array([1, 2], mask=[0, 1]), np.array([1, 2]), "masked"),
    ],
)
def test_bad_labels_are_still_refused(y, p, problem):
    with pytest.raises(ValueError, match=problem):
        fm.accuracy_score(y, p)
    with pytest.raises(ValueError, match=problem):
        fm.evaluate(y, p, ["accuracy"])


def test_rows_pair_by_position_and_wide_ids_are_not_rounded():
    y, p = pd.Series([1, 2, 3]), pd.Series([1, 2, 4], index=[2, 1, 0])
    assert fm.accuracy_score(y, p) == 2 / 3
    wide = np.array([2**62, 2**62 + 1])
    assert fm.accuracy_score(wide, wide[[0, 0]]) == 0.5
    assert fm.accuracy_score(wide, wide[[0, 0]].astype(np.uint64)) == 0.5


def test_named_polars_categories_are_not_compared_by_code():
    if not hasattr(pl, "Categories"):
        pytest.skip("this Polars has one kind of categorical")
    y, p = (pl.Series(x, dtype=pl.Categorical(pl.Categories.random())) for x in (["a"], ["b"]))
    assert fm.accuracy_score(y, p) == 0
