"""A tally in bounded memory, with bounds on what its bins hide.

A bin is the set of floats that agree in all but their last bits. Only occupied bins are kept, and
bits are dropped until few enough remain. So the bins suit any range of scores, and depend only on
which scores were seen, never on their order or batching.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LARGEST, Array, Scored, Term, flip_negatives, score_type
from fastmetrics.statistics.tally import Columns, Swept, Tally, collapsed

_HIGHEST = np.float64(LARGEST).view(np.int64)
_floors: dict[Term, Term] = {}
_unbounded: set[Callable[..., Any]] = set()


def declare_floor(term: Term, floor: Term) -> None:
    """For a term that untied rows can push below its value on a bin's worst tied order."""
    _floors[term] = floor


def declare_unbounded(function: Callable[..., Any]) -> None:
    """For a term that the best and worst orders within bins do not bound."""
    _unbounded.add(function)


def can_be_bounded(tally: Tally) -> bool:
    return not any(term.function in _unbounded for term in tally.terms)


def _keys(score: Array) -> Array:
    return flip_negatives(np.add(score, 0.0, dtype=np.float64, casting="unsafe").view(np.int64))


def _in_bin(score: Array, dropped_bits: int, offset: Any) -> Array:
    """The float `offset` places up from the bottom of each score's bin."""
    keys = (_keys(score) >> dropped_bits << dropped_bits) + offset
    return flip_negatives(keys.clip(-_HIGHEST - 1, _HIGHEST)).view(np.float64)


def _moved(state: Columns, offset: Callable[[Scored], Any]) -> Columns:
    def move(piece: Scored) -> Scored:
        return piece._replace(score=_in_bin(piece.score, state.dropped_bits, offset(piece)))

    return state._replace(pieces=tuple(tuple(map(move, column)) for column in state.pieces))


def _binned(state: Columns, dropped_bits: int) -> Columns:
    lowered = _moved(state._replace(dropped_bits=dropped_bits), lambda _: 0)
    return lowered._replace(pieces=tuple((collapsed(x, state.n_groups),) for x in lowered.pieces))


def _bits_to_drop(score: Array, max_bins: int) -> int:
    keys = backend().ascending(_keys(score))
    # Neighbours stay apart for as long as a bit in which they differ is kept.
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    if len(differences) < max_bins:
        return 0
    return int(np.partition(differences, -max_bins)[-max_bins]).bit_length()


def coarsened(state: Columns, max_bins: int) -> Columns:
    """The state with at most `max_bins` distinct scores in each column."""
    # Scores that float64 would merge are already binned by being converted.
    exact = all(score_type(x).kind == "f" and score_type(x).itemsize <= 8 for x in state.pieces)
    state = _binned(state, max(state.dropped_bits, 0 if exact else 1))
    needed = max(_bits_to_drop(piece.score, max_bins) for (piece,) in state.pieces)
    return _binned(state, needed) if needed > state.dropped_bits else state


def bounded_summary(tally: Tally, state: Columns) -> tuple[Swept, Swept, Swept]:
    """The summary with each bin as one tie, and summaries whose terms bound the exact ones."""
    top = (1 << state.dropped_bits) - 1
    middle = tally.summarise(_moved(state, lambda _: top // 2))
    if not top:
        return middle, middle, middle
    best = tally.summarise(_moved(state, lambda piece: piece.positive * np.int64(top)))
    floors = replace(tally, terms=tuple({_floors.get(x, x): None for x in tally.terms}))
    worst = floors.summarise(_moved(state, lambda piece: ~piece.positive * np.int64(top)))
    low, high = {}, {}
    for term in tally.terms:
        values = middle.values[term], best.values[term], worst.values[_floors.get(term, term)]
        low[term], high[term] = np.minimum.reduce(values), np.maximum.reduce(values)
    return middle, middle._replace(values=low), middle._replace(values=high)
