"""The processes that share the compiling may fail, but never hang or start the program again."""

import pytest

from tests.processes import ROOT, posix, run

START = """
import os, signal, sys, time
from functools import partial
from fastmetrics import set_config
from fastmetrics.api.warmup import _fill_cache
set_config(threads=2)
"""


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(START + "print('script')\n_fill_cache([partial(os.mkdir, 'made')])")
    code = "import runpy; runpy.run_path('script.py', run_name='__main__')"
    done = run(code, tmp_path, PYTHONPATH=str(ROOT))
    assert (done.stdout, (tmp_path / "made").exists()) == ("script\n", True)


@pytest.mark.parametrize("task", ["partial(os._exit, 1)", "partial(int, 'x')"])
def test_a_worker_that_fails_leaves_the_work_to_the_caller(task):
    assert run(START + f"_fill_cache([{task}] * 3); print('on')").stdout == "on\n"


@posix
@pytest.mark.parametrize(("name", "is_frozen"), [("python-app", True), ("server", False)])
def test_a_frozen_or_embedding_program_is_not_started_again(tmp_path, name, is_frozen):
    program = tmp_path / name
    program.write_text('#!/bin/sh\ntouch "$0.started"\n')
    program.chmod(0o755)
    host = f"sys.executable, sys.frozen = {str(program)!r}, {is_frozen}\n"
    run(START + host + "_fill_cache([dict] * 3)")
    assert list(tmp_path.iterdir()) == [program]


@posix
def test_an_interruption_stops_the_workers(tmp_path):
    steps = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt_and_work(caller):
    os.kill(caller, signal.SIGINT)
    time.sleep(20)
    os.mkdir({str(tmp_path / "finished")!r})
try:
    _fill_cache([partial(interrupt_and_work, os.getpid())] + [partial(time.sleep, 1)] * 8)
except KeyboardInterrupt:
    print("interrupted")
"""
    done = run(START + steps)
    assert (done.stdout, list(tmp_path.iterdir())) == ("interrupted\n", [])
    assert "Traceback" not in done.stderr
