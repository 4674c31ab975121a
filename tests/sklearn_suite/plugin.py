"""A pytest plugin that points scikit-learn's own metric tests at fastmetrics.

    pytest -p tests.sklearn_suite.plugin --pyargs sklearn.metrics.tests.test_regression ...

The back end follows FASTMETRICS_BACKEND.
"""

import functools
from collections import Counter

import pytest
import sklearn.metrics
from sklearn.metrics import _classification

import fastmetrics
from tests.sklearn_suite.differences import DIFFERENCES
from tests.sklearn_suite.names import NAMES

_calls = Counter()
_outcomes = Counter()
_never_reached = Counter()


def _counted(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        _calls["ours"] += 1
        return function(*args, **kwargs)

    return call


def _ignoring_match(check):
    """Our messages are our own, so only the type of an error or warning is compared."""

    @functools.wraps(check)
    def lenient(*args, match=None, **kwargs):
        return check(*args, **kwargs)

    return lenient


def pytest_configure(config):
    for name in NAMES:
        setattr(sklearn.metrics, name, _counted(getattr(fastmetrics, name)))
    for name in ("d2_brier_score", "d2_log_loss_score"):  # the tests import these from here
        setattr(_classification, name, getattr(sklearn.metrics, name))
    pytest.raises, pytest.warns = _ignoring_match(pytest.raises), _ignoring_match(pytest.warns)


def pytest_collection_modifyitems(config, items):
    array_api = [item for item in items if "array_api" in item.name]
    config.hook.pytest_deselected(items=array_api)
    items[:] = [item for item in items if "array_api" not in item.name]
    for item in items:
        if reason := DIFFERENCES.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        if not _calls.pop("ours", 0):
            _never_reached[item.originalname] += 1
        else:
            _outcomes["differ on purpose" if hasattr(report, "wasxfail") else report.outcome] += 1
    return report


def pytest_terminal_summary(terminalreporter):
    reached = ", ".join(f"{count} {outcome}" for outcome, count in _outcomes.items())
    terminalreporter.section(f"scikit-learn's tests on {fastmetrics.get_config()['backend']}")
    terminalreporter.line(f"Reached fastmetrics: {reached}")
    terminalreporter.line(f"Never reached it, and so prove nothing: {_never_reached.total()}")
    for name, count in _never_reached.items():
        terminalreporter.line(f"  {name}: {count}")
