import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 6))
Y = X @ [3, -2, 1, 0, 0, 0] + RNG.normal(size=120)
W = RNG.integers(0, 4, 120).astype(float)
LABELS = (Y + 2 * RNG.normal(size=120) > 1).astype(int)
CV = fm.MonteCarlo(8, rng=0)


def assert_as_sklearn(result, scoring, model, X, y, cv=CV):
    scorers = list(scoring.values())
    expected = model_selection.cross_validate(model, X, y, scoring=scorers, cv=cv)
    for ours, theirs in scoring.items():
        sign = -1 if theirs.startswith("neg_") else 1
        np.testing.assert_allclose(result[ours].samples, sign * expected[f"test_{theirs}"], 1e-9)


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.coo_matrix]
)
def test_regression_scores_match_scikit_learn(form, backend):
    scoring = {"mse": "neg_mean_squared_error", "medae": "neg_median_absolute_error", "r2": "r2"}
    y = pd.Series(Y, index=np.arange(120)[::-1])
    result = fm.cross_validate(Ridge(), form(X), y, list(scoring), cv=CV)
    assert_as_sklearn(result, scoring, Ridge(), form(X), Y)


@pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier(2)])
def test_labels_scores_and_probabilities_match_scikit_learn(model, backend):
    scoring = {"f1": "f1", "roc_auc": "roc_auc", "brier": "neg_brier_score", "accuracy": "accuracy"}
    result = fm.cross_validate(model, X, LABELS, list(scoring), cv=CV)
    assert_as_sklearn(result, scoring, model, X, LABELS)


def test_multiclass_text_labels(backend):
    X, y = make_classification(150, n_informative=4, n_classes=3, random_state=0)
    y = np.array(["c", "a", "b"])[y]
    scoring = {"f1_macro": "f1_macro", "roc_auc_ovr": "roc_auc_ovr", "log_loss": "neg_log_loss"}
    result = fm.cross_validate(LogisticRegression(), X, y, list(scoring), cv=CV)
    assert_as_sklearn(result, scoring, LogisticRegression(), X, y)


def test_several_outputs():
    y = np.column_stack([Y, X[:, 0] ** 2])
    result = fm.cross_validate(Ridge(), X, y, ["r2"], cv=CV)
    assert_as_sklearn(result, {"r2": "r2"}, Ridge(), X, y)
    y, scoring = (
        np.column_stack([LABELS, X[:, 1] > 0]),
        {"roc_auc": "roc_auc", "f1_macro": "f1_macro"},
    )
    for model in (KNeighborsClassifier(), OneVsRestClassifier(LogisticRegression())):
        result = fm.cross_validate(model, X, y, list(scoring), cv=CV)
        assert_as_sklearn(result, scoring, model, X, y)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_the_positive_class_may_sort_first(model):
    text, metrics = np.where(LABELS, "ill", "well"), ["average_precision", "recall"]
    result = fm.cross_validate(model, X, text, metrics, cv=CV, pos_label="ill")
    assert_as_sklearn(result, {name: name for name in metrics}, model, X, LABELS)
    with pytest.raises(ValueError, match="pos_label"):
        fm.cross_validate(model, X, text, ["average_precision"], cv=CV)


def test_a_threshold_applies_to_probabilities():
    result = fm.cross_validate(LogisticRegression(), X, LABELS, ["accuracy"], cv=CV, threshold=0.2)
    for score, (a, b) in zip(result["accuracy"].samples, CV.split(X), strict=True):
        p = LogisticRegression().fit(X[a], LABELS[a]).predict_proba(X[b])[:, 1]
        assert score == pytest.approx(np.mean((p >= 0.2) == LABELS[b]))


@pytest.mark.parametrize("weighted_fit", [True, False])
def test_weights_fit_and_score(weighted_fit, backend):
    models = {"plain": Ridge(), "piped": make_pipeline("passthrough", Ridge())}
    result = fm.cross_validate(
        models, X, Y, "mse", cv=CV, sample_weight=W, weighted_fit=weighted_fit
    )
    expected = []
    for a, b in CV.split(X):
        model = Ridge().fit(X[a], Y[a], sample_weight=W[a] if weighted_fit else None)
        expected.append(np.average((model.predict(X[b]) - Y[b]) ** 2, weights=W[b]))
    for estimate in result["mse"].values():
        np.testing.assert_allclose(estimate.samples, expected)


def test_a_fit_that_cannot_take_weights_is_warned_of():
    with pytest.warns(UserWarning, match="'KNeighborsRegressor' takes no sample_weight"):
        fm.cross_validate(KNeighborsRegressor(), X, Y, "mse", sample_weight=W)


