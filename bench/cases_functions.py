"""Every scikit-learn function and its main options, at 1k and 1M rows, on both back ends."""

from functools import partial

import numpy as np

import fastmetrics as fm
from bench.calls import CALLS
from bench.harness import Case, Race

# Where scikit-learn loops over rows in Python, a million would take it many minutes.
_LOOPED_ROWS = 10_000


def _race(call, n_rows, backend):
    inputs = call.inputs(n_rows, np.random.default_rng())
    ours = call.ours(inputs)
    if backend == "numpy":
        ours = fm.config_context(backend=backend)(ours)
    return Race(ours, {"scikit-learn": call.theirs(inputs)})


def cases(backend, floor, goal):
    return [
        Case(f"{call}, {n:,} rows", partial(_race, call, n, backend), floor, goal)
        for call in CALLS
        for n in (1000, _LOOPED_ROWS if call.loops_in_sklearn else 1_000_000)
    ]


CASES = cases("numba", 3, 10)
