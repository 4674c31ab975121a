import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_choose_penalty(capsys):
    net = runpy.run_path(str(EXAMPLES / "choose_penalty.py"))["net"]
    assert 0 < net.n_nonzero[net.index_1se] < net.n_nonzero[net.index_min]
    assert "bmi" in capsys.readouterr().out


def test_screen_features():
    found = runpy.run_path(str(EXAMPLES / "screen_features.py"))
    assert np.mean(found["wrong"]) > 0.95
    assert 0.43 < np.mean(found["right"]) < 0.57
