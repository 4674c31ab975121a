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
    "y_pred": "What the model predicted for each row.",
    "y_score": "A score for each row, higher where the positive class is more likely.",
    "metrics": "Names, `Metric`s, `Costs` or functions of (y, p); in a dict, by display name.",
    "data": "A frame, a dict of columns, or paths of files. With it, a string names a column.",
    "sample_weight": "How much each row counts: zero or more.",
    "by": "One column of keys, or several. Each group gets its own result.",
    "cluster": "Marks rows that depend on each other, such as those of one customer.",
    "time": "The date, time or number of each row, in any order.",
    "every": 'The length of a period, such as "1d", in m, h, d, w, mo or y; or a number.',
    "window": "How far back each period's result reaches, counting the period itself.",
    "query": "The query or user whose ranked list each row belongs to.",
    "threshold": "A score at or above it is positive. A dict gives each model its own.",
    "pos_label": "The positive class. It may be left out for 0/1, -1/1 and booleans.",
    "labels": "Every class, in the order of the columns of scores, if the truths lack some.",
    "drop_missing": "Leave out rows with a missing value, which are otherwise an error.",
    "metric": "A name, a `Metric`, `Costs` or a function of (y, p).",
    "greater_is_better": "Which way is better, if the metric does not say or says otherwise.",
    "ci": "Give each value as an `Estimate` with a confidence interval.",
    "confidence_level": "How often an interval should hold the true value.",
    "n_resamples": "How many resamples to draw.",
    "stratify": "Hold each class's size fixed in resamples (True), or each value's of a column.",
    "rng": "A seed or a NumPy generator. One seed gives one result.",
    "progress": "Show a progress bar. By default, long runs do on a terminal or in a notebook.",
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
