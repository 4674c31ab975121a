"""The random draws of a resample, written once so that both back ends make the same ones.

The generator is SplitMix64 (Steele, Lea and Flood, 2014): word `k` of a stream is a hash of its
seed and `k`. The top 54 bits of a word are read as a fraction whose leading digits in base `size`
are four draws.
"""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.records import Numeric

# Draws land in blocks of at most this many units, which fit the first-level cache.
DRAW_BLOCK = 1024
DRAWS_PER_WORD = 4
FRACTION_BITS = np.uint64(54)
FRACTION_MASK = np.uint64((1 << 54) - 1)


def fraction(seed: Numeric, k: Numeric) -> Numeric:
    z = seed + (k + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z ^ (z >> np.uint64(31))) >> np.uint64(10)
