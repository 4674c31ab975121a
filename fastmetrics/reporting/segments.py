"""What `segments` says of each segment, worst first, as sentences and rows of text."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.segments import segments
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import named
from fastmetrics.inputs.arrays import as_list
from fastmetrics.reporting.findings import Findings
from fastmetrics.reporting.glossary import described, is_higher_better
from fastmetrics.reporting.names import segment_names
from fastmetrics.reporting.tables import Cell, Digits, is_share
from fastmetrics.reporting.wording import capitalised, count_of, listing, some_of
from fastmetrics.results.tables import Table

_IN_VIEW = 12, 30  # segments shown at once, by how many are weak; the rest are a click away
_MOST_CELLS = 20_000  # more could not fit on the page
_MOST_NAMED, _MOST_MEASURES = 5, 3


class Segment(NamedTuple):
    """`thin` is why it could not be judged. `cells` runs over the models, then the measures."""

    name: str
    n: int
    thin: str
    cells: list[list[Cell]]


class Segments(NamedTuple):
    """`plotted` has the value and limits of those `in_view`, by (watched measure, model)."""

    metrics: dict[str, Metric]
    in_view: list[Segment]
    others: list[Segment]
    n_left_out: int
    plotted: Array
    warnings: list[str]
    remarks: list[str]

    @property
    def titles(self) -> list[str]:
        return [described(*x).title for x in self.metrics.items()]

    def shortened(self) -> Segments:
        """Without the last quarter of the others."""
        kept = 3 * len(self.others) // 4
        n_left_out = self.n_left_out + len(self.others) - kept
        return self._replace(others=self.others[:kept], n_left_out=n_left_out)


def _shaped(table: Table, models: list[Any], metrics: Any, keys: list[Any]) -> dict[str, Array]:
    """The columns of a table of `segments`, by (model, metric, segment)."""
    places = []
    for column, entries in (("group", keys), ("metric", metrics), ("model", models)):
        place = {entry: k for k, entry in enumerate(entries)}
        places.append([place[x] for x in as_list(table[column])])
    order, shape = np.lexsort(places), (len(models), len(metrics), len(keys))
    wanted = ("n", "value", "low", "high", "reference", "pvalue", "thin")
    return {name: table[name][order].reshape(shape) for name in wanted}


class _Judged:
    """Each model in each segment against itself overall, and the best against its rival."""

    def __init__(self, found: Findings, metrics: dict[str, Metric]) -> None:
        subject, models, watched = found.subject, list(found.names), found.watched()
        options = found.options | {"by": subject.given.keys}
        # With a rival, two families of tests share the chance of a false alarm.
        alpha = (1 - found.options["confidence_level"]) / (1 if found.board is None else 2)
        table = subject.ask(segments, metrics, models, **options)
        keys = list(dict.fromkeys(as_list(table["group"])))
        self.columns = _shaped(table, models, metrics, keys)
        self.values, self.is_worse = self.columns["value"], self.columns["pvalue"] < alpha
        self.best, self.rival = models.index(found.best), None
        self.is_behind = np.zeros(self.values.shape[1:], bool)
        if found.board is not None:
            self.rival, pair = models.index(found.rival), [found.best, found.rival]
            table = subject.ask(segments, watched, pair, baseline=found.rival, **options)
            (pvalues,) = _shaped(table, pair[:1], watched, keys)["pvalue"]
            self.is_behind[: len(watched)] = pvalues < alpha
        self.overall, self.thin = (
            self.columns["reference"][..., 0],
            self.columns["thin"][self.best, 0],
        )
        self.is_weak = self.is_worse.any(axis=(0, 1)) | self.is_behind.any(axis=0)
        self.digits = [
            Digits(x, self.overall[:, k].tolist()) for k, x in enumerate(metrics.values())
        ]
        self.signs = [1 if is_higher_better(x) else -1 for x in metrics.values()]
        self.phrases, self.n_watched = [described(*x).phrase for x in metrics.items()], len(watched)
        self.models = [found.quoted(x) for x in models]
        self.names = segment_names(keys, subject.key_names)

    def worst_first(self) -> Array:
        """The best model's weak segments, other models', the rest, and then the thin ones."""
        own = self.is_worse[self.best].any(axis=0) | self.is_behind.any(axis=0)
        merit = self.signs[0] * self.values[self.best, 0]
        return np.lexsort((merit, self.thin != "", ~self.is_weak, ~own))

    def _against_overall(self, model: int, measure: int, segment: int) -> str:
        values, text = self.values[:, measure, segment], self.digits[measure].text
        figures = f"{text(values[model])} against {text(self.overall[model, measure])} overall"
        if model == self.best and self.rival is not None and not self.is_behind[measure, segment]:
            is_ahead = bool(self.signs[measure] * (values[self.rival] - values[model]) > 0)
            figures += (
                f" ({self.models[self.rival]} has {text(values[self.rival])} there)" * is_ahead
            )
        return figures

    def _against_rival(self, model: int, measure: int, segment: int) -> str:
        values, text = self.values[:, measure, segment].tolist(), self.digits[measure].text
        return f"{text(values[self.rival])} against {text(values[model])}"

    def _where(self, flags: Array, model: int, figures: Any) -> str:
        """The flagged segments under each measure that flags them, with the worst one's value."""
        parts: dict[frozenset[int], tuple[str, list[str]]] = {}
        for measure, phrase in enumerate(self.phrases):
            # The shares beside the watched measures speak only of segments not yet named.
            is_named = flags[:measure].any(axis=0) & (measure >= self.n_watched)
            merit = self.signs[measure] * self.values[model, measure]
            if flagged := sorted(
                np.flatnonzero(flags[measure] & ~is_named).tolist(), key=merit.item
            ):
                names = [f"“{self.names[k]}”" for k in flagged]
                worst = f"in {names[0]}, " * (len(names) > 1)
                _, reasons = parts.setdefault(frozenset(flagged), (some_of(names, _MOST_NAMED), []))
                reasons.append(f"on {phrase}: {worst}{figures(model, measure, flagged[0])}")
        return ". Also ".join(f"in {where}, {'; and '.join(x)}" for where, x in parts.values())

    def warnings(self) -> list[str]:
        said = []
        for k in sorted(range(len(self.models)), key=lambda k: k != self.best):
            if where := self._where(self.is_worse[k], k, self._against_overall):
                said.append(capitalised(f"{self.models[k]} is weak {where}."))
            if k == self.best and self.rival is not None and self.is_behind.any():
                where = self._where(self.is_behind, k, self._against_rival)
                said.append(f"{self.models[self.rival]} does better than {self.models[k]} {where}.")
        return said

    def remarks(self) -> list[str]:
        thin, said = [k for k in self.worst_first().tolist() if self.thin[k]], []
        if len(thin) == len(self.names):
            return ["Every segment has too few cases to be judged on its own."]
        if not self.is_weak.any():
            judged = count_of(len(self.names) - len(thin), "segment")
            said.append(f"No weak spot shows in {judged}, judged on {listing(self.phrases)}.")
        if thin:
            reasons = some_of([f"“{self.names[k]}” ({self.thin[k]})" for k in thin], _MOST_NAMED)
            count = count_of(len(thin), "segment has", "segments have")
            said.append(f"{count} too few cases to judge: {reasons}.")
        return said


