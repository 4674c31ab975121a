"""What fits are given, and what is read back from them."""

import time
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn import metrics, model_selection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastmetrics as fm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X @ [3, -2, 1] + RNG.normal(size=120)
LABELS = (Y + 2 * RNG.normal(size=120) > 1).astype(int)
W = RNG.uniform(0.5, 3, 120)
CV = fm.KFold(3, rng=0)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(y=LABELS, w=W, shop=np.arange(120) % 12)


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(3, random_state=0), MultiOutputClassifier(DecisionTreeClassifier())],
)
def test_a_label_that_training_lacks_or_always_has(model):
    rows = np.arange(120)
    y, splits = np.c_[LABELS, rows >= 100, rows < 100], [(rows[:90], rows[90:])]
    result = fm.cross_validate(model, X, y, "roc_auc", cv=splits, return_predictions=True)
    assert (result.split_predictions[0][:, 1:] == [0, 1]).all()


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, np.ndarray.tolist])
def test_precomputed_kernels_are_cut_both_ways(form):
    distances = metrics.pairwise_distances(X)
    for model, matrix in [
        (SVC(kernel="precomputed"), X @ X.T),
        (model_selection.GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 2]}, cv=2), X @ X.T),
        (make_pipeline(KNeighborsClassifier(metric="precomputed")), distances),
    ]:
        expected = model_selection.cross_val_score(model, matrix, LABELS, cv=CV)
        result = fm.cross_validate(model, form(matrix), LABELS, "accuracy", cv=CV)
        np.testing.assert_allclose(result["accuracy"].samples, expected)
    with pytest.raises(ValueError, match="a column for each row"):
        fm.cross_validate(SVC(kernel="precomputed"), X, LABELS, "accuracy")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        make_pipeline(OneVsRestClassifier(LogisticRegression())),
        VotingClassifier([("nearest", KNeighborsClassifier())]),
    ],
)
def test_a_wrapper_that_cannot_pass_weights_on_is_warned_of(model, routing):
    options = {"cv": CV, "sample_weight": W}
    expected = fm.cross_validate(model, X, LABELS, "accuracy", weighted_fit=False, **options)
    with (
        sklearn.config_context(enable_metadata_routing=routing),
        pytest.warns(UserWarning, match="takes no sample_weight") as caught,
    ):
        result = fm.cross_validate(model, X, LABELS, "accuracy", **options)
    assert len(caught) == 1 and result["accuracy"] == expected["accuracy"]


def test_a_wrapper_that_routes_weights_is_fitted_with_them():
    options = {"cv": CV, "sample_weight": W}
    expected = fm.cross_validate(LogisticRegression(), X, LABELS, "brier", **options)
    with sklearn.config_context(enable_metadata_routing=True):
        model = OneVsRestClassifier(LogisticRegression().set_fit_request(sample_weight=True))
        result = fm.cross_validate(model, X, LABELS, "brier", **options)
    np.testing.assert_allclose(result["brier"].samples, expected["brier"].samples)


def test_margins_of_a_class_of_one_row_stay_finite_and_lowest():
    y = np.r_[2, LABELS[1:]]
    result = fm.cross_validate(
        SVC(),
        X,
        y,
        "top_k_accuracy(k=1)",
        cv=fm.KFold(3, repeats=3, rng=0),
        return_predictions=True,
    )
    assert np.abs(result.predictions).max() < 100 and result.predictions[0].argmin() == 2


def test_a_long_run_that_cannot_be_scored_stops_after_one_split():
    fits = []

    class Slow:
        def fit(self, X, y):
            fits.append(time.sleep(0.02))

        def predict(self, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match="cannot be scored on split 0"):
        fm.cross_validate(Slow(), X, Y, "mse", cv=fm.MonteCarlo(100), n_jobs=1)
    assert len(fits) == 1


