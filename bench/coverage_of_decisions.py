"""How often thresholds, bands, leaderboards, gaps, slices and segments say something true.

    python -m bench.coverage_of_decisions [--trials 200] [--only slices]

It is seeded. Run whole, it rewrites its table in docs/coverage-decisions.md.
"""

import argparse
import warnings
from functools import cache, partial
from importlib import import_module

import numpy as np
from joblib import Parallel, delayed
from scipy.special import ndtr, ndtri

import fastmetrics as fm
from bench.tables import markdown, rewrite

CLUSTER_ROWS = 20


def binormal(rng, n, share, distance, design="plain"):
    """Truths, scores with unit variance in each class, and the design's options."""
    y, noise, options = rng.random(n) < share, rng.normal(size=n), {}
    if design == "clusters":
        options["cluster"] = cluster = np.arange(n) // CLUSTER_ROWS
        noise = 0.8 * noise + 0.6 * rng.normal(size=cluster[-1] + 1)[cluster]
    if design == "weights":
        options["sample_weight"] = rng.lognormal(0, 1.5, n)
    return y, noise + distance * y, options


def true_values(cut, share, distance):
    recall, fpr = ndtr(distance - cut), ndtr(-cut)
    flagged = share * recall + (1 - share) * fpr
    return {
        "recall": recall,
        "fpr": fpr,
        "precision": share * recall / flagged,
        "f1": 2 * share * recall / (share + flagged),
        "youden": recall - fpr,
    }


def limit_holds(objective, at_least, n, share, distance, design, rng):
    y, s, options = binormal(rng, n, share, distance, design)
    try:
        best = fm.best_threshold(y, s, objective, at_least=at_least, guarantee=0.95, **options)
    except ValueError:  # it promises nothing
        return True
    truth = true_values(best.threshold, share, distance)
    return all(truth[name] >= bound for name, bound in at_least.items())


@cache
def true_threshold(objective, share, distance):
    cuts = np.linspace(-3, 7, 100_001)
    return cuts[true_values(cuts, share, distance)[objective].argmax()]


def threshold_covered(objective, n, share, distance, design, rng):
    y, s, options = binormal(rng, n, share, distance, design)
    y[:2], s[:2] = True, rng.normal(distance, 1, 2)
    best = fm.best_threshold(y, s, objective, n_resamples=200, rng=rng, **options)
    return best.low <= true_threshold(objective, share, distance) <= best.high


def band_covers(axis, at, n, share, distance, design, rng):
    y, s, options = binormal(rng, n, share, distance, design)
    y[:2], s[:2] = True, rng.normal(distance, 1, 2)
    band = fm.roc_band if axis == "fpr" else fm.pr_band
    (point,) = band(y, s, **{axis: [at]}, n_resamples=200, rng=rng, **options)
    truth = true_values(distance * (axis == "recall") - ndtri(at), share, distance)
    return point["low"] <= truth["recall" if axis == "fpr" else "precision"] <= point["high"]


def predictions(rng, metric, y, design, weak=False):
    """One of many equally good models, but where it is `weak`; and the options for it."""
    _, noise, options = binormal(rng, len(y), 0, 0, design)
    if design == "heavy tails":
        noise = rng.standard_t(3, len(y))
    if fm.metric(metric).kind == "regression":
        return y + noise * np.where(weak, 2, 1), options
    return 1 / (1 + np.exp(2 - 2 * (noise + np.where(weak, 0.3, 2) * y))), options | {
        "threshold": 0.5
    }


def equal_models_tie(metric, n_models, n, share, design, rng):
    y = rng.random(n) < share
    models = {k: predictions(rng, metric, y, design)[0] for k in range(n_models)}
    options = predictions(rng, metric, y, design)[1]
    return fm.leaderboard(y, models, metric, **options)["tied"].all()


