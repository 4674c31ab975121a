"""Living in other people's processes: threads, forks, signals, and missing or read-only things."""

import ast
import importlib
import inspect
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.threads import parallel_map
from tests.processes import AUC, ROOT, posix, run


def test_import_loads_nothing_heavier_than_numpy():
    code = """
        import sys
        before = set(sys.modules)
        from fastmetrics import *
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in loaded - sys.stdlib_module_names if name[0] != "_"))
    """
    assert set(run(code).stdout.split()) - {"cython_runtime"} == {"fastmetrics", "numpy"}


def test_a_script_imports_only_what_it_calls():
    code = f"""
        import sys, fastmetrics as fm
        {AUC}
        print(*(name.split(".")[1] for name in sys.modules if name.startswith("fastmetrics.")))
    """
    assert not {"decisions", "validation", "linear", "files"} & {*run(code).stdout.split()}


@posix
def test_threads_can_be_the_first_to_use_any_names():
    code = """
        import os, sys, numpy, fastmetrics as fm
        from concurrent.futures import ThreadPoolExecutor

        def use(name):
            if name == "sklearn's way":
                from fastmetrics.metrics import f1_score
            else:
                getattr(fm, name)
            return fm.evaluate([0, 1], [0.1, 0.9], ["roc_auc"])["roc_auc"]

        sys.setswitchinterval(1e-5)
        names = ["sklearn's way", "Costs", "evaluate", "f1_score", "metric", "scorer", "compare"]
        for k in range(len(names)):
            if not os.fork():
                values = ThreadPoolExecutor(len(names)).map(use, names[k:] + names[:k])
                os._exit(set(values) != {1})
            assert os.wait()[1] == 0
    """
    run(code)


def test_type_checkers_see_the_names_that_load_on_first_use():
    tree = ast.parse(inspect.getsource(fm))
    seen = {
        name.asname: getattr(importlib.import_module(node.module), name.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for name in node.names
        if name.asname == name.name and name.name != "plot"
    }
    assert seen.keys() == {*fm.__all__, "metrics"} - {*fm.metrics.__all__, "plot"}
    assert all(getattr(fm, name) is value for name, value in seen.items())
    assert {*fm.__all__} <= {*dir(fm)} and not hasattr(fm, "roc_auc")


def test_pickles_have_public_names_however_their_classes_were_loaded():
    code = """
        import pickle
        from fastmetrics.validation.splitters import KFold
        print(b"validation" in pickle.dumps(KFold(3)))
    """
    assert run(code).stdout.strip() == "False"


def test_without_numba_it_warns_once_and_works():
    code = f"""
        import sys, warnings
        sys.modules["numba"] = None
        warnings.simplefilter("always")
        import fastmetrics as fm
        {AUC}
        fm.warmup()
        perfect = fm.bootstrap([1, 2, 3], [1, 2, 3], ["mse"], method="percentile")
        print(perfect["mse"].high, fm.get_config()["backend"])
        print(fm.evaluate([3], [1], [fm.row_metric(lambda y, p: y - p, "gap")])["gap"])
    """
    done = run(code)
    assert done.stdout.split() == ["0.75", "0.0", "numpy", "2.0"]
    assert done.stderr.count("Numba cannot be imported") == 1


def test_the_environment_sets_the_defaults():
    code = "import fastmetrics as fm; print(fm.get_config())"
    done = run(code, FASTMETRICS_BACKEND="NumPy", FASTMETRICS_THREADS="3")
    assert done.stdout.strip() == "{'backend': 'numpy', 'threads': 3}"
    assert "'threads': 1" in run(code, OMP_NUM_THREADS="1").stdout


def test_a_context_is_local_to_its_thread_and_is_undone():
    before, seen = fm.get_config(), []
    with pytest.raises(KeyError), fm.config_context(threads=5):
        fm.set_config(threads=7)
        thread = threading.Thread(target=lambda: seen.append(fm.get_config()))
        thread.start()
        thread.join()
        assert parallel_map(lambda _: fm.get_config()["threads"], range(20)) == [7] * 20
        raise KeyError
    assert seen == [before] == [fm.get_config()]


@pytest.mark.parametrize("setting", [{"backend": "cuda"}, {"threads": 0}, {"threads": 1.5}])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        fm.set_config(**setting)


def test_concurrent_callers_get_their_own_answers(backend):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 300_000), rng.random((8, 300_000))

    def score(row):
        with fm.config_context(backend=backend, threads=3):
            return dict(fm.evaluate(y, row, ["roc_auc", "log_loss", "f1"]))

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(score, scores)) == list(map(score, scores))


@posix
def test_a_forked_child_uses_threads_again():
    code = """
        import os, numpy as np, fastmetrics as fm
        y, s = np.arange(400_000) % 2, np.sin(np.arange(400_000))
        expected = fm.roc_auc_score(y, s)
        if (child := os.fork()) == 0:
            import threading
            os._exit(fm.roc_auc_score(y, s) != expected or threading.active_count() < 2)
        print(os.waitpid(child, 0)[1])
    """
    assert run(code, FASTMETRICS_THREADS="2").stdout.strip() == "0"


@posix
def test_ctrl_c_stops_a_long_run_and_leaves_the_package_working():
    code = f"""
        import numpy as np, fastmetrics as fm
        y, s = np.arange(400_000) % 2, np.sin(np.arange(400_000))
        fm.bootstrap(y, s, ["roc_auc"], n_resamples=40)
        try:
            threading = __import__("threading")
            threading.Timer(0.3, print, ["running"], {{"flush": True}}).start()
            fm.bootstrap(y, s, ["roc_auc"], n_resamples=10_000_000)
        except KeyboardInterrupt:
            {AUC}
    """
    command = [
        sys.executable,
        "-c",
        "import signal; signal.signal(2, signal.default_int_handler)\n" + textwrap.dedent(code),
    ]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert (
                process.communicate(timeout=60)[0] == "0.75\n"
            )  # the whole run would take an hour
        finally:
            process.kill()
