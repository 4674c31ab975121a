"""Every kind of column gives the distinct values and codes that sorting in Python does."""

import ctypes
import mmap
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics.backends import compiled
from fastmetrics.backends.compiled.sorting_text import ranked_texts
from fastmetrics.inputs.encoding import Encoded, array_or_encoded, encode


def in_chunks(array):
    return pa.chunked_array([array[:7], array[7:7], array[7:1001], array[1001:]])


CONTAINERS = {
    "polars": pl.Series,
    "polars slice": lambda x: pl.Series(["unused", *x])[1:],
    "polars chunks": lambda x: pl.concat([pl.Series(x[:9]), pl.Series(x[9:])], rechunk=False),
    "polars categorical": lambda x: pl.Series(x, dtype=pl.Categorical),
    "polars enum": lambda x: pl.Series(x, dtype=pl.Enum(["unused", *dict.fromkeys(x)])),
    "arrow": lambda x: pa.array(["unused", *x])[1:],
    "arrow large chunks": lambda x: in_chunks(pa.array(x, pa.large_string())),
    "arrow views": lambda x: in_chunks(pa.array(x, pa.string_view())),
    "arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
    "pandas": lambda x: pd.Series(x, dtype="string[pyarrow]"),
    "pandas objects": lambda x: pd.Series(x, dtype=object),
    "pandas categorical": lambda x: pd.Series(x, dtype="category"),
    "numpy": np.array,
    "numpy objects": lambda x: np.array(x, object),
}
TEXTS = {
    "short": ["", "a", "b", "é", "a b", "twelve bytes", "twelve byteS", "c\0d"],
    "empty": [""],
    # Each differs from a neighbour in its length or in one byte, at every place up to 70.
    "near misses": [
        *("x" * k for k in range(71)),
        *("x" * k + "y" + "x" * (69 - k) for k in range(70)),
        *("x" * k + "y" for k in range(70)),
    ],
    "many": [f"customer-{k}-of-the-shop" + "!" * (k % 20) for k in range(9000)],
}


def assert_encodes(column, values):
    found = array_or_encoded(column, "by")
    distinct, codes = found if isinstance(found, Encoded) else encode(found, "by")
    assert distinct.tolist() == sorted(set(values))
    assert distinct[codes].tolist() == values


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("texts", TEXTS)
def test_text_in_any_container(backend, container, texts):
    values = [
        TEXTS[texts][k] for k in np.random.default_rng(0).integers(0, len(TEXTS[texts]), 30_000)
    ]
    assert_encodes(CONTAINERS[container](values), values)


@pytest.mark.parametrize("container", ["polars", "polars categorical"])
@pytest.mark.parametrize("n_rows", [9000, 144_000])
def test_polars_text_needs_no_pyarrow(monkeypatch, container, n_rows):
    values = TEXTS["many"] * (n_rows // 9000)
    column = CONTAINERS[container](values)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert_encodes(column, values)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("n_distinct", [3, 150_000])
def test_threads_agree_on_codes(threads, n_distinct):
    rng = np.random.default_rng(1)
    ids = rng.integers(-(2**63), 2**63, n_distinct)[rng.integers(0, n_distinct, 400_000)]
    ids[-1] = 0  # the key of an empty slot, and seen by one thread only
    with fm.config_context(backend="numba", threads=threads):
        assert_encodes(ids, ids.tolist())
        assert_encodes(pl.Series(ids).cast(pl.String), list(map(str, ids.tolist())))


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u4", "i8", "u8", ">i8", "f2", "f4", "f8", "M8[D]", "m8[s]"]
)
@pytest.mark.parametrize("step", [1, 1_000_003])
def test_numbers_of_any_type(backend, dtype, step):
    whole = np.random.default_rng(2).integers(-60, 60, 40_000) * step
    whole[-1] = 61 * step  # a value that comes late
    values = (whole / step if dtype[0] == "f" else whole).astype(dtype)[::-1]
    expected, codes = np.unique(values, return_inverse=True)
    found = encode(values, "by")
    assert found.distinct.dtype == values.dtype
    np.testing.assert_array_equal(found.distinct, expected)
    np.testing.assert_array_equal(found.codes, codes)


