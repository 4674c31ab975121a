"""`query=`, against trec_eval, naive twins and a loop over the queries."""

import pickle
from fractions import Fraction
from functools import partial
from itertools import permutations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import pytrec_eval
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

import fastmetrics as fm
from tests import naive
from tests.families import assert_same

ignoring_undefined = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
TREC = {
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "map": "map",
    "map@5": "map_cut_5",
    "mrr": "recip_rank",
    "precision@10": "P_10",
    "recall@5": "recall_5",
    "hit_rate@5": "success_5",
}
MIXED = [*TREC, "roc_auc", "mae"]


def judged(n_queries=60, longest=25, tied=False, share=0.3, seed=0):
    """Ragged lists, of which some have nothing relevant, with the query's weight and region."""
    rng = np.random.default_rng(seed)
    number = np.arange(n_queries).repeat(rng.integers(1, longest, n_queries))
    y = rng.integers(1, 4, len(number)) * (rng.random(len(number)) < share)
    s = (
        rng.permutation(len(number)) / 8
        if not tied
        else rng.integers(-2, 4, len(y)) + (y > 1) * 1.0
    )
    q, w = rng.permutation(n_queries)[number] * 7 - 20, rng.integers(0, 8, n_queries)[number] / 4
    return pd.DataFrame({"q": q, "y": y, "s": s, "w": w, "region": number % 3})


def values(results):
    return results.columns()["value"]


@ignoring_undefined
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("size", [(60, 25, False, 0.3), (4, 2000, False, 0.6)])
def test_each_query_equals_trec_eval(backend, size, shuffled):
    rows = judged(*size)
    rows.loc[::11, "y"] *= -1  # trec_eval takes these as not relevant
    rows.loc[rows.q.duplicated() & (rows.index % 5 == 0), "s"] = -np.inf
    rows = rows.sample(frac=1, random_state=0) if shuffled else rows
    truths, run = (
        {
            str(q): dict(zip(map(str, x.index), x[name].tolist(), strict=True))
            for q, x in some.groupby("q")
        }
        for name, some in (("y", rows), ("s", rows[rows.s > -np.inf]))
    )
    expected = pytrec_eval.RelevanceEvaluator(truths, set(TREC.values())).evaluate(run)
    each = fm.evaluate("y", "s", TREC.keys(), data=rows, query="q", by="q")
    means = fm.evaluate(rows.y.values, rows.s.values, TREC.keys(), query=rows.q.values)
    for ours, theirs in TREC.items():
        wanted = {int(q): found[theirs] for q, found in expected.items()}
        assert dict(each[ours]) == pytest.approx(wanted, abs=1e-12), ours
        assert means[ours] == pytest.approx(np.mean(list(wanted.values())), abs=1e-12)
    assert set(means.columns()["n"]) == {size[0]}


@ignoring_undefined
def test_tied_lists_equal_the_naive_twins(backend):
    rows = judged(longest=14, tied=True)
    rows.loc[::9, "s"] = -np.inf
    found = fm.evaluate("y", "s", naive.LISTS.keys(), data=rows, query="q", sample_weight="w")
    lists = [x for _, x in rows.groupby("q")]
    weights = [Fraction(x.w.iloc[0]) for x in lists]
    expected = {
        name: float(naive.mean([twin(x.y.tolist(), x.s.tolist()) for x in lists], weights))
        for name, twin in naive.LISTS.items()
    }
    assert_same(found, expected)


def test_a_tie_is_the_mean_of_its_orders(backend):
    y, names = (
        [0, 2, 0, 1, 0, 3],
        ["ndcg@3", "mrr", "mrr@2", "hit_rate@2", "precision@3", "recall@4"],
    )
    orders = np.array([[9, *x, -9] for x in permutations(range(4))])
    expected = fm.evaluate(y * 24, orders.ravel(), names, query=np.arange(24).repeat(6))
    assert_same(fm.evaluate(y, [9, 0.0, -0.0, 0, 0, -9], names, query=[0] * 6), dict(expected))


