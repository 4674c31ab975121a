import numpy as np
import pytest

import fastmetrics


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(fm=fastmetrics, np=np)
