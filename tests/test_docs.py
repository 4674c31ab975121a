"""The manual's examples run, and it names what exists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastmetrics as fm

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def without_padding(text):
    return re.sub(r" +$", "", text, flags=re.M)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def links(page):
    """Each link's file and anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks(x, "(?:python|sh)")], ids=lambda x: x.name
)
def test_examples_run(page, tmp_path):
    """A page's Python blocks are one script, and its `sh` blocks another that runs after it.

    Each `output` block must be among what they print.
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg"}
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    printed = ""
    for command in ([sys.executable, "page.py"], ["bash", "-ec", "\n".join(blocks(page, "sh"))]):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        printed += without_padding(done.stdout)
    for shown in blocks(page, "output"):
        assert shown and shown in printed, f"{page.name} shows\n{shown}\nbut prints\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [anchor for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != page}
    assert [x.name for x in PAGES[1:] if x not in linked] == []


def test_every_call_of_our_own_is_in_the_manual():
    text = "".join(x.read_text("utf-8") for x in PAGES if x.parent.name == "docs")
    calls = {x for x in fm.__all__ if x.islower()} - set(fm.metrics.__all__)
    assert {x for x in calls if not re.search(rf"(fm\.|`){x}[`(.]", text)} == set()


def test_every_metric_is_in_the_manual():
    text = (ROOT / "docs" / "metrics.md").read_text("utf-8")
    names = {re.sub("_(macro|micro|weighted)$", "", name) for name in fm.list_metrics()["name"]}
    assert {name for name in names if not re.search(rf"`{name}[`(]", text)} == set()