def test_map_is_average_precision_with_ties_too(backend):
    rows = judged(tied=True, share=0.6)
    rows = rows[rows.groupby("q").y.transform("max") > 0]
    expected = np.mean([average_precision_score(x.y > 0, x.s) for _, x in rows.groupby("q")])
    found = fm.evaluate("y", "s", ["map", "average_precision", "map@99"], data=rows, query="q")
    assert list(found.values()) == pytest.approx([expected] * 3)
    # A tie of four holds two hits and ranks 2 to 5: half a hit is expected within the first two.
    cut = fm.evaluate([1, 1, 1, 0, 0], [9, 1, 1, 1, 1], ["map@2"], query=[0] * 5)["map@2"]
    assert cut == pytest.approx((1 + 0.5 * 1.5 / 2) / 3)


def test_other_metrics_leave_out_undefined_queries_in_one_warning(backend):
    rows = judged()
    rows["w"] = np.random.default_rng(1).random(len(rows))
    lists = [x for _, x in rows.groupby("q")]
    both = [x for x in lists if x.y.min() == 0 < x.y.max()]
    with pytest.warns(fm.UndefinedMetricWarning) as caught:
        found = fm.evaluate("y", "s", ["roc_auc", "mae"], data=rows, query="q", sample_weight="w")
    assert len(caught) == 1
    assert f"roc_auc leaves out {60 - len(both)} of 60 queries" in str(caught[0].message)
    areas = [roc_auc_score(x.y > 0, x.s, sample_weight=x.w) for x in both]
    assert found["roc_auc"] == pytest.approx(np.average(areas, weights=[x.w.mean() for x in both]))
    errors = [np.average(abs(x.y - x.s), weights=x.w) for x in lists]
    assert found["mae"] == pytest.approx(np.average(errors, weights=[x.w.mean() for x in lists]))


def test_a_query_with_nothing_relevant_scores_zero_and_is_counted():
    y, s, q = [1, 0, 0, 0, 0], [2, 1, 2, 1, 1], list("aabbc")
    stream = fm.Accumulator(TREC.keys()).update(y[:4], s[:4], query=q[:4])
    stream.update(y[4:], s[4:], query=q[4:])
    for run in (lambda: fm.evaluate(y, s, TREC.keys(), query=q), stream.result):
        with pytest.warns(fm.UndefinedMetricWarning, match="relevant in 2 of 3 queries") as caught:
            assert_same(run(), dict.fromkeys(TREC, 1 / 3) | {"precision@10": 1 / 30})
        assert len(caught) == 1


def test_unretrieved_rows_rank_last_and_are_not_flagged():
    y, s, q = [1, 0, 1, 0], [0.9, 0.2, -np.inf, -np.inf], [0] * 4
    found = fm.evaluate(y, s, ["roc_auc", "recall", "recall@4", "map"], query=q)
    assert list(found.values()) == [0.625, 0.5, 0.5, 0.5]
    assert fm.evaluate(y, s, ["flagged"], query=q, threshold=-5)["flagged"] == 0.5
    with pytest.raises(ValueError, match="y_pred at position 2 is -inf"):
        fm.evaluate(y, s, ["map", "brier"], query=q)


def test_words_functions_costs_and_models():
    y, q = ["hit", "miss", "miss", "hit"], [["a", "a", "a", "a"], [1, 1, 2, 2]]
    models = {"old": [2, 1, 2, 1], "new": [2, 1, 1, 2]}
    metrics = ["mrr", fm.Costs(fp=[1, 1, 8, 1], fn=2), lambda y, p: p[0]]
    found = fm.evaluate(y, models, metrics, query=q, pos_label="hit", threshold=2)
    assert values(found).reshape(2, 3).tolist() == [[0.75, 5, 2], [1, 0, 1.5]]