def test_a_number_of_folds_stratifies_classifiers_and_respects_groups():
    y = np.arange(120) < 10
    result = fm.cross_validate(DummyClassifier(), X, y, "accuracy", cv=5)
    np.testing.assert_allclose(result["accuracy"].samples, 22 / 24)
    groups = np.arange(120) // 6
    result = fm.cross_validate(Ridge(), X, Y, "mse", groups=groups, return_predictions=True)
    assert not any(set(groups[a]) & set(groups[b]) for a, b in result.splits)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.TimeSeriesSplit(3),
        model_selection.ShuffleSplit(3, train_size=50, test_size=9, random_state=0),
    ],
)
def test_scikit_learn_splitters_and_index_pairs(cv):
    for given in (cv, list(cv.split(X)), cv.split(X)):
        result = fm.cross_validate(Ridge(), X, Y, "r2", cv=given)
        assert_as_sklearn(result, {"r2": "r2"}, Ridge(), X, Y, cv)


def test_a_class_missing_from_either_side(backend):
    y = np.r_[np.full(5, 0), LABELS[5:] + 1]
    rows, model = np.arange(120), LogisticRegression()
    splits = [(rows[40:], rows[:40]), (rows[:80], rows[80:])]
    result = fm.cross_validate(model, X, y, ["brier"], cv=splits)
    for score, (a, b) in zip(result["brier"].samples, splits, strict=True):
        p = np.zeros((40, 3))
        p[:, np.unique(y[a])] = model.fit(X[a], y[a]).predict_proba(X[b])
        assert score == pytest.approx(((p - np.eye(3)[y[b]]) ** 2).sum(axis=1).mean())


def test_undefined_splits_are_counted_and_warned_of_once(backend):
    y, cv = np.arange(120) < 6, fm.MonteCarlo(20, 0.1, rng=0)
    missing = sum(not y[test].any() for _, test in cv.split(X))
    models = {"a": LogisticRegression(), "b": LogisticRegression(C=0.1)}
    with pytest.warns(fm.UndefinedMetricWarning, match=f"in {missing} of 20 splits") as caught:
        auc = fm.cross_validate(models, X, y, "roc_auc", cv=cv)["roc_auc"]["a"]
    assert len(caught) == 1
    assert auc.n_undefined == missing == np.isnan(auc.samples).sum() > 0
    assert auc.value == pytest.approx(np.nanmean(auc.samples))


def test_every_split_gets_a_fresh_copy_and_one_prediction():
    class Counting(BaseEstimator):
        def fit(self, X, y):
            self.calls_ = [*getattr(self, "calls_", []), "fit"]
            X[:] = 0

        def predict(self, X):
            self.calls_.append("predict")
            return np.zeros(len(X))

    used = Counting()
    used.fit(X.copy(), Y)
    models = {"vandal": used, "ridge": Ridge()}
    result = fm.cross_validate(models, X, Y, ["mse", "mae", "r2"], cv=CV, return_estimators=True)
    assert [x.calls_ for x in result.estimators["vandal"]] == [["fit", "predict"]] * 8
    assert used.calls_ == ["fit"]
    assert result["r2"]["ridge"].value > 0.8


def test_it_needs_no_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
import fastmetrics as fm
assert not {"scipy", "joblib", "threadpoolctl", "numba"} & set(sys.modules)
class Mean:
    def fit(self, X, y): self.mean = y.mean()
    def predict(self, X): return [self.mean] * len(X)
with fm.config_context(backend="numpy"):
    result = fm.cross_validate(Mean(), [[0]] * 4, [0, 0, 2, 2], "mse", cv=[([0, 1], [2, 3])])
print(result["mse"].value)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) == 4


def test_out_of_fold_predictions():
    folds = fm.KFold(4, rng=0)
    result = fm.cross_validate(Ridge(), X, Y, "mse", cv=folds, return_predictions=True)
    np.testing.assert_allclose(
        result.predictions, model_selection.cross_val_predict(Ridge(), X, Y, cv=folds)
    )
    model = LogisticRegression()
    result = fm.cross_validate(model, X, LABELS, ["f1", "brier"], cv=CV, return_predictions=True)
    seen = np.full((8, 120), np.nan)
    for row, (a, b) in zip(seen, CV.split(X), strict=True):
        row[b] = model.fit(X[a], LABELS[a]).predict_proba(X[b])[:, 1]
    np.testing.assert_allclose(result.predictions, pd.DataFrame(seen).mean())
    assert np.isnan(result.predictions).any()


