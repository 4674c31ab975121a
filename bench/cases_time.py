"""Periods and rolling windows."""

import numpy as np
import polars as pl

import fastmetrics as fm
from bench import data
from bench.harness import Case, Race


def rolling_auc(n=500_000, window=50_000, every=1000):
    (y, s), t = data.scores(n), np.arange(n)
    spans = [slice(max(end - window, 0), end) for end in range(every, n + 1, every)]

    def ours():
        found = fm.evaluate(y, s, "roc_auc", time=t, every=every, window=window)
        return found.estimates("roc_auc").value[0]

    return Race(ours, {"a loop": lambda: np.array([fm.roc_auc_score(y[x], s[x]) for x in spans])})


def daily_error(zone, n=10_000_000):
    y, p = data.values(n)
    micros = np.random.default_rng().integers(1_700_000_000, 1_760_000_000, n) * 10**6
    frame = pl.DataFrame({"y": y, "p": p, "t": pl.Series(micros).cast(pl.Datetime("us", zone))})
    day, error = pl.col("t").dt.truncate("1d"), ((pl.col("y") - pl.col("p")) ** 2).mean()

    def ours():
        return fm.evaluate("y", "p", "mse", data=frame, time="t", every="1d").estimates("mse")

    def theirs():
        return frame.group_by(day).agg(error).sort("t")["y"].to_numpy()

    return Race(lambda: ours().value[0], {"Polars": theirs})


CASES = [
    Case("Rolling AUC, 500k rows, window 50k, every 1,000", rolling_auc, 2, 5),
    Case("MSE by day, 10M rows", lambda: daily_error(None), 1, 2),
    Case("MSE by day in a time zone, 10M rows", lambda: daily_error("Europe/Berlin"), 1, 2),
]
