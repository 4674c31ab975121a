"""Cross-validation and the elastic net against scikit-learn and R's glmnet.

Both sides get the same splits and penalties, and each runs at its own default tolerance.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNetCV, Ridge

import fastmetrics as fm
from bench.harness import Case, Race, SelfTimed

CV_GLMNET = """
suppressMessages(library(glmnet))
args <- commandArgs(trailingOnly = TRUE)
numbers <- function(name) {
  path <- file.path(args[1], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- numbers("y")
X <- matrix(numbers("X"), nrow = length(y), byrow = TRUE)
fold <- numbers("fold")
alphas <- numbers("alphas")
invisible(cv.glmnet(X[1:100, 1:5], y[1:100], family = args[2]))  # loads what the first call needs
seconds <- system.time(
  fit <- cv.glmnet(X, y, family = args[2], alpha = as.numeric(args[3]), foldid = fold,
                   lambda = alphas)
)[["elapsed"]]
writeBin(c(seconds, fit$cvm), file.path(args[1], "answer"))
"""


def linear_data(n_rows, n_features):
    """Features that share a common factor, ten of which matter."""
    rng = np.random.default_rng()
    X = rng.normal(size=(n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))
    signal = X[:, :10] @ rng.normal(size=10)
    return X, signal / signal.std(), rng


def within(rtol):
    return partial(np.testing.assert_allclose, rtol=rtol)


def against_sklearn(X, y, n_splits):
    cv = fm.MonteCarlo(n_splits)
    splits = list(cv.split(X))  # only ours pays for drawing them

    def ours():
        return fm.elastic_net_cv(X, y, cv=cv, standardize=False, alpha_min_ratio=1e-3).mean

    def peer(n_jobs):
        return ElasticNetCV(cv=splits, n_jobs=n_jobs).fit(X, y).mse_path_.mean(axis=1)

    peers = {f"ElasticNetCV(n_jobs={n_jobs})": partial(peer, n_jobs) for n_jobs in (1, -1)}
    return Race(ours, peers, within(5e-3))


def tall():
    X, signal, rng = linear_data(50_000, 50)
    return against_sklearn(X, signal + rng.normal(size=len(X)), 100)


def small():
    X, y = load_diabetes(return_X_y=True)
    return against_sklearn(X / X.std(axis=0), y, 200)


def against_glmnet(X, y, family, l1_ratio, rtol):
    if not shutil.which("Rscript"):
        pytest.skip("needs R")
    if subprocess.run(["Rscript", "-e", "library(glmnet)"], capture_output=True).returncode:
        pytest.skip("needs the R package glmnet")
    fold = np.arange(len(y)) % 10
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(10)]
    fit = partial(fm.elastic_net_cv, X, y, cv=splits, family=family, l1_ratio=l1_ratio)
    alphas = fit().alphas

    def peer():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file, values in {"X": X, "y": y, "fold": fold + 1, "alphas": alphas}.items():
                values.astype(float).tofile(folder / file)
            (folder / "cv.R").write_text(CV_GLMNET)
            subprocess.run(["Rscript", folder / "cv.R", name, family, str(l1_ratio)], check=True)
            answer = np.fromfile(folder / "answer")
        # The binomial deviance is twice the log loss.
        return SelfTimed(answer[1:] / (2 if family == "binomial" else 1), answer[0])

    return Race(lambda: fit().mean, {"cv.glmnet": peer}, within(rtol))


def wide(l1_ratio):
    X, signal, rng = linear_data(200, 5_000)
    y = signal + 0.5 * rng.normal(size=len(X))
    # glmnet divides its ridge term by the spread of y, so with a spread of one the penalties match.
    # At its default tolerance its curve is off by a percent or two at the smallest of them.
    return against_glmnet(X, y / y.std(), "gaussian", l1_ratio, 0.05)


def logistic():
    X, signal, rng = linear_data(50_000, 50)
    return against_glmnet(X, 2 * signal + rng.logistic(size=len(X)) > 0, "binomial", 0.5, 1e-3)


def cheap_estimator():
    X, y = load_diabetes(return_X_y=True)
    cv = fm.MonteCarlo(200)
    scoring = ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]

    def ours():
        result = fm.cross_validate(Ridge(), X, y, ["mse", "mae", "r2"], cv=cv)
        return [-result["mse"].samples, -result["mae"].samples, result["r2"].samples]

    def peer(n_jobs):
        found = model_selection.cross_validate(Ridge(), X, y, scoring=scoring, cv=cv, n_jobs=n_jobs)
        return [found[f"test_{name}"] for name in scoring]

    peers = {f"scikit-learn(n_jobs={n_jobs})": partial(peer, n_jobs) for n_jobs in (1, -1)}
    return Race(ours, peers, within(1e-9))


CASES = [
    Case("elastic net, 50k x 50, 100 splits", tall, 10, 25),
    Case("elastic net, 442 x 10, 200 splits", small, 50, 150),
    Case("elastic net, 200 x 5,000, 10 folds", partial(wide, 0.5), 1, 2),
    Case("lasso, 200 x 5,000, 10 folds", partial(wide, 1.0), 1, 2),
    Case("logistic elastic net, 50k x 50, 10 folds", logistic, 1.5, 3),
    Case("cross_validate, Ridge, 442 x 10, 200 splits", cheap_estimator, 2, 2),
]
