"""Every scikit-learn function with its main options: one table for the tests and the benchmarks."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import sklearn.calibration
import sklearn.metrics

import fastmetrics as fm

N_CLASSES = 5
WORDS = np.array(["ant", "bee", "cicada", "dragonfly", "earwig"])


def _noisy(labels, size, rng):
    return np.where(rng.random(labels.shape) < 0.7, labels, rng.integers(0, size, labels.shape))


def _labels(size, convert=lambda x: x, width=None):
    def draw(n, rng):
        y = rng.integers(0, size, n if width is None else (n, width))
        return convert(y), convert(_noisy(y, size, rng))

    return draw


def _amounts(n, rng, shape=()):
    y = rng.gamma(3, size=(n, *shape)) + 0.01
    return y, y * rng.lognormal(0, 0.3, y.shape)


def _scores(n, rng):
    y = rng.integers(0, 2, n)
    return y, 1 / (1 + np.exp(0.5 - y - rng.normal(size=n)))


def _class_scores(n, rng):
    y = rng.integers(0, N_CLASSES, n)
    p = np.exp(rng.normal(size=(n, N_CLASSES)) + np.eye(N_CLASSES)[y])
    return y, p / p.sum(axis=1, keepdims=True)


def _label_scores(n, rng):
    y = rng.integers(0, 2, (n, N_CLASSES))
    y[:, 0] = 1 - y[:, 1]  # every row has a true label and a false one
    return y, rng.normal(size=y.shape) + y


def _relevance(n, rng):
    y = rng.integers(0, 4, (n, N_CLASSES))
    return y, rng.normal(size=y.shape) + y


def _as_frame_column(dtype):
    def convert(codes):
        import pandas as pd

        return pd.Series(WORDS[codes], dtype=dtype)

    return convert


DATA = {
    "values": _amounts,
    "outputs": partial(_amounts, shape=(3,)),
    "binary": _labels(2),
    "classes": _labels(N_CLASSES),
    "float classes": _labels(N_CLASSES, lambda x: x.astype(float)),
    "500 classes": _labels(500),
    "strings": _labels(N_CLASSES, WORDS.take),
    "objects": _labels(N_CLASSES, WORDS.astype(object).take),
    "pandas strings": _labels(N_CLASSES, _as_frame_column("string")),
    "categoricals": _labels(N_CLASSES, _as_frame_column("category")),
    "multilabel": _labels(2, width=N_CLASSES),
    "sparse": _labels(2, scipy.sparse.csr_array, N_CLASSES),
    "scores": _scores,
    "100 scores": lambda n, rng: [x.round(2) for x in _scores(n, rng)],
    "class scores": _class_scores,
    "label scores": _label_scores,
    "relevance": _relevance,
    "points": lambda n, rng: (np.sort(rng.random(n)), rng.random(n)),
}
_WIDE = {"outputs", "multilabel", "sparse", "class scores", "label scores", "relevance"}


class Call(NamedTuple):
    function: str
    data: str
    options: dict[str, Any]

    def __str__(self):
        options = (f"{key}={value}" for key, value in self.options.items())
        return f"{self.function}({', '.join([self.data, *options])})"

    @property
    def width(self):
        return 3 if self.data in _WIDE else 1

    @property
    def loops_in_sklearn(self):
        """Whether scikit-learn makes a Python call for each row or threshold."""
        by_row = "label_ranking" in self.function or "dcg" in self.function
        by_sample = self.data == "label scores" and self.options.get("average") == "samples"
        return (
            (by_row and not self.options.get("ignore_ties"))
            or by_sample
            or "metric_func" in self.options
        )

    def inputs(self, n, rng):
        options = dict(self.options)
        if options.pop("weighted", False):
            options["sample_weight"] = rng.random(n) + 0.1
        return DATA[self.data](n, rng), options

    def _bound(self, module, inputs):
        columns, options = inputs
        if "metric_func" in options:
            options = options | {"metric_func": getattr(module, options["metric_func"])}
        return partial(getattr(module, self.function), *columns, **options)

    def ours(self, inputs):
        return self._bound(fm, inputs)

    def theirs(self, inputs):
        is_metric = hasattr(sklearn.metrics, self.function)
        return self._bound(sklearn.metrics if is_metric else sklearn.calibration, inputs)


def _calls(functions, data, *variants):
    return [Call(name, data, options) for name in functions.split() for options in variants or [{}]]


PLAIN, WEIGHTED = {}, {"weighted": True}
_ERRORS = """mean_squared_error root_mean_squared_error mean_absolute_error
    mean_absolute_percentage_error mean_squared_log_error root_mean_squared_log_error
    median_absolute_error r2_score explained_variance_score mean_pinball_loss d2_pinball_score
    d2_absolute_error_score"""
_AGREEMENT = "accuracy_score zero_one_loss hamming_loss multilabel_confusion_matrix"
_TABLES = "confusion_matrix balanced_accuracy_score matthews_corrcoef cohen_kappa_score"
_RATES = "precision_score recall_score f1_score jaccard_score"
_CURVES = "roc_curve precision_recall_curve det_curve"
_PROPER = "brier_score_loss log_loss d2_brier_score d2_log_loss_score"
_AREAS = "roc_auc_score average_precision_score"


def _averages(*names, **more):
    return [{"average": name, **more} for name in names]


CALLS = [
    *_calls(_ERRORS, "values", PLAIN, WEIGHTED),
    *_calls(_ERRORS, "outputs", PLAIN, {"multioutput": "raw_values", "weighted": True}),
    *_calls("r2_score", "outputs", {"multioutput": "variance_weighted"}),
    *_calls("max_error", "values"),
    *_calls("mean_poisson_deviance mean_gamma_deviance", "values", PLAIN, WEIGHTED),
    *_calls(
        "mean_tweedie_deviance d2_tweedie_score",
        "values",
        PLAIN,
        {"power": 1.5},
        {"power": 1.2},
        {"power": 3, "weighted": True},
    ),
    *_calls("mean_pinball_loss d2_pinball_score", "values", {"alpha": 0.9}),
    *_calls(f"{_AGREEMENT} {_TABLES} {_RATES} class_likelihood_ratios", "binary", PLAIN, WEIGHTED),
    *_calls(f"{_AGREEMENT} {_TABLES} precision_recall_fscore_support", "classes", PLAIN, WEIGHTED),
    *_calls(_AGREEMENT, "multilabel", PLAIN, WEIGHTED),
    *_calls(_AGREEMENT, "sparse"),
    *_calls("multilabel_confusion_matrix", "multilabel", {"samplewise": True}),
    *_calls("confusion_matrix", "classes", {"normalize": "true"}, {"labels": [3, 1, 9]}),
    *_calls(
        "cohen_kappa_score",
        "classes",
        {"weights": "linear"},
        {"weights": "quadratic"},
        {"labels": [3, 1, 0]},
    ),
    *_calls("balanced_accuracy_score", "classes", {"adjusted": True}),
    *_calls(_RATES, "classes", *_averages("macro", "micro", "weighted", None)),
    *_calls("f1_score", "classes", *_averages("macro", labels=[3, 1], weighted=True)),
    *_calls("fbeta_score", "binary", {"beta": 2}),
    *_calls(
        "f1_score jaccard_score",
        "multilabel",
        *_averages("macro", "micro", "samples", zero_division=0),
    ),
    *_calls("f1_score", "sparse", *_averages("macro", "samples", zero_division=0)),
    *_calls("classification_report", "classes", PLAIN, {"output_dict": True, "weighted": True}),
    *_calls("classification_report", "multilabel", {"zero_division": 0}),
    *(
        call
        for data in (
            "float classes",
            "500 classes",
            "strings",
            "objects",
            "pandas strings",
            "categoricals",
        )
        for call in _calls("accuracy_score confusion_matrix", data)
        + _calls("f1_score", data, {"average": "macro"})
    ),
    *_calls(
        f"{_AREAS} {_CURVES} {_PROPER} confusion_matrix_at_thresholds hinge_loss",
        "scores",
        PLAIN,
        WEIGHTED,
    ),
    *_calls("roc_curve", "scores", {"drop_intermediate": False}),
    *_calls("precision_recall_curve det_curve", "scores", {"drop_intermediate": True}),
    *_calls(f"{_AREAS} {_CURVES}", "100 scores"),
    *_calls("roc_auc_score", "scores", {"max_fpr": 0.1}),
    *_calls("top_k_accuracy_score", "scores", {"k": 1}),
    *_calls("calibration_curve", "scores", {"n_bins": 10}, {"strategy": "quantile"}),
    *_calls("metric_at_thresholds", "100 scores", {"metric_func": "f1_score"}),
    *_calls(
        f"{_PROPER} hinge_loss top_k_accuracy_score average_precision_score",
        "class scores",
        PLAIN,
        WEIGHTED,
    ),
    *_calls(
        "roc_auc_score",
        "class scores",
        *_averages("macro", "micro", "weighted", None, multi_class="ovr"),
    ),
    *_calls("roc_auc_score", "class scores", *_averages("macro", "weighted", multi_class="ovo")),
    *_calls(_AREAS, "label scores", *_averages("macro", "micro", "weighted", "samples")),
    *_calls(
        "coverage_error label_ranking_average_precision_score label_ranking_loss",
        "label scores",
        PLAIN,
        WEIGHTED,
    ),
    *_calls(
        "dcg_score ndcg_score",
        "relevance",
        PLAIN,
        {"k": 3, "weighted": True},
        {"ignore_ties": True},
    ),
    *_calls("auc", "points"),
]
