"""`report`, `cv`, help, and the program as a process."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.metrics as sk

import fastmetrics as fm
from fastmetrics.cli.commands import COMMANDS

PROGRAM = [sys.executable, "-m", "fastmetrics", "score", "--truth=y", "--pred=old"]


def test_report_is_the_librarys(cli, rows):
    status, out, _ = cli(
        "report a.csv --truth outcome --pos-label Poor --pred old --pred new --by shop "
        "--cluster customer --costs fp=5,fn=amount --threshold 0.4 --title March -o a.html"
    )
    expected = fm.report(
        rows.outcome,
        {"old": rows.old, "new": rows.new},
        path="b.html",
        pos_label="Poor",
        by={"shop": rows.shop},
        cluster=rows.customer,
        costs=fm.Costs(fp=5, fn=rows.amount),
        threshold=0.4,
        title="March",
    )
    assert (status, out) == (0, "wrote a.html\n")
    assert Path("a.html").read_bytes() == expected.read_bytes()


def test_report_of_classes(cli, rows):
    assert cli("report a.csv --truth pet --pred p_* -o a.html").status == 0
    assert "fox" in Path("a.html").read_text("utf-8")


def test_a_failed_report_leaves_the_old_one(cli, rows):
    Path("a.html").write_text("old")
    assert "--pos-label" in cli.error("report a.csv --truth outcome --pred old -o a.html")
    assert Path("a.html").read_text() == "old"
    assert "--output" in cli.error("report a.csv --truth y --pred old")


def test_cv_is_the_librarys(cli, rows):
    names = ["old", "p_fox", "p_cat", "p_dog"]
    splits = fm.MonteCarlo(20, test_size=0.3, rng=0)
    net = fm.elastic_net_cv(rows[names], rows.logit, cv=splits, l1_ratio=0.8, screen=2)
    command = "cv a.csv --truth logit --features old,p_* --splits 20 --l1-ratio 0.8 --screen 2"
    assert [x["alpha"] for x in cli.records(command)] == [net.alpha_min, net.alpha_1se]
    assert [x["mean"] for x in cli.records(command, "--show=curve")] == net.mean.tolist()
    terms = {x["feature"]: x["min"] for x in cli.records(command, "--show=coefficients")}
    assert terms == {"(intercept)": net.intercept, **dict(zip(names, net.coef, strict=True))}


def test_cv_of_two_classes(cli, rows):
    rows[["outcome", "logit", "customer", "pet"]].to_csv("a.csv")  # with row numbers
    command = "cv a.csv --truth outcome --cluster customer --folds 3"
    assert f"'pet' is {rows.pet[0]!r}, which is not a number; --ignore" in cli.error(command)
    assert "column 'outcome' are 'Good', 'Poor'" in cli.error(f"{command} --ignore pet")
    command += " --ignore pet --pos-label Good"
    assert "assumed the family is binomial" in cli(command).err
    _, slope = cli.records(command, "--show=coefficients")
    assert slope["feature"] == "logit" and slope["min"] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--l1-ratio 2", "--l1-ratio must"),
        ("--test-size 1.5", "--test-size must"),
        ("--folds 3 --splits 9", "--folds cannot go with"),
        ("--folds 999", "999 folds"),
        ("--ignore old", "no column is left"),
        ("--weight logit", "column 'logit' is -"),
        ("--family binomial", "column 'amount' is"),
    ],
)
def test_cv_errors(cli, rows, options, message):
    assert message in cli.error(f"cv a.csv --truth amount --features old {options}")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(cli, command):
    status, out, _ = cli(f"{command} --help")
    assert status == 0 and f"examples:\n  fastmetrics {command}" in out


def test_the_program_itself(cli):
    assert fm.__version__ in cli("--version").out
    assert "'scor' is not a command" in cli.error("scor a.csv")
    assert "--truth" in cli.error("score a.csv")
    assert "roc_auc" in [x["name"] for x in cli.records("metrics")]


def test_a_missing_package_is_named(cli, rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "needs pyarrow" in cli.error("score a.csv --truth y --pred old")


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from fastmetrics.cli import run; run(['score', '--help']);"
        "assert not {'pyarrow', 'numba', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("form", ["gzip", "parquet"])
def test_standard_input(rows, form):
    given = gzip.compress(rows.to_csv().encode()) if form == "gzip" else rows.to_parquet()
    out = subprocess.check_output([*PROGRAM, "-", "--format=json"], input=given)
    assert json.loads(out)[0]["value"] == pytest.approx(sk.roc_auc_score(rows.y, rows.old))


def test_a_closed_pipe_is_quiet(rows, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, tmp_path / "a.csv", "--metrics=mse"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet_and_tidy(tmp_path, number):
    with subprocess.Popen(
        [*PROGRAM, "-", "--temp-dir", tmp_path],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a parent may ignore it
    ) as process:
        process.stdin.write(b"y,old\n" * 100_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(number)
        _, err = process.communicate()
    assert (process.returncode, err) == (128 + number, b"")
    assert not list(tmp_path.iterdir())
