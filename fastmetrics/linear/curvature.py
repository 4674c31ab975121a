"""The quadratic model of a loss over a growing set of columns, and its penalised minimum."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.descent import Quadratics, violation

_BLOCK = 1 << 16  # values at a time, so that their scaled copy stays in cache
_ROUNDING = 1e-14


class Curvature:
    """The Hessian for row weights `h`, with the intercept eliminated by centring under them.

    It is held as the products of columns or, once far more coefficients than rows are in play and
    a ridge term makes that possible, as the products of rows.
    """

    def __init__(self, h: Array) -> None:
        self.h, self.total, self._root = h, float(h.sum()), np.sqrt(h)
        self.mean = np.zeros(0)
        self._gram: Array = np.zeros((1, 0, 0))
        self._by_rows = False
        self._scaled = np.zeros((0, len(h)))

    def _grow_gram(self, columns: Array) -> None:
        old, (size, n_rows) = len(self.mean), columns.shape
        if size > self._gram.shape[1]:
            gram = np.empty((1, *2 * [size if old == 0 else 2 * size]))
            gram[0, :old, :old] = self._gram[0, :old, :old]
            self._gram = gram
        new = columns[old:]
        mean = new @ self.h / self.total
        self.mean = np.concatenate([self.mean, mean])
        block = np.zeros((size - old, size))
        step = max(_BLOCK // len(new), 1024)
        for cut in (slice(start, start + step) for start in range(0, n_rows, step)):
            scaled = new[:, cut] - mean[:, None]
            scaled *= self._root[cut]
            block[:, old:] += scaled @ scaled.T
            if old:  # one centred factor is enough to centre a product
                block[:, :old] += (scaled * self._root[cut]) @ columns[:old, cut].T
        self._gram[0, old:size, :size], self._gram[0, :size, old:size] = block, block.T

    def _grow_scaled(self, columns: Array) -> None:
        self.mean = columns @ self.h / self.total
        self._scaled = (columns - self.mean[:, None]) * self._root
        self._diagonal = np.einsum("ji,ji->j", self._scaled, self._scaled)
        self._used, self._outer = np.zeros(len(columns), bool), np.zeros((len(self.h),) * 2)

    def minimise(
        self,
        columns: Array,
        slope: Array,
        level_slope: float,
        coef: Array,
        penalties: tuple[Array, Array],
        alphas: Array,
        tol: float,
        max_iter: int,
    ) -> tuple[Array, Array, Array]:
        """At each alpha, the best coefficients for the model with these downhill slopes at `coef`.

        Also the changes in the intercept, and which minima were reached.
        """
        (size, n_rows), (l1, l2) = columns.shape, penalties
        if size > n_rows:
            no_lasso = alphas[-1] == 0 or not l1.any()
            self._by_rows |= no_lasso or (
                bool(l2.all()) and int(np.count_nonzero(coef)) > 1.5 * n_rows
            )
        if size > len(self._scaled if self._by_rows else self.mean):
            (self._grow_scaled if self._by_rows else self._grow_gram)(columns)
        slope = slope - self.mean * level_slope
        if self._by_rows:
            linear, now = slope + self._scaled @ (coef @ self._scaled), coef
            best, reached = np.empty((len(alphas), size)), np.ones(len(alphas), bool)
            for k, alpha in enumerate(alphas):
                if alpha == 0:
                    now = self._least_norm(linear, l2 if l2.all() else l1 * l1)
                else:
                    now, reached[k] = self._dual_newton(linear, now, l1, l2, alpha, tol, max_iter)
                best[k] = now
        else:
            linear = slope + self._gram[0, :size, :size] @ coef
            model = Quadratics(self._gram, linear[None], l1[None], l2[None], np.array([tol]))
            (best,), (reached,) = kernels().descend(model, alphas, coef[None], max_iter)
        return best, level_slope / self.total - (best - coef) @ self.mean, reached

    def _least_norm(self, linear: Array, l2: Array) -> Array:
        """Without a penalty many fits are perfect. This is the one that ridge tends to."""
        unit = l2**-0.5
        cutoff = np.finfo(float).eps * len(linear) * 16
        inverse = np.linalg.pinv(self._scaled * unit[:, None], cutoff)
        return unit * (inverse @ (unit * linear) @ inverse)

    def _row_products(self, used: Array, l2: Array) -> Array:
        """The sum of a a' / l2 over the used columns a, updated for those that came or went."""
        for sign, changed in ((1.0, used & ~self._used), (-1.0, self._used & ~used)):
            rows = np.flatnonzero(changed)
            for cut in chunks(len(rows), len(self.h)) if len(rows) else ():
                part = self._scaled[rows[cut]] / np.sqrt(l2[rows[cut], None])
                self._outer += sign * (part.T @ part)
        self._used = used
        return self._outer

    def _dual_newton(
        self, linear: Array, coef: Array, l1: Array, l2: Array, alpha: float, tol: float, limit: int
    ) -> tuple[Array, bool]:
        """Newton's method on the fitted values f, of which the coefficients are a function:

        b(f) = soft(c - A f, alpha l1) / (alpha l2), at the minimum of ½ f'f + ½ alpha Σ l2 b².
        """
        scaled, bound, ridge = self._scaled, alpha * l1, alpha * l2
        allowed = tol * np.sqrt(self._diagonal)

        def shrunk(pull: Array) -> Any:
            return (pull - np.clip(pull, -bound, bound)) / ridge

        fitted = coef @ scaled
        pull = linear - scaled @ fitted
        for _ in range(min(limit, 200)):
            coef = shrunk(pull)
            gap = coef @ scaled - fitted
            if (violation(pull - scaled @ gap - ridge * coef, coef, bound) <= allowed).all():
                return coef, True
            hessian = self._row_products((coef != 0) | (bound == 0), l2) / alpha
            # Beside huge columns the 1 is lost in rounding, which would leave no inverse.
            hessian.flat[:: len(gap) + 1] += 1.0 + _ROUNDING * abs(hessian.diagonal())
            step = np.linalg.solve(hessian, gap)
            change, length = scaled @ step, 1.0
            while length > 1e-12:  # by slope, not value: that stays meaningful near the minimum
                rise = (fitted + length * step) @ step - shrunk(pull - length * change) @ change
                if rise <= 0.1 * (gap @ step):
                    break
                length /= 2
            fitted, pull = fitted + length * step, pull - length * change
        return shrunk(pull), False
