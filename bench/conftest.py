import pytest

from bench.tables import table_of, worst_first

_outcomes = []


@pytest.fixture
def outcomes():
    return _outcomes


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    for table in dict.fromkeys(x.table for x in _outcomes):
        terminalreporter.section(f"{table}, furthest from its goal first")
        terminalreporter.line(table_of(worst_first(x for x in _outcomes if x.table == table)))
