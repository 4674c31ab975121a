"""Cross entropy and perplexity from logits: no softmax is stored, and nothing is clipped."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fastmetrics.backends import backend_for
from fastmetrics.backends.datatypes import Array, Numeric, Term
from fastmetrics.backends.elementwise import exp, log1p, maximum, where
from fastmetrics.backends.threads import LARGEST_CHUNK, chunks, parallel_map
from fastmetrics.definitions.metric import FROM_ZERO, Metric, Recipe
from fastmetrics.definitions.registry import register
from fastmetrics.errors import BadValueError, warn
from fastmetrics.inputs.arrays import first_row
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.sums import RowScore, Sum, Total, mean

# So many rows of true logits never all happen to be probabilities.
_TELLING_ROWS = 16


def logit_surprise(y: Numeric, p: Numeric, _: float) -> Numeric:
    against = where(y > 0, -p, p)
    return maximum(against, 0.0) + log1p(exp(-abs(p)))


def _warn_of_probabilities(rows: Rows) -> None:
    first = rows.p[:_TELLING_ROWS]
    if rows.start or len(first) < _TELLING_ROWS or not 0 <= first.min() <= first.max() < 1:
        return
    if np.allclose(first.sum(axis=1, dtype=float), 1, atol=1e-3):
        warn(
            f"the rows of {rows.names[1]} look like probabilities, but cross_entropy and "
            "perplexity take logits; for probabilities, use log_loss"
        )


def class_logit_surprise(rows: Rows, _: float) -> Array:
    chosen = backend_for(rows.whole_size // 4)  # NumPy is quick enough on a small matrix

    def losses_of(cut: slice) -> Array:  # by chunks, so that no temporary is as large as the matrix
        return chosen.cross_entropies(rows.y[cut], rows.p[cut])

    _warn_of_probabilities(rows)
    cuts = chunks(len(rows), rows.width, at_least=LARGEST_CHUNK // rows.width)
    losses = np.concatenate(parallel_map(losses_of, cuts))
    if (invalid := np.isnan(losses)).any():
        row = first_row(invalid)
        top = rows.p[row].max()
        found = "NaN (missing)" if np.isnan(top) else "inf" if top > 0 else "-inf for every class"
        raise BadValueError(rows.names[1], rows.start + row, f"is {found}, but must be a logit")
    return losses


@dataclass(frozen=True)
class _LogitSum(RowScore):
    def check(self, rows: Rows) -> None:
        """The pass that scores the logits checks them, and lets -inf rule a class out."""


_OF_ONE = Sum(Term(logit_surprise), view="binary")
_OF_SEVERAL = _LogitSum(Term(class_logit_surprise))


def _perplexity(total: Total) -> Numeric:
    return np.exp(mean(total))


for _name, _finish, _bounds in (
    ("cross_entropy", mean, FROM_ZERO),
    ("perplexity", _perplexity, (1.0, math.inf)),
):
    _one, _several = Recipe((_OF_ONE,), _finish), Recipe((_OF_SEVERAL,), _finish)
    register(
        Metric(
            _name,
            "scores",
            False,
            _bounds,
            _one,
            _several,
            pair=_several,
            symmetric=True,
            numbers_columns=True,
        )
    )
