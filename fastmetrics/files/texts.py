"""Keys that are text. They stay in Arrow, since Python takes a microsecond to place each string."""

from __future__ import annotations

import unicodedata
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.backends.datatypes import Array
from fastmetrics.files.buffers import array_of, bytes_of, lengths_of, strings_of, values_of
from fastmetrics.files.cells import as_text, encoded, objects_of
from fastmetrics.inputs.encoding import Coded, Encoded

_FIRST_COMBINING_BYTE = 0xCC  # of U+0300 in UTF-8. Text with none so high is composed already.


class CodedText(Coded):
    """Its candidates are an Arrow array of large strings, with "" for what is missing."""

    candidates: Any

    @classmethod
    def of(cls, array: Any) -> CodedText:
        """From an Arrow array of any type."""
        if not pa.types.is_dictionary(array.type) or array.null_count:
            return cls(as_text(array, pa.large_string()), np.arange(len(array), dtype=np.int32))
        texts = as_text(array.dictionary, pa.large_string())
        return cls(texts, values_of(array.indices).astype(np.int32, copy=False))[:]

    def __getitem__(self, rows: slice | Array) -> CodedText:
        """A few rows do not keep many candidates."""
        codes = self.codes[rows]
        if len(codes) >= len(self.candidates):
            return CodedText(self.candidates, codes)
        kept = self.candidates.take(array_of(np.ascontiguousarray(codes)))
        return CodedText(kept, np.arange(len(codes), dtype=np.int32))

    def blanks(self) -> Array | None:
        is_blank = lengths_of(self.candidates) == 0
        return is_blank[self.codes] if is_blank.any() else None

    def composed(self) -> CodedText:
        """With each accented letter as one character, where an editor has saved two."""
        if bytes_of(self.candidates).max(initial=0) < _FIRST_COMBINING_BYTE:
            return self
        texts, places = encoded(self.candidates)
        composed = [unicodedata.normalize("NFC", x).encode() for x in texts.to_pylist()]
        return CodedText(strings_of(composed).cast(pa.large_string()), places[self.codes])

    def checksums(self) -> Array:
        """A number for each row, which is the same for the same text in any batch."""
        texts = self.candidates.view(pa.large_binary()).to_pylist()
        return np.fromiter(map(zlib.crc32, texts), np.uint32, len(texts))[self.codes]

    def numbered(self, known: Any = None) -> tuple[Any, Array]:
        """The distinct texts, starting with those `known`, and each row's place among them."""
        parts = [self.candidates] if known is None else [known, self.candidates]
        last = pa.chunked_array(parts).dictionary_encode().chunks[-1]
        return last.dictionary, values_of(last.indices).take(self.codes)


def in_order(distinct: Any) -> Encoded:
    """Distinct Arrow strings as Python's, sorted, and where each has gone."""
    import pyarrow.compute as pc

    order, ranks = pc.sort_indices(distinct), np.empty(len(distinct), np.int32)
    ranks[values_of(order)] = np.arange(len(order))
    return Encoded(objects_of(distinct.take(order)), ranks)


def as_integers(texts: Any) -> Array | None:
    """Arrow strings as integers, if that changes the spelling of none. A blank becomes 0."""
    n_texts, lengths, letters = len(texts), lengths_of(texts), bytes_of(texts)
    if lengths.max(initial=0) > len(str(-(2**63))) or letters.max(initial=0) > ord("9"):
        return None
    filled = np.flatnonzero(lengths)
    if len(filled) < len(texts):
        texts, lengths = texts.take(array_of(filled)), lengths[filled]
    try:
        texts[:100].cast(pa.int64())  # a failure is slow in proportion to the rows
        found = values_of(texts.cast(pa.int64()))
    except pa.ArrowInvalid:
        return None
    first_digits = letters[lengths.cumsum() - lengths + (found < 0)]
    if ((first_digits <= ord("0")) & (lengths > 1)).any():  # as in 007, +7 and -0
        return None
    integers = np.zeros(n_texts, np.int64)
    integers[filled] = found
    return integers
