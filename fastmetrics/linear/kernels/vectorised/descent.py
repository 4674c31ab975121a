"""Minimising penalised quadratics."""

from __future__ import annotations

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


def descend(
    problems: Quadratics, alphas: Array, start: Array, max_iter: int
) -> tuple[Array, Array]:
    """The (problem, alpha, column) minimisers, each started from the last, and which were reached.

    A coefficient whose diagonal is zero stays zero.
    """
    size = start.shape[1]
    gram, coef = problems.gram[:, :size, :size], start.copy()
    diagonal = np.einsum("bjj->bj", gram)
    limit = np.where(diagonal > 0, problems.tol[:, None] * np.sqrt(diagonal), np.inf)
    coefs, converged = np.empty((len(coef), len(alphas), size)), []
    for step, alpha in enumerate(alphas):
        l1, l2 = alpha * problems.l1, alpha * problems.l2
        for rounds_left in range(max_iter, -1, -1):
            slope = problems.linear - (gram @ coef[..., None])[..., 0] - l2 * coef
            wrong = violation(slope, coef, l1) > limit
            unsolved = np.asarray(wrong.any(axis=1))
            if not (rounds_left and unsolved.any()):
                break
            signs = np.where(coef == 0, np.sign(slope) * wrong, np.sign(coef)) * unsolved[:, None]
            _minimise_with_signs(gram, slope - l1 * signs, l1, l2, signs, coef)
        coefs[:, step] = coef
        converged.append(~unsolved)
    return coefs, np.transpose(converged)


def _minimise_with_signs(
    gram: Array, slope: Array, l1: Array, l2: Array, signs: Array, coef: Array
) -> None:
    """Newton steps on the coefficients that have a sign, dropping each that would change it."""
    live = np.flatnonzero(signs.any(axis=1))
    while len(live):
        columns = np.flatnonzero(signs[live].any(axis=0))
        block, diagonal = np.ix_(live, columns), np.arange(len(columns))
        sign, now = signs[block], coef[block]
        free = sign != 0
        hessian = gram[np.ix_(live, columns, columns)] * (free[:, None] & free[..., None])
        curvature = np.where(free, hessian[:, diagonal, diagonal] + l2[block], 1.0)
        hessian[:, diagonal, diagonal] = curvature * (1 + DAMPING)
        unit = curvature**-0.5  # pivoting must not depend on the scale of a column
        hessian *= unit[:, None] * unit[..., None]
        step = unit * np.linalg.solve(hessian, (slope[block] * free * unit)[..., None])[..., 0]
        crosses = ((now + step) * sign < 0) & (l1[block] > 0)
        reach = np.divide(-now, step, out=np.full(step.shape, np.inf), where=crosses)
        length = np.minimum(reach.min(axis=1, keepdims=True), 1.0)
        stopped = reach <= length
        coef[block] = np.where(stopped, 0.0, now + length * step)
        signs[block] = sign * ~stopped
        slope[block] *= 1 - length
        live = live[stopped.any(axis=1) & signs[live].any(axis=1)]
