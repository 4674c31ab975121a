"""Rankers are scored by their mean over queries, while they train and in cross-validation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

import fastmetrics as fm

try:
    import lightgbm
    import xgboost
except OSError as error:
    pytest.skip(f"the boosters need the system's OpenMP library: {error}", allow_module_level=True)

RNG = np.random.default_rng(0)
SIZES = RNG.integers(3, 30, 40)
QUERY = np.arange(40).repeat(SIZES)
X = RNG.normal(size=(len(QUERY), 4))
GRADES = (X[:, 0] + RNG.normal(size=len(QUERY))).clip(0, 3).round().astype(int)
GRADES[SIZES.cumsum() - 1], GRADES[SIZES.cumsum() - 2] = 1, 0  # every query has both
QUERY_WEIGHTS = RNG.uniform(0.5, 2, 40)
OF_ONE_QUERY = {
    "ndcg@5": lambda y, s: metrics.ndcg_score([y], [s], k=5),
    "roc_auc": lambda y, s: metrics.roc_auc_score(y > 0, s),
}


def mean_over_queries(name, y, scores, query, weights=None):
    each = [OF_ONE_QUERY[name](y[query == q], scores[query == q]) for q in np.unique(query)]
    return np.average(each, weights=weights)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", OF_ONE_QUERY)
@pytest.mark.parametrize("weights", [None, QUERY_WEIGHTS])
def test_boosters_log_the_mean_over_queries(name, weights):
    def check(log, scores):
        (values,) = next(iter(log.values())).values()
        assert values[-1] == pytest.approx(mean_over_queries(name, GRADES, scores, QUERY, weights))

    of_rows = None if weights is None else weights[QUERY]
    ranker = lightgbm.LGBMRanker(n_estimators=5, metric="None", verbose=-1, n_jobs=1)
    valid = {
        "eval_set": [(X.copy(), GRADES)],
        "eval_group": [SIZES],
        "eval_sample_weight": [of_rows],
    }
    ranker.fit(X, GRADES, group=SIZES, eval_metric=fm.lightgbm_metric(name), **valid)
    check(ranker.evals_result_, ranker.booster_.predict(X))

    log, data = {}, lightgbm.Dataset(X, GRADES, group=SIZES, weight=of_rows)
    settings = {"objective": "lambdarank", "metric": "None", "verbose": -1, "num_threads": 1}
    record = [lightgbm.record_evaluation(log)]
    booster = lightgbm.train(
        settings, data, 5, [data], feval=fm.lightgbm_metric(name), callbacks=record
    )
    check(log, booster.predict(X))

    for rounds in (None, 9):
        params = fm.xgboost_params(name, early_stopping_rounds=rounds)
        ranker = pickle.loads(pickle.dumps(xgboost.XGBRanker(n_estimators=5, n_jobs=1, **params)))
        valid = {
            "eval_set": [(X, GRADES)],
            "eval_qid": [QUERY],
            "sample_weight_eval_set": [weights],
        }
        ranker.fit(X, GRADES, qid=QUERY, verbose=False, **valid)
        check(ranker.evals_result(), ranker.predict(X, iteration_range=(0, 5)))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validate_gives_rankers_their_queries_in_any_row_order(weighted):
    order = RNG.permutation(len(QUERY))
    features, y, query = X[order], GRADES[order], QUERY[order]
    models = {
        "lightgbm": lightgbm.LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1),
        "xgboost": xgboost.XGBRanker(n_estimators=5, max_depth=2, n_jobs=1),
        "ridge": Ridge(),
    }
    w = QUERY_WEIGHTS[query] if weighted else None
    result = fm.cross_validate(
        models,
        features,
        y,
        list(OF_ONE_QUERY),
        cv=3,
        query=query,
        sample_weight=w,
        return_predictions=True,
    )
    assert result.to_records()[0]["n"] == 40
    for name in OF_ONE_QUERY:
        for model, scores in result.predictions.items():
            for (train, test), found in zip(
                result.splits, result[name][model].samples, strict=True
            ):
                assert not set(query[train]) & set(query[test])
                weights = QUERY_WEIGHTS[np.unique(query[test])] if weighted else None
                assert found == pytest.approx(
                    mean_over_queries(name, y[test], scores[test], query[test], weights)
                )
            pooled = mean_over_queries(name, y, scores, query, QUERY_WEIGHTS if weighted else None)
            assert result.pooled[name][model] == pytest.approx(pooled)
            assert result["roc_auc"][model].value > 0.6


def test_a_user_seen_at_many_times_has_a_list_in_each_split():
    rows = np.arange(600)
    result = fm.cross_validate(
        Ridge(), X[rows], GRADES[rows] + 1, "ndcg@3", query=rows % 10, time=rows
    )
    assert result.note and result.pooled["ndcg@3"] == pytest.approx(result["ndcg@3"].value)


def test_queries_that_recur_are_ranked_apart_and_empty_ones_are_counted():
    clicked = (GRADES > 0) & (QUERY > 1)
    features = pd.DataFrame(X, index=pd.date_range("2024", periods=len(X)))
    with pytest.warns(fm.UndefinedMetricWarning, match="nothing is relevant in 2 of 40") as caught:
        result = fm.cross_validate(
            LogisticRegression(),
            features,
            clicked,
            "ndcg@5",
            cv=fm.MonteCarlo(12, 0.5, rng=0),
            query=QUERY,
        )
    assert len(caught) == 1
    assert result.pooled["ndcg@5"] == pytest.approx(result["ndcg@5"].value)
    with pytest.warns(fm.UndefinedMetricWarning):  # a linear model ranks nearly as the truth's does
        expected = fm.evaluate(clicked, X[:, 0], "ndcg@5", query=QUERY)["ndcg@5"]
    assert result["ndcg@5"].value == pytest.approx(expected, abs=0.06)
    with pytest.raises(ValueError, match="use a ranker or a regressor"):
        fm.cross_validate(LogisticRegression(), X, GRADES, "ndcg@5", query=QUERY)
