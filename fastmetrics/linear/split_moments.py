"""The means and cross-products on each side of many splits, for the elastic net and ridge alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.linear.kernels import kernels
from fastmetrics.linear.kernels.vectorised.covariance import CrossProducts
from fastmetrics.validation.columns import strongest, varies
from fastmetrics.validation.splits import Split

MOST_FEATURES = 2048


def are_worthwhile(n_rows: int, n_features: int, screen: int | None) -> bool:
    """Whether the products of all pairs of columns are worth having."""
    most = MOST_FEATURES if screen is None else max(4 * screen, 256)
    return n_features <= min(n_rows // 2, most, MOST_FEATURES)


def batch_size(n_rows: int, width: int, values: int = 1 << 19) -> int:
    """How many splits to take at once.

    Small splits go many to a batch, to share the cost of Python over this many `values`. Large
    ones go in eights, which share a pass over the rows, unless their products would fill memory.
    """
    by_rows = 8 * min(max(values // (8 * n_rows * width), 1), 6)
    return max(min(by_rows, (1 << 22) // (width + 1) ** 2), 1)


def of_all_rows(X: Array, Y: Array, w: Array | None, work: int) -> CrossProducts:
    """As the training side of one split. `Y` is (row, output), and its columns come last."""
    split_products = kernels((len(X), X.shape[1] + Y.shape[1]), work).split_products
    return split_products(X, Y, w, np.zeros((1, len(X)), bool)).at(np.s_[:, 0])


def of_splits(
    X: Array, Y: Array, w: Array | None, splits: Sequence[Split], work: int
) -> tuple[CrossProducts, CrossProducts]:
    """Of the training rows and of the test rows. `work` is as for `kernels`."""
    split_products = kernels((len(X), X.shape[1] + Y.shape[1]), work).split_products
    if all(split.mask is not None for split in splits):
        sides = split_products(X, Y, w, np.array([split.mask for split in splits]))
    else:
        parts = []
        for split in splits:
            rows = np.concatenate([split.train, split.test])
            mask = np.arange(len(rows))[None] >= split.n_train
            parts.append(split_products(X[rows], Y[rows], w if w is None else w[rows], mask))
        sides = CrossProducts.joined(parts)
    return sides.at(np.s_[:, 0]), sides.at(np.s_[:, 1])


def diagonals(matrices: Array) -> Array:
    """A view, along any leading axes."""
    return np.einsum("...jj->...j", matrices)


def covariances(side: CrossProducts, rounding: Array) -> tuple[Array, Array]:
    """With the standard deviations. Both are zero for a column that varies only by `rounding`."""
    covariance = side.products / side.weight[:, None, None]
    deviation = np.sqrt(diagonals(covariance))
    real = varies(side.pivot + side.offset, deviation, rounding)
    if not real.all():
        covariance *= real[:, None] & real[..., None]
    return covariance, deviation * real


def usable(covariance: Array, deviation: Array, screen: int | None) -> Array:
    """Which columns vary and pass the screening. The last, which is the one output, is True."""
    used = deviation > 0
    if screen is not None:
        kept = np.zeros(used.shape, bool)
        chosen = strongest(covariance[:, -1, :-1], deviation[:, :-1], screen)
        np.put_along_axis(kept, chosen, True, axis=1)
        used &= kept
    used[:, -1] = True
    return used
