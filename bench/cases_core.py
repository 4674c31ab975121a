"""The headline rows: metrics, curves, groups, streams, the bootstrap and start-up."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import polars_ds
import rapidstats
import scors
import sklearn.metrics as sk

import fastmetrics as fm
from bench import data
from bench.harness import Case, Race, close, compile_bytecode

BIG = 10_000_000
SKLEARN = "scikit-learn"
loosely = partial(close, rtol=1e-4)  # peers work in float32 when the scores are


def area(name, n, shape="plain", share=0.5, weighted=False, with_sklearn=True):
    y, s = data.scores(n, shape, share)
    w = data.weights(n) if weighted else None
    function = f"{name}_score"
    peers = {
        "rapidstats": lambda: getattr(rapidstats.metrics, name)(y, s, sample_weight=w),
        "scors": partial(
            getattr(scors, name), y.astype(bool), s, weights=w if w is None else w.astype(s.dtype)
        ),
    }
    if with_sklearn:
        peers[SKLEARN] = lambda: getattr(sk, function)(y, s, sample_weight=w)
    return Race(lambda: getattr(fm, function)(y, s, sample_weight=w), peers, loosely)


def single_precision():
    """Sorting each class and searching one in the other is faster than any library."""
    y, s = data.scores(5_000_000)
    s = s.astype(np.float32)

    def by_searching():
        up, down = np.sort(s[y == 1]), np.sort(s[y == 0])
        below = sum(np.searchsorted(down, up, side).sum() for side in ("left", "right"))
        return below / (2 * len(up) * len(down))

    return Race(lambda: fm.roc_auc_score(y, s), {"NumPy": by_searching})


def like_sklearn(function, draw, shape="plain", n=BIG):
    columns = draw(n, shape)
    ours, theirs = (partial(getattr(module, function), *columns) for module in (fm, sk))
    return Race(ours, {SKLEARN: theirs}, loosely)


EXPRESSIONS = {
    "mean_squared_error": lambda y, p: np.mean((y - p) ** 2),
    "mean_absolute_error": lambda y, p: np.mean(np.abs(y - p)),
    "r2_score": lambda y, p: 1 - np.sum((y - p) ** 2) / np.sum((y - y.mean()) ** 2),
}


def error(function, shape="plain", n=BIG):
    race = like_sklearn(function, data.values, shape, n)
    race.peers["NumPy"] = partial(EXPRESSIONS[function], *race.ours.args)
    return race


def against_dot_product(function):
    y, p = data.values(BIG)
    expected = EXPRESSIONS[function](y, p)
    return Race(
        lambda: getattr(fm, function)(y, p),
        {"y @ p": lambda: y @ p},
        lambda ours, _: close(ours, expected),
    )


def counts(function, shape="plain"):
    race = like_sklearn(function, data.labels, shape)

    def theirs():
        found = rapidstats.metrics.confusion_matrix(*race.ours.args)
        return (
            found.fbeta
            if function == "f1_score"
            else np.array([[found.tn, found.fp], [found.fn, found.tp]])
        )

    race.peers["rapidstats"] = theirs
    return race


def brier(shape="plain"):
    race = like_sklearn("brier_score_loss", data.scores, shape)
    race.peers["rapidstats"] = partial(rapidstats.metrics.brier_loss, *race.ours.args)
    return race


def log_loss(shape="plain"):
    race = like_sklearn("log_loss", data.scores, shape)
    if shape != "piled at 0 and 1":  # polars-ds does not clip, so there it gives infinity
        frame = pl.DataFrame(dict(zip("yp", race.ours.args, strict=True)))
        race.peers["polars-ds"] = lambda: frame.select(polars_ds.query_log_loss("y", "p")).item()
    return race


def auc_per_group(n=2_000_000, n_groups=10_000):
    y, s = data.scores(n)
    by = np.random.default_rng().integers(0, n_groups, n)
    frame, positives = pl.DataFrame({"y": y, "s": s, "by": by}), pl.col("y").sum()
    rank_sum = (pl.col("s").rank() * pl.col("y")).sum()
    auc = (rank_sum - positives * (positives + 1) / 2) / (positives * (pl.len() - positives))
    return Race(
        lambda: fm.evaluate(y, s, ["roc_auc"], by=by)["roc_auc"],
        {"Polars": lambda: frame.group_by("by").agg(auc)},
        lambda ours, theirs: close(ours, dict(theirs.iter_rows())),
    )


def stream(metrics, draw, shape="plain", batch=65_536):
    y, p = draw(BIG, shape)

    def accumulate():
        accumulator = fm.Accumulator(metrics)
        for start in range(0, BIG, batch):
            accumulator.update(y[start : start + batch], p[start : start + batch])
        return dict(accumulator.result())

    return Race(accumulate, {"one call": lambda: dict(fm.evaluate(y, p, metrics))})


def tiny_updates(n_updates=1000):
    y, p = data.values(32)

    def ours():
        accumulator = fm.Accumulator(["mse", "mae", "r2"])
        for _ in range(n_updates):
            accumulator.update(y, p)
        return accumulator.result()["mse"]

    return Race(ours, {SKLEARN: lambda: max(sk.mean_squared_error(y, p) for _ in range(n_updates))})


def same_interval(ours, theirs):
    """Different random draws agree to within a fraction of the interval's width."""
    np.testing.assert_allclose(ours, theirs, atol=(ours[1] - ours[0]) / 4, rtol=0)


