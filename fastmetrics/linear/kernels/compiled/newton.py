"""Newton steps for a few columns, with a problem in each lane of a register.

It repeats the arithmetic of `vectorised.descent`, so the two agree to the last bit. Every array has
a last axis of lanes, and each lane is untouched by the others.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.alignment import aligned_zeros
from fastmetrics.linear.kernels.compiled.registers import (
    WIDTH,
    filled,
    largest,
    load,
    minus,
    over,
    plus,
    store,
    times,
)
from fastmetrics.linear.kernels.vectorised.descent import DAMPING, Quadratics, most_rounds

# The rows of `v`. The first are the problem's, and from `_FREE` on only the members' are kept.
_LINEAR, _L1, _L2, _LIMIT, _COEF, _DOWNHILL, _SLOPE, _SIGN, _FREE, _PIVOT, _STEP, _REACH = range(12)
_WORK_PER_CALL = 1 << 24  # in multiplications of registers


@inlined
def _update_downhill(gram: Array, v: Out) -> None:
    size = len(gram)
    for i in range(size):
        total = filled(0.0)
        for j in range(size):
            product = times(load(gram, (j * size + i) * WIDTH), load(v, (_COEF * size + j) * WIDTH))
            total = plus(total, product)
        linear = load(v, (_LINEAR * size + i) * WIDTH)
        store(v, (_DOWNHILL * size + i) * WIDTH, minus(linear, total))


@inlined
def _choose_signs(v: Out, alpha: float, unsolved: Out) -> bool:
    """Give a sign to each coefficient that may move, and tell whether any lane is unsolved."""
    any_unsolved = False
    for b in range(WIDTH):
        is_open = False
        for j in range(v.shape[1]):
            coef, l1 = v[_COEF, j, b], alpha * v[_L1, j, b]
            slope = v[_DOWNHILL, j, b] - alpha * v[_L2, j, b] * coef
            sign = math.copysign(1.0, choose(coef == 0, slope, coef))
            pull = slope - l1 * sign
            is_wrong = choose(coef == 0, abs(slope) - l1, abs(pull)) > v[_LIMIT, j, b]
            v[_SIGN, j, b], v[_SLOPE, j, b] = choose(is_wrong | (coef != 0), sign, 0.0), pull
            is_open |= is_wrong
        unsolved[b], any_unsolved = is_open, any_unsolved | is_open
    return any_unsolved


@inlined
def _gather_members(gram: Array, v: Out, alpha: float, live: Array, members: Out, rows: Out) -> int:
    """Fill the upper triangle for the columns that move in any lane, and give their number."""
    size, count = len(gram), 0
    for j in range(size):
        is_member = False
        for b in range(WIDTH):
            is_free = live[b] & (v[_SIGN, j, b] != 0)
            curvature = choose(is_free, gram[j, j, b] + alpha * v[_L2, j, b], 1.0)
            v[_FREE, count, b], v[_STEP, count, b] = is_free, v[_SLOPE, j, b] * is_free
            rows[count, count, b], is_member = curvature * (1 + DAMPING), is_member | is_free
        members[count], count = j, count + is_member
    for r in range(count):
        own = load(v, (_FREE * size + r) * WIDTH)
        for c in range(r + 1, count):
            both = times(own, load(v, (_FREE * size + c) * WIDTH))
            entry = load(gram, (members[r] * size + members[c]) * WIDTH)
            store(rows, (r * size + c) * WIDTH, times(entry, both))
    return count


@inlined
def _eliminate(rows: Out, count: int, v: Out) -> None:
    """Solve in place. A finished row keeps the inverse of its pivot in `_PIVOT`."""
    size = len(rows)
    steps, pivots = _STEP * size * WIDTH, _PIVOT * size * WIDTH
    for r in range(count):
        store(v, pivots + r * WIDTH, times(load(rows, (r * size + r) * WIDTH), filled(DAMPING)))
        step = load(v, steps + r * WIDTH)
        for j in range(r):
            ratio = times(load(rows, (j * size + r) * WIDTH), load(v, pivots + j * WIDTH))
            step = minus(step, times(ratio, load(v, steps + j * WIDTH)))
            for c in range(r, count):
                at, above = (r * size + c) * WIDTH, load(rows, (j * size + c) * WIDTH)
                store(rows, at, minus(load(rows, at), times(ratio, above)))
        store(v, steps + r * WIDTH, step)
        pivot = largest(load(rows, (r * size + r) * WIDTH), load(v, pivots + r * WIDTH))
        store(v, pivots + r * WIDTH, over(filled(1.0), pivot))
    for r in range(count - 1, -1, -1):
        step = load(v, steps + r * WIDTH)
        for c in range(count - 1, r, -1):
            step = minus(
                step, times(load(rows, (r * size + c) * WIDTH), load(v, steps + c * WIDTH))
            )
        store(v, steps + r * WIDTH, times(step, load(v, pivots + r * WIDTH)))


@inlined
def _move(v: Out, alpha: float, members: Array, count: int, b: int) -> bool:
    """Take one lane's step, as far as a change of sign. True if it met one."""
    length, is_stopped = 1.0, False
    for r in range(count):
        j, step = members[r], v[_STEP, r, b]
        v[_REACH, r, b] = math.inf
        if (v[_COEF, j, b] + step) * v[_SIGN, j, b] < 0 and alpha * v[_L1, j, b] > 0:
            v[_REACH, r, b] = -v[_COEF, j, b] / step
            length = min(length, v[_REACH, r, b])
    for r in range(count):
        j = members[r]
        v[_COEF, j, b] += length * v[_STEP, r, b]
        v[_SLOPE, j, b] *= 1 - length
        if v[_REACH, r, b] <= length:
            v[_COEF, j, b], v[_SIGN, j, b], is_stopped = 0.0, 0.0, True
    return is_stopped


