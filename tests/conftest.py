import json
from pathlib import Path

import pandas as pd
import pytest

import fastmetrics as fm

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(params=["numba", "numpy"])
def backend(request):
    """Runs a test once on each back end."""
    with fm.config_context(backend=request.param):
        yield request.param


class Reference:
    """Public data sets with answers from pROC, yardstick and glmnet."""

    def __init__(self):
        cases = json.loads((REFERENCE / "expected.json").read_text())["cases"]
        self.cases = {case["id"]: case for case in cases}

    def data(self, name):
        return pd.read_csv(REFERENCE / name, engine="pyarrow")  # it rounds correctly

    def starting(self, prefix):
        found = [case for name, case in self.cases.items() if name.startswith(prefix)]
        assert found, prefix
        return found


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE.is_dir():
        pytest.skip("the reference data, partly GPL, is kept apart in ../shared/reference")
    return Reference()
