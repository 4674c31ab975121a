"""Which model to use, on one stated measure, in plain words."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described
from fastmetrics.reporting.names import shown
from fastmetrics.reporting.tables import digits_of
from fastmetrics.reporting.wording import some_of


class Recommendation(NamedTuple):
    claim: str
    reason: str
    is_clear: bool


def _listed(found: Findings, models: list[Any]) -> str:
    return some_of([f"“{found.names.get(x) or shown(x)}”" for x in models], 4)


def _allowances(found: Findings) -> str:
    if found.is_board_of_splits:
        honest = found.validation.best_estimate(found.lead)
        return (
            " These are averages over the splits. Taking all held-out cases together, and allowing "
            "for the luck of having won, expect "
            f"{digits_of(found, found.lead).text(honest.value)} from the leader."
        )
    return " This allows for each threshold having been chosen on these cases." * found.is_corrected


def recommendation_of(found: Findings) -> Recommendation | None:
    """None for a lone model."""
    if (board := found.board) is None:
        return None
    metric, digits = found.metrics[found.lead], digits_of(found, found.lead)
    measure, entries = described(found.lead, metric).phrase, {x["model"]: x for x in board}
    best, rival, gap = (
        found.quoted(found.best),
        found.quoted(found.rival),
        board.differences[found.rival],
    )
    if math.isnan(gap.low):
        reason = (
            f"On {measure}, the gap between {best} and {rival} has no range, so it may be luck."
        )
        return Recommendation("No recommendation.", reason, False)
    sign = -1 if is_greater_better(metric) else 1  # a difference is from the best
    low, high = sorted((sign * gap.low, sign * gap.high))
    gain = digits.gap(sign * gap.value, low, high, plus="")
    values = " against ".join(digits.text(entries[x]["value"]) for x in (found.best, found.rival))
    size = f"{values}, a gain of {gain.value} (range {gain.span})"
    tied = [model for model, x in entries.items() if x["tied"]]
    if found.rival not in tied:
        reason = f"Judged on {measure}, it is clearly better than {rival}: {size}."
        if others := [x for x in tied if x != found.best]:
            reason += f" Its lead over {_listed(found, others)} could be luck."
        return Recommendation(f"Use {best}.", reason + _allowances(found), True)
    reason = f"Judged on {measure}, {best} leads {rival} by no more than luck could give: {size}."
    claim = f"Too close to call between {_listed(found, tied)}."
    if beaten := [x for x in entries if x not in tied]:
        reason += f" {_listed(found, beaten)} {'is' if len(beaten) == 1 else 'are'} clearly worse."
    return Recommendation(claim, reason + _allowances(found), False)
