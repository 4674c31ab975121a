"""Every option of every command, each declared once."""

from __future__ import annotations

from argparse import ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from fastmetrics.inputs.task import TASKS


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number such as 0.25") from None


def _whole(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return read


def _value(metavar: str, help: str, **settings: Any) -> dict[str, Any]:
    default = " (default: %(default)s)" if "default" in settings else ""
    return {"metavar": metavar, "help": help + default, **settings}


def _values(metavar: str, help: str, **settings: Any) -> dict[str, Any]:
    return _value(metavar, help, action="append", **settings)


def _choice(choices: tuple[str, ...], help: str) -> dict[str, Any]:
    return {"choices": choices, "type": str.lower, "help": help}


def _flag(help: str) -> dict[str, Any]:
    return {"action": "store_true", "help": help}


OPTIONS = {
    # Columns
    "truth": _value("COLUMN", "the true values", required=True),
    "pred": _values(
        "COLUMN",
        "one model's predictions; repeat it for more models. A column per class is a,b,c or "
        "'p_*'. NAME=COLUMN names the model",
        required=True,
    ),
    "weight": _value("COLUMN", "the weight of each row"),
    "by": _values("COLUMNS", "give results for each group of these"),
    "cluster": _value("COLUMN", "rows that share this, such as a customer, are not independent"),
    "features": _values("COLUMNS", "such as a,b or 'gene_*' (default: all the others)"),
    "ignore": _values("COLUMNS", "these are not features"),
    # What to measure
    "metrics": _values(
        "NAMES", "such as roc_auc,f1 or 'fbeta(beta=2)' (default: the usual ones for the task)"
    ),
    "task": _choice(TASKS, "(default: guessed from the values)"),
    "pos-label": _value("LABEL", "the positive class, unless it is 1 or TRUE"),
    "labels": _value("A,B,C", "the class of each column of --pred, if their names do not say"),
    "threshold": _value(
        "NUMBER", "scores at or above it are positive (default: 0.5 within [0, 1])", type=_number
    ),
    "costs": _values("fp=5,fn=amount", "the cost of each tp, fp, fn and tn: a number or a column"),
    # Intervals
    "ci": _flag("add confidence intervals"),
    "confidence-level": _value("SHARE", "of the intervals", type=_number, default=0.95),
    "resamples": _value("N", "bootstrap this many times, however large the data", type=_whole(1)),
    "stratify": _flag("keep the size of each class in resamples"),
    "seed": _value("N", "the same seed gives the same output", type=_whole(0), default=0),
    # Cross-validation
    "splits": _value("N", "random train and test splits (default: 200)", type=_whole(2)),
    "test-size": _value("SHARE", "of the rows, tested in each split (default: 0.3)", type=_number),
    "folds": _value("K", "use K folds instead of splits", type=_whole(2)),
    "l1-ratio": _value("SHARE", "1 is the lasso, and 0 is ridge", type=_number, default=0.5),
    "screen": _value("N", "keep the N most correlated features, in each split", type=_whole(1)),
    "alphas": _value("N", "how many penalties to try", type=_whole(1), default=100),
    "family": _choice(("gaussian", "binomial"), "(default: binomial if --truth has two values)"),
    "metric": _value("NAME", "it chooses the penalty (default: mse or log_loss)"),
    "max-iter": _value("N", "the most passes for one fit", type=_whole(1), default=10_000),
    # Output
    "format": _choice(("table", "json", "csv"), "(default: table, or what --output ends in)"),
    "output": _value("FILE", "the file to write"),
    "title": _value("TEXT", "the heading of the page"),
    "show": _choice(
        ("summary", "curve", "coefficients"),
        "one table (default: the summary and, for people, the coefficients in use)",
    ),
    "progress": {
        "action": BooleanOptionalAction,
        "help": "(default: only for long runs on a terminal)",
    },
    # Reading
    "drop-missing": _flag("leave out rows with a missing value, and say how many"),
    "text-labels": _flag("take labels as written: 007 is not 7, and NA is a class"),
    "decimal": _value("MARK", "'.' or ',', where a file leaves it in doubt", choices=(".", ",")),
    "encoding": _value("NAME", "of text files", default="utf-8"),
    "memory-limit": _value(
        "SIZE", "past this, scores are sorted on disk; not with --ci or --costs", default="1GB"
    ),
    "temp-dir": _value("FOLDER", "where to sort them"),
}
