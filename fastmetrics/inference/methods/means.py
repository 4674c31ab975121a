"""Intervals for the mean of a value per row, and for smooth functions of several means."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.datatypes import Array, Numeric
from fastmetrics.definitions.metric import Recipe
from fastmetrics.definitions.natures import Mean
from fastmetrics.definitions.regression import SQUARED
from fastmetrics.inference.formulas import Limits, student, wider, wilson
from fastmetrics.inference.methods.base import Dependence, Method, Summaries, per_row, weighed
from fastmetrics.inference.methods.counts import CLOPPER_PEARSON, WILSON, share_limits
from fastmetrics.inference.moments import Pieces, reaches
from fastmetrics.inputs.rows import Rows
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.counts import Shares
from fastmetrics.statistics.moments import Spread
from fastmetrics.statistics.powers import Powers, PowerSums
from fastmetrics.statistics.products import Products, ProductSums
from fastmetrics.statistics.sums import Sum, Total

SKEWED_T, DELTA = "skew-corrected t", "delta method"
_NAMES = np.array([SKEWED_T, WILSON, CLOPPER_PEARSON], object)
_NUDGE = 1e-5


def _mean_and_pieces(sums: PowerSums) -> tuple[Array, Pieces]:
    """A weighted mean, and how each row moves it: w (value - mean) / the total weight."""
    weight = sums.at(1, 0)
    mean = sums.centre[:, 0] + sums.at(1, 1) / weight
    return mean, Pieces(sums.at(0, 0), *(sums.about(mean, k, k) / weight**k for k in (2, 3, 4)))


def _pieces_of_total(sums: PowerSums) -> Pieces:
    """For a total, whose weight varies too: (w value - the mean of that) / the total weight."""
    weight, raw = sums.at(1, 0), [sums.about(0.0, k, k) for k in range(5)]
    shift = -raw[1] / raw[0]
    central = (
        sum(math.comb(k, j) * raw[j] * shift ** (k - j) for j in range(k + 1)) / weight**k
        for k in (2, 3, 4)
    )
    return Pieces(raw[0], *central)


def _skew_of_loss(mean: Array, pieces: Pieces, given: Summaries) -> Array:
    """Heavy weights on small losses hide the long tail of the large ones. So with uneven weights,
    a loss that cannot be negative is taken to be at least as skewed as a gamma law.
    """
    is_open_ended = sum(map(math.isinf, given.metric.range)) == 1
    if is_open_ended and given.weights.are_uneven.any():
        gamma = np.where(given.weights.are_uneven, 2 * pieces.second**2 / mean, -np.inf)
        pieces = pieces._replace(third=np.fmax(pieces.third, gamma))
    return pieces.skew * pieces.heaviness(mean)


class OfMean(Method):
    """The interval of the mean goes through the metric's own finisher, so RMSE's is MSE's root.

    Values that are all 0 or 1 are a share, whatever the metric calls them.
    """

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        return (Powers(recipe.statistics[0]),)  # type: ignore[arg-type]

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        sums, weights, nature = given.extra[0], given.weights, given.recipe.nature
        self._nature = nature if isinstance(nature, Mean) else Mean()
        self._mean, pieces = _mean_and_pieces(sums)
        nudge = _NUDGE * (abs(self._mean) + np.sqrt(abs(pieces.second)) + 1e-100)
        after, doubled = self._finished(self._mean + nudge), self._finished(self._mean, 2.0)
        self._slope = (after - self._finished(self._mean)) / nudge
        self._slope = np.where(abs(self._slope - 1) < 1e-9, 1.0, self._slope)
        self.is_total = abs(doubled - self.value) > 1e-6 * abs(doubled)
        if (is_weighted_total := self.is_total & weights.are_uneven).any():
            either = np.array([_pieces_of_total(sums), pieces])
            pieces = Pieces(*np.where(is_weighted_total, either[0], either[1]))
        squares, cubes, fourths = (sums.about(0.0, 4, j) for j in (2, 3, 4))
        self._is_share = (
            abs(fourths - 2 * cubes + squares) <= 1e-12 * squares
        ) & ~is_weighted_total
        self._pieces, self.is_discrete = pieces, bool(self._is_share.all())
        self.error = np.where(pieces.error == 0, 0.0, abs(self._slope) * pieces.error)
        typical = np.where(self._is_share, 1.0, pieces.error * np.sqrt(weights.effective_rows))
        self.step = abs(self._finished(self._mean + typical / weights.effective_rows) - self.value)
        self.name = _NAMES[self._is_share * (1 + weights.are_uneven)]

    @classmethod
    def of_models(cls, each: Sequence[Summaries]) -> OfMean:
        """With the models' groups end to end, which spares the cost of Python for each model."""

        def joined(parts: Sequence[Any]) -> Any:
            return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))

        own, extra, weights = map(
            joined, zip(*((*x.own, *x.extra, x.weights) for x in each), strict=True)
        )
        return cls(each[0]._replace(own=[own], extra=[extra], weights=weights))

    def of_model(self, model: int, given: Summaries) -> OfMean:
        """One model's part of what `of_models` made."""
        part, size = copy.copy(self), len(given.weights.weight)
        groups = slice(model * size, (model + 1) * size)
        vars(part).update({k: x[groups] for k, x in vars(self).items() if type(x) is np.ndarray})
        part.given, part._pieces = given, Pieces(*(x[groups] for x in self._pieces))
        part.unseen_tail = self.unseen_tail[groups]
        part.is_discrete = bool(part._is_share.all())
        return part

    def _finished(self, mean: Array, times: float = 1.0) -> Array:
        weight = self.given.weights.weight * times
        total = Total(mean * weight, weight)
        if self.given.own[0].value.ndim > 1:  # outputs, whose mean this is
            total = Total(*(x[:, None] for x in total))
        return self.given.recipe.apply(total).value

    def limits(self, z: float, dependence: Dependence) -> Limits:
        mean, pieces, weights = self._mean, self._pieces, self.given.weights
        worst, most = self._nature.worst, self._nature.most
        down, up = reaches(
            z,
            pieces.error * np.sqrt(dependence.inflation),
            np.minimum(pieces.degrees, dependence.degrees),
            pieces.skew if worst else _skew_of_loss(mean, pieces, self.given),
            dependence.skew * np.sign(self._slope),
        )
        n_rows, level = weights.effective_rows, (dependence.critical(z), dependence.inflation)
        _, unseen = wilson(0.0, n_rows / dependence.inflation, level[0])
        if worst:
            up = np.maximum(up, unseen * (worst(n_rows) - mean))
        ends: Any = mean - down, np.minimum(mean + up, most)
        if self._is_share.any():
            share = mean.clip(0, 1), n_rows, pieces.second, weights.are_uneven
            ends = np.where(self._is_share, share_limits(*share, *level), ends)
        low, high = (self._finished(x) for x in ends)
        low, high = np.where(self._slope < 0, (high, low), (low, high))
        lowest, highest = np.minimum(self.given.metric.range, most)
        limits = np.where(np.isnan(low), lowest, low), np.where(np.isnan(high), highest, high)
        if math.isinf(highest - lowest):
            return limits
        # Rows at either end of the range may be absent by luck.
        return wider(
            limits, tuple(self.value + unseen * (x - self.value) for x in (lowest, highest))
        )

    @cached_property
    def unseen_tail(self) -> Array:
        if self._nature.worst:
            return 0 * self.error
        hidden = _skew_of_loss(self._mean, self._pieces, self.given) - self._pieces.skew
        return np.nan_to_num(hidden * self._slope * self._pieces.error)

    @property
    def n_carrying(self) -> Array:
        """How many rows in effect make up a loss that has no upper limit; otherwise infinity."""
        lowest, highest = self.given.metric.range
        is_open = math.isfinite(lowest) and math.isinf(highest) and not self._nature.worst
        count = 1 / (self._pieces.second / self._mean**2 + 1 / self._pieces.count)
        return np.where(is_open & ~self._is_share, count, np.inf)

    def influence(self, rows: Rows) -> Array:
        values = Powers(self.given.recipe.statistics[0]).values(rows)  # type: ignore[arg-type]
        centre = np.where(self.is_total, 0.0, self._mean)
        slope = self._slope / self.given.weights.weight
        return weighed((values - per_row(centre, rows)) * per_row(slope, rows), rows)


