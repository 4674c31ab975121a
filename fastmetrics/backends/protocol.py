"""The type of a back end. mypy checks both packages against it, and every caller.

To add a primitive, write it in a file of `vectorised/` (with its docstring) and of `compiled/`,
export it from both packages, and give its signature here. A primitive never changes its arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from fastmetrics.backends.datatypes import (
    Array,
    Beyond,
    Hits,
    Limits,
    Numeric,
    Scored,
    Tallied,
    Term,
)
from fastmetrics.backends.draws import Strata

Primitive = TypeVar("Primitive", bound=Callable[..., Any])
SAME_BITS: set[str] = set()


def same_bits(primitive: Primitive) -> Primitive:
    """Promise that the twins agree to the last bit on small inputs, so either may serve a call.

    Without it, small inputs always go to NumPy. `tests/backends/test_same_bits.py` holds it.
    """
    SAME_BITS.add(primitive.__name__)
    return primitive


class Backend(Protocol):
    # Sums and maxima

    @same_bits
    def within(self, values: Array, low: float, high: float) -> bool: ...

    @same_bits
    def reduce_term(
        self, term: Term, y: Array, p: Array, w: Array | None, limits: Limits
    ) -> tuple[Numeric, float, bool]: ...

    def as_term(self, function: Callable[..., Any]) -> Callable[..., Any] | None: ...

    @same_bits
    def centred_sums(
        self, y: Array, p: Array, w: Array | None, centre: Numeric, p_share: float
    ) -> tuple[float, Numeric, Numeric, Numeric]: ...

    @same_bits
    def scatter_add(self, index: Array, values: Array | None, size: int) -> Array: ...

    @same_bits
    def crossed_sums(
        self, first: Array, second: Array, shape: tuple[int, int], values: Array, mass: Array | None
    ) -> Array: ...

    @same_bits
    def scatter_max(self, index: Array, values: Array, size: int) -> Array: ...

    @same_bits
    def trapezoids(self, x: Array, y: Array) -> tuple[float, bool, bool]: ...

    @same_bits
    def term_values(self, term: Term, y: Array, p: Array) -> Array: ...

    def power_sums(
        self, term: Term, y: Array, p: Array, w: Array | None, group: Array | None, n_groups: int
    ) -> tuple[Array, Array]: ...

    def product_sums(
        self,
        columns: Sequence[Array],
        squared: Array,
        centre: Array,
        w: Array | None,
        group: Array | None,
    ) -> Array: ...

    # Groups

    @same_bits
    def reduce_term_by_group(
        self,
        term: Term,
        y: Array,
        p: Array,
        w: Array | None,
        group: Array,
        n_groups: int,
        limits: Limits,
    ) -> tuple[Array, Array] | None: ...

    @same_bits
    def centred_sums_by_group(
        self, y: Array, p: Array, w: Array | None, group: Array, centre: Array, p_share: float
    ) -> Array: ...

    @same_bits
    def class_sums(
        self,
        y: Array,
        p: Array,
        w: Array | None,
        group: Array | None,
        n_groups: int,
        n_classes: int,
    ) -> Array: ...

    @same_bits
    def pair_sums(self, y: Array, p: Array, w: Array | None, n_classes: int) -> Array: ...

    def near_quantile(
        self, pieces: Sequence[Scored], n_groups: int, share: float
    ) -> tuple[list[Scored], Beyond] | None: ...

    # Labels and keys

    @same_bits
    def first_two(self, values: Array) -> tuple[Any, Any]: ...

    @same_bits
    def mark(self, values: Array, negative: Any, positive: Any) -> Array | None: ...

    @same_bits
    def count_binary(self, y: Array, p: Array, w: Array | None, pair: Any = ...) -> Any: ...

    @same_bits
    def factorize(self, values: Array) -> tuple[Array, Array]: ...

    @same_bits
    def factorize_text(self, column: Any) -> tuple[Array, Array]: ...

    def factorize_strings(self, values: Array) -> tuple[Array, Array] | None: ...

    @same_bits
    def occurring(self, values: Array, low: int, size: int) -> Array: ...

    @same_bits
    def looked_up(self, table: Array, values: Array, low: int) -> Array: ...

    @same_bits
    def bin_of(self, values: Array, edges: Array) -> Array: ...

    @same_bits
    def sparse_outcomes(self, y: Any, p: Any) -> tuple[Array, Array, Array]: ...

    # Each row of a matrix

    @same_bits
    def highest_columns(self, scores: Array) -> Array | None: ...

    @same_bits
    def fold_rows(self, term: Term, y: Array, p: Array, reference: Array | None = ...) -> Array: ...

    @same_bits
    def own_scores(self, y: Array, p: Array) -> Array: ...

    @same_bits
    def discounted_gain(self, gain: Array, score: Array, discounts: Array) -> Array: ...

    def cross_entropies(self, y: Array, logits: Array) -> Array: ...

    # Sorting and sweeping

    @same_bits
    def sorted_by_group(self, values: Array, codes: Array, starts: Array) -> Array: ...

    @same_bits
    def rank_hits(self, score: Array, gain: Array, starts: Array) -> Hits: ...

    @same_bits
    def ascending(self, values: Array) -> Array: ...

    @same_bits
    def descending_order(self, score: Array) -> Array: ...

    @same_bits
    def tally(
        self, pieces: Sequence[Scored], n_groups: int = ..., running: bool = ...
    ) -> list[Tallied]: ...

    @same_bits
    def sweep(
        self,
        pieces: Sequence[Scored],
        n_groups: int,
        terms: Sequence[Term],
        beyond: Beyond | None = ...,
    ) -> Any: ...

    @same_bits
    def sweep_short(self, score: Array, labels: Array, terms: Sequence[Term]) -> Any: ...

    def window_sweep(
        self, rows: Scored, first: Array, terms: Sequence[Term], beyond: Beyond
    ) -> Array: ...

    @same_bits
    def rivals_above(self, rows: Scored, order: Array, ends: Array) -> Array: ...

    @same_bits
    def precision_slopes(self, rows: Scored, order: Array, ends: Array) -> Array: ...

    # Resamples

    @same_bits
    def draw_counts(self, seeds: Array, strata: Strata) -> Array: ...

    @same_bits
    def lane_cells(
        self, counts: Array, unit: Array | None, values: Array | None, cell: Array, n_cells: int
    ) -> Array: ...

    @same_bits
    def lane_sums(
        self, counts: Array, unit: Array | None, columns: Sequence[Array | None]
    ) -> Array: ...

    @same_bits
    def lane_max(
        self, counts: Array, unit: Array | None, values: Array, cell: Array, n_cells: int
    ) -> Array: ...

    @same_bits
    def lane_sweep(
        self,
        term: Term,
        counts: Array,
        unit: Array,
        score: Array,
        signed: Array,
        last: Array,
        ends: Array,
        totals: Array,
    ) -> Array: ...

    @same_bits
    def running_weights(
        self, times: Array | None, signed: Array, last: Array
    ) -> tuple[Array, Array]: ...