def gap_reaches_zero(metric, n_groups, n, share, design, rng):
    y = rng.random(n) < share
    p, options = predictions(rng, metric, y, design)
    sizes = 0.6 ** np.arange(n_groups)
    by = rng.choice(n_groups, n, p=sizes / sizes.sum())
    return not fm.gaps(y, p, [metric], by=by, **options)[metric].low > 0


def features(rng, n, design):
    """With clusters, all but the last are constant within each."""
    rows = np.arange(n) // (CLUSTER_ROWS if design == "clusters" else 1)
    return {
        "region": rng.choice(list("NESW"), n)[rows],
        "age": rng.integers(20, 80, n)[rows],
        "shop": rng.integers(30, size=n).astype(str)[rows],
        "amount": rng.lognormal(size=n),
    }


def no_slice_found(metric, n, share, design, baseline, rng):
    y = rng.random(n) < share
    p, options = predictions(rng, metric, y, design)
    other = predictions(rng, metric, y, design)[0] if baseline else None
    return not len(
        fm.slices(y, p, metric, features=features(rng, n, design), baseline=other, **options)
    )


def planted_slice_found(metric, n, share, design, rng):
    """Listed alone, with at least four fifths of the rows in either it or the true slice shared."""
    y, columns = rng.random(n) < share, features(rng, n, design)
    weak = (columns["region"] == "W") & (columns["age"] >= 60)
    p, options = predictions(rng, metric, y, design, weak)
    found = fm.slices(y, p, metric, features=columns, **options)
    return len(found) == 1 and (found.mask(0) & weak).sum() >= 0.8 * (found.mask(0) | weak).sum()


def no_segment_marked(metric, n, share, design, baseline, rng):
    y = rng.random(n) < share
    (new, options), (old, _) = (predictions(rng, metric, y, design) for _ in range(2))
    by, models = features(rng, n, design)["shop"], {"new": new, "old": old}
    table = fm.segments(y, models, [metric], by=by, baseline="old" if baseline else None, **options)
    return not table["worse"].any()


def data_text(n, share, design):
    kind = {"plain": "", "clusters": f", {n // CLUSTER_ROWS} clusters"}.get(design, f", {design}")
    return f"{n:,} rows" + (f", {share:.0%} positive" if share else "") + kind


