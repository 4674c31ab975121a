import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from pytest import approx

import fastmetrics as fm

SCORE = "score a.csv --truth y --pred old"


@pytest.mark.parametrize(
    ("columns", "task", "metric", "expected"),
    [
        ("y old", "binary", "f1", lambda x: sk.f1_score(x.y, x.old >= 0.5)),
        ("y logit", "binary", "roc_auc", lambda x: sk.roc_auc_score(x.y, x.logit)),
        ("amount logit", "regression", "r2", lambda x: sk.r2_score(x.amount, x.logit)),
        ("pet pet", "multiclass", "accuracy", lambda x: 1),
        (
            "pet p_*",
            "multiclass",
            "log_loss",
            lambda x: sk.log_loss(x.pet, x[["p_cat", "p_dog", "p_fox"]]),
        ),
    ],
)
def test_the_task_is_guessed_and_said(cli, rows, columns, task, metric, expected):
    command = "score a.csv --truth {} --pred {}".format(*columns.split())
    assert cli.values(command)[metric] == approx(expected(rows))
    assert f"assumed the task is {task}" in cli(command).err


def test_task_overrides(cli, rows):
    assert cli.values(f"{SCORE} --task regression")["mae"] == approx(
        (rows.y - rows.old).abs().mean()
    )
    assert cli(f"{SCORE} --task regression").err == ""


def test_the_guess_sees_every_file(cli):
    Path("a.csv").write_text("y,p\n0,0\n1,1\n")
    Path("b.csv").write_text("y,p\n2,2\n2,1\n")
    assert cli.values("score *.csv --truth y --pred p")["balanced_accuracy"] == approx(5 / 6)


def test_models_groups_weights_and_parameters(cli, rows):
    got = cli.records(
        "score --truth outcome --pos-label Poor a.csv --pred logit --pred mine=new --by shop "
        "--weight amount --threshold -1e-1 --metrics fbeta(beta=2),recall"
    )
    expected = [
        {
            "model": model,
            "group": shop,
            "metric": metric,
            "value": approx(sk.fbeta_score(x.y, x[p] >= -0.1, beta=beta, sample_weight=x.amount)),
            "n": len(x),
        }
        for model, p in (("logit", "logit"), ("mine", "new"))
        for shop, x in rows.groupby("shop")
        for metric, beta in (("fbeta(beta=2)", 2), ("recall", 1e9))
    ]
    assert got == expected


@pytest.mark.parametrize("label", ["0", "false", "0.0"])
def test_a_typed_label_takes_the_type_of_the_column(cli, rows, label):
    got = cli.values(f"{SCORE} --metrics roc_auc --pos-label {label}")
    assert got["roc_auc"] == approx(1 - sk.roc_auc_score(rows.y, rows.old))


def test_costs(cli, rows):
    def cost(x, threshold):
        flagged = x.old >= threshold
        return 5 * (flagged & (x.y == 0)).sum() + x.amount[~flagged & (x.y == 1)].sum()

    best = min(rows.old, key=lambda threshold: cost(rows, threshold))
    got = cli.records(f"{SCORE} --metrics roc_auc --costs fp=5,fn=amount --by shop")
    for shop, x in rows.groupby("shop"):
        assert {r["metric"]: r["value"] for r in got if r["group"] == shop} == {
            "roc_auc": approx(sk.roc_auc_score(x.y, x.old)),
            "cost": approx(cost(x, 0.5)),
            "best_cost": approx(cost(x, best)),
            "best_threshold": best,
        }


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json"])
@pytest.mark.parametrize("cut", [0.7654328, np.float32(0.7654328), 2.1234567891e-19, 2**62 + 1])
def test_the_printed_threshold_flags_the_same_rows(cli, cut, form):
    below = cut - 1 if isinstance(cut, int) else np.nextafter(cut, type(cut)(0))
    pd.DataFrame({"y": [0, 1], "old": np.array([below, cut])}).to_parquet("a.csv")
    command = f"{SCORE} --task binary --metrics roc_auc --costs fp=1,fn=1"
    out = cli(f"{command} --format {form}").out
    printed = re.search(r"best_threshold\D+([-+.e\d]+)", out.replace('"value"', ""))[1]
    assert cli.values(f"{command} --threshold {printed}")["cost"] == 0


class TestIntervals:
    @pytest.mark.parametrize("limit", ["1GB", "1"])
    @pytest.mark.parametrize("metrics", ["roc_auc,f1", "average_precision"])
    def test_are_the_librarys(self, cli, rows, limit, metrics):
        rows = pd.concat([rows.assign(customer=rows.customer + 60 * k) for k in range(12)])
        rows.to_parquet("a.csv")
        command = f"{SCORE} --pred new --metrics {metrics} --ci --cluster customer --by shop"
        options = {"data": rows, "by": "shop", "cluster": "customer", "ci": True}
        expected = fm.evaluate("y", ["old", "new"], metrics.split(","), **options).to_records()
        got = cli.records(f"{command} --memory-limit {limit}")
        assert list(got[0]) == ["model", "group", "metric", "value", "n", "low", "high"]
        assert got == [approx({key: x[key] for key in got[0]}) for x in expected]
        assert expected[0]["method"] in cli(command).err

    def test_resamples_ask_for_the_bootstrap(self, cli, rows):
        command = f"{SCORE} --metrics ks --ci --resamples 300 --stratify --confidence-level 0.9"
        options = {"n_resamples": 300, "stratify": True, "confidence_level": 0.9, "rng": 5}
        expected = fm.bootstrap(rows.y, rows.old, ["ks"], **options)["ks"]
        (got,) = cli.records(f"{command} --seed 5")
        assert (got["low"], got["high"]) == (expected.low, expected.high)


