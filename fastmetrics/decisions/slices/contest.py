"""One metric on any part of the rows, and the test of whether that part is worse."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.judging import cautious_pvalue, effective_sizes, has_only_its_spread
from fastmetrics.engine.plan import Plan
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inputs.groups import Groups
from fastmetrics.inputs.keys import Keys
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows
from fastmetrics.results.estimates import Estimate
from fastmetrics.statistics.base import Statistic


class Side(NamedTuple):
    """Some rows. `harm` is their value, less any baseline's, signed so that more is worse."""

    rows: Array
    harm: float
    error: float
    size: float  # the effective number of rows


class Contest:
    """The first model of `inputs` is judged. A second is its baseline."""

    def __init__(self, plan: Plan, inputs: Inputs, sign: int, *options: Any) -> None:
        """`sign` is 1 if a greater value is better. `options` are those of `Evidence`."""
        self.plan, self.inputs, self._options, self.sign = plan, inputs, options, sign
        (self.name,), self.has_baseline = plan.metrics, len(inputs.models) > 1
        self.threads = 1 if plan.needs_rows else None  # users' functions stay on the calling thread
        self._readings = [plan.read(inputs, model) for model in inputs.models]
        self._recipes = [plan.metrics[self.name].recipe(x.form) for x in self._readings]
        self.recipe = self._recipes[0]
        self.w = self._readings[0].view(self.recipe.statistics[0].view).w

    def harm_of(self, values: Any) -> Any:
        """From each model's values."""
        return -self.sign * (values[0] - values[1] if self.has_baseline else values[0])

    def evidence(self, inside: Array, outside: Array) -> Evidence:
        """Group 0 is the rows inside, and group 1 any outside."""
        inputs, either = self.inputs, inside | outside
        if inside.all():
            return Evidence(self.plan, inputs, *self._options)
        codes = (~inside).view(np.uint8)
        # Classes are read from all the rows, but plain numbers can be left behind.
        if (
            self.plan.choices.only_numbers
            and outside.any()
            and 2 * np.count_nonzero(either) < len(either)
        ):
            rows = np.flatnonzero(either)
            inputs, codes = inputs.changed(features={}).take(rows), codes[rows]
        elif outside.any():
            codes = codes + (~either).view(np.uint8)
        groups = Groups(Keys([np.arange(int(codes.max()) + 1)]), codes.astype(np.int32))
        divided = inputs.changed(keys={"part": groups.codes})
        divided.once("keys", lambda: groups)
        if inputs.cluster is not None:
            divided.once("cluster", lambda: inputs.grouped_by("cluster"))
        return Evidence(self.plan, divided, *self._options)

    def two_classes(self) -> Array | None:
        """Which rows are of the first row's class, if there are exactly two classes."""
        if self.plan.choices.only_numbers or (truth := self._readings[0].truth.values).ndim > 1:
            return None
        is_first = truth == truth[0]
        others = truth[~is_first]
        return is_first if len(others) and (others == others[0]).all() else None

    def _on_rows(self, index: Array, make: Callable[[Statistic, Rows], Any]) -> list[list[Any]]:
        return [
            [make(x, reading.view(x.view).block().take(index)) for x in recipe.statistics]
            for reading, recipe in zip(self._readings, self._recipes, strict=True)
        ]

    def _finished(self, summaries: Any) -> Array:
        each = (recipe.apply(*x) for recipe, x in zip(self._recipes, summaries, strict=True))
        is_binary = self.plan.metrics[self.name].binary
        with np.errstate(invalid="ignore"):
            return self.harm_of([np.where(x.undefined & is_binary, np.nan, x.value) for x in each])

    def scorer(self, index: Array) -> Callable[[Array], Array]:
        """From (row, lane) marks among the rows at `index` to the harm of each lane's rows."""
        reducers = self._on_rows(index, lambda statistic, rows: statistic.resampler(rows, None))
        return lambda marks: self._finished([[x(marks) for x in model] for model in reducers])

    def harms(self, index: Array, codes: Array) -> Array:
        """Among the rows at `index`, the harm of those with each code."""

        def by_code(statistic: Statistic, rows: Rows) -> Any:
            rows.groups, rows.n_groups = codes.astype(np.int32), int(codes.max()) + 1
            return statistic.summarise(statistic.build(rows))

        return self._finished(self._on_rows(index, by_code))


class TwoSides:
    """Two sets of rows with none in common: `inside`, which has some, and `outside`."""

    def __init__(self, contest: Contest, inside: Array, outside: Array) -> None:
        self._contest, self._masks = contest, (inside, outside)
        self._counts = np.count_nonzero(inside), np.count_nonzero(outside)
        self._evidence = evidence = contest.evidence(inside, outside)
        self._values = evidence.values(contest.name)
        self._paired = None
        if contest.has_baseline:
            sides = np.arange(1 + bool(self._counts[1]))
            self._paired = evidence.differences(contest.name, (0, sides), (1, sides))

    @cached_property
    def both(self) -> tuple[Side, Side]:
        contest = self._contest
        errors = (self._paired or self._evidence.uncertainty(contest.name, 0)).standard_error
        with np.errstate(invalid="ignore"):
            harms = contest.harm_of(self._values)

        sizes = effective_sizes(self._evidence, contest.name, 0)

        def side(k: int) -> Side:
            if not self._counts[k]:
                return Side(self._masks[k], np.nan, np.nan, 0.0)
            return Side(self._masks[k], harms[k], errors[k], sizes[k])

        return side(0), side(1)

    def influence(self) -> Array | None:
        """Each row's effect on the harm of the rows inside; 0 for the others."""
        each = [self._evidence.influence(self._contest.name, k) for k in range(len(self._values))]
        if any(x is None for x in each):
            return None
        with np.errstate(invalid="ignore"):
            harm = self._contest.harm_of(each)
        return harm if self._counts[0] == len(harm) else np.where(self._masks[0], harm, 0.0)

    def pvalue_of_gap(self) -> float:
        """That the harm is greater inside than outside."""
        inside, outside = self.both
        with np.errstate(all="ignore"):
            spread = np.fmax(*(x.error * np.sqrt(x.size) for x in self.both))
            pooled = spread * np.sqrt(np.sum(1 / np.array([inside.size, outside.size])))
        own = np.hypot(inside.error, outside.error)
        return float(
            cautious_pvalue(inside.harm - outside.harm, own, pooled, min(inside.size, outside.size))
        )

    def pvalue(self, bar: float = 1.0) -> float:
        """One-sided, that the rows inside are worse. One above `bar` may be understated."""
        inside, outside = self.both
        if self._paired is None:
            cautious = self.pvalue_of_gap()
        else:
            pooled = outside.error * np.sqrt(outside.size / inside.size)
            cautious = float(cautious_pvalue(inside.harm, inside.error, pooled, inside.size))
        if not cautious <= min(bar, 0.5) or has_only_its_spread(self._evidence, self._contest.name):
            return 1.0 if np.isnan(cautious) else cautious
        contrast = self._paired or self._evidence.differences(
            self._contest.name, (0, [0]), (0, [1])
        )
        return float(np.nan_to_num(np.maximum(cautious, contrast.pvalue[0] / 2), nan=1.0))

    def estimate(self) -> tuple[Estimate, float]:
        """The value inside, or the model's less the baseline's; and the same outside."""
        found = (
            self._paired.estimates()
            if self._paired
            else self._evidence.estimates(self._contest.name)[0]
        )
        return found.tolist()[0], float(-self._contest.sign * self.both[1].harm)
