"""From the words of a command to the arguments of the library's calls."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

from fastmetrics.definitions.costs import CELLS, Costs
from fastmetrics.errors import InputError
from fastmetrics.files.description import Files
from fastmetrics.inference.intervals import checked_resamples, tail_of
from fastmetrics.inputs.names import folded, matches_of

_KEY_OPTIONS = ("by", "cluster", "query", "features", "ignore")


def items(values: Iterable[str] | None) -> list[str]:
    """Repeated options and lists alike. A comma in brackets, as in "f(a=1, b=2)", parts nothing."""
    parts = (x.strip() for value in values or () for x in re.split(r",(?![^()]*\))", value))
    return [part for part in parts if part]


def files_of(given: Namespace) -> Files:
    named = {x.name: getattr(given, x.name, None) for x in fields(Files) if x.init}
    named |= {"paths": given.files, "on": items(given.on) or None}
    return Files(**{name: value for name, value in named.items() if value is not None})


def costs_of(given: Namespace) -> Costs | None:
    costs: dict[str, Any] = {}
    for item in items(given.costs):
        outcome, _, cost = (part.strip() for part in item.partition("="))
        outcome = outcome.lower()
        if outcome not in CELLS or outcome in costs or not cost:
            raise InputError(
                f"cannot use {item!r} in --costs",
                "give each of tp, fp, fn and tn once at most, as in fp=0.5,fn=amount",
            )
        try:
            costs[outcome] = float(cost)
        except ValueError:
            costs[outcome] = cost
    return Costs(**costs) if costs else None


def threshold_of(given: Namespace) -> Any:
    """A number, or one for each model that is named, as in old=0.2,new=0.1."""
    thresholds = {}
    for value in given.threshold or ():
        for item in items([value]) if "=" in value else [value]:
            model, _, text = item.rpartition("=")
            try:  # a long integer keeps all its digits, as integer scores do
                thresholds[model.strip()] = (
                    int(text) if text.strip("+-").isdecimal() else float(text)
                )
            except ValueError:
                raise InputError(f"--threshold: {text!r} is not a number such as 0.25") from None
    return thresholds.get("") if thresholds.keys() <= {""} else thresholds


def interval_options(given: Namespace) -> dict[str, Any]:
    """They are checked now, before any file is read."""
    tail_of(given.confidence_level)
    options = {
        "confidence_level": given.confidence_level,
        "rng": given.seed,
        "progress": given.progress,
    }
    if given.resamples is not None:
        options["n_resamples"] = checked_resamples(given.resamples, given.confidence_level)
    return options


class ColumnNames:
    """The columns that options name. Only the header shows whether "a,b" is one name or two."""

    def __init__(self, given: Namespace, files: Files) -> None:
        self._given, self._files = given, files

    @cached_property
    def header(self) -> Sequence[str]:
        given = self._given
        lists = [x for name in ("pred", *_KEY_OPTIONS) for x in getattr(given, name) or ()]
        wanted = [*filter(None, [given.truth, given.weight]), *lists, *items(lists)]
        return self._files.column_names(wanted)

    def _is_one(self, value: str) -> bool:
        return not {*",="} & {*value} or folded(value) in map(folded, self.header)

    def listed(self, values: Iterable[str] | None) -> list[str]:
        return [
            x
            for value in values or ()
            for x in ([value] if self._is_one(value) else items([value]))
        ]

    def matched(self, values: Iterable[str] | None) -> list[str]:
        """As `listed`, where * stands for any text."""
        names = self.listed(values)
        each = (
            matches_of(x, self.header) if "*" in x and x not in self.header else [] for x in names
        )
        return [x for name, found in zip(names, each, strict=True) for x in found or [name]]

    def models(self, values: Iterable[str]) -> dict[str, list[str]]:
        """Each model's columns, by its name."""
        models: dict[str, list[str]] = {}
        for value in values:
            name, _, columns = value.partition("=")
            if not (name and columns) or self._is_one(value):
                name = columns = value
            if name in models:
                raise InputError(f"--pred {name!r} is given twice")
            models[name] = self.listed([columns]) or [columns]
        return models
