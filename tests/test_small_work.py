"""Small work never waits for the compiler, and has the same bits as when kernels serve it."""

import numpy as np
import pytest

from fastmetrics.backends import switching
from tests.processes import run

IMPATIENT = """
from fastmetrics.backends import switching
switching._BEFORE_COMPILING = switching._BEFORE_JOB = -1
"""
CALLS = """
import hashlib, os, pathlib, pickle, sys, warnings
import numpy as np, fastmetrics as fm
from sklearn.linear_model import Ridge
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
X = rng.normal(size=(442, 10))
t = X[:, 0] + X[:, 1] + rng.normal(size=len(X))
a, b = rng.random((2, 20_000))
y, by = rng.random(len(a)) < a, np.arange(len(a)) % 4
drawn, many_splits = {"n_resamples": 320, "rng": 0}, fm.MonteCarlo(48, test_size=0.5, rng=0)
found = [
    fm.elastic_net_cv(X, t).scores,
    fm.elastic_net_cv(X, t > 0, family="binomial", cv=3, alphas=20).scores,
    fm.cross_validate(Ridge(), X, t, ["mse"], cv=fm.MonteCarlo(20, rng=0))["mse"].samples,
    fm.cross_validate(Ridge(), b[:, None], a, ["r2"], cv=many_splits)["r2"].samples,
    fm.bootstrap(y, a, ["roc_auc"], **drawn)["roc_auc"].samples,
    fm.compare(a, b, b * b, ["mse"], **drawn)["mse"].samples,
    fm.roc_band(y, a, **drawn)["low"],
    fm.pr_band(y[:500], a[:500], rng=0)["low"],
    fm.best_threshold(y, a, **drawn).samples,
    fm.delong(y, a).low,
    fm.leaderboard(y, {"a": a, "b": b, "c": a + b}, "roc_auc")["pvalue"],
    fm.gaps(y, a, ["recall", "roc_auc"], by=by)["roc_auc"].high,
    fm.segments(y, a, "brier", by=by)["pvalue"],
    fm.slices(by, a, "mse", features={"by": by, "b": b})["pvalue"],
]
print(*(hashlib.sha256(np.asarray(x).tobytes()).hexdigest()[:8] for x in found))
print(len(list(pathlib.Path(os.environ.get("NUMBA_CACHE_DIR", "none")).rglob("*.nbc"))))
print("numba" in sys.modules)
"""


def test_with_an_empty_cache_nothing_is_compiled_and_the_bits_are_the_kernels(tmp_path):
    bits, n_compiled, imported = run(CALLS, NUMBA_CACHE_DIR=str(tmp_path)).stdout.splitlines()
    assert (n_compiled, imported) == ("0", "False")
    assert run(IMPATIENT + CALLS).stdout.splitlines()[::2] == [bits, "True"]


class Twins:
    """One primitive, which takes 1/32 of a second in NumPy by a clock of its own."""

    def __init__(self, monkeypatch):
        self.n_in_numpy, self.is_compiled = 0, False
        monkeypatch.setattr(switching, "thread_time", lambda: self.n_in_numpy / 32)
        vectorised = type("Vectorised", (), {"work": self._in_numpy})
        compiled = type("Compiled", (), {"work": self._in_kernel})
        self.work = switching.SwitchingTogether(vectorised, lambda: compiled, ["work"]).work

    def _in_numpy(self, _):
        self.n_in_numpy += 1

    def _in_kernel(self, _):
        if not (self.is_compiled or switching.may_compile.get()):
            raise switching.NotCompiledError
        self.is_compiled = True

    def run_job(self, n_steps):
        with switching.job(n_steps):
            for _ in range(n_steps):
                self.work(np.zeros(1))
                switching.count_steps(1)


@pytest.mark.parametrize(
    ("jobs", "n_in_numpy", "is_compiled"),
    [([60], 60, False), ([1000], 4, True), ([10] * 20, 40, True)],
    ids=["a short job finishes", "a long job compiles early", "a loop of jobs compiles"],
)
def test_when_a_job_compiles(monkeypatch, jobs, n_in_numpy, is_compiled):
    twins = Twins(monkeypatch)
    for n_steps in jobs:
        twins.run_job(n_steps)
    assert (twins.n_in_numpy, twins.is_compiled) == (n_in_numpy, is_compiled)
