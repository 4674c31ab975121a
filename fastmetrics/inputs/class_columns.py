"""Which class each column of scores speaks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Several
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.names import as_number, folded


def _n_shared(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda x: len(set(x)) == 1, zip(*names, strict=False))))


def _stems(names: Sequence[str]) -> Iterator[list[str]]:
    """The names less what they share at either end, cut in every way, the shortest first."""
    before, after = _n_shared(names), _n_shared([name[::-1] for name in names])
    for start in range(before, -1, -1):
        for end in range(after, -1, -1):
            yield [name[start : len(name) - end] for name in names]


def _numbered(names: Sequence[str]) -> list[int] | None:
    """Each column's place, if the names only count up from 0 or 1."""
    for stems in _stems(names):
        for first in (0, 1):
            places = [int(stem) - first if stem.isdecimal() else -1 for stem in stems]
            if sorted(places) == list(range(len(names))):
                return places
    return None


def _could_be_shifted(meant: Sequence[Any], found: Sequence[Any]) -> bool:
    """Whether columns 0, 1, 2 could as well be for classes 1, 2, 3, or 1, 2, 3 for 0, 1, 2."""
    numbers, present = ({as_number(str(x)) or 0 for x in each} for each in (meant, found))
    return min(numbers) in (0, 1) and (0 if 0 in numbers else max(numbers)) not in present


def classes_of(names: Sequence[str], found: Sequence[Any]) -> list[Any]:
    """From names such as p_cat and p_dog, given the sorted classes `found` among the truths.

    Columns that are only numbered are in sorted class order, as `predict_proba` gives them.
    """
    are_words = isinstance(found[0], str)
    meanings: list[Callable[[Any], Any]] = [str, folded] if are_words else [as_number]
    numbered = _numbered(names)
    for meaning in meanings:
        known = {meaning(x) if are_words else x: x for x in found}
        for stems in _stems(names):
            meant = [meaning(stem) for stem in stems]
            is_clear = None not in meant and len(set(meant)) == len(names)
            if is_clear and len(known) == len(found) and known.keys() <= set(meant):
                if numbered and _could_be_shifted(meant, found):
                    raise _unclear(names, found)
                return [known.get(x, x) for x in meant]
    if numbered and len(found) == len(names):
        return [found[place] for place in numbered]
    raise _unclear(names, found)


def _unclear(names: Sequence[str], found: Sequence[Any]) -> InputError:
    return InputError(
        f"cannot tell which of the classes {listed(found)} the columns {listed(names)} are for",
        f"give each column's class, in order, with {arg('labels=')}, or give separate models "
        "separately",
    )


def in_class_order(
    models: Mapping[Any, Any], found: Callable[[], Sequence[Any]], given: Sequence[Any] | None
) -> tuple[dict[Any, Any], list[Any] | None]:
    """The models with each `Several` reordered, and the sorted classes.

    The classes are `given` in the order of the columns, or told from their names and those `found`.
    """
    ordered, shared = dict(models), None
    for model, columns in models.items():
        if not isinstance(columns, Several):
            continue
        names = list(columns)
        if given is not None and not len(given) == len(set(given)) == len(names):
            raise InputError(
                f"{arg('labels=')} must name a different class for each of the columns "
                f"{listed(names)}, but names {listed(given)}"
            )
        classes = list(given or classes_of(names, found()))
        if len({isinstance(label, str) for label in classes}) > 1:
            raise InputError(f"{arg('labels=')} mixes words and numbers: {listed(classes)}")
        if shared not in (None, sorted(classes)):
            raise InputError("the models have columns for different classes")
        shared = sorted(classes)
        name_of = dict(zip(classes, names, strict=True))
        ordered[model] = Several({name_of[k]: columns[name_of[k]] for k in shared})
    return ordered, shared
