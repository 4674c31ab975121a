import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import fastmetrics as fm
from fastmetrics.engine import dask as on_dask
from fastmetrics.engine import plan as plans
from fastmetrics.engine.plan import plan_for
from fastmetrics.inputs.record import Inputs
from tests import naive
from tests.families import FAMILIES, assert_same, draw

METRICS = ["roc_auc", "average_precision", "ks", "medae", "log_loss", "f1", "r2"]


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-10)


@pytest.fixture(scope="module")
def frame():
    y, p, w = draw("scores", 30_000, True)
    rng = np.random.default_rng(0)
    columns = {
        "y": y,
        "old": p,
        "new": rng.permutation(p),
        "w": w,
        "shop": rng.integers(0, 4, len(y)),
    }
    return pd.DataFrame(columns | {"region": rng.choice(["north", "south"], len(y))})


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_metric_equals_the_in_memory_answer(backend, family, grouped):
    data, names = draw(family, 400, True), list(naive.FAMILIES[family])
    data = data.take(
        np.argsort(data.y.reshape(400, -1)[:, 0], kind="stable")
    )  # partitions lack classes
    by = np.arange(400) % 7 * (np.arange(400) > 150) if grouped else None
    y, p, w = (da.from_array(x, chunks=((1, 0, 150, 249), *x.shape[1:])) for x in data)
    assert_same_table(fm.evaluate(y, p, names, sample_weight=w, by=by), data.evaluate(names, by=by))


@pytest.mark.parametrize("n_partitions", [1, 3, 37])
def test_series_with_several_models_and_keys(frame, n_partitions):
    def run(x):
        x = x[x.shop > 0]
        models = {"old": x.old, "new": x.new}
        return fm.evaluate(x.y, models, METRICS, sample_weight=x.w, by=[x.region, x.shop])

    assert_same_table(run(dd.from_pandas(frame, npartitions=n_partitions)), run(frame))


def test_collections_cut_differently_are_matched_by_position(frame):
    y = dd.from_pandas(frame.y, npartitions=7)
    scores = da.from_array(frame.old.to_numpy(), chunks=11_000)
    found = fm.evaluate(y, scores[scores >= 0], METRICS, sample_weight=frame.w)
    assert_same(found, fm.evaluate(frame.y, frame.old, METRICS, sample_weight=frame.w))
    with pytest.raises(ValueError, match="differ in length: 30,000 and 29,999 rows"):
        fm.evaluate(y, scores[1:], METRICS)


def test_text_classes_that_a_partition_lacks():
    y, p, _ = draw("class_scores", 90, False)
    order = np.argsort(y)
    y, p = np.array(["a", "b", "c"])[y[order]], p[order]
    found = fm.evaluate(
        da.from_array(y, 30), da.from_array(p, (30, 2)), ["log_loss", "roc_auc_ovo"]
    )
    assert_same(found, fm.evaluate(y, p, ["log_loss", "roc_auc_ovo"]))


def test_an_error_names_the_partition(frame):
    scores = frame.old.to_numpy().copy()
    scores[20_005] = np.nan
    with pytest.raises(ValueError, match="in row 5 of partition 2: y_pred is NaN"):
        fm.evaluate(frame.y, da.from_array(scores, 10_000), METRICS)


@pytest.mark.parametrize("order", ["shuffled", "sorted", "half tied"])
def test_no_task_holds_more_than_its_share_of_scores(order, monkeypatch):
    scores = np.random.default_rng(0).random(200_000)
    scores = {"shuffled": scores, "sorted": np.sort(scores), "half tied": scores.clip(0.5)}[order]
    held, sweep_with = [], plans.sweep_with

    def counting(pieces, *rest):
        held.append(sum(len(piece.score) for piece in pieces))
        return sweep_with(pieces, *rest)

    monkeypatch.setattr(plans, "sweep_with", counting)
    y = np.arange(200_000) % 3 == 0
    found = fm.evaluate(da.from_array(y, 10_000), da.from_array(scores, 10_000), ["roc_auc"])
    assert found["roc_auc"] == pytest.approx(fm.roc_auc_score(y, scores), rel=1e-14)
    assert len(held) == 20
    assert max(held) < 11_000


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, silence_logs=50, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.mark.xdist_group("cluster")
def test_on_a_cluster_with_a_metric_of_ones_own(client, frame):
    metrics = [*METRICS, fm.row_metric(lambda y, p: np.maximum(y - p, 0), name="short")]
    spread = dd.from_pandas(frame, npartitions=6)
    with client.as_current(), dask.config.set(scheduler="distributed"):
        found = fm.evaluate(spread.y, spread.old, metrics, sample_weight=spread.w, by=spread.region)
    assert_same_table(
        found, fm.evaluate(frame.y, frame.old, metrics, sample_weight=frame.w, by=frame.region)
    )


@pytest.mark.xdist_group("cluster")
def test_a_worker_killed_in_mid_exchange_changes_nothing(client, frame, tmp_path):
    marker = str(tmp_path / "killed")
    spread = dd.from_pandas(frame, npartitions=8)

    def arm(dask_worker):
        from distributed import WorkerPlugin

        class Killer(WorkerPlugin):
            def transition(self, key, start, finish, **_):
                if "fastmetrics-join" in str(key) and finish == "memory":
                    os.mkdir(marker)
                    os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["killer"] = Killer()

    with client.as_current(), dask.config.set(scheduler="distributed"):
        calm = fm.evaluate(spread.y, spread.old, METRICS, sample_weight=spread.w)
        client.run(arm, workers=[next(iter(client.nthreads()))])
        troubled = fm.evaluate(spread.y, spread.old, METRICS, sample_weight=spread.w)
    assert os.path.isdir(marker)
    assert dict(troubled) == dict(calm)
    assert_same(troubled, fm.evaluate(frame.y, frame.old, METRICS, sample_weight=frame.w))


def test_a_thousand_partitions_make_a_graph_of_modest_size():
    columns = [da.zeros(1000, chunks=1)] * 2
    graph = on_dask.Graph()
    partitions = on_dask.partitioned(graph, Inputs.of(*columns))
    on_dask._tasks_of_model(graph, plan_for("roc_auc"), None, partitions)
    assert len(graph.tasks) < 60_000
