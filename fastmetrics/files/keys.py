"""Reading a column as the keys of groups, clusters or queries, or as a feature to slice by."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.backends.datatypes import Array
from fastmetrics.files.buffers import (
    array_of,
    is_moment,
    is_number,
    lengths_of,
    nulls_of,
    plain_type,
    strings_of,
    values_of,
)
from fastmetrics.files.cells import as_text, decoded, encoded, objects_of
from fastmetrics.files.columns import Column, Read, StartAgain
from fastmetrics.files.sources import FileError
from fastmetrics.files.texts import CodedText, as_integers, in_order
from fastmetrics.inputs.encoding import Coded, Encoded, encode
from fastmetrics.inputs.keys import Categorical, Categories, KeyType
from fastmetrics.inputs.times import Zoned

_DECIMAL = re.compile(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)")
_SAFE_DIGITS = 15  # spreadsheets and JavaScript round longer integers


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
    _zone: str | None = None
    _known: Any = None  # the texts that `numbered` has met
    _ranks: Categories | None = None
    _are_ranked = True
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
        self._zone = zones[0] if self._family == "moments" else None

    def read(self, array: Any, notation: Any) -> Read:
        self._note_ranks(array)
        if array.type == pa.null() and self._family:
            array = pa.nulls(len(array), self._typed_as)
        if self._family in ("numbers", "moments", "durations"):
            return self._of_numbers(decoded(array))
        if self._family:
            return self._of_objects(decoded(array))
        text = CodedText.of(array) if self._typed_as is None else self._in_one_spelling(array)
        return Read(text.composed() if self.is_from_text else text, text.blanks())

    def _in_one_spelling(self, array: Any) -> CodedText:
        (texts, codes), is_float = encoded(array), pa.types.is_floating(plain_type(array.type))
        cells = ("" if is_float and x == "nan" else x for x in texts.to_pylist())
        return CodedText.of(strings_of([self._respelled(x).encode() for x in cells]))[codes]

    def _note_ranks(self, array: Any) -> None:
        if not (pa.types.is_dictionary(array.type) and array.type.ordered) or self.is_untyped:
            self._are_ranked = False
        elif self._are_ranked:
            found = Categories((*dict.fromkeys(array.dictionary.drop_null().to_pylist()),), True)
            self._ranks = found if self._ranks is None else self._ranks.joined(found)

    def _of_objects(self, array: Any) -> Read:
        coded = getattr(array, "storage", array).dictionary_encode(null_encoding="encode")
        distinct = coded.dictionary
        if isinstance(array.type, pa.BaseExtensionType):
            distinct = array.type.wrap_array(distinct)
        return Read(Coded(objects_of(distinct), values_of(coded.indices)), nulls_of(array))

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

    @property
    def n_known(self) -> int:
        return 0 if self._known is None else len(self._known)

    def numbered(self, values: Any) -> Any:
        """For a batch: text as numbers that hold in every batch, so that groups merge quickly."""
        if isinstance(values, CodedText):
            self._known, values = values.numbered(self._known)
        return values

    def named(self, numbers: Array, kind: KeyType) -> tuple[Encoded, KeyType]:
        """The keys that `numbered` gave these numbers."""
        if self._known is None:
            return encode(numbers, self.name), kind
        categories = self._ranks if self._are_ranked else None
        return self._spelled(self._known, numbers), kind._replace(categories=categories)

    def whole(self, values: Any) -> Any:
        """For all the rows at once."""
        if not isinstance(values, CodedText):
            return values
        distinct, codes = self._spelled(*values.numbered())
        return Coded(distinct, codes) if distinct.dtype.kind == "O" else distinct.take(codes)

    def _spelled(self, texts: Any, numbers: Array) -> Encoded:
        """The column `texts[numbers]`. A text that no row has must not decide the others' type."""
        used, codes = encode(numbers, self.name)
        distinct, ranks = self._as_written(texts.take(array_of(used)))
        return Encoded(distinct, ranks.take(codes))

    def _as_written(self, distinct: Any) -> Encoded:
        """Only all the rows can show that text with no type holds nothing but plain integers."""
        is_short = self.is_untyped and lengths_of(distinct).max() <= _SAFE_DIGITS
        integers = as_integers(distinct) if is_short else None
        return in_order(distinct) if integers is None else encode(integers, self.name)

    def presented(self, values: Any) -> Any:
        if self._zone is not None:
            return Zoned(values, self._zone)
        if self._ranks and self._are_ranked and not self.n_known and type(values) is not CodedText:
            return Categorical(values, self._ranks)
        return values


class FeatureColumn(KeyColumn):
    """As a key, but text may hold any numbers, and a missing value stays, as NaN, NaT or None."""

    _are_numbers: bool | None = None

    def read(self, array: Any, notation: Any) -> Read:
        read = self._as_numbers(array, notation) if self.is_untyped else None
        values: Any
        values, missing = read or super().read(array, notation)
        if missing is None or not missing.any() or isinstance(values, CodedText):
            return Read(values, None)
        if isinstance(values, Coded):
            codes = np.where(missing, len(values.candidates), values.codes)
            return Read(Coded(np.append(values.candidates, np.array([None])), codes), None)
        gap = values.dtype.type("NaT") if values.dtype.kind in "Mm" else np.nan
        return Read(np.where(missing, gap, values), None)

    def _as_written(self, distinct: Any) -> Encoded:
        texts, ranks = in_order(distinct)
        return Encoded(np.where(texts == "", np.array(None), texts), ranks)

    def _as_numbers(self, array: Any, notation: Any) -> Read | None:
        from fastmetrics.files.numbers import matching

        if self._are_numbers is False:
            return None
        if is_number(plain_type(array.type)):
            self._are_numbers = True
            return self._of_numbers(decoded(array))
        cells = as_text(array)
        # Codes such as 007, and TRUE, read better as they were written.
        if not matching(cells, r"(?i)^(0\d|true$|false$)").any() and not any(
            notation().parsed(cells[:100], self.name).unreadable
        ):
            values, missing, unreadable = notation().parsed(cells, self.name)
            if not unreadable.any():
                self._are_numbers = True
                return Read(values, missing)
        were_numbers, self._are_numbers = self._are_numbers, False
        if were_numbers:
            raise StartAgain
        return None
