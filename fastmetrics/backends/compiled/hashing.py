"""A hash table that numbers the distinct values of a column as they appear.

A slot holds a key and the number of its entry, or zeros. Entry 0 is a dummy, so a code is that
number less one. A word is its own key; `hashing_text` finds keys for texts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.datatypes import Array

SPARSE_SLOTS = 1 << 16  # up to here a table is kept nearly empty, so that probes seldom collide
_SIZES = (1 << 11, 1 << 6), (SPARSE_SLOTS, 1 << 13), (1 << 18, 1 << 17), (1 << 21, 1 << 20)
_AHEAD = 32  # rows by which fetching a slot runs ahead of probing it, in larger tables
_MIX = np.uint64(0x9E3779B97F4A7C15)


@inlined
def home_of(key: Any, shift: int) -> Any:
    return ((key ^ (key >> unsigned(32))) * _MIX) >> unsigned(shift)


@inlined
def next_slot(slot: Any, slots: Array) -> Any:
    return (slot + unsigned(1)) & unsigned(len(slots) - 1)


@kernel
def _move(old: Array, shift: int, slots: Out) -> None:
    for i in range(len(old)):
        if old[i, 1]:
            slot = home_of(old[i, 0], shift)
            while slots[slot, 1]:
                slot = next_slot(slot, slots)
            slots[slot, 0], slots[slot, 1] = old[i, 0], old[i, 1]


@kernel
def number_words(
    words: Array, start: int, found: int, shift: int, slots: Out, entries: Out, codes: Out
) -> tuple[int, int]:
    """Stops where `entries` is full, and returns that row and the count of codes."""
    for i in range(start, len(words)):
        if len(slots) > SPARSE_SLOTS:
            ahead = words[unsigned(min(i + _AHEAD, len(words) - 1))]
            prefetch(slots, 2 * np.int64(home_of(ahead, shift)))
        key = words[unsigned(i)]
        slot = home_of(key, shift)
        while (slots[slot, 0] != key) & (slots[slot, 1] != 0):
            slot = next_slot(slot, slots)
        if slots[slot, 1] == 0:
            if found + 1 == len(entries):
                return i, found
            found += 1
            entries[found, 0], slots[slot, 0], slots[slot, 1] = key, key, found
        codes[unsigned(i)] = np.int64(slots[slot, 1]) - 1
    return len(words), found


def _storage(room: int, width: int) -> tuple[Array, Array]:
    """Slots and entries for more than `room` codes. Long steps spare moving the codes often."""
    bits = (room + 1).bit_length()
    n_slots, n_entries = next((x for x in _SIZES if x[1] > room + 1), (2 << bits, 1 << bits))
    return np.zeros((n_slots, 2), np.uint64), np.empty((n_entries, width), np.uint64)


class HashTable:
    """Each code has an entry of `width` words. `number` is a kernel like `number_words`."""

    def __init__(self, number: Callable[..., tuple[int, int]], width: int) -> None:
        self._number, self._found = number, 0
        self._slots, self._entries = _storage(0, width)
        self._entries[0] = 2**64 - 1

    @property
    def entries(self) -> Array:
        return self._entries[1 : self._found + 1]

    @property
    def _shift(self) -> int:
        return 65 - len(self._slots).bit_length()

    def _grow(self) -> None:
        old, entries = self._slots, self._entries
        self._slots, self._entries = _storage(len(entries), entries.shape[1])
        self._entries[: len(entries)] = entries
        _move(old, self._shift, self._slots)

    def number(self, values: tuple[Any, ...], codes: Array) -> None:
        """Fill `codes`. `values` are the kernel's first arguments."""
        row = 0
        while True:
            state = self._found, self._shift, self._slots, self._entries
            row, self._found = self._number(*values, row, *state, codes)
            if row == len(codes):
                return
            self._grow()
