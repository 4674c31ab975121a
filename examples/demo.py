"""Score real models, write a report on them, and race scikit-learn.

The data ship with scikit-learn: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and
Mangasarian, and the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004).
"""

import argparse
import math
import timeit
from functools import partial

import numpy as np
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm

FOLDS = KFold(5, shuffle=True, random_state=0)


def show(title: str, result: object) -> None:
    print(f"\n{title}\n{result}")


def breast_cancer() -> None:
    data = datasets.load_breast_cancer()
    y = data.target_names[data.target]
    models = {
        "Naive Bayes": GaussianNB(),
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    scores = {
        name: cross_val_predict(model, data.data, y, cv=FOLDS, method="predict_proba")[:, 1]
        for name, model in models.items()
    }
    old, new = scores.values()
    wanted = ["roc_auc", "recall", "brier"]
    show(
        f"Breast cancer: held-out predictions for {len(y)} tumours",
        fm.evaluate(y, scores, wanted, pos_label="malignant"),
    )
    show(
        "Logistic regression, with 95% bootstrap intervals",
        fm.bootstrap(y, new, wanted, pos_label="malignant", rng=0),
    )
    show(
        "Logistic regression minus naive Bayes",
        fm.compare(y, new, old, wanted, pos_label="malignant", rng=0),
    )
    radius = data.data[:, 0]
    path = fm.report(
        y,
        scores,
        path="demo-report.html",
        pos_label="malignant",
        by=np.where(radius > np.median(radius), "larger cell nuclei", "smaller cell nuclei"),
        costs=fm.Costs(fp=1, fn=10),  # made up, for the sake of the slider
        title="Finding malignant tumours",
    )
    print(f"\nWrote {path}; open it in a browser.")


def diabetes() -> None:
    X, y = datasets.load_diabetes(return_X_y=True)
    models = {"ridge": RidgeCV(), "neighbours": KNeighborsRegressor()}
    predicted = {name: cross_val_predict(model, X, y, cv=FOLDS) for name, model in models.items()}
    show(
        f"Diabetes: held-out predictions for {len(y)} patients",
        fm.evaluate(y, predicted, ["mae", "rmse", "r2"]),
    )
    show("Ridge minus neighbours", fm.compare(y, *predicted.values(), ["rmse"], rng=0))


def race(n_rows: int) -> None:
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.3).astype(int)
    score = 1 / (1 + np.exp(1 - 1.5 * y - rng.normal(size=n_rows)))
    actual = rng.normal(size=n_rows)
    calls = {
        "roc_auc_score": (y, score),
        "average_precision_score": (y, score),
        "f1_score": (y, (score >= 0.5).astype(int)),
        "log_loss": (y, score),
        "mean_squared_error": (actual, actual + rng.normal(size=n_rows)),
    }
    print(f"\nAgainst scikit-learn on {n_rows:,} random rows, best of two calls each.")
    print("Compile time is excluded: an untimed first call of ours checks that the answers agree.")
    print(f"{'':24}{'scikit-learn':>14}{'fastmetrics':>14}{'speed-up':>10}")
    for name, columns in calls.items():
        theirs, ours = (partial(getattr(library, name), *columns) for library in (metrics, fm))
        answer, expected = ours(), []
        slow = min(
            timeit.repeat(lambda f=theirs, out=expected: out.append(f()), number=1, repeat=2)
        )
        if not math.isclose(answer, expected[0], rel_tol=1e-9):
            raise SystemExit(f"{name} is {answer}, but scikit-learn gives {expected[0]}")
        fast = min(timeit.repeat(ours, number=1, repeat=2))
        print(f"{name:24}{1e3 * slow:>11,.1f} ms{1e3 * fast:>11,.1f} ms{slow / fast:>9,.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows in the race")
    n_rows = parser.parse_args().rows
    if n_rows < 100:
        parser.error("--rows must be at least 100")
    print("The first run compiles as it goes; later runs start at once.")
    breast_cancer()
    diabetes()
    race(n_rows)


if __name__ == "__main__":
    main()
