"""Every metric has one answer, whichever way it is asked for, on awkward input too."""

import inspect
import warnings
from functools import cache, partial

import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from tests import naive
from tests.families import FAMILIES, Data, assert_same, draw, naive_answers

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
HAS_CLASS_COLUMNS = ("class_scores", "class_logits")


def options_of(family):
    """What the rows of a degenerate case would leave unsaid."""
    if family in HAS_CLASS_COLUMNS:
        return {"labels": [0, 1, 2]}
    return {"threshold": 0.5} if family == "scores" else {}


def in_memory(data, names, by, options, folder):
    return data.evaluate(names, by=by, **options)


def streamed(data, names, by, options, folder):
    stream = fm.Accumulator(names, **options)
    for rows in np.array_split(np.arange(len(data.y)), 3):
        y, p, w = data.take(rows)
        stream.update(y, p, sample_weight=w, by=None if by is None else by[rows])
    stream.save(folder / "state")
    return fm.Accumulator.load(folder / "state").result()


def from_files(data, names, by, options, folder):
    columns = {}

    def stored(name, values):
        if values is None or values.ndim == 1:
            columns.update({} if values is None else {name: values})
            return None if values is None else name
        columns.update(each := {f"{name}_{k}": x for k, x in enumerate(values.T)})
        return list(each)

    y, p, w, by = map(stored, "ypwg", (*data, by))
    table, half = pa.table(columns), len(data.y) // 2
    for k, shard in enumerate((table[:half], table[half:])):
        pq.write_table(shard, folder / f"{k}.parquet")
    pred = p if isinstance(p, str) else [p]
    return fm.evaluate_files(
        folder / "*.parquet", truth=y, pred=pred, metrics=names, sample_weight=w, by=by, **options
    )


def on_dask(data, names, by, options, folder):
    size = len(data.y) // 2 + 1
    y, p, w, by = (x if x is None else da.from_array(x, (size, *x.shape[1:])) for x in (*data, by))
    return fm.evaluate(y, p, names, sample_weight=w, by=by, **options)


