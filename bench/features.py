"""Each public feature through each interface, for timing where there is no peer."""

import os
import subprocess
import sys
from functools import cached_property

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.linear_model import Ridge

import fastmetrics as fm
from bench import data

SIX = ["roc_auc", "average_precision", "ks", "log_loss", "brier", "f1"]
CONTAINERS = {"NumPy": np.asarray, "pandas": pd.Series, "Polars": pl.Series, "Arrow": pa.array}


class Inputs:
    def __init__(self, n, folder):
        self.n, self.folder, rng = n, folder, np.random.default_rng()
        self.y, self.p = data.scores(n)
        self.other, self.w = (self.p + rng.random(n)) / 2, data.weights(n)
        self.guess = (self.p >= 0.5).astype(int)
        self.group = np.arange(n) % min(1000, n // 50)

    def as_text(self, codes, dtype):
        return pl.Series([f"key {k}" for k in range(codes.max() + 1)]).gather(codes).cast(dtype)

    def file(self, suffix):
        path, frame = self.folder / f"{self.n}.{suffix}", pl.DataFrame({"y": self.y, "p": self.p})
        if not path.exists():
            getattr(frame, f"write_{suffix}")(path)
        return path

    @cached_property
    def features(self):
        X = np.random.default_rng().normal(size=(self.n, 10))
        return X, X[:, 0] + self.w


def bind(function, *arguments, **options):
    return lambda: function(*arguments, **options)


def streamed(x, metrics, by=None, **options):
    accumulator = fm.Accumulator(metrics, **options)
    for start in range(0, x.n, 65_536):
        rows = slice(start, start + 65_536)
        accumulator.update(x.y[rows], x.p[rows], by=by if by is None else by[rows])
    return accumulator.result()


def command(x):
    line = [
        sys.executable,
        "-m",
        "fastmetrics",
        "score",
        x.file("parquet"),
        "--truth",
        "y",
        "--pred",
        "p",
    ]
    backend = {"FASTMETRICS_BACKEND": fm.get_config()["backend"]}
    return bind(subprocess.check_output, line, stderr=subprocess.DEVNULL, env=os.environ | backend)


def _in_containers(function, columns):
    return {
        f"`{function.__name__}`, {name}": lambda x, wrap=wrap: bind(
            function, *map(wrap, columns(x))
        )
        for name, wrap in CONTAINERS.items()
    }


# From a name to a function that takes `Inputs` and gives the call to time.
FEATURES = {
    **_in_containers(fm.roc_auc_score, lambda x: (x.y, x.p)),
    **_in_containers(fm.mean_squared_error, lambda x: (x.other, x.p)),
    **_in_containers(fm.f1_score, lambda x: (x.y, x.guess)),
    "`f1_score`, Polars text": lambda x: bind(
        fm.f1_score, x.as_text(x.y, pl.String), x.as_text(x.guess, pl.String), pos_label="key 1"
    ),
    "`f1_score`, Polars categorical": lambda x: bind(
        fm.f1_score,
        x.as_text(x.y, pl.Categorical),
        x.as_text(x.guess, pl.Categorical),
        pos_label="key 1",
    ),
    "`evaluate`, AUC": lambda x: bind(fm.evaluate, x.y, x.p, ["roc_auc"]),
    "`evaluate`, six metrics": lambda x: bind(fm.evaluate, x.y, x.p, SIX),
    "`evaluate`, six, weighted": lambda x: bind(fm.evaluate, x.y, x.p, SIX, sample_weight=x.w),
    "`evaluate`, a `row_metric`": lambda x: bind(
        fm.evaluate, x.other, x.p, [fm.row_metric(lambda y, p: np.maximum(y - p, 0))]
    ),
    "`by=`, AUC, two groups": lambda x: bind(fm.evaluate, x.y, x.p, ["roc_auc"], by=x.group % 2),
    "`by=`, six metrics, 1,000 groups": lambda x: bind(fm.evaluate, x.y, x.p, SIX, by=x.group),
    "`by=`, MSE and R², 1,000 groups": lambda x: bind(
        fm.evaluate, x.other, x.p, ["mse", "r2"], by=x.group
    ),
    "`by=`, AUC, 1,000 text keys": lambda x: bind(
        fm.evaluate, x.y, x.p, ["roc_auc"], by=x.as_text(x.group, pl.String)
    ),
    "`by=`, AUC, ten rows a group": lambda x: bind(
        fm.evaluate, x.y, x.p, ["roc_auc"], by=np.random.default_rng().permutation(x.n) // 10
    ),
    "`Accumulator`, six metrics": lambda x: bind(streamed, x, SIX),
    "`Accumulator`, six, 1,000 groups": lambda x: bind(streamed, x, SIX, x.group),
    "`Accumulator`, AUC, `max_bins`": lambda x: bind(streamed, x, ["roc_auc"], max_bins=2**16),
    "`bootstrap`, AUC, 64 resamples": lambda x: bind(
        fm.bootstrap, x.y, x.p, ["roc_auc"], n_resamples=64
    ),
    "`bootstrap`, six, 64, clusters": lambda x: bind(
        fm.bootstrap, x.y, x.p, SIX, n_resamples=64, cluster=np.arange(x.n) // 10
    ),
    "`compare`, AUC, 64 permutations": lambda x: bind(
        fm.compare, x.y, x.p, x.other, ["roc_auc"], n_resamples=64, method="permutation"
    ),
    "`compare`, DeLong": lambda x: bind(
        fm.compare, x.y, x.p, x.other, ["roc_auc"], method="delong"
    ),
    "`roc_band`, 64 resamples": lambda x: bind(fm.roc_band, x.y, x.p, n_resamples=64),
    "`threshold_table`": lambda x: bind(fm.threshold_table, x.y, x.p),
    "`best_threshold`, F1": lambda x: bind(fm.best_threshold, x.y, x.p, "f1"),
    "`best_threshold`, F1, 64 resamples": lambda x: bind(
        fm.best_threshold, x.y, x.p, "f1", n_resamples=64
    ),
    "`best_threshold`, costs per row": lambda x: bind(
        fm.best_threshold, x.y, x.p, fm.Costs(fp=1, fn=x.w)
    ),
    "`cross_validate`, ridge, 5 folds": lambda x: bind(
        fm.cross_validate, Ridge(), *x.features, ["mse", "r2"], cv=5
    ),
    "`elastic_net_cv`, 5 folds": lambda x: bind(fm.elastic_net_cv, *x.features, cv=5),
    "`evaluate_files`, six, Parquet": lambda x: bind(
        fm.evaluate_files, x.file("parquet"), truth="y", pred="p", metrics=SIX
    ),
    "`evaluate_files`, six, CSV": lambda x: bind(
        fm.evaluate_files, x.file("csv"), truth="y", pred="p", metrics=SIX
    ),
    "Dask, six, 10 partitions": lambda x: bind(
        fm.evaluate, *(da.from_array(a, x.n // 10, name=False) for a in (x.y, x.p)), SIX
    ),
    "`fastmetrics score`, whole process": command,
}
