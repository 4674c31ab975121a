"""The three ways of reading a column: as numbers, as labels, or as keys.

Each reads its column of every file, so it holds them all to one reading.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics.backends.records import Array
from fastmetrics.errors import BadValueError
from fastmetrics.files.buffers import (
    PeriodType,
    is_moment,
    is_number,
    is_text,
    nulls_of,
    plain_type,
    values_of,
)
from fastmetrics.files.sources import FileError
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.encoding import Coded

Values: TypeAlias = Array | Coded

_AS_WRITTEN = "if each is a class of its own, add text_labels=True"
_DECIMAL = re.compile(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)")
_MOST_SPELLINGS = 10_000
_SAFE_DIGITS = 15  # spreadsheets and JavaScript round longer integers


class Read(NamedTuple):
    values: Values
    missing: Array | None


def _decoded(array: Any) -> Any:
    if not pa.types.is_dictionary(array.type):
        return array
    # Arrow cannot take from the string views in which Polars saves its categories.
    values = as_text(array.dictionary) if is_text(array.type.value_type) else array.dictionary
    return values.take(array.indices)


def _objects(array: Any) -> Array:
    """Python values, with None for each null."""
    is_period = isinstance(array.type, PeriodType)
    values = array.type.periods(values_of(array.storage)) if is_period else array.to_pylist()
    objects = np.fromiter(values, object, len(array))
    if array.null_count:
        objects[nulls_of(array)] = None
    return objects


def as_numbers(array: Any) -> Any:
    """Decimals become the nearest float64. Arrow's own cast can miss it; its parser does not."""
    array = _decoded(array)
    if not pa.types.is_decimal(array.type):
        return array
    if array.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
    return array.cast(pa.string()).cast(pa.float64())


def as_text(array: Any) -> Any:
    """Arrow strings, with "" for each null."""
    array = _decoded(array)
    if isinstance(array.type, pa.BaseExtensionType):
        return pa.array(["" if x is None else str(x) for x in _objects(array)])
    text = array.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def _encoded(array: Any) -> tuple[Any, Array]:
    """Texts, each of which occurs, and each row's place among them."""
    if not pa.types.is_dictionary(array.type) or array.null_count:
        array = as_text(array).dictionary_encode()
        return array.dictionary, values_of(array.indices)
    used = array.indices.dictionary_encode()
    return as_text(array.dictionary).take(used.dictionary), values_of(used.indices)


class Column:
    """Numbers. Subclasses read labels and keys."""

    needs = "numbers"

    def __init__(self, name: str, advice: str = "") -> None:
        """`advice` ends the message about something that is not a number."""
        self.name, self.advice = name, advice
        self._widens = self.is_untyped = self.is_from_text = False

    def label(self, given: Any) -> Any:
        """A label as the rows read so far would hold it: "1" may be 1, and 1 may be "1"."""
        return given

    def accepts(self, kind: Any) -> bool:
        return is_number(kind) or is_text(kind) or pa.types.is_decimal(kind) or kind == pa.null()

    def start(self, types: Sequence[Any]) -> None:
        """Take note of this column's type in every file."""
        self._widens, self.is_untyped = len(set(types)) > 1, any(x is None for x in types)

    def _composed(self, text: str) -> str:
        """Editors save an accented letter as one character or as two. It is the same text."""
        return unicodedata.normalize("NFC", text) if self.is_from_text else text

    def _texts(self, array: Any) -> Array:
        return np.fromiter(map(self._composed, array.to_pylist()), object, len(array))

    def read(self, array: Any, notation: Any) -> Read:
        kind = plain_type(array.type)
        if is_number(kind) or pa.types.is_decimal(kind):
            return self._of_numbers(as_numbers(array))
        return self._of_text(array, notation)

    def _of_numbers(self, array: Any) -> Read:
        values, missing = values_of(array), nulls_of(array)
        if values.dtype.kind == "f":
            if np.isnan(values.min()):
                missing = np.isnan(values) if missing is None else missing | np.isnan(values)
            if self._widens:  # so that every file meets a threshold at the same precision
                values = values.astype(np.float64, copy=False)
        return Read(values, missing)

    def _of_text(self, array: Any, notation: Any) -> Read:
        cells = as_text(array)
        values, missing, unreadable = notation().parsed(cells, self.name)
        if unreadable.any():
            row = first_row(unreadable)
            problem = f"is {shown(cells, row)}, which is not a number{self.advice}"
            raise BadValueError(self.name, row, problem)
        return Read(values, missing)