@pytest.mark.parametrize(
    "container", ["polars", "arrow", "pandas", "pandas objects", "numpy objects"]
)
def test_a_missing_label_is_named_by_its_row(backend, container):
    values = ["a", "b"] * 3000
    values[4321] = None
    with pytest.raises(ValueError, match=r"4,?321.*missing"):
        array_or_encoded(CONTAINERS[container](values), "y_true")


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
def test_text_at_the_end_of_its_memory_is_not_read_past():
    size = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 2 * size), np.uint8)
    pages[:size] = ord("z")
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), size, 0)
    for length in range(42):
        offsets = pa.py_buffer(np.array([size - length, size, size], np.int32))
        column = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(pages[:size])])
        distinct, codes = compiled.factorize_text(pa.chunked_array([column]))
        assert distinct[codes].tolist() == ["z" * length, ""]


@pytest.mark.parametrize("n", [1, 2, 12, 13, 400, 6000])
@pytest.mark.parametrize("alphabet", ["ab", "a\0\x7f", "zé\u0100\uffff😀", "0123456789"])
def test_texts_sort_as_python_sorts_them(alphabet, n):
    rng = np.random.default_rng(n)
    starts = ["", "", "https://example.com/a/long/shared/start/", alphabet[0] * 300]
    texts = [
        starts[rng.integers(4)] + "".join(map(alphabet.__getitem__, letters[:size]))
        for size, *letters in rng.integers([6, *[len(alphabet)] * 5], size=(n, 6))
    ]
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)])
    firsts, ranks = ranked_texts(np.frombuffer(b"".join(encoded), np.uint8), offsets)
    distinct = sorted(set(texts))
    assert [texts[k] for k in firsts] == distinct
    assert [distinct[k] for k in ranks] == texts
    for dtype in ("<U", ">U"):
        column = np.array(texts, dtype)
        found, codes = compiled.factorize(column)
        assert found.tolist() == sorted(set(column.tolist()))
        assert (found[codes] == column).all()


SELDOM_REPEATED = {
    "64 bits": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "unsigned": lambda rng, n: rng.integers(0, 2**64, n, np.uint64),
    "32 bits": lambda rng, n: rng.integers(-(2**31), 2**31, n, np.int32),
    "close, with an outlier": lambda rng, n: np.append(rng.integers(-n, n, n), -(2**63)),
    "floats": lambda rng, n: np.append(rng.normal(size=n), [0.0, -0.0, np.inf, -np.inf]),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "times": lambda rng, n: rng.integers(-(2**61), 2**61, n).view("M8[ns]"),
}


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("kind", SELDOM_REPEATED)
def test_very_many_distinct_numbers(kind, copies):
    rng = np.random.default_rng(0)
    values = rng.permutation(np.tile(SELDOM_REPEATED[kind](rng, 270_000 // copies), copies))
    distinct, codes = compiled.factorize(values)
    assert distinct.dtype == values.dtype
    np.testing.assert_array_equal(distinct, np.unique(values))
    np.testing.assert_array_equal(distinct[codes], values)


@pytest.mark.parametrize("odd", ["", "a\0b", "\ud800", "é", np.str_("zz"), None, 3])
@pytest.mark.usefixtures("backend")
def test_many_strings_of_their_own(odd):
    texts = [f"id {k % 3000}" for k in range(6000)]
    texts[4000] = odd
    if not isinstance(odd, str):
        with pytest.raises(
            ValueError, match="position 4000 is missing" if odd is None else "mixes"
        ):
            encode(np.array(texts, object), "by")
        return
    distinct, codes = encode(np.array(texts, object), "by")
    assert distinct.tolist() == sorted(set(texts))
    assert set(map(type, distinct)) == {str}
    assert distinct[codes].tolist() == texts
