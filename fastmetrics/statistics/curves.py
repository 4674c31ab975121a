"""The whole tally as arrays: TP and FP at every distinct score."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Scored, score_type
from fastmetrics.backends.threads import parallel_map
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.tally import SCORES, Tally

_ZERO, _INFINITY = np.zeros(1), np.array([np.inf])
_TALLY = Tally(SCORES)


class Curve(NamedTuple):
    """The weight flagged at each threshold, descending. Point 0 flags nothing, at infinity."""

    thresholds: Array
    tp: Array
    fp: Array

    @classmethod
    def from_scores(cls, scores: Array, tp: Array, fp: Array) -> Curve:
        return cls(np.concatenate([_INFINITY, scores], dtype=_threshold_type(scores)), tp, fp)


def _threshold_type(scores: Array) -> Any:
    """float64, or long doubles where float64 would merge two scores."""
    if scores.dtype == np.float64:
        return scores.dtype
    exact = score_type([Scored(scores, scores)])
    return np.result_type(exact, float) if exact.kind == "f" else np.longdouble


def curve_of(rows: Rows) -> Curve:
    """From binary rows, of which some have weight."""
    ranges = [x for x in backend().tally(_TALLY.of(rows).pieces[0]) if len(x.score)]
    if len(ranges) == 1:
        score, tp, fp, _, _ = ranges[0]
        return Curve.from_scores(score, np.concatenate([_ZERO, tp]), np.concatenate([_ZERO, fp]))
    starts = np.cumsum([1, *(len(x.score) for x in ranges)]).tolist()
    dtype = _threshold_type(ranges[0].score)
    curve = Curve(np.empty(starts[-1], dtype), np.empty(starts[-1]), np.empty(starts[-1]))
    curve.thresholds[0], curve.tp[0], curve.fp[0] = np.inf, 0.0, 0.0
    # Each range starts exactly where the last ended, so the curve never steps back by rounding.
    above = np.cumsum([(0.0, 0.0), *((x.tp[-1], x.fp[-1]) for x in ranges)], axis=0)

    def place(k: int) -> None:
        score, tp, fp, _, _ = ranges[k]
        span = slice(starts[k], starts[k + 1])
        curve.thresholds[span] = score
        np.add(tp, above[k, 0], out=curve.tp[span])
        np.add(fp, above[k, 1], out=curve.fp[span])

    parallel_map(place, range(len(ranges)))
    return curve
