"""Predictions in some files, joined by id to truths in others.

A first pass reads the ids alone, so that every fault in them is counted before any work is done.
The truths are then held in memory, and the predictions pass by a batch at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import arg, warn
from fastmetrics.files.buffers import array_of, is_moment, plain_type, values_of
from fastmetrics.files.cells import as_text, decoded
from fastmetrics.files.columns import Column
from fastmetrics.files.numbers import matching
from fastmetrics.files.reader import Batch, Reader, joined, missing_value
from fastmetrics.files.shard import Shard
from fastmetrics.files.sources import FileError
from fastmetrics.files.texts import as_integers
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.encoding import encode

_ROWS_AT_A_TIME = 1 << 18


def _comparable(array: Any, moments: Any) -> Any:
    """Ids in one form, whatever their file's type: as integers if they are, and else as text."""
    if moments is not None:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return as_text(decoded(array).cast(moments))
    if not array.null_count and array.type == pa.int64():
        return array
    # pandas holds integers with gaps as floats, and writes them as 7.0.
    if pa.types.is_floating(plain_type(array.type)):
        array = decoded(array).cast(pa.float64())
        array = pc.if_else(pc.is_nan(array), None, array)
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    ids = as_text(array)
    if all(matching(some, r"^(-?\d+\.0)?$").all() for some in (ids[:100], ids)):
        return pc.replace_substring(ids, ".0", "")
    return ids


def _codes(arrays: Sequence[Any]) -> Array:
    """A number from 0 for each distinct id."""
    integers = [values_of(x) if x.type == pa.int64() else as_integers(x) for x in arrays]
    if all(x is not None for x in integers):
        return encode(np.concatenate(integers), "on").codes  # type: ignore[arg-type]
    coded = pa.chunked_array([x.cast(pa.large_string()) for x in arrays]).dictionary_encode()
    return np.concatenate([values_of(chunk.indices) for chunk in coded.chunks])


class _Ids:
    """One side's id columns, and which rows have a whole id."""

    def __init__(self, reader: Reader, on: Sequence[str], moments: Sequence[Any]) -> None:
        self.columns: list[list[Any]] = [[] for _ in on]
        self._places: list[tuple[str, Any]] = []
        known = []
        for shard in reader.shards:
            for piece in shard.pieces(list(map(shard.place_of, on)), _ROWS_AT_A_TIME):
                known.append(np.ones(len(piece.columns[0]), bool))
                self._places.append((shard.source.name, piece.locate))
                for k, name in enumerate(on):
                    self.columns[k].append(ids := _comparable(piece.columns[k], moments[k]))
                    if ids.type != pa.int64():
                        known[-1] &= values_of(pc.binary_length(ids)) > 0
                    if not reader.drops and not known[-1].all():
                        fault = missing_value(name, ids, first_row(~known[-1]))
                        where = f"{shard.source.name}, {piece.locate(fault.position)}"
                        fault.explain({name: f"column {name!r}"}, where)
                        raise fault
        if not sum(map(len, known)):
            raise FileError(f"{reader.shards[0].source.name}: there are no rows")
        self.is_known, self._starts = np.concatenate(known), np.cumsum([0, *map(len, known)])

    def example(self, flags: Array) -> str:
        """The first id that is flagged, and where it stands."""
        k = int(np.searchsorted(self._starts, first_row(flags), "right")) - 1
        row, (name, locate) = first_row(flags) - int(self._starts[k]), self._places[k]
        shown = ", ".join(repr(column[k][row].as_py()) for column in self.columns)
        return f"such as {shown:.100} at {name}, {locate(row)}"


def _time_type(shards: Sequence[Shard], name: str) -> Any:
    """If some file types an id as a time, the type in which all files' are compared."""
    kinds = (plain_type(shard.types[shard.place_of(name)]) for shard in shards)
    kind = next((x for x in kinds if x is not None and is_moment(x)), None)
    return kind and pa.timestamp("ns", "UTC" if getattr(kind, "tz", None) else None)


