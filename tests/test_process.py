"""Living in other people's processes: threads, forks, signals, and missing or read-only things."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.threads import parallel_map

ROOT = Path(fm.__file__).parents[1]
AUC = "print(fm.roc_auc_score([0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4]))"
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX")


def run(code, cwd=ROOT, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    base = {k: v for k, v in os.environ.items() if not k.startswith("FASTMETRICS")}
    done = subprocess.run(
        command, cwd=cwd, env=base | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done


def test_import_loads_nothing_heavier_than_numpy():
    code = """
        import sys
        before = set(sys.modules)
        import fastmetrics
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in loaded - sys.stdlib_module_names if name[0] != "_"))
    """
    assert set(run(code).stdout.split()) - {"cython_runtime"} == {"fastmetrics", "numpy"}


def test_without_numba_it_warns_once_and_works():
    code = f"""
        import sys, warnings
        sys.modules["numba"] = None
        warnings.simplefilter("always")
        import fastmetrics as fm
        {AUC}
        fm.warmup()
        print(fm.bootstrap([1, 2, 3], [1, 2, 3], ["mse"])["mse"].high, fm.get_config()["backend"])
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


@pytest.fixture
def installed(tmp_path):
    shutil.copytree(
        ROOT / "fastmetrics", tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def test_it_works_with_nowhere_to_write(installed):
    # A file where a folder belongs refuses writes even from root.
    for folder in [path.parent for path in installed.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(installed / "fastmetrics" / "__pycache__" / "home")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    done = run(f"import fastmetrics as fm; {AUC}", installed, **places)
    assert (done.stdout, done.stderr) == ("0.75\n", "")


def test_the_cache_is_used_survives_damage_and_notices_edits(installed):
    code = "import fastmetrics as fm; print(fm.mean_absolute_error([0], [3]))"
    options = {"NUMBA_DEBUG_CACHE": "1", "NUMBA_CACHE_DIR": str(installed / "cache")}
    assert "data saved" in run(code, installed, **options).stdout
    assert "data saved" not in run(code, installed, **options).stdout
    for index in installed.rglob("*.nbi"):
        index.write_bytes(b"")
    assert run(code, installed, **options).stdout.endswith("3.0\n")
    source = installed / "fastmetrics" / "metrics" / "regression.py"
    source.write_text(source.read_text().replace("return abs(y - p)\n", "return 10 * abs(y - p)\n"))
    assert run(code, installed, **options).stdout.endswith("30.0\n")


def test_after_warmup_common_calls_compile_nothing():
    code = """
        import numpy as np, fastmetrics as fm
        fm.warmup()
        from fastmetrics.backends.compiled import jit
        jit._argument_type = None  # any further compilation, or load from the cache, now fails
        rng = np.random.default_rng(0)
        for n in (100, 50_000, 300_000):
            y, s, w = rng.integers(0, 2, n), rng.random(n), rng.random(n)
            fm.roc_auc_score(y, s), fm.f1_score(y, s > 0.5), fm.r2_score(w, s), fm.roc_curve(y, s)
            fm.evaluate(y, s, ["average_precision", "log_loss", "mcc"], sample_weight=w)
            fm.roc_auc_score(w < 0.02, s), fm.roc_auc_score(w < 0.02, s, sample_weight=w)
        fm.bootstrap(y[:500], s[:500], ["roc_auc", "f1"], n_resamples=50)
        print("ready")
    """
    assert run(code).stdout == "ready\n"
