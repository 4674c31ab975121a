"""Parts of a column, or batches of rows, end to end."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from fastmetrics.inputs.arrays import as_array, library_of
from fastmetrics.inputs.encoding import Coded, concatenated
from fastmetrics.inputs.keys import Categorical, Categories
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.times import Zoned


def end_to_end(parts: Sequence[Any]) -> Any:
    first, kinds = parts[0], set(map(type, parts))
    if len(parts) == 1:
        return first
    if library_of(first) == "pandas":
        import pandas

        return pandas.concat([x.to_series() if isinstance(x, pandas.Index) else x for x in parts])
    if kinds == {Zoned}:
        return Zoned(np.concatenate([x.utc for x in parts]), first.zone)
    if kinds == {Categorical}:
        categories = reduce(Categories.joined, (x.categories for x in parts))
        return Categorical(end_to_end([x.values for x in parts]), categories)
    if len(kinds) == 1 and isinstance(first, Coded):
        offsets = np.cumsum([0, *(len(x.candidates) for x in parts)])
        codes = [x.codes + np.int64(offset) for x, offset in zip(parts, offsets, strict=False)]
        candidates = end_to_end([x.candidates for x in parts])
        return type(first)(candidates, np.concatenate(codes, dtype=np.int64))
    if len(kinds) == 1 and type(first).__name__ == "LargeStringArray":
        import pyarrow

        return pyarrow.concat_arrays(parts)
    return concatenated([as_array(x, "a part of the data") for x in parts])


def joined(batches: Sequence[Inputs]) -> Inputs:
    columns = [batch.columns() for batch in batches]
    return batches[0].map(lambda place, _: end_to_end([x[place] for x in columns]))