def test_params_reach_the_fit_cut_to_its_rows():
    models = {"plain": Ridge(), "piped": make_pipeline(Ridge()), "none": Ridge()}
    params = {"plain": {"sample_weight": W}, "piped": {"ridge__sample_weight": list(W)}}
    result = fm.cross_validate(models, X, Y, "r2", cv=CV, params=params)["r2"]
    shared = fm.cross_validate(Ridge(), X, Y, "r2", cv=CV, params=params["plain"])["r2"]
    expected = model_selection.cross_val_score(Ridge(), X, Y, cv=CV, params=params["plain"])
    for found in (result["plain"], result["piped"], shared):
        np.testing.assert_allclose(found.samples, expected)
    assert not np.allclose(result["none"].samples, expected)


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "arrow", "dask", "dict", "file"])
def test_columns_by_name(kind, tmp_path):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    data = {
        "pandas": lambda: FRAME,
        "polars": lambda: pl.from_pandas(FRAME),
        "lazy": lambda: pl.from_pandas(FRAME).lazy(),
        "arrow": lambda: pa.Table.from_pandas(FRAME),
        "dask": lambda: dd.from_pandas(FRAME, 3),
        "dict": lambda: FRAME.to_dict("list"),
        "file": lambda: tmp_path / "rows.parquet",
    }[kind]()
    model = LogisticRegression()
    result = fm.cross_validate(
        model,
        ["a", "b", "c"],
        "y",
        ["roc_auc", fm.Costs(fp=2, fn="w")],
        data=data,
        groups="shop",
        sample_weight="w",
    )
    expected = fm.cross_validate(
        model, X, LABELS, ["roc_auc", fm.Costs(fp=2, fn=W)], groups=FRAME.shop, sample_weight=W
    )
    for name in ("roc_auc", "cost"):
        np.testing.assert_allclose(result[name].samples, expected[name].samples)
    with pytest.raises(ValueError, match="'d'"):
        fm.cross_validate(model, ["a", "d"], "y", "f1", data=data)
    with pytest.raises(ValueError, match="both y and a feature"):
        fm.cross_validate(model, ["a", "y"], "y", "f1", data=data)


def test_rows_with_a_missing_value_are_dropped_on_request():
    gaps = FRAME.assign(a=FRAME.a.where(FRAME.index != 3), w=FRAME.w.where(FRAME.index != 9))
    with pytest.warns(UserWarning, match="dropped 2 of 120"):
        result = fm.cross_validate(Ridge(), ["a", "b"], "w", "mse", data=gaps, drop_missing=True)
    assert result == fm.cross_validate(Ridge(), ["a", "b"], "w", "mse", data=gaps.dropna())
    with pytest.raises(ValueError, match="changes the row numbers"):
        fm.cross_validate(Ridge(), X, Y, "mse", cv=list(CV.split(X)), drop_missing=True)


def test_named_features_keep_their_types_and_the_time_index():
    frame = FRAME.assign(shop=FRAME.shop.astype(str)).set_index(pd.date_range("2024", periods=120))
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), Ridge())
    assert "time index" in fm.cross_validate(model, frame.columns[-1:], "a", "mse", data=frame).note


def test_costs_functions_and_a_threshold_per_model():
    def worst_miss(y, y_prob):
        return np.abs(y - y_prob).max()

    def errors(y, p):
        return np.sum(y != p)

    models, cuts = (
        {"low": LogisticRegression(), "high": LogisticRegression()},
        {"low": 0.2, "high": 0.8},
    )
    chosen = [fm.Costs(fp=2, fn=W), worst_miss, errors, metrics.roc_auc_score]
    result = fm.cross_validate(models, X, LABELS, chosen, cv=CV, threshold=cuts)
    for k, (a, b) in enumerate(CV.split(X)):
        y, p = LABELS[b], LogisticRegression().fit(X[a], LABELS[a]).predict_proba(X[b])[:, 1]
        for name, cut in cuts.items():
            cost = 2 * np.sum((p >= cut) & (y == 0)) + W[b][(p < cut) & (y == 1)].sum()
            expected = [cost, worst_miss(y, p), errors(y, p > 0.5), metrics.roc_auc_score(y, p)]
            np.testing.assert_allclose([result[x][name].samples[k] for x in result], expected)


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda: fm.cross_validate(Ridge(), X, Y, scoring="r2"), "metrics="),
        (lambda: fm.cross_validate(Ridge(), X, Y, "r2", random_state=0), "rng="),
        (lambda: fm.cross_validate(Ridge(), X, Y, "r2", fit_params={}), "params="),
        (lambda: fm.KFold(5, random_state=0), "rng="),
        (lambda: fm.MonteCarlo(5, random_state=0), "rng="),
        (lambda: fm.train_test_split(X, random_state=0), "rng="),
        (lambda: fm.RollingOrigin(max_train_size=9), "window="),
        (lambda: fm.scorer(scoring="f1"), "metric="),
    ],
)
def test_a_familiar_keyword_is_answered_with_ours(call, ours):
    with pytest.raises(TypeError, match=ours):
        call()


def test_a_partial_of_a_label_function_follows_the_threshold():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y, model = X.sum(axis=1) > 1, LogisticRegression(C=0.05)
    metrics = {"given": partial(fm.fbeta_score, beta=2), "ours": "fbeta(beta=2)"}
    found = fm.cross_validate(model, X, y, metrics, cv=fm.KFold(3, rng=0), threshold=0.2)
    assert found["given"].value == pytest.approx(found["ours"].value)
    expected = fm.fbeta_score(y, model.fit(X, y).predict_proba(X)[:, 1] >= 0.2, beta=2)
    assert fm.scorer(metrics["given"], threshold=0.2)(model, X, y) == pytest.approx(expected)