def bootstrap(name, n=100_000, n_resamples=1000):
    draw = data.values if name in ("mse", "r2") else data.labels if name == "f1" else data.scores
    y, p = draw(n)

    def ours():
        estimate = fm.bootstrap(y, p, [name], n_resamples=n_resamples)[name]
        return estimate.low, estimate.high

    def by_rapidstats():
        method = {"mse": "mean_squared_error", "f1": "confusion_matrix"}.get(name, name)
        found = getattr(rapidstats.Bootstrap(n_resamples), method)(y, p)
        return (found.fbeta if name == "f1" else found)[::2]

    def by_scors():
        rng, order = np.random.default_rng(), np.argsort(p)[::-1]
        truth, score = y[order].astype(bool), p[order]
        times = (
            np.bincount(rng.integers(0, n, n), minlength=n).astype(float)
            for _ in range(n_resamples)
        )
        samples = [scors.roc_auc(truth, score, w, scors.Order.DESCENDING) for w in times]
        return np.quantile(samples, [0.025, 0.975])

    peers = {"rapidstats": by_rapidstats} if n <= 100_000 else {}
    return Race(
        ours, peers | ({"scors, presorted": by_scors} if name == "roc_auc" else {}), same_interval
    )


def start_up():
    compile_bytecode()

    def process(module):
        code = (
            f"from {module} import roc_auc_score as f; print(f([0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4]))"
        )
        return lambda: float(subprocess.check_output([sys.executable, "-c", code]))

    return Race(process("fastmetrics"), {SKLEARN: process("sklearn.metrics")})


AREAS = {"ROC AUC": "roc_auc", "Average precision": "average_precision"}
ERRORS = {"MSE": "mean_squared_error", "MAE": "mean_absolute_error", "R²": "r2_score"}
COUNTS = {"F1": "f1_score", "Confusion matrix": "confusion_matrix"}
CURVES = {"ROC curve": "roc_curve", "PR curve": "precision_recall_curve"}
STREAMS = {
    "ROC AUC": (["roc_auc"], data.scores),
    "MSE": (["mse"], data.values),
    "MSE, MAE and R²": (["mse", "mae", "r2"], data.values),
    "F1": (["f1"], data.labels),
    "AUC, log loss and F1": (["roc_auc", "log_loss", "f1"], data.scores),
}
median = partial(like_sklearn, "median_absolute_error", data.values)

CASES = [
    *(Case(f"{k}, 10M rows", partial(area, x, BIG), 6, 25) for k, x in AREAS.items()),
    *(
        Case(f"{k}, 10M, weighted", partial(area, x, BIG, weighted=True), 5, 15)
        for k, x in AREAS.items()
    ),
    *(
        Case(f"{k}, 10M, 1% positives", partial(area, x, BIG, share=0.01), 8, 20)
        for k, x in AREAS.items()
    ),
    Case("ROC AUC, 5M float32 rows", single_precision, 0, 8),
    Case("ROC AUC, 100k rows", partial(area, "roc_auc", 100_000), 3, 8),
    Case("ROC AUC, 1k rows", partial(area, "roc_auc", 1000), 1.5, 3),
    *(
        Case(f"{k}, 10M rows", partial(like_sklearn, x, data.scores), 12, 25)
        for k, x in CURVES.items()
    ),
    *(Case(f"{k}, 10M rows", partial(error, x), 3, 3) for k, x in ERRORS.items()),
    *(
        Case(f"{k}, 10M, against a dot product", partial(against_dot_product, x), 0, 0.87)
        for k, x in ERRORS.items()
    ),
    Case("MSE, 1k rows", partial(error, "mean_squared_error", n=1000), 40, 40, SKLEARN),
    Case("MSE, 1k, against bare NumPy", partial(error, "mean_squared_error", n=1000), 0, 1.5),
    Case("Median absolute error, 10M rows", median, 2.5, 6),
    *(Case(f"{k}, 10M rows", partial(counts, x), 6, 12) for k, x in COUNTS.items()),
    Case("Brier score, 10M rows", brier, 5, 8),
    Case("Log loss, 10M rows", log_loss, 4, 12),
    Case("AUC per group, 2M rows, 10k groups", auc_per_group, 2, 4),
    *(
        Case(f"Accumulator, 10M in 64k batches: {k}", partial(stream, *x), 0.5, 0.77)
        for k, x in STREAMS.items()
    ),
    Case("Accumulator, 1,000 updates of 32 rows", tiny_updates, 20, 20),
    Case("Bootstrap AUC, 100k rows x 1,000", partial(bootstrap, "roc_auc"), 5, 30),
    Case("Bootstrap AUC, 1k rows x 1,000", partial(bootstrap, "roc_auc", 1000), 0, 5),
    Case("Bootstrap AUC, 1M rows x 1,000", partial(bootstrap, "roc_auc", 1_000_000), 0, 5),
    *(
        Case(f"Bootstrap {x}, 100k rows x 1,000", partial(bootstrap, x), 20, 20)
        for x in ("average_precision", "f1", "mse", "r2")
    ),
    Case("Import and first AUC, warm cache", start_up, 2, 3),
]
