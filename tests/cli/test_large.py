"""Long tables, and what a command leaves unimported."""

import csv
import io
import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmetrics.cli.formats import WRITERS
from fastmetrics.inputs.arrays import object_array
from tests.processes import run


def test_long_columns_of_numbers_are_written_as_python_writes_them():
    rng, n = np.random.default_rng(0), 40_000
    values = rng.normal(size=n) * 10.0 ** rng.integers(-12, 20, n)
    values[:9] = 0, -0.0, 1, 1e-4, 1e9, 0.1, 123456789.5, np.nan, -np.inf
    columns = {"x": values, "k": np.arange(n)}
    lines = WRITERS["csv"](columns).splitlines()[1:]
    assert lines == [f"{x!r},{k}".replace("nan", "") for k, x in enumerate(values.tolist())]
    found = [row["x"] for row in json.loads(WRITERS["json"](columns))]
    assert found == [x if np.isfinite(x) else None for x in values.tolist()]


@pytest.mark.parametrize(
    ("odd", "cell"),
    [
        ("a,b", "a,b"),
        ('say "x"', 'say "x"'),
        ("=1+1", "'=1+1"),
        ("  @x", "'  @x"),
        ("\t-1", "\\t-1"),
        ("a\nb", "a\\nb"),
        (date(2026, 3, 1), "2026-03-01"),
        (("é", 1.5), '["é", 1.5]'),
        (None, ""),
    ],
)
def test_one_odd_cell_among_many_plain_ones(odd, cell):
    names = object_array([*(f"n{k}" for k in range(20_000)), odd])
    text = WRITERS["csv"]({"name": names, "k": np.arange(len(names))})
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[-2:] == [["n19999", "19999"], [cell, "20000"]] and len(rows) == 20_002


@pytest.mark.parametrize(
    "options", ["--metrics mse --by shop,day", "--by day", "--query shop --memory-limit 5MB"]
)
def test_files_of_middling_size_wait_for_no_compiler(tmp_path, options):
    rng, n = np.random.default_rng(0), 200_000
    shops = pa.array(rng.integers(100, size=n).astype(str))
    (tmp_path / "day=1").mkdir()
    rows = pa.table({"y": rng.integers(2, size=n), "p": rng.random(n), "shop": shops})
    pq.write_table(rows, tmp_path / "day=1" / "a.parquet")
    words = ["score", str(tmp_path), "--truth=y", "--pred=p", *options.split()]
    code = f"""
        import sys, fastmetrics.cli
        print(fastmetrics.cli.run({words!r}), *sys.modules)
    """
    status, *loaded = run(code).stdout.splitlines()[-1].split()
    assert status == "0" and not {"numba", "pandas", "joblib"} & {*loaded}


def test_sizing_a_file_refuses_none_that_can_be_read(cli, tmp_path):
    (tmp_path / "a.csv").write_text("y,p,shop\n0,1.5,a,\n")
    assert cli.values("score a.csv --truth y --pred p --by shop --metrics mae") == {"mae": 1.5}
