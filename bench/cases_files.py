"""The command line against a script, each as a whole process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench import data
from bench.harness import Case, Race, compile_bytecode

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


CASES = [Case("`fastmetrics score`, 10M-row Parquet, whole process", command_line, 1.3, 2.5)]
