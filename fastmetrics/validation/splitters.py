"""`KFold`, `MonteCarlo` and `train_test_split`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.inference.resampling import entropy_of
from fastmetrics.inputs import options
from fastmetrics.inputs.subsets import take_rows
from fastmetrics.spellings import pickled_by_public_name, public
from fastmetrics.typing import Column, KeyColumns, Seed
from fastmetrics.validation.dealing import (
    Deck,
    deal_groups,
    deal_rows,
    deck_of,
    quotas,
    with_every_class,
)
from fastmetrics.validation.features import check_rows, count_rows, indexable

_KEYS_AT_ONCE = 1 << 17
MOST_SPLITS = 1_000_000


def _seed_from(rng: Any) -> int:
    """Drawn once, so that a splitter gives the same splits whenever it is asked."""
    return options.whole("rng", rng, 0) if isinstance(rng, Integral) else entropy_of(rng)[0]


class Splitter:
    """What scikit-learn needs of a `cv`, beside `split`."""

    n_splits: int
    _routed: tuple[str, ...] = ("groups",)

    def get_n_splits(
        self, X: object = None, y: object = None, groups: object = None, **routed: object
    ) -> int:
        """The number of splits, which depends on none of `X`, `y`, `groups` and `routed`."""
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Asks scikit-learn for the columns that `split` takes, when its metadata routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name in self._routed:
            request.split.add_request(param=name, alias=True)
        return request

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"


class RandomSplitter(Splitter):
    """Splits that each test some rows and train on all the others."""

    def __init__(self, n_splits: int, stratify: bool, rng: Seed) -> None:
        self.n_splits = n_splits
        self.stratify = options.flag("stratify", stratify)
        self.rng = _seed_from(rng)

    def split(
        self, X: Column, y: Column | None = None, groups: KeyColumns | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Ascending (train, test) row numbers of `X`, made as they are needed.

        `y` holds the classes to stratify. Rows that share a key in `groups` are on the same side.
        """
        return ((np.flatnonzero(~x), np.flatnonzero(x)) for x in self.test_masks(X, y, groups))

    def test_masks(
        self, X: Column, y: Column | None = None, groups: KeyColumns | None = None
    ) -> Iterator[Array]:
        """For each split of `X`, `y` and `groups`, whether each row is tested."""
        n_rows = count_rows(X, "X")
        check_rows(n_rows, y=y)
        if n_rows < 2:
            raise ValueError(f"cannot split {n_rows} rows; at least two are needed")
        return self._masks(n_rows, y, groups)

    def _masks(self, n_rows: int, y: Any, groups: Any) -> Iterator[Array]:
        raise NotImplementedError


