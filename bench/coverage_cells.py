"""The data on which intervals and tests are tried: hard cases by name, and more drawn at random."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtri


class Cell(NamedTuple):
    """`draw(rng, n)` gives the truths, one model or two equally good ones, and the options."""

    name: str
    draw: Callable
    n: int
    metrics: tuple[str, ...]
    truth: dict | None = None  # by default, the value on millions of rows


def _noise(rng, n, cluster, correlation):
    if cluster is None:
        return rng.normal(size=n)
    shared = rng.normal(size=cluster.max() + 1)[cluster]
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=n)


def _design(rng, n, weights, cluster_rows):
    options = {"sample_weight": rng.lognormal(0, weights, n)} if weights else {}
    if cluster_rows:
        options["cluster"] = np.arange(n) // cluster_rows
    return options, options.get("cluster")


def scores(
    rng,
    n,
    auc=0.8,
    share=0.3,
    fixed=False,
    law="normal",
    levels=0,
    weights=0.0,
    cluster_rows=0,
    correlation=0.3,
    recall=None,
):
    """Two models' probabilities. `fixed` holds the number of positives, and `levels` makes ties."""
    options, cluster = _design(rng, n, weights, cluster_rows)
    noise = partial(_noise, rng, n, cluster, correlation)
    y = rng.permutation(n) < share * n if fixed else noise() < ndtri(share)
    gap, common = np.sqrt(2) * ndtri(auc), noise()

    def model():
        z = (common + noise()) / np.sqrt(2)
        if law == "exponential":
            z = -np.log(expit(-1.702 * z))
            return 1 - np.exp(-z * np.where(y, auc / (1 - auc), 1) / 8)
        z = z * np.where(y, 2.0 if law == "wide positives" else 1.0, 1.0) + gap * y
        z = np.round(z * levels / 6) * 6 / levels if levels else z
        return expit(gap * z - gap * gap / 2 + np.log(share / (1 - share)))

    cut = gap / 2 if recall is None else gap - ndtri(recall)
    options["threshold"] = float(expit(gap * cut - gap * gap / 2 + np.log(share / (1 - share))))
    if law == "exponential":
        options["threshold"] = 0.3
    return y, model(), model(), options


def thinned(rng, n, kept=0.05):
    """Negatives that were sampled thinly and weighted up."""
    y, a, b, options = scores(rng, n, auc=0.95, share=0.3, recall=0.6)
    return y, a, b, options | {"sample_weight": np.where(y, 1.0, 1 / kept)}


def heavy_when_hard(rng, n):
    """The rows that are hardest to rank weigh the most."""
    y, a, b, options = scores(rng, n, auc=0.85)
    return y, a, b, options | {"sample_weight": 0.05 + abs(y - (a + b) / 2) ** 3}


def errors(rng, n, law="normal", weights=0.0, cluster_rows=0, correlation=0.3, serial=0.0):
    options, cluster = _design(rng, n, weights, cluster_rows)

    def noise():
        z = _noise(rng, n + 100 * bool(serial), cluster, correlation)
        return lfilter([np.sqrt(1 - serial**2)], [1, -serial], z)[-n:]

    y = rng.lognormal(0, 1, n) if law == "price" else 10 + 2 * noise()
    if serial:
        options["time"] = np.arange(n)

    def error():
        if law == "price":
            return 0.3 * y * noise()
        degrees = {"t(3)": 3, "t(5)": 5}.get(law)
        return noise() / (np.sqrt(rng.chisquare(degrees, n) / degrees) if degrees else 1)

    return y, y + error(), y + error(), options


def unequal_tails(rng, n):
    """Two models with one MSE: one's errors are t(3), and the other's normal."""
    y = rng.normal(size=n)
    return y, y + rng.standard_t(3, n), y + np.sqrt(3) * rng.normal(size=n), {}


