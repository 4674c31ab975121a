"""Features as small codes, and the conditions on them that slices are made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.inputs.arrays import as_list, as_vector, n_rows_of
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.missing import missing_in
from fastmetrics.inputs.rows import unequal_lengths
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.results.printing import cell_text, exact_text

_QUANTILES = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
_FEW_VALUES = 16  # numbers with no more than this are cut between every two
_MOST_IDS = 1000  # whole numbers with no more than this may be names, such as those of shops


class Feature(NamedTuple):
    """`codes` run below `size`. The first `n_values` stand for values, and the next for missing.

    With `is_cut`, code k + 1 starts at `values[k]`. Otherwise code k is `values[k]`.
    """

    name: Any
    codes: Array
    size: int
    n_values: int
    values: list[Any]
    is_ordered: bool
    is_cut: bool = False
    has_rare: bool = False  # code 0 is all the values too rare for a slice

    def ranges(self, with_bands: bool) -> tuple[Array, Array]:
        """The starts and stops of the ranges of codes that conditions can name."""
        n, start = self.n_values, np.arange(int(self.has_rare), self.size)
        if not self.is_ordered:
            return start, start + 1
        start, stop = np.triu_indices(self.size + 1, 1)
        is_single = (stop == start + 1) & ((start == n) | (not self.is_cut))
        kept = is_single | ((stop <= n) & (with_bands | (start == 0) | (stop == n)))
        kept &= stop - start < self.size
        return start[kept], stop[kept]


class Condition(NamedTuple):
    """The codes of a feature, given by its place, are in [start, stop)."""

    feature: int
    start: int
    stop: int


# Conditions on distinct features, in their order. With none it is all the rows.
Slice: TypeAlias = tuple[Condition, ...]


def mask_of(features: Sequence[Feature], conditions: Slice) -> Array:
    mask = np.ones(len(features[0].codes), bool)
    for feature, start, stop in conditions:
        codes = features[feature].codes
        mask &= codes == start if stop == start + 1 else (codes >= start) & (codes < stop)
    return mask


def clauses_of(features: Sequence[Feature], conditions: Slice) -> Iterator[tuple[Any, str, Any]]:
    """As (feature's name, operator, value)."""
    for place, start, stop in conditions:
        name, _, _, n_values, values, _, is_cut, _ = features[place]
        if start == n_values:
            yield name, "is", None
        elif stop == start + 1 and not is_cut:
            yield name, "=", values[start]
        elif (start, stop) == (0, n_values):
            yield name, "is not", None
        else:
            if start:
                yield name, ">=", values[start - is_cut]
            if stop < n_values:
                yield name, "<" if is_cut else "<=", values[stop - 1]


def text_of(features: Sequence[Feature], conditions: Slice) -> str:
    def shown(value: Any) -> str:
        if value is None:
            return "missing"
        return exact_text(value) if isinstance(value, float) else cell_text(value) or '""'

    clauses = clauses_of(features, conditions)
    return " and ".join(f"{x} {sign} {shown(value)}" for x, sign, value in clauses) or "all rows"


def wider_slices(features: Sequence[Feature], conditions: Slice) -> Iterator[Slice]:
    """The slice without each of its clauses in turn."""
    for k, condition in enumerate(conditions):
        before, after, feature = conditions[:k], conditions[k + 1 :], features[condition.feature]
        is_value = condition.stop == condition.start + 1 and not feature.is_cut
        if not is_value and condition.start > 0 and condition.stop < feature.n_values:
            yield (*before, condition._replace(start=0), *after)
            yield (*before, condition._replace(stop=feature.n_values), *after)
        yield before + after


def padded(features: Sequence[Feature], conditions: Slice) -> Slice:
    """With each cut one quantile further out, since the true edge seldom lies on a quantile."""
    return tuple(
        Condition(place, max(start - 1, 0), min(stop + 1, features[place].n_values))
        if features[place].is_cut and start < features[place].n_values
        else Condition(place, start, stop)
        for place, start, stop in conditions
    )


def _roundest(low: Any, near: Any, high: Any) -> Any:
    """The number with the fewest digits in (low, high], and of those the nearest to `near`."""
    if low < 0 <= high:
        return 0
    for digits in range(16):
        if low < (short := float(f"{float(near):.{digits}e}")) <= high:
            return short
    return near


def _cuts(ordered: Array, ends: Array | None = None) -> Array:
    """From sorted values, or from distinct ones and the number of rows up to each.

    Each quantile is moved to a round number, by less than half the way to the next. A common
    lowest value, such as an amount of 0, is also cut off from the rest.
    """
    shares = np.concatenate([[0], _QUANTILES, [1]])
    ranks = np.array([(shares[:-2] + _QUANTILES) / 2, _QUANTILES, (_QUANTILES + shares[2:]) / 2])
    ranks = (ranks * (len(ordered) if ends is None else ends[-1])).astype(np.int64)
    below, cuts, above = ordered[ranks if ends is None else np.searchsorted(ends, ranks, "right")]
    if cuts[0] == ordered[0]:
        cuts[0] = above[0] = ordered[np.searchsorted(ordered, ordered[0], "right")]
    if cuts.dtype.kind in "fiu":
        rounded = map(_roundest, below.tolist(), cuts.tolist(), above.tolist())
        cuts = np.array([cuts.dtype.type(x) for x in rounded])
    return np.unique(cuts[cuts > ordered[0]])


def _of_many_numbers(name: Any, values: Array) -> Feature:
    cuts, codes = _cuts(backend().ascending(values)), np.zeros(len(values), np.uint8)
    for cut in cuts:
        codes += (values >= cut).view(np.uint8)
    return Feature(name, codes, len(cuts) + 1, len(cuts) + 1, _plain(cuts), True, True)


def _plain(values: Array) -> list[Any]:
    """A float32 keeps its own short digits."""
    return [float(str(x)) for x in values] if values.dtype.kind == "f" else as_list(values)


def _shown(keys: Keys) -> list[Any]:
    return _plain(keys[0]) if keys[0].dtype.kind == "f" else keys.tolist()


def _of_present(name: Any, column: Any, n_rows: int, min_size: int) -> Iterator[Feature]:
    """From a column with no missing value. Whole numbers may be read both as amounts and names."""
    some = np.arange(0, n_rows, n_rows // (4 * _MOST_IDS) + 1)
    sample = as_groups([take_rows(column, some)], len(some), str(name)).keys
    is_ordered = sample[0].dtype.kind in "fiuMm" and sample.types[0].categories is None
    if is_ordered and sample[0].dtype.kind in "fiu" and sample.n_groups > _MOST_IDS:
        yield _of_many_numbers(name, as_vector(column, str(name)))
        return
    keys, codes = as_groups([column], n_rows, str(name))
    distinct, size = keys[0], keys.n_groups
    if size <= _FEW_VALUES:
        yield Feature(name, codes.astype(np.uint8), size, size, _shown(keys), is_ordered)
        return
    counts = backend().scatter_add(codes, None, size)
    if is_ordered:
        cuts = _cuts(distinct, counts.cumsum())
        table = np.searchsorted(cuts, distinct, "right").astype(np.uint8)
        shown = _shown(Keys([cuts], keys.types))
        yield Feature(name, table.take(codes), len(cuts) + 1, len(cuts) + 1, shown, True, True)
        if size > _MOST_IDS or distinct.dtype.kind in "Mm" or (distinct != distinct.round()).any():
            return
    is_common = counts >= min_size
    shown = [None, *_shown(keys.take(np.flatnonzero(is_common)))]
    table = (is_common.cumsum() * is_common).astype(np.uint8 if len(shown) < 255 else np.int32)
    yield Feature(name, table.take(codes), len(shown), len(shown), shown, False, has_rare=True)


def features_of(name: Any, column: Any, n_rows: int, min_size: int) -> list[Feature]:
    """The ways to read one column. A column of one value has none."""
    if (length := n_rows_of(column, str(name))) != n_rows:
        raise unequal_lengths(f"the feature {name!r}", length, "y_pred", n_rows)
    missing = missing_in(column)
    if not missing.any():
        return [x for x in _of_present(name, column, n_rows, min_size) if x.size > 1]
    present, found = np.flatnonzero(~missing), []
    for x in (
        _of_present(name, take_rows(column, present), len(present), min_size)
        if len(present)
        else ()
    ):
        codes = np.full(n_rows, x.size, x.codes.dtype)
        codes[present] = x.codes
        found.append(x._replace(codes=codes, size=x.size + 1))
    return found
