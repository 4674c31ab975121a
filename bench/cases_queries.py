"""Ranked lists by query, and cross entropy from logits."""

from functools import partial

import numpy as np
import polars as pl

import fastmetrics as fm
from bench.harness import Case, Race

METRICS = ["ndcg@10", "map", "mrr", "precision@10", "recall@10"]


def lists(share, shuffled=False, n_queries=10_000):
    """About 100 rows for each query, of which `share` have a grade from 1 to 3."""
    rng = np.random.default_rng(0)
    query = np.arange(n_queries).repeat(rng.integers(50, 151, n_queries))
    relevant = (rng.random(len(query)) < share) | (np.diff(query, prepend=-1) > 0)
    grade = rng.integers(1, 4, len(query)) * relevant
    frame = pl.DataFrame({"q": query, "y": grade, "s": rng.normal(size=len(query)) + grade / 2})
    return frame.sample(fraction=1, shuffle=True, seed=0) if shuffled else frame


def with_polars(frame):
    y, rank, best = pl.col("y"), pl.col("rank"), pl.col("best")
    hits = (
        frame.lazy()
        .with_columns(rank=pl.col("s").rank("ordinal", descending=True).over("q"))
        .filter(y > 0)
        .with_columns(
            best=y.rank("ordinal", descending=True).over("q"), found=rank.rank("ordinal").over("q")
        )
    )

    def gain(at):
        return (y / (at + 1).log(2) * (at <= 10)).sum()

    each = hits.group_by("q").agg(
        ndcg=gain(rank) / gain(best),
        map=(pl.col("found") / rank).mean(),
        mrr=1 / rank.min(),
        precision=(rank <= 10).sum() / 10,
        recall=(rank <= 10).mean(),
    )
    return list(each.drop("q").mean().collect().row(0))


def ranked_lists(**shape):
    frame = lists(**shape)
    return Race(
        lambda: list(fm.evaluate("y", "s", METRICS, data=frame, query="q").values()),
        {"Polars": lambda: with_polars(frame)},
    )


def cross_entropy(dtype):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 1000, 50_000)
    logits = (3 * rng.standard_normal((50_000, 1000), np.float32)).astype(dtype)

    def in_blocks():
        total = 0.0
        for start in range(0, len(y), 250):
            block = logits[start : start + 250].astype(np.float32, copy=False)
            block = block - block.max(axis=1, keepdims=True)
            own = block[np.arange(250), y[start : start + 250]]
            total += (np.log(np.exp(block, out=block).sum(axis=1)) - own).sum(dtype=float)
        return total / len(y)

    return Race(
        lambda: fm.evaluate(y, logits, ["cross_entropy"])["cross_entropy"], {"NumPy": in_blocks}
    )


_LISTS = "Five metrics of 10k ranked lists, 1M rows"
CASES = [
    Case(_LISTS, partial(ranked_lists, share=0.1), 4, 10),
    Case(f"{_LISTS}: shuffled", partial(ranked_lists, share=0.1, shuffled=True), 4, 10),
    Case(f"{_LISTS}: most relevant", partial(ranked_lists, share=0.75), 4, 10),
    Case("Cross entropy, 50k x 1,000 float32 logits", partial(cross_entropy, np.float32), 2, 4),
    Case("Cross entropy, 50k x 1,000 float16 logits", partial(cross_entropy, np.float16), 2, 4),
]
