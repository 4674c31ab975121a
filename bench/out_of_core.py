"""Exact AUC and average precision on 200M distinct scores from Parquet, in under 1.5 GB.

    python -m bench.out_of_core [--rows N] [--folder PATH]

It needs about 6 GB of disk, and 6 GB of memory for the in-memory answer that it checks against.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastmetrics as fm
from bench.tables import rewrite

METRICS = ["roc_auc", "average_precision"]
SHARD_ROWS = 10_000_000
MOST_BYTES = 1.5e9


def shards(n_rows):
    """Each row's score is its number times an odd constant, modulo 2**52, so no two are equal."""
    for start in range(0, n_rows, SHARD_ROWS):
        numbers = np.arange(start, min(start + SHARD_ROWS, n_rows), dtype=np.uint64)
        score = (numbers * np.uint64(0x9E3779B97F4A7) % np.uint64(2**52)) / 2**52
        yield np.random.default_rng(start).random(len(score)) < score**3, score


def write(folder, n_rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for k, (y, score) in enumerate(shards(n_rows)):
        pq.write_table(pa.table({"y": y, "score": score}), folder / f"{k:04}.parquet")
    return {}


def from_files(folder, n_rows):
    return fm.evaluate_files(folder, truth="y", pred="score", metrics=METRICS, temp_dir=folder)


def in_memory(folder, n_rows):
    y, score = map(np.concatenate, zip(*shards(n_rows), strict=True))
    return fm.evaluate(y, score, METRICS)


STEPS = {step.__name__: step for step in (write, from_files, in_memory)}


def in_own_process(step, folder, n_rows):
    """So that the peak is that step's alone."""
    command = [
        sys.executable,
        "-m",
        "bench.out_of_core",
        "--step",
        step,
        "--folder",
        folder,
        "--rows",
        str(n_rows),
    ]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000_000)
    parser.add_argument("--folder", type=Path, help="where to put the temporary files")
    parser.add_argument("--step", choices=STEPS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        start = time.perf_counter()
        values = dict(STEPS[given.step](given.folder, given.rows))
        seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        print(json.dumps({"values": values, "seconds": seconds, "peak": peak}))
        return
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        _, files, memory = (in_own_process(step, folder, given.rows) for step in STEPS)
    for name in METRICS:
        print(f"{name}: {files['values'][name]!r}; in memory {memory['values'][name]!r}")
        np.testing.assert_allclose(files["values"][name], memory["values"][name], rtol=1e-12)
    if files["peak"] >= MOST_BYTES:
        sys.exit(f"the peak is over {MOST_BYTES / 1e9} GB")
    text = (
        f"{given.rows:,} rows take {files['seconds']:.0f} s and {files['peak'] / 1e9:.2f} GB at "
        f"most, against {memory['peak'] / 1e9:.1f} GB in memory. The answers agree to 12 digits."
    )
    print(text)
    rewrite("docs/performance.md", "out_of_core", text)


if __name__ == "__main__":
    main()
