"""`cross_validate` answers for linear models as their own fits would, mostly without those."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastmetrics as fm
from fastmetrics.validation.fitting import Fitting

FOLDS = fm.KFold(3, rng=0)
BARE = {"least": LinearRegression(), "weak": Ridge(1e-3), "strong": Ridge(300)}
MODELS = BARE | {
    "scaled least": make_pipeline(StandardScaler(), LinearRegression()),
    "scaled": make_pipeline(StandardScaler(), Ridge(20)),
    "uncentred": make_pipeline(StandardScaler(with_mean=False), Ridge(20, random_state=0)),
}


def data(n_rows=60, n_features=5, outputs=(), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    y = X @ rng.normal(size=(n_features, *outputs)) + rng.normal(size=(n_rows, *outputs))
    return X * np.geomspace(0.1, 100, n_features) + 3, y


@pytest.fixture
def n_fits(monkeypatch):
    """Checks a call against real fits, and gives how many of those it made itself."""
    fits, run = [], Fitting.run
    monkeypatch.setattr(
        Fitting, "run", lambda x, job, *a: fits.extend(job.models) or run(x, job, *a)
    )

    def count(models, X, y, cv=FOLDS, **options):
        options |= {"cv": cv, "return_predictions": True, "n_jobs": 1}
        fits.clear()
        ours = fm.cross_validate(models, X, y, ["mse", "mae"], **options)
        made = len(fits)
        real = fm.cross_validate(models, X, y, ["mse", "mae"], return_estimators=True, **options)
        assert len(fits) - made == len(models) * real.n_splits
        np.testing.assert_array_equal(ours.selected, real.selected)
        for name in models:
            assert ours.predictions[name].shape == real.predictions[name].shape
            for metric in ours:
                found, expected = (x[metric][name].samples for x in (ours, real))
                np.testing.assert_allclose(found, expected, 1e-8, 1e-10 * np.nanmean(expected))
        return made

    return count


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"screen": 3, "standardize": True}])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
def test_no_fit_is_needed(backend, n_fits, outputs, weighted, options):
    X, y = data(outputs=outputs)
    w = np.random.default_rng(1).integers(0, 4, len(X)) / 3 if weighted else None
    assert n_fits(MODELS, X, y, sample_weight=w, **options) == 0


@pytest.mark.parametrize(
    "cv",
    [fm.MonteCarlo(11, rng=0), TimeSeriesSplit(3), [(np.r_[:900, :300], np.r_[1000:1100, 1000])]],
)
def test_scores_are_scikit_learns(backend, cv):
    X, y = data(3000)
    ours = fm.cross_validate(MODELS, X, y, ["r2"], cv=cv)["r2"]
    for name, model in MODELS.items():
        np.testing.assert_allclose(ours[name].samples, cross_val_score(model, X, y, cv=cv), 1e-10)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_of_mixed_types(n_fits, frame):
    X, y = data()
    table = frame({"a": X[:, 0], "b": X[:, 4].astype(int), "c": X[:, 1] > 3})
    assert n_fits(MODELS, table, y.round().astype(int)) == 0


@pytest.mark.parametrize("outputs", [(), (2,)])
def test_screening_of_wide_data(n_fits, outputs):
    X, y = data(40, 300, outputs)
    assert n_fits(MODELS, X, y, screen=4, sample_weight=np.arange(40) % 3) == 0


def test_only_the_other_models_and_splits_are_fitted(n_fits):
    X, y = data()
    assert n_fits({"lasso": Lasso(), "ridge": Ridge()}, X, y, screen=3) == 3
    X[:, 0] = 0
    X[next(FOLDS.split(X))[1][:5], 0] = 1  # so least squares is singular in the first split
    assert n_fits(BARE, X, y) == 1


class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + 1


@pytest.mark.parametrize(
    "model",
    [
        Shifted(),
        Ridge(fit_intercept=False),
        Ridge(positive=True),
        Ridge(solver="lsqr"),
        Ridge(np.array([2.0])),
        LinearRegression(positive=True),
        make_pipeline(MinMaxScaler(), Ridge()),
        make_pipeline(StandardScaler(with_std=False), Ridge()),
    ],
    ids=repr,
)
def test_other_estimators_are_fitted(n_fits, model):
    assert n_fits({"it": model}, *data()) == 3


def test_other_inputs_are_fitted(n_fits):
    (X, y), models, w = data(), {"it": Ridge()}, np.arange(60.0)
    assert n_fits(models, X.astype(np.float32), y) == 3
    assert n_fits(models, sparse.csr_array(X), y) == 3
    assert n_fits(models, X, y, params={"sample_weight": w}) == 3
    assert n_fits(models, *data(30, 100)) == 3
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (x.set_fit_request(sample_weight=True) for x in (StandardScaler(), Ridge(50)))
        assert n_fits({"it": make_pipeline(*steps)}, X, y, sample_weight=w) == 3


def test_the_estimators_own_errors_stay():
    X, y = data()
    with pytest.raises(ValueError, match="alpha"):
        fm.cross_validate(Ridge(-1), X, y, ["mse"])
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fm.cross_validate(Ridge(), X, y, ["mse"])


def unfriendly(seed):
    """Near copies, constants, large means, uneven units, outliers and little noise, at random."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(rng.choice([1, 30]), (rng.choice([8, 14]), rng.choice([3, 6, 20])))
    y = X @ rng.normal(size=X.shape[1]) + 10 ** rng.uniform(-8, 3) * rng.normal(size=len(X))
    changes = [
        lambda: X[:, 1] + 10 ** rng.uniform(-12, 0) * X[:, 0],
        lambda: np.where(y > 0, 0.1 + 0.2, 0.3) * 10 ** rng.uniform(0, 18),
        lambda: np.full(len(X), 10 ** rng.uniform(-1, 16)),
        lambda: X[:, 0] + 10 ** rng.uniform(0, 13),
        lambda: X[:, 0] * 10 ** rng.uniform(-9, 9),
        lambda: np.arange(len(X)) == 0,
    ]
    X[:, 0] = changes[seed % len(changes)]()
    return X, y, rng.lognormal(0, 3, len(X)) if rng.random() < 0.4 else None


