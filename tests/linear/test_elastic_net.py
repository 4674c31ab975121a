import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNetCV, LinearRegression, LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

import fastmetrics as fm
from fastmetrics.definitions import registry
from fastmetrics.linear.kernels import kernels

pytestmark = [
    pytest.mark.usefixtures("backend"),
    pytest.mark.filterwarnings("ignore:the best penalty"),  # short grids keep these tests quick
]
FOLDS = fm.KFold(3, rng=0)
KINDS = [
    ("gaussian", (90, 6)),
    ("gaussian", (30, 150)),
    ("binomial", (90, 6)),
    ("binomial", (30, 150)),
]


def data(family="gaussian", shape=(90, 6), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = X[:, :3] @ [2, -1.5, 1] + 2 * rng.normal(size=shape[0])
    return X * rng.uniform(0.5, 3, shape[1]) + 1, y if family == "gaussian" else (y > 0) * 1


def assert_optimal(net, X, y, splits, w=None, standardize=True, tol=1e-6):
    """The subgradient conditions, which only the minimum meets, for every fit of every split."""
    w = np.ones(len(y)) if w is None else w
    fits = [*zip(net.split_coefs, net.split_intercepts, (a for a, _ in splits), strict=True)]
    for coefs, intercepts, rows in [*fits, (net.coef_path, net.intercept_path, slice(None))]:
        share = w[rows] / w[rows].sum()
        centred = X[rows] - share @ X[rows]
        spread = np.sqrt(share @ centred**2) * (np.ptp(X[rows], axis=0) > 0)
        scale = spread if standardize else 1.0
        for alpha, coef, intercept in zip(net.alphas, coefs, intercepts, strict=True):
            fitted = X[rows] @ coef + intercept
            residual = share * (y[rows] - (expit(fitted) if net.family == "binomial" else fitted))
            slope = residual @ centred - alpha * (1 - net.l1_ratio) * scale**2 * coef
            bound = alpha * net.l1_ratio * scale
            gap = np.where(coef == 0, np.abs(slope) - bound, np.abs(slope - bound * np.sign(coef)))
            assert (gap <= tol * y.std() * spread + 1e-13).all(), alpha
            assert abs(residual.sum()) < tol


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.02, 0.5, 1])
@pytest.mark.parametrize(("family", "shape"), KINDS)
def test_every_fit_is_the_minimum(family, shape, l1_ratio, standardize):
    X, y = data(family, shape)
    w = np.random.default_rng(1).integers(0, 4, len(y)) if standardize else None
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": standardize, "alphas": 12}
    net = fm.elastic_net_cv(
        X, y, cv=FOLDS, sample_weight=w, alpha_min_ratio=1e-4, return_paths=True, **options
    )
    assert_optimal(net, X, y, FOLDS.split(X), w, standardize)
    assert (np.diff(net.alphas) < 0).all()
    if l1_ratio:
        assert net.n_nonzero[0] == 0 < net.n_nonzero[1]


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize(("family", "shape"), [("gaussian", (30, 900)), ("binomial", (200, 6))])
def test_a_fine_grid_whose_alphas_help_each_other(family, shape, l1_ratio):
    X, y = data(family, shape)
    w = np.arange(len(y)) % 3
    options = {"family": family, "l1_ratio": l1_ratio, "sample_weight": w, "return_paths": True}
    assert_optimal(fm.elastic_net_cv(X, y, cv=FOLDS, **options), X, y, FOLDS.split(X), w)


@pytest.mark.parametrize(("family", "shape"), KINDS)
def test_a_lone_small_alpha(family, shape):
    X, y = data(family, shape)
    for l1_ratio in (0.3, 1):
        net = fm.elastic_net_cv(
            X, y, cv=FOLDS, family=family, alphas=1e-4, l1_ratio=l1_ratio, return_paths=True
        )
        assert_optimal(net, X, y, FOLDS.split(X))