def cells():
    """The call, what should be so, the data, and a trial that says whether it was."""
    for objective, limits, *data in [
        ("precision", {"recall": 0.8}, 100, 0.2, 2, "plain"),
        ("precision", {"recall": 0.8}, 1000, 0.3, 1.2, "plain"),
        ("precision", {"recall": 0.8}, 1000, 0.3, 1.2, "weights"),
        ("precision", {"recall": 0.8}, 600, 0.3, 1.2, "clusters"),
        ("recall", {"precision": 0.7}, 1000, 0.3, 1.5, "plain"),
        ("recall", {"precision": 0.31}, 1000, 0.3, 0.0, "plain"),
        ("recall", {"f1": 0.6}, 500, 0.3, 1.8, "plain"),
    ]:
        claim = " and ".join(f"{name} >= {bound} holds" for name, bound in limits.items())
        text = data_text(*data[:2], data[3]) + ", useless scores" * (not data[2])
        yield "guarantee=0.95", claim, text, partial(limit_holds, objective, limits, *data)
    hard = [
        (100, 0.3, 3.29, "plain"),
        (500, 0.01, 1.5, "plain"),
        (1000, 0.1, 1.5, "weights"),
        (400, 0.3, 1.5, "clusters"),
    ]
    for data in hard:
        text = f"{data_text(*data[:2], data[3])}, AUC {ndtr(data[2] / 2**0.5):.2f}"
        yield (
            "best_threshold",
            "covers the best for F1",
            text,
            partial(threshold_covered, "f1", *data),
        )
        yield "roc_band", "covers at fpr 0.1", text, partial(band_covers, "fpr", 0.1, *data)
        yield "pr_band", "covers at recall 0.9", text, partial(band_covers, "recall", 0.9, *data)
    for metric, k, *data in [
        ("accuracy", 5, 500, 0.3, "plain"),
        ("accuracy", 30, 100, 0.3, "plain"),
        ("roc_auc", 5, 1000, 0.02, "plain"),
        ("mse", 10, 200, 0, "heavy tails"),
        ("log_loss", 5, 400, 0.3, "clusters"),
    ]:
        claim = f"{k} equal models all tie on {metric}"
        yield "leaderboard", claim, data_text(*data), partial(equal_models_tie, metric, k, *data)
    for metric, k, *data in [
        ("recall", 6, 10_000, 0.3, "plain"),
        ("fpr", 8, 500, 0.1, "plain"),
        ("roc_auc", 4, 2000, 0.05, "weights"),
        ("mse", 6, 1000, 0, "heavy tails"),
        ("flagged", 4, 600, 0.3, "clusters"),
    ]:
        claim = f"{metric} in {k} equal groups reaches 0"
        yield "gaps", claim, data_text(*data), partial(gap_reaches_zero, metric, k, *data)
    for metric, *data, baseline in [
        ("mae", 5000, 0, "plain", False),
        ("mse", 5000, 0, "heavy tails", False),
        ("mse", 5000, 0, "heavy tails", True),
        ("mse", 2000, 0, "clusters", False),
        ("medae", 2000, 0, "plain", False),
        ("log_loss", 5000, 0.02, "plain", True),
        ("recall", 5000, 0.02, "plain", False),
        ("f1", 5000, 0.02, "plain", False),
        ("balanced_accuracy", 5000, 0.02, "plain", False),
        ("recall", 5000, 0.02, "plain", True),
        ("accuracy", 5000, 0.3, "weights", False),
        ("roc_auc", 5000, 0.02, "plain", False),
        ("roc_auc", 5000, 0.05, "plain", True),
        ("roc_auc", 2000, 0.3, "clusters", False),
        ("average_precision", 5000, 0.05, "plain", False),
    ]:
        claim = f"nothing on noise: {metric}" + ", with a baseline" * baseline
        for call, trial in (("slices", no_slice_found), ("segments", no_segment_marked)):
            yield call, claim, data_text(*data), partial(trial, metric, *data, baseline)
    for metric, *data in [
        ("mse", 5000, 0, "plain"),
        ("mae", 5000, 0, "heavy tails"),
        ("medae", 5000, 0, "plain"),
        ("mse", 20_000, 0, "clusters"),
        ("log_loss", 5000, 0.3, "plain"),
        ("recall", 5000, 0.3, "plain"),
        ("roc_auc", 5000, 0.3, "plain"),
        ("roc_auc", 40_000, 0.02, "plain"),
    ]:
        claim = f"a planted slice alone: {metric}"
        yield "slices", claim, data_text(*data), partial(planted_slice_found, metric, *data)


def outcome(trial, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return bool(trial(np.random.default_rng(seed)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", default="", help="run the cells whose text holds this")
    parser.add_argument("--jobs", type=int, default=-1)
    asked, rows = parser.parse_args(), []
    for *texts, trial in sorted(cells(), key=lambda cell: cell[0]):
        if asked.only in " ".join(texts):
            found = Parallel(asked.jobs)(delayed(outcome)(trial, k) for k in range(asked.trials))
            rows.append([f"`{texts[0]}`", *texts[1:], f"{100 * np.mean(found):.1f}"])
            print(*rows[-1], sep=" | ", flush=True)
    if not asked.only:
        table = markdown(["Call", "What should be so", "Data", "Percent of trials"], rows)
        text = f"From {asked.trials:,} trials each.\n\n{table}"
        rewrite("docs/coverage-decisions.md", "decisions", text)


if __name__ == "__main__":
    # Workers find some of these functions by their module's name, which must not be __main__.
    import_module("bench.coverage_of_decisions").main()
