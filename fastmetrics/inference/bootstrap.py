"""Bootstrap confidence intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Filled
from fastmetrics.inference import intervals
from fastmetrics.inference.resampling import entropy_of, leaving_out, with_replacement
from fastmetrics.inference.study import Study, Values
from fastmetrics.inputs import options
from fastmetrics.inputs.record import models_of
from fastmetrics.progress import progress_bar
from fastmetrics.results.results import Estimate, Results


def usable(samples: Array, value: float) -> Array | None:
    """The samples that are numbers, or None if too few are, or the value itself is not."""
    defined = samples[~np.isnan(samples)]
    too_few = intervals.is_hopeless(len(samples) - len(defined), len(samples))
    return None if too_few or math.isnan(value) else defined


def estimate_of(
    value: float,
    resampled: Filled,
    tail: float,
    bounds: tuple[float, float],
    method: str = "percentile",
    skew: float = 0.0,
) -> Estimate:
    low = high = standard_error = math.nan
    if (defined := usable(resampled.value, value)) is not None:
        low, high = np.clip(
            intervals.interval(value, defined, method, tail, skew), *bounds
        ).tolist()
        with np.errstate(invalid="ignore", over="ignore"):
            standard_error = float((defined - defined[0]).std(ddof=1))
    n_undefined = int(np.count_nonzero(resampled.undefined))
    return Estimate(value, low, high, standard_error, None, resampled.value, n_undefined)


def results_with_warning(
    study: Study,
    cells: dict[str, list[list[Estimate]]],
    observed: Sequence[Values],
    models: Sequence[Any] | None,
    n_resamples: int,
) -> Results:
    worst = {name: max(x.n_undefined for each in cells[name] for x in each) for name in cells}
    also = "" if study.plan is None else study.plan.undefined_message(observed)
    intervals.warn_of_undefined(worst, n_resamples, also)
    return study.results(cells, models)


def bootstrap(
    y_true: Any,
    y_pred: Any,
    metrics: Any,
    *,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    method: str = "percentile",
    sample_weight: Any = None,
    by: Any = None,
    cluster: Any = None,
    stratify: Any = False,
    rng: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    labels: Any = None,
    progress: bool | None = None,
) -> Results:
    """An `Estimate` of each metric, from resampling with replacement.

    All metrics and models see the same resamples, and one `rng` gives the same ones on any back end
    and thread count. `method` is "percentile", "basic" or "bca". `cluster` draws whole clusters,
    such as all of a customer's rows. `stratify` holds the size of each class fixed, or of each
    value of a column. Each group of `by` is resampled on its own. A metric may also be a plain
    function of `(y, p)`. Other options are as in `evaluate`.

    >>> y = np.arange(200) % 2
    >>> auc = fm.bootstrap(y, y + np.sin(np.arange(200)), ["roc_auc"], rng=0)["roc_auc"]
    >>> auc.low < auc.value < auc.high
    True
    """
    options.one_of("method", method, ("percentile", "basic", "bca"))
    n_resamples = intervals.checked_resamples(n_resamples, confidence_level)
    models, predictions = models_of(y_pred)
    reading_options = threshold, pos_label, labels
    study = Study(
        y_true, predictions, metrics, sample_weight, by, cluster, stratify, reading_options
    )
    observed, entropy = [study.observed(k) for k in range(len(predictions))], entropy_of(rng)
    cells: dict[str, list[list[Estimate]]] = {name: [[] for _ in observed] for name in study.names}
    parts = list(study.parts())
    with progress_bar(progress, n_resamples * len(parts) * len(observed), "resamples") as advance:
        for part in parts:
            units = study.units(part)
            batches = with_replacement(units, n_resamples, [*entropy, part.number, 0])
            for model, values in enumerate(observed):
                scorer = study.scorer(model, part, units)
                resampled, skews = study.run(scorer, batches, advance), {}
                if method == "bca" and units.size > 1:
                    jackknife, strata = leaving_out(units, [*entropy, part.number, 1])
                    left_out = study.run(scorer, jackknife, lambda done: None)
                    skews = {
                        k: intervals.acceleration(x.value, strata) for k, x in left_out.items()
                    }
                widenings = study.widenings(part, units, scorer, values, resampled)
                for name, widening in widenings.items():
                    tail = widening.tail(intervals.tail_of(confidence_level))
                    value, bounds = float(values[name].value[part.number]), study.range_of(name)
                    cells[name][model].append(
                        estimate_of(
                            value, resampled[name], tail, bounds, method, skews.get(name, 0.0)
                        )
                    )
    return results_with_warning(study, cells, observed, models, n_resamples)
