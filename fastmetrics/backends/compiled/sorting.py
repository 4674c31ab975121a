"""Sorting unsigned words: deal them into small buckets, then order these sixteen words at a time.

Buckets divide the span from the least word to the greatest evenly, or by logarithm if words pile up
at the least, as those of probabilities near 1 do. A bucket that gets more than a window of words is
dealt again over its own span, so skew costs a few more passes and nothing is quadratic.

NumPy's quicksort takes longer on words that fit the cache, and ten times as long on AMD's Zen 4,
where its AVX-512 code meets a slow instruction.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import bits_of, choose, double, prefetch, unsigned
from fastmetrics.backends.compiled.jit import Out, inlined, kernel
from fastmetrics.backends.datatypes import Array, flip_negatives, spans
from fastmetrics.backends.sampling import sample_positions
from fastmetrics.backends.threads import can_use_threads, parallel_map

_WORTH_HALVING = 1 << 18  # words; on fewer, waking a second thread costs what it saves
_WINDOW = 16
_FEW = 256  # words, which NumPy sorts by a network alone, and with a cheaper call
_IN_CACHE = 1 << 17  # words; more are first dealt into buckets that fit
_WIDE_FAN = 256  # buckets at most, where every one written to is a stream to memory
_WORTH_CONVERTING = 1 << 11  # values, into words and back
_SIGNED_TYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.int64)))
_SIDES: Any = "left", "right"
_ONE = np.uint64(1)


def _network() -> list[list[tuple[int, int]]]:
    """Batcher's bitonic sorter of a window: for each stage, the pairs of places put in order."""
    return [
        [(i, i ^ flip) for i in range(_WINDOW) if i < i ^ flip]
        for size in (2, 4, 8, 16)
        for flip in (size - 1, *(gap for gap in (4, 2, 1) if 2 * gap < size))
    ]


