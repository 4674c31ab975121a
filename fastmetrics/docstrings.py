"""The descriptions of parameters that many public calls share, written once."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

Call = TypeVar("Call", bound=Callable[..., Any])

SHARED = {
    "y_true": "The true value or class of each row.",
    "y_pred": (
        "One model's predictions, or several models' in a dict by name. With `data`, a list of "
        "column names is one model for each."
    ),
    "y_score": "A score for each row, higher where the positive class is more likely.",
    "metrics": (
        'A list of metrics, or one. Each is a name such as "roc_auc" (see `list_metrics`), a '
        "`Metric`, `Costs`, or a function of (y, p). A dict gives them names of your own."
    ),
    "metric": (
        'A name such as "roc_auc" (see `list_metrics`), a `Metric`, `Costs`, or a function of '
        "(y, p)."
    ),
    "data": (
        "A data frame, a dict of columns, or paths of files. With it, any argument that is a "
        "column may be given as that column's name."
    ),
    "sample_weight": "How much each row counts: zero or more.",
    "by": "A column to group the rows by, or several. Each group gets its own result.",
    "cluster": (
        "A column of ids, such as the customer's, for rows that are not independent. Intervals "
        "and tests then count each id as one observation."
    ),
    "time": (
        "Each row's date, time or position in a series, in any row order. Intervals and tests "
        "then allow for nearby times being alike."
    ),
    "every": (
        'Give a result for each period of `time` of this length: "15m", "6h", "1d", "1w", '
        '"3mo", "1y" and the like, or a number if `time` holds numbers.'
    ),
    "window": (
        "Make each period's result cover this length of time, ending with that period. With "
        'every="1d", "7d" is that day and the six before it.'
    ),
    "query": (
        "The id of the ranked list that each row belongs to, such as a search or a user. Each "
        "metric is then computed within each list, and averaged over the lists."
    ),
    "threshold": (
        "A score at or above it counts as a positive prediction. A dict by model name gives "
        "each model its own."
    ),
    "pos_label": "The positive class. It may be left out for 0/1, -1/1 and booleans.",
    "labels": (
        "All the classes, in the order of the columns of scores. Give it if some class never "
        "occurs in the truths."
    ),
    "drop_missing": "Leave out rows with a missing value, which are otherwise an error.",
    "greater_is_better": "Whether higher values are better. By default the metric says.",
    "ci": "Give each value as an `Estimate` with a confidence interval.",
    "confidence_level": "How often an interval should contain the true value.",
    "n_resamples": "How many resamples to draw, where an interval or a test needs them.",
    "stratify": (
        "True keeps the size of each class the same in every resample. A column does that for "
        "each of its values."
    ),
    "rng": "A seed or a NumPy generator. The same seed gives the same result.",
    "progress": (
        "Whether to show a progress bar. By default, long runs show one on a terminal or in a "
        "notebook."
    ),
}


_ENTRY = re.compile(r"^- `(\w+)`:.*\n(?:  .*\n)*", re.MULTILINE)


@cache
def _entry(name: str, description: str | None) -> str:
    if description is None:
        return ""
    return textwrap.fill(f"- `{name}`: {description}", 96, subsequent_indent="  ") + "\n"


def parameters_of(call: Any) -> list[str]:
    """Of a function, or of a class's constructor."""
    function = inspect.unwrap(call.__init__ if inspect.isclass(call) else call)
    code = function.__code__
    return [
        x
        for x in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if x not in ("self", "cls")
    ]


def documented_with(descriptions: Mapping[str, str]) -> Callable[[Call], Call]:
    """As `documented`, for a family of calls that shares more descriptions, or other ones."""

    def document(call: Call) -> Call:
        if call.__doc__ is None:  # python -OO
            return call
        text, prompt, examples = inspect.cleandoc(call.__doc__).partition(">>> ")
        own = {found[1]: found[0] for found in _ENTRY.finditer(text + "\n")}
        entries = [
            own.pop(name, "") or _entry(name, descriptions.get(name) or SHARED.get(name))
            for name in parameters_of(call)
        ]
        # What is left in `own` describes something else, such as a field, and stays where it is.
        text = _ENTRY.sub(lambda found: found[0] if found[1] in own else "", text + "\n")
        text = re.sub(r"\n{3,}", "\n\n", text).rstrip()
        call.__doc__ = "\n\n".join(
            filter(None, [text, "".join(entries).rstrip(), prompt + examples])
        )
        return call

    return document


# Lists the parameters in order, as "- `name`: description", from the docstring or else from SHARED.
documented = documented_with({})
