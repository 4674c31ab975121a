"""What intervals cost, against our own call without them."""

from functools import partial

import numpy as np

import fastmetrics as fm
from bench import data
from bench.harness import Case, Race, close

RESAMPLED = {"metrics": ["roc_auc"], "n_resamples": 1000, "rng": 0}


def _groups(n):
    return np.random.default_rng(0).integers(0, 1000, n)


def with_intervals(grouped, n=10_000_000):
    (y, p), metrics = data.scores(n), ["roc_auc", "log_loss", "f1"]
    by = _groups(n) if grouped else None

    def values(ci):
        found = fm.evaluate(y, p, metrics, by=by, ci=ci)
        return [found.estimates(name).value for name in metrics]

    return Race(partial(values, True), {"no intervals": partial(values, False)})


def bootstrap_by_group(n=100_000):
    (y, p), by = data.scores(n), _groups(n)

    def error(by):
        """Of the whole, or of the mean over the groups, which is much the same."""
        errors = fm.bootstrap(y, p, by=by, **RESAMPLED).estimates("roc_auc").samples.std(axis=-1)
        return np.linalg.norm(errors) / errors.size

    return Race(partial(error, by), {"no groups": partial(error, None)}, partial(close, rtol=0.1))


def permutation_test(n=100_000):
    y, p = data.scores(n)
    other = (p + np.roll(p, 1)) / 2
    baseline = fm.roc_auc_score(y, other)
    return Race(
        lambda: (
            baseline + fm.compare(y, p, other, method="permutation", **RESAMPLED)["roc_auc"].value
        ),
        {"one bootstrap": lambda: fm.bootstrap(y, p, **RESAMPLED)["roc_auc"].value},
    )


def many_classes(n=500_000, n_classes=5000):
    rng = np.random.default_rng(0)
    y, wrong = rng.integers(n_classes, size=(2, n))
    p, metrics = np.where(rng.random(n) < 0.7, y, wrong), ["f1_macro", "mcc"]

    def values(ci):
        found = fm.evaluate(y, p, metrics, ci=ci)
        return [found.estimates(name).value for name in metrics]

    return Race(partial(values, True), {"no intervals": partial(values, False)})


CASES = [
    Case("`ci=True`: AUC, log loss and F1, 10M rows", partial(with_intervals, False), 0.5, 0.77),
    Case("`ci=True`: the same in 1,000 groups", partial(with_intervals, True), 0.5, 0.77),
    Case("`ci=True`: macro F1 and MCC of 5,000 classes, 500k rows", many_classes, 0.05, 0.25),
    Case("Bootstrap AUC by 1,000 groups, 100k rows x 1,000", bootstrap_by_group, 0.25, 0.5),
    Case("Permutation test of AUC, 100k rows x 1,000", permutation_test, 0.25, 0.4),
]