@intrinsic
def _sort_window(typing: Any, source: Any, target: Any, start: Any) -> Any:
    """Copy the window at `start` in ascending order, by vector operations alone."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(source.dtype), _WINDOW)

        def window(array: Any) -> Any:
            data = context.make_array(source)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [args[2]]), vector.as_pointer())

        def pick(places: Any) -> Any:
            mask = ir.VectorType(ir.IntType(32), len(places))([held.index(x) for x in places])
            return builder.shuffle_vector(*halves, mask)

        # `held` names the place in the window that each lane of the two halves stands for.
        halves, held = [builder.load(window(args[0]), align=1)] * 2, tuple(range(_WINDOW))
        for stage in _network():
            lower, upper = zip(*stage, strict=True)
            a, b = pick(lower), pick(upper)
            swap = builder.icmp_unsigned(">", a, b)
            halves, held = [builder.select(swap, b, a), builder.select(swap, a, b)], lower + upper
        builder.store(pick(range(_WINDOW)), window(args[1]), align=1)

    return types.void(source, target, types.uint64), generate


@inlined
def _scaled(offset: Any, by_logarithm: bool) -> Any:
    """A word's distance from the least, or that number's bits as a float, which rise as its log."""
    if by_logarithm:
        return bits_of(double(np.int64(offset >> _ONE)) + 1.0) - bits_of(1.0)
    return unsigned(offset)


@kernel
def _deal(words: Out, ignored_bits: int, spare: Out, ends: Out, pending: Out) -> None:
    """`words` are longer than a window. `pending` is a stack of the stretches still to sort."""
    n_pending, ignored, window = 2, unsigned(ignored_bits), unsigned(_WINDOW)
    pending[0], pending[1] = 0, len(words)
    while n_pending:
        n_pending -= 2
        start, stop = unsigned(pending[n_pending]), unsigned(pending[n_pending + 1])
        low = high = words[start]
        falls = False
        for i in range(start + _ONE, stop):
            low, high = min(low, words[i]), max(high, words[i])
            falls |= words[i] >> ignored < words[i - _ONE] >> ignored
        if not falls:
            continue

        near_low, stride = 0, (stop - start) // window
        for i in range(window):
            near_low += words[start + i * stride] - low < (high - low) >> unsigned(8)
        piled = near_low > _WINDOW // 4
        span = _scaled(high - low, piled)
        most = choose(stop - start <= unsigned(_IN_CACHE), stop - start, unsigned(_WIDE_FAN))
        shift = unsigned(0)
        while span >> shift >= most:
            shift += _ONE
        n_buckets = (span >> shift) + _ONE
        for i in range(n_buckets):
            ends[i] = 0
        for i in range(start, stop):
            ends[_scaled(words[i] - low, piled) >> shift] += 1
        at = start
        for i in range(n_buckets):
            ends[i], at = at, at + ends[i]
        for i in range(start, stop):
            word = words[i]
            bucket = _scaled(word - low, piled) >> shift
            at = unsigned(ends[bucket])
            spare[at], ends[bucket] = word, at + _ONE
            prefetch(spare, np.int64(at + window))

        # A window starts where a bucket does, and the next takes again the one that it cuts short.
        at = start
        while at + window < stop:
            bucket = _scaled(spare[at + window] - low, piled) >> shift
            begins = unsigned(ends[bucket - _ONE]) if bucket else start
            if begins > at:
                _sort_window(spare, words, at)
                at = begins
            else:
                at = unsigned(ends[bucket])
                pending[n_pending], pending[n_pending + 1] = begins, at
                n_pending += 2
                for i in range(begins, at):
                    words[i] = spare[i]
        for i in range(at, stop):
            words[i] = spare[i]
        _sort_window(words, words, stop - window)


def _sort_alone(words: Array, ignored_bits: int, spare: Array) -> None:
    n = len(words)
    if n <= _FEW:
        words.sort()
        return
    place = np.uint32 if n < 1 << 32 else np.uint64
    ends, pending = np.empty(min(n, _IN_CACHE), place), np.empty(2 * n // _WINDOW, place)
    _deal(words, ignored_bits, spare, ends, pending)


@kernel
def _order_if_monotone(words: Out, ignored_bits: int, keep_ties: bool) -> bool:
    """Rows often come sorted, one way or the other. For any others this stops within a block."""
    rises = falls = False
    shift, last = unsigned(ignored_bits), len(words) - 1
    for start in range(0, last, 256):
        block = words[start : start + 257]
        for i in range(len(block) - 1):
            before, after = block[i] >> shift, block[unsigned(i + 1)] >> shift
            rises, falls = rises | (before < after), falls | (before > after)
        if rises and falls:
            return False
    for i in range(len(words) // 2 if falls else 0):
        words[i], words[unsigned(last - i)] = words[unsigned(last - i)], words[i]
    start = 0
    for stop in range(1, len(words) + 1 if falls and keep_ties else 0):
        if stop > last or words[stop] >> shift != words[start] >> shift:
            for i in range((stop - start) // 2):  # turn each tie back
                words[start + i], words[stop - 1 - i] = words[stop - 1 - i], words[start + i]
            start = stop
    return True


@kernel
def _halve(words: Array, pivot: Any, halves: Out) -> int:
    """Copy the words below `pivot` and then the others, each in order, and count the former."""
    n_below = 0
    for word in words:
        n_below += word < pivot
    front, back = unsigned(0), unsigned(n_below)
    for word in words:
        halves[choose(word < pivot, front, back)] = word
        front, back = front + unsigned(word < pivot), back + unsigned(word >= pivot)
    return n_below


def sort(words: Array, ignored_bits: int) -> None:
    """In place, by all but the last bits.

    If those are an index, which ascends to begin with, ties keep their order.
    """
    if _order_if_monotone(words, ignored_bits, ignored_bits > 1):
        return
    spare = np.empty_like(words)
    if len(words) < _WORTH_HALVING or not can_use_threads():
        _sort_alone(words, ignored_bits, spare)
        return

    def sort_half(half: slice) -> None:
        _sort_alone(spare[half], ignored_bits, words[half])
        words[half] = spare[half]

    middle = _halve(words, np.sort(words[sample_positions(len(words), _FEW)])[_FEW // 2], spare)
    parallel_map(sort_half, [slice(middle), slice(middle, None)])


def ascending(values: Array) -> Array:
    if len(values) < _WORTH_CONVERTING or values.dtype not in _SIGNED_TYPES:
        return vectorised.ascending(values)
    size, is_float = values.itemsize, values.dtype.kind == "f"
    bits, sign = values.view(f"i{size}"), -(1 << (8 * size - 1))
    keys = (flip_negatives(bits) if is_float else bits) ^ sign
    sort(keys.view(f"u{size}"), 0)
    keys ^= sign
    return (flip_negatives(keys) if is_float else keys).view(values.dtype)


def ascending_order(values: Array) -> Array:
    """`argsort` of numbers that are not NaN, by sorting their leading bits with their positions."""
    keys = (
        flip_negatives(values.view(f"i{values.itemsize}")) if values.dtype.kind == "f" else values
    )
    low, index_bits = keys.min(), len(keys).bit_length()
    dropped = max((int(keys.max()) - int(low)).bit_length() + index_bits - 64, 0)
    words = np.subtract(keys, low, dtype=np.uint64, casting="unsafe")
    words >>= np.uint64(dropped)
    words <<= np.uint64(index_bits)
    words |= np.arange(len(keys), dtype=np.uint64)
    sort(words, index_bits)
    order = (words & np.uint64((1 << index_bits) - 1)).view(np.int64)
    if dropped:  # values that share their leading bits may still be out of order
        ordered = keys.take(order)
        shared = np.unique(words[1:][ordered[1:] < ordered[:-1]] >> np.uint64(index_bits))
        prefixes = words >> np.uint64(index_bits)
        starts, stops = (np.searchsorted(prefixes, shared, side) for side in _SIDES)
        tied = spans(starts, stops - starts)
        order[tied] = order[tied][ordered[tied].argsort()]
    return order
