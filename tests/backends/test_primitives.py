import tracemalloc

import numpy as np
import pytest
import scipy.stats
import sklearn.metrics

import fastmetrics as fm
from fastmetrics.backends import compiled, elementwise, vectorised
from fastmetrics.backends.compiled import rare_positives, sorting
from fastmetrics.backends.datatypes import LARGEST, Scored, Term
from fastmetrics.backends.draws import strata_of, word
from tests import naive
from tests.families import assert_same

N = 150_000


def log_error(y, p, _):
    return abs(elementwise.log(y) / p - 1)


def log1p_error(y, p, _):
    return abs(elementwise.log1p(y) / p - 1)


def power_error(y, p, exponent):
    return abs(elementwise.power(y, exponent) / p - 1)


def test_the_vectorised_elementary_functions_are_accurate():
    rng = np.random.default_rng(0)
    wide = np.r_[
        np.exp(rng.uniform(-744, 709, N)), rng.uniform(0.5, 2, N), 5e-324, LARGEST, 1 + 2e-16
    ]
    small = np.r_[np.exp(rng.uniform(-700, 5, N)), -np.exp(rng.uniform(-700, -1e-9, N))]
    amounts = np.exp(rng.uniform(-20, 20, N))

    def worst(function, x, exact, parameter=0.0):
        term = Term(function, parameter, "max")
        error, _, in_domain = compiled.reduce_term(term, x, exact, None, (-LARGEST, LARGEST) * 2)
        assert in_domain
        return error

    assert worst(log_error, wide, np.log(wide)) < 5e-16
    assert worst(log1p_error, small, np.log1p(small)) < 7e-16
    assert worst(power_error, amounts, amounts**-1.7, -1.7) < 2e-14


def test_the_generator_is_splitmix64():
    """The first outputs for seed 1234567, from its reference implementation."""
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    words = word(np.full(3, 1234567, np.uint64), np.arange(3, dtype=np.uint64))
    assert words.tolist() == published


@pytest.mark.parametrize(("size", "margin"), [(7, 2.5), (100, 2.5), (10**8, np.log(25e6) ** 0.5)])
def test_counts_are_exactly_poisson(size, margin):
    _, _, (limits,), (leftovers,) = strata_of(np.array([0, size]))
    chances = np.diff(leftovers, prepend=0, append=1) * (2**16 - 1 - int(limits[-1]))
    chances[: len(limits)] += np.diff(limits.astype(int), prepend=-1)
    expected = scipy.stats.poisson.pmf(range(len(chances)), 1 - margin / size**0.5)
    np.testing.assert_allclose(chances / 2**16, expected, atol=1e-15)


@pytest.mark.parametrize("edges", [[0, 1, 4, 11, 200, 5000], [0, 70_001]])
def test_both_back_ends_draw_the_same_counts(edges):
    strata = strata_of(np.array(edges))
    for seeds in np.random.default_rng(0).bit_generator.random_raw((6, 3)):
        counts = compiled.draw_counts(seeds, strata)
        np.testing.assert_array_equal(counts, vectorised.draw_counts(seeds, strata))
        assert (np.diff(edges) == np.add.reduceat(counts, edges[:-1], dtype=int).T).all()


def test_a_rare_text_label_is_not_lost(backend):
    y = np.full(50_000, "common")
    y[[7, 30_001]] = "zebra", "ant"
    assert fm.confusion_matrix(y, y).diagonal().tolist() == [1, 49_998, 1]


def shapes():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=N)
    return {
        "logits": normal,
        "float32": normal.astype(np.float32),
        "all negative": -np.exp(normal),
        "sorted": np.sort(normal),
        "sorted down, with ties": np.sort(normal.round(2))[::-1],
        "sorted neighbours": np.append(-1e300, 1 + np.arange(N - 1) * 2.0**-52),
        "sorted but for one": np.append(np.sort(normal)[1:], 0.1),
        "constant": np.full(N, -0.25),
        "two values": np.where(normal > 1, LARGEST, -LARGEST),
        "piled at the ends": normal.clip(0, 1),
        "hundred values": (normal * 15).round(),
        "signed zeros": np.where(normal > 0, 0.0, -0.0) * 1,
        "heavy tails": rng.standard_cauchy(N) ** 9,
        "denormal": rng.integers(-500, 500, N) * 5e-324,
        "neighbours and an outlier": np.append(1 + rng.integers(0, N, N - 1) * 2.0**-52, -1e300),
        "integers": rng.integers(-(2**40), 2**40, N),
        "booleans": normal > 0,
    }


