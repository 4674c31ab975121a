"""Exceptions and warnings, and the error for a missing optional package."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from functools import cache
from types import FrameType, ModuleType
from typing import Any

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these rows, so a conventional one was given."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it met its tolerance."""


class InvalidParameterError(ValueError, TypeError):
    """An option has the wrong type or value."""


class BadValueError(ValueError):
    """One entry of an input is unusable.

    The parts stay apart so that a file reader can name the file, column and row in their place.
    """

    def __init__(self, argument: str, position: int, problem: str) -> None:
        super().__init__(argument, position, problem)
        self.argument, self.position, self.problem = argument, position, problem

    def __str__(self) -> str:
        return f"{self.argument} at position {self.position} {self.problem}"


class PositiveLabelError(ValueError):
    """The positive class is unnamed or is not among `labels`, the classes that were found."""

    def __init__(self, message: str, labels: list[Any]) -> None:
        super().__init__(message, labels)
        self.labels = labels

    def __str__(self) -> str:
        return str(self.args[0])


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
    return kind(f"{name} must be {expected}, not {value!r}")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's program that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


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