def resampled(data, names, by, options, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the intervals, which are not at issue here
        return fm.bootstrap(
            *data[:2], names, sample_weight=data.w, by=by, n_resamples=40, rng=0, **options
        )


every_way = pytest.mark.parametrize("way", [in_memory, streamed, from_files, on_dask, resampled])


def cells(results):
    return {(row["metric"], row["group"]): row["value"] for row in results.to_records()}


@cache
def fractional(family):
    """Weights whose running sums round, in groups of very different weight, with naive answers."""
    rng = np.random.default_rng(7)
    by = rng.permutation(np.arange(80) % 2)
    data = draw(family, 80, False)._replace(w=rng.random(80) * np.array([1e6, 0.1])[by])
    answers = {k: naive_answers(family, data.take(by == k)) for k in (0, 1)}
    return data, by, {(name, k): x for k in answers for name, x in answers[k].items()}


@every_way
@pytest.mark.parametrize("family", FAMILIES)
def test_fractional_weights_in_groups_equal_naive(backend, family, way, tmp_path):
    data, by, expected = fractional(family)
    found = way(data, list(naive.FAMILIES[family]), by, options_of(family), tmp_path)
    assert_same(cells(found), expected, rel=1e-8)


@pytest.mark.parametrize(
    "scores", [np.asarray, np.longdouble, lambda p: (p * 2**20).astype(int) + 2**60]
)
def test_a_group_is_swept_as_if_alone(backend, scores):
    """Long enough for running weights to round differently from row to row."""
    rng = np.random.default_rng(8)
    names = [x for x in naive.SCORES if fm.metric(x).kind == "scores" and x != "hinge_loss"]
    y, p, w, by = rng.integers(0, 2, 400), rng.random(400), rng.random(400), np.arange(400) % 2
    data = Data(y, scores(p), w)
    found = data.evaluate(names, by=by)
    for k in (0, 1):
        assert_same({x: found[x][k] for x in names}, data.take(by == k).evaluate(names))


def degenerate(family, case):
    data = draw(family, 6, False)
    y, p, _ = data
    level = np.full(p.shape, 1 / 3 if family == "class_scores" else 0, p.dtype)
    weights = np.array([0.3, 1.7, 0.1, 0.9, 0.2, 1.1])
    first_class = (y == y[0]).reshape(6, -1).all(axis=1)
    return {
        "all zero": Data(y * 0, level, None),
        "all zero, weighted": Data(y * 0, level, weights),
        "one row": data.take([0]),
        "one row, weighted": Data(y[1:2], p[1:2], weights[:1]),
        "no positives, weighted": Data(y * 0, p, weights),
        "only positives": Data(y * 0 + 1, p, None),
        "one class has weight": Data(y, p, weights * first_class),
    }[case]


every_case = pytest.mark.parametrize(
    "case",
    [
        *("all zero", "all zero, weighted", "one row", "one row, weighted"),
        *("no positives, weighted", "only positives", "one class has weight"),
    ],
)


@cache
def answers(family, case):
    """Each metric's value, alone and on NumPy, but for those that refuse these rows."""
    found = {}
    for name in naive.FAMILIES[family]:
        try:
            with fm.config_context(backend="numpy"):
                found[name] = degenerate(family, case).evaluate([name], **options_of(family))[name]
        except ValueError as error:
            assert "must be positive for this metric" in str(error)
    return found


@every_case
@pytest.mark.parametrize("family", FAMILIES)
def test_degenerate_rows_have_one_answer(backend, family, case, tmp_path):
    data, expected, options = degenerate(family, case), answers(family, case), options_of(family)
    for name, value in expected.items():
        low, high = fm.metric(name).range
        assert not (value < low - 1e-12 or value > high + 1e-12), name
    for way in (in_memory, streamed, from_files, on_dask, resampled):
        found = cells(way(data, list(expected), None, options, tmp_path))
        assert_same({name: x for (name, _), x in found.items()}, expected)
    beside_others = Data(*(x if x is None else np.concatenate([x, x]) for x in data))
    grouped = beside_others.evaluate(expected, by=np.arange(2).repeat(len(data.y)), **options)
    assert_same({name: grouped[name][1] for name in expected}, expected)


@every_case
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore:no row is of class 0")
def test_a_stream_finishes_whatever_it_accepted(backend, family, case):
    y, p, w = degenerate(family, case)
    for name in naive.FAMILIES[family]:
        for weights in (w, np.zeros(len(y))):
            stream = fm.Accumulator([name], threshold=options_of(family).get("threshold"))
            if name not in answers(family, case):
                with pytest.raises(ValueError, match="must be positive"):
                    stream.update(y, p, sample_weight=weights)
                continue
            value = stream.update(y, p, sample_weight=weights).result()[name]
            if weights is w:
                assert_same({name: value}, {name: answers(family, case)[name]})
            else:
                assert np.isnan(value) or value == 0, name


def averaged(name, function, **more):
    return {
        f"{name}_{x}": partial(function, average=x, **more) for x in ("macro", "micro", "weighted")
    }


RATES = {
    "precision": fm.precision_score,
    "recall": fm.recall_score,
    "f1": fm.f1_score,
    "jaccard": fm.jaccard_score,
}
FUNCTIONS = {
    "mse": fm.mean_squared_error,
    "rmse": fm.root_mean_squared_error,
    "mae": fm.mean_absolute_error,
    "medae": fm.median_absolute_error,
    "msle": fm.mean_squared_log_error,
    "rmsle": fm.root_mean_squared_log_error,
    "r2": fm.r2_score,
    "explained_variance": fm.explained_variance_score,
    "pinball(alpha=0.9)": partial(fm.mean_pinball_loss, alpha=0.9),
    "tweedie(power=1.5)": partial(fm.mean_tweedie_deviance, power=1.5),
    "poisson_deviance": fm.mean_poisson_deviance,
    "gamma_deviance": fm.mean_gamma_deviance,
    "d2_tweedie(power=1.5)": partial(fm.d2_tweedie_score, power=1.5),
    "d2_pinball(alpha=0.8)": partial(fm.d2_pinball_score, alpha=0.8),
    "d2_absolute_error": fm.d2_absolute_error_score,
    "accuracy": fm.accuracy_score,
    "zero_one_loss": fm.zero_one_loss,
    "hamming_loss": fm.hamming_loss,
    "balanced_accuracy": fm.balanced_accuracy_score,
    "mcc": fm.matthews_corrcoef,
    "kappa": fm.cohen_kappa_score,
    "kappa(weights='linear')": partial(fm.cohen_kappa_score, weights="linear"),
    "kappa(weights='quadratic')": partial(fm.cohen_kappa_score, weights="quadratic"),
    "lr_positive": lambda *x, **more: fm.class_likelihood_ratios(*x, labels=[0, 1], **more)[0],
    "lr_negative": lambda *x, **more: fm.class_likelihood_ratios(*x, labels=[0, 1], **more)[1],
    "fbeta(beta=2)": partial(fm.fbeta_score, beta=2),
    "roc_auc": fm.roc_auc_score,
    "partial_auc(max_fpr=0.3)": partial(fm.roc_auc_score, max_fpr=0.3),
    "roc_auc_ovr": partial(fm.roc_auc_score, multi_class="ovr"),
    "roc_auc_ovr(average='weighted')": partial(
        fm.roc_auc_score, multi_class="ovr", average="weighted"
    ),
    "roc_auc_ovr(average='micro')": partial(fm.roc_auc_score, multi_class="ovr", average="micro"),
    "roc_auc_ovo": partial(fm.roc_auc_score, multi_class="ovo"),
    "average_precision": fm.average_precision_score,
    "average_precision(average='weighted')": partial(
        fm.average_precision_score, average="weighted"
    ),
    "hinge_loss": fm.hinge_loss,
    "top_k_accuracy(k=2)": fm.top_k_accuracy_score,
    "brier": fm.brier_score_loss,
    "log_loss": fm.log_loss,
    "d2_brier": fm.d2_brier_score,
    "d2_log_loss": fm.d2_log_loss_score,
    "ece": fm.ece,
    "coverage_error": fm.coverage_error,
    "label_ranking_loss": fm.label_ranking_loss,
    "label_ranking_average_precision": fm.label_ranking_average_precision_score,
    "dcg(k=3)": partial(fm.dcg_score, k=3),
    "ndcg(k=3)": partial(fm.ndcg_score, k=3),
} | RATES
for _name, _function in RATES.items():
    FUNCTIONS |= averaged(_name, _function)


@every_case
@pytest.mark.filterwarnings("ignore:only one class was found")
@pytest.mark.parametrize("family", [x for x in FAMILIES if "logits" not in x])
def test_a_function_gives_the_same_answer_or_refuses_as_scikit_learns_does(backend, family, case):
    (y, p, w), expected, found = degenerate(family, case), answers(family, case), {}
    classes = {"scores": [0, 1], "class_scores": [0, 1, 2]}.get(family)
    for name in expected.keys() & FUNCTIONS.keys():
        function = FUNCTIONS[name]
        takes_labels = classes and "labels" in inspect.signature(function).parameters
        try:
            found[name] = function(
                y, p, sample_weight=w, **{"labels": classes} if takes_labels else {}
            )
        except ValueError:
            continue
    assert len(found) >= 5
    assert_same(found, {name: expected[name] for name in found})
