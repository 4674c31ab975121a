"""Work on many items of different sizes as a few padded matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array

_BLOCK_CELLS = 1 << 17


def of_similar_size(sizes: Array, n_axes: int = 1) -> Iterator[tuple[Array, int]]:
    """Blocks of items, and the width to pad each block to, which at most doubles any item."""
    bits = np.frexp(sizes)[1]
    for level in np.flatnonzero(np.bincount(bits)):
        members = np.flatnonzero(bits == level)
        width = max(int(sizes[members].max()), 1)
        step = max(_BLOCK_CELLS // width**n_axes, 1)
        for start in range(0, len(members), step):
            yield members[start : start + step], width


class InBlocks(NamedTuple):
    """A summary too large to hold at once. `blocks()` gives some groups and theirs, in turn."""

    n_groups: int
    blocks: Callable[[], Iterator[tuple[Array, Any]]]

    def each(self, finish: Callable[[Any], tuple[Array, ...]]) -> list[Array]:
        """The arrays that `finish` would give for all groups together."""
        whole: list[Array] = []
        for groups, summary in self.blocks():
            parts = finish(summary)
            whole = whole or [np.empty((self.n_groups, *x.shape[1:]), x.dtype) for x in parts]
            for values, part in zip(whole, parts, strict=True):
                values[groups] = part
        return whole
