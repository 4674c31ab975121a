"""`help` on any public call describes all that it takes, and its arguments have real types."""

import dataclasses
import functools
import inspect
import re

import numpy as np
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
}
PUBLIC = {name: getattr(fm, name) for name in fm.__all__ if callable(getattr(fm, name))}
PUBLIC |= {f"plot.{name}": getattr(fm.plot, name) for name in fm.plot.__all__}
CLASSES = {k: x for k, x in PUBLIC.items() if inspect.isclass(x) and not issubclass(x, Warning)}
FUNCTIONS = {k: x for k, x in PUBLIC.items() if not inspect.isclass(x)}
MAKERS = {k: x for k, x in CLASSES.items() if k not in RETURNED}
METHODS = {
    f"{name}.{method}": function
    for name, kind in CLASSES.items()
    for method, function in inspect.getmembers(kind, inspect.isroutine)
    if not method.startswith("_")
    and not isinstance(function, functools.cached_property)
    and function.__module__.startswith("fastmetrics")
}
CALLS = FUNCTIONS | MAKERS | METHODS


def parameters(call):
    return [x for name, x in inspect.signature(call).parameters.items() if name != "self"]


def without_an_entry(names, owner):
    """An entry is a line such as "- `low`, `high`: The ends." A passing mention is not one."""
    heads = re.findall(r"^- (`.*?`): \S", inspect.getdoc(owner) or "", re.M)
    described = re.findall(r"`(\w+)`", " ".join(heads))
    return [x for x in names if x not in described]


def unmentioned(names, owner):
    return [x for x in names if f"`{x}`" not in (inspect.getdoc(owner) or "")]


def loosely_typed(call):
    """`Any` may stand only for a mapping's keys, where a narrower type would refuse dicts."""
    return [
        x.name
        for x in parameters(call)
        if x.annotation is x.empty or re.search(r"(?<!Mapping\[)\bAny\b", str(x.annotation))
    ]


def test_the_checks_find_what_is_wrong():
    def careless(a, b: "Any", c: "list[Any] | None", d: "Mapping[Any, int]", **e: "Any"):  # noqa: F821
        """It mentions `a` in passing.

        - `b`:
        - `c`, `d`: Two of them, unlike `e`.
        """

    assert without_an_entry("abcde", careless) == ["a", "b", "e"]
    assert unmentioned("abcdef", careless) == ["f"]
    assert loosely_typed(careless) == ["a", "b", "c", "e"]


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_is_described(name):
    """A method is short enough to name its parameters in a sentence."""
    call, missing = CALLS[name], unmentioned if name in METHODS else without_an_entry
    assert inspect.getdoc(call)
    assert missing([x.name for x in parameters(call)], call) == []


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_has_a_real_type(name):
    assert loosely_typed(CALLS[name]) == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_a_function_returns_is_described(name):
    is_void = inspect.signature(CALLS[name]).return_annotation in ("None", "Iterator[None]")
    assert is_void or re.search(r"\b[Rr]eturns\b", CALLS[name].__doc__)


@pytest.mark.parametrize("name", CLASSES)
def test_every_field_and_property_is_described(name):
    kind = CLASSES[name]
    names = (
        [x.name for x in dataclasses.fields(kind) if x.repr]
        if dataclasses.is_dataclass(kind)
        else []
    )
    names += [
        k
        for k, x in vars(kind).items()
        if isinstance(x, property | functools.cached_property) and not x.__doc__
    ]
    assert unmentioned([x for x in names if x[0] != "_"], kind) == []


def test_every_column_of_a_table_is_described():
    y, day, s = np.arange(80) % 2, np.arange(80) // 10, np.random.default_rng(0).random(80)
    tables = {
        fm.leaderboard: fm.leaderboard(y, {"a": s, "b": s[::-1]}, "brier"),
        fm.segments: fm.segments(y, s, "brier", by=day),
        fm.Slices: fm.slices(y, s, "brier", features={"day": day}),
        fm.decline: fm.decline(y, s, "brier", time=day, every=1),
        fm.threshold_table: fm.threshold_table(y, s, []),
        fm.roc_band: fm.roc_band(y, s, n_resamples=50, rng=0),
        fm.pr_band: fm.pr_band(y, s, n_resamples=50, rng=0),
        fm.list_metrics: fm.list_metrics(),
    }
    missing = {x.__name__: unmentioned(table.columns(), x) for x, table in tables.items()}
    assert {name: columns for name, columns in missing.items() if columns} == {}