def unequal_clusters(rng, n):
    """About n rows, in clusters whose sizes are lognormal(2) and 8 on average."""
    cluster = np.repeat(np.arange(n // 8), np.ceil(rng.lognormal(0, 2, n // 8)).astype(int))
    y = rng.normal(size=len(cluster))
    a, b = (y + _noise(rng, len(y), cluster, 0.3) for _ in "ab")
    return y, a, b, {"cluster": cluster}


def classes(rng, n, n_classes=50, zipf=1.0, right=0.7):
    shares = 1 / np.arange(1, n_classes + 1) ** zipf
    y, *wrong = rng.choice(n_classes, (3, n), p=shares / shares.sum())
    a, b = (np.where(rng.random(n) < right, y, x) for x in wrong)
    return y, a, b, {}


def class_scores(rng, n, shares=(0.85, 0.12, 0.03), gap=2.5):
    y = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n) + 0.5) / n))
    a, b = (np.exp(gap * np.eye(len(shares))[y] + rng.normal(size=(n, len(shares)))) for _ in "ab")
    return y, a / a.sum(axis=1, keepdims=True), b / b.sum(axis=1, keepdims=True), {}


def calibrated(rng, n, constant=False):
    p = rng.beta(1.5, 3.5, n)
    return rng.random(n) < p, p, np.full(n, 0.3) if constant else p, {}


def ranked_lists(rng, n, size=20):
    query = np.arange(n) // size
    skill = rng.gamma(2, 1, query.max() + 1)[query]
    y = (rng.random(n) < 0.1) | (np.arange(n) % size == 0)
    return y, skill * y + rng.normal(size=n), skill * y + rng.normal(size=n), {"query": query}


def _cell(name, family, n, metrics, truth=None, **settings):
    return Cell(name, partial(family, **settings), n, tuple(metrics.split()), truth)


