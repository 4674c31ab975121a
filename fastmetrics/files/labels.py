"""Reading a column as the labels of classes."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import BadValueError, arg
from fastmetrics.files.buffers import is_text
from fastmetrics.files.cells import encoded, shown
from fastmetrics.files.columns import Column, Read, whole_if_possible
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.encoding import Coded
from fastmetrics.inputs.names import as_number

_AS_WRITTEN = f"if each is a class of its own, add {arg('text_labels=True')}"
_MOST_SPELLINGS = 10_000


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
        number = as_number(given)
        return given if number is None else number

    def _of_numbers(self, array: Any) -> Read:
        read = super()._of_numbers(array)
        if self.has_words or (self._as_written and not self._shows_fractions(*read)):
            self.has_words = True
            as_words = self._words(*encoded(array))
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
        texts, codes = encoded(array)
        try:
            return self._of_distinct(texts, codes, notation)
        except BadValueError as error:
            raise error.moved(first_row(codes == error.position)) from None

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
                self.name, first_row(odd), problem, "" if is_quantity else _AS_WRITTEN
            )
        if self.has_words:
            words = self._texts(texts)
            self._check_spellings(words, ~blank, list(map(_gist, words)))
            return Read(Coded(words, codes), blank[codes] if blank.any() else None)
        if not self._shows_fractions(values, missing) and len(texts) <= _MOST_SPELLINGS:
            self._check_spellings(self._texts(texts), matching(texts, r"^\d+$"), values.tolist())
            values = whole_if_possible(values)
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
                problem = f"is {texts[k]!r}, but {other!r} elsewhere"
                raise BadValueError(self.name, k, problem, f"spell them alike or, {_AS_WRITTEN}")
