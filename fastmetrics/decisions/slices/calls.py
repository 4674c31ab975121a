"""`slices` and the table that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.decisions.judging import one_metric, per_case, sign_of
from fastmetrics.decisions.slices.candidates import Candidates
from fastmetrics.decisions.slices.contest import Contest
from fastmetrics.decisions.slices.features import Feature, clauses_of, features_of, mask_of, text_of
from fastmetrics.decisions.slices.search import Found, Search
from fastmetrics.definitions.registry import MetricLike
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import InputError, arg
from fastmetrics.inference.intervals import checked_resamples, tail_of
from fastmetrics.inputs import options
from fastmetrics.inputs.groups import Position, key_columns, own_name
from fastmetrics.inputs.record import Inputs
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Seed, Threshold

MOST_FEATURES = 1000


class Slices(Table):
    """A `Table` with a row for each slice, worst first. Its columns are:

    - `slice`: The conditions, as text such as "region = West and age >= 60".
    - `n`: The number of rows, or of queries, that meet them.
    - `value`, `low`, `high`: The metric on those rows, and its interval.
    - `rest`: The metric on all the other rows.
    - `pvalue`: The test that the slice is worse, corrected for every slice that was searched.

    It also has these attributes:

    - `metric`: The name of the metric.
    - `has_baseline`: Whether the values are differences from a baseline model's.
    - `conditions`: For each slice, a tuple of its conditions as (feature, operator, value).
    """

    def __init__(
        self, metric: str, inputs: Inputs, features: Sequence[Feature], found: Sequence[Found]
    ) -> None:
        self.metric, self.has_baseline = metric, len(inputs.models) > 1
        self._reductions = inputs.reductions
        self._features, self._slices = features, [x.conditions for x in found]
        self.conditions = [tuple(clauses_of(features, x)) for x in self._slices]
        columns = {
            "slice": np.array([text_of(features, x) for x in self._slices], object),
            "n": np.array([np.count_nonzero(mask_of(features, x)) for x in self._slices], np.int64),
        }
        for name in ("value", "low", "high"):
            columns[name] = np.array([getattr(x.estimate, name) for x in found], float)
        for name in ("rest", "pvalue"):
            columns[name] = np.array([getattr(x, name) for x in found], float)
        super().__init__(dict(columns))

    def mask(self, position: int) -> Array:
        """Returns a boolean for each row: whether it is in the slice at `position` in the table."""
        if not -len(self._slices) <= position < len(self._slices):
            raise IndexError(f"there is no slice {position}; {len(self._slices)} were found")
        mask = mask_of(self._features, self._slices[position])
        for reduction in reversed(self._reductions):
            is_kept = reduction.dtype == bool
            mask = reduction & mask[reduction.cumsum() - 1] if is_kept else mask[reduction]
        return mask


def _named_features(features: Any) -> dict[Any, Any]:
    names = [features] if isinstance(features, str) else features
    if (
        isinstance(names, list | tuple)
        and all(isinstance(x, str) for x in names)
        and len({*names}) == len(names)
    ):
        columns = {name: name for name in names}
    else:
        columns = {}
        for key, x in key_columns(features, "features").items():
            name = own_name(x) if isinstance(key, Position) else key
            columns[f"x{key}" if name is None or name in columns else name] = x
    if not 0 < len(columns) <= MOST_FEATURES:
        raise InputError(f"{arg('features')} must have from 1 to {MOST_FEATURES:,} columns")
    return columns


def _models(y_pred: Any, baseline: Any, threshold: Any) -> tuple[Any, Any]:
    """The predictions and thresholds as `loaded` takes them."""
    if isinstance(y_pred, Mapping) or isinstance(baseline, Mapping):
        raise InputError(f"{arg('y_pred')} must be one model", f"give another as {arg('baseline')}")
    given = {"y_pred": y_pred} | ({} if baseline is None else {"baseline": baseline})
    if isinstance(threshold, Mapping):
        roles = {x: role for role, x in given.items() if isinstance(x, str)}
        threshold = {roles.get(key, key): x for key, x in threshold.items()}
    return given, threshold


@public
def slices(
    y_true: Column | None,
    y_pred: Column,
    metric: MetricLike,
    *,
    features: KeyColumns,
    depth: int = 2,
    baseline: Column | None = None,
    min_size: int = 20,
    data: Data | None = None,
    sample_weight: Column | None = None,
    cluster: KeyColumns | None = None,
    time: Column | None = None,
    query: KeyColumns | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    greater_is_better: bool | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 256,
    rng: Seed = None,
    progress: bool | None = None,
) -> Slices:
    """Search the features for slices of the rows where a model does worse than elsewhere.

    Returns `Slices`, a `Table` with the worst first. It has each slice's text, its `n` rows, its
    `value` from `low` to `high`, the value on the `rest`, and a `pvalue` that allows for the whole
    search. A slice is listed only if it passes that test and an earlier one does not explain it.
    A total, such as `Costs`, is taken per unit of weight.

    - `y_pred`: One model's predictions.
    - `features`: A frame or dict of columns or, with `data`, their names. Numbers and times are
      cut near their quantiles. A missing value is a value.
    - `depth`: The most features in one slice: 1, 2 or 3.
    - `baseline`: Another model's predictions. The search is then for where `y_pred` is worse than
      it, and every value is that of `y_pred` minus that of `baseline`.
    - `min_size`: The fewest rows in a slice.
    - `threshold`: One for both models, or a dict of "y_pred" and "baseline", or of their columns.

    >>> row = np.arange(600)
    >>> shop, error = np.array(["a", "b", "c"])[row % 3], np.sin(row)
    >>> found = fm.slices(0 * row, error + 2 * (shop == "b"), "mae", features={"shop": shop})
    >>> found["slice"].tolist(), int(found.mask(0).sum())
    (['shop = b'], 200)
    """
    depth, min_size = options.whole("depth", depth, 1, 3), options.whole("min_size", min_size, 2)
    checked_resamples(n_resamples, confidence_level)
    ((name, given),) = one_metric(metric).items()
    sign, record = sign_of(given, greater_is_better), per_case(given)
    name = name if record is given else record.name
    models, threshold = _models(y_pred, baseline, threshold)
    columns = {"sample_weight": sample_weight, "cluster": cluster, "time": time, "query": query}
    columns["features"] = _named_features(features)
    reading = {"threshold": threshold, "pos_label": pos_label, "labels": labels, "argument": ""}
    with loaded(
        y_true, models, {name: record}, data=data, drop_missing=drop_missing, **columns, **reading
    ) as (plan, inputs):
        contest = Contest(plan, inputs, sign, confidence_level, rng, n_resamples, progress)
        n_rows = inputs.n_rows
        readings = parallel_map(
            lambda x: features_of(*x, n_rows, min_size), list(inputs.features.items())
        )
        varying = [feature for each in readings for feature in each]
        if not varying:
            raise InputError(f"each column of {arg('features')} has one value, or only rare ones")
        candidates = Candidates(varying, depth, contest.has_baseline)
        found = list(Search(contest, candidates, min_size, 2 * tail_of(confidence_level)))
    found.sort(key=lambda x: sign * x.estimate.value)
    return Slices(name, inputs, varying, found)