def test_out_of_fold_labels_are_voted_on():
    y = ["a", "a", "b", "c"]
    splits = [([0], [3]), ([2], [3, 0]), ([1], [3])]
    result = fm.cross_validate(
        DummyClassifier(), X[:4], y, "accuracy", cv=splits, return_predictions=True
    )
    assert result.predictions.tolist() == ["b", None, None, "a"]


def test_intervals_comparisons_and_choices():
    models = {"mean": DummyRegressor(), "firm": Ridge(3), "loose": Ridge(0.1)}
    result = fm.cross_validate(models, X, Y, ["mse", "r2"], cv=CV, confidence_level=0.9)
    firm, loose = (result["mse"][name] for name in ("firm", "loose"))
    factor = np.sqrt(1 / 8 + 36 / 84)
    interval = stats.t.interval(0.9, 7, firm.samples.mean(), factor * firm.samples.std(ddof=1))
    np.testing.assert_allclose((firm.low, firm.high), interval)
    gap, found = firm.samples - loose.samples, result.compare("firm", "loose")["mse"]
    assert found.value == pytest.approx(gap.mean())
    assert found.pvalue == pytest.approx(
        2 * stats.t.sf(abs(gap.mean()) / gap.std(ddof=1) / factor, 7)
    )
    assert result.compare("firm", "firm")["mse"].pvalue == 1
    assert loose.value < firm.value < loose.value + loose.standard_error
    assert result.best("mse") == result.best("r2") == "loose"
    assert result.best("mse", rule="1se") == result.best("r2", rule="1se") == "firm"
    assert result.to_pandas()["model"].tolist() == np.repeat(list(models), 2).tolist()
    assert "standard_error" in repr(result)
    with pytest.raises(KeyError, match="no model named 'lax'"):
        result.compare("firm", "lax")


