import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fastmetrics.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Terminal:
    """Runs commands, given as words with no spaces in them, and then any others."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, words, *more):
        return Outcome(run([*words.split(), *more]), *self._capsys.readouterr())

    def records(self, words, *more):
        status, out, err = self(words, *more, "--format=json")
        assert status == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    def values(self, words, *more):
        return {x["metric"]: x["value"] for x in self.records(words, *more)}

    def error(self, words, *more):
        status, out, err = self(words, *more)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(capsys)


@pytest.fixture
def rows(tmp_path):
    """The contents of a.csv."""
    rng, n = np.random.default_rng(0), 300
    y, kind = rng.integers(2, size=n), rng.integers(3, size=n)
    margin, p = rng.normal(size=(2, n)) + y - 0.5, rng.dirichlet([1, 1, 1], n)
    frame = pd.DataFrame(
        {
            "y": y,
            "outcome": np.where(y, "Poor", "Good"),
            "old": 1 / (1 + np.exp(-margin[0])),
            "new": 1 / (1 + np.exp(-margin[1])),
            "logit": margin[0],
            "amount": rng.random(n) * 20,
            "shop": rng.integers(8, 12, size=n),
            "customer": rng.integers(60, size=n),
            "pet": np.array(["cat", "dog", "fox"])[kind],
            "p_fox": p[:, 2],
            "p_cat": p[:, 0],
            "p_dog": p[:, 1],
        }
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    return frame
