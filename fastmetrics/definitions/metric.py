"""What a metric is: the statistics it needs, and how they become a value."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics.backends.datatypes import Numeric, Term
from fastmetrics.definitions.natures import Mean, Nature
from fastmetrics.errors import InputError, arg
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.ragged import InBlocks
from fastmetrics.statistics.sums import mean

# What the predictions are.
Kind: TypeAlias = Literal["regression", "labels", "scores", "probabilities", "function"]
# The shapes of the two inputs: two vectors; a vector of classes with two or more columns of
# scores; or two matrices.
Form: TypeAlias = Literal["vector", "pair", "matrix", "table"]

UNIT = (0.0, 1.0)
SIGNED_UNIT = (-1.0, 1.0)
FROM_ZERO = (0.0, math.inf)
UP_TO_ONE = (-math.inf, 1.0)
UNBOUNDED = (-math.inf, math.inf)


class Filled(NamedTuple):
    """A value in which a convention stands in, wholly or in part, where `undefined` is set."""

    value: Numeric
    undefined: Numeric


def filled(value: Numeric, convention: float = 0.0) -> Filled:
    undefined = np.isnan(value)
    return Filled(np.where(undefined, convention, value), undefined)


class Recipe(NamedTuple):
    """`finish` takes one summary per statistic, and works along any leading axes.

    It returns NaN, or a `Filled`, where the metric is undefined. `nature` chooses its interval.
    `is_arbitrary` says where a value that is customary, and so is not warned of, measures nothing.
    """

    statistics: tuple[Statistic, ...]
    finish: Callable[..., Numeric | Filled]
    nature: Nature | None = None
    is_arbitrary: Callable[..., Numeric] | None = None

    def apply(self, *summaries: Any) -> Filled:
        if isinstance(summaries[0], InBlocks):
            return Filled(*summaries[0].each(self.apply))
        with np.errstate(all="ignore"):
            value = self.finish(*summaries)
        if isinstance(value, Filled):
            return value
        return Filled(value, value != value if type(value) is np.float64 else np.isnan(value))

    def for_averaging(self) -> Recipe:
        """For a mean over splits or queries, which must leave out arbitrary values too."""
        if (is_arbitrary := self.is_arbitrary) is None:
            return self

        def finish(*summaries: Any) -> Filled:
            value, undefined = self.apply(*summaries)
            return Filled(value, undefined | is_arbitrary(*summaries))

        return Recipe(self.statistics, finish)

    def averaged_over_columns(self) -> Recipe:
        def finish(*summaries: Any) -> Filled:
            value, undefined = self.apply(*summaries)
            return Filled(value.mean(axis=-1), undefined.any(axis=-1))

        each = self.is_arbitrary
        in_any = each and (lambda *summaries: np.any(each(*summaries), axis=-1))
        return Recipe(self.statistics, finish, Mean() if self.finish is mean else None, in_any)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """How a user's metric was declared, and what its function gives on some fixed inputs."""

    declaration: str
    values: tuple[float, ...]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Fingerprint)
            and self.declaration == other.declaration
            and np.allclose(self.values, other.values, rtol=1e-9, atol=0, equal_nan=True)
        )


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric that works in `evaluate`, groups, streams, resampling and cross-validation.

    Get one from `metric`, `row_metric` or `count_metric`.

    - `name`: What results call it, with any parameters.
    - `kind`: What it takes as predictions: "regression", "labels", "scores" or "probabilities".
    - `greater_is_better`: Its direction.
    - `range`: The lowest and highest value that it can have.
    """

    name: str
    kind: Kind
    greater_is_better: bool
    range: tuple[float, float]
    vector: Recipe | None = field(default=None, repr=False)
    matrix: Recipe | None = field(default=None, repr=False)
    table: Recipe | None = field(default=None, repr=False)
    pair: Recipe | None = field(default=None, repr=False)
    # Whether a count metric singles out one class; metrics of a vector of scores always do.
    binary: bool = field(default=False, repr=False)
    undefined_when: str = field(default="its rows have no weight", repr=False)
    # Whether either of two classes may be taken as positive, given that class's scores.
    symmetric: bool = field(default=False, repr=False)
    # Rebuilds the metric in another process: a function and its arguments.
    origin: tuple[Callable[..., Metric], tuple[Any, ...]] | None = field(default=None, repr=False)
    # For a user's metric, tells its function from another's under the same name.
    fingerprint: Fingerprint | None = field(default=None, repr=False)
    # The extra columns that its statistics read, or their names, by their keys in `Rows.extras`.
    columns: Mapping[Any, Any] = field(default_factory=dict, repr=False)
    rates: Any = field(default=None, repr=False)  # the `Rates` of a cost
    # With `query=`, `lists.of(RankedLists)` is each query's value, in place of a recipe.
    lists: Term | None = field(default=None, repr=False)
    # Whether its best value is 0, with worse ones on both sides, so that it has no direction.
    is_signed: bool = field(default=False, repr=False)
    # If this is a mean over queries, the metric that each query has.
    of_rows: Metric | None = field(default=None, repr=False)
    # Whether whole numbers as truths are column numbers, even if some never occur.
    numbers_columns: bool = field(default=False, repr=False)
    # Whether it asks only if each predicted label is right, and not which class it is.
    ignores_classes: bool = field(default=False, repr=False)

    @property
    def needs_scores(self) -> bool:
        """Whether it takes scores or probabilities, and so cannot be computed from labels."""
        return self.kind in ("scores", "probabilities")

    def recipe(self, form: Form) -> Recipe:
        """Its statistics and finisher for inputs of this `form`."""
        chosen = (
            (self.pair or self.vector or self.matrix) if form == "pair" else getattr(self, form)
        )
        if chosen is None and self.lists is not None:
            raise InputError(
                f"{self.name} scores ranked lists",
                f"give one score per row, and say which list it is in with {arg('query=')}",
            )
        if chosen is None:
            takes = " or ".join(_FORMS[x] for x in _FORMS if x != "pair" and getattr(self, x))
            remedy = f"{arg('list_metrics()')} shows the others"
            if form == "matrix" and self.kind != "regression":
                remedy += ", such as those ending in _macro or _ovr, which average over the classes"
            raise InputError(f"{self.name} takes {takes}, not {_FORMS[form]}", remedy)
        return chosen

    def __reduce__(self) -> Any:
        return self.origin


_FORMS = {
    "vector": "one prediction per row",
    "pair": "two columns of scores",
    "matrix": "one column of scores per class",
    "table": "a matrix of truths with a matrix of predictions",
}


def regression_metric(
    name: str, recipe: Recipe, greater_is_better: bool = False, **more: Any
) -> Metric:
    """An error from zero up, or a score up to one. Several outputs are averaged."""
    more.setdefault("range", UP_TO_ONE if greater_is_better else FROM_ZERO)
    table = recipe.averaged_over_columns()
    return Metric(name, "regression", greater_is_better, vector=recipe, table=table, **more)
