"""Real searches and real early stopping."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import datasets, metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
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


def test_labels_of_softmax_are_not_ranked():
    softmax = {"objective": "multi:softmax", "num_class": 2, "n_estimators": 2, "n_jobs": 1}
    params = fm.xgboost_params("roc_auc")
    for given in (params, {"eval_metric": params["eval_metric"]}):
        with pytest.raises(ValueError, match="predicts labels"):
            fitted(xgboost.XGBClassifier(**softmax, **given), Y)
    model = fitted(xgboost.XGBClassifier(**softmax, **fm.xgboost_params("f1")), Y)
    expected = metrics.f1_score(Y[VALID], model.predict(X[VALID]), sample_weight=W[VALID])
    assert model.evals_result()["validation_0"]["f1"][-1] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [("ok", "fraud"), ("a", "b"), (2, 1), (1, 0)])
def test_a_lightgbm_classifier_scores_the_class_that_is_named(classes):
    y, positive = np.array(classes)[Y], classes[1]

    def fit(*evaluate):
        model = lightgbm.LGBMClassifier(n_estimators=20, metric="None", verbose=-1, n_jobs=1)
        return model.fit(
            X[TRAIN], y[TRAIN], eval_metric=list(evaluate), eval_set=[(X[VALID], y[VALID])]
        )

    names = ["recall", "average_precision", "log_loss"]
    model = fit(*(fm.lightgbm_metric(x, pos_label=positive) for x in names))
    p = model.booster_.predict(X[VALID])
    p = p if model.classes_[1] == positive else 1 - p
    expected = [
        metrics.recall_score(Y[VALID], p >= 0.5),
        metrics.average_precision_score(Y[VALID], p),
        metrics.log_loss(Y[VALID], p),
    ]
    np.testing.assert_allclose([model.evals_result_["valid_0"][x][-1] for x in names], expected)
    if classes != (1, 0):
        fit(*map(fm.lightgbm_metric, ["roc_auc", "accuracy", "log_loss", "f1_macro"]))
        with pytest.raises(ValueError, match="name the positive one"):
            fit(fm.lightgbm_metric("recall"))


def test_xgboost_train_and_cv():
    train, valid = (xgboost.DMatrix(X[x], Y[x], weight=W[x]) for x in (TRAIN, VALID))
    settings = {"objective": "binary:logistic", "nthread": 1, "max_depth": 2, "eval_metric": "auc"}
    ours = fm.xgboost_params("roc_auc", early_stopping_rounds=5)
    options = {"evals": [(valid, "valid")], "verbose_eval": False}
    expected = xgboost.train(settings, train, 99, early_stopping_rounds=5, **options)
    both = {"custom_metric": ours["eval_metric"], "callbacks": ours["callbacks"]}
    for given in (
        both,
        {"callbacks": ours["callbacks"]},
        {"custom_metric": ours["eval_metric"], "early_stopping_rounds": 5, "maximize": True},
    ):
        found = xgboost.train(settings, train, 99, **given, **options)
        assert found.best_iteration == expected.best_iteration < 90
        assert pickle.loads(pickle.dumps(found)).best_score == pytest.approx(
            expected.best_score, 1e-5
        )
    log = xgboost.cv(settings, train, 3, **both)
    np.testing.assert_allclose(log["test-roc_auc-mean"], log["test-auc-mean"], 1e-6)


@pytest.mark.parametrize("routing", [False, True])
def test_a_scorer_tunes_a_threshold(routing):
    y = np.array(["ok", "fraud"])[Y]

    def tuned(scoring):
        return TunedThresholdClassifierCV(
            LogisticRegression(), scoring=scoring, cv=2, thresholds=15
        ).fit(X, y)

    with sklearn.config_context(enable_metadata_routing=routing):
        ours = tuned(fm.scorer("f1", pos_label="fraud"))
        theirs = tuned(metrics.make_scorer(metrics.f1_score, pos_label="fraud"))
        assert tuned(fm.scorer(fm.Costs(fp=1, fn=20), pos_label="fraud")).best_threshold_ < 0.2
    assert ours.best_threshold_ == theirs.best_threshold_
    assert (reloaded(ours).predict(X) == theirs.predict(X)).all()
    with pytest.raises(ValueError, match="cannot tune a threshold"):
        tuned(fm.scorer("roc_auc"))


@pytest.mark.parametrize("y", [Y, np.array(["no", "yes"])[Y]])
def test_a_threshold_cuts_margins_on_their_own_scale_as_in_cross_validate(y):
    folds = fm.KFold(3, rng=0)
    for threshold in (0.5, 0):
        options = {"threshold": threshold, "pos_label": max(y)}
        scoring = fm.scorer("accuracy", **options)
        found = cross_val_score(LinearSVC(), X, y, scoring=scoring, cv=folds, error_score="raise")
        ours = fm.cross_validate(LinearSVC(), X, y, "accuracy", cv=folds, **options)
        np.testing.assert_allclose(found, ours["accuracy"].samples)
    np.testing.assert_allclose(found, cross_val_score(LinearSVC(), X, y, cv=folds))


def test_a_scorer_gives_an_unseen_class_no_probability():
    model = KNeighborsClassifier().fit(X[:9], np.zeros(9, int))
    assert fm.scorer("brier")(model, X, Y) == pytest.approx(-Y.mean())


def test_costs_and_functions():
    def misses(y, p):
        return np.mean(np.abs(y - p))

    frame, costs = (
        pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "amount": W}),
        fm.Costs(fp=2, fn="amount"),
    )
    model = LogisticRegression().fit(frame, Y)
    flagged = model.predict(frame)
    total = 2 * np.sum(flagged > Y) + W[flagged < Y].sum()
    assert fm.scorer(costs)(model, frame, Y) == pytest.approx(-total)
    assert fm.scorer(misses)(model, frame, Y) == pytest.approx(-np.mean(flagged != Y))
    p = model.predict_proba(frame)[:, 1]
    for given, options, expected in [
        (costs, {"data": frame}, total),
        (fm.Costs(fp=2, fn=W), {}, total),
        (misses, {}, misses(Y, p)),
    ]:
        assert fm.lightgbm_metric(given, **options)(Y, p)[1:] == (pytest.approx(expected), False)
        assert fm.xgboost_params(given, **options)["eval_metric"](Y, p) == pytest.approx(expected)
    with pytest.raises(ValueError, match="name a column of X"):
        fm.scorer(fm.Costs(fn=W))
    with pytest.raises(ValueError, match="data="):
        fm.lightgbm_metric(costs)


def reloaded(value):
    """Through a pickle that may name nothing of this package but what it exports."""

    class OnlyPublicNames(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("fastmetrics"):
                assert module == "fastmetrics" and name in fm.__all__
            return super().find_class(module, name)

    return OnlyPublicNames(io.BytesIO(pickle.dumps(value))).load()


@pytest.mark.parametrize(
    "metric",
    [
        "f1",
        fm.metric("fbeta", beta=2),
        fm.count_metric(lambda tp, fp, fn, tn: 9 * tp - fp, name="profit"),
        fm.row_metric(lambda y, p: (y - p) ** 4),
        fm.Costs(fp=1, fn=5),
        metrics.brier_score_loss,
    ],
)
@pytest.mark.parametrize("carry", [reloaded, copy.deepcopy, copy.copy])
def test_adapters_pickle_by_their_public_names(metric, carry):
    model = LogisticRegression().fit(X, Y)
    p = model.predict_proba(X)[:, 1]
    scorer, feval = fm.scorer(metric), fm.lightgbm_metric(metric)
    params = fm.xgboost_params(metric, early_stopping_rounds=3)
    assert carry(scorer)(model, X, Y) == scorer(model, X, Y)
    assert carry(feval)(Y, p) == feval(Y, p)
    assert carry(params["eval_metric"])(Y, p) == feval(Y, p)[1]
    assert type(carry(params["callbacks"][0])) is type(params["callbacks"][0])


@pytest.mark.parametrize("cv", [fm.KFold(3), fm.MonteCarlo(3), fm.RollingOrigin(3, gap=2)])
def test_a_fitted_search_pickles_by_public_names(cv):
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, scoring=fm.scorer("mae"), cv=cv).fit(
        X, AMOUNTS
    )
    assert reloaded(search).fit(X, AMOUNTS).best_score_ == search.best_score_