@kernel
def _newton(
    grams: Array,
    linears: Array,
    l1s: Array,
    l2s: Array,
    tols: Array,
    starts: Array,
    alphas: Array,
    rounds: int,
    position: int,
    gram: Out,
    rows: Out,
    v: Out,
    members: Out,
    live: Out,
    coefs: Out,
    converged: Out,
) -> int:
    """Work for a while from `position`, which counts alphas register by register, and give it."""
    size, work = len(gram), 0
    while work < _WORK_PER_CALL and position // len(alphas) * WIDTH < len(starts):
        first, at = position // len(alphas) * WIDTH, position % len(alphas)
        n_lanes, alpha = min(WIDTH, len(starts) - first), alphas[at]
        for b in range(WIDTH if at == 0 else 0):
            own = first + b % n_lanes  # spare lanes repeat others
            for j in range(size):
                for i in range(size):
                    gram[j, i, b] = grams[own, j, i]
                v[_LINEAR, j, b], v[_COEF, j, b] = linears[own, j], starts[own, j]
                v[_L1, j, b], v[_L2, j, b], diagonal = l1s[own, j], l2s[own, j], gram[j, j, b]
                v[_LIMIT, j, b] = tols[own] * math.sqrt(diagonal) if diagonal > 0 else math.inf
        for turn in range(rounds + 1):
            if turn or at == 0:
                _update_downhill(gram, v)
            is_live = _choose_signs(v, alpha, live)
            if not is_live or turn == rounds:
                break
            while is_live:
                count = _gather_members(gram, v, alpha, live, members, rows)
                _eliminate(rows, count, v)
                is_live, work = False, work + count**3 // 6 + 2 * size * size
                for b in range(WIDTH):
                    live[b] = live[b] and _move(v, alpha, members, count, b)
                    is_live |= live[b]
        for b in range(n_lanes):
            converged[first + b, at] = not live[b]
            for j in range(size):
                coefs[first + b, at, j] = v[_COEF, j, b]
        position, work = position + 1, work + size * WIDTH
    return position


def newton_paths(
    problems: Quadratics, alphas: Array, start: Array, max_iter: int
) -> tuple[Array, Array]:
    (count, size), position = start.shape, 0
    given = *map(doubles, (*problems, start, alphas)), most_rounds(max_iter, size)
    space = aligned_zeros(2 * size + _REACH + 1, size, WIDTH)
    lanes = space[:size], space[size : 2 * size], space[2 * size :]
    scratch = *lanes, np.empty(size, np.int64), np.empty(WIDTH, bool)
    out = np.empty((count, len(alphas), size)), np.empty((count, len(alphas)), bool)
    while position < -(-count // WIDTH) * len(alphas):
        arguments: list[Any] = [*given, position, *scratch, *out]
        position = _newton(*arguments)
    return out
