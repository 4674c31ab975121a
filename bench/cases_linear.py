"""The linear models against scikit-learn, R's glmnet, glmnet-rs and adelie.

Both sides get the same splits and penalties, and each runs at its own default tolerance. adelie
pins NumPy below 2, so it is in no extra: `pip install --no-deps adelie`, and IPython for it.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNetCV, LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm
from bench.harness import Case, Race, SelfTimed, compile_bytecode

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


def first_call():
    """Each side in a new process with an empty compile cache, imports included."""
    data = "import numpy as np; X = np.random.default_rng(0).normal(size=(442, 11)); y = X.sum(1)"
    ours = "import fastmetrics as fm; print(fm.elastic_net_cv(X[:, 1:], y, cv=10).mean.min())"
    theirs = (
        "from sklearn.linear_model import ElasticNetCV\n"
        "print(ElasticNetCV(cv=10).fit(X[:, 1:], y).mse_path_.mean(axis=1).min())"
    )

    def process(code):
        with tempfile.TemporaryDirectory() as cache:
            command, environment = (
                [sys.executable, "-c", f"{data}\n{code}"],
                {"NUMBA_CACHE_DIR": cache},
            )
            return float(subprocess.check_output(command, env=os.environ | environment))

    compile_bytecode()
    return Race(partial(process, ours), {"ElasticNetCV": partial(process, theirs)}, within(0.05))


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


def against_ports(X, y, family, l1_ratio, n_folds, rtol):
    """Whichever of glmnet-rs and adelie are installed, on the folds that adelie draws itself."""
    X, binomial = (X - X.mean(axis=0)) / X.std(axis=0), family == "binomial"
    fold, by_column = np.empty(len(y), int), np.asfortranarray(X)
    fold[np.random.RandomState(0).permutation(len(y))] = np.arange(len(y)) // (len(y) // n_folds)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": False}
    fit = partial(fm.elastic_net_cv, X, y, cv=splits, **options)
    alphas = fit().alphas

    def glmnet_rs():
        from glmnetrs import cv_glmnet

        given = {"alpha": l1_ratio, "lambda_": alphas, "standardize": False}
        return cv_glmnet(by_column, y, family=family, foldid=fold, **given).cvm / (1 + binomial)

    def adelie(n_threads):
        import adelie

        given = {"alpha": l1_ratio, "min_ratio": alphas[-1] / alphas[0], "n_threads": n_threads}
        model = getattr(adelie.glm, family)(y)
        found = adelie.cv_grpnet(
            by_column, model, n_folds=n_folds, seed=0, progress_bar=False, **given
        )
        # It spaces its own grid from the lasso's first penalty, so the curves' minima are compared.
        return found.avg_losses if binomial else 2 * found.avg_losses + np.mean(y * y)

    peers = {"glmnet-rs": glmnet_rs} if importlib.util.find_spec("glmnetrs") else {}
    if importlib.util.find_spec("adelie"):
        peers |= {f"adelie(n_threads={n})": partial(adelie, n) for n in (1, 2)}
    if not peers:
        pytest.skip("needs glmnet-rs or adelie")
    return Race(lambda: fit().mean, peers, lambda a, b: within(rtol)(a.min(), b.min()))


def wide_against_ports():
    X, signal, rng = linear_data(200, 5_000)
    return against_ports(X, signal + 0.5 * rng.normal(size=len(X)), "gaussian", 1.0, 10, 0.02)


def logistic_against_ports():
    X, signal, rng = linear_data(20_000, 50)
    y = 2 * signal + rng.logistic(size=len(X)) > 0
    return against_ports(X, y.astype(float), "binomial", 0.5, 5, 1e-3)


def closed_form(model):
    X, signal, rng = linear_data(20_000, 30)
    y, cv = signal + rng.normal(size=len(X)), fm.MonteCarlo(100)
    splits = list(cv.split(X))  # only ours pays for drawing them

    def peer(n_jobs):
        given = {"scoring": "neg_mean_squared_error", "cv": splits, "n_jobs": n_jobs}
        return -model_selection.cross_val_score(model, X, y, **given)

    peers = {f"scikit-learn(n_jobs={n_jobs})": partial(peer, n_jobs) for n_jobs in (1, -1)}
    return Race(
        lambda: fm.cross_validate(model, X, y, ["mse"], cv=cv)["mse"].samples, peers, within(1e-8)
    )


def leave_one_out():
    X, signal, rng = linear_data(2_000, 50)
    y, alphas = signal + rng.normal(size=len(X)), np.logspace(-2, 4, 20)
    models = {alpha: Ridge(alpha) for alpha in alphas.tolist()}

    def ours():
        found = fm.cross_validate(models, X, y, ["mse"], cv=model_selection.LeaveOneOut())
        return found["mse"][found.best()].value

    return Race(ours, {"RidgeCV": lambda: -RidgeCV(alphas).fit(X, y).best_score_}, within(1e-8))


CASES = [
    Case("elastic net, 50k x 50, 100 splits", tall, 10, 50),
    Case("elastic net, 442 x 10, 200 splits", small, 50, 150),
    Case("elastic net, 442 x 10, empty cache, whole process", first_call, 2, 5),
    Case("elastic net, 200 x 5,000, 10 folds", partial(wide, 0.5), 1, 2),
    Case("lasso, 200 x 5,000, 10 folds", partial(wide, 1.0), 1, 2),
    Case("logistic elastic net, 50k x 50, 10 folds", logistic, 1.5, 3),
    Case("lasso, 200 x 5,000, 10 folds, against ports", wide_against_ports, 1.5, 3),
    Case("logistic elastic net, 20k x 50, 5 folds", logistic_against_ports, 2.5, 5),
    Case("cross_validate, Ridge, 20k x 30, 100 splits", partial(closed_form, Ridge()), 10, 25),
    Case(
        "cross_validate, scaled least squares, 20k x 30, 100 splits",
        partial(closed_form, make_pipeline(StandardScaler(), LinearRegression())),
        10,
        25,
    ),
    Case("leave-one-out ridge, 2,000 x 50, 20 penalties", leave_one_out, 1, 2),
]
