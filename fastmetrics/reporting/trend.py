"""What `decline` says of each model over time, in plain words."""

from __future__ import annotations

import datetime
import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.decisions.change_point import FEWEST_PERIODS
from fastmetrics.decisions.decline import Decline, decline
from fastmetrics.definitions.metric import Metric
from fastmetrics.inputs.times import Zoned
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.subject import Subject
from fastmetrics.reporting.tables import Digits
from fastmetrics.reporting.wording import capitalised, count_of, listing

# When the length is left to us. Each is at most seven of the last, which leaves four periods.
_ENOUGH_PERIODS, _MOST_PERIODS, _FEWEST_ROWS, _FEWEST_OF_A_CLASS = 31, 92, 50, 30
_MINUTES = {
    "1m": 1,
    "5m": 5,
    "15m": 15,
    "1h": 60,
    "6h": 360,
    "1d": 1440,
    "1w": 10_080,
    "1mo": 43_830,
}
_MINUTES |= {"3mo": 131_490, "1y": 525_960, "5y": 2_629_800}


class Trend(NamedTuple):
    decline: Decline
    metrics: dict[str, Metric]
    warnings: list[str]
    remarks: list[str]


def _usual_period(subject: Subject) -> Any:
    """The shortest round length that gives periods few enough to plot and large enough to judge."""
    times, most = subject.given.times, len(subject.given.times) // _FEWEST_ROWS
    values = times.utc if isinstance(times, Zoned) else times
    if subject.task.name == "binary":
        positives = int(np.count_nonzero(subject.y))
        most = min(most, min(positives, len(times) - positives) // _FEWEST_OF_A_CLASS)
    most = min(max(most, _ENOUGH_PERIODS), _MOST_PERIODS)
    if values.dtype.kind == "M":
        span = (values.max() - values.min()).astype("m8[m]").astype(float)
        return next((name for name, x in _MINUTES.items() if span <= most * x), "100y")
    shortest = (float(values.max()) - float(values.min())) / most or 1.0
    power = math.floor(math.log10(shortest))
    length = next(x for k in (1, 2, 5, 10) if (x := float(f"{k}e{power}")) >= shortest)
    return max(round(length), 1) if length >= 1 or values.dtype.kind != "f" else length


def _when(start: Any) -> str:
    if not isinstance(start, datetime.date):
        return f"time {shown(start)}"
    day = f"{start.day} {start:%B %Y}"
    has_clock = isinstance(start, datetime.datetime) and start.time() != datetime.time()
    return f"{start:%H:%M} on {day}" if has_clock else day


def trend_of(found: Findings, every: Any) -> Trend:
    metrics = found.watched()
    every = _usual_period(found.subject) if every is None else every
    table = found.subject.ask(decline, metrics, list(found.names), every=every, **found.options)
    phrases = {name: described(name, metric).phrase for name, metric in metrics.items()}
    warnings, steady = [], []
    for model in sorted(found.names, key=lambda x: x != found.best):
        rows = [x for x in table if x["model"] == model]
        if worse := next((x for x in rows if x["worse"]), None):
            digits = Digits(metrics[worse["metric"]], (worse["before"], worse["after"]))
            before, after = (digits.text(worse[x]) for x in ("before", "after"))
            how = (
                "has been getting worse since about" if worse["gradual"] else "has been worse since"
            )
            text = (
                f"{found.quoted(model)} {how} {_when(worse['since'])}, on "
                f"{phrases[worse['metric']]}: {before} before, and {after} on average since."
            )
            warnings.append(capitalised(text))
        elif not np.isnan([x["pvalue"] for x in rows]).all():
            steady.append(found.quoted(model))
    periods = count_of(len(table.periods.n), "period")
    if steady:
        judged = listing(list(phrases.values()))
        remarks = [f"Over {periods}, no decline shows for {listing(steady)}, judged on {judged}."]
    else:
        few = f"It takes {FEWEST_PERIODS} periods with a value to tell a decline from chance"
        remarks = [] if warnings else [f"{few}, and these cases have too few."]
    return Trend(table, metrics, warnings, remarks)
