"""Putting a model's columns in the sorted order of their classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fastmetrics.errors import InputError, arg
from fastmetrics.inputs.arrays import Several
from fastmetrics.inputs.encoding import listed


def in_class_order(
    models: Mapping[Any, Any], found: Callable[[], Sequence[Any]], given: Sequence[Any] | None
) -> tuple[dict[Any, Any], list[Any] | None]:
    """The models with each `Several` reordered, and the sorted classes.

    The classes are `given` in the order of the columns, or told from their names and those `found`.
    """
    from fastmetrics.files.classes import classes_of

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
        ordered[model] = Several({x: columns[x] for x in (names[classes.index(k)] for k in shared)})
    return ordered, shared
