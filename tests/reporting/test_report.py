import json
import re

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk

import fastmetrics as fm

CELLS = ["tp", "fp", "fn", "tn"]


def of_counts(tp, fp, fn, tn):
    return np.repeat([1, 0, 1, 0], [tp, fp, fn, tn]), np.repeat([1, 1, 0, 0], [tp, fp, fn, tn])


def stops_in(folder):
    source = (folder / "report.html").read_text("utf-8")
    return json.loads(re.search(r'id="stops"[^>]*>(.*?)</script>', source)[1])["models"]


def test_it_opens_in_plain_words_and_warns_of_accuracy(backend, read):
    text = read(*of_counts(83, 249, 17, 9651))
    assert "The model catches 83 of every 100 positives; 1 alert in 4 is real." in text
    assert "only 1% of cases are positive. Never raising an alert would be right 99%" in text
    low, high = stats.binomtest(83, 100).proportion_ci(method="wilson")
    assert f"Range: Wilson. 83.0% {low:.1%} to {high:.1%}" in text
    assert "Raising an alert for every case would be right 99%" in read(*of_counts(980, 5, 10, 5))
    assert "mislead" not in read(*of_counts(40, 10, 10, 40))


@pytest.mark.parametrize("repeats", [1, 100])
def test_the_intervals_are_those_of_evaluate_and_compare(backend, read, data, repeats):
    y, a, b, w = (np.tile(x, repeats) for x in (data.y, data.weak, data.strong, data.w))
    options = {"sample_weight": w, "cluster": np.arange(len(y)) // 4, "confidence_level": 0.9}
    options |= {"threshold": {"a": 0.3, "b": 0.6}}
    wanted = ["roc_auc", "brier", "f1", "ks" if repeats == 1 else "average_precision"]
    text = read(y, {"a": a, "b": b}, metrics=wanted, **options)
    numbers = re.findall(r"([-+\d.]+) ([-+\d.]+) to ([-+\d.]+\d)", text)
    found = fm.evaluate(y, {"a": a, "b": b}, wanted, ci=True, **options)
    gaps = fm.compare(y, {"b": b}, {"a": a}, wanted[1:], rng=0, **options)
    for x in (x for table in (found, gaps) for name in table for x in table[name].values()):
        places = {len(value.partition(".")[2]) for value, _, _ in numbers}
        rounded = ([round(end, k) for end in (x.value, x.low, x.high)] for k in places)
        assert any(ends in [[*map(float, shown)] for shown in numbers] for ends in rounded)
        assert x.method in text
    assert "a 90% confidence interval" in text and f"{len(y) // 4:,} clusters" in text


def test_segments_have_the_intervals_of_evaluate(read, data):
    models, by = {"a": data.weak, "b": data.strong}, np.arange(data.n) % 2
    text, found = (
        read(data.y, models, by=by),
        fm.evaluate(data.y, models, "roc_auc", by=by, ci=True),
    )
    for x in found.estimates("roc_auc").tolist():
        assert f"{x.value:.3f} {x.low:.3f} to {x.high:.3f}" in text


def test_a_value_without_a_range_or_a_direction_is_explained(read, data):
    models = {"a": data.weak, "b": data.strong}
    text = read(data.w, models, metrics=["bias", "max_error"])
    assert "no range More rows could always raise a maximum" in text
    assert "Nearer 0 is better" in text and "rests on worst error" in text


def test_a_function_sees_the_labels_as_they_were_given(read, data):
    def frauds(y, p):
        return float(np.mean(y == "fraud"))

    text = read(np.where(data.y, "fraud", "ok"), data.weak, pos_label="fraud", metrics=[frauds])
    assert re.search(rf"frauds [^\d]*{data.y.mean():.3f}", text)


def test_frames_and_files_give_the_report_of_their_columns(read, data, tmp_path):
    frame = pd.DataFrame({"y": np.where(data.y, "bad", "ok"), "a": data.weak, "b": data.strong})
    frame = frame.assign(loss=data.w, site=np.arange(data.n) % 3, day=np.arange(data.n) // 100)
    models, costs = {"a": frame.a, "b": frame.b}, fm.Costs(fp=1, fn=frame.loss)
    expected = read(frame.y, models, pos_label="bad", by=frame.site, time=frame.day, costs=costs)
    frame = pd.concat([frame, frame[:1].assign(a=np.nan)])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    named = {"pos_label": "bad", "by": "site", "time": "day", "costs": fm.Costs(fp=1, fn="loss")}
    for source in (frame, tmp_path / "rows.csv"):
        with pytest.warns(UserWarning, match="1 of 1,201"):
            assert read("y", ["a", "b"], data=source, drop_missing=True, **named) == expected
        with pytest.raises(ValueError, match="column 'a'"):
            read("y", ["a", "b"], data=source, **named)


def test_a_model_read_from_a_pattern_has_a_name(read):
    y = np.arange(100) % 5
    frame = {"y": y} | {f"{x}_{k}": 0.1 + 0.5 * (y == k) for x in ("p", "new") for k in range(5)}
    assert "The model gives the right answer" in read("y", ["p_*"], data=frame)
    assert "new gives the right answer" in (text := read("y", ["p_*", "new_*"], data=frame))
    assert "*" not in text


@pytest.mark.parametrize("columns", [True, False])
def test_multiclass(backend, read, columns):
    truth, guess = np.repeat([[0, 1, 2, 2], [0, 1, 2, 0]], [60, 32, 2, 6], axis=1)
    names = np.array(["ant", "bee", "cow"])
    text = read(names[truth], 0.1 + 0.7 * np.eye(3)[guess] if columns else names[guess], plots=True)
    assert "gives the right answer for 94 of every 100 cases" in text
    assert "mix-up is to take “cow” for “ant”, which it does in 75 of every 100 cases" in text
    assert "weakest on “cow”, where it recognises 25 of every 100" in text
    assert "Always answering “ant” would be right 60%" in text
    assert ("ROC AUC" in text) == columns


def test_regression(backend, read):
    y = np.arange(100, dtype=np.uint8)
    p = y + np.repeat(np.uint8([1, 2, 20]), [60, 35, 5])
    text = read(y, p, plots=True)
    assert "is off by 2.3 on average" in text and "On average it predicts 2.3 too high" in text
    assert "half of its predictions are within 1, and 9 in 10 within 2" in text
    assert f"{sk.r2_score(y.astype(float), p):.1%} smaller" in text
    assert "predicts every case exactly" in read(y, y, plots=True)


def test_among_thousands_of_segments_only_the_weak_one_is_named(backend, read):
    rng, by = np.random.default_rng(0), np.append(np.arange(200_000) % 2000, [2000] * 3)
    y = rng.random(len(by)) < 0.4
    text = read(y, np.where(by == 1234, ~y, y ^ (rng.random(len(y)) < 0.3)), by=by)
    assert "The model is weak in “1234”, on" in text and text.count("“1234”") == 1
    assert "1 segment has too few cases to judge: “2000” (3 rows)" in text
    assert "1,989 more segments" in text and text.count(" 100 cases") == 2000


def test_luck_alone_marks_no_segment_of_a_nearly_perfect_model(read):
    rng, by = np.random.default_rng(0), np.arange(200_000) % 2000
    y = rng.random(len(by)) < 0.4
    assert "No weak spot shows in 2,000 segments" in read(y, y ^ (rng.random(len(y)) < 0.01), by=by)


def test_segments_show_their_own_rows_and_mark_thin_ones(backend, read, data):
    by = np.repeat(["big", "small"], [data.n - 15, 15])
    text, (y, s) = read(data.y, data.strong, by=by), (data.y[:-15], data.strong[:-15])
    cells = sk.roc_auc_score(y, s), sk.recall_score(y, s >= 0.5), sk.precision_score(y, s >= 0.5)
    assert re.search(
        r"big 1,185 cases {:.3f} \S+ to \S+ {:.1%} \S+ to \S+ {:.1%}".format(*cells), text
    )
    assert "small 15 cases; too few to judge: 15 rows" in text


SCORES = {
    "float32": lambda s: s.round(2).astype(np.float32),
    "float16": lambda s: s.astype(np.float16),
    "logits": lambda s: np.log(s / (1 - s)),
    "integers": lambda s: (s * 900).astype(int) - 300,
    "adjacent floats": lambda s: 1 + (s * 50).round() * 2.0**-52,
    "huge": lambda s: (s - 0.5) * 1.7e308 * 2,
    "tiny": lambda s: s * 1e-300,
    "constant": lambda s: s * 0 + 0.5,
}


@pytest.mark.parametrize("kind", SCORES)
def test_every_stop_has_the_librarys_counts_at_its_printed_threshold(
    backend, read, data, tmp_path, kind
):
    s, w = SCORES[kind](data.weak), np.floor(data.w)
    read(data.y, s, sample_weight=w, metrics=["recall"], plots=backend == "numba")
    (stops,) = stops_in(tmp_path)
    for k, text in enumerate(stops["thresholds"]):
        counts = fm.evaluate(data.y, s, CELLS, threshold=float(text), sample_weight=w)
        assert {x: stops["counts"][x][k] for x in CELLS} == dict(counts), text
    assert stops["counts"]["fn"][0] == stops["counts"]["tp"][-1] == 0
    for price in (0.1, 1, 3, 40):
        totals = np.add(stops["counts"]["fp"], np.multiply(price, stops["counts"]["fn"]))
        best = fm.best_threshold(data.y, s, fm.Costs(fp=1, fn=price), sample_weight=w)
        assert totals.min() == pytest.approx(best.value)


def test_scores_without_a_threshold_get_one_and_say_how(read, data, tmp_path):
    s, costs = 10 * data.strong, fm.Costs(fp=1, fn=data.w)
    assert "about as many alerts as there are positives" in read(data.y, s)
    (stops,) = stops_in(tmp_path)
    assert (s >= float(stops["thresholds"][stops["start"]])).sum() == data.y.sum()
    text, best = read(data.y, s, costs=costs), fm.best_threshold(data.y, s, costs)
    assert f"the total is {best.value:.3g}; expect" in text and "the cheapest threshold" in text


def test_any_container_and_coding_gives_the_same_report(read, data):
    expected = read(data.y, data.weak).replace("“1”", "“bad”")
    names, pair = np.where(data.y, "bad", "good"), np.column_stack([data.weak, 1 - data.weak])
    assert read(pd.Series(names, dtype="category"), pair, pos_label="bad") == expected
    assert read(pl.Series(names), pl.Series(data.weak), pos_label="bad") == expected


@pytest.mark.parametrize(
    ("y", "p", "options", "said"),
    [
        ([0, 0, 0], [0.1, 0.2, 0.9], {}, "has no positives to catch; no alert is real"),
        ([1], [0.9], {"by": ["a"]}, "Only one class occurs"),
        ([0, 1], [0.1, 0.2], {"threshold": 0.5}, "undefined as no row is predicted positive"),
        ([0, 1, 1], [0.1, 0.9, 0.2], {"sample_weight": [1, 0, 0], "by": [1, 2, 2]}, "one class"),
        ([0, 1], {"a": [True, True], "b": [0.3, 0.6]}, {}, "1 alert in 2 is real"),
        ([0, 1], [0.3, 0.6], {"threshold": np.float32(7)}, "it raises no alerts"),
        ([1e60, 0.5, 3], [0, 1e60, 1], {"by": [1, 1, 2]}, "off by 6.67e+59"),
        ([1e-100, 0, 3e-100], [0, 1e-100, 0], {}, "off by 1.67e-100"),
        ([2.5], [3.0], {"by": ["a"]}, "is off by 0.5 on average"),
        ([2.5] * 3, [1, 2, 3], {"cluster": [1, 1, 2], "by": [1, 1, 2]}, "little to go on"),
        ([0, 2], np.eye(3)[:2], {"labels": [0, 1, 2]}, "50 of every 100 cases"),
        ([0] * 60_000, np.linspace(0, 1, 60_000), {}, "undefined as y_true holds only one class"),
    ],
)
def test_degenerate_data_gives_a_page_that_says_so(backend, read, y, p, options, said):
    text = read(y, p, plots=backend == "numba", **options)
    assert said in text and not re.search(r"\b(nan|inf|None)\b", text)


def test_the_largest_inputs_stay_under_two_megabytes(tmp_path):
    rng, n, path = np.random.default_rng(0), 20_000, tmp_path / "large.html"
    y, long = rng.random(n) < 0.5, '<&"' * 2000
    models = {f"{k}{long}": rng.beta(1 + k * y / 9, 1) for k in range(12)}
    options = {"by": np.array([f"{k}{long}" for k in range(900)], object)[rng.integers(0, 900, n)]}
    options |= {"sample_weight": rng.random(n), "path": path, "title": long}
    costs = fm.Costs(**{cell: rng.random(n) * (1 + 9 * (cell[0] == "f")) for cell in CELLS})
    betas = [fm.metric("fbeta", beta=k + 1) for k in range(49)]
    fm.report(y, models, costs=costs, metrics=["roc_auc", *betas], **options)
    assert path.stat().st_size < 2e6
    assert "Of 12 models, this shows the first and the 7 others" in path.read_text("utf-8")
    shown = re.findall(r"<option[^>]*>(\d+)", path.read_text("utf-8"))
    assert shown == [*map(str, [0, *range(5, 12)])]
    assert "do not fit on the page" in path.read_text("utf-8")
    assert fm.report(rng.random(n), models, **options).stat().st_size < 2e6
    classes = rng.integers(0, 600, (2, n))
    assert fm.report(*classes, task="multiclass", **options).stat().st_size < 2e6


def test_the_same_input_gives_the_same_bytes_whatever_the_style(tmp_path, data):
    first = fm.report(data.y, data.weak, path=tmp_path / "a.html").read_bytes()
    with matplotlib.rc_context({"axes.facecolor": "black"}), fm.config_context(threads=1):
        before = dict(matplotlib.rcParams)
        assert fm.report(data.y, data.weak, path=tmp_path / "b.html").read_bytes() == first
        assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        ([0, 1], {"m": [0.1, np.nan]}, {}, r"y_pred\['m'\] at position 1 is NaN"),
        (["a", "b"], [0.1, 0.9], {}, "pos_label"),
        ([0, 1], [0.1, 0.9], {"sample_weight": [1, -1]}, "sample_weight at position 1"),
        ([0, 1], [0.1, 0.9], {"by": [1]}, "by has 1 rows"),
        ([0, 1], [0.1, 0.9], {"every": "1d"}, "give time too"),
        ([0, 1], [0.1, 0.9], {"time": [1, 2], "every": "1d"}, "every must be a number"),
        ([0, 1], {"a": [0.1, 0.9]}, {"threshold": {"b": 0.5}}, "'b', which is not a model"),
        ([0, 1], None, {}, "y_pred is missing"),
        ([0, 1], [0.1, 0.9], {"costs": {"fp": 1}}, "fm.Costs"),
        ([0, 1], [0.1, 0.9], {"costs": fm.Costs(fn=[1, 2, 3])}, "fn has 3 rows"),
        ([0, 1], [0.1, 0.9], {"confidence_level": 95}, "confidence_level"),
        ([0, 1], [0.1, 0.9], {"rng": -1}, "rng"),
        ([0, 1], [0.1, 1.9], {"metrics": ["brier"]}, "probability"),
        (["a", "b"], ["a", "b"], {"pos_label": "a", "metrics": ["roc_auc"]}, "needs scores"),
        ([0.5, 1], [0.1, 0.9], {"threshold": 0.5}, "task is regression"),
        ([0, 1, 2], np.eye(3), {"task": "binary"}, "does not suit"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_file(tmp_path, y, p, options, message):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        fm.report(y, p, path=path, **options)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
