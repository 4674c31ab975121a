"""Which method makes a metric's interval. It goes by what that declares, never by its name."""

from __future__ import annotations

from typing import get_args

from fastmetrics.definitions import natures
from fastmetrics.definitions.metric import Form, Metric, Recipe
from fastmetrics.engine.plan import Plan
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.methods import calibration, counts, means, ranks, stakes
from fastmetrics.inference.methods.base import NO_INTERVAL, TOO_FEW, UNDEFINED, Method, Unknowable
from fastmetrics.inference.resampled import BOOTSTRAP
from fastmetrics.statistics.class_entries import ByClass
from fastmetrics.statistics.products import has_features
from fastmetrics.statistics.sums import Sum
from fastmetrics.statistics.tally import SCORES, Tally

PAIRED_T, SIGN_TEST, PARTED = "paired t", "sign test", "parted intervals"

# What each text of `Estimate.method` means.
METHODS = {
    counts.WILSON: "Wilson's interval for a share, which stays honest at 0% and 100%.",
    counts.CLOPPER_PEARSON: "The exact interval for a share, on the effective number of rows.",
    counts.MOVER: "An interval for each part, such as each count, combined into one.",
    means.SKEWED_T: "Student's interval for a mean, stretched where a few rows are far out.",
    means.DELTA: "An interval from how much each row moves the value.",
    ranks.DELONG: "The wider of DeLong's and Newcombe's intervals for an AUC.",
    calibration.FOLDED_NORMAL: "An interval that allows for the error that noise alone would show.",
    BOOTSTRAP: "The spread of the value over resamples of the rows, widened where those are few.",
    PAIRED_T: "Student's test of how much the two models differ on each row.",
    SIGN_TEST: "The exact test on the rows where the two models differ.",
    PARTED: "A difference counts only where the two intervals do not overlap.",
    TOO_FEW: "There are too few rows, positives or clusters for an interval.",
    UNDEFINED: "The metric has no value on these rows.",
    NO_INTERVAL: "More rows could always raise a maximum, so it has no interval.",
}


def method_for(metric: Metric, recipe: Recipe, form: Form) -> type[Method] | None:
    """None where only resampling will do."""
    first, *others = recipe.statistics
    if isinstance(first, Sum) and first.term.reduce == "max":
        return Unknowable
    match recipe.nature:
        case natures.Mean():
            return means.OfMean
        case natures.Stakes():
            return stakes.OfStakes
        case natures.SumOfGaps():
            return calibration.OfGaps
        case natures.Concordance() if isinstance(first, Tally) and first.source is SCORES:
            return ranks.OfAuc
        case natures.Concordance() | natures.MeanPrecision():
            return ranks.OfInfluences
    is_one_sum = isinstance(first, Sum) and not others
    if form == "table":  # a row's outputs or labels vary together, which their totals do not show
        return means.OfMean if is_one_sum and metric.kind != "regression" else None
    if isinstance(first, ByClass):
        return counts.OfShare if isinstance(recipe.nature, natures.Share) else counts.OfCounts
    if all(map(has_features, recipe.statistics)):
        return means.OfMean if is_one_sum else means.OfSums
    return None


def methods_for(plan: Plan, form: Form) -> dict[str, type[Method] | None]:
    recipes = plan.layout(form).recipes
    return {name: method_for(x, recipes[name][0], form) for name, x in plan.metrics.items()}


def needing_rows(plan: Plan, form: Form = "vector") -> list[str]:
    """The metrics whose intervals need the rows at hand. `form` holds where they have it."""

    def needs_rows(metric: Metric) -> bool:
        own: Form = next(
            x for x in (form, *get_args(Form)) if x == "pair" == form or getattr(metric, x)
        )
        method = method_for(metric, metric.recipe(own), own)
        return method is None or method.needs_rows

    return [name for name, metric in plan.metrics.items() if needs_rows(metric)]


def refuse_needing_rows(plan: Plan, form: Form = "vector") -> None:
    if names := needing_rows(plan, form):
        raise InputError(
            f"an interval for {', '.join(map(str, names))} needs all the rows at once, "
            "which files, Dask and an Accumulator do not keep",
            f"use evaluate on the rows, or leave out {arg('ci=True')} or that metric",
        )
