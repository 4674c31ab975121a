"""`compare`, `slices`, `--require` and Markdown."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from pytest import approx

import fastmetrics as fm

SCORE = "score a.csv --truth y --pred old"
COMPARE = "compare a.csv --truth y --pred old --pred new"


class TestCompare:
    def test_is_each_later_model_minus_the_first(self, cli, rows):
        got = cli.records(
            f"{COMPARE} --pred m=logit --metrics roc_auc --by shop --cluster customer"
        )
        assert list(got[0]) == [
            "model",
            "baseline",
            "group",
            "metric",
            "value",
            "n",
            "low",
            "high",
            "pvalue",
        ]
        for model, column in ("new", "new"), ("m", "logit"):
            options = {"by": rows.shop, "cluster": rows.customer, "rng": 0}
            expected = fm.compare(rows.y, rows[column], rows.old, ["roc_auc"], **options)["roc_auc"]
            found = {x["group"]: x for x in got if (x["model"], x["baseline"]) == (model, "old")}
            for shop, x in rows.groupby("shop"):
                gain = sk.roc_auc_score(x.y, x[column]) - sk.roc_auc_score(x.y, x.old)
                assert found[shop]["value"] == approx(gain)
                assert found[shop]["low"] == approx(expected[shop].low, nan_ok=True)

    def test_each_model_at_its_own_threshold_with_costs(self, cli, rows):
        def cost(p, threshold):
            flagged = p >= threshold
            return 5 * (flagged & (rows.y == 0)).sum() + rows.amount[~flagged & (rows.y == 1)].sum()

        got = cli.values(f"{COMPARE} --threshold old=0.2,new=0.6 --costs fp=5,fn=amount")
        assert got["cost"] == approx(cost(rows.new, 0.6) - cost(rows.old, 0.2))
        assert got["recall"] == approx(
            sk.recall_score(rows.y, rows.new >= 0.6) - sk.recall_score(rows.y, rows.old >= 0.2)
        )

    def test_a_worse_model_is_stopped(self, cli, rows):
        rows.assign(new=rows.p_cat, best=rows.y * 0.5 + rows.old / 2).to_csv("a.csv")
        gate = "--metrics roc_auc --require roc_auc>=-0.005"
        status, out, err = cli(f"{COMPARE} {gate}")
        assert status == 1 and "roc_auc" in out
        assert "failed: roc_auc>=-0.005 for new: its interval reaches -0." in err
        assert cli(f"compare a.csv --truth y --pred old --pred best {gate}").status == 0

    def test_one_model_is_too_few(self, cli, rows):
        assert "two models" in cli.error("compare a.csv --truth y --pred old")


class TestSlices:
    @pytest.fixture
    def planted(self, cli):
        rng, n = np.random.default_rng(0), 3000
        region, age = rng.choice(["East", "West", None], n), rng.integers(18, 80, n)
        old = rng.normal(size=n)
        new = rng.normal(size=n) * np.where(region == "West", 4, 1)
        rows = pd.DataFrame({"y": 0.5, "old": old, "new": new, "region": region, "age": age})
        rows.to_csv("a.csv")
        return rows

    @pytest.mark.parametrize("baseline", [None, "old"])
    def test_are_the_librarys(self, cli, planted, baseline):
        more = f"--baseline {baseline}" if baseline else ""
        got = cli.records(f"slices a.csv --truth y --pred new --features region,age {more}")
        options = {"features": ["region", "age"], "baseline": baseline, "rng": 0}
        expected = fm.slices("y", "new", "mae", data=planted, **options).to_records()
        assert got == [approx(row) for row in expected]
        assert got[0]["slice"] == "region = West"
        assert got[0]["n"] == (planted.region == "West").sum()

    def test_by_cost(self, cli, rows):
        rows = pd.concat([rows.assign(k="a", loss=1), rows.assign(k="b", loss=50)])
        rows.to_csv("a.csv")
        (got,) = cli.records("slices a.csv --truth y --pred old --features k --costs fn=loss")
        missed = ((rows.y == 1) & (rows.old < 0.5)).mean()
        assert (got["slice"], got["value"]) == ("k = b", approx(50 * missed))

    def test_finding_nothing_is_said(self, cli, planted):
        status, out, err = cli("slices a.csv --truth y --pred old --features r*,age --format json")
        assert (status, out.split(), "found no slices" in err) == (0, ["[", "]"], True)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("", "--features must"),
            ("--features age --pred old", "--baseline"),
            ("--features age --metrics mae,mse", "one metric"),
            ("--features height", "no column 'height'"),
        ],
    )
    def test_errors(self, cli, planted, options, message):
        assert message in cli.error(f"slices a.csv --truth y --pred new {options}")


class TestRequire:
    @pytest.fixture
    def nine_of_ten(self, cli):
        Path("a.csv").write_text("y,old,k\n" + "1,1,a\n0,0,a\n" * 4 + "1,1,b\n1,0,b\n")

    @pytest.mark.parametrize(
        ("requirement", "status"),
        [
            ("accuracy>=0.9", 0),
            ("accuracy > 0.9", 1),
            ("accuracy<=.9", 0),
            ("accuracy<9e-1", 1),
            ("accuracy>=0.5,fn<=0", 1),
            ("fbeta(beta=2)>=0.8", 0),
        ],
    )
    def test_decides_the_status(self, cli, nine_of_ten, requirement, status):
        assert (
            cli(f"{SCORE} --metrics recall,fbeta(beta=2.0) --require", requirement).status == status
        )

    def test_names_the_group_and_still_writes(self, cli, nine_of_ten):
        status, _, err = cli(f"{SCORE} --metrics accuracy --by k --require accuracy>=0.8 -o b.csv")
        assert (status, err) == (1, "failed: accuracy>=0.8 for old in b: it is 0.5\n")
        assert len(pd.read_csv("b.csv")) == 2

    def test_an_undefined_value_fails(self, cli, nine_of_ten):
        status, _, err = cli(f"{SCORE} --metrics roc_auc --by k --require roc_auc>=0")
        assert status == 1 and "in b: it is undefined" in err

    def test_takes_the_worse_end_of_an_interval(self, cli, rows):
        command = f"{SCORE} --metrics roc_auc"
        (row,) = cli.records(f"{command} --ci")
        for sign, end in (">=", "low"), ("<=", "high"):
            between = f"--require=roc_auc{sign}{(row['value'] + row[end]) / 2}"
            assert (cli(command, between).status, cli(command, "--ci", between).status) == (0, 1)
            assert cli(command, "--ci", f"--require=roc_auc{sign}{row[end]}").status == 0

    def test_too_few_rows_for_an_interval_fail_but_a_maximum_never_has_one(self, cli):
        Path("a.csv").write_text("y,old,new\n0,0.5,0.25\n")
        status, _, err = cli(f"{SCORE} --ci --metrics mae --require mae<=1")
        assert status == 1 and "too few rows for an interval" in err
        assert cli(f"{SCORE} --ci --metrics mae --require max_error<=1").status == 0
        assert cli(f"{COMPARE} --metrics mae --require max_error<=0").status == 0

    def test_a_near_miss_shows_its_digits(self, cli):
        Path("a.csv").write_text("y,old\n0,0.50000001\n")
        assert "it is 0.50000001" in cli(f"{SCORE} --metrics mae --require mae<=0.5").err

    @pytest.mark.parametrize(
        "text", ["roc_auc", "roc_auc=0.9", "roc_auc>=nan", "auk>=1", "", "cost<=1"]
    )
    def test_a_slip_never_passes(self, cli, rows, text):
        cli.error(f"{SCORE} --require", text)

    def test_a_crash_has_a_status_of_its_own(self, cli, rows, monkeypatch):
        monkeypatch.setattr("fastmetrics.cli.score.evaluate", lambda *_, **__: 1 / 0)
        status, _, err = cli(SCORE)
        assert status == 3 and "ZeroDivisionError" in err


class TestMarkdown:
    def test_is_a_table_with_any_failures_below(self, cli):
        Path("a.csv").write_text("y,old,k\n0,0.25,north\n0,2,south\n")
        assert cli(f"{SCORE} --metrics max_error --by k --require max_error<1 -o b.md").status == 1
        assert Path("b.md").read_text() == (
            "| k | metric | value | n |\n"
            "| :-- | :-- | --: | --: |\n"
            "| north | max_error | 0.25 | 1 |\n"
            "| south | max_error | 2 | 1 |\n"
            "\n- **Failed:** `max_error<1 for old in south: it is 2`\n"
        )

    @pytest.mark.parametrize(
        ("name", "cell"),
        [
            ("a|b", "`a\\|b`"),
            ("<img src=x>", "`<img src=x>`"),
            ("[a](b)", "`[a](b)`"),
            ("@team #1 :x: $a$", "`@team #1 :x: $a$`"),
            ("www.example.com", "`www.example.com`"),
            ("_a_ *b*", "`_a_ *b*`"),
            ("`a`", "`` `a` ``"),
            ("a\nb", "`a\\nb`"),
            ("a\\|b", "`a\\ \\|b`"),
            ("Zürich 2026-03-01 10:30", "Zürich 2026-03-01 10:30"),
        ],
    )
    def test_names_stay_text(self, cli, name, cell):
        pd.DataFrame({"y": 0, "old": 1, name: [name]}).to_parquet("a.csv")
        header, _, row = cli(f"{SCORE} --metrics mae --format markdown --by", name).out.splitlines()
        assert header.startswith(f"| {cell} | ") and row.startswith(f"| {cell} | ")
        assert len(re.findall(r"(?<!\\)\|", row)) == 5
