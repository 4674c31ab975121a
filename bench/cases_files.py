"""The command line against a script, each as a whole process."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import data
from bench.harness import Case, Race, close, compile_bytecode

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
SCRIPT = """
import sys, polars, rapidstats
rows = polars.read_parquet(sys.argv[1], columns=["y", "score"])
print(rapidstats.metrics.roc_auc(rows["y"], rows["score"]))
"""


def command_line(n_rows=10_000_000):
    y, score = data.scores(n_rows)
    folder = tempfile.TemporaryDirectory()  # it lasts as long as the race
    pq.write_table(pa.table({"y": y, "score": score}), Path(folder.name, "rows.parquet"))
    compile_bytecode()

    def output(*arguments):
        command = [sys.executable, *arguments, Path(folder.name, "rows.parquet")]
        return json.loads(subprocess.check_output(command))

    def ours():
        options = ["--truth=y", "--pred=score", "--metrics=roc_auc", "--format=json"]
        return output("-m", "fastmetrics", "score", *options)[0]["value"]

    return Race(ours, {"Polars and rapidstats": lambda: output("-c", SCRIPT)})


SCANS = {
    "csv": "scan_csv(path, try_parse_dates=True)",
    "gz": "scan_csv(path)",
    "jsonl": "scan_ndjson(path)",
    "parquet": "scan_parquet(path)",
}
GROUPED_SCRIPT = """
import sys, polars
path, key = sys.argv[1:]
group = polars.col(key).dt.truncate("1d") if key == "at" else polars.col(key)
error = (polars.col("y") - polars.col("score")) ** 2
print(polars.{}.group_by(group).agg(value=error.mean()).sort(key).collect().write_csv())
"""
JOINING_SCRIPT = """
import polars
predictions, truths = map(polars.scan_parquet, ["rows.parquet", "truths.parquet"])
error = (polars.col("y") - polars.col("score")) ** 2
pairs = predictions.join(truths, "id", validate="1:1")
print(pairs.select(value=error.mean()).collect().write_csv())
"""
QUERY_SCRIPT = """
import polars
rank = polars.col("score").rank(descending=True)
each = polars.scan_parquet("rows.parquet").group_by("user").agg(
    value=(polars.col("y") / rank).max()
)
print(each.select(polars.col("value").mean()).collect().write_csv())
"""


def rows_with(key, n_rows):
    """By 1,000 text keys, by times, or by 64-bit or text ids of about ten rows each."""
    import polars

    rng, (y, score) = np.random.default_rng(), data.scores(n_rows)
    distinct = {
        "shop": lambda: np.array([f"shop-{k}" for k in range(1000)]),
        "at": lambda: (
            np.datetime64("2026-01-01", "us") + rng.integers(90 * 86_400 * 10**6, size=n_rows)
        ),
        "id": lambda: rng.integers(2**62, size=n_rows // 10),
        "user": lambda: "user-" + polars.Series(rng.integers(2**40, size=n_rows // 10)).cast(str),
    }[key]()
    keys = polars.Series(distinct).gather(rng.integers(len(distinct), size=n_rows))
    return polars.DataFrame({"y": y, "score": score, key: keys})


def save(rows, path):
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(rows.write_csv().encode(), 1))
    else:
        writers = {".csv": rows.write_csv, ".jsonl": rows.write_ndjson}
        writers.get(path.suffix, rows.write_parquet)(path)


def against_polars(folder, words, *script):
    """Both write a CSV table with a column of values."""
    import polars

    compile_bytecode()
    command = ["score", *words.split(), "--truth=y", "--pred=score", "--format=csv"]

    def output(*arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=folder.name,
            env=ENVIRONMENT,
            capture_output=True,
            check=True,
        ).stdout

    def agree(*tables):
        close(*(polars.read_csv(x)["value"].drop_nulls().sort().to_numpy() for x in tables))

    peers = {"Polars": lambda: output("-c", *script)}
    return Race(lambda: output("-m", "fastmetrics", *command), peers, agree)


def by_key(form, key, n_rows=2_000_000, n_shards=1):
    rows, folder, name = rows_with(key, n_rows), tempfile.TemporaryDirectory(), f"rows.{form}"
    if n_shards == 1:
        save(rows, Path(folder.name, name))
    else:
        Path(folder.name, name).mkdir()
        for k, part in enumerate(rows.iter_slices(n_rows // n_shards)):
            save(part, Path(folder.name, name, f"{k}.{form}"))
    grouping = "--time=at --every=1d" if key == "at" else f"--by={key}"
    script = GROUPED_SCRIPT.format(SCANS[form])
    return against_polars(folder, f"{name} --metrics=mse {grouping}", script, name, key)


def joined(n_rows=2_000_000):
    rows, folder = rows_with("shop", n_rows).with_row_index("id"), tempfile.TemporaryDirectory()
    save(rows["id", "score"], Path(folder.name, "rows.parquet"))
    save(rows["id", "y"].sample(n_rows, shuffle=True), Path(folder.name, "truths.parquet"))
    words = "rows.parquet --truth-file=truths.parquet --on=id --metrics=mse"
    return against_polars(folder, words, JOINING_SCRIPT)


def scattered_queries(n_rows=2_000_000):
    folder = tempfile.TemporaryDirectory()
    save(rows_with("user", n_rows), Path(folder.name, "rows.parquet"))
    words = "rows.parquet --query=user --metrics=mrr --memory-limit=50MB"
    return against_polars(folder, words, QUERY_SCRIPT)


def empty_cache(n_rows=5000):
    y, score = data.scores(n_rows)
    folder = tempfile.TemporaryDirectory()
    pq.write_table(pa.table({"y": y, "score": score}), Path(folder.name, "rows.parquet"))
    compile_bytecode()

    def output(cache):
        options = ["--truth=y", "--pred=score", "--ci", "--format=json"]
        command = [sys.executable, "-m", "fastmetrics", "score", "rows.parquet", *options]
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(cache)}
        done = subprocess.run(
            command, cwd=folder.name, env=environment, capture_output=True, check=True
        )
        return json.loads(done.stdout)

    output(warm := Path(folder.name, "warm"))
    peers = {"a warm cache": lambda: output(warm)}
    return Race(lambda: output(tempfile.mkdtemp(dir=folder.name)), peers)


CASES = [
    Case("`fastmetrics score`, 10M-row Parquet, whole process", command_line, 1.3, 2.5),
    Case("`fastmetrics score --ci`, 5k rows, empty compile cache", empty_cache, 1 / 2, 1 / 1.3),
    # Importing NumPy and Arrow takes as long as Polars needs for a small job, and Arrow parses and
    # hashes text more slowly. These floors only stop a slide.
    *(
        Case(f"`fastmetrics score`, MSE by {name}", partial(by_key, *arguments), floor, 1)
        for name, floor, *arguments in (
            ("text, 2M-row Parquet", 0.5, "parquet", "shop"),
            ("day, 2M-row Parquet", 0.55, "parquet", "at"),
            ("wide ids, 2M-row Parquet", 0.45, "parquet", "id"),
            ("text ids, 2M-row Parquet", 0.45, "parquet", "user"),
            ("text, 2M-row CSV", 0.5, "csv", "shop"),
            ("day, 2M-row CSV", 1.3, "csv", "at"),
            ("wide ids, 2M-row CSV", 0.35, "csv", "id"),
            ("text, 2M-row gzipped CSV", 0.45, "gz", "shop"),
            ("text, 2M-row JSON Lines", 0.5, "jsonl", "shop"),
            ("text, 20M-row Parquet", 0.5, "parquet", "shop", 20_000_000),
            ("text ids, 10M-row Parquet", 0.25, "parquet", "user", 10_000_000),
            ("text, 1,000 Parquet shards", 0.3, "parquet", "shop", 1_000_000, 1000),
            ("text, 1,000 CSV shards", 0.5, "csv", "shop", 1_000_000, 1000),
        )
    ),
    Case("`fastmetrics score --truth-file`, 2M rows", joined, 0.5, 1),
    Case("`fastmetrics score`, 2M rows of text queries in 50 MB", scattered_queries, 0.4, 1),
]
