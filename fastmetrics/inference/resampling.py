"""What is resampled, and the multiplicities that each resample gives it.

A resample is never materialised. It is one column of a byte matrix that says how often each unit,
a row or a cluster, was drawn.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import LANES, Array
from fastmetrics.backends.draws import strata_of
from fastmetrics.backends.switching import count_steps, job
from fastmetrics.backends.threads import parallel_map
from fastmetrics.errors import InputError, arg, invalid_parameter
from fastmetrics.inference.intervals import Widening
from fastmetrics.inputs.encoding import encode
from fastmetrics.inputs.groups import Groups, as_groups
from fastmetrics.inputs.labels import Labels
from fastmetrics.statistics.tally import grouped_order

Output = TypeVar("Output")

FRESH: Any = object()  # as `rng`, where None would stand for a fixed seed
JACKKNIFE_BLOCKS = 1024
_FEW_ROWS = 30
_MULTIPLICITY_BYTES = 1 << 31  # over all threads
# Below this many units a batch is mostly Python, which threads would only contend for.
_UNITS_WORTH_THREADS = 2048


def entropy_of(rng: Any) -> list[int]:
    """The root of every random stream of one call. A generator that is passed in advances."""
    if rng is None or rng is FRESH:  # a tenth of the time that a new generator takes
        return np.frombuffer(os.urandom(16), np.uint64).tolist()
    try:
        generator = np.random.default_rng(rng.randint(2**31) if hasattr(rng, "randint") else rng)
    except (TypeError, ValueError):
        raise invalid_parameter("rng", rng, "a seed of 0 or more, a Generator or None") from None
    return generator.integers(2**63, size=2).tolist()


def stratum_codes(stratify: Any, truth: Labels | None, n_rows: int) -> Array | None:
    """From `stratify`: a column of strata, or True for the classes of `truth`, if it has any."""
    if not isinstance(stratify, bool | np.bool_ | None):
        return as_groups(stratify, n_rows, "stratify").codes
    if not stratify:
        return None
    if truth is None or truth.values.ndim > 1:
        raise InputError(
            f"{arg('stratify=True')} needs one class label per row", "pass a column of strata"
        )
    return truth.encoded().codes


def refuse_one_cluster(n_clusters: int) -> None:
    if n_clusters < 2:
        raise InputError(
            f"{arg('cluster')} has a single value",
            "uncertainty comes from differences between clusters, so it needs at least two",
        )


class Units(NamedTuple):
    """Units are numbered so that stratum k holds `edges[k]:edges[k + 1]`."""

    of_row: Array | None  # None: row i is unit i
    edges: Array
    n_clusters: int | None

    @property
    def size(self) -> int:
        return int(self.edges[-1])

    @property
    def widening(self) -> Widening:
        is_few = self.n_clusters is not None or 1 < self.size < _FEW_ROWS
        return Widening(self.size if is_few else None)


def _stratified(n_rows: int, cluster: Array | None, strata: Array | None) -> Units:
    n_clusters = None if cluster is None else int(cluster.max()) + 1
    if strata is None:
        return Units(cluster, np.array([0, n_clusters or n_rows]), n_clusters)
    if cluster is not None:
        # A cluster joins the stratum of its rarest rows, so that no resample can lose them.
        rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))[strata]
        strata = backend().scatter_max(cluster, rarity, int(cluster.max()) + 1).astype(np.int64)
    order = backend().descending_order(strata.astype(np.float64))
    number = np.empty(len(order), np.int32)
    number[order] = np.arange(len(order))
    sizes = np.bincount(strata)[::-1]
    edges = np.append(0, np.cumsum(sizes[sizes > 0]))
    return Units(number if cluster is None else number[cluster], edges, n_clusters)


def refuse_fixed_strata(units: Units) -> None:
    if len(units.edges) > units.size:
        raise InputError("each stratum holds one row or cluster, so no resample can differ")


def units_of(n_rows: int, cluster: Array | None, strata: Array | None) -> Units:
    if cluster is not None:
        found, cluster = encode(cluster, "cluster")
        refuse_one_cluster(len(found))
    units = _stratified(n_rows, cluster, strata)
    if strata is not None:
        refuse_fixed_strata(units)
    return units


class Design(NamedTuple):
    """Units that are drawn within each group, and the group of each."""

    units: Units
    group: Array | None
    n_units: Array  # in each group


def design_of(
    n_rows: int, unit: Array | None, groups: Groups | None, strata: Array | None
) -> Design:
    """`unit` numbers each row's unit within one group. At -1 the row is a unit of its own."""
    if unit is not None and (alone := unit < 0).any():
        unit = np.where(alone, unit.max() + np.cumsum(alone), unit)
    if groups is not None:
        within = 0 if strata is None else strata
        strata = encode(groups.codes * (np.max(within) + np.int64(1)) + within, "stratify").codes
    units = _stratified(n_rows, unit if unit is None else encode(unit, "cluster").codes, strata)
    if groups is None:
        return Design(units, None, np.array([units.size]))
    group = np.empty(units.size, np.int32)
    group[slice(None) if units.of_row is None else units.of_row] = groups.codes
    return Design(units, group, np.bincount(group, minlength=groups.size))


