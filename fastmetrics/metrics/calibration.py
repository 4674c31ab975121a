"""The calibration curve and the expected calibration error, as functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array
from fastmetrics.definitions.calibration import calibration_error, even_edges
from fastmetrics.inputs import options
from fastmetrics.inputs.arrays import as_numbers, as_vector
from fastmetrics.inputs.domains import PROBABILITY
from fastmetrics.inputs.labels import as_labels, positive_class
from fastmetrics.inputs.rows import Rows, as_weights
from fastmetrics.inputs.views import binary_rows, column_rows
from fastmetrics.metrics.parameters import Entries, of_scores
from fastmetrics.statistics.calibration import Bins, BinSums
from fastmetrics.statistics.quantiles import quantile, quantile_terms
from fastmetrics.statistics.tally import TRUTHS, Tally
from fastmetrics.typing import Label


def _quantile_edges(rows: Rows, shares: Array) -> Array:
    PROBABILITY.check(rows.p, "y_prob")
    if rows.w is None:
        ordered = backend().ascending(rows.p).astype(np.float64)
        n_bins = len(shares) + 1  # whole numbers, so that an edge that is a score is exactly that
        below, rest = np.divmod(np.arange(1, n_bins) * (len(ordered) - 1), n_bins)
        above = ordered[np.minimum(below + 1, len(ordered) - 1)]
        return ordered[below] + rest / n_bins * (above - ordered[below])
    tally = Tally(
        TRUTHS, tuple(term for share in shares.tolist() for term in quantile_terms(share))
    )
    swept = tally.summarise(tally.of(Rows(rows.p, rows.p, rows.w)))
    return np.array([quantile(swept, share) for share in shares.tolist()])


def _binned(
    y_true: Any, p: Array, pos_label: Any, n_bins: int, strategy: str, w: Any, labels: Any = None
) -> BinSums:
    positive, edges = options.label("pos_label", pos_label), even_edges(n_bins)
    if p.ndim > 1:
        rows = column_rows(as_labels(y_true, "y_true"), p, as_weights(w), "y_prob", labels)
    else:
        rows = binary_rows(
            y_true, p, as_weights(w), "y_prob", lambda x: positive_class(x, positive)
        )
    if options.one_of("strategy", strategy, ("uniform", "quantile")) == "quantile":
        edges = _quantile_edges(rows, edges)
    return Bins(tuple(edges.tolist())).of(rows)


@of_scores
def calibration_curve(
    y_true: Entries,
    y_prob: Entries,
    *,
    pos_label: Label = None,
    n_bins: int = 5,
    strategy: str = "uniform",
    sample_weight: Entries | None = None,
) -> tuple[Array, Array]:
    """How often rows are positive, against the probability that they were given.

    Returns two arrays: the share of positives, and the mean probability, in each bin that is not
    empty.

    - `strategy`: "uniform" for bins of equal width, or "quantile" for bins of equal weight.

    >>> fm.calibration_curve([0, 1, 1, 1], [0.25, 0.25, 0.75, 0.75], n_bins=2)
    (array([0.5, 1. ]), array([0.25, 0.75]))
    """
    bins = _binned(y_true, as_vector(y_prob, "y_prob"), pos_label, n_bins, strategy, sample_weight)
    used = bins.weight > 0
    return bins.outcome[used] / bins.weight[used], bins.probability[used] / bins.weight[used]


@of_scores
def ece(
    y_true: Entries,
    y_prob: Entries,
    *,
    pos_label: Label = None,
    n_bins: int = 10,
    sample_weight: Entries | None = None,
    labels: Entries | None = None,
) -> float:
    """Expected calibration error: the weighted mean, over even bins, of |share - probability|.

    Returns a float.

    - `y_prob`: The probability of the positive class. With a column for each of three or more
      classes, each row's most probable class is judged.

    >>> fm.ece([0, 1, 1, 1], [0.25, 0.25, 0.75, 0.75])
    0.25
    """
    p = as_numbers(y_prob, "y_prob")
    if p.shape[1:] == (2,):
        raise ValueError("y_prob has two columns; pass the positive one alone, y_prob[:, 1]")
    bins = _binned(y_true, p, pos_label, n_bins, "uniform", sample_weight, labels)
    return float(calibration_error(bins))
