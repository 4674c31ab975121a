"""The manual's examples run, and it names what exists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastmetrics as fm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    )


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks(x, "(?:python|sh)")], ids=lambda x: x.name
)
def test_examples_run(page, tmp_path):
    """A page's Python blocks are one script, and its `sh` blocks another that runs after it."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg"}
    (tmp_path / "page.py").write_text(blocks(page, "python"), "utf-8")
    for command in ([sys.executable, "page.py"], ["bash", "-ec", blocks(page, "sh")]):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [x for x in targets if not (page.parent / x).exists()] == []


def test_every_metric_is_in_the_manual():
    text = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    names = {re.sub("_(macro|micro|weighted)$", "", name) for name in fm.list_metrics()["name"]}
    assert {name for name in names if not re.search(rf"`{name}[`(]", text)} == set()
