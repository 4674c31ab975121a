import inspect
import tracemalloc

import numpy as np
import pytest
import scipy.stats

import fastmetrics as fm
from fastmetrics.backends import compiled, elementwise, vectorised
from fastmetrics.backends.draws import strata_of, word
from fastmetrics.backends.records import LARGEST, Term

N = 150_000


def test_both_back_ends_offer_the_same_calls():
    def offered(package):
        functions = inspect.getmembers(package, inspect.isfunction)
        return {name: list(inspect.signature(function).parameters) for name, function in functions}

    assert offered(compiled) == offered(vectorised)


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


@pytest.mark.parametrize("size", [7, 100, 10**8])
def test_counts_are_exactly_poisson(size):
    _, _, (limits,), (leftovers,) = strata_of(np.array([0, size]))
    chances = np.diff(leftovers, prepend=0, append=1) * (2**16 - 1 - int(limits[-1]))
    chances[: len(limits)] += np.diff(limits.astype(int), prepend=-1)
    expected = scipy.stats.poisson.pmf(range(len(chances)), 1 - 2.5 / size**0.5)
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


def test_a_weighted_curve_never_steps_back(backend):
    rng = np.random.default_rng(2)
    fpr, tpr, _ = fm.roc_curve(rng.random(N) < 0.01, rng.random(N), sample_weight=rng.random(N))
    assert min(np.diff(fpr).min(), np.diff(tpr).min()) >= 0
    assert fpr[-1] == tpr[-1] == 1


def peak_bytes(call):
    with fm.config_context(backend="numba", threads=2):
        call()
        tracemalloc.start()
        call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize("shape", ["plain", "strided", "piled"])
def test_auc_stays_within_its_memory(shape):
    rng, n = np.random.default_rng(3), 10_000_000
    y, w = rng.integers(0, 2, n), rng.random(n, np.float32)
    scores = rng.random((n, 2))[:, 1] if shape == "strided" else rng.random(n)
    scores = scores.clip(0.6, 1) if shape == "piled" else scores
    assert peak_bytes(lambda: fm.roc_auc_score(y, scores)) <= 12 * n
    assert peak_bytes(lambda: fm.roc_auc_score(y, scores, sample_weight=w)) <= 20 * n


def test_sums_and_counts_use_fixed_memory():
    y, p = np.zeros(40_000_000, np.int8), np.zeros(40_000_000, np.float32)
    y[::3], p[::2] = 1, 1
    assert peak_bytes(lambda: fm.evaluate(y, p, ["mse", "r2", "f1", "log_loss"])) < 30e6
