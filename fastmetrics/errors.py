"""Exceptions and warnings, and the error for a missing optional package."""

from __future__ import annotations

import importlib
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from types import FrameType, ModuleType
from typing import Any

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these rows, so a conventional one was given."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it met its tolerance."""


# Brackets from Unicode's private area. `repr` escapes them, so users' values cannot forge one.
_MARKED = re.compile("\ue000(.*?)\ue001", re.DOTALL)


def arg(spelling: str) -> str:
    """Marks an argument, such as "y_true" or "drop_missing=True", in an `InputError`'s message."""
    return f"\ue000{spelling}\ue001"


class InputError(ValueError):
    """Something that a user passed cannot be used.

    The parts of the message stay apart, so that a front end can put a column's name or a flag where
    it marks an `arg`, and a file and line where it has a `position`.
    """

    argument: str | None = None  # the one at fault
    position: int | None = None  # of the row at fault
    place: str = ""  # where that row came from

    def __init__(self, problem: str, remedy: str = "") -> None:
        self.problem, self.remedy = problem, remedy
        self._spellings: dict[str, str] = {}
        self.args = (str(self),)

    def _template(self) -> str:
        return f"{self.problem}; {self.remedy}" if self.remedy else self.problem

    def spelled(self, spell: Callable[[str], str]) -> str:
        """The message, with `spell` of each marked argument that has not been renamed."""
        text = _MARKED.sub(lambda x: self._spellings.get(x[1]) or spell(x[1]), self._template())
        return f"{self.place}: {text}" if self.place else text

    def __str__(self) -> str:
        return self.spelled(str)

    def explain(self, spellings: Mapping[str, str], place: str = "") -> None:
        """Rename arguments, and say where the rows came from, unless that is known already."""
        self._spellings, self.place = {**spellings, **self._spellings}, self.place or place
        self.args = (str(self),)

    def __reduce__(self) -> Any:
        return _blank, (type(self), self.args), self.__dict__


def _blank(kind: type[InputError], args: tuple[Any, ...]) -> InputError:
    return kind.__new__(kind, *args)


class InvalidParameterError(InputError, TypeError):
    """An option has the wrong type or value."""


class BadValueError(InputError):
    """One entry of an input is unusable. `problem` follows the argument's name: "is missing"."""

    argument: str
    position: int

    def __init__(self, argument: str, position: int, problem: str, remedy: str = "") -> None:
        self.argument, self.position = argument, position
        super().__init__(problem, remedy)

    def moved(self, position: int) -> BadValueError:
        """The same fault, for rows that are numbered otherwise."""
        return BadValueError(self.argument, position, self.problem, self.remedy)

    def _template(self) -> str:
        at = "" if self.place else f" at position {self.position}"
        return f"{arg(self.argument)}{at} {super()._template()}"


class PositiveLabelError(InputError):
    """The positive class is unnamed or is not among `labels`, the classes that were found."""

    def __init__(self, problem: str, remedy: str, labels: list[Any]) -> None:
        super().__init__(problem, remedy)
        self.labels = labels


class ExtraClassError(InputError):
    """The truths hold a class that is not `allowed` or, if that is None, a third class."""

    def __init__(self, problem: str, remedy: str = "", allowed: list[Any] | None = None) -> None:
        super().__init__(problem, remedy)
        self.allowed = allowed


@cache
def _joined(ours: type, theirs: type) -> Any:
    def reduce(self: BaseException) -> tuple[type, tuple[Any, ...]]:
        return ours, self.args  # a class made at run time cannot be pickled by name

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})


def _also_sklearns(ours: type, module: str) -> Any:
    """`ours`, also derived from scikit-learn's class of that name if the program has loaded it.

    A program that filters or catches scikit-learn's class has imported it, so we never need to.
    """
    theirs = getattr(sys.modules.get(module), ours.__name__, None)
    return _joined(ours, theirs) if theirs else ours


def invalid_parameter(name: str, value: object, expected: str) -> InvalidParameterError:
    kind = _also_sklearns(InvalidParameterError, "sklearn.utils._param_validation")
    return kind(f"{arg(name)} must be {expected}, not {value!r}")


class Note(str):
    """A warning's text, which keeps its marked arguments as an `InputError` does."""

    template = ""

    def spelled(self, spell: Callable[[str], str]) -> str:
        return _MARKED.sub(lambda x: spell(x[1]), self.template)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's program that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    note = Note(_MARKED.sub(r"\1", message))
    note.template = message
    warnings.warn(note, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    warn(message, _also_sklearns(UndefinedMetricWarning, "sklearn.exceptions"))


def warn_unconverged(message: str) -> None:
    warn(message, _also_sklearns(ConvergenceWarning, "sklearn.exceptions"))


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional dependency, or say which package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