class TestOutput:
    NAMES = ("=1+1", "+a", "-b", "@c", "[red]d[/red]", "\x1b[2Je", "f\ng")

    @pytest.fixture
    def hostile(self, cli):
        pd.DataFrame({"y": 1, "=p": 0.5, "k": self.NAMES}).to_csv("a.csv")
        return "score a.csv --truth y --pred =p --by k --metrics roc_auc"

    def test_json_is_strict_and_keeps_names(self, cli, hostile):
        assert {x["group"]: x["value"] for x in cli.records(hostile)} == dict.fromkeys(self.NAMES)

    def test_the_table_holds_only_text(self, cli, hostile):
        _, out, err = cli(hostile)
        assert "[red]d[/red]" in out and "\\x1b[2Je" in out and out.count("\n") == 8
        assert "roc_auc is undefined in 7 of 7 groups" in err
        assert "\x1b" not in cli.error(f"{hostile} --weight k") + cli.error(hostile, "\x1b[2J")

    def test_csv_holds_no_formula(self, cli, hostile):
        cells = [
            x for row in csv.reader(io.StringIO(cli(hostile, "--format=csv").out)) for x in row
        ]
        assert "'=1+1" in cells and "'=p" in cells
        assert not any(x.startswith(("=", "+", "-", "@")) for x in cells)

    def test_csv_numbers_stay_numbers(self, cli, rows):
        cli("score a.csv --truth amount --pred old --metrics r2 -o out.csv")
        assert pd.read_csv("out.csv").value[0] == approx(sk.r2_score(rows.amount, rows.old))

    def test_the_table_is_never_cut(self, cli, rows):
        out = cli(f"{SCORE} --metrics mse,mae --by customer").out
        assert out.count("\n") == 1 + 2 * rows.customer.nunique()

    @pytest.mark.parametrize("form", ["table", "markdown"])
    def test_one_long_key_does_not_widen_every_row(self, cli, form):
        keys = ["x" * 20_000, *map(str, range(99))]
        pd.DataFrame({"y": 1, "old": 0.5, "k": keys}).to_csv("a.csv")
        command = f"{SCORE} --metrics mae --by k"
        assert len(cli(f"{command} --format {form}").out) < 15_000
        assert cli.records(command)[-1]["group"] == keys[0]

    def test_a_failure_leaves_the_old_file(self, cli, rows):
        cli(f"{SCORE} --metrics mse -o out.json")
        cli.error("score a.csv --truth outcome --pred old -o out.json")
        assert json.loads(Path("out.json").read_text())[0]["metric"] == "mse"
        assert sorted(x.name for x in Path().iterdir()) == ["a.csv", "out.json"]


def test_dropping_says_how_many(cli):
    Path("a.csv").write_text("y,old,k\n0,0.1,1\n1,,1\nNA,0.5,1\n1,0.9,1\n1,0.2,\n")
    assert "a.csv, line 3: column 'old' is missing; --drop-missing" in cli.error(SCORE)
    assert "dropped 2 of 5 rows" in cli(f"{SCORE} --drop-missing").err
    first = cli.records(f"{SCORE} --drop-missing --by k --ci")[0]
    assert (first["group"], first["n"]) == (1, 2)


@pytest.mark.parametrize("labels", ["0 1 0 2 1", "no yes no yse yes"])
def test_a_stray_label_does_not_change_the_task(cli, labels):
    Path("a.csv").write_text("y,old\n" + "".join(f"{y},0.4\n" for y in labels.split()))
    assert "a.csv, line 5 has" in cli.error(SCORE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--truth outcome", "are 'Good', 'Poor'; name the positive one with --pos-label"),
        ("--truth outcome --pos-label Bad", "--pos-label 'Bad' is not among them"),
        ("--truth pos_label", "no column 'pos_label'; its columns are 'y', 'outcome'"),
        ("--pred outcome --metrics roc_auc", "line 2: column 'outcome' is 'Poor', which is not"),
        ("--pred logit --metrics f1,roc_auc", "give --threshold"),
        ("--pred logit --metrics brier", "column 'logit' is"),
        ("--pred old", "given twice"),
        ("--pred new,logit", "with --labels"),
        ("--metrics auc", "did you mean 'roc_auc'?"),
        ("--metrics fbeta(", "write it like"),
        ("--threshold high", "--threshold: 'high' is not a number"),
        ("--threshold nan", "--threshold must"),
        ("--truth amount --pos-label 1", "--pos-label is for two classes"),
        ("--weight logit", "column 'logit' is -"),
        ("--costs miss=3", "cannot use 'miss=3' in --costs"),
        ("--cluster customer", "add --ci"),
        ("--ci --resamples 3", "--resamples 3 is too few for --confidence-level 0.95"),
        ("--ci --confidence-level 95", "--confidence-level must"),
        ("--memory-limit lots", "--memory-limit must"),
        ("--temp-dir nowhere", "--temp-dir must"),
        ("--encoding klingon", "--encoding must"),
        ("--format xml", "--format: invalid choice"),
        ("--colour", "unrecognized arguments: --colour"),
        ("y_true.csv", "there is no file y_true.csv"),
        ("a.csv", "listed twice"),
        ("-o a.csv", "one of the files to read"),
        ("-o nowhere/b.csv", "does not exist"),
    ],
)
def test_errors(cli, rows, options, message):
    assert message in cli.error(f"{SCORE} {options}")