AUC, AP, AT_FPR = "roc_auc", "average_precision", "recall_at_fpr(fpr=0.1)"
FRIENDLY = [
    _cell(
        "1,000 rows, 30% positives, AUC 0.8",
        scores,
        1000,
        f"{AUC} {AP} recall f1 accuracy mcc log_loss brier {AT_FPR} partial_auc(max_fpr=0.1)",
    ),
    _cell("1,000 normal errors", errors, 1000, "mse mae r2 medae"),
    _cell("1,000 rows, 4 even classes", classes, 1000, "f1_macro kappa", n_classes=4, zipf=0),
]
HARD = [
    _cell("Recall 0.98, 15 positives in 50", scores, 50, "recall f1 mcc", auc=0.995, recall=0.98),
    _cell(
        "Lognormal(2) weights, 10% positives",
        scores,
        1000,
        f"recall f1 {AUC} {AP} log_loss",
        share=0.1,
        weights=2,
    ),
    _cell("Negatives weighted 20 to 1", thinned, 300, f"precision accuracy {AUC} {AP}"),
    _cell("Hard rows weigh most", heavy_when_hard, 400, f"{AUC} recall"),
    _cell(
        "AUC 0.97, 100 rows", scores, 100, f"precision_at_k(k=10) {AUC} brier log_loss", auc=0.97
    ),
    _cell("50 Zipf classes, 1,000 rows", classes, 1000, "f1_macro balanced_accuracy mcc"),
    _cell("6 rows of the rarest class in 200", class_scores, 200, f"roc_auc_ovr {AP} f1_macro"),
    _cell(
        "AUC 0.95, 10 positives in 1,000",
        scores,
        1000,
        f"{AUC} {AP}",
        auc=0.95,
        share=0.01,
        fixed=True,
    ),
    _cell(
        "AUC 0.99, 30 positives in 60,000", scores, 60_000, AUC, auc=0.99, share=0.0005, fixed=True
    ),
    _cell(
        "Exponential scores, AUC 0.989, 41 rows",
        scores,
        41,
        f"{AUC} {AP}",
        auc=0.989,
        law="exponential",
    ),
    _cell(
        "AUC 0.85, 5 positives in 500",
        scores,
        500,
        f"{AT_FPR} ks {AUC} {AP}",
        auc=0.85,
        share=0.01,
        fixed=True,
    ),
    _cell("AUC 0.8, 300 positives in 1,000", scores, 1000, "ks"),
    _cell("Five distinct scores, 200 rows", scores, 200, f"{AUC} {AP}", auc=0.95, levels=5),
    _cell("A calibrated model, 200 rows", calibrated, 200, "ece", {"ece": 0.0}),
    _cell("A calibrated model, 10,000 rows", calibrated, 10_000, "ece", {"ece": 0.0}),
    _cell("A model that is not calibrated", scores, 500, "ece", law="wide positives"),
    _cell(
        "Lognormal(1) prices, 200 rows",
        errors,
        200,
        "mse mae r2 wape",
        {"mse": 0.09 * np.e**2},
        law="price",
    ),
    _cell("t(3) errors, 200 rows", errors, 200, "mse r2", {"mse": 3.0, "r2": 0.25}, law="t(3)"),
    _cell("15 normal errors", errors, 15, "mse r2 medae"),
    _cell("5 clusters, correlation 0.3", errors, 200, "mse bias r2", cluster_rows=40),
    _cell(
        "10 clusters, AUC 0.95", scores, 400, f"{AUC} {AP} recall f1 ece", auc=0.95, cluster_rows=40
    ),
    _cell("AR(1) errors, 0.8, 500 rows", errors, 500, "mse bias medae", serial=0.8),
    _cell("20 queries", ranked_lists, 400, "ndcg@10 mrr hit_rate@10"),
    _cell("200 clusters of lognormal(2) sizes", unequal_clusters, 1600, "mse", {"mse": 1.0}),
    _cell(
        "AR(1) errors, 0.9, 200 rows", errors, 200, "mse bias", {"mse": 1, "bias": 0}, serial=0.9
    ),
]
TESTS = [
    _cell("t(3) against normal errors, 200 rows", unequal_tails, 200, "mse"),
    _cell(
        "1,000 rows, 30% positives, AUC 0.8", scores, 1000, f"{AUC} {AP} f1 accuracy log_loss ks"
    ),
    _cell(
        "Models that differ on 2% of 200 rows",
        classes,
        200,
        "accuracy",
        n_classes=2,
        zipf=0,
        right=0.98,
    ),
    _cell(
        "AUC 0.95, 10 positives in 1,000",
        scores,
        1000,
        f"{AUC} {AP} recall {AT_FPR}",
        auc=0.95,
        share=0.01,
        fixed=True,
    ),
    _cell("Lognormal(2) weights", scores, 1000, f"{AUC} f1 log_loss", share=0.1, weights=2),
    _cell("Calibrated: one sharp, one constant", calibrated, 1000, "ece", constant=True),
    _cell("t(3) errors, 200 rows", errors, 200, "mse mae", law="t(3)"),
    _cell("5 clusters, correlation 0.3", errors, 200, "mse medae", cluster_rows=40),
    _cell("10 clusters, AUC 0.95", scores, 400, f"{AUC} f1", auc=0.95, cluster_rows=40),
    _cell("AR(1) errors, 0.8, 500 rows", errors, 500, "mse mae", serial=0.8),
    _cell("20 queries", ranked_lists, 400, "ndcg@10 hit_rate@10"),
]


def random_cell(seed):
    """Size, prevalence, separation, ties, tails, weights and clusters, all drawn at random."""
    rng = np.random.default_rng([7, seed])
    n = int(np.exp(rng.uniform(np.log(40), np.log(2000))))
    settings = {"weights": float(rng.choice([0, 0, 0.75, 1.5]))}
    if rng.random() < 0.3:
        settings |= {"cluster_rows": max(n // int(rng.integers(8, 60)), 2)}
    if seed % 3 == 2:
        n, law = max(n, 100), str(rng.choice(["normal", "t(5)", "price"]))
        family, metrics, settings = errors, "mse mae r2 medae", settings | {"law": law}
    else:
        family, metrics = scores, f"{AUC} {AP} recall precision f1 mcc log_loss {AT_FPR}"
        settings |= {
            "auc": round(float(1 - np.exp(rng.uniform(np.log(0.005), np.log(0.35)))), 3),
            "share": round(float(np.exp(rng.uniform(np.log(max(8 / n, 0.01)), np.log(0.5)))), 3),
            "law": str(rng.choice(["normal", "wide positives", "exponential"])),
            "levels": int(rng.choice([0, 0, 12])),
        }
    shown = ", ".join(f"{name} {value}" for name, value in settings.items() if value)
    return _cell(f"{n:,} rows, {shown}".replace("_", " "), family, n, metrics, **settings)