SHAPES = shapes()


@pytest.mark.parametrize("n", [5000, N])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_sort_is_exact_on_every_shape_of_scores(backend, shape, n):
    rng, scores = np.random.default_rng(1), SHAPES[shape][-n:]
    y, w, by = rng.random(n) < 0.3, rng.integers(0, 4, n), rng.integers(0, 2, n)

    def mann_whitney(y, scores):
        positives = y.sum()
        ranks = scipy.stats.rankdata(scores)[y].sum()
        return (ranks - positives * (positives + 1) / 2) / (positives * (len(y) - positives))

    expected = mann_whitney(y, scores)
    assert fm.roc_auc_score(y, scores) == pytest.approx(expected, rel=1e-14)
    assert fm.delong(y, scores).value == pytest.approx(expected, rel=1e-12)
    weighted = fm.roc_auc_score(y, scores, sample_weight=w)
    assert weighted == pytest.approx(mann_whitney(y.repeat(w), scores.repeat(w)), rel=1e-14)
    grouped = fm.evaluate(y, scores, ["roc_auc"], by=by)["roc_auc"][1]
    assert grouped == pytest.approx(mann_whitney(y[by == 1], scores[by == 1]), rel=1e-14)
    thresholds = fm.precision_recall_curve(y, scores, sample_weight=w)[2]
    np.testing.assert_array_equal(thresholds, np.unique(scores[w > 0]))


@pytest.mark.parametrize("package", [compiled, vectorised])
@pytest.mark.parametrize("shape", SHAPES)
def test_ascending_is_numpys_sort(package, shape):
    for values in (SHAPES[shape], SHAPES[shape][1:], SHAPES[shape][::-7], SHAPES[shape][-2100:]):
        before = values.copy()
        found = package.ascending(values)
        assert found.dtype == values.dtype
        np.testing.assert_array_equal(found, np.sort(values))
        np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("threads", [1, 2])
def test_words_sort_whatever_the_sizes_of_their_buckets(dtype, threads):
    rng, top = np.random.default_rng(4), np.iinfo(dtype)
    for n in [*range(250, 300), 5000, 1 << 15, (1 << 16) + 1, 300_000]:
        anywhere = rng.integers(0, top.max, n, dtype, endpoint=True)
        clumps = anywhere.repeat(rng.integers(14, 20, n))[:n] ^ (anywhere & dtype(7))
        nested = anywhere >> rng.integers(0, top.bits, n).astype(dtype)
        ends = np.where(anywhere & dtype(1), dtype(top.max), dtype(0))
        for words in (anywhere, rng.permutation(clumps), nested, ~nested, ends):
            fenced = np.r_[[dtype(5)] * 16, words, [dtype(5)] * 16]
            with fm.config_context(threads=threads):
                sorting.sort(fenced[16:-16], 0)
            np.testing.assert_array_equal(
                fenced, np.r_[[dtype(5)] * 16, np.sort(words), [dtype(5)] * 16]
            )


def test_a_weighted_curve_never_steps_back(backend):
    rng = np.random.default_rng(2)
    fpr, tpr, _ = fm.roc_curve(rng.random(N) < 0.01, rng.random(N), sample_weight=rng.random(N))
    assert min(np.diff(fpr).min(), np.diff(tpr).min()) >= 0
    assert fpr[-1] == tpr[-1] == 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_positive", [1, 3000])
def test_rare_positives_give_what_a_whole_sort_does(shape, n_positive):
    rng, scores = np.random.default_rng(5), SHAPES[shape]
    y = rng.permutation(N) < n_positive
    names = [name for name in naive.FAMILIES["scores"] if fm.metric(name).kind == "scores"]
    assert len(names) > 8
    for w in (None, rng.integers(0, 4, N) * 0.3 + y * (n_positive == 1)):
        with fm.config_context(backend="numpy"):
            expected = fm.evaluate(y, scores, names, sample_weight=w)
        found = []
        for threads in (1, 8):
            with fm.config_context(backend="numba", threads=threads):
                found.append(dict(fm.evaluate(y, scores, names, sample_weight=w)))
        assert_same(found[0], expected)
        assert found[0] == found[1]


