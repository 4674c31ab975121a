"""Each kind of column, with few and very many classes, groups and models, against the obvious line.

The lines check nothing, and some stop short of the metric. We should still not lose to them.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl

import fastmetrics as fm
from bench.cases_columns import KEYS, LINES, P, Y, by_groups
from bench.harness import Case, Race, close

SIZES = 20_000, 4_000_000
KINDS = KEYS | {
    "long text": lambda rng, n: pl.Series([f"customer-{k:x}@example.com" for k in range(n)]),
    "floats": lambda rng, n: pl.Series(rng.permutation(n) / 4),
}
# A kind of value, and what holds it.
LABELS = {
    "integers": ("numbers", pl.Series.to_numpy),
    "wide ids": ("ids", pl.Series.to_numpy),
    "NumPy text": ("text", lambda x: x.to_numpy().astype(str)),
    "Polars text": ("text", lambda x: x),
    "Polars long text": ("long text", lambda x: x),
    "Polars categories": ("categories", lambda x: x),
    "pandas text": ("text", pl.Series.to_pandas),
    "pandas categories": ("text", lambda x: x.cast(pl.Enum(x.unique())).to_pandas()),
}


def labels(kind, n_classes, n_rows):
    """Both columns as that kind, and then as a Polars frame."""
    rng, (values, container) = np.random.default_rng(), LABELS[kind]
    y, guesses = rng.integers(0, n_classes, (2, n_rows))
    both = KINDS[values](rng, n_classes).gather(
        np.append(y, np.where(rng.random(n_rows) < 0.7, y, guesses))
    )
    held = container(both)
    y, p = held[:n_rows], held[n_rows:]
    p = p.reset_index(drop=True) if isinstance(p, pd.Series) else p
    return y, p, pl.DataFrame({"y": both[:n_rows], "p": both[n_rows:]})


def accuracy(*shape, call=fm.accuracy_score):
    y, p, _ = labels(*shape)
    return Race(lambda: call(y, p), {"==": lambda: (y == p).mean()})


def evaluated_accuracy(*shape):
    return accuracy(*shape, call=lambda y, p: fm.evaluate(y, p, ["accuracy"])["accuracy"])


def macro_f1(*shape):
    y, p, frame = labels(*shape)

    def line():
        actual = frame.group_by(k=Y).agg(n=pl.len(), tp=(Y == P).sum())
        both = actual.join(frame.group_by(k=P).len(), "k", "full").fill_null(0)
        return (2 * both["tp"] / (both["n"] + both["len"])).mean()

    return Race(lambda: fm.f1_score(y, p, average="macro"), {"Polars": line})


def confusion(kind, n_classes, n_rows):
    y, p, frame = labels(kind, n_classes, n_rows)
    peers = {"Polars": lambda: frame.group_by("y", "p").len()["len"].to_numpy()}
    if kind == "integers":
        peers["NumPy"] = lambda: np.bincount(y * n_classes + p, minlength=n_classes**2)

    def agree(*tables):
        close(*(np.sort(x[x > 0]) for x in tables))

    return Race(lambda: fm.confusion_matrix(y, p), peers, agree)


def _auc(p):
    positives = Y.sum().cast(float)
    return ((p.rank() * Y).sum() - positives * (positives + 1) / 2) / (
        positives * (pl.len() - positives)
    )


GROUPED = LINES | {
    "accuracy": lambda p: ((p >= 0.5) == (Y > 0)).mean(),
    "log_loss": lambda p: -pl.when(Y > 0).then(p).otherwise(1 - p).log().mean(),
    "r2": lambda p: 1 - ((Y - p) ** 2).mean() / Y.var(0),
    "roc_auc": _auc,
}


def grouped(name, kind, n_groups, n_rows, n_models=1, is_sorted=False):
    """Each group has both classes."""
    rng = np.random.default_rng()
    place = np.arange(n_rows) if is_sorted else rng.permutation(n_rows)
    key = KINDS[kind](rng, n_groups).gather(place * n_groups // n_rows)
    models = {f"p{k}": rng.uniform(0.01, 0.99, n_rows) for k in range(n_models)}
    frame = pl.DataFrame({"y": place % 2, "key": key, **models})
    options = {"threshold": 0.5} if name == "accuracy" else {}
    return by_groups(frame, list(models), {name: GROUPED[name]}, **options)


def _own(y, p):
    return p[np.arange(len(y)), y]


OF_MATRICES = {
    "accuracy": lambda y, p: (p.argmax(1) == y).mean(),
    "log_loss": lambda y, p: -np.log(_own(y, p)).mean(dtype=float),
    "brier": lambda y, p: ((p * p).sum(1) - 2 * _own(y, p) + 1).mean(dtype=float),
    "top_k_accuracy(k=2)": lambda y, p: ((p > _own(y, p)[:, None]).sum(1) < 2).mean(),
}


def matrix(name, dtype, n_classes, n_values):
    rng = np.random.default_rng()
    y = rng.permutation(n_values // n_classes) % n_classes
    p = rng.uniform(0.1, 1, (len(y), n_classes))
    p = (p / p.sum(1, keepdims=True)).astype(dtype)
    peers = {"NumPy": partial(OF_MATRICES[name], y, p)}
    return Race(lambda: fm.evaluate(y, p, [name])[name], peers, partial(close, rtol=1e-3))


OF_OUTPUTS = {
    fm.mean_squared_error: lambda y, p: ((y - p) ** 2).mean(0),
    fm.r2_score: lambda y, p: 1 - ((y - p) ** 2).mean(0) / y.var(0),
}


def outputs(call, dtype, order, n_outputs, n_values):
    rng = np.random.default_rng()
    y, p = (rng.normal(size=(n_values // n_outputs, n_outputs)).astype(dtype, order) for _ in "yp")
    return Race(
        lambda: call(y, p, multioutput="raw_values"),
        {"NumPy": partial(OF_OUTPUTS[call], y, p)},
        partial(close, rtol=0.05),  # NumPy adds float32 in float32
    )


def _of_frame(ours, theirs, change=lambda frame: frame, agree=close):
    rng, n = np.random.default_rng(), 2_000_000
    numbers = {name: rng.random(n) for name in "ypw"}
    keys = {"few": rng.integers(0, 1000, n), "many": rng.integers(0, n // 10, n)}
    frame = change(pl.DataFrame(numbers | keys))
    return Race(partial(ours, frame), {"the line": partial(theirs, frame)}, agree)


def _mse(frame, **options):
    return fm.evaluate("y", "p", ["mse"], data=frame, **options).estimates("mse").value[0]


def _mse_by(*keys):
    return lambda frame: frame.group_by(keys).agg(LINES["mse"](P))["y"].to_numpy()


def _in_any_order(ours, theirs):
    close(np.sort(ours), np.sort(theirs))


def _streamed(frame):
    accumulator = fm.Accumulator(["mse"])
    for batch in frame.iter_slices(125_000):
        accumulator.update("y", "p", data=batch, by="many")
    return accumulator.result().estimates("mse").value[0]


def _streamed_in_polars(frame):
    totals = {"total": ((Y - P) ** 2).sum(), "n": pl.len()}
    parts = pl.concat(x.group_by("many").agg(**totals) for x in frame.iter_slices(125_000))
    return parts.group_by("many").agg(pl.sum("total") / pl.sum("n"))["total"].to_numpy()


def _with(**columns):
    return lambda frame: frame.with_columns(**columns)


def _label_matrices(frame):
    return [np.tile(frame[name].to_numpy(), 5).reshape(-1, 100) < 0.05 for name in "yp"]


def _as_objects(frame):
    keys = np.array([f"shop {k}" for k in frame["few"]], object)
    return pd.DataFrame({"y": frame["y"], "p": frame["p"], "key": pd.Series(keys, dtype=object)})


# Each has our call, the line, what makes the data from a plain frame, and perhaps `agree`.
OTHERS = {
    "MSE of decimals": (
        _mse,
        lambda x: x.select(((Y.cast(float) - P) ** 2).mean()).item(),
        _with(y=Y.cast(pl.Decimal(12, 4))),
    ),
    "MSE, dropping 1% of rows": (
        partial(_mse, drop_missing=True),
        lambda x: x.select(LINES["mse"](P)).item(),
        _with(p=pl.when(pl.col("w") > 0.01).then(P)),
    ),
    "F1 of Polars booleans": (
        lambda x: fm.f1_score(x["y"], x["p"]),
        lambda x: x.select(2 * (Y & P).sum() / (Y.sum() + P.sum())).item(),
        _with(y=Y > 0.5, p=P > 0.5),
    ),
    "A cost for each row": (
        lambda x: fm.evaluate("y", "p", [fm.Costs(fp=1, fn="w")], data=x, threshold=0.5)["cost"],
        lambda x: x.select(pl.when(P >= 0.5).then(1 - Y).otherwise(Y * pl.col("w")).sum()).item(),
        _with(y=Y.round().cast(int)),
    ),
    "Hamming loss of 100 labels": (
        lambda x: fm.hamming_loss(*x),
        lambda x: np.not_equal(*x).mean(),
        _label_matrices,
    ),
    "MSE by Python's strings": (
        partial(_mse, by="key"),
        lambda x: ((x.y - x.p) ** 2).groupby(x.key).mean().to_numpy(),
        _as_objects,
    ),
    "MSE by two keys, a row to a group": (
        partial(_mse, by=["few", "many"]),
        _mse_by("few", "many"),
        _with(),
        _in_any_order,
    ),
    "MSE by 200k numbers, in 16 batches": (_streamed, _streamed_in_polars, _with(), _in_any_order),
    "MSE by 200k texts, in 16 batches": (
        _streamed,
        _streamed_in_polars,
        _with(many=pl.col("many").cast(str)),
        _in_any_order,
    ),
}


def _case(name, setup, *arguments, **named):
    return Case(name, partial(setup, *arguments, **named), 0, 1)


def cases():
    of_labels = {
        "accuracy_score": accuracy,
        "evaluate, accuracy": evaluated_accuracy,
        "macro F1": macro_f1,
        "confusion matrix": confusion,
    }
    for (name, setup), kind, k, n in product(of_labels.items(), LABELS, (3, 100, 3000), SIZES):
        if setup is not confusion or k * k < 3 * n:  # Polars lists only the cells that have rows
            yield _case(f"{name}: {kind}, {k:,} classes, {n:,} rows", setup, kind, k, n)
    for n in SIZES:
        for n_groups in (3, 1000, n // 8):
            extent = f"{n_groups:,} groups, {n:,} rows"
            for kind in KINDS:
                yield _case(f"mse by {kind}: {extent}", grouped, "mse", kind, n_groups, n)
            for name in ("mse", "r2", "medae", "accuracy", "log_loss", "roc_auc"):
                setup = partial(grouped, name, "numbers", n_groups, n)
                yield _case(f"{name} by sorted numbers: {extent}", setup, is_sorted=True)
                if name != "mse":
                    yield _case(f"{name} by numbers: {extent}", setup)
        for name in ("mse", "accuracy", "roc_auc"):
            title = f"{name} of 200 models: 3 groups, {n // 40:,} rows"
            yield _case(title, grouped, name, "numbers", 3, n // 40, 200)
    for dtype, k in product(("float32", "float64"), (3, 30, 1000)):
        for name in OF_MATRICES:
            yield _case(f"{name}: 10M {dtype} scores, {k:,} classes", matrix, name, dtype, k, 10**7)
        for call, order in product(OF_OUTPUTS, "CF"):
            title = f"{call.__name__}: 4M {dtype} values in {order} order, {k:,} outputs"
            yield _case(title, outputs, call, dtype, order, k, 4 * 10**6)
    for name, parts in OTHERS.items():
        yield _case(f"{name}: 2M rows", _of_frame, *parts)


CASES = list(cases())
