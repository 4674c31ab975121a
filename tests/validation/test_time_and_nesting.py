"""Splits that follow time, and searches that run inside a split."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm

RNG = np.random.default_rng(0)
GROUPS = np.arange(180) // 6
NEAR_COPIES = RNG.normal(size=(30, 5))[GROUPS] + 0.01 * RNG.normal(size=(180, 5))
NOISE = RNG.normal(size=30)[GROUPS] + 0.01 * RNG.normal(size=180)
DAY = RNG.permutation(np.arange(180) // 3)
DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(DAY, "D")


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


@pytest.mark.parametrize(("gap", "window", "size"), [(0, None, None), (2, 7, None), (1, None, 4)])
def test_rolling_origin_on_rows_in_order_is_time_series_split(gap, window, size):
    ours = fm.RollingOrigin(4, gap=gap, window=window, test_size=size)
    theirs = TimeSeriesSplit(4, gap=gap, max_train_size=window, test_size=size)
    assert listed(ours.split(range(53))) == listed(theirs.split(np.arange(53)))


@pytest.mark.parametrize(
    ("time", "gap", "window"),
    [
        (DAY, 2, 7),
        (DAY / 2, 1.0, 3.5),
        (DATES, 2, 7),
        (DATES, "2d", "1w"),
        (DATES.date, "48h", "7d"),
        (DATES.to_period("D"), "2d", "7d"),
        (pl.Series(DATES).dt.date(), "2d", "7d"),
        (DATES.tz_localize("Europe/Berlin"), "2d", "7d"),  # the clocks change on day 30
    ],
)
def test_rolling_origin_follows_times_in_any_order(time, gap, window):
    splits = fm.RollingOrigin(5, gap=gap, window=window).split(DAY, time=time)
    for origin, (train, test) in zip(range(10, 60, 10), splits, strict=True):
        assert np.array_equal(test, np.flatnonzero(np.isin(DAY, range(origin, origin + 10))))
        assert np.array_equal(train, np.flatnonzero(np.isin(DAY, range(origin - 9, origin - 2))))


def test_a_window_of_months_follows_the_calendar():
    days = pd.date_range("2024-01-01", "2024-03-31")
    ((train, _),) = fm.RollingOrigin(1, window="1mo", test_size=31).split(days, time=days)
    assert set(days[train].month) == {2} and len(train) == 29


@pytest.mark.parametrize("groups", [DAY // 4, np.arange(180) % 9])
def test_rolling_origin_keeps_both_groups_and_times_apart(groups):
    for train, test in fm.RollingOrigin(4).split(DAY, groups=groups, time=DAY):
        assert DAY[train].max() < DAY[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert len(train) > 0.5 * np.sum(DAY[test].min() > DAY)


def test_scikit_learn_takes_rolling_origin():
    cv = fm.RollingOrigin(3)
    expected = fm.cross_validate(Ridge(), NEAR_COPIES, NOISE, "r2", cv=3, time=DAY)["r2"].samples
    frame = pd.DataFrame(NEAR_COPIES, index=DATES)
    np.testing.assert_allclose(
        model_selection.cross_val_score(Ridge(), frame, NOISE, cv=cv), expected
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv).fit(NEAR_COPIES, NOISE, time=DAY)
    assert search.best_score_ == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    "index",
    [
        DATES,
        DATES.tz_localize("UTC"),
        DATES.to_period("D"),
        DATES.date,
        pd.MultiIndex.from_arrays([GROUPS, DATES]),
    ],
)
@pytest.mark.parametrize("on_y", [False, True])
def test_with_a_time_index_folds_train_only_on_the_past(index, on_y):
    X, y = pd.DataFrame(NEAR_COPIES, index=index), pd.Series(NOISE, index=index)
    data = (NEAR_COPIES, y) if on_y else (X, NOISE)
    result = fm.cross_validate(Ridge(), *data, "mae", return_predictions=True)
    assert listed(result.splits) == listed(fm.RollingOrigin(5).split(DAY, time=DAY))
    assert "trains only on rows before" in repr(result) and "time index" in result._repr_html_()
    assert not fm.cross_validate(Ridge(), *data, "mae", cv=fm.KFold(5)).note


def test_time_series_split_is_given_the_rows_in_order_and_n_counts_those_tested():
    result = fm.cross_validate(
        Ridge(), NEAR_COPIES, NOISE, "mae", cv=TimeSeriesSplit(5), time=DAY, return_predictions=True
    )
    assert all(DAY[train].max() < DAY[test].min() for train, test in result.splits)
    assert result.to_records()[0]["n"] == 150


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.RollingOrigin(5).split(range(9), time=[0, 1, 2] * 3), "3 distinct times"),
        (lambda: list(fm.RollingOrigin(2, gap=50).split(range(9))), "no rows to train on"),
        (lambda: list(fm.RollingOrigin(2, gap="1d").split(range(9))), "gap must be a number"),
        (lambda: fm.RollingOrigin(gap=-1), "gap must be"),
        (lambda: fm.RollingOrigin(window="soon"), "window must be"),
        (lambda: fm.RollingOrigin(2).split(range(3), time=[1, np.nan, 2]), "time at position 1"),
        (
            lambda: fm.RollingOrigin(2).split(range(3), time=["9/1/24", "10/1/24", "11/1/24"]),
            "time",
        ),
        (lambda: fm.RollingOrigin(2).split(range(3), time=[1, 2]), "time has 2 rows"),
    ],
)
def test_bad_times(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "inner",
    [
        fm.KFold(3, rng=0),
        model_selection.GroupKFold(3),
        model_selection.KFold(3, shuffle=True, random_state=0),
        3,
    ],
)
def test_a_nested_search_keeps_groups_whole(inner, routing):
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 60]}, cv=inner)
    models = {"bare": search, "piped": make_pipeline(StandardScaler(), search)}
    order = RNG.permutation(180)
    with sklearn.config_context(enable_metadata_routing=routing):
        result = fm.cross_validate(
            models,
            NEAR_COPIES[order],
            NOISE[order],
            "mse",
            cv=3,
            groups=GROUPS[order],
            return_estimators=True,
        )
    for fitted in result.estimators["bare"] + [x[-1] for x in result.estimators["piped"]]:
        assert fitted.cv_results_["mean_test_score"][0] < 0.5  # a leak gives R² of 0.99
        assert repr(fitted.cv) == repr(inner)


class Spy(Ridge):
    """Its first feature is the day. It fails if it is asked about a day that it has seen past."""

    def fit(self, X, y):
        self.latest_ = X[:, 0].max()
        return super().fit(X, y)

    def predict(self, X):
        assert X[:, 0].min() > self.latest_
        return super().predict(X)


@pytest.mark.parametrize("inner", [None, 3, fm.RollingOrigin(2), TimeSeriesSplit(3)])
def test_a_nested_search_trains_only_on_the_past(inner):
    search = GridSearchCV(Spy(), {"alpha": [1, 9]}, cv=inner, error_score="raise")
    day = RNG.permutation(180)
    result = fm.cross_validate(search, np.c_[day, NEAR_COPIES], NOISE, "mse", cv=2, time=day)
    assert np.isfinite(result["mse"].samples).all()


def test_other_estimators_that_split_their_rows():
    order = RNG.permutation(180)
    X, y, groups = NEAR_COPIES[order], NOISE[order], GROUPS[order]
    models = {
        "stack": StackingRegressor([("nearest", KNeighborsRegressor(1))], Ridge()),
        "lasso": LassoCV(alphas=3),
        "ridge": RidgeCV(),
    }
    fits = fm.cross_validate(models, X, y, "mse", cv=2, groups=groups, return_estimators=True)
    assert all(
        x.final_estimator_.coef_[0] < 0.7 for x in fits.estimators["stack"]
    )  # a leak gives 1
    assert fm.cross_validate(models, X, y, "mse", cv=2, time=DAY).n_splits == 2
    calibrated = CalibratedClassifierCV(LogisticRegression(), ensemble=False)
    assert fm.cross_validate(calibrated, X, y > 0, "brier", cv=2, time=DAY).n_splits == 2
    with pytest.warns(UserWarning, match="CalibratedClassifierCV inside GridSearchCV"):
        search = GridSearchCV(calibrated, {"method": ["sigmoid"]}, cv=2)
        fm.cross_validate(search, X, y > 0, "brier", cv=2, groups=groups)


def test_an_index_that_no_splitter_follows_may_have_gaps():
    X = pd.DataFrame(NEAR_COPIES, index=DATES.where(DAY > 0))
    assert fm.cross_validate(Ridge(), X, NOISE, "mse", cv=fm.KFold(3)).n_splits == 3
    with pytest.raises(ValueError, match="is missing"):
        fm.cross_validate(Ridge(), X, NOISE, "mse", cv=3)
