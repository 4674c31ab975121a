"""The textbook methods, with no safeguard, for matching other packages' numbers."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import Filled
from fastmetrics.errors import arg
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.formulas import student, tail_at
from fastmetrics.inference.intervals import SUSPECT_SHARE
from fastmetrics.inference.methods.base import TOO_FEW
from fastmetrics.inference.resampled import Sorted
from fastmetrics.inference.resampling import leaving_out
from fastmetrics.results.estimates import Estimates

_ROUNDING = 1e-12


def below_and_above(samples: Array, point: Numeric, scale: Array) -> tuple[Array, Array]:
    """How many samples lie on each side. Those that differ only by rounding are on neither."""
    low, high = ((point + sign * _ROUNDING * scale)[..., None] for sign in (-1, 1))
    return np.count_nonzero(samples < low, axis=-1), np.count_nonzero(samples > high, axis=-1)


def accelerations(evidence: Evidence) -> dict[str, Array]:
    """A sixth of the skewness of the jackknife's influence values (Efron 1987, equation 7.3)."""
    design, names = evidence.designs[0], evidence.plan.metrics
    batches, strata = leaving_out(design, [*evidence.entropy, 0, 1])

    def acceleration(left_out: Array) -> Array:
        counted = np.isfinite(left_out) & (strata >= 0)
        values, stratum = left_out[counted], strata[counted]
        means = np.bincount(stratum, values) / np.bincount(stratum).clip(1)
        influence = np.zeros(left_out.shape)
        influence[counted] = means[stratum] - values
        largest = abs(influence).max(axis=1, keepdims=True)
        is_rounding = largest <= 1e-13 * abs(np.where(counted, left_out, 0)).max(
            axis=1, keepdims=True
        )
        influence /= np.where(is_rounding, np.inf, largest)
        return (influence**3).sum(axis=1) / (6 * (influence**2).sum(axis=1).clip(1) ** 1.5)

    found = evidence.data.resampled(range(evidence.n_models), names, design.units.of_row, batches)
    return {name: np.array([acceleration(x) for x in each.value]) for name, each in found.items()}


def _bca_shares(value: Array, ordered: Sorted, z: float, acceleration: Array) -> list[Array]:
    from scipy.special import ndtr, ndtri

    (below, above), count = (
        below_and_above(ordered.values, value, abs(value)),
        ordered.n_defined.clip(1),
    )
    bias = ndtri(np.clip(below + count - above, 1, 2 * count - 1) / (2 * count))
    return [ndtr(bias + x / np.maximum(1 - acceleration * x, 1e-9)) for x in (bias - z, bias + z)]


def of_resamples(
    evidence: Evidence,
    value: Array,
    resampled: Filled,
    bounds: tuple[float, float],
    method: str = "percentile",
    acceleration: Array | None = None,
) -> Estimates:
    """The "percentile", "basic" or "bca" interval."""
    ordered, z = Sorted.of(resampled.value), evidence.z
    shares: list[Numeric] = [tail_at(z), tail_at(-z)]
    if acceleration is not None:
        shares = _bca_shares(value, ordered, z, acceleration)
    low, high = ordered.quantiles(*shares)
    with np.errstate(invalid="ignore"):
        if method == "basic":
            low, high = 2 * value - high, 2 * value - low
    is_known = ordered.are_usable & ~np.isnan(value) & (evidence.designs[0].n_units > 1)
    low, high = (np.where(is_known, x, np.nan).clip(*bounds) for x in (low, high))
    error = np.where(is_known, ordered.moments()[1], np.nan)
    n_undefined = resampled.undefined.sum(axis=-1)
    label = np.where(is_known, np.array(method, object), TOO_FEW)
    return Estimates(value, low, high, error, None, resampled.value, n_undefined, label)


def wald(
    value: Array, error: Array, degrees: Array, z: float, bounds: tuple[float, float], name: str
) -> Estimates:
    """A symmetric interval, and the test of zero that goes with it."""
    from scipy.special import stdtr

    is_normal = np.isinf(degrees)
    reach = (z if is_normal.all() else student(z, degrees)) * error
    with np.errstate(all="ignore"):
        score = np.where(
            error == 0, np.where(abs(value) > _ROUNDING, np.inf, 0), abs(value) / error
        )
    pvalue = 2 * np.where(is_normal, tail_at(score), stdtr(degrees, -score))
    label = np.where(np.isnan(reach), TOO_FEW, np.array(name, object))
    low, high = np.array([value - reach, value + reach]).clip(*bounds)
    return Estimates(value, low, high, error, pvalue, method=label)


def undefined_resamples(cells: dict[str, Estimates], n_resamples: int, is_safe: bool) -> str:
    """What to warn of. The safe intervals allow for a few undefined resamples."""
    worst = {k: int(x.n_undefined.max()) for k, x in cells.items() if x.n_undefined is not None}
    are_many = max(worst.values(), default=0) > SUSPECT_SHARE * n_resamples
    causes = ", ".join(f"{name} in {count:,}" for name, count in worst.items() if count)
    if not causes or (is_safe and not are_many):
        return ""
    message = f"some of the {n_resamples:,} resamples are undefined: {causes} (see n_undefined)"
    advice = f". That is too many to learn from; {arg('stratify=True')} keeps every class in each"
    return message + advice * are_many