class Column:
    """Predicts one of its features."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        pass

    def predict(self, X):
        return X[:, self.column]


def test_nadeau_bengio_figures(reference):
    scores = reference.data("nadeau_bengio_scores.csv")
    # Split k tests ten copies of row k, where each model's error is its published score.
    features, rows = scores.to_numpy().repeat(10, axis=0), np.arange(1000)
    splits = [(np.roll(rows, -10 * k)[10:100], rows[10 * k : 10 * k + 10]) for k in range(100)]
    models = {name: Column(k) for k, name in enumerate(scores)}
    result = fm.cross_validate(models, features, np.zeros(1000), "mae", cv=splits)
    case = reference.cases["nadeau_bengio/intervals"]
    for level, expected in zip(case["params"]["levels"], case["expected"], strict=True):
        gap = result.compare("rbf", "linear", confidence_level=level)["mae"]
        np.testing.assert_allclose((gap.low, gap.high), expected, atol=case["atol"], rtol=0)
    case = reference.cases["nadeau_bengio/pairwise"]
    gaps = [result.compare(*pair)["mae"] for pair in case["params"]["pairs"]]
    found = {
        "t": [gap.value / gap.standard_error for gap in gaps],
        "p_one_sided_bonferroni": [min(6 * gap.pvalue / 2, 1) for gap in gaps],
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, case["expected"][name], atol=case["atol"], rtol=0)


def test_equal_models_are_seldom_called_different():
    rng, corrected, naive = np.random.default_rng(0), [], []
    for seed in range(100):
        models, cv = {"a": Column(0), "b": Column(1)}, fm.MonteCarlo(60, rng=seed)
        result = fm.cross_validate(models, rng.normal(size=(80, 2)), np.zeros(80), "mse", cv=cv)
        gap = result.compare("a", "b")["mse"]
        corrected.append(gap.pvalue < 0.05)
        naive.append(stats.ttest_1samp(gap.samples, 0).pvalue < 0.05)
    assert sum(corrected) <= 10 and sum(naive) >= 50


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, sparse.csc_array])
def test_screening_and_standardising_match_a_pipeline(form, backend):
    features = np.column_stack([np.full(120, 0.1), X * (np.abs(X) > 0.3) * np.logspace(-3, 3, 6)])
    result = fm.cross_validate(
        Ridge(30, tol=1e-12), form(features), Y, "r2", cv=CV, screen=4, standardize=True
    )
    pipeline = make_pipeline(SelectKBest(f_regression, k=4), StandardScaler(), Ridge(30))
    assert_as_sklearn(result, {"r2": "r2"}, pipeline, features[:, 1:], Y)
    assert result.selected.shape == (8, 4)


def test_screening_for_several_classes_ignores_their_coding():
    X, y = make_classification(150, 30, n_informative=5, n_classes=4, random_state=0)
    result = fm.cross_validate(DummyClassifier(), X, y, "accuracy", cv=CV, screen=6)
    for kept, (a, _) in zip(result.selected, CV.split(X), strict=True):
        assert (
            kept.tolist() == SelectKBest(f_classif, k=6).fit(X[a], y[a]).get_support(True).tolist()
        )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_weights_prepare_features_as_repeated_rows_do(form):
    train, test = np.arange(80), np.arange(80, 120)
    options = {"screen": 4, "standardize": True, "return_predictions": True}
    model, repeated = Ridge(30, tol=1e-12), train.repeat(W[:80].astype(int))
    weighted = fm.cross_validate(
        model, form(X), Y, "r2", cv=[(train, test)], sample_weight=W, **options
    )
    expected = fm.cross_validate(model, X, Y, "r2", cv=[(repeated, test)], **options)
    np.testing.assert_allclose(weighted.predictions, expected.predictions, 1e-7)


def test_test_rows_never_reach_the_fit():
    splits = [next(CV.split(X))]
    other_X, other_y = X.copy(), Y.copy()
    other_X[splits[0][1], 5] = other_y[splits[0][1]] = 1e9
    options = {"cv": splits, "screen": 3, "standardize": True, "return_estimators": True}
    a, b = (
        fm.cross_validate(Ridge(), *data, "mse", **options) for data in ((X, Y), (other_X, other_y))
    )
    np.testing.assert_array_equal(a.selected, b.selected)
    np.testing.assert_array_equal(a.estimators[0].coef_, b.estimators[0].coef_)


def test_screening_noise_inside_the_fold_gives_chance():
    rng, y, right, wrong = np.random.default_rng(0), np.arange(50) % 2, [], []
    for _ in range(30):
        noise, model = rng.normal(size=(50, 5000)), KNeighborsClassifier(1)
        right.append(fm.cross_validate(model, noise, y, "accuracy", screen=100)["accuracy"].value)
        leaked = SelectKBest(f_classif, k=100).fit_transform(noise, y)
        wrong.append(fm.cross_validate(model, leaked, y, "accuracy")["accuracy"].value)
    assert 1 - np.mean(right) == pytest.approx(0.5, abs=0.05)
    assert 1 - np.mean(wrong) < 0.04


def test_progress(capsys):
    fm.cross_validate(Ridge(), X, Y, "mse", cv=CV)
    assert not capsys.readouterr().err
    fm.cross_validate(Ridge(), X, Y, "mse", cv=CV, progress=True)
    assert "8/8" in capsys.readouterr().err


def test_a_failing_fit_names_its_model_and_split():
    y = np.arange(120) < 60
    splits = [next(CV.split(X)), (np.arange(50), np.arange(50, 120))]
    with pytest.raises(ValueError, match="model 'logit' failed to fit on split 1") as caught:
        fm.cross_validate({"logit": LogisticRegression()}, X, y, "accuracy", cv=splits)
    assert "class" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cv": [([0, 1, 2], [2, 3])]}, "split 0 overlap: row 2"),
        ({"cv": [([0, 119], [-1])]}, "include -1"),
        ({"cv": [([0, 1], [])]}, "test indices of split 0 are empty"),
        ({"cv": [([0.5], [1])]}, "whole numbers"),
        ({"cv": [1, 2]}, "pair of indices"),
        ({"cv": []}, "no splits"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": 121}, "121 folds from 120 rows"),
        ({"cv": [([0], [1])], "groups": np.arange(120) // 2}, "on both sides"),
        ({"cv": [([0], [1])], "sample_weight": np.arange(120)}, "every training row of split 0"),
        ({"sample_weight": -W - 1}, "sample_weight at position 0"),
        ({"y": Y[1:]}, "differ in length"),
        ({"y": np.r_[Y[1:], np.nan]}, "y at position 119"),
        ({"X": np.where(X[7, 2] == X, np.nan, X), "screen": 2}, r"position 7 \(column 2\)"),
        ({"screen": 0}, "screen must be"),
        ({"models": Ridge}, "an estimator object"),
        ({"models": {}}, "empty"),
        ({"models": Column(0), "X": X * np.nan}, "'Column' cannot be scored on split 0"),
        ({"models": RidgeClassifier(), "y": LABELS, "metrics": "brier"}, "no predict_proba"),
        ({"y": np.r_[Y[1:] ** 2, -5], "metrics": "msle", "cv": [([0], [119])]}, "position 119"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"confidence_level": 95}, "confidence_level must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        fm.cross_validate(**{"models": Ridge(), "X": X, "y": Y, "metrics": "mse"} | change)
