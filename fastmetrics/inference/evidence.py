"""What some rows say of every metric, model and group, and how sure that is."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import chunks, parallel_map
from fastmetrics.definitions.metric import Form, Recipe
from fastmetrics.definitions.natures import LargestGap
from fastmetrics.engine.finishing import Finished, Whole, finished
from fastmetrics.engine.plan import Plan
from fastmetrics.errors import warn, warn_undefined
from fastmetrics.inference.cautions import caution_about
from fastmetrics.inference.chooser import methods_for
from fastmetrics.inference.contrasts import Cell, Contrasts
from fastmetrics.inference.designs import design_by_entries, designs_of
from fastmetrics.inference.formulas import Limits, z_of
from fastmetrics.inference.intervals import checked_resamples, tail_of
from fastmetrics.inference.methods.base import Method, Summaries
from fastmetrics.inference.methods.class_sums import (
    FEWEST_CLASSES,
    TooManyClassesError,
    nature_over,
)
from fastmetrics.inference.methods.counts import OfCounts
from fastmetrics.inference.methods.means import OfMean
from fastmetrics.inference.methods.ranks import OfInfluences
from fastmetrics.inference.plans import statistics_by_model, with_intervals
from fastmetrics.inference.resampled import ByResampling, Draws, OfLargestGap
from fastmetrics.inference.resampling import (
    Design,
    entropy_of,
    stratum_codes,
    with_replacement,
)
from fastmetrics.inference.scoring import ModelRows, Values, with_moderate_weights
from fastmetrics.inference.thin_groups import without_intervals
from fastmetrics.inference.uncertainty import (
    ByFormula,
    ModelStatistics,
    Uncertainty,
)
from fastmetrics.inference.unseen_rows import class_sizes, classes_of, unseen_moves
from fastmetrics.inputs.record import Inputs
from fastmetrics.inputs.rows import Rows
from fastmetrics.results.estimates import Estimates
from fastmetrics.results.results import Results
from fastmetrics.statistics.tally import Tally

_INFLUENCES_KEPT = 1 << 21  # over all models
_USUAL_RESAMPLES, _FEWEST_RESAMPLES = 2000, 200
_MOST_DRAWS = 2_000_000_000  # past this many values drawn in all, there are fewer resamples


@cache
def _fixed_entropy() -> list[int]:
    return entropy_of(0)


class Evidence:
    """Values by (model, group) with their intervals, and the differences between any of them.

    Formulas serve wherever the chooser has one, and other metrics share one set of resamples.
    Nothing is worked out until it is asked for, and only `results` and `warn` give warnings.
    `inputs.extras["stratify"]`, or else `stratify`, holds strata fixed in resamples.
    """

    def __init__(
        self,
        plan: Plan,
        inputs: Inputs,
        confidence_level: float = 0.95,
        rng: Any = None,
        n_resamples: int | None = None,
        progress: bool | None = None,
        stratify: bool = False,
    ) -> None:
        self.plan, self.inputs = plan, (inputs := with_moderate_weights(plan, inputs))
        self._extended = with_intervals(self.plan, confidence_level, has_rows=True)
        self.z, self.entropy = (
            z_of(confidence_level),
            _fixed_entropy() if rng is None else entropy_of(rng),
        )
        self.data, self.progress, self._stratify = ModelRows(self.plan, inputs), progress, stratify
        self.keys, self.n_models = inputs.groups and inputs.groups.keys, len(inputs.models)
        if n_resamples is None:
            size = self.data.n_rows * self.data.readings[0].width + 100 * self.data.n_groups
            affordable = min(max(_MOST_DRAWS // size, _FEWEST_RESAMPLES), _USUAL_RESAMPLES)
            n_resamples = max(affordable, math.ceil(1 / tail_of(confidence_level)))
        self.n_resamples = checked_resamples(n_resamples, confidence_level)
        self._kept: dict[Any, Any] = {}

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @cached_property
    def statistics(self) -> list[ModelStatistics]:
        # `finish` is kept, and must not refer to `self`: a cycle would keep the rows in memory.
        inputs, extended, tracks = self.inputs, self._extended, self._extended.tracks(self.inputs)
        readings, names = dict(zip(inputs.models, self.data.readings, strict=True)), list(tracks)

        def finish(place: int) -> Finished:
            plan = extended.of_track(track := names[place])
            partial = plan.build(readings[tracks[track]], plan.groups_of(inputs))
            return finished(plan, Whole(track, partial))

        return statistics_by_model(names, finish)

    @property
    def n(self) -> Array:
        """The number of rows in each group."""
        if self.keys is None:
            return np.array([self.data.n_rows])
        return self.statistics[0].finished.partial.n_rows

    def values(self, name: str) -> Array:
        def make() -> Array:
            each = [x.finished.values[name].value for x in self.statistics]
            return np.array(each).reshape(self.n_models, -1)

        return self.once(("values", name), make)

    def errors(self, name: str) -> Array:
        """The standard error of each value, or NaN where it has no interval."""
        return self.once(
            ("errors", name), lambda: np.array([x.standard_error for x in self.uncertainties(name)])
        )

    def estimates(self, name: str) -> Estimates:
        def make() -> Estimates:
            cells = self.uncertainties(name)
            if (means := self._means(name)) is None or self.statistics[0].entries:
                return Estimates.stack([x.estimates(self.z) for x in cells])
            together = ByFormula(means[0], self.errors(name).ravel(), [], [])
            together.is_undefined = np.concatenate([x.is_undefined for x in cells])
            return together.estimates(self.z).map(lambda x: x.reshape(self.n_models, -1))

        return self.once(("estimates", name), make)

    def limits(self, name: str, z: float) -> Limits:
        """At any other level, of which `z` is the normal quantile."""
        low, high = zip(*(x.limits(z) for x in self.uncertainties(name)), strict=True)
        return np.array(low), np.array(high)

    def differences(self, name: str, a: Cell, b: Cell, ratio: bool = False) -> Contrasts:
        """Cells `a` less, or over, cells `b`. Each is (model, group) positions that broadcast."""
        return Contrasts(self, name, a, b, ratio)

    def results(self) -> Results:
        self.warn()
        cells = {name: self.estimates(name) for name in self.plan.metrics}
        return Results(cells, self.n, self.inputs.model_names, self.keys)

    def warn(self, cells: dict[str, Estimates] | None = None, *more: str) -> None:
        """Of what is undefined, of `cells` without an interval, and of rows that look dependent."""
        cells = cells or {name: self.estimates(name) for name in self.plan.metrics}
        # Differences may have been found without the values. If so, NaN shows an undefined one.
        is_sound = "statistics" not in vars(self) and not any(
            np.isnan(x.value).any() for x in cells.values()
        )
        values = [] if is_sound else [x.finished.values for x in self.statistics]
        undefined = self.plan.undefined_message(values) if values else ""
        if message := "; ".join(
            filter(None, [undefined, without_intervals(cells, self.keys), *more])
        ):
            warn_undefined(message)
        if caution := caution_about(self):
            warn(caution)

    # Each cell's uncertainty

    def uncertainties(self, name: str) -> list[Uncertainty]:
        models = range(self.n_models)
        return self.once(("cells", name), lambda: [self.uncertainty(name, k) for k in models])

    def uncertainty(self, name: str, model: int) -> Uncertainty:
        return self.by_formula(name, model) or self.once(
            ("resampled", name, model), lambda: self._by_resampling(name, model)
        )

    def methods(self, form: Form) -> dict[str, type[Method] | None]:
        return self.once(form, lambda: methods_for(self.plan, form))

    def _recipe(self, name: str, model: int) -> Recipe:
        return self.plan.layout(self.data.readings[model].form).recipes[name][0]

    def has_tails(self, name: str) -> bool:
        """Whether one far-out row can move the metric much. It cannot move ranks."""
        return not all(isinstance(x, Tally) for x in self._recipe(name, 0).statistics)

    def rows(self, name: str, model: int) -> Rows:
        return self.data.rows(model, self._recipe(name, model).statistics[0].view)

    def _means(self, name: str) -> tuple[OfMean, list[Summaries]] | None:
        """For a mean of several models, all of them in one method, and each one's summaries."""

        def make() -> tuple[OfMean, list[Summaries]] | None:
            (form, _), *others = {(x.form, x.width) for x in self.data.readings}
            if others or self.n_models < 3 or self.methods(form)[name] is not OfMean:
                return None
            each = [x.summaries(name, OfMean) for x in self.statistics]
            with np.errstate(all="ignore"):
                return OfMean.of_models(each), each

        return self.once(("means", name), make)

    def method(self, name: str, model: int) -> Method | None:
        """The formula for independent rows, or None where only resampling will do."""

        def make() -> Method | None:
            form, statistics = self.data.readings[model].form, self.statistics[model]
            if (means := self._means(name)) is not None:
                return means[0].of_model(model, means[1][model])
            if (kind := self.methods(form)[name]) is not OfInfluences:
                with suppress(TooManyClassesError):
                    return None if kind is None else statistics.method(name, kind)
                return None
            if not OfInfluences.suits(given := statistics.summaries(name, kind)):
                return None
            return OfInfluences(given, self.rows(name, model))

        with np.errstate(all="ignore"):
            return self.once(("method", name, model), make)

    def has_quick_method(self, name: str) -> bool:
        """Whether the first model's `method` is made already, or takes little time to make."""
        kind = self.methods(self.data.readings[0].form)[name]
        if kind is not OfCounts or ("method", name, 0) in self._kept:
            return True
        given = self.statistics[0].summaries(name, kind)
        n_classes = len(getattr(given.own[0], "classes", ()))
        return n_classes < FEWEST_CLASSES or nature_over(given.recipe, n_classes) is not None

    def by_formula(self, name: str, model: int) -> ByFormula | None:
        def make() -> ByFormula | None:
            if (method := self.method(name, model)) is not None:
                with suppress(TooManyClassesError):
                    return self.statistics[model].uncertainty(name, method, self.inputs)
            return None

        return self.once(("formula", name, model), make)

    def _by_resampling(self, name: str, model: int) -> Uncertainty:
        recipe, rows, value = self._recipe(name, model), self.rows(name, model), self.values(name)
        classes = classes_of(rows, recipe.statistics[0].view)
        unseen = None if classes is None else unseen_moves(recipe, rows, classes, value[model])
        designs = [Draws(x.samples[model], x.n_units) for x in self.draws(name)]
        found = ByResampling(
            value[model], self.plan.metrics[name].range, designs, self.has_tails(name), unseen
        )
        found.is_undefined = self.statistics[model].is_undefined(name)
        found.standard_error[
            found.is_undefined | ~self.statistics[model].weights(name).are_enough
        ] = np.nan
        if isinstance(recipe.nature, LargestGap) and classes is not None:
            with np.errstate(divide="ignore"):
                return OfLargestGap(found, class_sizes(rows, classes))
        return found

    # Influences

    def influence(self, name: str, model: int) -> Array | None:
        """Each row's first-order effect on its group's value, or None if the metric has none."""
        method = self.method(name, model)
        if method is None or not method.has_influence:
            return None

        def make() -> Array:
            return self.of_rows(method.influence, name, model, method.is_of_ranks)

        is_small = self.data.n_rows * self.n_models <= _INFLUENCES_KEPT
        return self.once(("influence", name, model), make) if is_small else make()

    def of_rows(
        self, function: Callable[[Rows], Any], name: str, model: int, needs_all: bool = False
    ) -> Array:
        """A value for each row, worked out in blocks on all threads."""
        rows = self.data.unread(model, self._recipe(name, model).statistics[0].view)
        with np.errstate(all="ignore"):
            if needs_all or len(cuts := chunks(len(rows), 16 * rows.width)) == 1:
                return function(rows.block())
            out = np.empty(len(rows))

            def fill(cut: slice) -> None:
                with np.errstate(all="ignore"):
                    out[cut] = function(rows.block(cut))

            parallel_map(fill, cuts)
        return out

    # Resamples

    @cached_property
    def strata(self) -> Array | None:
        has_classes = not (self.plan.choices.only_numbers or self.inputs.has_row_per_query)
        truth = None if not has_classes else self.data.readings[0].truth
        return stratum_codes(
            self.inputs.extras.get("stratify", self._stratify), truth, self.data.n_rows
        )

    @cached_property
    def designs(self) -> list[Design]:
        return designs_of(self.data, lambda: self.statistics[0].entries, self.strata)

    def resample(self, names: Collection[str], design: Design) -> Values:
        """By (model, group, resample). Those not yet drawn are drawn together."""
        kept = self.once(("samples", id(design)), dict)
        if missing := [name for name in names if name not in kept]:
            batches = with_replacement(design.units, self.n_resamples, [*self.entropy, 0, 0])
            models, unit = range(self.n_models), design.units.of_row
            kept |= self.data.resampled(models, missing, unit, batches, self.progress)
        return {name: kept[name] for name in names}

    def samples(self, name: str) -> Array:
        """The value on each resample, by (model, group, resample)."""
        return self.resample([name], self.designs[0])[name].value

    def samples_across_groups(self, name: str) -> Array:
        """As `samples`, with a cluster that spans groups drawn for all of them at once."""
        if self.inputs.cluster is None or self.keys is None:
            return self.samples(name)
        given = self.data, self.statistics[0].entries[0], self.strata
        design = self.once("across", lambda: design_by_entries(*given, across_groups=True))
        return self.resample([name], design)[name].value

    def draws(self, name: str) -> list[Draws]:
        """For each design. The other metrics that will need resamples get them in the same pass."""
        return self.once(("draws", name), lambda: self._draws(name))

    def _draws(self, name: str) -> list[Draws]:
        names = [x for x in self.plan.metrics if x == name or self.method(x, 0) is None]
        rows = self.rows(name, 0)
        classes = classes_of(rows, self._recipe(name, 0).statistics[0].view)
        fewest = self.statistics[0].weights(name).effective_rows
        if classes is not None and classes.max() < 2:
            fewest = np.maximum(class_sizes(rows, classes).min(axis=1), 5.0)
        fewest = np.maximum(fewest, 2.0)
        found = []
        for design in self.designs:
            samples, undefined = self.resample(names, design)[name]
            if self.data.readings[0].form == "vector":  # where a stand-in is the whole value
                samples = np.where(undefined, np.nan, samples)
            found.append(Draws(samples, np.fmin(design.n_units, fewest)))
        return found
