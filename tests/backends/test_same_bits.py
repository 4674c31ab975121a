"""Small work may go to either twin of a primitive, so the two must agree to the last bit."""

import inspect

import numpy as np
import pytest
import scipy.sparse

import fastmetrics as fm
from fastmetrics import backends
from fastmetrics.backends import compiled, vectorised
from fastmetrics.backends.datatypes import Beyond, Scored, Term
from fastmetrics.backends.draws import strata_of
from fastmetrics.backends.protocol import SAME_BITS, Backend
from fastmetrics.backends.switching import is_large
from fastmetrics.definitions.probability import one_hot_error
from fastmetrics.definitions.ranking import PRECISION_AREA
from fastmetrics.statistics.tally import grouped_order
from tests import naive
from tests.families import FAMILIES, draw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_identical(found, expected, name):
    if isinstance(expected, tuple | list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_identical(ours, theirs, name)
        return
    np.testing.assert_array_equal(found, expected, name)
    if np.asarray(expected).dtype.kind == "f":
        assert np.asarray(found).dtype == np.asarray(expected).dtype, name


class BothTwins:
    """A back end that runs both twins of each call, and compares them."""

    def __init__(self):
        self.called = set()

    def __getattr__(self, name):
        def call(*arguments, **named):
            self.called.add(name)
            found = getattr(compiled, name)(*arguments, **named)
            if name in SAME_BITS and not is_large(arguments):
                expected = getattr(vectorised, name)(*arguments, **named)
                if name == "sweep_short":  # None sends the caller on to `sweep`
                    score, labels, terms = arguments
                    expected = found and vectorised.sweep([Scored(score, labels == 1)], 1, terms)
                assert_identical(found, expected, name)
            return found

        return call


@pytest.fixture(autouse=True)
def both(monkeypatch):
    monkeypatch.setitem(backends._loaded, "numba", BothTwins())
    with fm.config_context(backend="numba"):
        yield backends.backend()


def test_both_packages_offer_just_what_the_protocol_names():
    def offered(owner):
        functions = inspect.getmembers(owner, inspect.isfunction)
        return {
            name: [x for x in inspect.signature(function).parameters if x != "self"]
            for name, function in functions
            if not name.startswith("_")
        }

    assert offered(compiled) == offered(vectorised) == offered(Backend)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_metric_whole_by_group_and_resampled(family):
    names, rng = list(naive.FAMILIES[family]), np.random.default_rng(0)
    for n in (37, 129, 2049, 7000):
        y, p, w = draw(family, n, weighted=True)
        w = w * rng.random(n)
        by = np.where(np.arange(n) < n // 2, 0, rng.geometric(0.1, n))
        for weights in (None, w):
            fm.evaluate(y, p, names, sample_weight=weights)
            fm.evaluate(y, p, names, sample_weight=weights, by=by)
        if n == 129:
            fm.bootstrap(y, p, names, sample_weight=w, n_resamples=40, rng=0, method="percentile")
            fm.evaluate(y, p, names, sample_weight=w, by=by == 0, ci=True)


def test_warmup_reaches_every_usual_primitive(both):
    fm.warmup()
    unusual = {"as_term", "discounted_gain", "scatter_max", "sparse_outcomes"}
    assert {name for name in vars(Backend) if name[0] != "_"} - both.called <= unusual


@pytest.mark.parametrize("order", ["runs", "shuffled"])
def test_queries(order):
    rng = np.random.default_rng(2)
    query = np.sort(rng.geometric(0.05, 5000)) if order == "runs" else rng.geometric(0.05, 5000)
    grades, scores = rng.integers(0, 3, 5000), rng.normal(size=5000).round(1)
    fm.evaluate(grades, scores, ["ndcg@10", "map", "mrr"], query=query)


@pytest.mark.parametrize("n", [1, 2, 300, 40_000])
@pytest.mark.parametrize("shape", ["plain", "rising", "falling", "float32", "neighbours"])
def test_ties_are_added_in_one_order(both, n, shape):
    rng = np.random.default_rng(n)
    score = np.where(rng.random(n) < 0.5, rng.normal(size=n), rng.normal(size=n).round(1))
    score = {
        "rising": np.sort(score),
        "falling": np.sort(score)[::-1],
        "float32": score.astype(np.float32),
        "neighbours": np.append(1 + rng.integers(0, 50, n - 1) * 2.0**-52, -1e300),
    }.get(shape, score)
    weights = rng.random(n) * (rng.random(n) < 0.9)
    for w, group in [(None, None), (weights, None), (weights, rng.integers(0, 3, n, np.int32))]:
        rows, n_groups = Scored(score, rng.random(n) < 0.4, w, group), 1 if group is None else 3
        beyond = Beyond(np.full((n_groups, 2), 0.3), np.full((n_groups, 2), n + 0.7))
        for around in (None, beyond):
            both.sweep([rows], n_groups, [PRECISION_AREA], around)
        for running in (False, True):
            both.tally([rows.take(slice(n // 2)), rows.take(slice(n // 2, n))], n_groups, running)
        order, ends = grouped_order(score, group, n_groups)
        both.rivals_above(rows, order, ends), both.precision_slopes(rows, order, ends)


@pytest.mark.parametrize("width", [2, 32, 33, 192, 193, 2500])
@pytest.mark.parametrize("n", [1, 20])
def test_rows_of_any_width(both, n, width):
    rng = np.random.default_rng(width)
    p, y = rng.random((n, width)), rng.integers(0, width, n)
    both.fold_rows(Term(one_hot_error), y, p)
    both.discounted_gain(rng.random(p.shape), p.round(2), 1 / np.log2(np.arange(width) + 2))


def test_the_remaining_primitives(both):
    rng = np.random.default_rng(1)
    x, w = rng.normal(size=(2, 5000))
    both.trapezoids(np.sort(x), w)
    both.factorize(x.round(1)), both.ascending(x), both.bin_of(x, np.linspace(-1, 1, 9))
    both.sparse_outcomes(*(scipy.sparse.csr_array(v.reshape(50, -1) > 1) for v in (x, w)))
    counts = both.draw_counts(np.arange(3, dtype=np.uint64), strata_of(np.array([0, 5000])))
    both.lane_sums(counts, None, [x, None, w]), both.lane_max(counts, None, x, (w > 0) * 1, 2)
    both.running_weights(counts[:, 0].copy(), x, np.append(w[1:] > 0, True))


@pytest.mark.parametrize("width", [3, 16, 17, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_first_highest_column_wins(both, width, dtype):
    scores = np.random.default_rng(width).normal(size=(50, width)).round().astype(dtype)
    np.testing.assert_array_equal(both.highest_columns(scores), scores.argmax(axis=1))
    for bad in (np.nan, np.inf, -np.inf):
        scores[7, -1] = bad
        assert both.highest_columns(scores) is None
