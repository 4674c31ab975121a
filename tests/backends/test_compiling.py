"""When kernels are compiled, and how their cache lives through damage, edits and containers."""

import shutil

import pytest

from tests.processes import AUC, ROOT, run

MAE = "import fastmetrics as fm; print(fm.mean_absolute_error([0], [3]))"
# Any compilation fails after this, while loading from the cache still works.
NO_COMPILER = "import numba.core.compiler; numba.core.compiler.compile_extra = None\n"
KERNELS = {"FASTMETRICS_BACKEND": "numba"}
EIGHT_METRICS = """
import sys, numpy as np, fastmetrics as fm
rng = np.random.default_rng(0)
s, w = rng.random((2, 20_000))
y = rng.random(len(s)) < s
names = ["roc_auc", "average_precision", "pr_auc", "log_loss", "brier", "f1", "mse", "r2"]
print(dict(fm.evaluate(y, s, names, sample_weight=w)), fm.mean_tweedie_deviance(w, s, power=1.5))
print("numba" in sys.modules, "joblib" in sys.modules)
"""


@pytest.fixture
def installed(tmp_path):
    shutil.copytree(
        ROOT / "fastmetrics", tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}


def test_small_work_imports_no_compiler_and_has_the_bits_of_the_kernels():
    values, imported = run(EIGHT_METRICS).stdout.splitlines()
    assert imported == "False False"
    assert run(EIGHT_METRICS, **KERNELS).stdout.splitlines()[0] == values


def test_large_work_and_loops_are_compiled_and_other_small_work_is_not(tmp_path):
    code = """
        import os, pathlib, numpy as np, fastmetrics as fm
        def n_compiled():
            return len(list(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")))
        y, p = np.random.default_rng(0).random((2, 200_000))
        fm.mean_absolute_error(y, p)
        after_large = n_compiled()
        values = {fm.mean_squared_error(y[:5000], p[:5000])}
        print(after_large, n_compiled())
        while n_compiled() == after_large:
            values |= {fm.mean_squared_error(y[:5000], p[:5000]) for _ in range(100)}
        from fastmetrics.backends.vectorised import sums
        sums._blocks = None  # NumPy can no longer serve
        print(len(values | {fm.mean_squared_error(y[:5000], p[:5000])}))
    """
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split() == ["1", "1", "1"]


def test_with_the_compiler_switched_off_numpy_serves():
    code = f"""
        import numpy as np, fastmetrics as fm
        print(fm.get_config()["backend"])
        {AUC}
        fm.warmup()
        y = np.arange(200_000) % 2
        print(fm.roc_auc_score(y, y / 2))
        with fm.config_context(backend="numba"):
            print(fm.elastic_net_cv(np.c_[y[:40], y[1:41]], y[:40], cv=2).alpha > 0)
    """
    done = run(code, NUMBA_DISABLE_JIT="1")
    assert (done.stdout.split(), done.stderr) == (["numpy", "0.75", "1.0", "True"], "")


@pytest.mark.parametrize(
    "part",
    [
        "compiler.CompileResult._reduce",
        "compiler.CompileResult._rebuild",
        "codegen.CPUCodegen.magic_tuple",
    ],
)
def test_a_change_to_numbas_internals_costs_only_the_cache(part):
    code = f"import numba; numba.core.{part} = None\n{MAE}"
    assert run(code, **KERNELS).stdout == "3.0\n"


def test_a_numba_that_the_kernels_cannot_use_gives_way_to_numpy():
    done = run(f"import numba.extending; del numba.extending.intrinsic\n{MAE}", **KERNELS)
    assert done.stdout == "3.0\n"
    assert "using the slower NumPy back end" in done.stderr


def test_a_damaged_entry_is_compiled_again(tmp_path):
    options = KERNELS | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run(MAE, **options)
    (entry,) = entries(tmp_path)
    whole = entry.read_bytes()
    code = whole.find(b"\x7fELF") + 64  # the first instructions, where that is the format
    for damaged in (
        whole[:code] + bytes(512) + whole[code + 512 :],
        whole[:code] + bytes([whole[code] ^ 8]) + whole[code + 1 :],
        whole[:100],
    ):
        entry.write_bytes(damaged)
        assert run(MAE, **options).stdout == "3.0\n"
        assert entry.read_bytes() != damaged
    assert run(NO_COMPILER + MAE, **options).stdout == "3.0\n"


def test_an_edit_recompiles_just_the_kernels_that_it_touches(installed):
    def edit(file, old, new):
        source = installed / "fastmetrics" / file
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))

    options = KERNELS | {"NUMBA_CACHE_DIR": str(installed / "cache")}
    run(MAE, installed, **options)
    edit("backends/compiled/sums.py", "rises | (width > 0)", "(width > 0) | rises")
    assert run(NO_COMPILER + MAE, installed, **options).stdout == "3.0\n"
    edit("definitions/regression.py", "return abs(y - p)\n", "return 10 * abs(y - p)\n")
    assert run(MAE, installed, **options).stdout == "30.0\n"
    edit("backends/compiled/strips.py", "partial[place] += value", "partial[place] -= value")
    assert run(MAE, installed, **options).stdout == "-30.0\n"
    edit("backends/compiled/intrinsics.py", "select(*args)", "select(args[0], args[2], args[1])")
    assert run(MAE, installed, **options).stdout == "0.0\n"


def test_it_works_with_nowhere_to_write(installed):
    # A file where a folder belongs refuses writes even from root.
    for folder in [path.parent for path in installed.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(installed / "fastmetrics" / "__pycache__" / "home")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    done = run(MAE, installed, **places, **KERNELS)
    assert (done.stdout, done.stderr) == ("3.0\n", "")


def test_a_read_only_image_reads_its_cache_wherever_it_was_built(installed):
    options = KERNELS | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
    run(MAE, installed, **options)
    assert entries(installed)
    moved = installed / "moved"
    shutil.copytree(installed / "fastmetrics", moved / "fastmetrics")
    # Permissions do not bind root, so writes are refused as a read-only mount would refuse them.
    read_only = """
import os, sys
def refuse(event, args):
    if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""
    assert run(read_only + NO_COMPILER + MAE, moved, **options).stdout == "3.0\n"


def test_after_warmup_common_calls_run_on_kernels_that_are_ready():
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
            fm.evaluate(y, s, ["brier"], by=rng.integers(0, 50, n), sample_weight=w, ci=True)
            for cluster in (None, rng.integers(0, 50, n)):
                fm.evaluate(y, s, ["roc_auc", "log_loss"], cluster=cluster, ci=True)
        fm.bootstrap(y[:500], s[:500], ["roc_auc", "f1"], n_resamples=50)
        print(fm.backends.backend()._seconds_in_numpy)
    """
    assert run(code).stdout == "0.0\n"
