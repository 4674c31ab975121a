"""Rolling windows, from the statistics of their periods."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, spans
from fastmetrics.engine.partials import Partial
from fastmetrics.engine.plan import Plan
from fastmetrics.inputs.arrays import Position
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.periods import first_of_windows
from fastmetrics.inputs.record import Inputs
from fastmetrics.statistics.windows import window_sums


def windowed(plan: Plan, partial: Partial, first: Array) -> Partial:
    """With each period standing for its window. It can be finished, but no longer merged."""
    pairs = zip(plan.layout(partial.shape.form).statistics, partial.states, strict=True)
    states = tuple(statistic.over_windows(state, first) for statistic, state in pairs)
    return partial._replace(n_rows=window_sums(partial.n_rows, first), states=states)


def with_periods_as_keys(plan: Plan, inputs: Inputs) -> tuple[Plan, Inputs]:
    """The period as one more key of `by`, with each row repeated in every window that holds it.

    It is for work that needs each group's own rows: a plain function, or resampling.
    """
    every, window = plan.options.every, plan.options.window
    if every is None or inputs.is_empty:
        return plan, inputs
    groups = inputs.by_period(every)
    codes = groups.codes
    if window is not None:
        first = first_of_windows(groups.keys, every, window)
        edges = np.append(0, np.cumsum(np.bincount(codes)))
        sizes = edges[1:] - edges[first]
        refuse_oversized((int(sizes.sum()), len(inputs.columns()) + 1), "the rows of all windows")
        inputs = inputs.take(np.argsort(codes, kind="stable")[spans(edges[first], sizes)])
        codes = np.repeat(np.arange(groups.size, dtype=np.int32), sizes)
    name = groups.keys.names[-1]
    period = {
        Position(len(inputs.keys)) if name in inputs.keys else name: groups.keys.columns()[-1][
            codes
        ]
    }
    inputs = inputs.changed(keys=inputs.keys | period)
    inputs.once("keys", lambda: groups._replace(codes=codes))
    return plan.with_options(every=None, window=None), inputs
