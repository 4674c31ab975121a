"""Cross entropy straight from logits."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array


def cross_entropies(y: Array, logits: Array) -> Array:
    """For each row, log(sum(exp(logits))) less the logit in its column `y`, in float64.

    A logit may be -inf. A row that holds NaN or +inf, or nothing but -inf, gives NaN.
    """
    rows, highest = np.arange(len(y)), logits.argmax(axis=1)
    top = logits[rows, highest].astype(np.float64)
    with np.errstate(all="ignore"):
        odds = np.subtract(logits, top[:, None], dtype=np.float64)
        np.exp(odds, out=odds)
        # Without the top's own 1, a loss near zero keeps its digits.
        odds[rows, highest] -= 1
        return np.log1p(odds.sum(axis=1)) + (top - logits[rows, y])
