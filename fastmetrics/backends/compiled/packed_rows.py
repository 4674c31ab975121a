"""Sorting one range of rows as machine words, and tallying it.

A global argsort is slow because its gather misses the cache on every row. Plain integers sort far
faster, so each row becomes one integer that sorts by descending score:

- A *labelled* word holds the whole score, less its sign, and the class. It needs no gather.
- An *indexed* word holds the group, the score's leading bits and the row's place in its range.
  It serves weights and groups, and its gather stays in cache.

Such a row's score and weight lie side by side as a *pair*, so that one fetch brings both. A pair is
a complex number: the score is its real part, and the weight, negated for a negative, its imaginary.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import vectorised
from fastmetrics.backends.compiled.intrinsics import (
    bits_of,
    choose,
    float_of,
    ones_in,
    prefetch,
    top_bit,
    unsigned,
)
from fastmetrics.backends.compiled.jit import Out, inlined, kernel, native
from fastmetrics.backends.compiled.sorting import sort
from fastmetrics.backends.datatypes import Array

_AHEAD = 48  # rows by which a gather's fetches run ahead of it
_RUN = 64  # words that are tallied by vector operations, unless two of them tie
_ONE = np.uint64(1)
FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))
WORD_TYPES: dict[int, Any] = {4: np.dtype(np.uint32), 8: np.dtype(np.uint64)}


@inlined
def descending_key(score: Any) -> Any:
    """An integer that rises as the score falls. Its top bit is the sign; -0.0 counts as 0.0."""
    bits = choose(score == 0, unsigned(0), bits_of(score))
    return choose(score < 0, bits, bits ^ (top_bit(score) - _ONE))


@inlined
def score_bits(key: Any, like: Any) -> Any:
    """The bits of the score, as wide as `like`, that has this key."""
    return choose(key >= top_bit(like), key, key ^ (top_bit(like) - _ONE))


@inlined
def labelled_word(score: Any, positive: bool) -> Any:
    return (descending_key(score) << _ONE) | unsigned(positive)


@kernel
def pack_labelled(score: Array, labels: Array, words: Out) -> int:
    """Fill `words`, those of negative scores last, and return where these begin.

    Returns -1 if a score is not finite or a label is not 0 or 1.
    """
    split, valid, last = 0, True, len(score) - 1
    rising = score[0] < score[last]  # if the rows come sorted, their words then do too
    for i in range(len(score)):
        word = labelled_word(score[i], labels[i] == 1)
        if rising:
            words[unsigned(last - i)] = word
        else:
            words[i] = word
        split += score[i] >= 0
        valid &= (abs(score[i]) < np.inf) & ((labels[i] == 1) | (labels[i] == 0))
    if valid and split < len(score):
        front, back = unsigned(0), unsigned(last)
        for i in range(len(score)):
            value = score[i]
            words[choose(value < 0, back, front)] = labelled_word(value, labels[i] == 1)
            front, back = front + unsigned(not value < 0), back - unsigned(value < 0)
        split = np.int64(front)  # type: ignore[assignment]
    return split if valid else -1


@inlined
def _has_no_tie(run: Array, previous_key: Any) -> bool:
    tied = unsigned(run[0]) >> _ONE == previous_key
    for j in range(len(run) - 1):
        tied |= run[j] ^ run[unsigned(j + 1)] <= _ONE
    return not tied


@kernel
def tally_labelled(words: Array, split: int, like: Array, out: Out) -> int:
    """Write score, TP and FP at each distinct score as the rows of `out`, and count these."""
    steps = positives = unsigned(0)
    sign, scores, tp, fp = top_bit(like[0]), out[0], out[1], out[2]
    for start, stop, flip in ((0, split, sign - _ONE), (split, len(words), sign)):
        previous = ~unsigned(0)  # no key
        for first in range(start, stop, _RUN):
            run = words[first : min(first + _RUN, stop)]
            if len(run) == _RUN and _has_no_tie(run, previous):
                classes = unsigned(0)  # one bit for each word, so that no count waits for another
                for j in range(len(run)):
                    classes |= (unsigned(run[j]) & _ONE) << unsigned(j)
                for j in range(len(run)):
                    at, earlier = steps + unsigned(j), classes << unsigned(_RUN - 1 - j)
                    found = np.int64(positives + ones_in(earlier))
                    scores[at] = float_of((unsigned(run[j]) >> _ONE) ^ flip, like[0])
                    tp[at], fp[at] = found, first + j + 1 - found
                steps, positives = steps + unsigned(_RUN), positives + ones_in(classes)
                previous = unsigned(run[_RUN - 1]) >> _ONE
                continue
            for j in range(len(run)):
                key = unsigned(run[j]) >> _ONE
                steps += unsigned(key != previous)
                positives += unsigned(run[j]) & _ONE
                scores[steps - _ONE] = float_of(key ^ flip, like[0])
                tp[steps - _ONE] = np.int64(positives)
                fp[steps - _ONE] = first + j + 1 - np.int64(positives)
                previous = key
    return np.int64(steps)  # type: ignore[return-value]


def sort_labelled(words: Array, split: int, like: Array) -> tuple[Array, int]:
    """Sort in place and tally: rows of score, TP and FP, and how many columns are filled."""
    if 0 < split < len(words):
        sort(words[:split], 1)
        sort(words[split:], 1)
    else:
        sort(words, 1)
    out = np.empty((3, len(words)))
    return out, tally_labelled(words, split, like, out)


@kernel
def _pack_indexed(
    score: Array, group: Any, first_group: int, key_bits: int, index_bits: int, words: Out
) -> None:
    low = high = descending_key(score[0])
    for i in range(len(score)):
        key = descending_key(score[i])
        low, high = min(low, key), max(high, key)
    dropped = unsigned(0)
    while (high - low) >> dropped >> unsigned(key_bits):
        dropped += _ONE
    for i in range(len(score)):
        word = (descending_key(score[i]) - low) >> dropped
        if group is not None:
            word |= unsigned(group[i] - first_group) << unsigned(key_bits)
        words[i] = (word << unsigned(index_bits)) | unsigned(i)


@kernel
def _tally_indexed(
    words: Array,
    pairs: Array,
    key_bits: int,
    index_bits: int,
    running: bool,
    out: Out,
    ends: Out,
) -> bool:
    """As `tally_labelled`, per group. Returns whether the shortened keys gave the true order."""
    mask = (_ONE << unsigned(index_bits)) - _ONE
    steps, current, previous, ordered = unsigned(0), unsigned(0), np.inf, True
    tp = fp = 0.0
    for i, word in enumerate(words):
        ahead = np.int64(words[unsigned(min(i + _AHEAD, len(words) - 1))] & mask)
        prefetch(pairs, ahead)
        value, weight = pairs[word & mask].real + 0.0, pairs[word & mask].imag
        if weight == 0:
            continue
        group = min(word >> unsigned(index_bits) >> unsigned(key_bits), unsigned(len(ends) - 1))
        while current < group:
            ends[current], current, previous, tp, fp = steps, current + _ONE, np.inf, 0.0, 0.0
        if not running:
            tp, fp = choose(value == previous, tp, 0.0), choose(value == previous, fp, 0.0)
        tp, fp = tp + choose(weight > 0, weight, 0.0), fp - choose(weight > 0, 0.0, weight)
        steps += unsigned((value != previous) | (steps == 0))
        ordered &= value <= previous
        out[0, steps - _ONE], out[1, steps - _ONE], out[2, steps - _ONE] = value, tp, fp
        previous = value
    for group in range(np.int64(current), len(ends)):
        ends[group] = steps
    return ordered


def changed_while_read() -> Exception:
    return ValueError("the scores changed while they were read; did another thread write to them?")


def _order_shortened_ties(words: Array, score: Array, index_bits: int) -> None:
    prefix = words >> np.uint64(index_bits)
    if not (same := prefix[1:] == prefix[:-1]).any():
        return
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    full = score[words[tied] & np.uint64((1 << index_bits) - 1)]
    if ((full[1:] > full[:-1]) & same[tied[:-1]]).any():
        words[tied] = words[tied][np.lexsort((-full, prefix[tied]))]


def descending_order(score: Array) -> Array:
    if not len(score) or score.dtype not in FLOATS:
        return vectorised.descending_order(score)
    score, index_bits = native(score), len(score).bit_length()
    words = np.empty(len(score), np.uint64)
    _pack_indexed(score, None, 0, 64 - index_bits, index_bits, words)
    sort(words, 0)  # the index keeps ties in their order
    if score.itemsize == 8:  # a float32 always fits whole
        _order_shortened_ties(words, score, index_bits)
    words &= np.uint64((1 << index_bits) - 1)
    return words.view(np.int64)


def sort_indexed(
    pairs: Array, group: Array | None, n_groups: int, first_group: int, running: bool
) -> tuple[Array, Array]:
    """Tally `pairs`: rows as in `sort_labelled`, and where each group ends."""
    index_bits = len(pairs).bit_length()
    key_bits = 64 - index_bits - (n_groups - 1).bit_length()
    out, ends = np.empty((3, len(pairs))), np.empty(n_groups, np.int64)
    words = np.empty(len(pairs), np.uint64)
    out[0] = pairs.real  # only contiguous scores pack by vector operations
    _pack_indexed(out[0], group, first_group, key_bits, index_bits, words)
    sort(words, index_bits)
    given = words, pairs, key_bits, index_bits, running, out, ends
    if not _tally_indexed(*given):
        _order_shortened_ties(words, pairs.real, index_bits)
        if not _tally_indexed(*given):
            raise changed_while_read()
    return out, ends
