"""Paired comparison of two models on the same rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.backends.threads import parallel_map
from fastmetrics.errors import warn_undefined
from fastmetrics.inference import intervals
from fastmetrics.inference.bootstrap import estimate_of, results_with_warning, usable
from fastmetrics.inference.delong import TOO_FEW, influence_of, standard_error
from fastmetrics.inference.resampling import Units, entropy_of, swaps, with_replacement
from fastmetrics.inference.study import Part, Study, Values, difference
from fastmetrics.inputs import options
from fastmetrics.progress import progress_bar
from fastmetrics.results.results import Estimate, Results

_AUC_MULTIPLES = {"roc_auc": 1.0, "gini": 2.0}


def _by_delong(study: Study, tail: float) -> Results:
    records = {} if study.plan is None else study.plan.metrics
    is_binary = all(reading.form in ("vector", "pair") for reading in study.readings)
    if (
        study.has_functions
        or not is_binary
        or any(x.name not in _AUC_MULTIPLES for x in records.values())
    ):
        raise ValueError(
            "method='delong' compares only roc_auc or gini of two classes; use 'bootstrap'"
        )

    def compared(part: Part) -> list[Estimate]:
        rows = [study.rows(model, "binary", part) for model in (0, 1)]
        a, b = parallel_map(influence_of, rows, None if part.n_rows > 1 << 14 else 1)
        cluster = None if study.cluster is None else study.cluster[part.index]
        error, reference = standard_error(a.values - b.values, rows[0], cluster, part.where)
        return [
            intervals.wald_estimate(
                k * (a.auc - b.auc), k * error, reference, tail, (-k, k), test=True
            )
            for k in (_AUC_MULTIPLES[record.name] for record in records.values())
        ]

    estimates = [compared(part) for part in study.parts()]
    if any(math.isnan(first.standard_error) for first, *_ in estimates):
        warn_undefined(f"{TOO_FEW}; without them the interval and p-value are NaN")
    cells = {name: [[each[k] for each in estimates]] for k, name in enumerate(records)}
    return study.results(cells, None)


def _paired(study: Study, part: Part, units: Units) -> Callable[[Array], Values]:
    first, second = (study.scorer(model, part, units) for model in (0, 1))
    return lambda counts: difference(first(counts), second(counts))


def _swapped(study: Study, part: Part, units: Units) -> Callable[[Array], Values]:
    score = study.swapping_scorer(part, units)

    def differ(flips: Array) -> Values:
        kept = 1 - flips
        return difference(score(np.vstack([kept, flips])), score(np.vstack([flips, kept])))

    return differ


def compare(
    y_true: Any,
    a: Any,
    b: Any,
    metrics: Any,
    *,
    method: str = "bootstrap",
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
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
    """An `Estimate` of each metric of `a` minus that of `b`, with a two-sided p-value.

    "bootstrap" resamples both models together. "permutation" takes its p-value from swapping the
    models within rows or clusters, and its interval from the bootstrap. "delong" needs no
    resampling, and is for the AUC alone. Options are as in `bootstrap`; give `cluster` whenever
    rows repeat a customer, or the test will find differences that are not there.

    >>> y, noise = np.arange(200) % 2, np.sin(np.arange(200))
    >>> gain = fm.compare(y, 2 * y + noise, 0.2 * y + noise, ["roc_auc"], rng=0)["roc_auc"]
    >>> gain.low > 0 and gain.pvalue < 0.01
    True
    """
    options.one_of("method", method, ("bootstrap", "permutation", "delong"))
    tail, reading_options = intervals.tail_of(confidence_level), (threshold, pos_label, labels)
    study = Study(
        y_true, {"a": a, "b": b}, metrics, sample_weight, by, cluster, stratify, reading_options
    )
    if method == "delong":
        return _by_delong(study, tail)
    n_resamples = intervals.checked_resamples(n_resamples, confidence_level)
    observed, entropy = [study.observed(0), study.observed(1)], entropy_of(rng)
    cells: dict[str, list[list[Estimate]]] = {name: [[]] for name in study.names}
    parts, permutes = list(study.parts()), method == "permutation"
    with progress_bar(progress, n_resamples * len(parts) * (1 + permutes), "resamples") as advance:
        for part in parts:
            units = study.units(part)
            batches = with_replacement(units, n_resamples, [*entropy, part.number, 0])
            paired = _paired(study, part, units)
            null = resampled = study.run(paired, batches, advance)
            widenings = study.widenings(part, units, paired, difference(*observed), resampled)
            if permutes:
                flips = swaps(units, n_resamples, [*entropy, part.number, 2])
                null = study.run(_swapped(study, part, units), flips, advance)
            for name, widening in widenings.items():
                of_a, of_b = (float(values[name].value[part.number]) for values in observed)
                (lowest, highest), scale = study.range_of(name), max(abs(of_a), abs(of_b))
                bounds = lowest - highest, highest - lowest
                estimate = estimate_of(of_a - of_b, resampled[name], widening.tail(tail), bounds)
                if (samples := usable(null[name].value, estimate.value)) is None:
                    pvalue = math.nan
                elif permutes:
                    pvalue = intervals.permutation_pvalue(estimate.value, samples, scale)
                else:
                    pvalue = intervals.bootstrap_pvalue(samples, scale, widening)
                n_undefined = max(estimate.n_undefined, int(np.count_nonzero(null[name].undefined)))
                cells[name][0].append(replace(estimate, pvalue=pvalue, n_undefined=n_undefined))
    return results_with_warning(study, cells, observed, None, n_resamples)
