"""What `elastic_net_cv` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics import typing
from fastmetrics.backends.datatypes import Array
from fastmetrics.errors import InputError
from fastmetrics.inference.intervals import tail_of
from fastmetrics.inputs import options
from fastmetrics.inputs.encoding import listed
from fastmetrics.linear.problem import Path, probability
from fastmetrics.linear.replay import Replay
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.printing import cell_text
from fastmetrics.results.tables import Column, Table, Tabular
from fastmetrics.validation.columns import check_finite
from fastmetrics.validation.features import as_matrix, column_names, take_columns

RULES = ("min", "1se")


@dataclass(frozen=True, repr=False, eq=False)
class ElasticNetResult(Tabular):
    """The cross-validated curve, and the model refitted on all rows. As a table, a row per alpha.

    - `alphas`: The penalties, descending.
    - `mean`, `standard_error`: Of the `metric` at each; `greater_is_better` is its direction.
    - `scores`, `converged`: By (split, alpha). A score is NaN where the metric is undefined.
    - `index_min`, `index_1se`: The places of `alpha_min` and `alpha_1se` among the `alphas`.
    - `alpha`, `coef`, `intercept`: The penalty that `rule` chose, and its fit in the units of `X`.
    - `coef_path`, `intercept_path`, `n_nonzero`: The fit to all rows at every penalty.
    - `split_coefs`, `split_intercepts`: With `return_paths=True`, by (split, alpha).
    - `classes`: For the binomial `family`, the negative class and then the positive.
    - `l1_ratio`, `n_splits`, `n_features`, `feature_names`: What the call was given.
    - `note`: A sentence that says the splits followed time, if they did.
    """

    alphas: Array
    mean: Array
    standard_error: Array
    scores: Array
    converged: Array
    index_min: int
    index_1se: int
    metric: str
    greater_is_better: bool
    family: str
    l1_ratio: float
    rule: str
    n_features: int
    feature_names: list[Any] | None
    classes: Array | None
    split_coefs: Array | None
    split_intercepts: Array | None
    note: str
    _path: Path = field(kw_only=True)
    _replay: Replay | None = field(kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_replay": None}  # a saved model must not hold its training rows

    def _rule(self, rule: str | None) -> str:
        return self.rule if rule is None else options.one_of("rule", rule, RULES)

    def _index(self, rule: str | None) -> int:
        return self.index_min if self._rule(rule) == "min" else self.index_1se

    @cached_property
    def _spread_out(self) -> tuple[Array, Array]:
        return self._path.spread_out(self.n_features)

    @property
    def alpha_min(self) -> float:
        """The penalty with the best mean score."""
        return float(self.alphas[self.index_min])

    @property
    def alpha_1se(self) -> float:
        """The largest penalty whose mean is within one standard error of the best."""
        return float(self.alphas[self.index_1se])

    @property
    def alpha(self) -> float:
        return float(self.alphas[self._index(None)])

    @property
    def coef_path(self) -> Array:
        """The (alpha, feature) coefficients fitted on all rows."""
        return self._spread_out[0]

    @property
    def intercept_path(self) -> Array:
        return self._spread_out[1]

    @property
    def coef(self) -> Array:
        return self.coef_path[self._index(None)]

    @property
    def intercept(self) -> float:
        return float(self.intercept_path[self._index(None)])

    @property
    def n_nonzero(self) -> Array:
        """How many coefficients are not zero at each alpha."""
        return np.count_nonzero(self._path.coefs, axis=1)

    @property
    def n_splits(self) -> int:
        return len(self.scores)

    def predict(self, X: typing.Column, *, rule: str | None = None) -> Array:
        """Returns the predicted values or, if binomial, the positive class's probabilities.

        - `X`: The features. If the model was fitted on named columns, a frame's are found by name.
        - `rule`: "min" or "1se", if not the one that the call was given.
        """
        names = column_names(X)
        if self.feature_names is not None and names is not None and names != self.feature_names:
            place = {name: k for k, name in enumerate(names)}
            if missing := [name for name in self.feature_names if name not in place]:
                raise ValueError(f"X lacks columns that the model was fitted on: {listed(missing)}")
            X = take_columns(X, np.array([place[name] for name in self.feature_names]))
        values = as_matrix(X)
        if values.shape[1] != self.n_features:
            raise ValueError(
                f"X has {values.shape[1]:,} columns, but the model has {self.n_features:,} features"
            )
        check_finite(values)
        predictor = self._path.linear(values, self._index(rule))
        return probability(predictor) if self.family == "binomial" else predictor

    def best_estimate(
        self, *, rule: str | None = None, confidence_level: float = 0.95, rng: typing.Seed = 0
    ) -> Estimate:
        """Returns an `Estimate` of the chosen penalty's score on new data, without its luck.

        It fits the splits again, so the data must be unchanged, and the result not pickled.

        - `rule`: "min" or "1se", if not the one that the call was given.
        - `confidence_level`: How often the interval should hold the true value.
        - `rng`: A seed or a NumPy generator, for the resamples.
        """
        tail_of(confidence_level)  # refused now, not after the fits
        if self._replay is None:
            raise InputError(
                "best_estimate needs the training rows, which a pickle or a copy leaves out",
                "call it on the result that elastic_net_cv returned",
            )
        error = float(np.nan_to_num(self.standard_error[self.index_min]))
        margin = error if self._rule(rule) == "1se" else 0.0
        return self._replay.best_estimate(self.alphas, margin, confidence_level, rng)

    def columns(self) -> dict[str, Column]:
        return {
            "alpha": self.alphas,
            "mean": self.mean,
            "standard_error": self.standard_error,
            "n_nonzero": self.n_nonzero,
        }

    def summary(self) -> Table:
        """Returns a `Table` with the rows of the two chosen penalties."""
        chosen = [self.index_min, self.index_1se]
        rows = {name: np.asarray(column)[chosen] for name, column in self.columns().items()}
        return Table({"rule": list(RULES), "metric": [self.metric] * 2, **rows})

    def __repr__(self) -> str:
        return (
            f"{self.family} elastic net, l1_ratio {cell_text(self.l1_ratio)}: "
            f"{len(self.alphas):,} alphas, {self.n_splits:,} splits\n"
            f"{self.summary()!r}\n{self.note}"
        ).rstrip()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_() + (self.note and f"<p>{self.note}</p>")
