"""Freshly drawn data of every shape that the speed claims cover."""

import numpy as np

SHAPES = [
    "float32",
    "bool labels",
    "float labels",
    "piled at 0 and 1",
    "logits",
    "heavy tails",
    "100 distinct",
    "sorted",
    "label-ordered",
]


def _arranged(y, p, shape):
    if shape in ("sorted", "label-ordered"):
        order = np.argsort(p if shape == "sorted" else y, kind="stable")
        return y[order], p[order]
    return y, p.astype(np.float32) if shape == "float32" else p


def scores(n, shape="plain", share=0.5):
    """Labels (int64 unless the shape says otherwise) and a fair model's scores."""
    rng = np.random.default_rng()
    y = (rng.random(n) < share).astype({"bool labels": bool, "float labels": float}.get(shape, int))
    margin = rng.normal(size=n) + y - 0.5
    if shape == "logits":
        return y, 3 * margin
    if shape == "heavy tails":
        return y, margin + rng.standard_cauchy(n) ** 3
    p = 1 / (1 + np.exp(-margin * (40 if shape == "piled at 0 and 1" else 1)))
    return _arranged(y, np.floor(p * 100) / 100 + 0.005 if shape == "100 distinct" else p, shape)


def labels(n, shape="plain"):
    y, p = scores(n, shape)
    return y, (p >= 0.5).astype(y.dtype)


def values(n, shape="plain"):
    rng = np.random.default_rng()
    y = rng.normal(size=n)
    p = y + (rng.standard_cauchy(n) if shape == "heavy tails" else rng.normal(size=n))
    if shape == "100 distinct":
        y, p = (np.round(x * 12) for x in (y, p))
    y, p = _arranged(y, p, shape)
    return y.astype(p.dtype), p


def weights(n):
    return np.random.default_rng().random(n) + 0.1
