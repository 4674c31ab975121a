"""Whatever `cv=` is given, as one stream of checked splits."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError, invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.typing import Column
from fastmetrics.validation.dataset import Dataset
from fastmetrics.validation.rolling_origin import RollingOrigin, Timeline, timeline_of
from fastmetrics.validation.splitters import MOST_SPLITS, KFold, RandomSplitter, Splitter


class ForeignSplitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Array, Array]]: ...


# What `cv=` takes: a number of folds, a splitter, or (train, test) row numbers.
SplitChoice: TypeAlias = int | ForeignSplitter | Iterable[tuple[Column, Column]]


class Split:
    """`mask` marks the test rows, unless some row is repeated or on neither side."""

    __slots__ = ("_rows", "mask", "n_test", "n_train", "number")

    def __init__(self, number: int, mask: Any, rows: tuple[Array, Array] | None = None) -> None:
        self.number, self.mask, self._rows = number, mask, rows
        self.n_test = int(np.count_nonzero(mask)) if rows is None else len(rows[1])
        self.n_train = len(mask) - self.n_test if rows is None else len(rows[0])

    @property
    def train(self) -> Array:
        return np.flatnonzero(~self.mask) if self._rows is None else self._rows[0]

    @property
    def test(self) -> Array:
        return np.flatnonzero(self.mask) if self._rows is None else self._rows[1]


class _RowAlone(Split):
    """Holds no mask, as one for every row would take memory in the square of the rows."""

    __slots__ = ()

    def __init__(self, row: int, n_rows: int) -> None:
        self.number, self.n_test, self.n_train, self._rows = row, 1, n_rows - 1, None

    @property
    def mask(self) -> Array:
        return np.arange(self.n_train + 1) == self.number

    def __reduce__(self) -> Any:
        return _RowAlone, (self.number, self.n_train + 1)


class SplitBatch:
    """Consecutive splits. `test_rows` holds their test rows end to end, each up to its `ends`."""

    def __init__(self, splits: Sequence[Split]) -> None:
        tests = [split.test for split in splits]
        self._splits, self.first = splits, splits[0].number
        self.test_rows, self.ends = np.concatenate(tests), np.cumsum([len(x) for x in tests])

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: int) -> Split:
        return self._splits[index]

    def __iter__(self) -> Iterator[Split]:
        return map(self.__getitem__, range(len(self)))


class _EachRowAlone(SplitBatch):
    """All the splits of leave-one-out, none of which is made until it is asked for."""

    def __init__(self, n_rows: int) -> None:
        self.first, self.test_rows, self.ends = 0, np.arange(n_rows), np.arange(1, n_rows + 1)

    def __getitem__(self, index: int) -> Split:
        row = self.test_rows[index]
        return _RowAlone(int(row), len(self))


def at_original_row(error: BadValueError, rows: Array) -> BadValueError:
    """An error about one of `rows`, or of copies of them end to end, by its row in the data."""
    return BadValueError(error.argument, int(rows[error.position % len(rows)]), error.problem)


def _row_numbers(given: Any, n_rows: int, name: str) -> Array:
    rows = np.asarray(given)
    if rows.dtype.kind == "b" and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"{name} are empty")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"{name} must be a vector of whole numbers, or a boolean for every row")
    if rows.min() < 0 or rows.max() >= n_rows:
        outside = rows[(rows < 0) | (rows >= n_rows)][0]
        raise ValueError(f"{name} include {outside}, but rows run from 0 to {n_rows - 1:,}")
    return rows.astype(np.intp, copy=False)


def _checked(number: int, pair: Any, n_rows: int, group: Array | None) -> Split:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise ValueError(f"split {number} of cv must be a (train, test) pair of indices") from None
    train = _row_numbers(train, n_rows, f"the train indices of split {number}")
    test = _row_numbers(test, n_rows, f"the test indices of split {number}")
    tested = np.zeros(n_rows, bool)
    tested[test] = True
    if (shared := tested[train]).any():
        raise ValueError(
            f"the train and test indices of split {number} overlap: "
            f"row {train[shared.argmax()]} is in both"
        )
    if group is not None and (shared := np.isin(group[train], group[test])).any():
        raise ValueError(
            f"split {number} puts the group or query of row {train[shared.argmax()]} on both "
            "sides; use a splitter that respects groups, such as fm.KFold"
        )
    used = tested.copy()
    used[train] = True
    is_partition = len(train) + len(test) == n_rows and used.all()
    return Split(number, tested if is_partition else None, (train, test))


def _is_from_sklearn(cv: Any, name: str) -> bool:
    return type(cv) is getattr(sys.modules.get("sklearn.model_selection"), name, None)


def _follows_time(cv: Any) -> bool:
    return isinstance(cv, RollingOrigin) or _is_from_sklearn(cv, "TimeSeriesSplit")


def pairs_from(
    cv: Any, X: Any, y: Any, groups: Array | None, time: Timeline | None
) -> Iterable[Any]:
    """A splitter's (train, test) rows, having given it the groups and times that it can use."""
    if isinstance(cv, RollingOrigin):
        return cv.split(X, y, groups, time=time)
    if time is not None and _is_from_sklearn(cv, "TimeSeriesSplit"):  # it trusts the rows' order
        order = np.argsort(time.step, kind="stable")
        return ((order[train], order[test]) for train, test in cv.split(order))
    return cv.split(X, y) if groups is None else cv.split(X, y, groups)


