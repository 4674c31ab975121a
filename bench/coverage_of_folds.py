"""How often `cross_validate`'s intervals hold the truth, and how far it flatters its winner.

    python -m bench.coverage_of_folds [--trials 1000]

It is seeded, and rewrites its table in docs/coverage-cross-validation.md.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

import fastmetrics as fm
from bench.tables import markdown, rewrite

POPULATION, TRAINING_SETS = 20_000, 100


class Discriminant:
    """Two normal classes of variance 1 in one feature."""

    def __init__(self, column=0):
        self.column, self.classes_ = column, np.array([0, 1])

    def fit(self, X, y):
        means = [X[y == k, self.column].mean() for k in (0, 1)]
        self.slope = means[1] - means[0]
        self.intercept = np.log(y.mean() / (1 - y.mean())) - self.slope * np.mean(means)
        return self

    def decision_function(self, X):
        return self.intercept + self.slope * X[:, self.column]

    def predict_proba(self, X):
        return 1 / (1 + np.exp(np.outer(self.decision_function(X), [1, -1])))

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class Cell(NamedTuple):
    """Each model has a feature of its own, in which the classes are `apart` standard deviations."""

    apart: float
    n_rows: int
    metrics: tuple[str, ...]
    prevalence: float = 0.5
    n_models: int = 1
    is_monte_carlo: bool = False

    def draw(self, n_rows, rng):
        y = (rng.permutation(n_rows) < self.prevalence * n_rows).astype(int)
        return rng.normal(size=(n_rows, self.n_models)) + self.apart * y[:, None], y

    def truths(self):
        """The mean result on new rows of a model trained on as many rows as a split has."""
        rng, found = np.random.default_rng(0), []
        for _ in range(TRAINING_SETS):
            size = round(self.n_rows * (0.7 if self.is_monte_carlo else 0.8))
            model, (X, y) = Discriminant().fit(*self.draw(size, rng)), self.draw(POPULATION, rng)
            p = model.predict_proba(X)[:, 1]
            found.append(list(fm.evaluate(y, p, self.metrics, threshold=0.5).values()))
        return np.mean(found, axis=0)

    def trial(self, truths, seed):
        """By metric: coverage, width, the errors of the mean and the estimate, and a verdict."""
        X, y = self.draw(self.n_rows, np.random.default_rng([1, seed]))
        models = {k: Discriminant(k) for k in range(self.n_models)}
        cv = fm.MonteCarlo(30, stratify=True, rng=seed) if self.is_monte_carlo else 5
        with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
            result = fm.cross_validate(models, X, y, self.metrics, cv=cv, n_jobs=1)
        rows = []
        for name, truth in zip(self.metrics, truths, strict=True):
            mean = result[name][result.best(name)]
            found = mean if self.n_models == 1 else result.best_estimate(name)
            interval = found.low <= truth <= found.high, found.high - found.low
            is_parted = not result.leaderboard(name)["tied"].all()
            rows.append([*interval, mean.value - truth, found.value - truth, is_parted])
        return rows

    def __str__(self):
        splits = "30 random splits" if self.is_monte_carlo else "5 folds"
        rows = f"{self.n_rows:,} rows, {self.prevalence:.0%} positive"
        data = f"{self.apart:g} sd apart, {rows}, {splits}"
        return data if self.n_models == 1 else f"The best of {self.n_models} equal models, {data}"


CELLS = [
    Cell(4.2, 60, ("roc_auc", "accuracy", "f1", "brier", "log_loss")),
    Cell(4.2, 60, ("roc_auc", "accuracy"), is_monte_carlo=True),
    Cell(3.5, 500, ("roc_auc", "average_precision", "recall"), prevalence=0.04),
    Cell(5, 2000, ("roc_auc", "accuracy")),
    Cell(1.2, 1000, ("roc_auc", "accuracy"), prevalence=0.3),
    Cell(0, 100, ("accuracy",), n_models=30),
    Cell(1, 100, ("accuracy", "roc_auc"), n_models=30),
]
HEADER = [
    "Data",
    "Metric",
    "Coverage",
    "Width",
    "Bias of the mean",
    "Of `best_estimate`",
    "Not all tied",
]


def rows_of(cell, n_trials):
    truths = cell.truths()
    trials = Parallel(-1)(delayed(cell.trial)(truths, seed) for seed in range(n_trials))
    for name, (covered, width, naive, bias, parted) in zip(
        cell.metrics, np.mean(trials, axis=0), strict=True
    ):
        of_choice = [f"{bias:+.3f}", f"{100 * parted:.1f}"] if cell.n_models > 1 else ["", ""]
        yield [
            str(cell),
            f"`{name}`",
            f"{100 * covered:.1f}",
            f"{width:.3f}",
            f"{naive:+.3f}",
            *of_choice,
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    n_trials = parser.parse_args().trials
    table = markdown(HEADER, [row for cell in CELLS for row in rows_of(cell, n_trials)])
    text = f"Of {n_trials:,} trials. Coverage and the last column are percentages.\n\n{table}"
    print(text)
    rewrite("docs/coverage-cross-validation.md", "coverage", text)
