"""Coordinate descent that turns to Newton steps where it would be slow, and the logistic pass."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.compiled.intrinsics import add, choose, exp, larger, log1p, unsigned
from fastmetrics.backends.compiled.jit import Out, doubles, inlined, kernel
from fastmetrics.backends.compiled.products import add_product
from fastmetrics.backends.records import Array
from fastmetrics.backends.vectorised.descent import DAMPING, Quadratics

# Work is counted in multiplications. Starting a loop costs about as much as this many.
_LOOP = 40
_WORK_PER_CALL = 1 << 26
_TILE = 512
# The rows of the scratch matrix.
_SLOPE, _UNIT, _STEP, _PIVOT, _COSINE, _SINE, _FACTORED = range(7)


@inlined
def _subtract_row(target: Out, t: int, factor: float, source: Array, s: int, count: int) -> None:
    for i in range(unsigned(count)):
        target[unsigned(t), i] = add_product(
            target[unsigned(t), i], -factor, source[unsigned(s), i]
        )


@inlined
def _solve_lower(lower: Array, size: int, scratch: Array, target: Out, t: int) -> None:
    for i in range(unsigned(size)):
        total = 0.0
        for j in range(i):
            total = add_product(total, lower[i, j], target[unsigned(t), j])
        target[unsigned(t), i] = (target[unsigned(t), i] - total) * scratch[_PIVOT, i]


@kernel
def _descend(
    grams: Array,
    linear: Array,
    l1: Array,
    l2: Array,
    tol: Array,
    alphas: Array,
    max_iter: int,
    coef: Out,
    lower: Out,
    members: Out,
    scratch: Out,
    state: Out,
    coefs: Out,
    converged: Out,
) -> bool:
    """Work for a while, from where `state` says, and tell whether all is done.

    `lower` is the Cholesky factor of the Hessian over the first `size` of `members`.
    """
    b, step, sweeps, size = state[0], state[1], state[2], state[3]
    newton, is_slow = state[4], state[5]
    k, work, earlier = coef.shape[1], 0, math.inf
    while b < len(coef) and work < _WORK_PER_CALL:
        gram, p, alpha = grams[b], unsigned(b), alphas[max(step, 0)]
        if step < 0:  # a new problem
            for j in range(unsigned(k)):
                scratch[_SLOPE, j], scratch[_FACTORED, j] = linear[p, j], 0.0
                scratch[_UNIT, j] = 1 / math.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0
            for j in range(unsigned(k)):
                if coef[p, j] != 0:
                    _subtract_row(scratch, _SLOPE, coef[p, j], gram, j, k)
            step = size = is_slow = 0

        if not newton:
            worst, support, has_ridge = 0.0, 0, False
            for j in range(unsigned(k)):
                now, bound = coef[p, j], alpha * l1[p, j]
                slope = scratch[_SLOPE, j] - alpha * l2[p, j] * now
                gap = choose(now == 0, abs(slope) - bound, abs(slope - math.copysign(bound, now)))
                worst = larger(worst, gap * scratch[_UNIT, j])
                support, has_ridge = support + (now != 0), has_ridge | (l2[p, j] > 0)
            work += 4 * k + _LOOP
            if worst <= tol[p] or sweeps >= max_iter:
                converged[p, step] = worst <= tol[p]
                for j in range(unsigned(k)):
                    coefs[p, unsigned(step), j] = coef[p, j]
                    scratch[_FACTORED, j] *= not has_ridge  # the diagonal changes with alpha
                step, sweeps, size, earlier = step + 1, 0, 0 if has_ridge else size, math.inf
                if step == len(alphas):
                    b, step = b + 1, -1
                continue
            sweep_cost = support * (k + _LOOP)
            if sweeps > 1 and not is_slow:
                # Would the sweeps still to come, at the present rate, cost more than a factor?
                factor_cost = support * support * (support + 3 * _LOOP) / 6
                is_slow = worst * (worst / earlier) ** (factor_cost / (sweep_cost + 1)) > tol[p]
                is_slow |= sweeps * sweep_cost > factor_cost
            for j in range(unsigned(k)):
                now, bound = coef[p, j], alpha * l1[p, j]
                # Newton steps will move the others, so then a sweep need only admit new ones.
                if (now != 0 and is_slow and sweeps == 0 and k < _LOOP) or gram[j, j] <= 0:
                    continue
                pull = scratch[_SLOPE, j] + gram[j, j] * now
                if now != 0 or abs(pull) - bound > tol[p] * gram[j, j] * scratch[_UNIT, j]:
                    shrunk = math.copysign(max(abs(pull) - bound, 0.0), pull)
                    coef[p, j] = shrunk * (1 / (gram[j, j] + alpha * l2[p, j])) + 0.0
                    _subtract_row(scratch, _SLOPE, coef[p, j] - now, gram, j, k)
            sweeps, earlier, newton, work = sweeps + 1, worst, is_slow, work + sweep_cost
            continue

        for gone in range(size - 1, -1, -1):
            if coef[p, members[gone]] == 0:  # rotate its row out of the factor
                scratch[_FACTORED, members[gone]] = 0.0
                size, work = size - 1, work + 4 * (size - gone) * size
                for row in range(unsigned(gone), unsigned(size)):
                    below = row + unsigned(1)
                    members[row], carried = members[below], lower[below, gone]
                    for i in range(unsigned(gone)):
                        lower[row, i] = lower[below, i]
                    for i in range(unsigned(gone), row):
                        x, cos = lower[below, i + unsigned(1)], scratch[_COSINE, i]
                        lower[row, i] = cos * carried + scratch[_SINE, i] * x
                        carried = cos * x - scratch[_SINE, i] * carried
                    x = lower[below, below]
                    lower[row, row] = math.sqrt(carried * carried + x * x)
                    scratch[_PIVOT, row] = inverse = 1 / lower[row, row]
                    scratch[_COSINE, row], scratch[_SINE, row] = carried * inverse, x * inverse
        for j in range(unsigned(k)):
            if coef[p, j] != 0 and not scratch[_FACTORED, j] and work < _WORK_PER_CALL:
                for i in range(unsigned(size)):
                    lower[unsigned(size), i] = gram[j, unsigned(members[i])]
                _solve_lower(lower, size, scratch, lower, size)
                left = curvature = gram[j, j] + alpha * l2[p, j]
                for i in range(unsigned(size)):
                    left = add_product(left, -lower[unsigned(size), i], lower[unsigned(size), i])
                lower[size, size] = math.sqrt(max(left, 0.0) + DAMPING * curvature)
                scratch[_PIVOT, size], scratch[_FACTORED, j] = 1 / lower[size, size], 1.0
                members[size] = j
                size, work = size + 1, work + size * (size // 2 + _LOOP)
        if work >= _WORK_PER_CALL:
            break

        for i in range(unsigned(size)):
            j = unsigned(members[i])
            penalty = l2[p, j] * coef[p, j] + math.copysign(l1[p, j], coef[p, j])
            scratch[_STEP, i] = scratch[_SLOPE, j] - alpha * penalty
        _solve_lower(lower, size, scratch, scratch, _STEP)
        length, blocker = 1.0, -1
        for back in range(size - 1, -1, -1):
            j, move = unsigned(members[back]), scratch[_STEP, back] * scratch[_PIVOT, back]
            scratch[_STEP, back] = move
            _subtract_row(scratch, _STEP, move, lower, back, back)
            if (coef[p, j] + length * move) * coef[p, j] < 0 and alpha * l1[p, j] > 0:
                length, blocker = -coef[p, j] / move, back
        for back in range(size):
            j = unsigned(members[back])
            move = -coef[p, j] if back == blocker else length * scratch[_STEP, back]
            coef[p, j] += move
            _subtract_row(scratch, _SLOPE, move, gram, j, k)
        newton, work = blocker >= 0, work + size * (size + k + 3 * _LOOP)
    state[0], state[1], state[2], state[3] = b, step, sweeps, size
    state[4], state[5] = newton, is_slow
    return b == len(coef)


def descend(
    problems: Quadratics, alphas: Array, start: Array, max_iter: int
) -> tuple[Array, Array]:
    (count, k), steps = start.shape, len(alphas)
    out = np.empty((count, steps, k)), np.empty((count, steps), bool)
    given = [doubles(x) for x in (*problems, alphas)]
    state = np.array([0, -1, 0, 0, 0, 0])
    space = np.array(start, order="C"), np.empty((k, k)), np.empty(k, np.int64), np.empty((7, k))
    while not _descend(*given, max_iter, *space, state, *out):
        pass
    return out


@kernel
def _logistic_pass(
    columns: Array,
    signs: Array,
    shares: Array,
    coef: Array,
    intercept: float,
    start: int,
    stop: int,
    residual: Out,
    slope: Out,
) -> float:
    loss = 0.0
    for tile in range(start, stop, _TILE):  # a tile is still in cache for its second reading
        first, last = unsigned(tile), unsigned(min(tile + _TILE, stop))
        for i in range(first, last):
            residual[i] = intercept
        for j in range(len(coef)):
            weight = coef[j]
            if weight != 0:
                for i in range(first, last):
                    residual[i] = add_product(residual[i], weight, columns[j, i])
        part = 0.0
        for i in range(first, last):
            margin = signs[i] * residual[i]
            odds = exp(-abs(margin))
            residual[i] = choose(margin > 0, odds, 1.0) * signs[i] * shares[i] / (1 + odds)
            part = add(part, shares[i] * (log1p(odds) - choose(margin > 0, 0.0, margin)))
        loss += part
        for j in range(len(coef)):
            part = 0.0
            for i in range(first, last):
                part = add_product(part, columns[j, i], residual[i])
            slope[j] += part
    return loss


def logistic_pass(
    columns: Array, signs: Array, shares: Array, coef: Array, intercept: float, residual: Array
) -> tuple[float, Array]:
    given = doubles(columns), signs, shares, doubles(coef), intercept
    slope, loss, n_rows = np.zeros(len(coef)), 0.0, len(signs)
    step = max(_WORK_PER_CALL // (4 * _TILE * (len(coef) + _LOOP)), 1) * _TILE
    for start in range(0, n_rows, step):
        loss += _logistic_pass(*given, start, min(start + step, n_rows), residual, slope)
    return loss, slope