@ignoring_undefined
@pytest.mark.parametrize(
    "ids", [lambda q: q, lambda q: q * 2**50, lambda q: q / 4, lambda q: "q" + q.astype(str)]
)
def test_row_order_and_the_type_of_ids_do_not_matter(backend, ids):
    rows = judged(tied=True)
    expected = values(fm.evaluate("y", "s", MIXED, data=rows, query="q", by="region"))
    rows["q"] = ids(rows.q)
    halves = pd.concat([rows[::2], rows[1::2]])
    for data in (rows, halves, pl.from_pandas(rows.sample(frac=1, random_state=0))):
        found = fm.evaluate("y", "s", MIXED, data=data, query="q", by="region")
        np.testing.assert_allclose(values(found), expected, rtol=1e-12)
        whole = fm.evaluate("y", "s", ["ndcg"], data=data, query="q")["ndcg"]
        assert whole == pytest.approx(np.mean(list(found["ndcg"].values())))


@ignoring_undefined
def test_chunks_and_threads_change_no_bit():
    rows = judged(9000, 80, tied=True)

    def each(**settings):
        with fm.config_context(**settings):
            return values(fm.evaluate("y", "s", TREC.keys(), data=rows, query="q", by="q"))

    serial = each(backend="numba", threads=1)
    np.testing.assert_array_equal(each(backend="numba", threads=4), serial)
    np.testing.assert_array_equal(each(backend="numpy"), serial)
    last = rows[rows.q == rows.q.max()]
    assert_same(
        fm.evaluate("y", "s", TREC.keys(), data=last, query="q"),
        dict(zip(TREC, serial[-8:], strict=True)),
    )


@ignoring_undefined
def test_periods_and_windows_take_the_queries_within_them():
    rows = judged().assign(t=lambda x: x.region * 10 + x.index % 10)
    found = fm.evaluate("y", "s", MIXED, data=rows, query="q", time="t", every=10, window=20)
    last = fm.evaluate("y", "s", MIXED, data=rows[rows.t >= 10], query="q")
    assert_same({name: found[name][20] for name in MIXED}, dict(last))


@ignoring_undefined
@pytest.mark.parametrize("by", [None, "region"])
class TestEveryWayIn:
    @pytest.fixture
    def case(self, by):
        rows = judged(700, tied=True).assign(q=lambda x: "q" + x.q.astype(str), t=lambda x: -x.s)
        options = {"query": "q", "sample_weight": "w", "by": by}
        return rows, options, fm.evaluate("y", ["s", "t"], MIXED, data=rows, **options)

    def same(self, found, expected):
        pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-12)

    def test_streams_saved_and_merged(self, case, tmp_path):
        rows, options, expected = case
        parts = [
            fm.Accumulator(MIXED).update("y", ["s", "t"], data=batch, **options)
            for _, batch in rows.groupby(rows.q.str[-1])
        ]
        sum(parts[1:], fm.Accumulator(MIXED)).save(tmp_path / "state")
        loaded = pickle.loads(pickle.dumps(fm.Accumulator.load(tmp_path / "state")))
        first = rows[rows.q.str[-1] == "0"]
        self.same(loaded.update("y", ["s", "t"], data=first, **options).result(), expected)

    @pytest.mark.parametrize("n_partitions", [1, 3, 20])
    def test_queries_span_partitions(self, case, n_partitions):
        rows, options, expected = case
        frame = dd.from_pandas(rows.sample(frac=1, random_state=0, ignore_index=True), n_partitions)
        self.same(fm.evaluate("y", ["s", "t"], MIXED, data=frame, **options), expected)

    @pytest.mark.parametrize("limit", ["1GB", "100kB"])
    @pytest.mark.parametrize("suffix", ["csv", "parquet"])
    def test_queries_span_shards(self, case, tmp_path, suffix, limit):
        rows, options, expected = case
        for k in range(3):
            getattr(rows[k::3], f"to_{suffix}")(tmp_path / f"{k}.{suffix}", index=False)
        options |= {"truth": "y", "pred": ["s", "t"], "memory_limit": limit}
        self.same(fm.evaluate_files(tmp_path, metrics=MIXED, **options), expected)


