import os
import threading
import warnings

import joblib
import numpy as np
import pytest
import threadpoolctl
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

import fastmetrics as fm
from fastmetrics.validation import workers

X, Y = make_regression(120, 6, noise=30, random_state=0)
CV = fm.MonteCarlo(8, rng=0)


def scores_with(**options):
    models = {"a": Ridge(solver="svd"), "b": Ridge(50, solver="svd")}
    result = fm.cross_validate(
        models, X, Y, "mse", cv=fm.MonteCarlo(13, rng=0), screen=4, **options
    )
    return [estimate.samples for estimate in result["mse"].values()]


def reporter(report):
    """A model whose mean absolute error against zero is `report()`, called where it is fitted."""

    class Reporter:
        def fit(self, X, y):
            self.value = report()

        def predict(self, X):
            return np.full(len(X), float(self.value))

    return Reporter()


def reports(report, **options):
    result = fm.cross_validate(reporter(report), X, 0 * Y, "mae", cv=CV, **options)
    return set(result["mae"].samples)


def test_any_number_of_workers_gives_the_same_scores():
    expected = scores_with(n_jobs=1)
    np.testing.assert_array_equal(scores_with(n_jobs=2), expected)
    with joblib.parallel_config("threading", n_jobs=3):
        np.testing.assert_array_equal(scores_with(), expected)
    assert os.getpid() not in reports(os.getpid, n_jobs=2)


def test_workers_share_the_cores():
    def blas():
        return max(x["num_threads"] for x in threadpoolctl.threadpool_info())

    before = blas()
    with joblib.parallel_config("threading"), fm.config_context(threads=2):
        assert reports(blas, n_jobs=2) == {1}
    assert blas() == before


def test_only_long_runs_move_to_workers(monkeypatch):
    lock = threading.Lock()
    with fm.config_context(threads=2):
        assert reports(os.getpid) == {os.getpid()}
        monkeypatch.setattr(workers, "_WORTH_NEW_WORKERS_SECONDS", 1e-12)
        monkeypatch.setattr(workers, "_WORTH_IDLE_WORKERS_SECONDS", 1e-12)
        assert len(reports(os.getpid)) > 1
        assert reports(lambda: lock and os.getpid()) == {os.getpid()}  # it cannot be pickled


def test_idle_workers_are_noticed_and_told_their_share_of_the_cores():
    with fm.config_context(threads=2):
        assert reports(joblib.cpu_count, n_jobs=2) == {1}
        assert workers._workers_are_waiting()
        get_reusable_executor(2).shutdown()
        assert not workers._workers_are_waiting()


def test_short_runs_add_up_to_a_reason_for_workers(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_IDLE_WORKERS_SECONDS", 1e-12)
    monkeypatch.setattr(workers, "_workers_are_waiting", lambda: False)
    moves, send = [], workers.Workers._through_joblib
    monkeypatch.setattr(workers.Workers, "_through_joblib", lambda *x: moves.append(1) or send(*x))
    with fm.config_context(threads=2):
        for seconds_so_far in (0.0, 99.0):
            monkeypatch.setattr(workers.Workers, "_seconds_without_workers", seconds_so_far)
            fm.cross_validate(Ridge(solver="svd"), X, Y, "mse", cv=CV)
            assert len(moves) == bool(seconds_so_far)


def test_warnings_and_errors_come_back_from_workers():
    with pytest.warns(ConvergenceWarning):
        fm.cross_validate(LogisticRegression(max_iter=1), X, Y > 0, "accuracy", n_jobs=2)
    with pytest.raises(ValueError, match="split 9 overlap"):
        fm.cross_validate(Ridge(), X, Y, "mse", cv=[*CV.split(X), ([0], [1]), ([0], [0])], n_jobs=2)
    with pytest.raises(ValueError, match=r"model 'bad' failed to fit on split \d"):
        fm.cross_validate({"bad": Ridge(-1)}, X, Y, "mse", n_jobs=2)


def test_a_dask_cluster_takes_the_splits():
    distributed = pytest.importorskip("distributed")
    expected = scores_with(n_jobs=1)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        warnings.catch_warnings(action="ignore"),
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        np.testing.assert_array_equal(scores_with(), expected)
        assert reports(os.getpid) <= set(client.run(os.getpid).values())
