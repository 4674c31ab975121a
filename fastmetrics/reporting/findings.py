"""What the library says about the cases as a whole, before any of it is worded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fastmetrics.api.evaluate import evaluate
from fastmetrics.decisions.compare import compare
from fastmetrics.decisions.judging import per_case
from fastmetrics.decisions.leaderboard import Leaderboard, leaderboard
from fastmetrics.definitions.costs import cost_metric
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import named
from fastmetrics.engine.reading import DEFAULT_THRESHOLD
from fastmetrics.reporting.cuts import Cut, cuts_of
from fastmetrics.reporting.names import model_names
from fastmetrics.reporting.plot.canvas import COLOURS
from fastmetrics.reporting.subject import Subject
from fastmetrics.results.results import Results

MOST_MODELS = len(COLOURS)
# Past this, only the lead's differences are shown. The others' would double the time, and their
# own ranges are by then narrow enough to compare by eye.
_MOST_ROWS_COMPARED = 1_000_000


@dataclass
class Findings:
    """The first of `metrics` is the lead: the recommendation rests on it.

    `options` are those of intervals. `names` has the models on the page, and `board` all of them.
    `validation` is the cross-validation whose predictions these are, if any.
    """

    subject: Subject
    metrics: dict[str, Metric]
    options: dict[str, Any]
    validation: Any = None
    names: dict[Any, str] = field(default_factory=dict)
    cuts: dict[Any, Cut] = field(default_factory=dict)
    board: Leaderboard | None = None
    is_board_of_splits: bool = False
    is_corrected: bool = False  # the board allows for thresholds that were chosen on these cases
    values: Results = field(init=False)
    differences: Results | None = None

    @property
    def lead(self) -> str:
        return next(iter(self.metrics))

    @property
    def cost(self) -> Metric | None:
        """The total of the first metric that is a cost."""
        first = next((x for x in self.metrics.values() if x.rates is not None), None)
        return first and replace(cost_metric(first.rates, False), columns=first.columns)

    @property
    def best(self) -> Any:
        return next(iter(self.names)) if self.board is None else self.board.best

    @property
    def rival(self) -> Any:
        """The model that the best must beat: the first given or, if that is the best, the next."""
        assert self.board is not None
        first = next(iter(self.names))
        return first if first != self.best else self.board["model"][1]

    def measured(self, model: Any, metrics: list[str]) -> list[float]:
        """Some more metrics of one model, at its threshold and without intervals."""
        results = self.subject.ask(evaluate, named(metrics), [model], cluster=None, time=None)
        return [results.estimates(name).value.item() for name in metrics]

    def quoted(self, model: Any) -> str:
        return "the model" if len(self.names) == 1 else f"“{self.names[model]}”"

    def watched(self) -> dict[str, Metric]:
        """What a segment or a period is judged by: the lead, and the task's measure of ranking."""
        usual = named(self.subject.task.metrics).values()
        ranking = [x for x in usual if x.kind == "scores" and self.subject.classes]
        lead = per_case(given := self.metrics[self.lead])  # a total would follow the size
        found = {self.lead if lead is given else lead.name: lead}
        return found | {x.name: x for x in ranking[:1] if x.name != lead.name}


def _was_cross_validated(found: Findings) -> bool:
    """Whether the splits were scored on the lead, at the thresholds that the page shows."""
    lead, validation = found.metrics[found.lead], found.validation
    scored = None if validation is None else validation.metrics.get(found.lead)
    if (
        validation is None
        or scored is None
        or (scored.name, scored.rates) != (lead.name, lead.rates)
    ):
        return False
    if lead.kind != "labels" or not found.subject.thresholds:
        return True
    used = DEFAULT_THRESHOLD if validation.threshold is None else validation.threshold
    by_model = used if isinstance(used, Mapping) else dict.fromkeys(found.cuts, used)
    return by_model == found.subject.thresholds


def _rank(found: Findings) -> None:
    subject, lead = found.subject, found.metrics[found.lead]
    if found.validation and _was_cross_validated(found):  # splits show how the fits vary too
        found.board, found.is_board_of_splits = found.validation.leaderboard(found.lead), True
        return
    chosen = {model: x for model, x in found.cuts.items() if x.rule == "cheapest"}
    options = dict(found.options)
    if chosen and found.cost and (lead.name, lead.rates) == (found.cost.name, found.cost.rates):
        found.is_corrected = True
        options["threshold"] = subject.thresholds | {k: x.cheapest for k, x in chosen.items()}
    found.board = subject.ask(leaderboard, lead, **options)


def _compare_with_first(found: Findings) -> None:
    others = {name: x for name, x in found.metrics.items() if name != found.lead}
    if len(found.names) > 1 and others and len(found.subject.y) <= _MOST_ROWS_COMPARED:
        arguments = found.subject.arguments(others.values(), found.names) | found.options
        y, (first, *later) = arguments.pop("y_true"), arguments.pop("y_pred").items()
        found.differences = compare(
            y, dict(later), dict([first]), others, keep_samples=False, **arguments
        )


def complete(found: Findings, thresholds: Mapping[Any, float | None]) -> None:
    """Choose the thresholds that were not given, rank the models, and measure those shown."""
    subject, models = found.subject, list(found.subject.models)
    if subject.task.name == "binary":
        n_on_page = min(len(models), MOST_MODELS)
        found.cuts = cuts_of(subject, thresholds, found.cost, n_on_page, found.options)
        thresholds = {model: cut.threshold for model, cut in found.cuts.items()}
    if any(x is not None for x in thresholds.values()):
        subject.thresholds = dict(thresholds)
    if len(models) > 1:
        _rank(found)
    if found.board is not None and len(models) > MOST_MODELS:
        best = [x for x in found.board["model"] if x != models[0]][: MOST_MODELS - 1]
        models = [x for x in models if x == models[0] or x in best]
    found.names = model_names(models)
    found.values = subject.ask(evaluate, found.metrics, models, ci=True, **found.options)
    _compare_with_first(found)
