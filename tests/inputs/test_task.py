import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.inputs.task import guess_task

THIRDS = [[0.2, 0.5, 0.3], [0.7, 0.2, 0.1], [0.1, 0.1, 0.8]]
CASES = [
    ([0, 1, 1], [0.2, 0.7, 0.4], {}, "binary probabilities"),
    ([0, 1, 1], [-2.0, 0.7, 4.0], {}, "binary scores"),
    ([0, 1, 1], [1, 5, 3], {}, "binary scores"),
    ([0, 1, 1], [0, 1, 0], {}, "binary labels"),
    ([0, 1, 1], [0.0, 1.0, 0.0], {"threshold": 0.5}, "binary probabilities"),
    ([-1, 1, 1], [-1, 1, -1], {}, "binary labels"),
    ([False, True, True], [True, True, False], {}, "binary labels"),
    ([0, 1], [[0.7, 0.3], [0.2, 0.8]], {}, "binary probabilities"),
    ([0, 1, 1], {"a": [0, 1, 0], "b": [0.1, 0.2, 0.9]}, {}, "binary probabilities"),
    ([0, 1, 1], {"a": [0, 7.5, 0], "b": [0.1, 0.2, 0.9]}, {}, "binary scores"),
    (["a", "b", "b"], ["a", "b", "c"], {}, "multiclass labels"),
    ([0, 1, 2], [0, 2, 2], {}, "multiclass labels"),
    ([0, 1, 2], THIRDS, {}, "multiclass probabilities"),
    ([0, 1, 2], np.log(THIRDS), {}, "multiclass scores"),
    ([0, 1, 2], [0.1, 1.2, 2.0], {}, "regression values"),
    ([0.5, 1.0, 2.0], [0, 1, 2], {}, "regression values"),
    (np.arange(30), np.arange(30), {}, "regression values"),
    (np.arange(30), np.arange(30), {"task": "multiclass"}, "multiclass labels"),
    ([0, 1, 1], [0.2, 0.7, 0.4], {"task": "regression"}, "regression values"),
    ([0, 1] * 600 + [2], [0, 1] * 600 + [2], {}, "multiclass labels"),
    ([0, 1] * 600 + [0.5], [0, 1] * 600 + [1], {}, "regression values"),
]


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize(("y", "p", "options", "expected"), CASES)
def test_the_guess_and_its_metrics_suit_the_data(backend, y, p, options, expected):
    task = guess_task(y, p, **options)
    assert f"{task.name} {task.predictions}" == expected
    assert list(fm.evaluate(y, p, task.metrics, threshold=options.get("threshold"))) == task.metrics


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        ([0, 1], [0.1, np.nan], {}, "position 1 is NaN"),
        ([0, 1], [0.1], {}, "differ in length"),
        ([], [], {}, "empty"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {"task": "binary"}, "3 classes"),
        ([0, 1], [0, 1], {"task": "ranking"}, "task must be one of"),
        (["a", "b"], {"x": ["a", "a"], "y": [0.1, 0.2]}, {}, "labels and others scores"),
    ],
)
def test_bad_input_is_named(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        guess_task(y, p, **options)
