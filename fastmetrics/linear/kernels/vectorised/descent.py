"""Minimising penalised quadratics."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array

# Added to the diagonal, relatively, for a Newton step. With duplicated columns, or more columns
# than rows, the step is then long but finite, and stops where a coefficient reaches zero.
DAMPING = 1e-11


class Quadratics(NamedTuple):
    """Problems along a first axis: minimise ½ b'Gb - c'b + alpha Σ (l1 |b| + ½ l2 b²).

    `gram` may have spare rows and columns beyond the length of `linear`. A problem is solved when
    no coefficient's subgradient is further from zero than `tol` times the root of its diagonal.
    """

    gram: Array
    linear: Array
    l1: Array
    l2: Array
    tol: Array


def violation(slope: Array, coef: Array, l1: Array) -> Array:
    """How far from optimal each coefficient is, given the downhill slope of the smooth part."""
    return np.where(coef == 0, np.abs(slope) - l1, np.abs(slope - np.copysign(l1, coef)))


def most_rounds(max_iter: int, size: int) -> int:
    """Each round of Newton steps is exact, so after this many only rounding is left."""
    return min(max_iter, 2 * size + 16)


def descend(
    problems: Quadratics, alphas: Array, start: Array, max_iter: int, matched: bool = False
) -> tuple[Array, Array]:
    """The (problem, alpha, column) minimisers, each started from the last, and which were reached.

    A coefficient whose diagonal is zero stays zero.
    """
    size = start.shape[1]
    gram, coef = np.ascontiguousarray(problems.gram[:, :size, :size]), start.copy()

    def downhill() -> Array:
        if matched:  # along any axis but the last, NumPy adds in turn
            return problems.linear - (gram * coef[..., None]).sum(axis=1)
        return problems.linear - (gram @ coef[..., None])[..., 0]

    diagonal = np.einsum("bjj->bj", gram)
    limit = np.where(diagonal > 0, problems.tol[:, None] * np.sqrt(diagonal), np.inf)
    coefs, converged = np.empty((len(coef), len(alphas), size)), []
    unpenalised, solve = downhill(), _eliminated if matched else _solved
    for step, alpha in enumerate(alphas):
        l1, l2 = alpha * problems.l1, alpha * problems.l2
        for rounds_left in range(most_rounds(max_iter, size), -1, -1):
            slope = unpenalised - l2 * coef
            wrong = violation(slope, coef, l1) > limit
            unsolved = np.asarray(wrong.any(axis=1))
            if not (rounds_left and unsolved.any()):
                break
            signs = np.where(coef == 0, np.sign(slope) * wrong, np.sign(coef)) * unsolved[:, None]
            _minimise_with_signs(gram, slope - l1 * signs, l1, l2, signs, coef, solve)
            unpenalised = downhill()
        coefs[:, step] = coef
        converged.append(~unsolved)
    return coefs, np.transpose(converged)


def _solved(hessian: Array, slope: Array) -> Array:
    unit = hessian.diagonal(0, 1, 2) ** -0.5  # pivoting must not depend on the scale of a column
    hessian *= unit[:, None] * unit[..., None]
    return unit * np.linalg.solve(hessian, (slope * unit)[..., None])[..., 0]


def _eliminated(hessian: Array, slope: Array) -> Array:
    """Gaussian elimination on the upper triangle, in the order of the kernel."""
    size, least = slope.shape[1], DAMPING * hessian.diagonal(0, 1, 2).T
    rows = np.concatenate([hessian, slope[..., None]], axis=2).transpose(1, 2, 0).copy()
    inverse, step = np.empty(least.shape), rows[:, size]
    for j in range(size):
        np.reciprocal(np.maximum(rows[j, j], least[j]), out=inverse[j])
        pivot_row = rows[j, j + 1 :]
        rows[j + 1 :, j + 1 :] -= (pivot_row[:-1] * inverse[j])[:, None] * pivot_row
    for j in range(size - 1, -1, -1):
        step[j] *= inverse[j]
        step[:j] -= rows[:j, j] * step[j]
    return step.T


def _minimise_with_signs(
    gram: Array,
    slope: Array,
    l1: Array,
    l2: Array,
    signs: Array,
    coef: Array,
    solve: Callable[[Array, Array], Array],
) -> None:
    """Newton steps on the coefficients that have a sign, dropping each that would change it."""
    live = np.flatnonzero(signs.any(axis=1))
    while len(live):
        columns = np.flatnonzero(signs[live].any(axis=0))
        block, diagonal = (live[:, None], columns), np.arange(len(columns))
        sign, now = signs[block], coef[block]
        free = sign != 0
        hessian = gram[live].take(columns, 1).take(columns, 2) * (free[:, None] & free[..., None])
        curvature = np.where(free, hessian[:, diagonal, diagonal] + l2[block], 1.0)
        hessian[:, diagonal, diagonal] = curvature * (1 + DAMPING)
        step = solve(hessian, slope[block] * free)
        crosses = ((now + step) * sign < 0) & (l1[block] > 0)
        reach = np.divide(-now, step, out=np.full(step.shape, np.inf), where=crosses)
        length = np.minimum(reach.min(axis=1, keepdims=True), 1.0)
        stopped = reach <= length
        coef[block] = np.where(stopped, 0.0, now + length * step)
        signs[block] = sign * ~stopped
        slope[block] *= 1 - length
        live = live[stopped.any(axis=1) & signs[live].any(axis=1)]
