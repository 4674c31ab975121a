"""Running code in a new Python process, with the default settings."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastmetrics as fm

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
