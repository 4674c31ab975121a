"""Truths kept apart, against pandas' merge."""

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

import fastmetrics as fm

IDS = {
    "integers": lambda k: k * 2**50 + 1,
    "text": lambda k: k.map("{:05}".format),
    "times": lambda k: pd.Timestamp("2026-01-01") + pd.to_timedelta(k, "D"),
    "floats": lambda k: k * 1.0,
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows():
    rng, n = np.random.default_rng(0), 3000
    y = rng.integers(2, size=n)
    columns = {"id": np.arange(n), "y": y, "p": rng.random(n) + 0.3 * y, "w": rng.random(n)}
    return pd.DataFrame(columns | {"region": rng.choice(["a", "b"], n)})


def joined(metric="roc_auc", **options):
    options = {"truth": "y", "pred": "p", "on": "id", "memory_limit": 1} | options
    return fm.evaluate_files("p*", truth_file="t*", metrics=metric, **options)[metric]


def write(predictions, truths):
    predictions.to_csv("p.csv", index=False)
    truths.to_csv("t.csv", index=False)


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_any_order_format_and_type_of_id(rows, ids):
    rows["id"] = ids(rows["id"])
    rows[["id", "p", "w"]][:1000].assign(y=0).to_parquet("p1")
    rows[["id", "p", "w"]][1000:].to_csv("p2")
    rows[["region", "y", "id"]].sample(frac=1, random_state=0).to_parquet("t")
    expected = {k: sk.roc_auc_score(x.y, x.p, sample_weight=x.w) for k, x in rows.groupby("region")}
    assert joined(sample_weight="w", by="region") == pytest.approx(expected)


def test_several_columns_of_ids(rows):
    rows["id"], rows["turn"] = np.divmod(rows["id"], 7)
    write(rows[["id", "turn", "p"]], rows[["turn", "id", "y"]][::-1])
    assert joined(on=["id", "turn"]) == pytest.approx(sk.roc_auc_score(rows.y, rows.p))


def test_a_column_per_class():
    scores = pd.DataFrame({"id": [1, 2, 3], "p_b": [0.9, 0.2, 0.3], "p_a": [0.1, 0.8, 0.7]})
    write(scores, pd.DataFrame({"id": [3, 1, 2], "y": ["b", "b", "a"]}))
    assert joined("accuracy", pred="p_*") == pytest.approx(2 / 3)


@pytest.mark.parametrize("side", ["predictions", "truths"])
def test_repeats_are_counted_and_never_dropped(rows, side):
    repeated = pd.concat([rows, rows[5:7], rows[5:6]])
    write(*((repeated, rows) if side == "predictions" else (rows, repeated)))
    message = f"2 ids are repeated among the {side}, such as '5' at {side[0]}.csv, line 7"
    with pytest.raises(ValueError, match=message):
        joined(drop_missing=True)


def test_the_unmatched_are_counted_or_left_out(rows):
    write(rows[["id", "p"]][:-3], rows[["id", "y"]][1:])
    message = "1 of 2,997 predictions has no truth, .*line 2; 3 of 2,999 truths have no prediction"
    with pytest.raises(ValueError, match=f"{message}.*drop_missing"):
        joined()
    with pytest.warns(UserWarning, match=message):
        got = joined(drop_missing=True)
    assert got == pytest.approx(sk.roc_auc_score(rows.y[1:-3], rows.p[1:-3]))


def test_missing_values_on_either_side_keep_rows_paired(rows):
    rows = rows.astype({"id": "Int64", "y": float})
    rows.loc[::7, "p"] = rows.loc[::5, "y"] = np.nan
    rows.loc[[1, 2], "id"] = None
    write(rows[["id", "p"]], rows[["id", "y"]][::-1])
    with pytest.raises(ValueError, match=r"p\.csv, line 3: column 'id' is missing"):
        joined()
    with pytest.warns(UserWarning):
        got = joined(drop_missing=True)
    assert got == pytest.approx(sk.roc_auc_score(rows.dropna().y, rows.dropna().p))


def test_a_bad_truth_is_found_in_its_own_file(rows):
    rows.loc[10, "y"] = 2
    write(rows[["id", "p"]], rows[["id", "y"]][::-1])
    with pytest.raises(ValueError, match=r"p\.csv, line 12 with t\.csv, line 2991 has 2"):
        joined()


def test_slips(rows):
    write(rows, rows.assign(id=-1 - rows["id"]))
    with pytest.raises(ValueError, match="no id matches"):
        joined(drop_missing=True)
    with pytest.raises(ValueError, match="truth_file and on go together"):
        joined(on=None)
    with pytest.raises(ValueError, match=r"t\.csv has no column 'label'"):
        joined(truth="label")
