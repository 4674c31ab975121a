"""Dask collections, cut into partitions that hold the same rows of each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.inputs.arrays import as_array


def is_dask(values: Any) -> bool:
    return type(values) is not np.ndarray and hasattr(type(values), "__dask_graph__")


def _is_frame(values: Any) -> bool:
    return is_dask(values) and hasattr(values, "divisions")


def _boxed(*columns: Any) -> Any:
    import pandas

    return pandas.Series([_Box(columns)], dtype=object)


class _Box:
    """Carries a partition's columns through Dask's data frame machinery as one opaque value."""

    def __init__(self, columns: tuple[Any, ...]) -> None:
        self.columns = columns


def _unboxed(series: Any) -> tuple[Any, ...]:
    return series.iloc[0].columns


def _pieces(values: Any) -> tuple[list[Any], list[int]]:
    """The delayed pieces of a column, and their lengths."""
    import dask

    if _is_frame(values):
        pieces = values.to_delayed()
    elif is_dask(values):
        whole_rows = values.rechunk({1: -1}) if values.ndim == 2 else values
        pieces = list(whole_rows.to_delayed(optimize_graph=False).ravel())
        if not np.isnan(values.chunks[0]).any():
            return pieces, list(values.chunks[0])
    else:
        return [values], [len(values)]
    return pieces, list(dask.compute(*map(dask.delayed(len), pieces)))


def _joined(name: str, *parts: tuple[Any, slice]) -> Any:
    rows = [getattr(piece, "iloc", piece)[cut] for piece, cut in parts]
    return rows[0] if len(rows) == 1 else np.concatenate([as_array(x, name) for x in rows])


def _recut(name: str, pieces: list[Any], lengths: list[int], wanted: list[int]) -> list[Any]:
    import dask

    if sum(lengths) != sum(wanted):
        raise ValueError(f"{name} has {sum(lengths):,} rows, but another input has {sum(wanted):,}")
    edges, cut = np.cumsum([0, *lengths]).tolist(), []
    for start, length in zip(np.cumsum([0, *wanted]).tolist(), wanted, strict=False):
        first = min(int(np.searchsorted(edges, start, "right")) - 1, len(pieces) - 1)
        last = max(int(np.searchsorted(edges, start + length)), first + 1)
        parts = [
            (pieces[k], slice(max(start - edges[k], 0), start + length - edges[k]))
            for k in range(first, last)
        ]
        is_local = not is_dask(pieces[0])
        cut.append(
            dask.delayed(_joined(name, *parts), traverse=False)
            if is_local
            else dask.delayed(_joined)(name, *parts)
        )
    return cut


def partitions_of(names: Sequence[str], columns: Sequence[Any]) -> list[Any]:
    """For each partition, a delayed tuple of its part of every column. Rows match by position."""
    import dask

    if all(_is_frame(x) and x.npartitions == columns[0].npartitions for x in columns):
        import dask.dataframe as dd

        # As one expression, the columns of a frame are read once and in one row order.
        boxes = dd.map_partitions(
            _boxed, *columns, meta=(None, object), enforce_metadata=False, align_dataframes=False
        )
        return [dask.delayed(_unboxed)(box) for box in boxes.to_delayed()]
    cut = [_pieces(values) for values in columns]
    wanted = max((lengths for _, lengths in cut), key=len)
    aligned = [
        pieces if lengths == wanted and is_dask(values) else _recut(name, pieces, lengths, wanted)
        for name, values, (pieces, lengths) in zip(names, columns, cut, strict=True)
    ]
    return [dask.delayed(tuple)(list(parts)) for parts in zip(*aligned, strict=True)]
