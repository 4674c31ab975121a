"""Leave-one-out ridge from one fit.

A row's residual when it is left out is its residual in the fit to all rows, over one minus its
leverage (Allen, 1974). One decomposition gives both for many penalties.
"""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear import ridge

# A decomposition is trusted over this ratio of curvatures, and a division down to its inverse.
_WIDEST_RATIO = 1e5


def left_out_residuals(X: Array, Y: Array, w: Array | None, alphas: Array) -> tuple[Array, Array]:
    """The (alpha, row, output) residuals, and which (alpha, row) are as sure as `ridge` means."""
    weight = float(len(X) if w is None else w.sum())
    shares = np.full(len(X), 1 / weight) if w is None else w / weight
    centred = np.hstack([X, Y])
    pivot = centred[shares.argmax()].copy()  # measured from this, a constant is exactly zero
    centred -= pivot
    offset = shares @ centred
    centred -= offset
    residuals, sure = np.zeros((len(alphas), *Y.shape)), np.zeros((len(alphas), len(X)), bool)
    if np.isfinite(np.vdot(centred, centred)):
        solve = _by_columns if X.shape[1] < len(X) else _by_rows
        solve(centred, shares, pivot + offset, alphas / weight, residuals, sure)
    return residuals, sure


def _by_columns(
    centred: Array, shares: Array, mean: Array, penalties: Array, residuals: Array, sure: Array
) -> None:
    """Fill in `residuals` and `sure` from the products of the columns."""
    k = centred.shape[1] - residuals.shape[2]
    X, Y, weighted = centred[:, :k], centred[:, k:], centred * np.sqrt(shares)[:, None]
    all_rows = ridge.TrainingMoments(np.ones(1), mean[None], (weighted.T @ weighted)[None], k)
    waiting = np.argsort(penalties)
    while len(waiting):
        base = ridge.fit(all_rows, penalties[waiting[0]], np.ones((1, k)))
        if not base.doubt[0] <= 1:
            waiting = waiting[1:]
            continue
        # With R R' the inverse at the smallest penalty, t more makes it R (I + t R'R)⁻¹ R'. Unlike
        # the eigenvectors of the covariances, this stays exact when the columns' units differ.
        root = np.linalg.cholesky(base.inverse[0])
        # The inverse is only as exact as the squared condition allows, so the rows correct it.
        whitened = weighted[:, :k] @ root
        nearly_one = whitened.T @ whitened + penalties[waiting[0]] * (root.T @ root)
        root = root @ np.linalg.inv(np.linalg.cholesky(nearly_one)).T
        softness, turn = np.linalg.eigh(root.T @ root)
        extra = penalties[waiting] - penalties[waiting[0]]
        size = np.count_nonzero(extra * softness[-1] <= _WIDEST_RATIO)
        family, waiting = waiting[:size], waiting[size:]
        shrinkage, basis = 1 / (1 + extra[:size, None] * softness), root @ turn
        rotated = X @ basis
        pulls = rotated.T @ (shares[:, None] * Y)
        fitted = (shrinkage[:, None] * pulls.T).reshape(-1, k) @ rotated.T
        left = 1 - shares * (1 + shrinkage @ np.square(rotated, out=rotated).T)
        residuals[family] = (Y - fitted.reshape(size, -1, len(Y)).swapaxes(1, 2)) / left[..., None]
        # Without a row of great leverage, the other rows are that much worse conditioned.
        sure[family] = left >= max(base.doubt[0], _WIDEST_RATIO**-0.5)


def _by_rows(
    centred: Array, shares: Array, mean: Array, penalties: Array, residuals: Array, sure: Array
) -> None:
    """The same for wide data, where leverages are near 1 and so are never subtracted from it.

    With K the products of the rows, the residual is [(K + t)⁻¹ y]ᵢ / [(K + t)⁻¹]ᵢᵢ.
    """
    k, root = centred.shape[1] - residuals.shape[2], np.sqrt(shares)[:, None]
    weighted = centred * root
    products = weighted[:, :k] @ weighted[:, :k].T
    spread = np.trace(products)
    # The intercept's direction is given the largest eigenvalue, and then left out.
    stiffness, turn = np.linalg.eigh(products + 2 * spread * (root @ root.T))
    stiffness, turn = stiffness[:-1], turn[:, :-1]
    softness = 1 / (stiffness + penalties[:, None])
    scaled = turn @ (softness[..., None] * (turn.T @ weighted[:, k:]))
    residuals[:] = scaled / root / (softness @ np.square(turn).T)[..., None]
    is_conditioned = spread <= _WIDEST_RATIO * (stiffness[0] + penalties)
    is_centred = mean[:k] @ mean[:k] <= _WIDEST_RATIO**2 * spread
    sure[:] = (is_conditioned & is_centred & (penalties > 0))[:, None]
    sure &= shares * _WIDEST_RATIO >= shares.max()
