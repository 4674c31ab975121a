"""Whatever `cv=` is given, as one stream of checked splits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from numbers import Integral
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.errors import BadValueError, invalid_parameter
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import NOT_NEGATIVE
from fastmetrics.inputs.groups import as_groups
from fastmetrics.inputs.rows import as_weights
from fastmetrics.validation.features import check_rows, count_rows
from fastmetrics.validation.splitters import KFold, Splitter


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


def at_original_row(error: BadValueError, rows: Array) -> BadValueError:
    """An error about one of `rows`, or of copies of them end to end, by its row in the data."""
    return BadValueError(error.argument, int(rows[error.position % len(rows)]), error.problem)


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if (w := as_weights(sample_weight)) is None:
        return None
    check_rows(n_rows, sample_weight=w)
    NOT_NEGATIVE.check(w, "sample_weight")
    return np.ascontiguousarray(w, np.float64)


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
            f"split {number} puts the group of row {train[shared.argmax()]} on both sides; "
            "use a splitter that respects groups, such as fm.KFold"
        )
    used = tested.copy()
    used[train] = True
    is_partition = len(train) + len(test) == n_rows and used.all()
    return Split(number, tested if is_partition else None, (train, test))


class Splits:
    """Iterate once. `total` is the number of splits, if that is known beforehand."""

    def __init__(
        self, cv: Any, X: Any, y: Any, groups: Any, w: Array | None, stratify: bool, rng: Any
    ) -> None:
        """`stratify` and `rng` apply when `cv` is a number of folds."""
        if isinstance(cv, Integral):
            cv = KFold(options.whole("cv", cv, 2), stratify=stratify, rng=rng)
        self.total: int | None = None
        self.sizes: list[tuple[int, int]] = []  # of the training and test sets seen so far
        self._w = None if w is None or w.all() else w
        if isinstance(cv, Splitter) and type(cv).split is Splitter.split:
            self.total = cv.get_n_splits()
            self._stream = (Split(k, mask) for k, mask in enumerate(cv.test_masks(X, y, groups)))
            return
        if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            expected = "a number of folds, a splitter or a list of (train, test) index pairs"
            raise invalid_parameter("cv", cv, expected)
        if hasattr(cv, "split"):
            self.total = cv.get_n_splits(X, y, groups) if hasattr(cv, "get_n_splits") else None
            cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
        elif isinstance(cv, Sized):
            self.total = len(cv)
        n_rows = count_rows(X, "X")
        group = None if groups is None else as_groups(groups, n_rows, "groups").codes
        self._stream = (_checked(k, pair, n_rows, group) for k, pair in enumerate(cv))

    def __iter__(self) -> Iterator[Split]:
        for split in self._stream:
            if self._w is not None and not self._w[split.train].any():
                raise ValueError(
                    f"sample_weight is zero for every training row of split {split.number}"
                )
            self.sizes.append((split.n_train, split.n_test))
            yield split
        if not self.sizes:
            raise ValueError("cv gave no splits; a generator can be used only once")

    @property
    def test_to_train(self) -> float:
        """The ratio of the mean sizes, which says how far training sets overlap."""
        n_train, n_test = map(sum, zip(*self.sizes, strict=True))
        return n_test / n_train
