"""Coordinate descent that turns to Newton steps where it would be slow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics.backends.compiled.intrinsics import choose, larger, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels.compiled.cholesky import (
    PIVOT,
    SPARE_ROWS,
    append,
    remove,
    solve_lower,
)
from fastmetrics.linear.kernels.compiled.dot_product import add_product
from fastmetrics.linear.kernels.compiled.newton import newton_paths
from fastmetrics.linear.kernels.vectorised.descent import DAMPING, Quadratics

# Work is counted in multiplications. Starting a loop costs about as much as this many.
_LOOP = 40
_WORK_PER_CALL = 1 << 26


@inlined
def _subtract(target: Out, factor: float, source: Array, count: int) -> None:
    for i in range(unsigned(count)):
        target[i] = add_product(target[i], -factor, source[i])


@inlined
def _survey(
    coef: Array, slope: Array, l1: Array, l2: Array, alpha: float, unit: Array
) -> tuple[float, int]:
    """The worst violation of optimality, and how many coefficients are not zero."""
    worst, support = 0.0, 0
    for j in range(len(coef)):
        pull, bound = slope[j] - alpha * l2[j] * coef[j], alpha * l1[j]
        gap = choose(coef[j] == 0, abs(pull) - bound, abs(pull - math.copysign(bound, coef[j])))
        worst, support = larger(worst, gap * unit[j]), support + (coef[j] != 0)
    return worst, support


@inlined
def _sweep(
    gram: Array,
    coef: Out,
    slope: Out,
    l1: Array,
    l2: Array,
    alpha: float,
    unit: Array,
    tol: float,
    only_zeros: bool,
) -> None:
    """Minimise along each coordinate in turn. A zero stays unless it violates the tolerance."""
    for j in range(len(coef)):
        now = coef[j]
        pull = slope[j] + gram[j, j] * now
        excess = abs(pull) - alpha * l1[j]
        if (excess * unit[j] > tol) if now == 0 else not only_zeros:
            shrunk = math.copysign(excess, pull) if excess > 0 else 0.0
            coef[j] = shrunk * (1 / (gram[j, j] + alpha * l2[j]))
            _subtract(slope, coef[j] - now, gram[j], len(coef))


@inlined
def _newton_step(
    gram: Array,
    coef: Out,
    slope: Out,
    l1: Array,
    l2: Array,
    alpha: float,
    lower: Array,
    members: Array,
    size: int,
    spare: Array,
    step: Out,
) -> bool:
    """Move the members toward their minimum. True if one reached zero on the way."""
    for i in range(size):
        j = unsigned(members[i])
        step[i] = slope[j] - alpha * (l2[j] * coef[j] + math.copysign(l1[j], coef[j]))
    solve_lower(lower, size, spare, step)
    length, blocker = 1.0, -1
    for i in range(size - 1, -1, -1):
        j, move = unsigned(members[i]), step[i] * spare[PIVOT, i]
        step[i] = move
        _subtract(step, move, lower[i], i)
        if (coef[j] + length * move) * coef[j] < 0 and alpha * l1[j] > 0:
            length, blocker = -coef[j] / move, i
    for i in range(size):
        j = unsigned(members[i])
        move = -coef[j] if i == blocker else length * step[i]
        coef[j] += move
        _subtract(slope, move, gram[j], len(coef))
    return blocker >= 0


@kernel
def _descend(
    grams: Array,
    linears: Array,
    l1s: Array,
    l2s: Array,
    tols: Array,
    alphas: Array,
    max_iter: int,
    damping: float,
    current: Out,
    lower: Out,
    members: Out,
    spare: Out,
    vectors: Out,
    state: Out,
    coefs: Out,
    converged: Out,
) -> bool:
    """Work for a while, from where `state` says, and tell whether all is done."""
    b, at, sweeps, size, newton, is_slow = (
        state[0],
        state[1],
        state[2],
        state[3],
        state[4],
        state[5],
    )
    slope, unit, step, factored = vectors[0], vectors[1], vectors[2], vectors[3]
    k, work, earlier = len(slope), 0, math.inf
    while b < len(current) and work < _WORK_PER_CALL:
        gram, coef, l1, l2, tol = grams[b], current[b], l1s[b], l2s[b], tols[b]
        if at < 0:  # a new problem
            for j in range(k):
                slope[j], factored[j] = linears[b, j], 0.0
                unit[j] = 1 / math.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0
            for j in range(k):
                if coef[j] != 0:
                    _subtract(slope, coef[j], gram[j], k)
            at = size = is_slow = 0
        alpha = alphas[at]

        if newton:
            for place in range(size - 1, -1, -1):
                if coef[members[place]] == 0 and work < _WORK_PER_CALL:
                    factored[members[place]] = 0.0
                    remove(lower, members, size, spare, place)
                    size, work = size - 1, work + 4 * (size - place) * size
            for j in range(k):
                if coef[j] != 0 and not factored[j] and work < _WORK_PER_CALL:
                    factored[j] = 1.0
                    diagonal = gram[j, j] + alpha * l2[j]
                    append(lower, members, size, spare, gram[j], j, diagonal, damping)
                    size, work = size + 1, work + size * (size // 2 + _LOOP)
            if work < _WORK_PER_CALL:
                newton = _newton_step(
                    gram, coef, slope, l1, l2, alpha, lower, members, size, spare, step
                )
                work += size * (size + k + 3 * _LOOP)
            continue

        worst, support = _survey(coef, slope, l1, l2, alpha, unit)
        sweep_cost = (support + 4) * (k + _LOOP)
        work += sweep_cost
        if worst > tol and sweeps < max_iter:
            if sweeps > 1 and not is_slow:
                # In the time a factor takes, would sweeps at the present rate get there?
                affordable = support * support * (support + 3 * _LOOP) / (6 * sweep_cost)
                is_slow = sweeps > affordable or worst * (worst / earlier) ** affordable > tol
            # Before a cheap Newton step, a sweep need only admit new coefficients.
            only_zeros = is_slow != 0 and sweeps == 0 and k < _LOOP
            _sweep(gram, coef, slope, l1, l2, alpha, unit, tol, only_zeros)
            sweeps, earlier, newton = sweeps + 1, worst, is_slow
            continue

        converged[b, at], has_ridge = worst <= tol, False
        for j in range(k):
            coefs[b, at, j], has_ridge = coef[j], has_ridge | (l2[j] > 0)
        if has_ridge:  # the diagonal changes with alpha, so the factor is void
            for j in range(k):
                factored[j], size = 0.0, 0
        at, sweeps, earlier = at + 1, 0, math.inf
        if at == len(alphas):
            b, at = b + 1, -1
    state[0], state[1], state[2], state[3] = b, at, sweeps, size
    state[4], state[5] = newton, is_slow
    return b == len(current)


def descend(
    problems: Quadratics, alphas: Array, start: Array, max_iter: int, matched: bool = False
) -> tuple[Array, Array]:
    if matched:
        return newton_paths(problems, alphas, start, max_iter)
    (count, k), steps = start.shape, len(alphas)
    out = np.empty((count, steps, k)), np.empty((count, steps), bool)
    given = *map(doubles, (*problems, alphas)), max_iter, DAMPING, np.array(start, order="C")
    factor = np.empty((k, k)), np.empty(k, np.int64), np.empty((SPARE_ROWS, k))
    arguments: list[Any] = [*given, *factor, np.empty((4, k)), np.array([0, -1, 0, 0, 0, 0]), *out]
    while not _descend(*arguments):
        pass
    return out
