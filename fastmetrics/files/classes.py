"""Which class each column of scores speaks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from fastmetrics.files.numbers import as_number
from fastmetrics.files.shard import folded
from fastmetrics.inputs.encoding import listed


def _n_shared(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda x: len(set(x)) == 1, zip(*names, strict=False))))


def _stems(names: Sequence[str]) -> Iterator[list[str]]:
    """The names less what they share at either end, cut in every way, the shortest first."""
    before, after = _n_shared(names), _n_shared([name[::-1] for name in names])
    for start in range(before, -1, -1):
        for end in range(after, -1, -1):
            yield [name[start : len(name) - end] for name in names]


def classes_of(names: Sequence[str], found: Sequence[Any]) -> list[Any]:
    """From names such as p_cat and p_dog, given the sorted classes `found` among the truths.

    Columns that are only numbered are in sorted class order, as `predict_proba` gives them.
    """
    are_words = isinstance(found[0], str)
    meanings: list[Callable[[Any], Any]] = [str, folded] if are_words else [as_number]
    for meaning in meanings:
        known = {meaning(x) if are_words else x: x for x in found}
        for stems in _stems(names):
            meant = [meaning(stem) for stem in stems]
            is_clear = None not in meant and len(set(meant)) == len(names)
            if is_clear and len(known) == len(found) and known.keys() <= set(meant):
                return [known.get(x, x) for x in meant]
    if len(found) == len(names):
        for stems in _stems(names):
            for first in (0, 1):
                numbers = [int(stem) - first if stem.isdecimal() else -1 for stem in stems]
                if sorted(numbers) == list(range(len(names))):
                    return [found[number] for number in numbers]
    raise ValueError(
        f"cannot tell which of the classes {listed(found)} the columns {listed(names)} are for; "
        "give each column's class, in order, with labels=, or give separate models separately"
    )