class Batches(NamedTuple):
    """`size` resamples of `n_units`. `counts(k)` is the (unit, lane) matrix of the k-th batch."""

    size: int
    n_units: int
    counts: Callable[[int], Array]

    def each(
        self,
        task: Callable[[int, Array], Output],
        advance: Callable[[int], None] = lambda done: None,
        threads: bool = True,
    ) -> list[Output]:
        """`task` of each batch's number and counts."""

        def run(batch: int) -> Output:
            output = task(batch, self.counts(batch))
            count_steps(1)
            advance(min(LANES, self.size - batch * LANES))
            return output

        most = max(_MULTIPLICITY_BYTES // (LANES * self.n_units), 1)
        threads = threads and self.n_units >= _UNITS_WORTH_THREADS
        with job(n_batches := -(-self.size // LANES)):
            return parallel_map(run, range(n_batches), most if threads else 1)

    def map(
        self,
        task: Callable[[Array], Output],
        advance: Callable[[int], None] = lambda done: None,
        threads: bool = True,
    ) -> list[Output]:
        return self.each(lambda _, counts: task(counts), advance, threads)


def with_replacement(units: Units, size: int, entropy: Sequence[int]) -> Batches:
    """Each stratum draws as many units as it has."""
    strata = strata_of(units.edges)
    seeds = np.random.PCG64(entropy).random_raw((-(-size // LANES), 3))
    return Batches(size, units.size, lambda batch: backend().draw_counts(seeds[batch], strata))


def swaps(units: Units, size: int, entropy: Sequence[int]) -> Batches:
    """Fair coin flips, one for each unit."""

    def counts(batch: int) -> Array:
        flips = np.random.default_rng([*entropy, batch]).bytes(units.size * LANES // 8)
        return np.unpackbits(np.frombuffer(flips, np.uint8)).reshape(-1, LANES)

    return Batches(size, units.size, counts)


def leaving_out(design: Design, entropy: Sequence[int]) -> tuple[Batches, Array]:
    """The jackknife of all groups at once, and the stratum of each (group, sample), or -1.

    Past `JACKKNIFE_BLOCKS` units a group leaves out random blocks, as Efron and Narasimhan (2020)
    do for BCa, which keeps the cost linear.
    """
    units, n_units = design.units, design.n_units
    stratum = np.repeat(np.arange(len(units.edges) - 1), np.diff(units.edges))
    shuffle = np.random.default_rng(entropy).random(units.size) - 2.0 * stratum
    order, ends = grouped_order(shuffle, design.group, len(n_units))
    group = np.repeat(np.arange(len(n_units)), n_units)
    sizes, place = (
        np.minimum(n_units, JACKKNIFE_BLOCKS),
        np.arange(units.size) - (ends - n_units)[group],
    )
    block = np.empty(units.size, np.int32)
    block[order] = place * sizes[group] // n_units[group]
    strata = np.full((len(n_units), sizes.max()), -1)
    strata[group, block[order]] = stratum[order]

    def counts(batch: int) -> Array:
        return (block[:, None] != batch * LANES + np.arange(LANES)).view(np.uint8)

    return Batches(strata.shape[1], units.size, counts), strata
