"""Times, queries, truths kept apart, and folders, from the command line."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from pytest import approx

import fastmetrics as fm

SCORE = "score a.csv --truth y --pred old"


@pytest.fixture
def logs(cli, rows):
    minutes = np.random.default_rng(1).integers(95 * 60, size=len(rows))
    rows["at"] = pd.Timestamp("2026-03-27", tz="Europe/Berlin") + pd.to_timedelta(minutes, "min")
    rows["day"] = rows["at"].dt.strftime("%Y-%m-%d")
    rows.to_parquet("logs", partition_cols=["day"])
    rows.to_csv("a.csv")
    return rows


@pytest.mark.parametrize("limit", ["1GB", "1"])
def test_partitioned_parquet_to_a_daily_table_with_intervals(cli, logs, limit):
    command = "score logs --truth y --pred old --metrics roc_auc,recall --time at --every 1d --ci"
    table = pd.read_csv(
        io.StringIO(cli(f"{command} --wide --format csv --memory-limit {limit}").out)
    )
    options = {"data": logs, "time": "at", "every": "1d", "ci": True}
    expected = fm.evaluate("y", "old", ["roc_auc", "recall"], **options).to_pandas(wide=True)
    assert table["at"].str[:10].tolist() == sorted(set(logs.day))
    assert table.roc_auc.tolist() == approx(
        [sk.roc_auc_score(x.y, x.old) for _, x in logs.groupby("day")]
    )
    for end in ("roc_auc_low", "recall_high"):
        assert table[end].tolist() == approx(expected[end].tolist(), nan_ok=True)


def test_windows_over_times_in_text(cli, logs):
    command = f"{SCORE} --metrics mae --time at --every 1d --window 2d"
    assert "--time-zone" in cli.error(command)
    got = cli.records(f"{command} --time-zone Europe/Berlin")
    both = logs[logs.day.isin(["2026-03-29", "2026-03-30"])]
    assert got[3]["group"] == "2026-03-30 00:00:00+02:00"
    assert got[3]["value"] == approx(sk.mean_absolute_error(both.y, both.old))


@pytest.mark.parametrize(
    ("words", "options"),
    [("--time at --every 1d", {"time": "at", "every": "1d"}), ("--query shop", {"query": "shop"})],
)
def test_times_and_queries_reach_the_report(cli, logs, words, options):
    assert cli(f"report logs --truth y --pred old -o a.html {words}").status == 0
    expected = fm.report("y", ["old"], data="logs", path="b.html", **options)
    assert Path("a.html").read_bytes() == expected.read_bytes()


def test_time_reaches_comparisons(cli, logs):
    command = "compare logs --truth y --pred old --pred new --metrics brier --time at"
    expected = fm.compare("y", "new", "old", ["brier"], data=logs, time="at", rng=0)["brier"]
    assert cli.records(command)[0]["low"] == approx(expected.low)
    assert len(cli.records(f"{command} --every 1d")) == logs.day.nunique()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--every 1d", "--time"),
        ("--time at", "add --ci"),
        ("--time at --window 7d --ci", "--every"),
        ("--time at --every daily", "--every must"),
        ("--time pet --every 1d", "line 2: column 'pet' is"),
        ("--time at --every 1d --time-zone Mars", "--time-zone must"),
        ("--on customer", "--truth-file and --on go together"),
    ],
)
def test_errors(cli, logs, options, message):
    assert message in cli.error(f"{SCORE} --metrics mae {options}")


@pytest.mark.parametrize("metrics", ["", "--metrics mrr"])
def test_queries_may_span_files(cli, metrics):
    Path("a.csv").write_text("q,y,s\na,0,3\nb,1,9\n")
    Path("b.jsonl").write_text('{"q": "a", "y": 2, "s": 1}\n{"q": "b", "y": 0, "s": 2}\n')
    got = cli.records(f"score a.csv b.jsonl --truth y --pred s --query q {metrics}")
    assert [(x["value"], x["n"]) for x in got if x["metric"] == "mrr"] == [(0.75, 2)]


@pytest.mark.parametrize("options", ["", "--metrics log_loss", "--labels dog,cat,fox --ci"])
def test_a_list_of_probabilities(cli, rows, options):
    order = ["p_dog", "p_cat", "p_fox"] if "labels" in options else ["p_cat", "p_dog", "p_fox"]
    rows.assign(p=rows[order].values.tolist()).to_parquet("b")
    expected = sk.log_loss(rows.pet, rows[sorted(order)])
    assert cli.values(f"score b --truth pet --pred p {options}")["log_loss"] == approx(expected)


def test_truths_in_another_file(cli, rows):
    rows[["old"]].to_csv("a.csv", index_label="id")
    rows[["y", "shop"]][:0:-1].to_csv("b.csv", index_label="id")
    command = f"{SCORE} --truth-file b.csv --on id"
    assert "1 of 300 predictions has no truth" in (error := cli.error(command))
    assert "--drop-missing" in error
    got = cli.values(f"{command} --drop-missing")
    assert got["roc_auc"] == approx(sk.roc_auc_score(rows.y[1:], rows.old[1:]))
    assert "one of the files to read" in cli.error(f"{command} -o b.csv")


def test_partition_folders_are_not_features(cli, rows):
    rows[["amount", "old", "pet"]].to_parquet("data", partition_cols=["pet"])
    terms = cli.records("cv data --truth amount --folds 3 --show coefficients")
    assert [x["feature"] for x in terms] == ["(intercept)", "old"]


def test_a_shell_cannot_slip_a_delta_table_past(cli, rows):
    Path("table/_delta_log").mkdir(parents=True)
    for name in "ab":
        rows.to_parquet(f"table/{name}.parquet")
    assert "Delta table" in cli.error("score table/a.parquet table/b.parquet --truth y --pred old")


def test_standard_input_is_read_again_after_the_guess(rows):
    many = pd.concat([rows[["y", "old"]]] * 20)
    command = [
        "score",
        "-",
        "--truth",
        "y",
        "--pred",
        "old",
        "--memory-limit",
        "1",
        "--format",
        "csv",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "fastmetrics", *command],
        input=many.to_csv(index=False),
        capture_output=True,
        text=True,
    )
    first = pd.read_csv(io.StringIO(done.stdout)).iloc[0]
    assert (first.value, first.n) == (approx(sk.roc_auc_score(rows.y, rows.old)), len(many))
