"""Choose between real models, watch a forecast age, judge rankings, and race scikit-learn.

The data ship with statsmodels, and are in the public domain: the RAND Health Insurance Experiment,
as prepared by Cameron and Trivedi (2005), Keeling and Whorf's CO2 readings at Mauna Loa, and
Greene and Hensher's (1997) survey of trips between Sydney, Canberra and Melbourne.
"""

import argparse
import math
import timeit
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels import datasets

import fastmetrics as fm

REPORT, PLOTS = "demo-report.html", "demo-plots.png"


def show(title: str, result: object) -> None:
    print(f"\n{title}\n{result}")


def titled(ax: Axes, title: str) -> Axes:
    ax.set_title(title, pad=28)  # high enough to clear a legend
    return ax


def patients_with_predictions() -> tuple[pd.DataFrame, list[str]]:
    """Who will see a doctor ten times or more in a year? Gives a frame and its models' columns."""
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
    return frame.assign(**cv.predictions), list(models)


def frequent_patients(axes: list[Axes]) -> None:
    frame, models = patients_with_predictions()
    columns = {"data": frame, "cluster": "person"}
    board = fm.leaderboard("frequent", models, "roc_auc", **columns)
    show(f"Finding frequent patients in {len(frame):,} records: which model ranks best?", board)

    costs = fm.Costs(fp=20, fn=300)  # made up: a needless call, and a patient missed
    cut = fm.best_threshold("frequent", board.best, costs, **columns).threshold
    show(
        f"{board.best} at its cheapest threshold, about {cut:.3f}, with 95% intervals",
        fm.evaluate(
            "frequent", board.best, ["recall", "precision"], threshold=cut, ci=True, **columns
        ),
    )
    gaps = fm.gaps(
        "frequent", board.best, "recall", threshold=cut, by="health", reference="good", **columns
    )
    show("Does it catch them equally often, whatever their health? Gaps from good health", gaps)

    features = ["health", "diseases"]
    slices = fm.slices("frequent", board.best, "log_loss", features=features, **columns)
    show("Where is its log loss highest?", slices)

    fm.plot.leaderboard(board, ax=titled(axes[0], "Which model finds frequent patients?"))
    fm.plot.gaps(gaps, ax=titled(axes[1], "Whom does it catch, by self-rated health?"))
    fm.plot.slices(slices, ax=titled(axes[2], "Where is its loss highest?"))
    fm.report(
        "frequent",
        [models[0], board.best],
        path=REPORT,
        by=frame.health + " health",
        costs=costs,
        title="Finding frequent patients",
        **columns,
    )


def ageing_forecast(ax: Axes) -> None:
    """A line with seasons, fitted once, against last year's reading plus the usual rise."""
    co2 = datasets.co2.load_pandas().data.co2.dropna()
    years = (co2.index - co2.index[0]).days.to_numpy() / 365.25
    X = np.column_stack([years, np.sin(2 * np.pi * years), np.cos(2 * np.pi * years)])
    past = co2.index.year < 1965
    line = LinearRegression().fit(X[past], co2[past])
    frame = pd.DataFrame({"week": co2.index, "co2": co2, "fitted once": line.predict(X)})[~past]
    frame["last year"] = np.interp(years - 1, years, co2)[~past] + line.coef_[0]
    models, columns = ["fitted once", "last year"], {"data": frame, "time": "week"}
    show(
        "Forecasting CO2 from 1965 on: the mean absolute error in each decade, in ppm",
        fm.evaluate("co2", models, ["mae"], every="10y", **columns),
    )
    decline = fm.decline("co2", models, ["mae"], every="1y", **columns)
    show("Has either model got worse, and since when?", decline)
    fm.plot.trend(decline, ax=titled(ax, "A CO2 forecast ages"))


def ranked_trips() -> None:
    """Each traveller is a query, with four ways to go. The relevant one is the one they chose."""
    trips = datasets.modechoice.load_pandas().data
    rules = {"cheapest first": -trips.invc, "fastest first": -(trips.invt + trips.ttme)}
    # Neighbours in the survey often chose alike, so the intervals treat its order as a series.
    options = {"query": trips.individual, "time": trips.individual}
    show(
        "Ranking air, train, bus and car for each traveller: how high is their own choice?",
        fm.evaluate(trips.choice, rules, ["hit_rate@1", "mrr"], ci=True, **options),
    )
    show("Is either rule clearly better?", fm.leaderboard(trips.choice, rules, "mrr", **options))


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
    figure = Figure(figsize=(12, 7), layout="constrained")
    *of_patients, of_forecast = figure.subplots(2, 2).ravel()
    frequent_patients(of_patients)
    ageing_forecast(of_forecast)
    ranked_trips()
    figure.savefig(PLOTS)
    race(n_rows)
    print(f"\nWrote {REPORT}, to open in a browser, and {PLOTS}.")


if __name__ == "__main__":
    main()
