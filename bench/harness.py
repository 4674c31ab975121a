"""What a benchmark is: our call and its peers on the same data, whose answers must agree."""

import compileall
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class SelfTimed(NamedTuple):
    """The answer of a call that ran in another process, with the time that it measured there."""

    answer: Any
    seconds: float


def close(ours, theirs, rtol=1e-7):
    """Assert that two answers agree, whether numbers, arrays, text or nests of them."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list):
        for mine, other in zip(ours, theirs, strict=True):
            close(mine, other, rtol)
    elif isinstance(theirs, str | None):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol * 1e-3)


def compile_bytecode():
    """Installing compiles a package's bytecode, as it did the peers'. A checkout may have none."""
    compileall.compile_dir(Path(__file__).parents[1] / "fastmetrics", quiet=2)


def best_time(call, budget=0.1):
    """The shortest of at least two calls, and of as many more as fit in `budget` seconds."""
    found, spent = [], 0.0
    while len(found) < 2 or spent - found[0] < budget:
        start = time.perf_counter()
        call()
        found.append(time.perf_counter() - start)
        spent += found[-1]
    return min(found)


class Race(NamedTuple):
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    agree: Callable[[Any, Any], None] = close


class Case(NamedTuple):
    """`floor` and `goal` are for the time of the peer named, or the fastest, over ours."""

    name: str
    setup: Callable[[], Race]
    floor: float
    goal: float
    against: str = "fastest"
