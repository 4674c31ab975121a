import tracemalloc

import numpy as np
import pytest
from scipy.special import logsumexp

import fastmetrics as fm


def loss(y, logits, **options):
    return fm.evaluate(y, logits, ["cross_entropy"], **options)["cross_entropy"]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", ">f2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [2, 37, 300])
def test_logits_of_any_type_equal_scipy(backend, dtype, order, width):
    rng = np.random.default_rng(width)
    y = rng.permutation(np.arange(600) % width)
    logits = (30 * rng.normal(size=(600, width))).astype(dtype, order=order)
    wide = logits.astype(float)
    expected = (logsumexp(wide, axis=1) - wide[np.arange(600), y]).mean()
    found = fm.evaluate(y, logits, ["cross_entropy", "perplexity"])
    assert found["cross_entropy"] == pytest.approx(expected, rel=1e-13)
    assert found["perplexity"] == pytest.approx(np.exp(expected), rel=1e-11)


def test_every_finite_float16_is_read_exactly(backend):
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    logits, rows = np.column_stack([halves, halves * 0]), np.arange(len(halves))
    found = fm.evaluate(rows * 0 + 1, logits, ["cross_entropy"], labels=[0, 1], by=rows)
    expected = np.logaddexp(halves.astype(float), 0)
    np.testing.assert_allclose(found.columns()["value"], expected, rtol=1e-12, atol=1e-300)


def test_nothing_is_clipped_or_rounded_away(backend):
    assert loss([0, 1], [[0, 1000], [1e4, 0]]) == 5500
    assert loss([0, 1], [1000, -1e4]) == 5500
    assert loss([0, 1], [[50, 0], [0, 50]]) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)
    assert loss([0, 1], [-50, 50]) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_minus_infinity_rules_a_class_out(backend, dtype):
    logits = np.array([[0, 0, -np.inf], [-np.inf, 3, 3], [0, 0, -np.inf]], dtype)
    assert loss([0, 1, 2], logits, sample_weight=[1, 1, 0]) == pytest.approx(np.log(2))
    assert loss([0, 1, 2], logits) == np.inf
    for bad in (np.nan, np.inf):
        logits[1, 0] = bad
        with pytest.raises(ValueError, match="y_pred at position 1 "):
            loss([0, 1, 2], logits)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_the_matrix_is_not_copied(backend, dtype):
    logits, y = np.zeros((12_000, 1000), dtype), np.arange(12_000) % 1000
    with fm.config_context(threads=1):
        loss(y[:1000], logits[:1000])
        tracemalloc.start()
        assert loss(y, logits) == pytest.approx(np.log(1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.size  # a byte for each entry


def test_probabilities_are_not_silently_taken_for_logits():
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    with pytest.warns(UserWarning, match="use log_loss"):
        loss(np.arange(30) % 3, probabilities)


def test_tokens_are_column_numbers_though_most_never_occur():
    logits = np.log([[1, 2, 3, 4], [4, 3, 2, 1]])
    found = fm.evaluate([3, 1], logits, ["cross_entropy", "top_k_accuracy@1"])
    assert list(found.values()) == pytest.approx([-np.log(0.4 * 0.3) / 2, 0.5])


def test_top_k_takes_masked_logits(backend):
    logits = np.array([[1, -np.inf, 0], [3, -np.inf, -np.inf]], np.float32)
    both = ["cross_entropy", "top_k_accuracy(k=2)"]
    assert fm.evaluate([2, 0], logits, both)["top_k_accuracy"] == 1
    assert fm.evaluate([2, 2], logits, both)["top_k_accuracy"] == 0.5
    with pytest.raises(ValueError, match="position 0 is inf"):
        fm.evaluate([2, 0], -logits, both[1], labels=[0, 1, 2])


def test_padding_is_not_taken_for_a_class():
    with pytest.raises(ValueError, match="rows to ignore"):
        fm.evaluate([0, 1, -100], np.eye(3), "cross_entropy")
