"""How often intervals hold the true value, and how often tests find a difference that is not there.

    python -m bench.coverage [--trials 2000]

It is seeded, and rewrites its table in docs/uncertainty.md.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed

import fastmetrics as fm
from bench.tables import markdown, rewrite

ROWS, CLUSTER_ROWS, POPULATION = 1000, 20, 20_000_000
METRICS = {"AUC": "roc_auc", "Average precision": "average_precision", "F1": "f1", "MSE": "mse"}
DESIGNS = ["plain", "rare positives", "weighted", "clustered"]
COLUMNS = ["Percentile", "BCa", "DeLong", "Bootstrap test", "Permutation test", "DeLong test"]


def draw(design, n, rng):
    """Truths, two equally good models' probabilities, and the options that go with the design."""
    share, cut = (0.03, 0.15) if design == "rare positives" else (0.3, 0.5)
    customer, options = np.arange(n) // CLUSTER_ROWS, {"threshold": cut}

    def noise():
        if design != "clustered":
            return rng.normal(size=n)
        return (rng.normal(size=n) + rng.normal(size=n // CLUSTER_ROWS)[customer]) / np.sqrt(2)

    chance = share
    if design == "clustered":
        chance, options["cluster"] = rng.beta(3, 7, n // CLUSTER_ROWS)[customer], customer
    if design == "weighted":
        options["sample_weight"] = rng.lognormal(0, 0.75, n)
    y, common = rng.random(n) < chance, noise()
    margins = (1.5 * y + (common + noise()) / np.sqrt(2) for _ in range(2))
    a, b = (1 / (1 + (1 - share) / share * np.exp(1.125 - 1.5 * x)) for x in margins)
    return y, a, b, options


def trial(design, truth, seed):
    rng = np.random.default_rng([DESIGNS.index(design), seed])
    y, a, b, options = draw(design, ROWS, rng)
    of_auc = {name: x for name, x in options.items() if name != "threshold"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
        intervals = {
            "Percentile": fm.bootstrap(y, a, METRICS, rng=rng, **options),
            "BCa": fm.bootstrap(y, a, METRICS, method="bca", rng=rng, **options),
            "DeLong": {"AUC": fm.delong(y, a, **of_auc)},
        }
        tests = {
            "Bootstrap test": fm.compare(y, a, b, METRICS, rng=rng, **options),
            "Permutation test": fm.compare(
                y, a, b, METRICS, method="permutation", rng=rng, **options
            ),
            "DeLong test": fm.compare(y, a, b, {"AUC": "roc_auc"}, method="delong", **of_auc),
        }
    hits = {
        (k, m): x.low <= truth[m] <= x.high
        for k, found in intervals.items()
        for m, x in found.items()
    }
    return hits | {(k, m): x.pvalue <= 0.05 for k, found in tests.items() for m, x in found.items()}


def rows_of(design, n_trials):
    y, a, _, options = draw(design, POPULATION, np.random.default_rng(DESIGNS.index(design)))
    options.pop("cluster", None)
    truth, counts = dict(fm.evaluate(y, a, METRICS, **options)), defaultdict(int)
    for outcome in Parallel(-1)(delayed(trial)(design, truth, seed) for seed in range(n_trials)):
        for cell, happened in outcome.items():
            counts[cell] += happened
    for metric in METRICS:
        cells = [(column, metric) for column in COLUMNS]
        yield [
            design,
            metric,
            *(f"{100 * counts[x] / n_trials:.1f}" if x in counts else "" for x in cells),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    n_trials = parser.parse_args().trials
    table = markdown(
        ["Data", "Metric", *COLUMNS], [x for design in DESIGNS for x in rows_of(design, n_trials)]
    )
    error = 100 * np.sqrt(0.05 * 0.95 / n_trials)
    text = (
        f"Percentages of {n_trials:,} trials, each with a standard error of {error:.1f}.\n\n{table}"
    )
    print(text)
    rewrite("docs/uncertainty.md", "coverage", text)
