"""A container's limits, and inputs that another thread changes."""

import inspect

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import config, container
from fastmetrics.backends import compiled
from fastmetrics.backends.compiled import jit
from fastmetrics.backends.datatypes import Scored
from fastmetrics.definitions.ranking import AREA
from fastmetrics.inputs import memory
from tests.processes import run


def contain(monkeypatch, root, membership, files):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **texts}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.setattr(container, "_ROOT", root)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000\n", "pod/job/cpu.max": "max 100000\n"}, 1),
        ("2:cpu,cpuacct:/1f", {"cpu/cpu.cfs_quota_us": "20", "cpu/cpu.cfs_period_us": "10"}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ("", {}, 64),
    ],
)
def test_threads_keep_to_a_containers_cores(monkeypatch, tmp_path, membership, files, cores):
    contain(monkeypatch, tmp_path, membership, files)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(config, "core_limits", container.core_limits.__wrapped__)
    monkeypatch.setattr(config, "_process_wide", config.Settings("auto", None))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert fm.get_config()["threads"] == cores
    with fm.config_context(threads=8):
        assert fm.get_config()["threads"] == 8


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "300000000\n"}),
        ("0::/pod/job", {"pod/memory.max": "300000000\n", "pod/job/memory.max": "max\n"}),
        ("4:memory:/docker/1f\n1:cpu:/", {"memory/memory.limit_in_bytes": "300000000\n"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "300000000\n"}),
    ],
)
def test_tables_keep_to_a_containers_memory(monkeypatch, tmp_path, membership, files):
    contain(monkeypatch, tmp_path, membership, files)
    monkeypatch.setattr(memory, "usable_memory", memory.usable_memory.__wrapped__)
    with pytest.raises(ValueError, match=r"third of the 0\.3 GB"):
        fm.confusion_matrix(np.arange(4000), np.arange(4000))


@pytest.mark.timeout(120, method="thread")
@pytest.mark.parametrize("n", [1000, 150_000])
def test_scores_that_became_nan_after_their_check_end_the_call(n):
    rng = np.random.default_rng(0)
    rows = Scored(rng.random(n), rng.random(n) < 0.5, rng.random(n))
    rows.score[::7] = np.nan
    with pytest.raises(ValueError, match="changed while they were read"):
        compiled.sweep([rows], 1, [AREA])
    given = rows, np.arange(n), np.array([n])
    assert len(compiled.rivals_above(*given)) == len(compiled.precision_slopes(*given)) == n


def test_codes_that_left_their_range_write_nowhere_else():
    codes, ones = np.array([0, 2**40, -(2**40), 1]), np.ones(4)
    assert compiled.scatter_add(codes, ones, 2).tolist() == [1, 1]
    assert compiled.scatter_max(codes, ones, 2).tolist() == [1, 1]
    counts = np.ones((4, 32), np.uint8)
    assert compiled.lane_cells(counts, codes, ones, codes, 2).sum() == counts.size


def test_inputs_that_another_thread_refills_give_a_value_or_an_error():
    code = """
        import contextlib, sys, threading, warnings, numpy as np, fastmetrics as fm
        warnings.simplefilter("ignore")
        sys.setswitchinterval(1e-4)
        rng = np.random.default_rng(0)
        for n in (30_000, 150_000):
            y, k, s, w = rng.integers(0, 2, n), rng.integers(0, 5, n), *rng.random((2, n))
            fills = [(s, x) for x in (-s, s + 0, s * np.nan, s - 0.5, s * np.inf, s + 0)]
            fills += [(k, x) for x in (k * 10**6, k + 0, k * -(10**6), k + 0)]
            calls = [
                lambda: fm.roc_auc_score(y, s),
                lambda: fm.roc_auc_score(y, s, sample_weight=w),
                lambda: fm.f1_score(k, k, average="macro"),
                lambda: fm.evaluate(y, s, ["roc_auc", "mse", "r2", "medae", "f1"], by=k),
                lambda: fm.delong(y, s),
            ]
            before, done = [call() for call in calls][:2], threading.Event()
            def refill():
                while not done.is_set():
                    for column, values in fills:
                        column[:] = values
            writer = threading.Thread(target=refill)
            writer.start()
            for call in calls * 25:
                with contextlib.suppress(Exception):
                    call()
            done.set(), writer.join()
            print([call() for call in calls[:2]] == before)
    """
    assert run(code, FASTMETRICS_BACKEND="numba").stdout.split() == ["True", "True"]


def test_a_kernel_gains_types_while_other_threads_look_through_them():
    """A call that finds no match goes through those there are, which must not change under it."""

    def first(values):
        return values[0]

    first.__annotations__ = {"values": "Array"}
    call = jit.kernel(first)
    call(np.ones(1))
    dispatcher = inspect.getclosurevars(call).nonlocals["dispatcher"]
    looking = iter(dispatcher.overloads)
    assert call(np.ones(1, np.int32)) == 1
    assert len(list(looking)) == 1
