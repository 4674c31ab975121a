"""How often intervals hold the true value, and how often tests find a difference that is not there.

    python -m bench.coverage [--trials 500] [--random 24] [--first-seed 0] [--only TEXT]

It is seeded. Without --only it rewrites docs/coverage.md and docs/coverage-random.md.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import fastmetrics as fm
from bench.coverage_cells import FRIENDLY, HARD, TESTS, random_cell
from bench.tables import markdown, rewrite

POPULATION, PLAIN_RESAMPLES = 2_000_000, 1000
PLAIN_TRIALS = 100  # the percentile bootstrap is only a yardstick, and the slowest part


def truth_of(cell):
    """The top k of n rows stands for that share of the population."""
    y, a, _, options = cell.draw(np.random.default_rng(0), POPULATION)
    options = {name: x for name, x in options.items() if name not in ("cluster", "time")}
    scaled = {x: x.replace("k=10", f"k={10 * POPULATION // cell.n}") for x in cell.metrics}
    return dict(fm.evaluate(y, a, scaled, **options)) | (cell.truth or {})


def _trials(cell, n_trials, call):
    """By (trial, metric): low, high and p-value."""
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in range(n_trials):
            y, a, b, options = cell.draw(np.random.default_rng([cell.n, seed]), cell.n)
            results = call(y, a, b, {x: x for x in cell.metrics}, rng=seed, **options).values()
            found.append([(x.low, x.high, x.pvalue) for x in results])
    return np.array(found, float).transpose(2, 0, 1)


def _safe(y, a, _, metrics, **options):
    return fm.evaluate(y, a, metrics, ci=True, **options)


def _plain(y, a, _, metrics, **options):
    return fm.bootstrap(y, a, metrics, method="percentile", n_resamples=PLAIN_RESAMPLES, **options)


def _percent(happened, values):
    """Among the trials that gave an answer."""
    return 100 * happened.sum(axis=0) / np.isfinite(values).sum(axis=0).clip(1)


def coverage(cell, n_trials):
    """For each metric: its coverage, the percentile bootstrap's, and its width against that."""
    truth = np.array(list(truth_of(cell).values()))
    (low, high, _), (plain_low, plain_high, _) = (
        _trials(cell, size, call) for size, call in ((n_trials, _safe), (PLAIN_TRIALS, _plain))
    )
    with np.errstate(divide="ignore"):
        widths = np.nanmean((high - low)[:PLAIN_TRIALS], 0) / np.nanmean(plain_high - plain_low, 0)
    covered = _percent((low <= truth) & (truth <= high), low)
    return covered, _percent((plain_low <= truth) & (truth <= plain_high), plain_low), widths


def false_positives(cell, n_trials):
    *_, pvalue = _trials(cell, n_trials, partial(fm.compare, keep_samples=False))
    return (_percent(pvalue <= 0.05, pvalue),)


def _table(cells, measure, columns, n_trials, n_jobs):
    found = Parallel(n_jobs)(delayed(measure)(cell, n_trials) for cell in cells)
    rows = [
        [
            cell.name * (k == 0),
            f"`{metric}`",
            *(f"{x[k]:{form}}" for x, form in zip(each, columns.values(), strict=True)),
        ]
        for cell, each in zip(cells, found, strict=True)
        for k, metric in enumerate(cell.metrics)
    ]
    return markdown(["Data", "Metric", *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--random", type=int, default=24, help="how many settings to draw")
    parser.add_argument("--first-seed", type=int, default=0, help="of those settings")
    parser.add_argument("--only", default="", help="text in a table's or a cell's name")
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    of_intervals = coverage, {"Coverage": ".1f", "Percentile": ".0f", "Width": ".2f"}
    drawn = [random_cell(given.first_seed + k) for k in range(given.random)]
    tables = {
        "friendly": (FRIENDLY, *of_intervals),
        "hard": (HARD, *of_intervals),
        "tests": (TESTS, false_positives, {"False positives": ".1f"}),
        "random": (drawn, *of_intervals),
    }
    error = 100 * np.sqrt(0.05 * 0.95 / given.trials)
    note = f"Percentages of {given.trials:,} trials, each with a standard error of {error:.1f}."
    for name, (cells, *how) in tables.items():
        if cells := [x for x in cells if given.only in f"{name} {x.name}"]:
            print(text := f"{note}\n\n{_table(cells, *how, given.trials, given.jobs)}", flush=True)
            if not given.only:
                page = "docs/coverage-random.md" if name == "random" else "docs/coverage.md"
                rewrite(page, name, text)


if __name__ == "__main__":
    main()
