"""`evaluate_files` over formats, shards and memory limits, against scikit-learn."""

import bz2
import gzip
import json
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sklearn.metrics as sk

import fastmetrics as fm
from fastmetrics.files.description import bytes_in

TINY = 1  # a memory limit that gives the smallest batches, and spills at once


def frame(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    old, new = 1 / (1 + np.exp(-rng.normal(size=(2, n)) - y))
    region = rng.choice(["north", "south", "NA"], n)
    columns = {"y": y, "old": old, "new": new.round(2), "w": rng.random(n), "region": region}
    return pd.DataFrame(columns | {"shop": rng.integers(12, size=n)})


def arrow_stream(rows, path):
    table = pa.Table.from_pandas(rows)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=700)


def zipped_parquet(rows, path):
    path.write_bytes(gzip.compress(rows.to_parquet()))


WRITERS = {
    "a.parquet": lambda rows, path: rows.to_parquet(path, row_group_size=900),
    "b.csv": lambda rows, path: rows.to_csv(path, index=False),
    "c.tsv": lambda rows, path: rows.to_csv(path, sep="\t"),
    "d.csv.gz": lambda rows, path: rows.to_csv(path, index=False),
    "e.feather": lambda rows, path: rows.reset_index(drop=True).to_feather(path),
    "f.arrows": arrow_stream,
    "g.parquet.gz": zipped_parquet,
    "polars.arrow": lambda rows, path: (
        pl.from_pandas(rows).cast({"region": pl.Categorical}).write_ipc(path)
    ),
    "i.jsonl": lambda rows, path: path.write_text(
        "".join(json.dumps(row) + "\n" for row in rows.to_dict("records"))
    ),
    "j.csv.bz2": lambda rows, path: path.write_bytes(bz2.compress(rows.to_csv().encode(), 1)),
    "k.csv.lz4": lambda rows, path: path.write_bytes(pa.compress(rows.to_csv().encode(), "lz4")),
    "h": lambda rows, path: rows.astype({"region": "category"}).to_parquet(path),
}


def scored(paths, metrics="roc_auc", **options):
    return fm.evaluate_files(paths, **{"truth": "y", "pred": "old"} | options, metrics=metrics)


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def auc_by(rows, keys, column="old", weight=None):
    return {
        key: sk.roc_auc_score(x.y, x[column], sample_weight=weight and x[weight])
        for key, x in rows.groupby(keys)
    }


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    rows = frame()
    WRITERS[name](rows, tmp_path / name)
    got = scored(tmp_path / name, by="region", memory_limit=TINY)
    assert got["roc_auc"] == pytest.approx(auc_by(rows, "region"), rel=1e-12)


@pytest.mark.parametrize("limit", [TINY, "1GB"])
def test_mixed_shards_models_weights_and_keys(tmp_path, backend, limit):
    rows = frame(2000 * len(WRITERS)).sort_values("y")  # most shards have one class
    for k, (name, write) in enumerate(WRITERS.items()):
        write(rows[2000 * k : 2000 * (k + 1)], tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    options = {"sample_weight": "w", "by": ["shop", "region"], "memory_limit": limit}
    got = scored(tmp_path, pred={"a": "old", "b": "new"}, **options)
    for model, column in ("a", "old"), ("b", "new"):
        expected = auc_by(rows, ["shop", "region"], column, "w")
        assert got["roc_auc"][model] == pytest.approx(expected, rel=1e-11)
        assert list(got["roc_auc"][model]) == list(expected)  # 10 comes after 9
    assert [x["n"] for x in got.to_records()] == [*rows.groupby(["shop", "region"]).size()] * 2


def test_exact_past_the_limit(tmp_path, monkeypatch):
    import tempfile

    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **x: made.append(x) or make(**x))
    rows = frame(40_000)
    rows.to_parquet(tmp_path / "a.parquet")
    peers = {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "medae": sk.median_absolute_error,
        "log_loss": sk.log_loss,
    }
    got = scored(tmp_path / "a.parquet", list(peers), memory_limit="300kB", temp_dir=tmp_path)
    assert dict(got) == pytest.approx({k: f(rows.y, rows.old) for k, f in peers.items()}, rel=1e-12)
    assert [x["dir"] for x in made if "prefix" in x] == [tmp_path]
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


def test_shards_whose_types_differ(tmp_path):
    parquet(tmp_path / "a", y=[True, False], old=np.float32([0.75, 0.5]), id=[2**62 + 1, 7])
    parquet(tmp_path / "b", y=[1.0, 0.0], old=[0, 1], id=[str(2**62 + 1), "007"])
    parquet(tmp_path / "c", y=["1"], old=pa.array(["0.25"]).cast(pa.decimal128(3, 2)), id=[7.0])
    (tmp_path / "d").write_text(f"id,old,y\n{2**62},0.5,FALSE\n")
    got = scored(tmp_path, "brier", by="id")["brier"]
    assert got == {"007": 1, str(2**62): 0.25, str(2**62 + 1): 17 / 32, "7": 13 / 32}


