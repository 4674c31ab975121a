"""Every function and its main options against scikit-learn, on inputs large enough for threads."""

import inspect
import re
import tracemalloc

import numpy as np
import pytest
import sklearn.calibration
import sklearn.metrics

import fastmetrics as fm
from bench.calls import CALLS
from bench.harness import close
from tests.sklearn_suite.names import NAMES


def test_all_52_are_here_and_exercised():
    assert len(NAMES) == 52
    assert {call.function for call in CALLS} >= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_signatures_match(name):
    def shape(function):
        return [
            (x.name, x.kind, repr(x.default))
            for x in inspect.signature(function).parameters.values()
        ]

    assert shape(getattr(fm, name)) == shape(getattr(sklearn.metrics, name))


def types_of(answer):
    if isinstance(answer, tuple):
        return [types_of(x) for x in answer]
    return float if isinstance(answer, float) else getattr(answer, "dtype", type(answer))


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_same_answer_and_type(call, size):
    n_rows = 150 if size == "small" else 600 if call.loops_in_sklearn else 270_000 // call.width
    inputs = call.inputs(n_rows, np.random.default_rng(0))
    expected = call.theirs(inputs)()
    for backend in ("numba", "numpy"):
        with fm.config_context(backend=backend):
            found = call.ours(inputs)()
        close(found, expected)
        assert types_of(found) == types_of(expected)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_curve_with_scores_on_the_edges(backend, strategy):
    rng = np.random.default_rng(0)
    p = rng.random(500).round(1)
    y = rng.random(500) < p
    options = {"n_bins": 10, "strategy": strategy}
    close(
        fm.calibration_curve(y, p, **options),
        sklearn.calibration.calibration_curve(y, p, **options),
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_cost_memory_in_proportion(backend, weighted):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 50_000, 200_000)
    p = np.where(rng.random(len(y)) < 0.5, y, rng.integers(0, 50_000, len(y)))
    w = rng.random(len(y)) if weighted else None
    calls = [
        lambda: fm.f1_score(y, p, average="macro", sample_weight=w, zero_division=0),
        lambda: fm.matthews_corrcoef(y, p, sample_weight=w),
        lambda: fm.cohen_kappa_score(y, p, sample_weight=w, weights="quadratic"),
        lambda: fm.confusion_matrix(y, p, sample_weight=w, labels=[0, 1, 2]),
        lambda: fm.multilabel_confusion_matrix(y, p, sample_weight=w),
        lambda: fm.evaluate(y, p, ["accuracy", "kappa", "mcc"], sample_weight=w),
    ]
    f1, mcc, kappa, *_ = (call() for call in calls)
    assert f1 == pytest.approx(sklearn.metrics.f1_score(y, p, average="macro", sample_weight=w))
    assert (mcc, kappa) == pytest.approx((0.5, 0.5), abs=0.01)
    tracemalloc.start()
    for call in calls:
        call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 60e6


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    y = np.arange(2_000_000)
    with pytest.raises(ValueError, match=r"2,000,000 x 2,000,000 cells and take 32,000.0 GB"):
        fm.confusion_matrix(y, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "columns", "options"),
    [
        ("classification_report", ([1.0, 0.0], [1.0, 1.0]), {"labels": [0.0, 1.0]}),
        ("d2_log_loss_score", ([[1, 1, 0], [1, 1, 0], [0, 1, 1]], [[0.2, 0.2, 0.6]] * 3), {}),
        ("d2_brier_score", ([[1, 1, 0], [1, 1, 0], [0, 1, 1]], [[0.2, 0.2, 0.6]] * 3), {}),
        ("balanced_accuracy_score", ([-1], [1]), {"adjusted": True}),
    ],
)
def test_odd_but_legal_calls(backend, name, columns, options):
    close(*(getattr(module, name)(*columns, **options) for module in (fm, sklearn.metrics)))


def test_one_import_replaces_scikit_learns():
    from fastmetrics import metrics

    assert all(getattr(metrics, name) is getattr(fm, name) for name in NAMES)
    assert set(NAMES) <= set(metrics.__all__) <= set(fm.__all__)


@pytest.mark.parametrize("name", fm.metrics.__all__)
def test_the_docstring_describes_each_parameter_and_the_result(name):
    function = getattr(fm, name)
    parameters = inspect.signature(function).parameters
    assert sorted(re.findall(r"^- `(\w+)`: ", function.__doc__, re.M)) == sorted(parameters)
    assert "Returns" in function.__doc__
    assert not any("Any" in x.annotation for x in parameters.values())
