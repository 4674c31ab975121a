"""Exact model evaluation, many times faster: metrics, curves, intervals and cross-validation."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fastmetrics import metrics
from fastmetrics.adapters.boosting import lightgbm_metric, xgboost_params
from fastmetrics.adapters.scorer import scorer
from fastmetrics.api.accumulator import Accumulator
from fastmetrics.api.cross_validate import cross_validate
from fastmetrics.api.evaluate import evaluate, list_metrics
from fastmetrics.api.evaluate_files import evaluate_files
from fastmetrics.api.warmup import warmup
from fastmetrics.config import config_context, get_config, set_config
from fastmetrics.decisions.compare import compare
from fastmetrics.decisions.decline import decline
from fastmetrics.decisions.gaps import Gaps, gaps
from fastmetrics.decisions.leaderboard import Leaderboard, leaderboard
from fastmetrics.decisions.segments import segments
from fastmetrics.decisions.slices import Slices, slices
from fastmetrics.decisions.thresholds import BestThreshold, best_threshold, threshold_table
from fastmetrics.definitions.costs import Costs
from fastmetrics.definitions.custom import count_metric, row_metric
from fastmetrics.definitions.metric import Metric
from fastmetrics.definitions.registry import metric
from fastmetrics.errors import ConvergenceWarning, UndefinedMetricWarning
from fastmetrics.files.description import Files
from fastmetrics.inference.bands import pr_band, roc_band
from fastmetrics.inference.bootstrap import bootstrap
from fastmetrics.inference.delong import delong
from fastmetrics.linear.elastic_net import elastic_net_cv
from fastmetrics.linear.result import ElasticNetResult
from fastmetrics.metrics import *  # noqa: F403
from fastmetrics.results.estimates import Estimate
from fastmetrics.results.results import Results
from fastmetrics.results.tables import Table
from fastmetrics.validation.results import CrossValidation
from fastmetrics.validation.rolling_origin import RollingOrigin
from fastmetrics.validation.splitters import KFold, MonteCarlo, train_test_split

if _TYPE_CHECKING:
    from fastmetrics.reporting import plot
    from fastmetrics.reporting.report import report

__version__ = "0.2.0"

__all__ = [
    "Accumulator",
    "BestThreshold",
    "ConvergenceWarning",
    "Costs",
    "CrossValidation",
    "ElasticNetResult",
    "Estimate",
    "Files",
    "Gaps",
    "KFold",
    "Leaderboard",
    "Metric",
    "MonteCarlo",
    "Results",
    "RollingOrigin",
    "Slices",
    "Table",
    "UndefinedMetricWarning",
    "best_threshold",
    "bootstrap",
    "compare",
    "config_context",
    "count_metric",
    "cross_validate",
    "decline",
    "delong",
    "elastic_net_cv",
    "evaluate",
    "evaluate_files",
    "gaps",
    "get_config",
    "leaderboard",
    "lightgbm_metric",
    "list_metrics",
    "metric",
    "plot",
    "pr_band",
    "report",
    "roc_band",
    "row_metric",
    "scorer",
    "segments",
    "set_config",
    "slices",
    "threshold_table",
    "train_test_split",
    "warmup",
    "xgboost_params",
]
__all__ += metrics.__all__

# These end up inside users' pickled models, which must load however our modules are moved.
for _name in (
    *("KFold", "MonteCarlo", "RollingOrigin", "scorer", "lightgbm_metric", "xgboost_params"),
    *("Costs", "metric", "row_metric", "count_metric"),
):
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> object:
    """Plots and reports load on first use, to keep the import quick."""
    if name == "plot":
        return _import_module("fastmetrics.reporting.plot")
    if name == "report":
        return _import_module("fastmetrics.reporting.report").report
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