def _nudged(summary: Any, feature: int, change: Array) -> Any:
    """A summary with `change` added to the sum of one of its features."""
    if isinstance(summary, Shares):
        return Shares(summary.weights + np.outer(change, np.eye(summary.weights.shape[1])[feature]))
    field = (
        ("first", "second", "squared_error")[feature] if isinstance(summary, Spread) else "value"
    )
    return summary._replace(**{field: getattr(summary, field) + change})


def _n_features(summary: Any) -> int:
    if isinstance(summary, Shares):
        return summary.weights.shape[1]
    return 3 if isinstance(summary, Spread) else 1


class OfSums(Method):
    """The delta method, for a loss that is measured against a baseline, as in R² or WAPE.

    The loss's own tail stretches the interval toward the worse side. It is also at least as wide as
    on the scale of the ratio's logarithm.
    """

    name = DELTA

    @classmethod
    def statistics(cls, recipe: Recipe) -> tuple[Statistic, ...]:
        loss = next((x for x in recipe.statistics if isinstance(x, Sum)), SQUARED)
        return Products(recipe.statistics), Powers(loss)

    def __init__(self, given: Summaries) -> None:
        super().__init__(given)
        self._products, own = Products(given.recipe.statistics), given.own
        state: ProductSums = given.extra[0]
        features = [(k, j) for k, summary in enumerate(own) for j in range(_n_features(summary))]
        self._centre = state.centre.copy()
        for place in self._products.squared:
            self._centre[:, place] = own[features[place][0]].centre
        sums = self._products.about(state, self._centre)
        squares, totals = sums[:, :-1], sums[:, -1]
        sizes = np.sqrt(abs(np.einsum("gii->gi", squares)[:, 1:]) / squares[:, :1, 0])
        is_centred = np.isin(np.arange(len(features)), self._products.squared)
        nudges = _NUDGE * totals[:, :1] * (sizes + np.where(is_centred, 0.0, abs(self._centre)))
        self._slopes = slopes = np.zeros(totals.shape)
        for place, (k, j) in enumerate(features):
            up, down = (
                given.recipe.apply(*own[:k], _nudged(own[k], j, change), *own[k + 1 :]).value
                for change in (nudges[:, place], -nudges[:, place])
            )
            slopes[:, place + 1] = np.where(nudges[:, place], (up - down) / nudges[:, place] / 2, 0)
        slopes[:, 0] = -(slopes * totals).sum(axis=1) / totals[:, 0]
        variance = np.maximum(np.einsum("gi,gij,gj->g", slopes, squares, slopes), 0.0)
        # Two rows fit any baseline exactly, so the divisor is that of a regression.
        n_rows = given.weights.n_counted
        self.error = np.sqrt(variance * np.where(n_rows > 2, n_rows / (n_rows - 2), np.nan))
        self.step = self.error / np.sqrt(given.weights.effective_rows)

    def limits(self, z: float, dependence: Dependence) -> Limits:
        mean, loss = _mean_and_pieces(self.given.extra[1])
        worse = -1 if self.given.metric.greater_is_better else 1
        skew: Numeric = worse * abs(_skew_of_loss(mean, loss, self.given))
        error = self.error * np.sqrt(dependence.inflation)
        degrees = np.minimum(np.minimum(loss.degrees, loss.count - 2), dependence.degrees)
        down, up = reaches(z, error, degrees, skew, dependence.skew)
        best = self.given.metric.range[worse < 0]
        ratio = self.value - best
        far = best + ratio * np.exp(np.minimum(student(z, degrees) * error / abs(ratio), 5.0))
        # With no loss at all, rows as bad as the baseline may be absent by luck.
        n_rows = self.given.weights.effective_rows / dependence.inflation
        far = np.where(ratio == 0, best + worse * wilson(0.0, n_rows, z)[1], far)
        return wider((self.value - down, self.value + up), (far, far))

    def influence(self, rows: Rows) -> Array:
        features = self._products.features(rows, self._centre)
        pairs = zip(features, self._slopes.T, strict=True)
        return weighed(sum(values * per_row(slope, rows) for values, slope in pairs), rows)  # type: ignore[arg-type]
