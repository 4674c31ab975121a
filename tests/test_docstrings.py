"""`help` on any public call describes all that it takes, and its arguments have real types."""

import dataclasses
import inspect
import re

import pytest

import fastmetrics as fm

# These are returned, never made by users, so it is their fields and methods that need describing.
RETURNED = {
    "Results",
    "Table",
    "CrossValidation",
    "ElasticNetResult",
    "Metric",
    "Gaps",
    "Leaderboard",
    "Slices",
    "Segments",
}
PUBLIC = {name: getattr(fm, name) for name in fm.__all__ if callable(getattr(fm, name))}
PUBLIC |= {f"plot.{name}": getattr(fm.plot, name) for name in fm.plot.__all__}
CLASSES = {k: x for k, x in PUBLIC.items() if inspect.isclass(x) and not issubclass(x, Warning)}
CALLS = {
    k: x
    for k, x in PUBLIC.items()
    if k not in RETURNED and (k in CLASSES or not inspect.isclass(x))
}
CALLS |= {
    f"{name}.{method}": function
    for name, kind in CLASSES.items()
    for method, function in inspect.getmembers(kind, inspect.isroutine)
    if not method.startswith("_") and function.__module__.startswith("fastmetrics")
}


def parameters(call):
    return [x for name, x in inspect.signature(call).parameters.items() if name != "self"]


def undescribed(names, owner):
    return [x for x in names if not re.search(rf"`\**{x}\b", inspect.getdoc(owner) or "")]


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_is_described_and_typed(name):
    call = CALLS[name]
    assert inspect.getdoc(call)
    assert undescribed([x.name for x in parameters(call)], call) == []
    loose = [x for x in parameters(call) if x.annotation in ("Any", x.empty)]
    assert [x.name for x in loose if x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)] == []


@pytest.mark.parametrize(
    "name", [k for k, x in CALLS.items() if "." not in k.removeprefix("plot.") and k not in CLASSES]
)
def test_what_a_function_returns_is_described(name):
    is_void = inspect.signature(CALLS[name]).return_annotation in ("None", "Iterator[None]")
    assert is_void or re.search(r"\b[Rr]eturns\b", CALLS[name].__doc__)


@pytest.mark.parametrize("name", [k for k, x in CLASSES.items() if dataclasses.is_dataclass(x)])
def test_every_field_that_prints_is_described(name):
    fields = [x.name for x in dataclasses.fields(CLASSES[name]) if x.repr and x.name[0] != "_"]
    assert undescribed(fields, CLASSES[name]) == []
