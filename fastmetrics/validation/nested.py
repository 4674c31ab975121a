"""Making the searches inside an estimator respect the groups and times of its training rows.

scikit-learn can pass groups down only to some estimators, by a route that depends on its settings,
and times to none. So for the length of one fit, each inner `cv` is replaced by one that knows them.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import warn
from fastmetrics.inputs.arrays import as_array
from fastmetrics.inputs.labels import as_label_vector
from fastmetrics.validation.estimators import is_classifier, parts_of, settings_of
from fastmetrics.validation.features import count_rows
from fastmetrics.validation.rolling_origin import Timeline
from fastmetrics.validation.splits import folds_for, pairs_from
from fastmetrics.validation.splitters import Splitter

_SKLEARN_FOLDS = 5  # what its cv=None means


def _chooses(estimator: Any) -> bool:
    """Whether its splits score candidates. Those of stacking and calibration predict each row."""
    settings = settings_of(estimator)
    is_named_so = any(kind.__name__.endswith("CV") for kind in type(estimator).__mro__)
    return "scoring" in settings or (is_named_so and "ensemble" not in settings)


def _splits_its_rows(estimator: Any) -> bool:
    settings = settings_of(estimator)
    if "cv" not in settings or isinstance(cv := getattr(estimator, "cv", "prefit"), str):
        return False
    if not hasattr(estimator, "predict") and not _chooses(estimator):
        return False  # an encoder, which may take only a number of folds
    if cv is None:
        # A chain then makes no splits, and these options of RidgeCV need its own leave-one-out.
        needs_none = settings.get("store_cv_results") or settings.get("alpha_per_target")
        return not needs_none and "order" not in settings
    return isinstance(cv, Integral) or hasattr(cv, "split")


def splitting_parts(estimator: Any) -> Iterator[Any]:
    """The outermost estimators within this one, or itself, that cross-validate."""
    if _splits_its_rows(estimator):
        yield estimator
    else:
        for part in parts_of(estimator):
            yield from splitting_parts(part)


def warn_if_out_of_reach(estimator: Any, title: str) -> None:
    """A search gives its own parts rows that we cannot identify."""
    for outer in splitting_parts(estimator):
        for inner in (x for part in parts_of(outer) for x in splitting_parts(part)):
            warn(_out_of_reach(f"{type(inner).__name__} inside {type(outer).__name__} of {title}"))


def _out_of_reach(what: str) -> str:
    return f"the {what} is given other rows than the split's, so its cv ignores groups and time"


def _ignores_groups(cv: Any) -> bool:
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is not None and not routing().consumes("split", ["groups"])


def _can_stratify(y: Any, groups: Array | None, n_folds: int) -> bool:
    if np.ndim(y) != 1:
        return False
    classes, codes = as_label_vector(y, "y").encoded()
    groups = np.arange(len(codes)) if groups is None else groups
    n_groups = np.bincount(np.unique(groups * np.int64(len(classes)) + codes) % len(classes))
    return np.bincount(codes).min() >= n_folds and n_groups.min() >= 2


def _of_whole_groups(cv: Any, y: Any, groups: Array, time: Timeline | None) -> Iterator[Any]:
    """The splits of a splitter that knows only rows, shown the first row of each group."""
    first = np.sort(np.unique(groups, return_index=True)[1])
    y, time = None if y is None else as_array(y, "y")[first], time and time.take(first)
    for sides in pairs_from(cv, first, y, None, time):
        yield tuple(np.flatnonzero(np.isin(groups, groups[first[side]])) for side in sides)


class _InformedSplitter(Splitter):
    """Stands in for the `cv` of `owner`."""

    def __init__(self, owner: Any, groups: Array | None, time: Timeline | None) -> None:
        self.cv, self._groups, self._time = owner.cv, groups, time
        self._chooses, self._stratify = _chooses(owner), is_classifier(owner)
        self._owner, self._n_rows = type(owner).__name__, len(groups if time is None else time.step)  # type: ignore[arg-type]

    def _folds(self, y: Any, groups: Array | None, time: Timeline | None) -> Iterator[Any]:
        count = _SKLEARN_FOLDS if self.cv is None else self.cv
        if groups is not None and time is None:
            count = min(count, max(len(np.unique(groups)), 2))
        if time is not None and not self._chooses:
            # Every row must be predicted, so runs of time are the nearest to the past alone.
            blocks = time.step * np.int64(count) // (time.step.max() + 1)
            time, groups = None, blocks if groups is None else groups
        stratify = self._stratify and _can_stratify(y, groups, count)
        return iter(pairs_from(folds_for(count, time, stratify, 0), y, y, groups, time))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        time = self._time
        if count_rows(X, "X") != self._n_rows:
            warn(_out_of_reach(self._owner))
            time = None
        elif self._groups is not None:
            groups = self._groups
        if not hasattr(self.cv, "split"):
            return self._folds(X if y is None else y, groups, time)
        if groups is not None and _ignores_groups(self.cv):
            return _of_whole_groups(self.cv, y, np.asarray(groups), time)
        return iter(pairs_from(self.cv, X, y, groups, time))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **routed: Any) -> int:
        if X is not None:
            return sum(1 for _ in self.split(X, y, groups))
        return self.cv.get_n_splits() if hasattr(self.cv, "split") else self.cv or _SKLEARN_FOLDS


@contextmanager
def inner_splits(estimator: Any, groups: Array | None, time: Timeline | None) -> Iterator[None]:
    """While this lasts, the estimator's own cross-validation knows its rows' groups and times."""
    is_informed = groups is not None or time is not None
    owners = {id(x): (x, x.cv) for x in splitting_parts(estimator)} if is_informed else {}
    for owner, _ in owners.values():
        owner.cv = _InformedSplitter(owner, groups, time)
    try:
        yield
    finally:
        for owner, cv in owners.values():
            owner.cv = cv
