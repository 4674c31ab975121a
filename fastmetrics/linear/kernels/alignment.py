"""Arrays laid out for vector registers."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics.backends.datatypes import Array

BLOCK = 8  # the doubles in a cache line, and in the widest register


def padded(length: int) -> int:
    return -(-length // BLOCK) * BLOCK


def aligned_zeros(*shape: int) -> Array:
    """An array that starts on a cache line. A register that straddles two costs double."""
    size = math.prod(shape)
    space = np.zeros(size + BLOCK)
    return space[-space.ctypes.data % 64 // 8 :][:size].reshape(shape)
