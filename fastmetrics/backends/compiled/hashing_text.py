"""Numbering texts where they lie in memory, in Arrow's layouts or NumPy's.

A text's *head* is its first 31 bytes, padded with zeros, and then its length up to 32. Most texts
are whole in it, and so are compared in one step. Its key is a hash, so every match is confirmed.
A block of rows goes through one short loop for each stage, which is twice as quick as one loop.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from fastmetrics.backends.compiled.hashing import SPARSE_SLOTS, home_of, next_slot
from fastmetrics.backends.compiled.intrinsics import choose, prefetch, splat, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.datatypes import Array

_HEAD = 32  # bytes
_ADDRESS, _LENGTH, ENTRY_WIDTH = 4, 5, 6  # an entry's words: the head, and then these two
_BLOCK = 128  # rows
_AHEAD = 16  # texts by which fetching runs ahead of copying
_INLINE = 12  # bytes of a text that fit in one of Arrow's views
_PAGE = 4096  # bytes, at the least
_MIXERS = tuple(
    map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93))
)
_WORD, _BYTE = np.uint64(0), np.uint8(0)


@intrinsic
def _peek(typing: Any, address: Any, like: Any) -> Any:
    """The number at an address, which need not be aligned. It has the type of `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return like(types.int64, like), generate


def _bytes_at(builder: Any, address: Any, count: int) -> Any:
    return builder.inttoptr(address, ir.VectorType(ir.IntType(8), count).as_pointer())


@intrinsic
def _copy_head(typing: Any, source: Any, size: Any, target: Any) -> Any:
    """Between addresses, for a text of `size` bytes up to 32. It reads 32 whatever the size."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = builder.load(_bytes_at(builder, args[0], _HEAD), align=1)
        size = splat(builder, builder.trunc(args[1], ir.IntType(8)), text.type)
        is_text = builder.icmp_signed("<", text.type(list(range(_HEAD))), size)
        head = builder.select(is_text, text, text.type(None))
        is_last = is_text.type([0] * (_HEAD - 1) + [1])
        builder.store(builder.select(is_last, size, head), _bytes_at(builder, args[2], _HEAD), 1)

    return types.void(types.int64, types.int64, types.int64), generate


def _comparison(count: int) -> Any:
    @intrinsic
    def are_same(typing: Any, first: Any, second: Any) -> Any:
        """Whether `count` bytes agree at two addresses."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = (builder.load(_bytes_at(builder, x, count), align=1) for x in args)
            unlike = builder.bitcast(builder.icmp_unsigned("!=", a, b), ir.IntType(count))
            return builder.icmp_unsigned("==", unlike, unlike.type(0))

        return types.boolean(types.int64, types.int64), generate

    return are_same


_same_view, _same_head = _comparison(16), _comparison(_HEAD)


@inlined
def _address_of(array: Array) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


address_of = kernel(_address_of)  # several times as quick as NumPy's `ctypes`


@inlined
def _turned(word: Any, bits: int) -> Any:
    return (word << unsigned(bits)) | (word >> unsigned(64 - bits))


@inlined
def _place(views: Any, offsets: Any, width: int, buffers: Array, i: int) -> tuple[int, int]:
    """The address and length of a text: by Arrow's views, by its offsets, or all of one width."""
    if views is not None:
        length, where = np.int64(views[unsigned(i), 0] & unsigned(2**32 - 1)), views[unsigned(i), 1]
        buffer = buffers[min(where & unsigned(2**32 - 1), unsigned(len(buffers) - 1))]
        outside, inside = buffer + np.int64(where >> unsigned(32)), _address_of(views) + 16 * i + 4
        return choose(length > _INLINE, outside, inside), length  # type: ignore[return-value]
    if offsets is not None:
        first = np.int64(offsets[unsigned(i)])
        return buffers[0] + first, offsets[unsigned(i + 1)] - first
    return buffers[0] + i * width, width


@inlined
def _read_head(address: int, length: int, spare: Out, target: int) -> None:
    # Reading past a text's end cannot fault while it stays on the page of the text's last byte.
    size = min(length, _HEAD)
    if (address + size - 1) ^ (address + _HEAD - 1) >= _PAGE:
        for k in range(size):
            spare[k] = _peek(address + k, _BYTE)
        address = _address_of(spare)
    _copy_head(address, size, target)


@inlined
def _tail_word(address: int, length: int, at: int) -> Any:
    return _peek(address + min(at, length - 8), _WORD)  # the last overlaps the one before it


@inlined
def _same_tail(entries: Array, entry: Any, address: int, length: int) -> bool:
    if entries[entry, _LENGTH] != unsigned(length):
        return False
    at, other = _HEAD - 1, np.int64(entries[entry, _ADDRESS])
    while at < length and _tail_word(address, length, at) == _tail_word(other, length, at):
        at += 8
    return at >= length


@inlined
def _is_entry(short: Any, entries: Array, entry: Any, head: int, address: int, length: int) -> bool:
    stored = _address_of(entries) + 8 * ENTRY_WIDTH * np.int64(entry)
    if short is not None:
        return _same_view(stored, head)
    return _same_head(stored, head) and (
        length < _HEAD or _same_tail(entries, entry, address, length)
    )


@inlined
def _found_at_home(
    short: Any,
    first_head: int,
    homes: Array,
    places: Any,
    start: int,
    slots: Array,
    entries: Array,
    codes: Out,
) -> int:
    """Give codes while heads match in their home slots, as most do. Returns where it stops.

    `places` is None if each text is whole in its head.
    """
    for j in range(unsigned(start), unsigned(len(homes))):
        entry = _peek(_address_of(slots) + 16 * homes[j] + 8, np.int64(0))
        head = first_head + np.int64(j) * (_HEAD if short is None else 16)
        if short is not None:
            prefetch(short, (head - _address_of(short) + _PAGE) >> 3)
        address = length = 0
        if places is not None:
            address, length = places[2, j], places[3, j]
        if not _is_entry(short, entries, entry, head, address, length):
            return np.int64(j)  # type: ignore[return-value]
        codes[j] = entry - 1
    return len(homes)


@kernel
def number_texts(
    short: Any,
    views: Any,
    offsets: Any,
    width: int,
    buffers: Array,
    heads: Out,
    places: Out,
    spare: Out,
    start: int,
    found: int,
    shift: int,
    slots: Out,
    entries: Out,
    codes: Out,
) -> tuple[int, int]:
    """As `number_words`. `short` is the views again if they hold every text, and serve as heads."""
    keys, homes, addresses, lengths = places[0].view(np.uint64), places[1], places[2], places[3]
    for first in range(start, len(codes), _BLOCK):
        size, out = min(_BLOCK, len(codes) - first), codes[first:]
        if short is not None:
            first_head, stride, longest = _address_of(short) + 16 * first, 16, 0
            for j in range(size):
                a, b = short[unsigned(first + j), 0], short[unsigned(first + j), 1]
                keys[j] = a * _MIXERS[0] + _turned(b * _MIXERS[1], 16)
        else:
            first_head, stride, longest = _address_of(heads), _HEAD, 0
            for j in range(size):
                addresses[j], lengths[j] = _place(views, offsets, width, buffers, first + j)
                longest = max(longest, lengths[j])
            # Texts that lie end to end are readable as far as the last of them.
            last, length = _place(views, offsets, width, buffers, len(codes) - 1)
            if views is None and addresses[size - 1] + _HEAD <= last + length:
                for j in range(size):
                    prefetch(spare, addresses[j] + _PAGE - _address_of(spare))
                    _copy_head(addresses[j], min(lengths[j], _HEAD), first_head + _HEAD * j)
            else:
                for j in range(size):
                    _read_head(addresses[j], lengths[j], spare, first_head + _HEAD * j)
            for j in range(size):
                a, b = heads[4 * j] * _MIXERS[0], heads[4 * j + 1] * _MIXERS[1]
                c, d = heads[4 * j + 2] * _MIXERS[2], heads[4 * j + 3] * _MIXERS[3]
                keys[j] = a + _turned(b, 16) + _turned(c, 32) + _turned(d, 48)
            for j in range(size if longest >= _HEAD else 0):
                key, address, length, at = keys[j], addresses[j], lengths[j], _HEAD - 1
                while at < length:
                    key, at = (
                        _turned(key, 29) * _MIXERS[1] + _tail_word(address, length, at),
                        at + 8,
                    )
                keys[j] = key
        for j in range(size):
            homes[j] = home_of(keys[j], shift)
        if len(slots) > SPARSE_SLOTS:
            for j in range(size):
                prefetch(slots, 2 * homes[j])
            for j in range(size):
                prefetch(entries, ENTRY_WIDTH * np.int64(slots[unsigned(homes[j]), 1]))
        j = 0
        while True:
            if longest < _HEAD:
                j = _found_at_home(short, first_head, homes[:size], None, j, slots, entries, out)
            else:
                j = _found_at_home(short, first_head, homes[:size], places, j, slots, entries, out)
            if j == size:
                break
            slot, head = unsigned(homes[j]), first_head + stride * j
            address, length = _place(views, offsets, width, buffers, first + j)
            while slots[slot, 1] and not (
                slots[slot, 0] == keys[j]
                and _is_entry(short, entries, slots[slot, 1], head, address, length)
            ):
                slot = next_slot(slot, slots)
            if slots[slot, 1] == 0:
                if found + 1 == len(entries):
                    return first + j, found
                found += 1
                for k in range(stride // 8):
                    entries[found, k] = _peek(head + 8 * k, _WORD)
                entries[found, _ADDRESS], entries[found, _LENGTH] = address, length
                slots[slot, 0], slots[slot, 1] = keys[j], found
            out[j] = np.int64(slots[slot, 1]) - 1
            j += 1
    return len(codes), found


def texts_at(
    buffers: list[int],
    views: Array | None = None,
    offsets: Array | None = None,
    width: int = 0,
    are_short: bool = False,
) -> tuple[Any, ...]:
    """The first arguments of `number_texts`. The texts must outlive the table that numbers them.

    `buffers` are addresses; one that is empty, and so need not point anywhere, is given as 0.
    """
    scratch = np.empty(4 * _BLOCK, np.uint64), np.zeros((4, _BLOCK), np.int64)
    spare = np.zeros(_HEAD, np.uint8)
    addresses = np.array([address or address_of(spare) for address in buffers or [0]])
    return views if are_short else None, views, offsets, width, addresses, *scratch, spare


@kernel
def _copy_texts(addresses: Array, offsets: Array, out: Out) -> None:
    for i in range(len(addresses)):
        prefetch(out, addresses[unsigned(min(i + _AHEAD, len(addresses) - 1))] - _address_of(out))
        start = offsets[i]
        for k in range(offsets[unsigned(i + 1)] - start):
            out[unsigned(start + k)] = _peek(addresses[i] + k, _BYTE)


def joined_texts(addresses: Array, lengths: Array) -> tuple[Array, Array]:
    """The texts' bytes end to end, and the offsets between them."""
    offsets = np.zeros(len(addresses) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    text = np.empty(offsets[-1], np.uint8)
    _copy_texts(np.ascontiguousarray(addresses), offsets, text)
    return text, offsets


def addresses_of(entries: Array) -> Array:
    """Where each entry's text was first met."""
    return entries[:, _ADDRESS].view(np.int64)


def texts_of(entries: Array) -> tuple[Array, Array]:
    return joined_texts(addresses_of(entries), entries[:, _LENGTH].view(np.int64))