def folds_for(count: int, time: Timeline | None, stratify: bool, rng: Any) -> Splitter:
    """What a number of folds means."""
    return KFold(count, stratify=stratify, rng=rng) if time is None else RollingOrigin(count)


class Splits:
    """Each iteration asks `cv` again. `total` is the number of splits, if known beforehand.

    `groups` and `time` are those that the splits go by, and `note` tells the user if they follow
    time. If `leaves_one_out`, split k tests row k alone.
    """

    def __init__(self, cv: Any, dataset: Dataset, stratify: bool, rng: Any) -> None:
        """`stratify` and `rng` apply when `cv` is a number of folds."""
        n_rows, w = dataset.n_rows, dataset.w
        if n_rows < 2:
            raise ValueError(f"cannot split {n_rows} rows; at least two are needed")
        self._dataset, self._n_rows, self._w = dataset, n_rows, None if w is None or w.all() else w
        self._n_trained = self._n_tested = 0

        self.given_time, source = dataset.time, "by time"
        if dataset.time is None and (isinstance(cv, Integral) or _follows_time(cv)):
            self.given_time = dataset.time_index
            source = "in the order given" if self.given_time is None else "by the time index"
        self.time = None if self.given_time is None else timeline_of(self.given_time, n_rows)
        if isinstance(cv, Integral):
            cv = folds_for(options.whole("cv", cv, 2), self.time, stratify and cv != n_rows, rng)
        self._cv, self.groups, self.note = cv, dataset.groups, ""
        if _follows_time(cv):
            self.note = f"Each split trains only on rows before those it tests, {source}."
        elif self.groups is None:
            self.groups = dataset.query

        self.total = self._count()
        is_per_row = type(cv) is KFold and cv.n_splits == self.total == n_rows and not cv.stratify
        self.leaves_one_out = (
            (is_per_row or _is_from_sklearn(cv, "LeaveOneOut"))
            and self.groups is None
            and (w is None or int(np.count_nonzero(w)) > 1)
        )

    def _count(self) -> int | None:
        cv, total = self._cv, None
        if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            expected = "a number of folds, a splitter or a list of (train, test) index pairs"
            raise invalid_parameter("cv", cv, expected)
        if hasattr(cv, "get_n_splits"):
            total = cv.get_n_splits(self._dataset.X, self._dataset.y, self.groups)
        elif isinstance(cv, Sized) and not hasattr(cv, "split"):
            total = len(cv)
        if (total or 0) > max(MOST_SPLITS, self._n_rows):
            raise ValueError(f"cv makes {total:,} splits, and the limit is {MOST_SPLITS:,}")
        return total

    def _stream(self) -> Iterator[Split]:
        cv, X, y, groups = self._cv, self._dataset.X, self._dataset.y, self.groups
        if self.leaves_one_out:
            return iter(_EachRowAlone(self._n_rows))
        if isinstance(cv, RandomSplitter) and type(cv).split is RandomSplitter.split:
            return itertools.starmap(Split, enumerate(cv.test_masks(X, y, groups)))
        pairs = pairs_from(cv, X, y, groups, self.time) if hasattr(cv, "split") else cv
        return (_checked(k, pair, self._n_rows, groups) for k, pair in enumerate(pairs))

    def __iter__(self) -> Iterator[Split]:
        self._n_trained = self._n_tested = 0
        for split in self._stream():
            if self._w is not None and not self._w[split.train].any():
                raise ValueError(
                    f"sample_weight is zero for every training row of split {split.number}"
                )
            self._n_trained += split.n_train
            self._n_tested += split.n_test
            yield split
        if not self._n_tested:
            raise ValueError("cv gave no splits; a generator can be used only once")

    def batches(self, size: int) -> Iterator[SplitBatch]:
        """The splits, `size` at a time; or all at once if they leave one out."""
        if self.leaves_one_out:
            self._n_trained, self._n_tested = self._n_rows - 1, 1
            yield _EachRowAlone(self._n_rows)
            return
        splits = iter(self)
        while some := list(itertools.islice(splits, size)):
            yield SplitBatch(some)

    @property
    def test_to_train(self) -> float:
        """The ratio of the mean sizes, which says how far training sets overlap."""
        return self._n_tested / self._n_trained