@pickled_by_public_name
@public
class KFold(RandomSplitter):
    """Shuffle the rows into `n_splits` folds and test each in turn, `repeats` times over.

    - `n_splits`: The number of folds.
    - `stratify`: Give every fold the same mix of the classes in `y`.
    - `repeats`: How many times to shuffle and deal.
    - `shuffle`: If False, folds are runs of consecutive rows.

    >>> [len(test) for train, test in fm.KFold(3, rng=0).split(np.zeros((10, 2)))]
    [4, 3, 3]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        stratify: bool = False,
        repeats: int = 1,
        shuffle: bool = True,
        rng: Seed = None,
    ) -> None:
        super().__init__(options.whole("n_splits", n_splits, 2), stratify, rng)
        self.repeats = options.whole("repeats", repeats, 1, max(MOST_SPLITS // self.n_splits, 1))
        self.shuffle = options.flag("shuffle", shuffle)
        if self.repeats > 1 and not self.shuffle:
            raise ValueError("repeats needs shuffle=True, or every repeat would be the same")

    def get_n_splits(
        self, X: object = None, y: object = None, groups: object = None, **routed: object
    ) -> int:
        """The folds of all the repeats, whatever `X`, `y`, `groups` and `routed` are."""
        return self.n_splits * self.repeats

    def _masks(self, n_rows: int, y: Any, groups: Any) -> Iterator[Array]:
        n_folds = self.n_splits
        if n_folds > n_rows:
            raise ValueError(f"cannot make {n_folds:,} folds from {n_rows:,} rows")
        deck = deck_of(n_rows, y, groups, self.stratify, n_folds)
        if n_folds > deck.size:
            raise ValueError(f"cannot make {n_folds:,} folds from {deck.size:,} groups")
        rng = np.random.default_rng(self.rng) if self.shuffle else None
        deal = deal_rows if groups is None else deal_groups
        deals = (deck.per_row(deal(deck, n_folds, rng)) for _ in range(self.repeats))
        return (fold == k for fold in deals for k in range(n_folds))


@pickled_by_public_name
@public
class MonteCarlo(RandomSplitter):
    """Independent random splits. More splits extend the same sequence.

    - `n_splits`: How many, up to a million.
    - `test_size`: A share, rounded up, or a count: of rows or, with `groups`, of groups.
    - `stratify`: Keep the mix of the classes in `y` on both sides.

    >>> train, test = next(fm.MonteCarlo(200, rng=0).split(np.zeros((10, 2))))
    >>> len(train), len(test)
    (7, 3)
    """

    def __init__(
        self,
        n_splits: int = 100,
        test_size: float = 0.3,
        *,
        stratify: bool = False,
        rng: Seed = None,
    ) -> None:
        super().__init__(options.whole("n_splits", n_splits, 1, MOST_SPLITS), stratify, rng)
        self.test_size = (
            options.whole("test_size", test_size, 1)
            if isinstance(test_size, Integral)
            else options.number("test_size", test_size, 0, 1, "()")
        )

    def _masks(self, n_rows: int, y: Any, groups: Any) -> Iterator[Array]:
        deck = deck_of(n_rows, y, groups, self.stratify, 2)
        size = self.test_size
        # 0.07 * 100 is a shade over 7, and must not round up to 8.
        n_test = size if isinstance(size, int) else math.ceil(size * deck.size * (1 - 1e-12))
        division = f"test_size={size} tests {n_test:,} of {deck.size:,} {deck.noun}"
        if n_test >= deck.size:
            raise ValueError(f"{division}, leaving none to train on")
        smaller, n_classes = min(n_test, deck.size - n_test), len(deck.strata)
        most_per_unit = 1 if deck.class_rows is None else (deck.class_rows > 0).sum(axis=1).max()
        if smaller * most_per_unit < n_classes:
            raise ValueError(f"{division}: too few on one side to stratify {n_classes} classes")
        if smaller < sum(len(members) > 1 for members in deck.strata):
            deck = deck._replace(strata=[np.arange(deck.size)])  # mixed groups must cover them
        return self._draws(deck, n_test, n_rows)

    def _draws(self, deck: Deck, n_test: int, n_rows: int) -> Iterator[Array]:
        # Each unit gets a random key, and the lowest are tested: a selection, not a shuffle.
        keys_from, rounding = np.random.PCG64(self.rng), np.random.default_rng([self.rng, 1])
        sizes = np.array([len(members) for members in deck.strata])
        at_once = max(_KEYS_AT_ONCE // n_rows, 1) if len(sizes) == 1 else 1
        for start in range(0, self.n_splits, at_once):
            keys = keys_from.random_raw((min(at_once, self.n_splits - start), deck.size))
            if len(sizes) == 1:
                tested = _lowest(keys, n_test)
            else:
                tested = np.zeros(keys.shape, bool)
                shares = quotas(sizes, n_test, rounding)
                for members, share in zip(deck.strata, shares, strict=True):
                    if share:
                        tested[:, members] = _lowest(keys.take(members, axis=1), share)
            if self.stratify and deck.class_rows is not None:
                for side in tested.view(np.int8):
                    side[:] = with_every_class(side, 2, deck.class_rows, rounding, swap=True)
            yield from deck.per_row(tested)


def _lowest(keys: Array, count: int) -> Array:
    return keys <= np.partition(keys, count - 1)[:, count - 1, None]


@public
def train_test_split(
    *arrays: Column,
    test_size: float = 0.3,
    stratify: bool | Column | None = False,
    groups: KeyColumns | None = None,
    rng: Seed = None,
) -> list[Any]:
    """Returns a list of the training rows and then the test rows of each array, in their own order.

    - `arrays`: Arrays, frames, sparse matrices or lists of one length.
    - `test_size`: A share, rounded up, or a count: of rows or, with `groups`, of groups.
    - `stratify`: The classes whose mix to keep on both sides, or True for the second array.
    - `groups`: Rows that share a key stay on one side.

    >>> X_train, X_test, y_train, y_test = fm.train_test_split(np.eye(10), np.arange(10), rng=0)
    >>> X_train.shape, y_test.shape
    ((7, 10), (3,))
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array")
    others: dict[str, Any] = {f"array {k + 1}": array for k, array in enumerate(arrays)}
    if stratify is None or isinstance(stratify, bool | np.bool_):
        classes = arrays[1] if stratify and len(arrays) > 1 else None
    else:
        classes, stratify, others["stratify"] = stratify, True, stratify
    check_rows(count_rows(arrays[0], "X"), **others)
    splitter = MonteCarlo(1, test_size, stratify=bool(stratify), rng=rng)
    sides = next(splitter.split(arrays[0], classes, groups))
    return [take_rows(array, rows) for array in map(indexable, arrays) for rows in sides]