def test_negatives_find_their_place_among_crowded_and_extreme_positives():
    rng = np.random.default_rng(6)
    scores, y = rng.normal(size=N), rng.random(N) < 0.01
    scores[:4000], y[:500] = 1 + rng.integers(0, 2000, 4000) * 2.0**-52, True
    scores[4000:4012], y[4000:4006] = [LARGEST, -LARGEST, 5e-324, -5e-324, 0.0, -0.0] * 2, True
    for kept in (
        y,
        y & (abs(scores) == LARGEST),
        y & (np.arange(N) >= 4000) & (np.arange(N) < 4006),
    ):
        score, tp, fp, *_ = rare_positives.tally_if_rare([Scored(scores, kept)], scores.dtype)
        edges, negatives = np.unique(scores[kept])[::-1], np.sort(-scores[~kept])
        np.testing.assert_array_equal(score[1:-1:2], edges)
        np.testing.assert_array_equal(fp[:-2:2], np.searchsorted(negatives, -edges, "left"))
        np.testing.assert_array_equal(fp[1:-1:2], np.searchsorted(negatives, -edges, "right"))
        assert (tp[-1], fp[-1]) == (kept.sum(), len(negatives))


def test_rare_positives_may_have_no_weight_or_come_in_mixed_batches(backend):
    rng = np.random.default_rng(7)
    y, scores = rng.random(2 * N) < 0.01, rng.random(2 * N, np.float32)
    with pytest.warns(fm.UndefinedMetricWarning):
        assert np.isnan(fm.roc_auc_score(y, scores, sample_weight=~y))
    w = np.append(np.ones(N), rng.random(N))
    stream = fm.Accumulator(["roc_auc"]).update(y[:N], scores[:N])
    stream.update(y[N:], scores[N:].astype(float), sample_weight=w[N:])
    expected = sklearn.metrics.roc_auc_score(y, scores, sample_weight=w)
    assert stream.result()["roc_auc"] == pytest.approx(expected, rel=1e-12)


def peak_bytes(call):
    with fm.config_context(backend="numba", threads=2):
        call()
        tracemalloc.start()
        call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize("shape", ["plain", "strided", "piled", "rare"])
def test_auc_stays_within_its_memory(shape):
    rng, n = np.random.default_rng(3), 10_000_000
    y, w = rng.integers(0, 2, n), rng.random(n, np.float32)
    scores = rng.random((n, 2))[:, 1] if shape == "strided" else rng.random(n)
    scores = scores.clip(0.6, 1) if shape == "piled" else scores
    y = (rng.random(n) < 0.013).astype(int) if shape == "rare" else y
    assert peak_bytes(lambda: fm.roc_auc_score(y, scores)) <= 12 * n
    assert peak_bytes(lambda: fm.roc_auc_score(y, scores, sample_weight=w)) <= 20 * n


def test_sums_and_counts_use_fixed_memory():
    y, p = np.zeros(40_000_000, np.int8), np.zeros(40_000_000, np.float32)
    y[::3], p[::2] = 1, 1
    assert peak_bytes(lambda: fm.evaluate(y, p, ["mse", "r2", "f1", "log_loss"])) < 30e6


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble, np.int64])
def test_running_weights_never_fall_within_a_group(backend, dtype):
    rng = np.random.default_rng(0)
    y, by, w = rng.integers(0, 2, 400), rng.integers(0, 2, 400), rng.random(400)
    scores = (rng.permutation(400) + 2**60 * (dtype is np.int64)).astype(dtype)
    name = "partial_auc(max_fpr=0.2)"
    found = fm.evaluate(y, scores, [name], sample_weight=w, by=by)[name]
    for key in (0, 1):
        own = by == key
        ranks = scipy.stats.rankdata(scores[own])
        expected = sklearn.metrics.roc_auc_score(y[own], ranks, sample_weight=w[own], max_fpr=0.2)
        assert found[key] == pytest.approx(expected, rel=1e-12)
    ((_, tp, fp, ends, _),) = vectorised.tally([Scored(scores, y == 1, w, by)], 2)
    for running in (*np.split(tp, ends[:1]), *np.split(fp, ends[:1])):
        assert np.diff(running).min() == 0
