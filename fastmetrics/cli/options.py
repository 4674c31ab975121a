"""The options that commands share, each declared once."""

from enum import StrEnum
from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **settings)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def choice(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, case_sensitive=False)


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


class TaskName(StrEnum):
    binary = "binary"
    multiclass = "multiclass"
    regression = "regression"


class Family(StrEnum):
    gaussian = "gaussian"
    binomial = "binomial"


class Shown(StrEnum):
    summary = "summary"
    curve = "curve"
    coefficients = "coefficients"


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Parquet or Arrow files, folders or patterns; - is standard input.",
    ),
]
Truth = Annotated[str, option("COLUMN", "The true values.")]
Pred = Annotated[
    list[str],
    option(
        "COLUMN",
        "One model's predictions; repeat it for more models. A column per class is a,b,c or "
        "'p_*'. NAME=COLUMN names the model.",
    ),
]
Metrics = Annotated[
    list[str] | None,
    option("NAMES", "Such as roc_auc,f1 or 'fbeta(beta=2)'. By default, the task's usual ones."),
]
Task = Annotated[TaskName | None, choice("By default it is guessed from the values.")]
Weight = Annotated[str | None, option("COLUMN", "The weight of each row.")]
By = Annotated[list[str] | None, option("COLUMNS", "Give results for each group of these.")]
Cluster = Annotated[
    str | None, option("COLUMN", "Rows that share this, such as a customer, are not independent.")
]
PosLabel = Annotated[str | None, option("LABEL", "The positive class, unless it is 1 or TRUE.")]
Labels = Annotated[
    str | None, option("A,B,C", "The class of each column of --pred, if their names do not say.")
]
Threshold = Annotated[
    float | None, option("NUMBER", "Scores at or above it are positive; 0.5 for probabilities.")
]
Costs = Annotated[
    list[str] | None,
    option("fp=5,fn=amount", "The cost of each tp, fp, fn and tn: a number or a column."),
]
ConfidenceLevel = Annotated[float, option("SHARE", "Of the intervals.")]
Seed = Annotated[int, option("N", "The same seed gives the same output.", min=0)]
OutputFormat = Annotated[
    Format | None, choice("By default a table, or what --output ends in.", "--format")
]
Output = Annotated[
    str | None, option("FILE", "Write here instead of to standard output.", "--output", "-o")
]
DropMissing = Annotated[
    bool, flag("--drop-missing", "Leave out rows with a missing value, and say how many.")
]
TextLabels = Annotated[
    bool, flag("--text-labels", "Take labels as written: 007 is not 7, and NA is a class.")
]
Decimal = Annotated[
    str | None, option("MARK", "'.' or ',': the decimal mark, where a file leaves it in doubt.")
]
Encoding = Annotated[str, option("NAME", "Of text files.")]
Progress = Annotated[
    bool | None,
    typer.Option("--progress/--no-progress", help="By default, long runs on a terminal show it."),
]
