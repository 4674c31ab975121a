import html
import re
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest

import fastmetrics as fm

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def data():
    """A weak and a strong model of a class that one row in five has."""
    rng, n = np.random.default_rng(0), 1200
    y = (rng.random(n) < 0.2).astype(int)
    weak, strong = (1 / (1 + np.exp(1.5 - k * y - rng.normal(size=n))) for k in (1, 2.5))
    return SimpleNamespace(y=y, weak=weak, strong=strong, w=rng.gamma(2, size=n), rng=rng, n=n)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes a report, without its plots unless asked, and returns the words on it."""

    def words(y, p, plots=False, **options):
        with monkeypatch.context() as patch:
            if not plots:
                patch.setattr("fastmetrics.reporting.figures.pictures", lambda found: [])
            source = fm.report(y, p, path=tmp_path / "report.html", **options).read_text("utf-8")
        source = re.sub(r"<(script|style)\b.*?</\1>", "", source, flags=re.S)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())

    return words
