"""Rows of Dask columns stay paired, or the call says that it cannot pair them."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

N = 4000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    y = rng.random(N) < 0.4
    keys = {"k": rng.integers(0, 40, N), "id": rng.permutation(N)}
    return pd.DataFrame({"y": y, "s": 1.4 * y + rng.normal(size=N), "w": rng.random(N), **keys})


def auc(*columns, **options):
    return fm.evaluate(*columns, "roc_auc", **options)["roc_auc"]


SHUFFLES = {
    "set_index": lambda x: x.set_index("k"),
    "shuffle": lambda x: x.shuffle("k"),
    "sort_values": lambda x: x.sort_values("k"),
    "merge": lambda x: x.merge(x[["id", "k"]].repartition(npartitions=5), on="id", broadcast=False),
    "reset_index": lambda x: x.set_index("k").reset_index(),
}
WAYS = {
    "columns": lambda z: auc(z.y, z.s),
    "data": lambda z: auc("y", "s", data=z),
    "constant weights": lambda z: auc(z.y, z.s, sample_weight=np.ones(N)),
    "map_partitions": lambda z: auc(z.y, z.map_partitions(lambda x: 2 * x.s)),
    "function": lambda z: fm.roc_auc_score(z.y, z.s),
    "function of map_partitions": lambda z: fm.roc_auc_score(
        z.y, y_score=z.map_partitions(lambda x: x.s)
    ),
    "rows at hand": lambda z: fm.delong(z.y, z.s).value,
    "stream": lambda z: fm.Accumulator("roc_auc").update(z.y, z.s).result()["roc_auc"],
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_columns_of_a_shuffled_frame(frame, shuffle, way):
    z = SHUFFLES[shuffle](dd.from_pandas(frame, npartitions=6))
    assert WAYS[way](z) == pytest.approx(auc(frame.y, frame.s))


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_rows_in_an_unknown_order_are_refused(frame, shuffle):
    z = SHUFFLES[shuffle](dd.from_pandas(frame, npartitions=6))
    for y, s in ((z.y.values, z.s), (z.y.values, z.s.values), (z.y, z.compute().s.to_numpy())):
        for call in (auc, fm.roc_auc_score):
            with pytest.raises(ValueError, match="cannot tell which rows"):
                call(y, s)
    z = z.persist()
    assert auc(z.y.values, z.s) == pytest.approx(auc(frame.y, frame.s))


def test_an_index_that_never_repeats_fixes_the_order(frame):
    z, w = dd.from_pandas(frame, npartitions=6).set_index("id"), frame.sort_values("id").w
    expected = auc(frame.y, frame.s, sample_weight=frame.w)
    assert auc(z.y, z.s.values, sample_weight=w.to_numpy()) == pytest.approx(expected)


def test_the_usual_ways_to_predict(frame, tmp_path):
    for name, columns, n in (("all", list(frame), 12), ("y", ["y"], 7), ("s", ["s"], 7)):
        dd.from_pandas(frame[columns], npartitions=n).to_parquet(tmp_path / name)
    p, truths, scores = (dd.read_parquet(tmp_path / name) for name in ("all", "y", "s"))
    cut = np.array([0, 10, 20, 30, 40, 50, 60, N])
    uneven = dd.from_delayed([dask.delayed(frame.s[a:b]) for a, b in pairwise(cut)])
    for y, s in (
        (p.y, p.map_partitions(lambda x: x.s + 0 * x.w)),
        (p.y, p.map_partitions(lambda x: x.s.to_numpy())),
        (truths.y, scores.s),
        (p.y, scores.s),
        (truths.y, uneven),
        (truths.y, da.from_array(frame.s.to_numpy(), chunks=999)),
    ):
        assert auc(y, s) == pytest.approx(auc(frame.y, frame.s))


@pytest.mark.xdist_group("cluster")
def test_shuffles_between_workers_of_a_cluster(frame):
    from distributed import Client

    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
        for name in ("set_index", "merge"):
            z = SHUFFLES[name](dd.from_pandas(frame, npartitions=6))
            for way in ("constant weights", "map_partitions"):
                assert WAYS[way](z) == pytest.approx(auc(frame.y, frame.s))
            with pytest.raises(ValueError, match="cannot tell which rows"):
                auc(z.y.values, z.s)
