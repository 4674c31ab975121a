"""Reading a column as numbers, or as lists of them. Other modules read labels, keys and times.

One object reads its column of every file, so it holds them all to one reading.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError
from fastmetrics.files.buffers import is_list, is_number, is_text, nulls_of, plain_type, values_of
from fastmetrics.files.cells import as_numeric, as_text, shown
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.encoding import Coded

Values: TypeAlias = Array | Coded


class StartAgain(Exception):
    """Later rows have shown that a column's earlier ones must be read in another way."""


class Read(NamedTuple):
    values: Values
    missing: Array | None


def whole_if_possible(values: Any) -> Array:
    """Text is parsed as floats. Whole numbers among labels and times should look whole."""
    is_whole = values.dtype.kind == "f" and (values == np.trunc(values)).all()
    return values.astype(np.int64) if is_whole and (np.abs(values) < 2**53).all() else values


class Column:
    """Numbers. Subclasses read other things."""

    needs = "numbers"
    width = 1  # values in a row

    def __init__(self, name: str) -> None:
        self.name = name
        self._widens = self.is_untyped = self.is_from_text = False

    def label(self, given: Any) -> Any:
        """A label as the rows read so far would hold it: "1" may be 1, and 1 may be "1"."""
        return given

    def accepts(self, kind: Any) -> bool:
        return is_number(kind) or is_text(kind) or pa.types.is_decimal(kind) or kind == pa.null()

    def start(self, types: Sequence[Any]) -> None:
        """Take note of this column's type in every file."""
        self._widens, self.is_untyped = len(set(types)) > 1, any(x is None for x in types)

    def finish(self) -> None:
        """Every row has been read."""

    def presented(self, values: Any) -> Any:
        """Values that were read, with what NumPy cannot hold, such as a time zone."""
        return values

    def _composed(self, text: str) -> str:
        """Editors save an accented letter as one character or as two. It is the same text."""
        return unicodedata.normalize("NFC", text) if self.is_from_text else text

    def _texts(self, array: Any) -> Array:
        return np.fromiter(map(self._composed, array.to_pylist()), object, len(array))

    def read(self, array: Any, notation: Any) -> Read:
        kind = plain_type(array.type)
        if is_number(kind) or pa.types.is_decimal(kind):
            return self._of_numbers(as_numeric(array))
        return self._of_text(array, notation)

    def _of_numbers(self, array: Any) -> Read:
        values, missing = values_of(array), nulls_of(array)
        if values.dtype.kind == "f":
            if np.isnan(values.min(initial=0)):
                missing = np.isnan(values) if missing is None else missing | np.isnan(values)
            if self._widens:  # so that every file meets a threshold at the same precision
                values = values.astype(np.float64, copy=False)
        return Read(values, missing)

    def _of_text(self, array: Any, notation: Any) -> Read:
        cells = as_text(array)
        values, missing, unreadable = notation().parsed(cells, self.name)
        if unreadable.any():
            row = first_row(unreadable)
            problem = f"is {shown(cells, row)}, which is not a number"
            raise BadValueError(self.name, row, problem)
        return Read(values, missing)


class ListColumn(Column):
    """A list of numbers in each row, such as a probability per class. It is read as a matrix."""

    needs = "lists of numbers"

    def __init__(self, name: str, width: int) -> None:
        super().__init__(name)
        self.width = width
        self.order: Any = slice(None)  # in which to take the entries

    def accepts(self, kind: Any) -> bool:
        return kind == pa.null() or (is_list(kind) and super().accepts(kind.value_type))

    def start(self, types: Sequence[Any]) -> None:
        super().start([getattr(kind, "value_type", kind) for kind in types])

    def read(self, array: Any, notation: Any) -> Read:
        if array.null_count == len(array):
            return Read(np.zeros((len(array), self.width)), np.ones(len(array), bool))
        if not is_list(array.type):
            raise BadValueError(self.name, 0, "is not a list, as it is in other files")
        absent = nulls_of(array)
        present = np.arange(len(array)) if absent is None else np.flatnonzero(~absent)
        lengths = values_of(array.value_lengths())[present]
        if (lengths != self.width).any():
            k = first_row(lengths != self.width)
            problem = f"has {lengths[k]} entries, but {self.width} in other rows"
            raise BadValueError(self.name, int(present[k]), problem)
        try:
            entries: Any
            entries, gaps = super().read(array.flatten(), notation)
        except BadValueError as error:
            raise error.moved(int(present[error.position // self.width])) from None
        matrix = entries.reshape(-1, self.width)[:, self.order]
        missing = np.ones(len(array), bool)
        missing[present] = False if gaps is None else gaps.reshape(-1, self.width).any(axis=1)
        if absent is not None:  # those rows will be dropped or refused, so any values will do
            matrix = matrix[np.cumsum(~absent) - 1]
        return Read(matrix, missing)
