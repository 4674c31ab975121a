"""Checks of a partial from a file, since kernels trust their indices and finishers their sums."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Scored
from fastmetrics.engine.partials import ByUnit, Partial, Shape, kinds_of_keys
from fastmetrics.engine.plan import Plan
from fastmetrics.inputs.groups import united
from fastmetrics.statistics.class_entries import ClassEntries
from fastmetrics.statistics.tally import Columns

# The fields, of any statistic, that add up weights, rows or squares.
_NEVER_NEGATIVE = (
    *("weight", "weights", "n_rows", "seen", "tp", "fp", "fn", "tn"),
    *("outcome", "probability", "second", "squared_error"),
)
_MAY_OVERFLOW = ("second", "squared_error")


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _is_vector(values: Any, kinds: str, size: int) -> bool:
    is_array = isinstance(values, np.ndarray) and values.dtype.isnative
    return is_array and values.dtype.kind in kinds and values.shape == (size,)


def _check_piece(piece: Scored, n_groups: int | None) -> None:
    score, positive, weight, group = piece
    size = len(score)
    _require(_is_vector(score, "fiub", size) and np.isfinite(score).all(), "a score is no number")
    _require(_is_vector(positive, "b", size), "a tally's classes are malformed")
    if weight is not None:
        _require(_is_vector(weight, "fiub", size), "a tally's weights are malformed")
        _require((np.isfinite(weight) & (weight >= 0)).all(), "a weight is negative or no number")
    _require((group is None) == (n_groups is None), "a tally's groups do not match the keys")
    if group is not None:
        is_known = _is_vector(group, "iu", size) and ((group >= 0) & (group < n_groups)).all()
        _require(is_known, "a tally names a group that does not exist")


def _check_tally(state: Columns, partial: Partial) -> None:
    width = partial.shape.n_columns
    _require(type(state.n_groups) is int and state.n_groups == partial.n_groups, "groups differ")
    _require(state.windows is None, "a tally is malformed")
    _require(
        type(state.dropped_bits) is int and 0 <= state.dropped_bits <= 64, "bins are malformed"
    )
    _require(len(state.pieces) in (1, 2, width, width * (width - 1)), "a tally lacks a column")
    for column in state.pieces:
        _require(column, "a tally lacks its rows")
        for piece in column:
            _check_piece(piece, None if partial.keys is None else partial.n_groups)


def _check_sums(state: Any) -> None:
    for name, values in state._asdict().items():
        if name in _NEVER_NEGATIVE:
            values = np.asarray(values)
            # Pooling can round a sum of squares to just under 0, and overflow can make it NaN.
            is_sound = name in _MAY_OVERFLOW or (np.isfinite(values) & (values >= 0)).all()
            _require(values.dtype.kind in "fiu" and is_sound, f"{name} is negative or no number")


def _check_shape(shape: Shape, has_weight: Any) -> None:
    kinds = [
        (has_weight, bool),
        (shape.n_columns, int),
        (shape.text_labels, bool),
        (shape.column_classes, tuple | None),
        (shape.zone_of_periods, str | None),
    ]
    _require(all(isinstance(value, kind) for value, kind in kinds), "the shape is malformed")
    hash(shape)  # which fails on an array among its values


def check_partial(plan: Plan, partial: Partial) -> None:
    shape, keys, n_rows, has_weight, states = partial
    lead: tuple[int, ...] = () if keys is None else (keys.n_groups,)
    _require(np.shape(n_rows) == lead and np.all(n_rows >= 1), "the counts of rows are malformed")
    _require(np.all(n_rows == np.floor(n_rows)) and np.all(n_rows < 2**63), "rows are not whole")
    _check_shape(shape, has_weight)
    if keys is not None:
        _require(all(x.shape == lead for x in keys) and lead[0], "the keys differ in length")
        _require((united([keys])[1][0] == np.arange(lead[0])).all(), "the keys are out of order")
        pairs = zip(shape.key_kinds, kinds_of_keys(keys, ()), strict=True)
        _require(all(isinstance(saved, str) for saved, _ in pairs), "the keys are malformed")
        hash(keys.types), keys.tolist(), keys.category_order()  # each fails on what is malformed
    for state in states:
        _check_tally(state, partial) if isinstance(state, Columns) else _check_sums(state)
    # Whatever else does not fit shows in a trial, which spares the tallies their sort.
    light = partial.with_tallies(
        lambda x: x._replace(pieces=tuple((column[0].take(slice(1)),) for column in x.pieces))
    )
    merged = plan.merge([light, light])
    for saved, proper in zip(states, merged.states, strict=True):
        # A field cut to one entry would be spread over all the groups.
        if type(saved) is type(proper) and not isinstance(saved, Columns | ClassEntries):
            fits = [*map(np.shape, saved)] == [*map(np.shape, proper)]
            _require(fits, "a statistic does not match the groups")
    for trial in (light, merged):
        for value, _ in plan.finish(trial).values():
            _require(np.shape(value) == lead, "a statistic does not match the groups")


def check_models(partials: Mapping[Any, Partial], n_listed: int) -> None:
    _require(len(partials) == n_listed, "two models have one name")
    models = [x for track, x in partials.items() if not isinstance(track, ByUnit)]
    for other in models[1:]:
        _require(np.array_equal(other.n_rows, models[0].n_rows), "the models differ in rows")
    for track, partial in partials.items():
        if isinstance(track, ByUnit):
            same_rows = np.sum(partial.n_rows) == np.sum(partials[track.model].n_rows)
            _require(same_rows and track.kind in ("cluster", "time"), "the units are malformed")
