"""Thresholds against our own AUC; slices, leaderboards and gaps against other ways to get them."""

from functools import partial
from itertools import combinations

import numpy as np

import fastmetrics as fm
from bench.harness import Case, Race, close

OUR_AUC = "our AUC"


def scored(n):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.3).astype(int)
    return rng, y, 1 / (1 + np.exp(1.5 - 1.5 * y - rng.normal(size=n)))


def threshold_race(n, by_row=False, n_resamples=None):
    rng, y, s = scored(n)
    objective = fm.Costs(fp=1, fn=rng.gamma(2, 2, n)) if by_row else "f1"
    peer = partial(fm.roc_auc_score, y, s)
    if n_resamples:
        peer = partial(fm.bootstrap, y, s, ["roc_auc"], n_resamples=n_resamples, rng=0)

    def is_the_best_of_the_table(best, _):
        values = fm.threshold_table(y, s, {"objective": objective})["objective"]
        close(best.value, values.min() if by_row else values.max())

    ours = partial(fm.best_threshold, y, s, objective, n_resamples=n_resamples, rng=0)
    return Race(ours, {OUR_AUC: peer}, is_the_best_of_the_table)


def slices_race():
    rng, n = np.random.default_rng(0), 1_000_000
    features = {f"f{k}": rng.integers(8, size=n) for k in range(12)}
    y = rng.normal(size=n)
    p = y + rng.normal(size=n) * np.where((features["f2"] == 3) & (features["f7"] == 5), 1.5, 1)

    def loop():
        loss, worst = (y - p) ** 2, []
        for a, b in combinations(features.values(), 2):
            cell = a * 8 + b
            worst.append((np.bincount(cell, loss) / np.bincount(cell)).max())
        return [max(worst)]

    def ours():
        return fm.slices(y, p, "mse", features=features, depth=2)["value"].tolist()

    return Race(ours, {"a bincount loop": loop})


def leaderboard_race():
    from arch.bootstrap import MCS

    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    models = {k: y + rng.normal(size=2000) * (1 + k / 100) for k in range(100)}
    losses = np.column_stack([(y - p) ** 2 for p in models.values()])

    def confidence_set():
        found = MCS(losses, 0.05, reps=1000, block_size=1, method="max", seed=0)
        found.compute()
        return found.included

    def ours():
        board = fm.leaderboard(y, models, "mse")
        return board["model"][board["tied"]].tolist()

    def keep_the_best_and_few_others(*sets):
        assert all(losses.mean(axis=0).argmin() in x and max(x) < 30 for x in sets)

    return Race(ours, {"arch": confidence_set}, keep_the_best_and_few_others)


def gaps_race():
    from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate

    rng, y, s = scored(10_000)
    flags, group = (s >= 0.5).astype(int), rng.choice(list("ABCDEF"), len(y))
    rates = {"recall": true_positive_rate, "fpr": false_positive_rate}

    def peer():
        options = {"n_boot": 100, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        frame = MetricFrame(
            metrics=rates, y_true=y, y_pred=flags, sensitive_features=group, **options
        )
        frame.difference_ci()
        return frame.difference().to_dict()

    def ours():
        return {name: x.value for name, x in fm.gaps(y, flags, list(rates), by=group).items()}

    return Race(ours, {"fairlearn": peer})


CASES = [
    Case(
        "Best threshold for F1, 10M rows", partial(threshold_race, 10**7), 1 / 2, 1 / 1.3, OUR_AUC
    ),
    Case(
        "Best threshold for costs per row, 10M rows",
        partial(threshold_race, 10**7, by_row=True),
        1 / 4,
        1 / 2,
        OUR_AUC,
    ),
    Case(
        "Best threshold, 100k rows x 1,000 resamples",
        partial(threshold_race, 100_000, n_resamples=1000),
        1 / 6,
        1 / 3,
        OUR_AUC,
    ),
    Case("Slices of MSE, 1M rows, 12 features of 8 values, in pairs", slices_race, 2, 6),
    Case("Leaderboard, 100 models, 2,000 rows", leaderboard_race, 2, 5),
    Case("Gaps in two rates with intervals, 10k rows, 6 groups", gaps_race, 1000, 5000),
]
