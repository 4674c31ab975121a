"""The weighted sum, or the maximum, of one value per row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend
from fastmetrics.backends.datatypes import Array, Numeric, Term, weighted
from fastmetrics.inputs.domains import ANY_NUMBERS, Domain
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Reducer, Regrouping, Statistic, View, combined


class Total(NamedTuple):
    value: Numeric
    weight: Numeric


def mean(total: Total) -> Numeric:
    return total.value / total.weight


def largest(total: Total) -> Numeric:
    return np.where(total.weight > 0, total.value, np.nan)


@dataclass(frozen=True)
class Sum(Statistic):
    """A term of each row, reduced as the term says."""

    term: Term
    domain: Domain = ANY_NUMBERS
    view: View = "values"
    # The key, where saved files know this sum by one that its term no longer spells.
    saved_as: str | None = None
    state_type = Total

    @property
    def key(self) -> str:
        function, parameter, reduce = self.term
        return self.saved_as or f"{reduce}:{self.view}:{function.__name__}:{parameter!r}"

    def term_for(self, rows: Rows) -> Term:
        return self.term

    def values(self, rows: Rows) -> Array:
        """The term of each checked row."""
        if rows.y.ndim == 1:
            return backend().term_values(self.term_for(rows), rows.y, rows.p)
        y, p = (np.asarray(column, np.float64) for column in (rows.y, rows.p))
        with np.errstate(all="ignore"):
            return np.asarray(self.term_for(rows).of(y, p), np.float64)

    def check(self, rows: Rows) -> None:
        if self.view != "labels":  # labels are checked as they are read
            rows.check(self.domain)

    def prepare(self, rows: Rows) -> Callable[[Reducer], Total]:
        self.check(rows)
        values = weighted(self.term, self.values(rows).T, rows.w).T

        def reduce(reducer: Reducer) -> Total:
            if self.term.reduce == "sum":
                value, weight = reducer.sums(values, rows.w)
            else:
                value, weight = reducer.max(values), reducer.sum(rows.w)
            return Total(value, weight[..., None] if values.ndim > 1 and weight.ndim else weight)

        return reduce

    def build(self, rows: Rows) -> Total:
        if rows.groups is None:
            value, weight, in_domain = backend().reduce_term(
                self.term_for(rows), rows.y, rows.p, rows.w, self.domain.limits
            )
            if in_domain:
                return Total(value, weight)
        elif rows.y.ndim == 1 and (
            sums := backend().reduce_term_by_group(
                self.term_for(rows),
                rows.y,
                rows.p,
                rows.w,
                rows.groups,
                rows.n_groups,
                self.domain.limits,
            )
        ):
            return Total(*sums)
        return super().build(rows)  # this names the bad value, if there is one

    def merge(self, states: Sequence[Total], regrouping: Regrouping | None = None) -> Total:
        values, weights = zip(*states, strict=True)
        return Total(combined(values, regrouping, self.term.ufunc), combined(weights, regrouping))


@dataclass(frozen=True)
class RowScore(Sum):
    """As `Sum`, where a row's value takes more than a term: `term.function(rows, parameter)`."""

    view: View = "columns"

    def values(self, rows: Rows) -> Array:
        return self.term.of(rows)

    def build(self, rows: Rows) -> Total:
        return Statistic.build(self, rows)