def _matches(predictions: Reader, truths: Reader, on: Sequence[str]) -> tuple[Array, int, str]:
    """Each prediction's row of the truths or -1, the number of truths, and what is unmatched."""
    moments = [_time_type([*predictions.shards, *truths.shards], name) for name in on]
    ours, theirs = _Ids(predictions, on, moments), _Ids(truths, on, moments)
    codes, *others = (_codes(a + b) for a, b in zip(ours.columns, theirs.columns, strict=True))
    for more in others:
        codes = _codes([array_of(codes.astype(np.int64) * (int(more.max()) + 1) + more)])
    n_ids, (of_ours, of_theirs) = int(codes.max()) + 1, np.split(codes, [len(ours.is_known)])
    sides = ("predictions", ours, of_ours), ("truths", theirs, of_theirs)
    counts = [np.bincount(x[ids.is_known], minlength=n_ids) for _, ids, x in sides]
    faults = []
    for (side, ids, x), count, other in zip(sides, counts, counts[::-1], strict=True):
        if n := np.count_nonzero(count > 1):
            raise FileError(
                f"{n:,} {'id is' if n == 1 else 'ids are'} repeated among the {side}, "
                + ids.example((count > 1)[x] & ids.is_known),
                f"remove the repeats, or give {arg('on')} all the columns that tell rows apart",
            )
        if n := np.count_nonzero(is_alone := (other[x] == 0) | ~ids.is_known):
            lack = "no truth" if ids is ours else "no prediction"
            has = f"{n:,} of {len(x):,} {side} {'has' if n == 1 else 'have'}"
            faults.append(f"{has} {lack}, {ids.example(is_alone)}")
    rows = np.full(n_ids, -1)
    rows[of_theirs[theirs.is_known]] = np.flatnonzero(theirs.is_known)
    return np.where(ours.is_known, rows[of_ours], -1), len(of_theirs), "; ".join(faults)


class JoinedReader:
    """As a `Reader`. Truths come from `truths`, and so does any column the predictions lack."""

    def __init__(
        self, predictions: Reader, truths: Reader, on: Sequence[str], of_truth: Sequence[str]
    ) -> None:
        self._predictions, self._truths, self._of_truth = predictions, truths, of_truth
        self.shards = predictions.shards
        self.memory_limit, self.temp_dir = predictions.memory_limit, predictions.temp_dir
        for name in of_truth:
            truths.shards[0].place_of(name)
        self._rows, self._n_truths, self._unmatched = _matches(predictions, truths, on)
        if (self._rows < 0).all():
            raise FileError(f"no id matches: {self._unmatched}")
        if self._unmatched and not predictions.drops:
            raise FileError(self._unmatched, f"{arg('drop_missing=True')} leaves such rows out")

    def shards_with(self, name: str) -> list[Shard]:
        is_apart = not self.shards[0].places_of(name) and self._truths.shards[0].places_of(name)
        return self._truths.shards if is_apart or name in self._of_truth else self.shards

    def batches(self, columns: Sequence[Column], is_glance: bool = False) -> Iterator[Batch]:
        apart = [x for x in columns if self.shards_with(x.name) is not self.shards]
        own = [x for x in columns if x not in apart]
        if not apart:
            yield from self._predictions.batches(own, is_glance)
            return
        truths = joined(list(self._truths.batches(apart, is_glance)))
        places = np.full(self._n_truths + 1, -1)  # the last is for predictions that have no truth
        places[truths.positions()] = np.arange(len(truths.rows))
        places = places[self._rows]
        if (places < 0).all():
            raise FileError(f"{truths.files}: every row that has a prediction has a missing value")
        if not own:
            yield truths.take(places[places >= 0])
            return
        for batch in self._predictions.batches(own, is_glance):
            found = places[batch.positions()]
            if (found < 0).any():
                batch, found = batch.take(np.flatnonzero(found >= 0)), found[found >= 0]
            if len(found):
                yield _side_by_side(batch, truths.take(found))
        if self._unmatched and not is_glance:
            warn(f"left out rows without a match: {self._unmatched}")


def _side_by_side(ours: Batch, theirs: Batch) -> Batch:
    locators = ours.locate, theirs.locate
    return ours._replace(
        values=ours.values | theirs.values,
        locate=lambda row: " with ".join(locate(row) for locate in locators),
    )
