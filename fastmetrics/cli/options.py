"""Every option of every command, each declared once."""

from __future__ import annotations

from argparse import ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from fastmetrics.cli.formats import WRITERS
from fastmetrics.inputs.names import as_number
from fastmetrics.inputs.task import TASKS


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number such as 0.25") from None


def _span(text: str) -> str | float:
    number = as_number(text)
    return text if number is None else number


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
    "by": _values("COLUMNS", "give a result for each group of rows by these columns"),
    "cluster": _values("COLUMNS", "ids, such as the customer's, of rows that are not independent"),
    "query": _values("COLUMNS", "the query or user whose ranked list each row belongs to"),
    "baseline": _value("COLUMN", "another model; look for where --pred does worse than it"),
    # Time
    "time": _value("COLUMN", "dates, times or numbers; intervals then allow for autocorrelation"),
    "every": _value("SPAN", "a result per period, such as 1d (m, h, d, w, mo or y)", type=_span),
    "window": _value("SPAN", "how far back each period's result reaches, such as 7d", type=_span),
    "time-zone": _value("NAME", "whose calendar cuts the periods (default: the column's own)"),
    "features": _values(
        "COLUMNS", "the features, such as a,b or 'gene_*' (cv's default: all other columns)"
    ),
    "ignore": _values("COLUMNS", "columns that are not features"),
    # What to measure
    "metrics": _values(
        "NAMES",
        "such as roc_auc,f1 or 'fbeta(beta=2)'; `fastmetrics metrics` lists them (default: the "
        "usual ones for the task)",
    ),
    "task": _choice(TASKS, "the kind of prediction (default: guessed from the values)"),
    "pos-label": _value("LABEL", "the positive class, unless it is 1 or TRUE"),
    "labels": _value("A,B,C", "the class of each column of --pred, if their names do not say"),
    "threshold": _values(
        "NUMBER",
        "scores at or above it are positive (default: 0.5 within [0, 1]); old=0.2,new=0.1 gives "
        "each model its own",
    ),
    "costs": _values("fp=5,fn=amount", "the cost of each tp, fp, fn and tn: a number or a column"),
    "require": _values(
        "CONDITION",
        "such as 'roc_auc>=0.9'. Exit with status 1 unless it holds for every model and group, "
        "over the whole of any interval",
    ),
    "depth": _value("N", "the most features in one slice", type=_whole(1), default=2),
    "min-size": _value("N", "the fewest rows in a slice (default: 20)", type=_whole(1)),
    # Intervals
    "ci": _flag("add confidence intervals"),
    "confidence-level": _value(
        "SHARE", "how often an interval should hold the true value", type=_number, default=0.95
    ),
    "resamples": _value(
        "N", "the number of resamples; with score, it selects the bootstrap", type=_whole(1)
    ),
    "stratify": _flag("keep each class the same size in every resample"),
    "seed": _value("N", "the same seed gives the same output", type=_whole(0), default=0),
    # Cross-validation
    "splits": _value("N", "how many random splits to make (default: 200)", type=_whole(2)),
    "test-size": _value(
        "SHARE", "the share of rows tested in each split (default: 0.3)", type=_number
    ),
    "folds": _value("K", "use K folds instead of splits", type=_whole(2)),
    "l1-ratio": _value("SHARE", "1 is the lasso, and 0 is ridge", type=_number, default=0.5),
    "screen": _value("N", "keep the N most correlated features, in each split", type=_whole(1)),
    "alphas": _value("N", "how many penalties to try", type=_whole(1), default=100),
    "family": _choice(
        ("gaussian", "binomial"), "linear or logistic (default: binomial if --truth has two values)"
    ),
    "metric": _value("NAME", "the metric that chooses the penalty (default: mse or log_loss)"),
    "max-iter": _value("N", "the most passes for one fit", type=_whole(1), default=10_000),
    # Output
    "format": _choice(
        tuple(WRITERS), "how to write the table (default: table, or as --output ends)"
    ),
    "wide": _flag("a row for each model and group, and a column for each metric"),
    "output": _value("FILE", "the file to write"),
    "title": _value("TEXT", "the heading of the page"),
    "show": _choice(
        ("summary", "curve", "coefficients"),
        "the one table to write (default: the summary; as text, also the nonzero coefficients)",
    ),
    "progress": {
        "action": BooleanOptionalAction,
        "help": "show a progress bar (default: only for long runs on a terminal)",
    },
    # Reading
    "truth-file": _values("FILE", "where the truths are, if they are kept apart"),
    "on": _values("COLUMNS", "the ids by which --truth-file is joined"),
    "drop-missing": _flag("leave out rows with a missing value, and say how many"),
    "text-labels": _flag("take labels as written: 007 is not 7, and NA is a class"),
    "decimal": _value(
        "MARK", "the decimal mark, '.' or ',', if it is ambiguous", choices=(".", ",")
    ),
    "encoding": _value("NAME", "the encoding of text files", default="utf-8"),
    "memory-limit": _value(
        "SIZE", "past this much memory, scores are sorted on disk", default="1GB"
    ),
    "temp-dir": _value("FOLDER", "where to sort scores on disk"),
}

# The library's spellings, where they are not an option's own name with _ for -.
_OTHER_SPELLINGS = {
    "y_true": "--truth",
    "y": "--truth",
    "y_pred": "--pred",
    "y_score": "--pred",
    "sample_weight": "--weight",
    "groups": "--cluster",
    "n_resamples": "--resamples",
    "n_splits": "--splits",
    "rng": "--seed",
    "a threshold": "--threshold",
    "paths": "FILE",
    "list_metrics()": "`fastmetrics metrics`",
}


def as_flag(argument: str) -> str:
    """An argument that a message marks, such as "drop_missing=True", as it is typed here."""
    name, _, value = argument.partition("=")
    option = name.replace("_", "-")
    flag = _OTHER_SPELLINGS.get(name, f"--{option}" if option in OPTIONS else None)
    if flag is None:
        return argument
    return flag if value in ("", "True") else f"{flag} {value}"