def shown(cells: Any, row: int) -> str:
    text = cells[row].as_py()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _gist(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


class LabelColumn(Column):
    """Numbers, of which TRUE and false are two, or else words. A mix of both is likely a slip."""

    needs = "numbers or labels"

    def __init__(self, name: str, as_written: bool, spellings: dict[Any, str]) -> None:
        """Columns of the same classes share their `spellings`, which start empty."""
        super().__init__(name)
        self._as_written = as_written
        self.has_words: bool | None = None
        self._has_fractions = False
        self._spellings = spellings

    def start(self, types: Sequence[Any]) -> None:
        super().start(types)
        # Files with types say that this is text, so nothing in it is open to interpretation.
        self._as_written |= all(kind is not None and is_text(kind) for kind in types)

    def label(self, given: Any) -> Any:
        if given is not None and self.has_words:
            return self._composed(str(given))
        if not isinstance(given, str):
            return given
        from fastmetrics.files.numbers import as_number

        number = as_number(given)
        return given if number is None else number

    def _of_numbers(self, array: Any) -> Read:
        read = super()._of_numbers(array)
        if self.has_words or (self._as_written and not self._shows_fractions(*read)):
            self.has_words = True
            as_words = self._words(*_encoded(array))
            return Read(as_words.values, read.missing)
        self.has_words = False
        return read

    def _shows_fractions(self, values: Any, missing: Array | None) -> bool:
        if not self._has_fractions and values.dtype.kind == "f":
            present = values if missing is None else values[~missing]
            self._has_fractions = bool((present != np.trunc(present)).any())
        return self._has_fractions

    def _of_text(self, array: Any, notation: Any) -> Read:
        if self._has_fractions:
            return super()._of_text(array, notation)
        texts, codes = _encoded(array)
        try:
            return self._of_distinct(texts, codes, notation)
        except BadValueError as error:
            row = first_row(codes == error.position)
            raise BadValueError(self.name, row, error.problem) from None

    def _of_distinct(self, texts: Any, codes: Array, notation: Any) -> Read:
        from fastmetrics.files.numbers import MISSING_WORD, matching

        if self._as_written and self.has_words:
            return self._words(texts, codes)
        values, missing, is_word = notation().parsed(texts, self.name)
        is_numeral = ~missing & ~is_word
        if self._as_written and (is_word.any() or not self._shows_fractions(values, missing)):
            self.has_words = True
            return self._words(texts, codes)
        blank = matching(texts, MISSING_WORD)
        if self.has_words is None and not blank.all():
            counts = np.bincount(codes)
            self.has_words = (
                not is_numeral.any() or counts[is_word].sum() > counts[is_numeral].sum()
            )
        if (odd := is_numeral if self.has_words else is_word).any():
            problem = f"is {shown(texts, first_row(odd))}, "
            problem += "a number among words" if self.has_words else "which is not a number"
            is_quantity = self._shows_fractions(values, missing)
            raise BadValueError(
                self.name, first_row(odd), problem + ("" if is_quantity else f"; {_AS_WRITTEN}")
            )
        if self.has_words:
            words = self._texts(texts)
            self._check_spellings(words, ~blank, list(map(_gist, words)))
            return Read(Coded(words, codes), blank[codes] if blank.any() else None)
        if not self._shows_fractions(values, missing) and len(texts) <= _MOST_SPELLINGS:
            self._check_spellings(self._texts(texts), matching(texts, r"^\d+$"), values.tolist())
            if values.dtype.kind == "f" and (np.abs(values) < 2**53).all():
                values = values.astype(np.int64)
        return Read(values[codes], missing[codes] if missing.any() else None)

    def _words(self, texts: Any, codes: Array) -> Read:
        words = self._texts(texts)
        return Read(Coded(words, codes), (words == "")[codes] if "" in words else None)

    def _check_spellings(self, texts: Array, checked: Array, meanings: list[Any]) -> None:
        """Whether "Poor" is "poor", or "007" is "7", is not for a reader to decide."""
        if len(self._spellings) > _MOST_SPELLINGS:
            return
        for k in np.flatnonzero(checked).tolist():
            other = self._spellings.setdefault(meanings[k], texts[k])
            if other != texts[k]:
                problem = f"is {texts[k]!r}, but {other!r} elsewhere; spell them alike or, "
                raise BadValueError(self.name, k, problem + _AS_WRITTEN)


def _family(kind: Any) -> Any:
    """Keys of one family are read as the values that they are. Any mix is read as text."""
    if kind is None or isinstance(kind, pa.BaseExtensionType):
        return kind and str(kind)
    if pa.types.is_decimal(kind) or pa.types.is_time(kind):
        return "decimals" if pa.types.is_decimal(kind) else "times of day"
    if is_moment(kind):
        return "moments"
    return "numbers" if is_number(kind) else "durations" if pa.types.is_duration(kind) else None


class KeyColumn(Column):
    """Names of groups or clusters. Text stays as written, so "007" is not 7 and "NA" is a name."""

    needs = "single values"
    zone: str | None = None
    _family: Any = None
    _typed_as: Any = None

    def accepts(self, kind: Any) -> bool:
        return not pa.types.is_nested(getattr(kind, "storage_type", kind))

    def start(self, types: Sequence[Any]) -> None:
        super().start(types)
        typed = [x for x in types if x is not None and x != pa.null()]
        families = {_family(x) for x in typed} | ({None} if self.is_untyped else set())
        self._family = families.pop() if len(families) == 1 else None
        self._typed_as = next((x for x in typed if _family(x)), None)
        zones = [getattr(x, "tz", None) for x in typed if is_moment(x)]
        if any(zones) and not all(zones):
            problem = "has a time zone in some files and none in others; give it one in all"
            raise FileError(f"column {self.name!r} {problem}")
        self.zone = zones[0] if self._family == "moments" else None

    def read(self, array: Any, notation: Any) -> Read:
        if array.type == pa.null() and self._family:
            array = pa.nulls(len(array), self._typed_as)
        if self._family in ("numbers", "moments", "durations"):
            return self._of_numbers(_decoded(array))
        if self._family:
            return self._of_objects(_decoded(array))
        texts, codes = _encoded(array)
        keys = self._texts(texts)
        blank = keys == ""
        if pa.types.is_floating(plain_type(array.type)):
            blank |= keys == "nan"
        if self._typed_as is not None:
            for k in np.flatnonzero(~blank):
                keys[k] = self._respelled(keys[k])
        return Read(Coded(keys, codes), blank[codes] if blank.any() else None)

    def _of_objects(self, array: Any) -> Read:
        coded = getattr(array, "storage", array).dictionary_encode(null_encoding="encode")
        distinct = coded.dictionary
        if isinstance(array.type, pa.BaseExtensionType):
            distinct = array.type.wrap_array(distinct)
        return Read(Coded(_objects(distinct), values_of(coded.indices)), nulls_of(array))

    def _respelled(self, key: str) -> str:
        """Where some file types this column, one spelling of each value: "True" is "true"."""
        kind = self._typed_as
        with suppress(ValueError, pa.ArrowNotImplementedError):  # any other text is a name
            if pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
                return pa.scalar(key).cast(kind).cast(pa.string()).as_py()
            if _DECIMAL.fullmatch(key):  # plain digits stay as written
                whole, _, fraction = key.partition(".")
                if fraction and not fraction.strip("0"):
                    return whole
                return f"{float(key):.0f}" if float(key) % 1 == 0 else repr(float(key))
        return key

    def typed(self, keys: Array) -> Array:
        """Keys from delimited text as integers, if that changes the spelling of none."""
        if not self.is_untyped or max(map(len, keys)) > _SAFE_DIGITS:
            return keys
        try:
            integers = np.array([int(key) for key in keys])
        except ValueError:
            return keys
        return integers if list(map(str, integers.tolist())) == keys.tolist() else keys
