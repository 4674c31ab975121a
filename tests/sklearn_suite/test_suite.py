"""Runs scikit-learn's own metric tests, in a process of their own, on each back end."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sklearn_suite.differences import DIFFERENCES

MODULES = ["test_regression", "test_classification", "test_ranking", "test_common"]


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_scikit_learns_own_tests_pass(backend, tmp_path, record_property):
    assert len(DIFFERENCES) <= 20
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings"]
    command += ["-p", "tests.sklearn_suite.plugin", "--pyargs"]
    command += [f"sklearn.metrics.tests.{module}" for module in MODULES]
    environment = {"FASTMETRICS_BACKEND": backend, "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    summary = re.search(r"scikit-learn's tests on .*(?=\n\d+ passed)", done.stdout, re.S)[0]
    record_property("summary", summary.replace("=", "").rstrip())
    assert f"{len(DIFFERENCES)} differ on purpose" in summary
    assert int(re.search(r"(\d+) passed", summary)[1]) >= 2270
