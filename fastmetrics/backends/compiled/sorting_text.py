"""Sorting texts by their bytes: a radix sort from the first byte at which they differ.

UTF-8 sorts as Python's strings do. So does NumPy's UTF-32, read from each character's high byte.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.datatypes import Array

_FEW = 12  # texts, which are sorted by insertion


@inlined
def _symbol(text: Array, offsets: Array, flip: int, which: int, depth: int) -> Any:
    """One more than a byte, or 0 past the end."""
    start, stop = offsets[unsigned(which)], offsets[unsigned(which + 1)]
    byte = text[unsigned(min(start + (depth ^ flip), len(text) - 1))]
    return choose(start + depth < stop, np.int64(byte) + 1, 0)


@inlined
def _parting(
    text: Array, offsets: Array, flip: int, a: int, b: int, depth: int, limit: int
) -> tuple[int, int]:
    """The depth, up to `limit`, at which two texts part or end; and a's symbol there less b's."""
    while True:
        own = _symbol(text, offsets, flip, a, depth)
        difference = own - _symbol(text, offsets, flip, b, depth)
        if difference or not own or depth == limit:
            return depth, difference
        depth += 1


@kernel
def _sort(
    text: Array, offsets: Array, flip: int, scratch: Out, pending: Out, order: Out, leads: Out
) -> None:
    """`pending` is a stack of the stretches still to sort: a start, a stop and a depth for each."""
    symbols, spare, ends = scratch[: len(order)], scratch[len(order) : -257], scratch[-257:]
    n_pending, pending[0], pending[1], pending[2] = 3, 0, len(order), 0
    while n_pending:
        n_pending -= 3
        start, stop, depth = pending[n_pending], pending[n_pending + 1], pending[n_pending + 2]
        if stop - start <= _FEW:
            for i in range(start + 1, stop):
                own, at, difference = order[unsigned(i)], i, 1
                while at > start:
                    before = order[unsigned(at - 1)]
                    difference = _parting(text, offsets, flip, own, before, depth, len(text))[1]
                    if difference >= 0:
                        break
                    order[unsigned(at)], leads[unsigned(at)] = before, leads[unsigned(at - 1)]
                    at -= 1
                order[unsigned(at)], leads[unsigned(at)] = own, difference != 0
            continue
        shared, first = len(text), order[start]
        for i in range(start + 1, stop):
            shared = _parting(text, offsets, flip, order[unsigned(i)], first, depth, shared)[0]
            if shared == depth:
                break
        for k in range(len(ends)):
            ends[k] = 0
        for i in range(unsigned(start), unsigned(stop)):
            symbols[i], spare[i] = _symbol(text, offsets, flip, order[i], shared), order[i]
            ends[unsigned(symbols[i])] += 1
        at = start
        for k in range(len(ends)):
            ends[k], at = at, at + ends[k]
            if at > ends[k]:
                leads[ends[k]] = True
            if k and at > ends[k] + 1:  # texts that have ended are all equal
                pending[n_pending], pending[n_pending + 1] = ends[k], at
                pending[n_pending + 2] = shared + 1
                n_pending += 3
        for i in range(unsigned(start), unsigned(stop)):
            order[unsigned(ends[unsigned(symbols[i])])] = spare[i]
            ends[unsigned(symbols[i])] += 1


def ranked_texts(text: Array, offsets: Array, flip: int = 0) -> tuple[Array, Array]:
    """One place of each distinct text, in ascending order, and each text's rank among those.

    Text k is the bytes between two `offsets`. Its byte i is read at i ^ `flip`.
    """
    n = len(offsets) - 1
    order, leads, ranks = np.arange(n, dtype=np.int32), np.arange(n) == 0, np.empty(n, np.int32)
    scratch = np.empty(2 * n + 257, np.int32), np.empty(3 * (n // 2 + 1), np.int64)
    _sort(text if len(text) else np.zeros(1, np.uint8), offsets, flip, *scratch, order, leads)
    ranks[order] = leads.cumsum(dtype=np.int32) - 1
    return order[leads], ranks
