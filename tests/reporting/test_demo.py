import re
import runpy
import sys
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo.py"


def test_the_demo_writes_a_report_and_finishes_its_race(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(DEMO), "--rows", "2000"])
    runpy.run_path(str(DEMO), run_name="__main__")
    printed = capsys.readouterr().out
    assert "mean_squared_error" in printed.splitlines()[-3]
    assert re.search(r"fitted once +mae +True", printed)
    assert re.search(r"poor +recall", printed) and re.search(r"fastest first +mrr", printed)
    assert Path("demo-plots.png").stat().st_size > 10_000
    assert "<b>Logistic regression</b> catches" in Path("demo-report.html").read_text("utf-8")
