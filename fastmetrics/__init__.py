"""Exact model evaluation, many times faster: metrics, curves, intervals and cross-validation."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fastmetrics.adapters.boosting import lightgbm_metric, xgboost_params
from fastmetrics.adapters.scorer import scorer
from fastmetrics.api.accumulator import Accumulator
from fastmetrics.api.evaluate import evaluate
from fastmetrics.api.evaluate_files import evaluate_files
from fastmetrics.api.warmup import warmup
from fastmetrics.config import config_context, get_config, set_config
from fastmetrics.decisions.compare import compare
from fastmetrics.decisions.thresholds import BestThreshold, best_threshold, threshold_table
from fastmetrics.definitions.calibration import calibration_curve, ece
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.custom import count_metric, row_metric
from fastmetrics.definitions.deviance import (
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    mean_gamma_deviance,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from fastmetrics.definitions.margins import hinge_loss, top_k_accuracy_score
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.probability import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    log_loss,
)
from fastmetrics.definitions.registry import metric
from fastmetrics.definitions.regression import (
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    mean_squared_log_error,
    median_absolute_error,
    r2_score,
    root_mean_squared_error,
    root_mean_squared_log_error,
)
from fastmetrics.definitions.retrieval import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)
from fastmetrics.engine.in_memory import list_metrics
from fastmetrics.errors import ConvergenceWarning, UndefinedMetricWarning
from fastmetrics.inference.bands import pr_band, roc_band
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.delong import delong
from fastmetrics.linear.driver import elastic_net_cv
from fastmetrics.linear.result import ElasticNetResult
from fastmetrics.metrics.areas import auc, average_precision_score, roc_auc_score
from fastmetrics.metrics.class_report import classification_report
from fastmetrics.metrics.confusion import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    confusion_matrix,
    hamming_loss,
    matthews_corrcoef,
    multilabel_confusion_matrix,
    zero_one_loss,
)
from fastmetrics.metrics.curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    metric_at_thresholds,
    precision_recall_curve,
    roc_curve,
)
from fastmetrics.metrics.precision_recall import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from fastmetrics.results.results import Estimate, Results
from fastmetrics.results.tables import Table
from fastmetrics.validation.cross_validate import cross_validate
from fastmetrics.validation.results import CrossValidation
from fastmetrics.validation.splitters import KFold, MonteCarlo, train_test_split

if _TYPE_CHECKING:
    from fastmetrics.reporting import plot
    from fastmetrics.reporting.report import report

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "BestThreshold",
    "ConvergenceWarning",
    "Costs",
    "CrossValidation",
    "ElasticNetResult",
    "Estimate",
    "KFold",
    "Metric",
    "MonteCarlo",
    "Results",
    "Table",
    "UndefinedMetricWarning",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "best_threshold",
    "bootstrap",
    "brier_score_loss",
    "calibration_curve",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "compare",
    "config_context",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "count_metric",
    "coverage_error",
    "cross_validate",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "dcg_score",
    "delong",
    "det_curve",
    "ece",
    "elastic_net_cv",
    "evaluate",
    "evaluate_files",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "get_config",
    "hamming_loss",
    "hinge_loss",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "lightgbm_metric",
    "list_metrics",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "metric",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "ndcg_score",
    "plot",
    "pr_band",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "report",
    "roc_auc_score",
    "roc_band",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "row_metric",
    "scorer",
    "set_config",
    "threshold_table",
    "top_k_accuracy_score",
    "train_test_split",
    "warmup",
    "xgboost_params",
    "zero_one_loss",
]


def __getattr__(name: str) -> object:
    """Plots and reports load on first use, to keep the import quick."""
    if name == "plot":
        return _import_module("fastmetrics.reporting.plot")
    if name == "report":
        return _import_module("fastmetrics.reporting.report").report
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
