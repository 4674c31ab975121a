"""The types of public arguments."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np


class ArrayLike(Protocol):
    """A NumPy, pandas, Polars, Arrow, Dask or PyTorch column or matrix, or a sparse matrix."""

    def __getitem__(self, key: Any, /) -> Any: ...


class Frame(Protocol):
    """A pandas, Polars, Arrow or Dask frame."""

    @property
    def columns(self) -> Any: ...


# Values with one entry per row or, with `data=`, the name of a column.
Column: TypeAlias = ArrayLike | Sequence[Any] | str
# One model's predictions, or several models' by name.
Predictions: TypeAlias = Column | Mapping[Any, Column]
# One column of keys, or several.
KeyColumns: TypeAlias = Column | Sequence[Column] | Mapping[Any, Column]
Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]


class DescribedFiles(Protocol):
    @property
    def paths(self) -> Paths: ...


Data: TypeAlias = Frame | Mapping[Any, Column] | Paths | DescribedFiles
Label: TypeAlias = Hashable
Threshold: TypeAlias = float | Mapping[Any, float | None]
# A length of time such as "1d" or "3mo"; a number where times are numbers.
Span: TypeAlias = str | float
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
