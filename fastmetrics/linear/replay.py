"""Fitting the splits again for their out-of-fold predictions.

Most calls never need those, and making them for every penalty would take longer than the fits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array
from fastmetrics.config import thread_count
from fastmetrics.errors import InputError, arg
from fastmetrics.linear.problem import Associations, Path, Problem
from fastmetrics.linear.scoring import PathMetric
from fastmetrics.linear.split_fits import fits_for
from fastmetrics.results.estimates import Estimate
from fastmetrics.typing import Seed
from fastmetrics.validation.dataset import Dataset
from fastmetrics.validation.held_out import HeldOut
from fastmetrics.validation.lazy_map import lazy_map
from fastmetrics.validation.native_threads import on_threads
from fastmetrics.validation.selection import corrected_best
from fastmetrics.validation.splits import Split, SplitBatch, Splits


class Replay(NamedTuple):
    """A call's data and settings. `associations` tell whether the data is still the same."""

    problem: Problem
    metric: PathMetric
    dataset: Dataset
    splits: Splits
    associations: Associations
    n_jobs: int | None

    def _held_out(self, alphas: Array) -> HeldOut:
        fits, X = fits_for(self.problem, self.metric, self.dataset.inputs), self.problem.X
        if not np.array_equal(np.hstack(fits.associations), np.hstack(self.associations)):
            raise InputError(
                f"{arg('X')}, {arg('y')} or the weights were changed after elastic_net_cv",
                "call best_estimate before changing them",
            )

        held_out = HeldOut(self.dataset, range(len(alphas)), False, self.splits.given_time)

        def fitted(some: list[Split]) -> list[tuple[Split, Path]]:
            return list(zip(some, fits.paths(some, alphas), strict=True))

        rounds = lazy_map(fitted, iter(self.splits), fits.batch_size, thread_count())
        for split, path in (pair for batches in rounds for batch in batches for pair in batch):
            by_alpha = self.metric.predictions(path, X[split.test])
            held_out.add(SplitBatch([split]), [{"labels": x} for x in by_alpha])
            if held_out.has_enough:
                break
        return held_out

    def best_estimate(
        self, alphas: Array, margin: float, confidence_level: float, rng: Seed
    ) -> Estimate:
        """Of the largest of the `alphas` whose score is within `margin` of the best."""
        with on_threads(self.n_jobs):
            held_out = self._held_out(alphas)
        inputs, n_splits = held_out.inputs("labels"), len(held_out.sizes)
        return corrected_best(self.metric.plan, inputs, confidence_level, rng, n_splits, margin)
