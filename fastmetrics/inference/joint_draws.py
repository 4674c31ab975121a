"""Draws of many cells' errors together, which tell how large the largest difference gets by chance.

Rows or units are dealt at random, with random signs, into a few hundred buckets. That keeps their
cells' correlations to within a few hundredths, and each bucket then needs one normal number a draw.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.inference.differences import standardised
from fastmetrics.inference.formulas import nan_as_zero
from fastmetrics.inference.uncertainty import ByFormula

if TYPE_CHECKING:
    from fastmetrics.inference.evidence import Evidence

_DRAWS, _BUCKETS = 1024, 256
_PAIRS_AT_ONCE = 128
MOST_CELLS = 1 << 16  # each takes about 10 kB


def _generator(evidence: Evidence, *stream: int) -> np.random.Generator:
    return np.random.default_rng([*evidence.entropy, 3, *stream])


@lru_cache(maxsize=1)
def _normals(*entropy: int) -> Array:
    """Drawing them takes longer than the rest of a small call, and the default seed is fixed."""
    return np.random.default_rng([*entropy, 3, 2]).standard_normal((_BUCKETS, _DRAWS), np.float32)


def _by_bucket(evidence: Evidence, name: str, model: int) -> Array | None:
    """(group, bucket) sums of the independent pieces of a model's values, if it has any."""
    cell, n_groups = evidence.uncertainty(name, model), evidence.data.n_groups
    group: Any
    identity: Any
    if isinstance(cell, ByFormula) and cell.pieces and len(cell.pieces[0].values):
        units, values = cell.pieces[0]
        size, group, identity = int(units.identity.max()) + 1, units.group, units.identity
    elif (influence := evidence.influence(name, model)) is not None:
        groups, values = evidence.data.groups, influence
        size, group, identity = len(values), groups and groups.codes, slice(None)
    else:
        return None
    dealt = evidence.once(
        ("buckets", size),
        lambda: _generator(evidence, 0).integers(2 * _BUCKETS, size=size, dtype=np.int32),
    )[identity]
    index = dealt if group is None else group * np.int64(2 * _BUCKETS) + dealt
    sums = backend().scatter_add(index, values, n_groups * 2 * _BUCKETS).reshape(n_groups, 2, -1)
    return sums[:, 0] - sums[:, 1]


def _draws(evidence: Evidence, name: str) -> Array:
    """(cell, draw) errors. A cell that shows no variation of its own gets independent ones."""
    cells = evidence.uncertainties(name)
    errors = evidence.errors(name).ravel()
    sums: list[Any] = [_by_bucket(evidence, name, model) for model in range(evidence.n_models)]
    scale = np.float32(1) / np.fmax.reduce(errors, initial=1e-300)
    if all(x is not None for x in sums):
        buckets = nan_as_zero(np.concatenate(sums) * scale)
        draws = buckets.astype(np.float32) @ _normals(*evidence.entropy)
    elif any(not isinstance(x, ByFormula) for x in cells):
        samples = standardised(evidence.samples_across_groups(name)).reshape(len(errors), -1)
        samples = samples[:, np.arange(_DRAWS) % samples.shape[1]]
        draws = np.nan_to_num(samples * (errors * scale)[:, None]).astype(np.float32)
    else:
        draws = np.zeros((len(errors), _DRAWS), np.float32)
    if len(flat := np.flatnonzero(~draws.any(axis=1))):
        rng = _generator(evidence, 1, list(evidence.plan.metrics).index(name))
        draws[flat] = rng.standard_normal((len(flat), _DRAWS), np.float32)
    return draws


def largest_scores(evidence: Evidence, name: str, pairs: Array) -> Array:
    """For each draw, the largest standardised difference among pairs of cells."""
    draws = _draws(evidence, name)

    def largest_of(cut: slice) -> Array:
        largest, own = np.zeros(_DRAWS, np.float32), pairs[:, cut]
        for start in range(0, own.shape[1], _PAIRS_AT_ONCE):
            first, second = own[:, start : start + _PAIRS_AT_ONCE]
            gaps = draws.take(first, axis=0)
            gaps -= draws.take(second, axis=0)
            variance = np.einsum("ij,ij->i", gaps, gaps) / _DRAWS
            np.abs(gaps, out=gaps)
            gaps *= (1 / np.sqrt(np.maximum(variance, 1e-30)))[:, None]
            np.maximum(largest, gaps.max(axis=0), out=largest)
        return largest

    return np.max(parallel_map(largest_of, chunks(pairs.shape[1], _DRAWS, 1024)), axis=0)
