import pytest

from bench.publish import publish
from bench.tables import table_of, worst_first

_outcomes, _sections = [], {}


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="rewrite the tables that were run")


@pytest.fixture
def outcomes():
    return _outcomes


@pytest.fixture
def sections():
    return _sections


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, exitstatus, config):
    for table in dict.fromkeys(x.table for x in _outcomes):
        terminalreporter.section(f"{table}, furthest from its goal first")
        terminalreporter.line(table_of(worst_first(x for x in _outcomes if x.table == table)))
    for name, text in _sections.items():
        terminalreporter.section(name)
        terminalreporter.line(text)
    if config.getoption("--write-docs") and not exitstatus:
        publish(_outcomes, _sections)
