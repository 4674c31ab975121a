"""Take real predictions to a decision, watch a forecast age, and race scikit-learn.

The data ship with statsmodels, and are in the public domain: the RAND Health Insurance Experiment,
as prepared by Cameron and Trivedi (2005), and Keeling and Whorf's CO2 readings at Mauna Loa.
"""

import argparse
import math
import timeit
from functools import partial

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels import datasets

import fastmetrics as fm


def show(title: str, result: object) -> None:
    print(f"\n{title}\n{result}")


def frequent_patients() -> None:
    """Who will see a doctor ten times or more in a year?"""
    frame = datasets.randhie.load_pandas().data
    X = frame.drop(columns="mdvis")
    frame["frequent"] = frame.mdvis >= 10
    rating = [frame.hlthp == 1, frame.hlthf == 1, frame.hlthg == 1]
    frame["health"] = np.select(rating, ["poor", "fair", "good"], "excellent")
    frame["diseases"] = frame.disea
    # A person has a row for each year but no id, so rows with equal features are kept together.
    frame["person"] = X.groupby(list(X)).ngroup()
    models = {
        "Neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(25)),
        "Naive Bayes": GaussianNB(),
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    options = {"groups": frame.person, "return_predictions": True, "n_jobs": 1, "rng": 0}
    cv = fm.cross_validate(models, X, frame.frequent, ["brier"], cv=5, **options)
    frame = frame.assign(**cv.predictions)
    columns = {"data": frame, "cluster": "person"}
    show(
        f"Finding frequent patients among {len(frame):,}: which model ranks them best?",
        fm.leaderboard("frequent", list(models), "roc_auc", **columns),
    )
    show(
        "Logistic regression by self-rated health, with 95% intervals",
        fm.evaluate(
            "frequent", "Logistic regression", ["roc_auc"], by="health", ci=True, **columns
        ),
    )
    features = ["health", "diseases"]
    show(
        "Where are its probabilities furthest off?",
        fm.slices("frequent", "Logistic regression", "log_loss", features=features, **columns),
    )
    path = fm.report(
        "frequent",
        ["Neighbours", "Logistic regression"],
        path="demo-report.html",
        by=frame.health + " health",
        costs=fm.Costs(fp=20, fn=300),  # made up: a needless call, and a patient missed
        title="Finding frequent patients",
        **columns,
    )
    print(f"\nWrote {path}; open it in a browser.")


def ageing_forecast() -> None:
    """A line with seasons, fitted once, against last year's reading plus the usual rise."""
    co2 = datasets.co2.load_pandas().data.co2.dropna()
    years = (co2.index - co2.index[0]).days.to_numpy() / 365.25
    X = np.column_stack([years, np.sin(2 * np.pi * years), np.cos(2 * np.pi * years)])
    past = co2.index.year < 1965
    line = LinearRegression().fit(X[past], co2[past])
    frame = pd.DataFrame({"week": co2.index, "co2": co2, "fitted once": line.predict(X)})[~past]
    frame["last year"] = np.interp(years - 1, years, co2)[~past] + line.coef_[0]
    models, periods = ["fitted once", "last year"], {"time": "week", "every": "1y"}
    show(
        "Forecasting CO2 from 1965 on: has either model got worse?",
        fm.decline("co2", models, ["mae"], data=frame, **periods),
    )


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
    frequent_patients()
    ageing_forecast()
    race(n_rows)


if __name__ == "__main__":
    main()
