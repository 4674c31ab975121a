"""Real searches and real early stopping."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn import datasets, metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import fastmetrics as fm

try:
    import lightgbm
    import xgboost
except OSError as error:
    pytest.skip(f"the boosters need the system's OpenMP library: {error}", allow_module_level=True)

X, Y = datasets.make_classification(900, 8, weights=[0.8], flip_y=0.1, random_state=0)
_, CLASSES = datasets.make_classification(900, 8, n_informative=4, n_classes=3, random_state=0)
AMOUNTS = X[:, 0] + np.sin(3 * X[:, 1])
W = np.random.default_rng(0).gamma(1, size=900)
TRAIN, VALID = slice(600), slice(600, None)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        ("roc_auc", "roc_auc", Y),
        ("roc_auc", "roc_auc", np.array(["no", "yes"])[Y]),
        ("average_precision", "average_precision", Y),
        ("log_loss", "neg_log_loss", Y),
        ("f1", "f1", Y),
        ("log_loss", "neg_log_loss", CLASSES),
        ("roc_auc_ovr", "roc_auc_ovr", CLASSES),
        ("f1_macro", "f1_macro", CLASSES),
        ("mse", "neg_mean_squared_error", AMOUNTS),
    ],
)
def test_a_weighted_search_scores_as_scikit_learn_does(ours, theirs, y, routing):
    model, grid = (
        (Ridge(), {"alpha": [1, 900]}) if y is AMOUNTS else (LogisticRegression(), {"C": [0.01, 1]})
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        reference = metrics.get_scorer(theirs)
        if routing:
            model.set_fit_request(sample_weight=True)
            reference.set_score_request(sample_weight=True)
        scoring = {"ours": pickle.loads(pickle.dumps(fm.scorer(ours))), "theirs": reference}
        search = GridSearchCV(model, grid, scoring=scoring, refit="ours", cv=3, error_score="raise")
        results = search.fit(X, y, sample_weight=W).cv_results_
    np.testing.assert_allclose(results["mean_test_ours"], results["mean_test_theirs"], rtol=1e-9)


def test_a_scorer_finds_the_right_predictions():
    def both(model, y, ours, theirs):
        found, expected = (
            cross_val_score(model, X, y, scoring=x, cv=3, error_score="raise")
            for x in (ours, theirs)
        )
        np.testing.assert_allclose(found, expected)

    def recall_of_zeros(model, X, y):
        return metrics.recall_score(y == 0, model.predict_proba(X)[:, 0] >= 0.9)

    both(LinearSVC(), Y, fm.scorer("roc_auc"), "roc_auc")
    both(LogisticRegression(), Y, fm.scorer("recall", threshold=0.9, pos_label=0), recall_of_zeros)
    both(KNeighborsClassifier(), np.c_[Y, CLASSES == 1], fm.scorer("roc_auc"), "roc_auc")


def test_lightgbm_stops_where_its_own_weighted_auc_does():
    def train(own_metric, feval):
        data = lightgbm.Dataset(X[TRAIN], Y[TRAIN])
        valid = lightgbm.Dataset(X[VALID], Y[VALID], weight=W[VALID], reference=data)
        params = {
            "objective": "binary",
            "metric": own_metric,
            "verbose": -1,
            "num_threads": 1,
            "learning_rate": 0.02,
        }
        stop = lightgbm.early_stopping(15, verbose=False)
        return lightgbm.train(params, data, 400, [valid], feval=feval, callbacks=[stop])

    ours, theirs = train("None", fm.lightgbm_metric("roc_auc")), train("auc", None)
    assert 1 < ours.best_iteration == theirs.best_iteration < 385
    assert ours.best_score["valid_0"]["roc_auc"] == pytest.approx(
        theirs.best_score["valid_0"]["auc"]
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("y", [Y, CLASSES])
def test_lightgbm_estimators_take_a_count_metric(y):
    model = lightgbm.LGBMClassifier(n_estimators=20, metric="None", verbose=-1, n_jobs=1)
    valid = {"eval_set": [(X[VALID], y[VALID])], "eval_sample_weight": [W[VALID]]}
    model.fit(X[TRAIN], y[TRAIN], eval_metric=fm.lightgbm_metric("f1_macro"), **valid)
    predicted = model.booster_.predict(X[VALID])
    predicted = predicted.argmax(1) if predicted.ndim == 2 else predicted >= 0.5
    expected = metrics.f1_score(y[VALID], predicted, average="macro", sample_weight=W[VALID])
    assert model.evals_result_["valid_0"]["f1_macro"][-1] == pytest.approx(expected)


def fitted(model, y):
    valid = {"eval_set": [(X[VALID], y[VALID])], "sample_weight_eval_set": [W[VALID]]}
    return model.fit(X[TRAIN], y[TRAIN], verbose=False, **valid)


def test_xgboost_maximises_and_starts_afresh_with_each_fit():
    common = {
        "n_estimators": 300,
        "learning_rate": 0.03,
        "max_depth": 2,
        "colsample_bytree": 0.2,
        "n_jobs": 1,
    }
    theirs = fitted(xgboost.XGBClassifier(eval_metric="auc", early_stopping_rounds=20, **common), Y)
    ours = xgboost.XGBClassifier(**fm.xgboost_params("roc_auc", early_stopping_rounds=20), **common)
    fitted(ours, X[:, 0] > 0)  # an easy problem, whose high score must be forgotten
    for model in (ours, clone(ours), pickle.loads(pickle.dumps(ours))):
        assert 0 < fitted(model, Y).best_iteration == theirs.best_iteration < 279
        assert model.best_score == pytest.approx(theirs.best_score)


def test_xgboost_follows_a_loss_too_small_for_its_log():
    tiny = fm.row_metric(lambda y, p: 1e-9 * (y - p) ** 2, name="tiny loss: squared")
    ours = xgboost.XGBRegressor(**fm.xgboost_params(tiny, early_stopping_rounds=5), n_jobs=1)
    theirs = xgboost.XGBRegressor(eval_metric="rmse", early_stopping_rounds=5, n_jobs=1)
    assert 5 < fitted(ours, AMOUNTS).best_iteration == fitted(theirs, AMOUNTS).best_iteration