@pytest.mark.parametrize("cv", [fm.MonteCarlo(19, rng=0), fm.KFold(10, rng=0), TimeSeriesSplit(3)])
def test_many_rows_with_weights(cv):
    X, y = data(shape=(5000, 7))
    w = np.random.default_rng(0).integers(0, 3, 5000) / 7
    net = fm.elastic_net_cv(X, y, cv=cv, alphas=5, sample_weight=w, return_paths=True)
    assert_optimal(net, X, y, cv.split(X), w)
    for k, (_, test) in enumerate(cv.split(X)):
        errors = X[test] @ net.split_coefs[k].T + net.split_intercepts[k] - y[test, None]
        np.testing.assert_allclose(net.scores[k], np.average(errors**2, 0, w[test]), 1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_logistic_fits_on_unfriendly_data(seed):
    """Heavy tails, copied columns, rare or separable classes and uneven weights."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(rng.choice([1, 3]), (rng.choice([50, 131]), rng.choice([4, 20, 70])))
    X[:, -1] = X[:, 0]
    signal = X[:, :3].sum(axis=1) + seed % 2 * rng.normal(size=len(X))
    y, w = (signal > np.quantile(signal, 0.85)) * 1, rng.lognormal(0, 2, len(X))
    folds = fm.KFold(3, stratify=True, rng=0)
    net = fm.elastic_net_cv(
        X, y, cv=folds, family="binomial", alphas=15, sample_weight=w, return_paths=True
    )
    assert_optimal(net, X, y, folds.split(X, y), w)


def test_a_solve_too_long_for_one_kernel_call():
    X, y = data(shape=(1700, 800))
    splits = [next(fm.MonteCarlo(1, 0.5, rng=0).split(X))]
    net = fm.elastic_net_cv(X, y, cv=splits, alphas=[1e-3, 0], l1_ratio=0, return_paths=True)
    assert_optimal(net, X, y, splits)


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("wide", [False, True])
def test_unstandardised_path_equals_elastic_net_cv(wide, l1_ratio):
    X, y = data(shape=(30, 80)) if wide else load_diabetes(return_X_y=True)
    cv, ratio = fm.MonteCarlo(4, rng=0), 0.01 if wide else 1e-3
    peer = ElasticNetCV(
        l1_ratio=l1_ratio, alphas=20, eps=ratio, cv=cv, tol=1e-13, max_iter=10**6
    ).fit(X, y)
    net = fm.elastic_net_cv(
        X,
        y,
        cv=cv,
        l1_ratio=l1_ratio,
        alphas=20,
        alpha_min_ratio=ratio,
        standardize=False,
        tol=1e-11,
    )
    np.testing.assert_allclose(net.alphas, peer.alphas_, 1e-12)
    np.testing.assert_allclose(net.scores, peer.mse_path_.T, 1e-7)
    assert net.alpha_min == pytest.approx(peer.alpha_)
    np.testing.assert_allclose(net.coef, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(net.predict(X), peer.predict(X), atol=1e-6)


def test_no_penalty():
    for shape in [(90, 6), (20, 50)]:
        X, y = data(shape=shape)
        net = fm.elastic_net_cv(X, y, cv=3, alphas=[0], standardize=False)
        np.testing.assert_allclose(net.coef, LinearRegression().fit(X, y).coef_, atol=1e-6)
    X, y = data("binomial")
    net = fm.elastic_net_cv(X, y, cv=3, alphas=[0], family="binomial", tol=1e-10)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(net.predict(X), peer.predict_proba(X)[:, 1], atol=1e-8)


def glmnet_data(reference, case):
    table = reference.data(case["data"])
    fold = table[case["params"].get("fold_column", "fold10")].to_numpy()
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    return table.filter(regex=r"^x\d").to_numpy(), table["y"].to_numpy(), splits


@pytest.mark.parametrize("name", ["gaussian_a1", "gaussian_a1_nostd", "binomial_a1"])
def test_glmnet_lasso_curves(name, reference):
    case = reference.cases[f"glmnet/cv/{name}"]
    X, y, splits = glmnet_data(reference, case)
    expected, options = case["expected"], {k: case["params"][k] for k in ("family", "standardize")}
    grid = fm.elastic_net_cv(X, y, cv=splits[:1], l1_ratio=1, **options).alphas
    np.testing.assert_allclose(grid[: len(expected["lambda"])], expected["lambda"], 1e-10)
    if options["family"] == "binomial":
        options["metric"] = fm.row_metric(
            lambda y, p: -2 * np.log(np.clip(np.abs(1 - y - p), 1e-5, 1 - 1e-5))
        )
    net = fm.elastic_net_cv(
        X, y, cv=splits, l1_ratio=1, alphas=expected["lambda"], tol=1e-10, **options
    )
    found = {"cvm": net.mean, "cvsd": net.standard_error, "nonzero_from_index_1": net.n_nonzero[1:]}
    found |= {"lambda_min": net.alpha_min, "lambda_1se": net.alpha_1se}
    for rule, index in (("min", net.index_min), ("1se", net.index_1se)):
        found[f"coef_{rule}"] = np.r_[net.intercept_path[index], net.coef_path[index]]
    for key, values in found.items():
        np.testing.assert_allclose(values, expected[key], case["atol"], case["atol"], err_msg=key)


@pytest.mark.parametrize("name", ["gaussian_a05", "gaussian_a05_nostd"])
def test_glmnet_mixed_penalty(name, reference):
    case = reference.cases[f"glmnet/cv/{name}"]
    X, y, splits = glmnet_data(reference, case)
    expected = case["expected"]

    def fit(split, spread):  # glmnet divides its ridge term by the spread of the training y
        k, standardize = 0.5 + 0.5 / spread, case["params"]["standardize"]
        alphas = k * np.array(expected["lambda"])
        return fm.elastic_net_cv(
            X, y, cv=[split], alphas=alphas, l1_ratio=0.5 / k, standardize=standardize
        )

    curves = [fit(split, y[split[0]].std()).mean for split in splits]
    mean = np.average(curves, 0, [len(test) for _, test in splits])
    np.testing.assert_allclose(mean, expected["cvm"], atol=case["atol"])
    coef = fit(splits[0], y.std()).coef_path[expected["index_min"]]
    np.testing.assert_allclose(coef, expected["coef_min"][1:], atol=case["atol"])


def test_glmnet_vignette(reference):
    case = reference.cases["glmnet/cv_vignette/20fold"]
    X, y, splits = glmnet_data(reference, case)
    net = fm.elastic_net_cv(X, y, cv=splits, l1_ratio=1)
    for row in net.summary():
        names = {"lambda": "alpha", "cvm": "mean", "cvsd": "standard_error", "nonzero": "n_nonzero"}
        for theirs, ours in names.items():
            assert row[ours] == pytest.approx(
                case["expected"][f"{theirs}_{row['rule']}"], abs=case["atol"]
            )


def test_standard_errors():
    X, y = data(shape=(50, 4))
    w, folds = np.arange(50.0), fm.KFold(7, rng=0)
    net = fm.elastic_net_cv(X, y, cv=folds, alphas=4, sample_weight=w)
    sizes = [w[test].sum() for _, test in folds.split(X)]
    np.testing.assert_allclose(net.mean, np.average(net.scores, 0, sizes))
    variance = np.average((net.scores - net.mean) ** 2, 0, sizes)
    np.testing.assert_allclose(net.standard_error, np.sqrt(variance / 6))
    for cv, ratio in [(fm.MonteCarlo(60, rng=0), 15 / 35), (fm.KFold(5, repeats=12, rng=0), 1 / 4)]:
        net = fm.elastic_net_cv(X, y, cv=cv, alphas=30)
        np.testing.assert_allclose(
            net.standard_error, net.scores.std(0, ddof=1) * np.sqrt(1 / 60 + ratio)
        )
        limit = net.mean.min() + net.standard_error[net.mean.argmin()]
        assert net.alpha_1se == net.alphas[net.mean <= limit].max() > net.alpha_min


@pytest.mark.parametrize("n_rows", [90, 3300])
@pytest.mark.parametrize(
    ("family", "name", "peer"),
    [
        ("gaussian", "r2", metrics.r2_score),
        ("gaussian", "rmse", metrics.root_mean_squared_error),
        ("gaussian", "explained_variance", metrics.explained_variance_score),
        ("gaussian", "medae", metrics.median_absolute_error),
        ("binomial", None, metrics.log_loss),
        ("binomial", "roc_auc", metrics.roc_auc_score),
        ("binomial", "accuracy", lambda y, p: metrics.accuracy_score(y, p >= 0.5)),
    ],
)
def test_metrics(family, name, peer, n_rows):
    X, y = data(family, (n_rows, 5))
    net = fm.elastic_net_cv(X, y, cv=FOLDS, alphas=4, family=family, metric=name, return_paths=True)
    for k, (_, test) in enumerate(FOLDS.split(X)):
        p = net.split_coefs[k] @ X[test].T + net.split_intercepts[k][:, None]
        expected = [peer(y[test], expit(x) if family == "binomial" else x) for x in p]
        np.testing.assert_allclose(net.scores[k], expected, 1e-9, 1e-12)
    assert net.index_min == (np.argmax if net.greater_is_better else np.argmin)(net.mean) > 0


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
def test_every_registry_metric_can_choose():
    X, y = data("binomial")
    for record in registry.examples():
        refuses_zeros = "gamma" in record.name or record.name == "mape"
        if (record.vector or record.matrix) and not refuses_zeros and not record.is_signed:
            net = fm.elastic_net_cv(X, y, cv=2, alphas=3, family="binomial", metric=record)
            assert np.isfinite(net.mean[net.index_min]), record.name


def test_a_near_perfect_fit_is_scored_exactly():
    X, _ = data()
    y = X @ np.arange(6) + 1e-7 * np.random.default_rng(1).normal(size=90)
    net = fm.elastic_net_cv(X, y, cv=FOLDS, alphas=[0], tol=1e-13)
    expected = [
        np.mean((LinearRegression().fit(X[a], y[a]).predict(X[b]) - y[b]) ** 2)
        for a, b in FOLDS.split(X)
    ]
    np.testing.assert_allclose(net.scores[:, 0], expected, 1e-4)


@pytest.mark.parametrize("screen", [None, 3])
@pytest.mark.parametrize(("family", "shape"), [*KINDS, ("gaussian", (3000, 5))])
def test_test_rows_never_change_a_bit_of_the_fit(family, shape, screen):
    X, y = data(family, shape)
    splits = list(fm.MonteCarlo(5, rng=0).split(X))
    options = {"cv": splits, "alphas": [0.3, 0.03], "family": family, "screen": screen}
    before = fm.elastic_net_cv(X, y, return_paths=True, **options)
    test = splits[2][1]
    X[test] *= 1e9
    y[test] = 1 - y[test]
    with warnings.catch_warnings(action="ignore"):  # the other splits now train on wild rows
        after = fm.elastic_net_cv(X, y, return_paths=True, max_iter=10_000, **options)
    np.testing.assert_array_equal(before.split_coefs[2], after.split_coefs[2])
    np.testing.assert_array_equal(before.split_intercepts[2], after.split_intercepts[2])
    assert before.split_coefs[2].any()


@pytest.mark.parametrize(("family", "shape"), KINDS)
def test_screening_is_inside_each_split(family, shape):
    X, y = data(family, shape)
    options = {"alphas": [0.1, 0.001], "family": family, "tol": 1e-10}
    net = fm.elastic_net_cv(X, y, cv=FOLDS, screen=3, **options)
    for scores, (a, b) in zip(net.scores, FOLDS.split(X), strict=True):
        kept = np.argsort([-abs(np.corrcoef(x, y[a])[0, 1]) for x in X[a].T])[:3]
        np.testing.assert_allclose(
            scores, fm.elastic_net_cv(X[:, kept], y, cv=[(a, b)], **options).mean
        )
    assert net.n_nonzero[-1] == 3


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize(("family", "shape"), [*KINDS, ("gaussian", (3000, 5))])
def test_awkward_columns(family, shape, l1_ratio):
    X, y = data(family, shape)
    X = np.round(X * 1024) / 1024  # so that adding 1e9 loses nothing
    only_in_one_fold = np.full(len(y), 0.1)
    only_in_one_fold[next(FOLDS.split(X))[1][:4]] = 7
    X = np.column_stack([X, X[:, 0], -X[:, 1], np.full(len(y), 0.1), only_in_one_fold])
    options = {"cv": FOLDS, "alphas": 10, "family": family, "l1_ratio": l1_ratio, "tol": 1e-10}
    net = fm.elastic_net_cv(X, y, return_paths=True, **options)
    assert_optimal(net, X, y, FOLDS.split(X))
    assert not net.split_coefs[..., -2].any() and not net.split_coefs[0, :, -1].any()
    shifted = X.copy()
    shifted[:, 0] += 1e9
    shifted[:, 1:3] *= [1e-30, 1e30]
    other = fm.elastic_net_cv(shifted, y, **options)
    np.testing.assert_allclose(other.scores, net.scores, 1e-5)
    np.testing.assert_allclose(other.predict(shifted), net.predict(X), atol=1e-5)


@pytest.mark.parametrize("shape", [(90, 6), (30, 150)])
def test_nothing_to_learn(shape):
    X, y = data(shape=shape)
    net = fm.elastic_net_cv(X, np.full(len(y), 0.1), cv=3, alphas=3)
    assert not net.coef.any() and net.intercept == 0.1
    net = fm.elastic_net_cv(np.ones(shape), y, cv=3, alphas=3, screen=2)
    np.testing.assert_allclose(net.predict(X), y.mean())


@pytest.mark.parametrize(("family", "shape"), [*KINDS, ("gaussian", (9000, 8))])
def test_threads_and_back_ends_agree(family, shape):
    X, y = data(family, shape)
    options = {"cv": fm.MonteCarlo(11, stratify=family == "binomial", rng=0), "alphas": 6}
    options |= {"family": family, "tol": 1e-11}
    one, three = (fm.elastic_net_cv(X, y, n_jobs=n, **options) for n in (1, 3))
    np.testing.assert_array_equal(one.scores, three.scores)
    np.testing.assert_array_equal(one.coef_path, three.coef_path)
    with fm.config_context(backend="numpy"):
        np.testing.assert_allclose(fm.elastic_net_cv(X, y, **options).scores, one.scores, 1e-7)


@pytest.mark.parametrize("n_splits", [1, 3, 11])
@pytest.mark.parametrize("n_rows", [5, 700, 40_000])
def test_split_products(n_rows, n_splits):
    rng = np.random.default_rng(0)
    values, w = rng.normal(size=(n_rows, 5)), rng.integers(0, 3, n_rows) * 0.7
    masks = rng.random((n_splits, n_rows)) < 0.3
    masks[0] = False
    found = kernels().split_products(values[:, :-2], values[:, -2:], w, masks)
    for index in np.ndindex(n_splits, 2):
        weights, side = w * (masks[index[0]] == index[1]), found.at(index)
        mean = weights @ values / (weights.sum() or 1)
        assert side.weight == pytest.approx(weights.sum())
        np.testing.assert_allclose(side.pivot + side.offset, mean, atol=1e-12)
        np.testing.assert_allclose(
            side.products, (values - mean).T * weights @ (values - mean), atol=1e-9
        )


@pytest.mark.parametrize(("family", "shape"), KINDS)
def test_failure_to_converge_is_reported(family, shape):
    X, y = data(family, shape)
    with pytest.warns(fm.ConvergenceWarning, match="fits did not converge") as caught:
        net = fm.elastic_net_cv(
            X, y, cv=FOLDS, family=family, alphas=[0.01], l1_ratio=1, max_iter=1
        )
    assert len(caught) == 1 and not net.converged.all()


def test_separable_classes_without_a_penalty_are_reported():
    X, _ = data()
    with pytest.warns(fm.ConvergenceWarning, match="separated"):
        fm.elastic_net_cv(X, X[:, 0] > 1, cv=3, family="binomial", alphas=[0.1, 0])


def test_the_result(capsys):
    X, y = data("binomial")
    frame, options = pd.DataFrame(X, columns=list("abcdef")), {"family": "binomial", "alphas": 20}
    text = np.where(y, "ill", "well")
    net = fm.elastic_net_cv(
        frame, text, cv=FOLDS, pos_label="ill", rule="1se", progress=True, **options
    )
    assert "3/3" in capsys.readouterr().err
    plain = fm.elastic_net_cv(X, y, cv=FOLDS, **options)
    assert net.alpha == net.alpha_1se > plain.alpha == net.alpha_min
    assert net.classes.tolist() == ["well", "ill"]
    np.testing.assert_allclose(net.predict(X), expit(X @ net.coef + net.intercept))
    np.testing.assert_allclose(net.predict(frame[list("fedcba")], rule="min"), plain.predict(X))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(net)).coef, net.coef)
    assert net.to_pandas().shape == (20, 4)
    assert "log_loss" in repr(net) and "1se" in net._repr_html_()
    for bad, message in [
        (frame[["a"]], "lacks columns"),
        (X[:, 1:], "5 columns"),
        (X * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            net.predict(bad)


X, Y = data()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(X[7, 2] == X, np.nan, X)}, r"X at position 7 \(column 2\) is NaN"),
        ({"X": X * 1e200}, "overflows"),
        ({"X": X * 1e200, "y": Y > 0, "family": "binomial"}, "overflows"),
        ({"X": X[:0], "y": Y[:0]}, "cannot split 0 rows"),
        ({"y": np.r_[np.inf, Y[1:]]}, "y at position 0"),
        ({"y": Y[1:]}, "differ in length"),
        ({"family": "poisson"}, "family must be"),
        ({"family": "binomial", "y": np.arange(90) % 3}, "two classes, but y has 3"),
        ({"family": "binomial", "y": np.arange(90) % 2 + 1}, "pos_label"),
        ({"family": "binomial", "y": np.arange(90) > 5, "cv": [([0, 1], [9])]}, "rows of split 0"),
        ({"metric": "roc_auc"}, "needs family='binomial'"),
        ({"metric": ["mse", "r2"]}, "not several"),
        ({"metric": "msle", "y": Y * 0 - 2, "cv": [([0], [44])]}, "position 44"),
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"alphas": [1, -1]}, "alphas at position 1"),
        ({"alphas": []}, "alphas is empty"),
        ({"alphas": 0}, "alphas must be a whole number from 1"),
        ({"cv": [([0, 1], [1])]}, "overlap"),
        ({"rule": "best"}, "rule must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        fm.elastic_net_cv(**{"X": X, "y": Y} | change)


@pytest.mark.parametrize(("l1_ratio", "seed"), [(0, 3), (0, 9), (0.01, 0), (0.01, 1)])
def test_wide_data_is_solved_where_huge_columns_dwarf_the_ridge(l1_ratio, seed):
    rng = np.random.default_rng(seed)
    flags = rng.normal(size=(14, 64)) > 0.5
    y = flags[:, 0] + rng.normal(size=14)
    X = flags * 10.0 ** rng.integers(-5, 6, 64)
    options = {"l1_ratio": l1_ratio, "standardize": False, "alphas": [1, 1e-4, 1e-8]}
    net = fm.elastic_net_cv(X, y, cv=FOLDS, return_paths=True, **options)
    assert_optimal(net, X, y, list(FOLDS.split(X, y)), standardize=False)