def test_keys_of_time(tmp_path):
    days = np.array(["2024-01-02", "2024-01-01"], "M8[D]")
    got = scored(parquet(tmp_path / "a", y=[0, 0], old=[1, 2], day=days), "mae", by="day")
    assert got["mae"] == dict(zip(days.tolist(), [1, 2], strict=True))


def test_a_dropped_row_leaves_no_group(tmp_path):
    nulls = {"y": [0, None, 0, 0, 0], "old": [1, 9, np.nan, 9, 3], "k": ["a", "b", "c", None, "a"]}
    with pytest.warns(UserWarning, match="dropped 3 of 5 rows"):
        got = scored(parquet(tmp_path / "a", **nulls), "mae", by="k", drop_missing=True)
    assert got["mae"] == {"a": 2}


class TestClassColumns:
    @pytest.fixture
    def pets(self, tmp_path):
        rng = np.random.default_rng(1)
        y, p = np.repeat(["car", "cat", "cow"], 50), rng.dirichlet([1, 1, 1], 150)
        names = {"p_cow": 2, "p_car": 0, "p_cat": 1, "s1": 0, "s2": 1, "s3": 2, "u": 1, "v": 0}
        for k in range(3):  # a class in each
            rows = slice(50 * k, 50 * k + 50)
            parquet(tmp_path / str(k), y=y[rows], **{x: p[rows, j] for x, j in names.items()})
        return y, p

    @pytest.mark.parametrize(
        "options",
        [
            {"pred": "p_*"},
            {"pred": [["p_cat", "p_cow", "p_car"]]},
            {"pred": [["s3", "s1", "s2"]]},
            {"pred": [["u", "s3", "v"]], "labels": ["cat", "cow", "car"]},
        ],
    )
    def test_are_matched_to_classes(self, tmp_path, pets, options):
        got = scored(tmp_path, ["log_loss", "roc_auc_ovr"], **options)
        assert got["log_loss"] == pytest.approx(sk.log_loss(*pets))
        assert got["roc_auc_ovr"] == pytest.approx(sk.roc_auc_score(*pets, multi_class="ovr"))

    def test_names_supply_an_absent_class(self, tmp_path, pets):
        got = scored(tmp_path / "1", "log_loss", pred="p_*")["log_loss"]
        assert got == pytest.approx(-np.log(pets[1][50:100, 1]).mean())

    def test_order_is_never_guessed(self, tmp_path, pets):
        with pytest.raises(ValueError, match="cannot tell which of the classes 'car', 'cat'"):
            scored(tmp_path, "log_loss", pred=[["u", "s3", "v"]])

    @pytest.mark.parametrize("first", [0, 1])
    @pytest.mark.parametrize("kind", [int, str])
    def test_numbers_that_could_be_places(self, tmp_path, first, kind):
        """Columns 0, 1, 2 are for classes 1, 2, 3, or the reverse, and one class has no row."""
        classes = [kind(k + 1 - first) for k in range(3)]
        y = [kind(1), kind(2)]
        scores = {f"p_{k + first}": [float(x == classes[k]) for x in y] for k in range(3)}
        path = parquet(tmp_path / "a", y=y, **scores)
        with pytest.raises(ValueError, match=r"cannot tell which .* labels"):
            scored(path, "accuracy", pred="p_*")
        assert scored(path, "accuracy", pred="p_*", labels=classes)["accuracy"] == 1

    def test_an_unlisted_class_is_located(self, tmp_path, pets):
        with pytest.raises(ValueError, match="2, row 1 has 'cow'"):
            scored(tmp_path, "log_loss", pred="s*", labels=["car", "cat", "dog"])


