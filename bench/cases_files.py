"""The command line against a script, each as a whole process."""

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


GROUPED_SCRIPT = """
import sys, polars
path, key = sys.argv[1:]
scan = polars.scan_csv(path, try_parse_dates=True) if ".csv" in path else polars.scan_parquet(path)
group = polars.col(key).dt.truncate("1d") if key == "at" else polars.col(key)
error = (polars.col("y") - polars.col("score")) ** 2
print(scan.group_by(group).agg(value=error.mean()).sort(key).collect().write_csv())
"""


def by_key(name, key, n_rows):
    """MSE by 1,000 text keys, by day, or by 64-bit ids of about ten rows each."""
    import polars

    rng, (y, score) = np.random.default_rng(), data.scores(n_rows)
    distinct = {
        "shop": lambda: np.array([f"shop-{k}" for k in range(1000)]),
        "at": lambda: (
            np.datetime64("2026-01-01", "us") + rng.integers(90 * 86_400 * 10**6, size=n_rows)
        ),
        "id": lambda: rng.integers(2**62, size=n_rows // 10),
    }[key]()
    keys = polars.Series(distinct).gather(rng.integers(len(distinct), size=n_rows))
    rows, folder = (
        polars.DataFrame({"y": y, "score": score, key: keys}),
        tempfile.TemporaryDirectory(),
    )
    (rows.write_csv if name.endswith(".csv") else rows.write_parquet)(Path(folder.name, name))
    compile_bytecode()

    def output(*arguments):
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=folder.name, env=ENVIRONMENT
        )

    def agree(*tables):
        close(*(polars.read_csv(x)["value"].drop_nulls().sort().to_numpy() for x in tables))

    grouping = ["--time=at", "--every=1d"] if key == "at" else [f"--by={key}"]
    command = [
        "score",
        name,
        "--truth=y",
        "--pred=score",
        "--metrics=mse",
        "--format=csv",
        *grouping,
    ]
    peers = {"Polars": lambda: output("-c", GROUPED_SCRIPT, name, key)}
    return Race(lambda: output("-m", "fastmetrics", *command), peers, agree)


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
    *(
        # Polars starts sooner and parses text faster than Arrow. These floors only stop a slide.
        Case(
            f"`fastmetrics score`, MSE by {kind}, 2M-row {form}",
            partial(by_key, name, key, 2_000_000),
            floor,
            1,
        )
        for form, name in (("Parquet", "rows.parquet"), ("CSV", "rows.csv"))
        for kind, key, floor in (
            ("text", "shop", 0.25),
            ("day", "at", 0.25),
            ("wide ids", "id", 0.1),
        )
    ),
]