def test_a_stream_has_queries_in_every_batch_or_in_none():
    y = np.array([1.0, 2.0])
    stream = fm.Accumulator(["mae"]).update(y, y, query=[1, 1])
    with pytest.raises(ValueError, match="some batches have query"):
        stream.update(y, y)
    with pytest.raises(ValueError, match="some batches have query"):
        fm.Accumulator(["mae"]).update(y, y).merge(stream)
    assert stream.reset().update(y, y + 1).result()["mae"] == 1


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"query": None}, "ndcg.* with query="),
        ({"query": [1, 1]}, "query has 2 rows"),
        ({"query": np.array([1, 1])}, "query has 2 rows"),
        ({"query": [1, None, 2]}, "query at position 1 "),
        ({"query": pl.Series([1, None, 2])}, "query at position 1 "),
        ({"y_pred": [1, np.nan, 2]}, "y_pred at position 1 "),
        ({"y_pred": [1, np.inf, 2]}, "y_pred at position 1 "),
        ({"y_true": [1, np.nan, 2]}, "y_true at position 1 "),
        ({"y_true": ["a", "b", "a"]}, "pos_label"),
        ({"y_true": None}, "y_true is None"),
        ({"sample_weight": [1, 2, 1]}, "sample_weight at position 1 differs"),
        ({"sample_weight": [-1, -1, 1]}, "sample_weight at position 0 .* not negative"),
        ({"metrics": ["ndcg@0"]}, "k must be"),
        ({"metrics": ["mse@3"]}, "takes no parameters"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    call = {"y_true": [1, 0, 2], "y_pred": [3, 2, 1], "metrics": ["ndcg@2"], "query": [1, 1, 2]}
    with pytest.raises(ValueError, match=message):
        fm.evaluate(**call | changes)


@pytest.mark.parametrize("way", ["files", "dask"])
def test_an_error_after_an_exchange_names_the_query(way, tmp_path):
    rows = pd.DataFrame({"q": list("abab"), "y": [0.5, 1, 0, 0], "s": [0.5, 0.5, 0.5, np.inf]})
    rows[:2].to_csv(tmp_path / "0.csv", index=False)
    rows[2:].to_csv(tmp_path / "1.csv", index=False)
    data = tmp_path if way == "files" else dd.from_pandas(rows, 2)
    with pytest.raises(ValueError, match=r"(query 'b'|1.csv, line 3): column 's' is inf"):
        fm.evaluate("y", "s", ["ndcg"], data=data, query="q")


def test_files_may_hold_fractional_grades_and_unretrieved_rows(tmp_path):
    (tmp_path / "run.csv").write_text("q,y,s\n007,0.5,2\n7,1,1\n007,1.5,-inf\n")
    found = fm.evaluate_files(tmp_path, truth="y", pred="s", metrics=["ndcg"], query="q")
    assert found["ndcg"] == pytest.approx((1 + 0.5 / (1.5 + 0.5 / np.log2(3))) / 2)


@pytest.mark.parametrize("call", [partial(fm.evaluate, ci=True), partial(fm.bootstrap, rng=0)])
def test_an_interval_is_that_of_the_mean_of_the_queries_that_count(call):
    rows = judged(400)
    with pytest.warns(fm.UndefinedMetricWarning, match="leaves out") as caught:
        found = call("y", "s", ["ndcg", "roc_auc"], data=rows, query="q")
    assert len(caught) == 1
    with pytest.warns(fm.UndefinedMetricWarning):
        each = fm.evaluate("y", "s", ["ndcg", "roc_auc"], data=rows, query="q", by="q")
    for name, estimate in found.items():
        marks = [x for x in each[name].values() if x == x]
        ends = stats.ttest_1samp(marks, 0).confidence_interval()
        assert (estimate.low, estimate.high) == pytest.approx(ends, abs=(ends[1] - ends[0]) / 10)