class TestBadInput:
    @pytest.mark.parametrize(
        ("column", "value", "message"),
        [
            ("old", None, ": column 'old' is missing"),
            ("old", np.inf, ": column 'old' is inf"),
            ("old", 1.5, ": column 'old' is 1.5, but must be a probability"),
            ("w", -1, ": column 'w' is -1.0"),
            ("y", 2, " has 2: column 'y' has 3 classes"),
            ("region", None, ": column 'region' is missing"),
        ],
    )
    @pytest.mark.parametrize("name", ["a.parquet", "b.csv", "e.feather", "i.jsonl"])
    def test_names_file_and_row(self, tmp_path, name, column, value, message):
        rows = frame()
        rows.to_parquet(tmp_path / "0.parquet")
        rows.loc[2500, column] = value
        WRITERS[name](rows, tmp_path / name)
        place = {"b.csv": "line 2502", "i.jsonl": "line 2501"}.get(name, "row 2501")
        with pytest.raises(ValueError, match=f"{name}, {place}{message}"):
            scored(tmp_path, "brier", sample_weight="w", by="region", memory_limit=TINY)
        assert not any(x.name.startswith("fastmetrics-reader") for x in threading.enumerate())

    def test_a_large_text_file_leaves_no_thread(self, tmp_path):
        (tmp_path / "a").write_text(
            "y,old\n" + "0,0.25\n" * 100_000 + "1,x\n" + "1,0.5\n" * 100_000
        )
        with pytest.raises(ValueError, match="line 100002: column 'old' is 'x'"):
            scored(tmp_path / "a", memory_limit="10MB")
        assert not any(x.name.startswith("fastmetrics-reader") for x in threading.enumerate())

    def test_row_numbers_count_dropped_rows(self, tmp_path):
        path = parquet(tmp_path / "a", y=[0, 1, 0], old=[None, 0.5, np.inf])
        with pytest.raises(ValueError, match="row 3: column 'old'"):
            scored(path, drop_missing=True)

    @pytest.mark.parametrize("name", ["a.parquet", "d.csv.gz", "e.feather"])
    def test_cut_short(self, tmp_path, name):
        WRITERS[name](frame(), path := tmp_path / name)
        path.write_bytes(path.read_bytes()[:-2000])
        with pytest.raises(ValueError, match=f"{name} is damaged or cut short"):
            scored(path)

    def test_paths(self, tmp_path):
        path = parquet(tmp_path / "a[1].parquet", y=[0, 1], old=[0.1, 0.9])
        assert scored(str(path))["roc_auc"] == 1
        with pytest.raises(FileNotFoundError, match=r"no file matches .*\*\.csv"):
            scored([path, tmp_path / "*.csv"])
        with pytest.raises(ValueError, match="listed twice"):
            scored([path, tmp_path / "*.parquet"])
        (tmp_path / "link").symlink_to(path)
        with pytest.raises(ValueError, match="listed twice, once as"):
            scored(tmp_path)
        with pytest.raises(ValueError, match="no files"):
            scored([])

    def test_columns(self, tmp_path):
        parquet(tmp_path / "a", y=[0], old=[[0.1]], new=[0.5])
        parquet(tmp_path / "b", y=[0], old=[0.1])
        with pytest.raises(ValueError, match="column 'old' holds double, where lists"):
            scored(tmp_path)
        with pytest.raises(ValueError, match="b has no column 'new'; its columns are 'y', 'old'"):
            scored(tmp_path, pred="new")

    @pytest.mark.parametrize("limit", ["lots", "", "-1GB", 0, None, True, np.nan])
    def test_memory_limit(self, limit):
        with pytest.raises(ValueError, match="memory_limit must be a size"):
            bytes_in(limit)


def test_sizes():
    assert [*map(bytes_in, ("1.5GB", "2 MiB", "64k", 5, 1e6))] == [15e8, 2**21, 64000, 5, 1e6]


def test_progress(tmp_path, capsys):
    scored(parquet(tmp_path / "a", y=[0, 1, 1], old=[0.1, 0.9, 0.3]), progress=True)
    assert "3/3" in capsys.readouterr().err


def test_pandas_stays_unloaded(tmp_path):
    for name in ("a.parquet", "b.csv"):
        WRITERS[name](frame(50), tmp_path / name)
    code = (
        "import sys, fastmetrics as fm; assert 'pyarrow' not in sys.modules;"
        "fm.evaluate_files(sys.argv[1:], truth='y', pred='old', metrics='brier', by='region');"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir()], check=True)


@pytest.mark.parametrize(
    "keys",
    [
        [True, False],
        [1.0, 2.5e-7],
        [1e16, 2.0],
        pd.to_datetime(["2024-01-01", "2024-01-02"]),
        pd.to_datetime(["2024-01-01 08:30", "2024-01-02 00:00"], utc=True),
    ],
)
def test_a_key_is_one_group_whether_a_shard_types_it_or_not(tmp_path, keys):
    rows = pd.DataFrame({"y": [0, 0], "p": [1, 2], "key": keys})
    rows.to_parquet(tmp_path / "a.parquet")
    rows.to_csv(tmp_path / "b.csv", index=False)
    found = fm.evaluate_files(tmp_path / "*", truth="y", pred="p", metrics=["mae"], by="key")
    assert sorted((row["value"], row["n"]) for row in found.to_records()) == [(1, 2), (2, 2)]