def segments_of(found: Findings) -> Segments:
    # A segment whose scores have shifted keeps its ranking, but not what a threshold catches.
    shares = {x.name: x for x in named(found.subject.task.metrics).values() if is_share(x)}
    watched = found.watched()
    metrics = dict([*(watched | shares | watched).items()][:_MOST_MEASURES])
    judged = _Judged(found, metrics)
    kept = judged.worst_first()[: _MOST_CELLS // (len(found.names) * (len(metrics) + 1))]
    limits = np.stack([judged.columns[x][..., kept] for x in ("value", "low", "high")])
    tags = np.where(judged.is_worse[..., kept], "worse", "").astype(object)
    tags[judged.best][judged.is_behind[:, kept] & (tags[judged.best] == "")] = "behind"
    sizes, rows = judged.columns["n"][0, 0], []
    numbers, verdicts = limits.transpose(3, 1, 2, 0).tolist(), tags.transpose(2, 0, 1).tolist()
    for k, of_segment, said in zip(kept.tolist(), numbers, verdicts, strict=True):
        cells = [
            [Cell(*d.cell(*x)[:2], tag) for d, x, tag in zip(judged.digits, *of_model, strict=True)]
            for of_model in zip(of_segment, said, strict=True)
        ]
        rows.append(Segment(judged.names[k], int(sizes[k]), judged.thin[k], cells))
    n_in_view = int(np.clip(judged.is_weak.sum(), *_IN_VIEW))
    plotted = limits.transpose(2, 1, 0, 3)[: len(watched), ..., :n_in_view]
    parts = rows[:n_in_view], rows[n_in_view:], len(sizes) - len(kept)
    return Segments(metrics, *parts, plotted, judged.warnings(), judged.remarks())
