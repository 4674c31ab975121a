"""Calibration: whether events given a probability p happen that often."""

from __future__ import annotations

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import UNIT, Metric, Recipe
from fastmetrics.definitions.natures import SumOfGaps
from fastmetrics.definitions.registry import parameterised
from fastmetrics.inputs import options
from fastmetrics.statistics.calibration import Bins, BinSums

MAX_BINS = 1_000_000


def even_edges(n_bins: int) -> Array:
    """k / n_bins, each rounded once. Multiples of a rounded step would miss scores such as 5/6."""
    return np.arange(1, options.whole("n_bins", n_bins, 1, MAX_BINS)) / n_bins


def calibration_error(bins: BinSums) -> Numeric:
    return abs(bins.outcome - bins.probability).sum(axis=-1) / bins.weight.sum(axis=-1)


@parameterised("ece")
def _ece_metric(n_bins: int = 10) -> Metric:
    edges = tuple(even_edges(n_bins).tolist())
    one, top = (
        Recipe((Bins(edges, view),), calibration_error, SumOfGaps())
        for view in ("binary", "columns")
    )
    return Metric("ece", "probabilities", False, UNIT, one, top)
