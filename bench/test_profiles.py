"""Measurements without a peer: interfaces, growth, threads, compile time and ways to sort."""

import os
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import pytest

import fastmetrics as fm
from bench import data
from bench.features import FEATURES, SIX, Inputs
from bench.harness import best_time, close
from bench.sort_designs import DESIGNS
from bench.tables import duration, markdown, times
from fastmetrics.backends import threads

pytestmark = pytest.mark.filterwarnings("ignore")


def test_interfaces(sections, tmp_path):
    runs = [(100, "numba"), (10**4, "numba"), (10**6, "numba"), (10**7, "numba"), (10**6, "numpy")]
    rows = [[name] for name in FEATURES]
    for n, backend in runs:
        inputs = Inputs(n, tmp_path)
        with fm.config_context(backend=backend):
            for row, feature in zip(rows, FEATURES.values(), strict=True):
                row.append(duration(best_time(feature(inputs))))
    sections["interfaces"] = markdown(
        ["Feature", "100", "10k", "1M", "10M", "1M, NumPy back end"], rows
    )


def large_calls(n):
    (y, p), w = data.scores(n), data.weights(n)
    guess = (p > 0.5).astype(int)
    return {
        "ROC AUC": partial(fm.roc_auc_score, y, p),
        "Weighted AUC": partial(fm.roc_auc_score, y, p, sample_weight=w),
        "Six metrics in one call": partial(fm.evaluate, y, p, SIX),
        "ROC curve": partial(fm.roc_curve, y, p),
        "R²": partial(fm.r2_score, w, p),
        "Median absolute error": partial(fm.median_absolute_error, w, p),
        "F1": partial(fm.f1_score, y, guess),
        "Log loss": partial(fm.log_loss, y, p),
    }


def peak_bytes(call):
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def serial_share(call, monkeypatch):
    """The share of a one-thread run that is spent outside the tasks that threads would divide."""
    inside, parallel_map = [], threads.parallel_map
    depth = 0

    def timed(*arguments):
        nonlocal depth
        start, depth = time.perf_counter(), depth + 1
        outputs = parallel_map(*arguments)
        depth -= 1
        inside.append(0 if depth else time.perf_counter() - start)
        return outputs

    with monkeypatch.context() as patch, fm.config_context(threads=1):
        for module in list(sys.modules.values()):
            if vars(module).get("parallel_map") is parallel_map:
                patch.setattr(module, "parallel_map", timed)
        start = time.perf_counter()
        call()
        return 1 - sum(inside) / (time.perf_counter() - start)


def test_growth_and_threads(sections, monkeypatch):
    rows = {}
    for n in (10**7, 10**8):
        for name, call in large_calls(n).items():
            seconds = best_time(call, 1.0)
            row = rows.setdefault(name, [name])
            row += [duration(seconds), f"{peak_bytes(call) / n:.2f}"]
            if n == 10**7:
                alone = best_time(fm.config_context(threads=1)(call), 1.0)
                row += [times(alone / seconds), f"{serial_share(call, monkeypatch):.1%}"]
    header = [
        "Work",
        "10M rows",
        "Bytes a row",
        "Gain from threads",
        "Serial share",
        "100M rows",
        "Bytes a row",
    ]
    sections["growth"] = markdown(header, rows.values())


COLD_CALLS = {
    "`mean_squared_error`": "fm.mean_squared_error(w, p)",
    "`r2_score`": "fm.r2_score(w, p)",
    "`median_absolute_error`": "fm.median_absolute_error(w, p)",
    "`d2_tweedie_score`": "fm.d2_tweedie_score(w, p, power=1.5)",
    "`d2_pinball_score`, weighted": "fm.d2_pinball_score(w, p, sample_weight=w)",
    "`f1_score`": "fm.f1_score(y, p > 0.5)",
    "`log_loss`": "fm.log_loss(y, p)",
    "`roc_auc_score`": "fm.roc_auc_score(y, p)",
    "`roc_auc_score`, weighted": "fm.roc_auc_score(y, p, sample_weight=w)",
    "`roc_auc_score`, rare positives": "fm.roc_auc_score(w < p / 50, p)",
    "`roc_curve`": "fm.roc_curve(y, p)",
    "`ndcg_score`": "fm.ndcg_score(w.reshape(-1, 5), p.reshape(-1, 5))",
    "`evaluate`, AUC by group": "fm.evaluate(y, p, ['roc_auc'], by=np.arange(len(y)) % 9)",
    "`bootstrap`, AUC": "fm.bootstrap(y, p, ['roc_auc'], n_resamples=40)",
    "`delong`": "fm.delong(y, p)",
    "`best_threshold`": "fm.best_threshold(y, p)",
    "`elastic_net_cv`": "fm.elastic_net_cv(p[:5000].reshape(-1, 5), w[:1000], cv=5)",
    "`warmup`": "fm.warmup()",
}


def test_compile_time(sections, tmp_path):
    def first_call(code, cache):
        program = (
            "import time, numpy as np, fastmetrics as fm\n"
            f"{code.partition('(')[0]}\n"  # which loads the name
            "p, w = np.random.default_rng(0).random((2, 300_000)); y = (w < p).astype(int)\n"
            f"start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / str(cache))}
        return duration(
            float(subprocess.check_output([sys.executable, "-c", program], env=environment))
        )

    rows = [
        [name, first_call(code, k), first_call(code, k)]
        for k, (name, code) in enumerate(COLD_CALLS.items())
    ]
    sections["compile"] = markdown(["First call", "Empty cache", "Warm cache"], rows)


def test_sort_designs(sections):
    y, p = data.scores(10**7)
    for design in DESIGNS.values():
        close(design(y, p), fm.roc_auc_score(y, p), 1e-12)
    rows = [
        [name, duration(best_time(partial(design, y, p), 1.0))] for name, design in DESIGNS.items()
    ]
    sections["designs"] = markdown(["Design", "AUC of 10M rows"], rows)
