"""What `cross_validate` returns."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.decisions.judging import sign_of
from fastmetrics.decisions.leaderboard import Leaderboard
from fastmetrics.definitions.functions import is_greater_better
from fastmetrics.definitions.metric import Filled, Metric
from fastmetrics.engine.plan import Plan, plan_for
from fastmetrics.engine.queries import per_query, warn_of_undefined_queries
from fastmetrics.errors import warn, warn_undefined
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import z_of
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.inputs.record import Inputs, names_of_models
from fastmetrics.results.estimates import Estimate, Estimates
from fastmetrics.results.results import Results
from fastmetrics.typing import Seed
from fastmetrics.validation.few_mistakes import has_few_mistakes, tested_by_row, widened
from fastmetrics.validation.held_out import HeldOut
from fastmetrics.validation.predictions import Need
from fastmetrics.validation.scoring import outcomes_of
from fastmetrics.validation.selection import corrected_best, is_total
from fastmetrics.validation.split_means import choose, estimates, without_stand_ins
from fastmetrics.validation.splits import Splits

# A pooled value is printed if it differs from the mean by this share of the larger.
_NOTABLE_GAP = 0.05


class CrossValidation(Results):
    """What `cross_validate` returns. `cv[metric][model]` is an `Estimate` of the mean score.

    Its `samples` are the scores of the splits. With a single estimator, leave out `[model]`.

    - `models`: The names, or None for a single estimator.
    - `metrics`: Each `Metric`, by name.
    - `n_splits`: The number of splits.
    - `n_rows`: The number of rows that were split.
    - `note`: A sentence that says the splits followed time, if they did.
    - `threshold`, `pos_label`, `labels`, `confidence_level`: How predictions were read and judged.

    These are None unless asked for, and are dicts by model where that applies:

    - `selected`: With `screen`, the column numbers that each split kept, a row per split.
    - `predictions`: One out-of-fold prediction per row. A row tested several times gets the mean,
      or the commonest label; a row never tested gets NaN, or None for a label.
    - `split_predictions`, `splits`: Each split's predictions, and its (train, test) rows.
    - `estimators`: Each split's fitted estimator.
    """

    threshold: Any = None
    pos_label: Any = None
    labels: Array | None = None
    selected: Array | None = None
    splits: list[tuple[Array, Array]] | None = None
    predictions: Any = None
    split_predictions: Any = None
    estimators: Any = None

    def __init__(
        self,
        scores: Mapping[str, Filled],
        plans: Mapping[Need, Plan],
        held_out: HeldOut,
        splits: Splits,
        confidence_level: float,
    ) -> None:
        """`scores` are by (model, split)."""
        self._plans, self._held_out, self._test_to_train = plans, held_out, splits.test_to_train
        self._needs = {name: need for need, plan in plans.items() for name in plan.metrics}
        self._scores = {name: without_stand_ins(x) for name, x in scores.items()}
        self.metrics = {name: plans[self._needs[name]].metrics[name] for name in scores}
        self.confidence_level, self.note = confidence_level, splits.note
        self.n_splits = next(iter(self._scores.values())).shape[1]
        self.n_rows = len(held_out.is_tested)
        cells = {name: self._estimates(name) for name in scores}
        super().__init__(cells, held_out.n_tested, names_of_models(dict.fromkeys(held_out.models)))
        self._warn_of_undefined()

    def _plan_of(self, name: str) -> Plan:
        metric, chosen = self.metrics[name], self._plans[self._needs[name]].options
        chosen = chosen._replace(labels=None) if metric.kind == "function" else chosen
        return plan_for({name: metric}, **chosen._asdict())

    def _evidence(self, name: str) -> Evidence:
        """Of each tested row's first prediction."""
        rows = self._held_out.each_row_once(self._needs[name])
        return Evidence(*per_query(self._plan_of(name), rows), self.confidence_level)

    def _can_be_perfect(self, name: str) -> bool:
        return self.metrics[name].kind not in ("regression", "function")

    def _estimates(self, name: str) -> Estimates:
        metric, held_out, level = self.metrics[name], self._held_out, self.confidence_level
        found = estimates(self._scores[name], self._test_to_train, level, metric.range)
        if (
            self._can_be_perfect(name)
            and (where := has_few_mistakes(found, metric, held_out.n_rarest)).any()
        ):
            found = widened(found, where, self._evidence(name), name, held_out.share_tested)
        return found[:, None]

    def _differences(self, name: str, first: Array, second: int, level: float) -> Estimates:
        """The models at the places `first`, less the one at `second`."""
        scores = self._scores[name]
        found = estimates(scores[first] - scores[second], self._test_to_train, level, test=True)
        is_constant = (found.field("standard_error") < 1e-12) & (first != second)
        if not self._can_be_perfect(name) or not is_constant.any():
            return found
        evidence = self._evidence(name)
        by_row = evidence.differences(name, (first, 0), (second, 0)).estimates(z_of(level))
        return tested_by_row(
            found, is_constant, by_row, evidence, name, self._held_out.share_tested
        )

    def _warn_of_undefined(self) -> None:
        if self._held_out.has_queries:
            for need, plan in self._plans.items():
                warn_of_undefined_queries(*per_query(plan, self._held_out.each_row_once(need)))
        causes = [
            f"{name} is undefined in {count:,} of {self.n_splits:,} splits, as "
            f"{metric.undefined_when}"
            for name, metric in self.metrics.items()
            if (count := np.isnan(self._scores[name]).sum(axis=1).max())
        ]
        if causes:
            warn_undefined(
                f"{'; '.join(causes)}. Those splits are left out of the mean, but not of `pooled`"
            )

    def by_model(self, values: Mapping[Any, object]) -> Any:
        """`values`, a dict by model, or its only entry for a single estimator."""
        return values[None] if self.models is None else values

    @cached_property
    def out_of_fold(self) -> Inputs:
        """The record of columns that a report reads, with a row for each out-of-fold prediction."""
        return self._held_out.inputs(next(iter(self._plans)))

    @property
    def out_of_fold_rows(self) -> Array:
        """The row of the data behind each of `out_of_fold`."""
        return self._held_out.rows

    @cached_property
    def _pooled(self) -> Results:
        cells: dict[str, Any] = dict.fromkeys(self)  # in the order of the metrics
        for need, plan in self._plans.items():
            for name, values in outcomes_of(plan, self._held_out.inputs(need)).items():
                cells[name] = Estimates(values.value)
        return Results(cells, self.n, self.models)

    @property
    def pooled(self) -> Results:
        """Each metric on all the out-of-fold predictions together, indexed as the result is."""
        if (n_kept := len(self._held_out.sizes)) < self.n_splits:
            warn(
                f"to bound memory, pooled values are of the first {n_kept:,} of {self.n_splits:,} "
                "splits; return_predictions=True keeps them all"
            )
        return self._pooled

    def _printed(self) -> dict[str, Any]:
        columns = super()._printed()
        mean, pooled = (np.asarray(x["value"]) for x in (columns, self._pooled.columns()))
        is_near = np.abs(mean - pooled) <= _NOTABLE_GAP * np.maximum(abs(mean), abs(pooled))
        metrics = np.asarray(columns["metric"])
        for name in set(metrics[~is_near]):  # a total of all splits is no rival to their mean
            is_near |= (metrics == name) & is_total(self._evidence(name), name)
        shown = np.where(is_near | np.isnan(pooled), np.array(None), pooled.astype(object))
        before = list(columns)[: list(columns).index("value") + 1]
        return {**{name: columns[name] for name in before}, "pooled": shown, **columns}

    def _displayed(self) -> dict[str, Any]:
        columns = self._printed()
        return (
            super()._displayed()
            if all(x is None for x in np.asarray(columns["pooled"]))
            else columns
        )

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.note}".rstrip()

    def _repr_html_(self) -> str:
        return super()._repr_html_() + (self.note and f"<p>{self.note}</p>")

    def _names(self) -> Sequence[Any]:
        if self.models is None:
            raise ValueError("there is only one model; pass cross_validate a dict of them")
        return self.models

    def _name(self, metric: str | Metric | None) -> str:
        return next(iter(self)) if metric is None else self.name_of(metric)

    def _chosen(self, name: str) -> tuple[int, int]:
        found = self.estimates(name)[:, 0]
        return choose(
            found.value, found.field("standard_error"), is_greater_better(self.metrics[name]), name
        )

    def best(self, metric: str | Metric | None = None, rule: str = "min") -> Any:
        """Returns the name of the model with the best mean.

        - `metric`: By default, the first.
        - `rule`: "min", or "1se" for the first model within one standard error of that one, so list
          the models from simplest to most complex.
        """
        options.one_of("rule", rule, ("min", "1se"))
        models, (best, simplest) = self._names(), self._chosen(self._name(metric))
        return models[best if rule == "min" else simplest]

    def compare(
        self, a: Hashable, b: Hashable, *, confidence_level: float | None = None
    ) -> Results:
        """Returns `Results` of model `a` minus model `b`, paired by split, with a corrected t-test.

        - `confidence_level`: By default, that of the cross-validation.
        """
        models = list(self._names())
        for name in (a, b):
            if name not in models:
                raise KeyError(f"no model named {name!r}; there are {listed(models)}")
        level = self.confidence_level if confidence_level is None else confidence_level
        first, second = np.array([models.index(a)]), models.index(b)
        return Results(
            {x: self._differences(x, first, second, level)[:, None] for x in self}, self.n
        )

    def leaderboard(self, metric: str | Metric | None = None) -> Leaderboard:
        """Returns a `Table` of the models, best first, with the columns of `fm.leaderboard`.

        Each is compared with the best as in `compare`. Any pair might have been the one compared,
        so tests and intervals allow for all pairs, by Šidák's correction.

        - `metric`: By default, the first.
        """
        models, name = self._names(), self._name(metric)
        found, n_pairs = self.estimates(name)[:, 0], max(math.comb(len(models), 2), 1)
        order = np.argsort(-sign_of(self.metrics[name], None) * found.value, kind="stable")
        gaps = self._differences(
            name, order, self._chosen(name)[0], self.confidence_level ** (1 / n_pairs)
        )
        with np.errstate(divide="ignore"):
            gaps = replace(gaps, pvalue=-np.expm1(n_pairs * np.log1p(-gaps.field("pvalue"))))
        ranked = [models[k] for k in order]
        values, differences = (
            dict(zip(ranked, x.tolist(), strict=True)) for x in (found[order], gaps)
        )
        return Leaderboard(name, values, differences, self.confidence_level)

    def best_estimate(self, metric: str | Metric | None = None, *, rng: Seed = 0) -> Estimate:
        """Returns an `Estimate` of how well the best model will do on new data.

        The winner's own mean flatters it, because it won partly by luck. This takes that luck out,
        by resampling the pooled predictions. Nothing is fitted again.

        - `metric`: By default, the first.
        - `rng`: A seed or a NumPy generator, for the resamples.
        """
        name = self._name(metric)
        inputs, n_kept = self._held_out.inputs(self._needs[name]), len(self._held_out.sizes)
        return corrected_best(self._plan_of(name), inputs, self.confidence_level, rng, n_kept)
