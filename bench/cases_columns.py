"""Text labels, wide keys, many groups and wide matrices against Polars and NumPy; a cold start."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import fastmetrics as fm
from bench.harness import Case, Race, close, compile_bytecode

BIG = 10_000_000
Y, P = pl.col("y"), pl.col("p")
CONTAINERS = {
    "Polars": lambda column: column,
    "Arrow": pl.Series.to_arrow,
    "pandas": lambda column: pd.Series(column.to_arrow(), dtype="string[pyarrow]"),
}


def text_labels(container):
    rng, names = np.random.default_rng(), pl.Series([f"class_{k}" for k in range(10)])
    y, guesses = rng.integers(0, len(names), (2, BIG))
    p = np.where(rng.random(BIG) < 0.7, y, guesses)
    frame = pl.DataFrame({"y": names.gather(y), "p": names.gather(p)})

    def agree(ours, counts):
        table = counts.sort("y", "p")["len"].to_numpy().reshape(len(names), -1)
        close(ours, np.mean(2 * table.diagonal() / (table.sum(0) + table.sum(1))))

    ours = partial(fm.f1_score, *map(CONTAINERS[container], frame), average="macro")
    return Race(ours, {"Polars": lambda: frame.group_by("y", "p").len()}, agree)


def by_groups(frame, models, expressions, **options):
    """`expressions` has, for each metric, a function from a model's column to Polars' line."""
    lines = {
        f"{name} {model}": line(pl.col(model))
        for name, line in expressions.items()
        for model in models
    }

    def agree(ours, theirs):
        rows = {key: row for row, key in enumerate(theirs["key"])}
        order = [rows[key] for key in ours.groups]
        for name in expressions:
            expected = [theirs[f"{name} {model}"].to_numpy()[order] for model in models]
            close(ours.estimates(name).value, np.array(expected))

    return Race(
        lambda: fm.evaluate("y", models, list(expressions), data=frame, by="key", **options),
        {"Polars": lambda: frame.group_by("key").agg(**lines)},
        agree,
    )


KEYS = {
    "numbers": lambda rng, n: pl.Series(np.arange(n)),
    "text": lambda rng, n: pl.Series([f"store_{k}" for k in range(n)]),
    "categories": lambda rng, n: KEYS["text"](rng, n).cast(pl.Categorical),
    "times": lambda rng, n: pl.Series(np.datetime64(0, "us") + np.arange(n).astype("m8[D]")),
    "ids": lambda rng, n: pl.Series(rng.integers(-(2**63), 2**63, n)),
}
LINES = {
    "mse": lambda p: ((Y - p) ** 2).mean(),
    "medae": lambda p: (Y - p).abs().median(),
    "mae": lambda p: (Y - p).abs().mean(),
    "rmse": lambda p: ((Y - p) ** 2).mean().sqrt(),
    "mape": lambda p: ((Y - p) / Y).abs().mean(),
    "smape": lambda p: (2 * (Y - p).abs() / (Y.abs() + p.abs())).mean(),
    "bias": lambda p: (p - Y).mean(),
}


def one_error(name, keys, n_groups):
    rng = np.random.default_rng()
    key = KEYS[keys](rng, n_groups).gather(rng.integers(0, n_groups, BIG))
    y, p = rng.normal(size=(2, BIG))
    return by_groups(pl.DataFrame({"y": y, "p": p, "key": key}), ["p"], {name: LINES[name]})


def forecasts(n_series=30_000, horizon=28):
    columns = np.random.default_rng().gamma(3, size=(4, n_series * horizon))
    key = np.arange(n_series).repeat(horizon)
    frame = pl.DataFrame({**dict(zip("yabc", columns, strict=True)), "key": key})
    names = ["mae", "rmse", "mape", "smape", "bias"]
    return by_groups(frame, list("abc"), {name: LINES[name] for name in names})


def accuracy_from_matrix(n=50_000, n_classes=1000):
    rng = np.random.default_rng()
    y, scores = rng.permutation(n) % n_classes, rng.random((n, n_classes), np.float32)
    return Race(
        lambda: fm.evaluate(y, scores, ["accuracy"])["accuracy"],
        {"NumPy": lambda: (scores.argmax(axis=1) == y).mean()},
    )


FIRST_SCRIPT = """
import numpy as np, {module} as m
rng = np.random.default_rng(0)
x, s = rng.random((2, 20_000))
y, flagged = (x < s).astype(int), (s > 0.5).astype(int)
print(
    m.roc_auc_score(y, s), m.average_precision_score(y, s), m.log_loss(y, s),
    m.f1_score(y, flagged), m.accuracy_score(y, flagged),
    m.mean_squared_error(x, s), m.median_absolute_error(x, s), m.r2_score(x, s),
)
"""


def first_script():
    compile_bytecode()

    def process(module):
        with tempfile.TemporaryDirectory() as empty:
            command = [sys.executable, "-c", FIRST_SCRIPT.format(module=module)]
            output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": empty})
        return [float(value) for value in output.split()]

    return Race(
        partial(process, "fastmetrics"), {"scikit-learn": partial(process, "sklearn.metrics")}
    )


CASES = [
    Case("Eight metrics on 20k rows, empty cache, whole process", first_script, 2, 5),
    *(Case(f"Macro F1, 10M {x} text labels", partial(text_labels, x), 1, 2) for x in CONTAINERS),
    Case("MSE by 1,000 text keys, 10M rows", partial(one_error, "mse", "text", 1000), 2.5, 5),
    *(
        Case(f"MSE by 1,000 {x}, 10M rows", partial(one_error, "mse", x, 1000), 1, 2)
        for x in ("categories", "times")
    ),
    Case("MSE by 1M random ids, 10M rows", partial(one_error, "mse", "ids", 10**6), 2, 4),
    *(
        Case(
            f"Median error by {n:,} groups, 10M rows",
            partial(one_error, "medae", "numbers", n),
            2,
            4,
        )
        for n in (10, 1000)
    ),
    Case("Five errors of three models, 30k series of 28 rows", forecasts, 2, 4),
    Case("Accuracy from a 50k x 1,000 float32 matrix", accuracy_from_matrix, 1, 1.5),
]
