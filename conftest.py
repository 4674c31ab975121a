import numpy as np
import pytest

import fastmetrics


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(fm=fastmetrics, np=np)


def pytest_terminal_summary(terminalreporter):
    """Print what tests recorded as a "summary", such as the tally of scikit-learn's own tests."""
    for report in terminalreporter.stats.get("passed", []):
        if summary := dict(report.user_properties).get("summary"):
            terminalreporter.line(summary)
