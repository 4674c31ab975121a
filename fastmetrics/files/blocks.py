"""A text file as blocks of whole lines, in UTF-8 and ending in LF, which is what Arrow parses."""

from __future__ import annotations

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics.files.sources import Source

# Larger blocks are slower, as each copy of one then needs fresh memory. Smaller ones pay more for
# the steps that each column takes.
_BLOCK_BYTES, _BYTES_PER_COLUMN = 6 << 20, 80 << 10


def block_size(n_rows: int, n_columns: int, cell_bytes: int) -> int:
    """For at most about `n_rows`."""
    return min(n_rows * n_columns * cell_bytes, max(_BLOCK_BYTES, n_columns * _BYTES_PER_COLUMN))


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _with_line_feeds(block: bytes) -> bytes:
    letters = np.frombuffer(block, np.uint8)
    if (letters.take(np.flatnonzero(letters == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return block.replace(b"\r", b"")  # several times quicker than a search for two bytes
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


class Blocks:
    def __init__(self, file: Any, size: int) -> None:
        self._file, self._size = file, size
        self._put_back: list[bytes] = []

    def take(self) -> bytes:
        """The next block, which is empty at the end."""
        if self._put_back:
            return self._put_back.pop()
        block = self._file.read(self._size) + self._file.readline()
        if not block.isascii():
            block.decode()  # only to check it
        if b"\r" in block:
            block = _with_line_feeds(block)
        return block + b"\n" if block and not block.endswith(b"\n") else block

    def put_back(self, block: bytes) -> None:
        if block:
            self._put_back.append(block)

    def lines(self) -> Generator[str, None, None]:
        """A line at a time. Closing this puts back the rest of the block."""
        while block := self.take():
            rest = io.BytesIO(block)
            try:
                for line in rest:
                    yield line.decode()
            finally:
                self.put_back(rest.read())


@contextmanager
def blocks_of(source: Source, size: int) -> Iterator[Blocks]:
    with source.blamed(), source.open() as file:
        utf8 = pa.transcoding_input_stream(file, source.encoding, "utf-8")
        yield Blocks(io.BufferedReader(utf8), size)
