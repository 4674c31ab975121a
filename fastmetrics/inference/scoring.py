"""Every model's metrics on resamples, in all groups at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import LANES, Array
from fastmetrics.backends.elementwise import unit_of
from fastmetrics.definitions.metric import Filled
from fastmetrics.engine.layout import laid_out
from fastmetrics.engine.plan import Plan
from fastmetrics.inference.resampling import Batches
from fastmetrics.inputs.memory import refuse_oversized
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows
from fastmetrics.progress import progress_bar
from fastmetrics.statistics.base import Statistic, View

Values: TypeAlias = dict[str, Filled]
# From a (unit, lane) matrix of multiplicities to each metric's values, by lane and then by group.
Scorer: TypeAlias = Callable[[Array], Values]

_VALUES_SCORED_TOGETHER = 1 << 24


def with_moderate_weights(plan: Plan, inputs: Inputs) -> Inputs:
    """Intervals take powers of weights, so extreme ones are scaled if that changes no value."""
    largest = 1.0 if inputs.w is None else float(inputs.w.max())
    if not (0 < largest < 1e-30 or 1e30 < largest < np.inf):
        return inputs
    scaled = inputs.changed(weight=np.asarray(inputs.w, float) * unit_of(largest))
    before, after = (
        [x.value for model in inputs.models for x in plan.finish(plan.partial(one, model)).values()]
        for one in (inputs, scaled)
    )
    return scaled if np.allclose(before, after, rtol=1e-9, atol=0, equal_nan=True) else inputs


class ModelRows:
    """One call's models, each read once."""

    def __init__(self, plan: Plan, inputs: Inputs) -> None:
        self.plan, self.inputs, self.groups = plan, inputs, inputs.groups
        self.readings = [plan.read(inputs, model) for model in inputs.models]
        self.n_rows = self.readings[0].n_rows
        self.n_groups = 1 if self.groups is None else self.groups.size

    def unread(self, model: int, view: View) -> Rows:
        """With their groups, to be read a block at a time."""
        rows = self.readings[model].view(view)
        rows.groups, rows.n_groups = self.groups and self.groups.codes, self.n_groups
        return rows

    def rows(self, model: int, view: View) -> Rows:
        return self.unread(model, view).block()

    def scorer(
        self,
        model: int,
        names: Collection[str],
        unit: Array | None = None,
        rows_for: Callable[[Statistic], Rows] | None = None,
    ) -> Scorer:
        """`unit` is each row's, and `rows_for` may stand in for the model's own rows."""
        recipes = self.plan.layout(self.readings[model].form).recipes
        layout = laid_out({name: recipes[name][0] for name in names})
        rows_for = rows_for or (lambda statistic: self.rows(model, statistic.view))
        reducers = [x.resampler(rows_for(x), unit) for x in layout.statistics]
        return lambda counts: layout.finish([reduce(counts) for reduce in reducers])

    def resampled(
        self,
        models: Sequence[int],
        names: Collection[str],
        unit: Array | None,
        batches: Batches,
        progress: bool | None = False,
    ) -> Values:
        """Each metric by (model, group, resample). As many models as memory allows share a draw."""
        step = max(_VALUES_SCORED_TOGETHER // (self.n_rows * self.readings[0].width), 1)
        starts, parts = range(0, len(models), step), []
        with progress_bar(progress, batches.size * len(starts), "resamples") as advance:
            for start in starts:
                scorers = [self.scorer(k, names, unit) for k in models[start : start + step]]
                parts.append(self.run(scorers, names, batches, advance))
        if len(parts) == 1:
            return parts[0]
        by_name = {name: zip(*(part[name] for part in parts), strict=True) for name in names}
        return {name: Filled(*map(np.concatenate, fields)) for name, fields in by_name.items()}

    def run(
        self,
        scorers: Sequence[Scorer],
        names: Collection[str],
        batches: Batches,
        advance: Callable[[int], None] = lambda done: None,
    ) -> Values:
        """Each metric by (scorer, group, resample). Users' functions stay on the calling thread."""
        shape = len(scorers), self.n_groups, batches.size
        refuse_oversized((len(names), *shape), "the resamples of all groups")
        found = {name: Filled(np.empty(shape), np.empty(shape, bool)) for name in names}

        def score(batch: int, counts: Array) -> None:
            lanes = slice(batch * LANES, min((batch + 1) * LANES, batches.size))
            for k, scorer in enumerate(scorers):
                for name, values in scorer(counts).items():
                    for out, part in zip(found[name], values, strict=True):
                        out[k, :, lanes] = part.reshape(LANES, -1)[: lanes.stop - lanes.start].T

        batches.each(score, advance, threads=not self.plan.needs_rows)
        return found


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> Values:
    with np.errstate(invalid="ignore"):
        return {
            name: Filled(a.value - second[name].value, a.undefined | second[name].undefined)
            for name, a in first.items()
        }
