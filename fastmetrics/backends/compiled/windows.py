"""The sweep over rolling windows: one sort, after which each row steps all its windows at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise, product
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import larger, reducer
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.compiled.packed_rows import descending_order
from fastmetrics.backends.datatypes import Array, Beyond, Reduction, Scored, Step, Term
from fastmetrics.backends.threads import parallel_map

_STEPS_A_TASK = 1 << 22
_MOST_TASKS = 2  # per term, until windows are so many that a task would keep Ctrl-C waiting
_LONGEST_TASK = 1 << 30


@cache
def _window_kernel(function: Callable[..., Any], reduce: Reduction) -> Any:
    term, combine = inlined(function), reducer(reduce)

    def windows(
        score: Array, signed: Array, last: Array, group: Array, ends: Array, offset: int,
        positives: Array, negatives: Array, a: float,
        tp: Out, fp: Out, up: Out, down: Out, out: Out,
    ) -> None:  # fmt: skip
        tie = 0
        for i in range(len(score)):
            value = score[i]
            if tie == i and last[i]:
                gain, loss = larger(signed[i], 0.0), larger(-signed[i], 0.0)
                start, stop = max(group[i] - offset, 0), min(ends[group[i]] - offset, len(out))
                for k in range(np.uint64(start), np.uint64(max(stop, 0))):
                    tp1, fp1 = tp[k] + gain, fp[k] + loss
                    step = Step(value, tp[k], fp[k], tp1, fp1, positives[k], negatives[k])
                    out[k], tp[k], fp[k] = combine(out[k], term(step, a)), tp1, fp1
                tie = i + 1
            elif last[i]:
                # A tie's weight is gathered first. Its second row in a window then flags nothing.
                for j in range(tie, i + 1):
                    gain, loss = larger(signed[j], 0.0), larger(-signed[j], 0.0)
                    start, stop = max(group[j] - offset, 0), min(ends[group[j]] - offset, len(out))
                    for k in range(np.uint64(start), np.uint64(max(stop, 0))):
                        up[k], down[k] = up[k] + gain, down[k] + loss
                for j in range(tie, i + 1):
                    start, stop = max(group[j] - offset, 0), min(ends[group[j]] - offset, len(out))
                    for k in range(np.uint64(start), np.uint64(max(stop, 0))):
                        tp1, fp1 = tp[k] + up[k], fp[k] + down[k]
                        step = Step(value, tp[k], fp[k], tp1, fp1, positives[k], negatives[k])
                        out[k], tp[k], fp[k] = combine(out[k], term(step, a)), tp1, fp1
                        up[k] = down[k] = 0.0
                tie = i + 1

    return kernel(windows, Term(function, reduce=reduce))


def window_sweep(rows: Scored, first: Array, terms: Sequence[Term], beyond: Beyond) -> Array:
    if rows.weight is not None and not rows.weight.all():
        rows = rows.take(rows.weight > 0)
    score, positive, weight, group = rows.take(descending_order(rows.score))
    assert group is not None
    last = np.append(score[1:] != score[:-1], True)[: len(score)]
    signed = np.where(positive, 1.0, -1.0) * (1.0 if weight is None else weight)
    # Group g is in the windows from g up to, but not including, ends[g].
    ends = np.searchsorted(first, np.arange(len(first)), "right")
    sorted_rows = doubles(score), doubles(signed), last, group.astype(np.int32, copy=False), ends
    n_steps = len(score) * int((ends - np.arange(len(first))).mean() + 1)
    n_tasks = max(min(n_steps // _STEPS_A_TASK, _MOST_TASKS), n_steps // _LONGEST_TASK, 1)
    edges = np.arange(n_tasks + 1) * len(first) // n_tasks
    out = np.array([*beyond.totals.T, *(np.full(len(first), term.identity) for term in terms)])

    def run(task: tuple[int, tuple[int, int]]) -> None:
        k, (start, stop) = task
        totals, running = (x[start:stop].T.astype(float, order="C") for x in beyond[::-1])
        state = *running, *np.zeros((2, stop - start)), out[2 + k, start:stop]
        sweep = _window_kernel(terms[k].function, terms[k].reduce)
        sweep(*sorted_rows, start, *totals, terms[k].parameter, *state)

    parallel_map(run, list(product(range(len(terms)), pairwise(edges.tolist()))))
    return out
