"""Which files make up a data set, and files that cannot be read."""

import io
import lzma
import pickle
import tarfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm


def write(path, error=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"y": [0.0], "p": [error]}), path)


def mae(paths, **options):
    return fm.evaluate_files(paths, truth="y", pred="p", metrics="mae", **options)["mae"]


@pytest.mark.parametrize("given", ["", "*", "**", "**/*.parquet", "**/*", "*/*", "by a shell"])
def test_what_a_job_leaves_behind_is_passed_over(tmp_path, given):
    root = tmp_path / "_out"
    write(root / "day=1" / "a.parquet", 1)
    write(root / "day=2" / "a.parquet", 3)
    for stale in ("_temporary/0/a.parquet", "day=2/_temporary/a.parquet", ".staging/a.parquet"):
        write(root / stale, 100)
    (root / "_SUCCESS").write_text('{"committer": "magic"}')
    (root / "day=1" / ".a.parquet.crc").write_bytes(b"crc\0")
    assert mae(sorted(root.glob("[!.]*")) if given == "by a shell" else root / given) == 2


def test_an_underscore_that_is_asked_for_is_read(tmp_path):
    write(tmp_path / "_old.parquet", 3)
    write(tmp_path / "new.parquet", 1)
    assert mae(tmp_path / "_*") == 3
    assert mae([tmp_path / "_old.parquet", tmp_path / "new.parquet"]) == 2


def test_empty_shards_have_no_rows(tmp_path):
    write(tmp_path / "b.parquet", 2)
    (tmp_path / "a").touch()
    pd.DataFrame().to_parquet(tmp_path / "a.parquet")
    pd.DataFrame().to_csv(tmp_path / "c.csv")
    (tmp_path / "d.csv.gz").write_bytes(pa.compress(b"", "gzip"))
    (tmp_path / "e.csv").write_text("y,p\n")
    assert mae(tmp_path) == 2


@pytest.mark.parametrize(
    ("log", "data", "name"),
    [
        ("_delta_log/0.json", "day=1", "Delta"),
        ("metadata/v1.metadata.json", "data/day=1", "Iceberg"),
        (".hoodie/hoodie.properties", "2026", "Hudi"),
    ],
)
def test_tables_with_logs_are_refused_by_name(tmp_path, log, data, name):
    write(tmp_path / data / "a.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    for given in ("", "**/*.parquet", data, f"{data}/*"):
        with pytest.raises(ValueError, match=f"{tmp_path.name} is an? {name} table"):
            mae(tmp_path / given)
    assert mae([tmp_path / data / "a.parquet"]) == 1  # as the table's own library lists them


@pytest.mark.parametrize("url", ["s3://bucket/a.parquet", "gs://bucket/*.csv", "abfs:/box/a"])
def test_urls_are_refused_before_anything_is_opened(url, monkeypatch):
    for opener in ("paths._in_folder", "reader.source_of"):
        monkeypatch.setattr(f"fastmetrics.files.{opener}", pytest.fail)
    with pytest.raises(ValueError, match=f"{url.partition(':')[0]}://... is a URL.* copy"):
        mae(url)


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda file: file.write(lzma.compress(b"y,p\n0,1\n")), "compressed with xz; unpack"),
        (lambda file: pyarrow.orc.write_table(pa.table({"y": [1]}), file), "an ORC file; save"),
        (lambda file: np.save(file, np.ones(3)), "a NumPy array"),
        (lambda file: pickle.dump([1], file), "a pickle"),
        (
            lambda file: file.write(b'[\n {"y": 0, "p": 1}]'),
            "one JSON array; save it as JSON Lines",
        ),
        (tar, "a tar archive"),
    ],
)
def test_other_formats_are_named(tmp_path, save, message):
    save(file := io.BytesIO())
    (tmp_path / "a").write_bytes(file.getvalue())
    with pytest.raises(ValueError, match=f"a is {message}"):
        mae(tmp_path / "a")


class TestPartitions:
    @pytest.fixture
    def root(self, tmp_path):
        write(tmp_path / "shop=10" / "city=S%C3%A3o%2FPaulo" / "a.parquet", 1)
        write(tmp_path / "shop=9" / "city=007" / "a.parquet", 2)
        (tmp_path / "shop=9" / "city=007" / "b.csv").write_text("y,p\n0,4\n")
        return tmp_path

    @pytest.mark.parametrize("given", ["", "*/*/*", "shop=*"])
    def test_are_columns(self, root, given):
        got = mae(root / given, by=["shop", "city"])
        assert list(got.items()) == [((9, "007"), 3), ((10, "São/Paulo"), 1)]

    def test_can_be_any_column(self, root):
        assert fm.evaluate_files(root, truth="shop", pred="p", metrics="mae")["mae"] == 7

    def test_a_null_is_missing(self, root):
        write(root / "shop=__HIVE_DEFAULT_PARTITION__" / "a.parquet")
        with pytest.raises(ValueError, match="row 1: column 'shop' is missing"):
            mae(root, by="shop")

    def test_a_files_own_column_comes_first(self, tmp_path):
        write(tmp_path / "p=5" / "a.parquet", 1)
        assert mae(tmp_path) == 1
