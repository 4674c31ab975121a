"""Every entry point against every option that makes sense for it, from every kind of data.

An option must change the answer, and must do so alike for arrays and for named columns. Where an
entry gives plain values, they must also be scikit-learn's on the right rows.
"""

import contextlib
import io
import json
import re
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk

import fastmetrics as fm
from fastmetrics.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODELS, N = ["old", "new"], 1200
FEW = {"n_resamples": 64, "rng": 0}


def make_frame():
    rng = np.random.default_rng(0)
    y, shop = rng.random(N) < 0.45, np.where(np.arange(N) // 20 % 2, "b", "a")
    drift = np.convolve(rng.normal(size=N + 29), np.ones(30) / 6, "valid")  # makes time matter
    frame = pd.DataFrame({"y": y.astype(int), "word": np.where(y, "bad", "good"), "shop": shop})
    for model, skill in zip(MODELS, (1.2, 2.2), strict=True):
        margin = skill * (2 * y - 1) * (np.where(shop == "a", 1, 0.1) + 0.3 * drift)
        frame[model] = 1 / (1 + np.exp(-margin - rng.normal(size=N)))
    frame["holed"] = frame.new.where(np.arange(N) % 7 > 0)
    return frame.assign(
        w=rng.random(N), amount=rng.gamma(2, 9, N), user=np.arange(N) // 20, t=np.arange(N)
    )


FRAME = make_frame()
COLUMNS = ("sample_weight", "by", "cluster", "time", "query")


def cubic_error(y, p):
    return np.mean(abs(y - p) ** 3)


class Case(NamedTuple):
    """Keywords, with names for columns. A call with only those in `without` must differ."""

    keywords: dict
    metric: object = "roc_auc"
    truth: str = "y"
    new: str = "new"
    without: tuple = ()


OPTIONS = {
    "plain": Case({}),
    "sample_weight": Case({"sample_weight": "w"}),
    "by": Case({"by": "shop"}),
    "cluster": Case({"cluster": "user"}),
    "time": Case({"time": "t"}),
    "every": Case({"time": "t", "every": 400}, without=("time",)),
    "window": Case({"time": "t", "every": 400, "window": 800}, without=("time", "every")),
    "query": Case({"query": "user"}),
    "threshold": Case({"threshold": {"old": 0.3, "new": 0.6}}, "recall"),
    "pos_label": Case({"pos_label": "bad"}, truth="word"),
    "drop_missing": Case({"drop_missing": True}, new="holed"),
    "costs": Case({"threshold": 0.4}, fm.Costs(fp=5, fn="amount")),
    "function": Case({}, cubic_error),
}


def expected(case):
    """Each model's value in each group, from pandas and scikit-learn."""
    keywords, frame = case.keywords, FRAME.assign(new=FRAME[case.new]).dropna(subset="new")

    def value(rows, model):
        w, cut = rows.w if "sample_weight" in keywords else None, keywords.get("threshold")
        flagged = cut and (rows[model] >= (cut[model] if isinstance(cut, dict) else cut))
        if isinstance(case.metric, fm.Costs):
            return 5 * (flagged & (rows.y == 0)).sum() + rows.amount[~flagged & (rows.y == 1)].sum()
        if case.metric == "recall":
            return sk.recall_score(rows.y, flagged)
        if "query" in keywords:
            return np.mean([sk.roc_auc_score(x.y, x[model]) for _, x in rows.groupby("user")])
        if callable(case.metric):
            return case.metric(rows.y, rows[model])
        return sk.roc_auc_score(rows.y, rows[model], sample_weight=w)

    groups = [x for _, x in frame.groupby("shop")] if "by" in keywords else [frame]
    if "every" in keywords:
        span = keywords.get("window", 400)
        groups = [frame[frame.t.between(end - span, end - 1)] for end in (400, 800, 1200)]
    return np.array([[value(rows, model) for rows in groups] for model in MODELS])


# Each entry takes (y, models, metric, **keywords), and gives its values and anything else it says.


def of_results(results):
    cells = results.estimates(next(iter(results)))
    return cells.value, cells.low


def streamed(y, models, metric, **keywords):
    of_batch = {x: keywords.pop(x) for x in {*COLUMNS, "data", "drop_missing"} & keywords.keys()}
    accumulator = fm.Accumulator([metric], ci=True, **keywords)
    return of_results(accumulator.update(y, models, **of_batch).result())


def from_files(y, models, metric, data, **keywords):
    return of_results(
        fm.evaluate_files(data, truth=y, pred=models, metrics=[metric], ci=True, **keywords)
    )


def compared(y, models, metric, **keywords):
    if isinstance(cuts := keywords.get("threshold"), dict):
        keywords["threshold"] = {"a": cuts["new"], "b": cuts["old"]}
    return of_results(fm.compare(y, models["new"], models["old"], [metric], **FEW, **keywords))


def ranked(y, models, metric, **keywords):
    rows = {x["model"]: x for x in fm.leaderboard(y, models, metric, rng=0, **keywords)}
    return [[rows[x]["value"]] for x in MODELS], [rows[x]["low"] for x in MODELS]


def lone(call):
    """For calls about one model's scores."""

    def entry(y, models, metric, **keywords):
        if isinstance(cuts := keywords.get("threshold"), dict):
            keywords["threshold"] = cuts["new"]
        found = call(y, models["new"], metric, **keywords)
        rows = found.to_records() if hasattr(found, "to_records") else [vars(found)]
        return None, [x for row in rows for x in row.values() if isinstance(x, float)]

    return entry


def beside(keyword):
    """The column "shop", given as the other columns are."""
    return lambda keywords: {keyword: "shop" if "data" in keywords else FRAME[["shop"]]}


def with_shop(call, keyword, wrap=lambda metric: [metric]):
    return lone(lambda y, p, m, **k: call(y, p, wrap(m), rng=0, **beside(keyword)(k), **k))


def as_objective(metric):
    return metric if isinstance(metric, fm.Costs) else "f1"


def reported(y, models, metric, **keywords):
    more = {"costs": metric} if isinstance(metric, fm.Costs) else {"metrics": [metric]}
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr("fastmetrics.reporting.figures.pictures", lambda *_: [])
        page = fm.report(y, models, path=f"{folder}/page.html", **more, **keywords).read_text(
            "utf-8"
        )
    text = re.sub(r"<(script|style).*?</\1>|<img.*?>", "", page, flags=re.S)
    return None, [float(x) for x in re.findall(r"\d+\.?\d*", text)]


def command(name):
    def entry(y, models, metric, data, **keywords):
        words = [name, str(data), "--truth", y, "--format", "json", *["--ci"] * (name == "score")]
        words += [f"--pred={model}={column}" for model, column in models.items()]
        words += (
            ["--costs", "fp=5,fn=amount", "--metrics", "f1"]
            if isinstance(metric, fm.Costs)
            else ["--metrics", metric]
        )
        for keyword, value in keywords.items():
            flag = "--" + keyword.replace("sample_", "").replace("_", "-")
            each = [f"{k}={x}" for k, x in value.items()] if isinstance(value, dict) else [value]
            words += [flag if x is True else f"{flag}={x}" for x in each]
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
            main(words)
        rows = [x for x in json.loads(printed.getvalue()) if x["metric"] in (metric, "cost")]
        values = np.array([x["value"] for x in rows]).reshape(2 if name == "score" else 1, -1)
        return values, [x["low"] for x in rows]

    return entry


class Entry(NamedTuple):
    call: Callable
    # The options that mean nothing here.
    lacks: str = ""
    only_files: bool = False


GROUPS = "by every window"
OF_SCORES = f"{GROUPS} query threshold function"
ENTRIES = {
    "evaluate": Entry(lambda y, p, m, **k: of_results(fm.evaluate(y, p, [m], **k)), "cluster time"),
    "evaluate with ci": Entry(
        lambda y, p, m, **k: of_results(fm.evaluate(y, p, [m], ci=True, **k))
    ),
    "evaluate_files": Entry(from_files, "function", only_files=True),
    "Accumulator": Entry(streamed, "function"),
    "bootstrap": Entry(lambda y, p, m, **k: of_results(fm.bootstrap(y, p, [m], **FEW, **k))),
    "compare": Entry(compared),
    "leaderboard": Entry(ranked, GROUPS),
    "gaps": Entry(with_shop(fm.gaps, "by"), GROUPS),
    "segments": Entry(with_shop(fm.segments, "by"), GROUPS),
    "slices": Entry(with_shop(fm.slices, "features", lambda metric: metric), GROUPS),
    "delong": Entry(lone(lambda y, p, _, **k: fm.delong(y, p, **k)), f"{OF_SCORES} costs"),
    "roc_band": Entry(
        lone(lambda y, p, _, **k: fm.roc_band(y, p, **FEW, **k)), f"{OF_SCORES} costs"
    ),
    "pr_band": Entry(lone(lambda y, p, _, **k: fm.pr_band(y, p, **FEW, **k)), f"{OF_SCORES} costs"),
    "best_threshold": Entry(
        lone(
            lambda y, p, m, threshold=None, **k: fm.best_threshold(
                y, p, as_objective(m), **FEW, **k
            )
        ),
        OF_SCORES,
    ),
    "threshold_table": Entry(
        lone(lambda y, p, m, threshold=None, **k: fm.threshold_table(y, p, [as_objective(m)], **k)),
        f"{OF_SCORES} cluster time",
    ),
    "report": Entry(reported, "window"),
    "fastmetrics score": Entry(command("score"), "function", only_files=True),
    "fastmetrics compare": Entry(command("compare"), "function", only_files=True),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    FRAME[:500].to_parquet(folder / "0.parquet")
    FRAME[500:].to_parquet(folder / "1.parquet")
    return {
        "files": folder,
        "pandas": FRAME,
        "polars": pl.from_pandas(FRAME).lazy(),
        "arrow": pa.Table.from_pandas(FRAME),
        "dask": dd.from_pandas(FRAME, npartitions=2),
    }


def run(entry, case, data=None):
    keywords = dict(case.keywords)
    models, metric = {"old": "old", "new": case.new}, case.metric
    if data is not None:
        return entry.call(case.truth, models, metric, data=data, **keywords)
    if isinstance(metric, fm.Costs):
        metric = fm.Costs(fp=5, fn=FRAME.amount)
    keywords = {k: FRAME[x] if k in COLUMNS else x for k, x in keywords.items()}
    return entry.call(
        FRAME[case.truth], {k: FRAME[x] for k, x in models.items()}, metric, **keywords
    )


def numbers(outcome):
    return np.concatenate([np.ravel(x) for x in outcome if x is not None])


@pytest.mark.parametrize(
    ("name", "option"),
    [(name, x) for name, entry in ENTRIES.items() for x in OPTIONS if x not in entry.lacks.split()],
)
def test_an_option_works_alike_from_every_source(sources, name, option):
    entry, case = ENTRIES[name], OPTIONS[option]
    needs_names = entry.only_files or (name, option) == ("Accumulator", "costs")
    plain = sources["files"] if needs_names else None
    first = run(entry, case, plain)
    assert np.isfinite(numbers(first)).any()
    if first[0] is not None:
        values = expected(case)
        np.testing.assert_allclose(
            first[0], np.diff(values, axis=0) if "compare" in name else values
        )
    if option in (*COLUMNS, "every", "window", "threshold"):
        fewer = {k: case.keywords[k] for k in case.without}
        fewer |= {"threshold": 0.5} if option == "threshold" else {}
        other = run(entry, case._replace(keywords=fewer), plain)
        assert not np.array_equal(numbers(first), numbers(other))
    if name == "report":  # its page names the columns, so only two sources of names can be alike
        first = run(entry, case, FRAME)
    for source, data in sources.items():
        is_streamed = name.startswith("evaluate") and source in ("files", "dask")
        if entry.only_files or (name == "report" and source != "files"):
            continue
        if option == "function" and is_streamed and (name, source) != ("evaluate with ci", "files"):
            with pytest.raises(ValueError, match="rows"):
                run(entry, case, data)
        else:
            np.testing.assert_allclose(
                numbers(run(entry, case, data)), numbers(first), err_msg=source
            )
