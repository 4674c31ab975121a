"""Whether each prediction is right, found without learning which classes there are."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import SMALLEST_CHUNK, map_chunks
from fastmetrics.inputs.arrays import as_array, library_of
from fastmetrics.inputs.arrow import is_in_arrow

# Two columns, and what compares equal stretches of them.
Pair = tuple[Any, Any, Callable[[Any, Any], Any]]


def _of_numpy(y: Array, p: Array) -> Pair | None:
    is_plain = type(y) is type(p) is np.ndarray and y.ndim == p.ndim == 1
    is_exact = is_plain and y.dtype.kind == p.dtype.kind and y.dtype.kind in "iubU"
    return (y, p, operator.eq) if is_exact else None


def _of_arrow(y: Any, p: Any) -> Pair | None:
    kind = str(getattr(y, "type", None))
    if kind == "None" or y.type != getattr(p, "type", None) or y.null_count or p.null_count:
        return None
    if kind.startswith(("int", "uint")):
        return _of_numpy(y.to_numpy(), p.to_numpy())
    if kind not in ("string", "large_string"):
        return None
    from pyarrow.compute import equal

    return y, p, equal


def _of_pandas(y: Any, p: Any) -> Pair | None:
    if not getattr(y, "ndim", 0) == getattr(p, "ndim", 0) == 1:
        return None
    y, p = (getattr(x, "array", x) for x in (y, p))
    if hasattr(y, "categories") and hasattr(p, "categories"):
        names = y.categories
        are_alike = names.inferred_type in ("string", "integer") and names.equals(p.categories)
        has_gaps = min(y.codes.min(), p.codes.min()) < 0
        return _of_numpy(y.codes, p.codes) if are_alike and not has_gaps else None
    if is_in_arrow(y) and is_in_arrow(p):
        return _of_arrow(y.__arrow_array__(), p.__arrow_array__())
    are_whole = y.dtype.kind in "iub" and p.dtype.kind in "iub"
    return _of_numpy(np.asarray(y), np.asarray(p)) if are_whole else None


def _of_polars(y: Any, p: Any) -> Pair | None:
    kind = getattr(y, "dtype", None)
    if kind is None or kind != getattr(p, "dtype", None) or y.null_count() or p.null_count():
        return None
    if hasattr(kind, "categories"):  # then equal types give equal labels the same code
        return _of_numpy(y.to_physical().to_numpy(), p.to_physical().to_numpy())
    if kind.is_integer() and "128" not in str(kind):
        return _of_numpy(y.to_numpy(), p.to_numpy())
    return (y, p, operator.eq) if str(kind) == "String" else None


_PAIRS = {"numpy": _of_numpy, "pyarrow": _of_arrow, "pandas": _of_pandas, "polars": _of_polars}


def matches(y_true: Any, y_pred: Any) -> Array | None:
    """For two columns of one kind whose every value is a valid label. Any others give None.

    Those are then read as classes, which names what is wrong with them, if anything is.
    """
    library = library_of(y_true)
    if library not in _PAIRS or library != library_of(y_pred):
        return None
    try:
        if not 0 < len(y_true) == len(y_pred):
            return None
    except TypeError:
        return None
    if (pair := _PAIRS[library](y_true, y_pred)) is None:
        return None
    y, p, equal = pair
    if len(y) < 2 * SMALLEST_CHUNK:
        return as_array(equal(y, p), "y_pred")
    right = np.empty(len(y), bool)
    map_chunks(lambda cut: np.copyto(right[cut], as_array(equal(y[cut], p[cut]), "y_pred")), len(y))
    return right