@pytest.mark.parametrize("seed", range(24))
def test_unfriendly_data(n_fits, seed):
    X, y, w = unfriendly(seed)
    with warnings.catch_warnings(action="ignore"):  # SciPy's, of ill-conditioned fits
        n_fits(MODELS, X, y, sample_weight=w, standardize=seed % 5 == 0)
        n_fits(BARE, X, y, LeaveOneOut(), sample_weight=w)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_features", "outputs"), [(4, ()), (4, (2,)), (70, ()), (70, (2,))])
def test_leave_one_out(n_fits, n_features, outputs, weighted):
    X, y = data(16, n_features, outputs)
    models = {alpha: Ridge(alpha) for alpha in (1e8, 0.01, 30)}
    w = 1 + np.arange(16) % 3 if weighted else None
    assert n_fits(models, X, y, LeaveOneOut(), sample_weight=w) == 0


def test_leave_one_out_where_the_hat_matrix_is_not_exact(n_fits):
    X, y = data(16, 4)
    assert n_fits(MODELS, X, y, 16) == 0
    assert n_fits(BARE, X, y, 16, screen=2) == 0
    X[:, 0] = np.arange(16) == 5  # a row of leverage 1
    assert n_fits({"least": LinearRegression()}, X, y, 16) == 1


def test_leave_one_out_chooses_as_ridge_cv():
    (X, y), alphas = data(500, 20), np.logspace(-2, 4, 9)
    cv = fm.cross_validate({x: Ridge(x) for x in alphas}, X, y, ["mse"], cv=LeaveOneOut())
    peer = RidgeCV(alphas, store_cv_results=True).fit(X, y)
    assert cv.best() == peer.alpha_
    found = [cv["mse"][alpha].value for alpha in alphas]
    np.testing.assert_allclose(found, peer.cv_results_.mean(axis=0), 1e-8)
