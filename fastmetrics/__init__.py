"""Exact model evaluation, many times faster: metrics, curves, intervals and cross-validation."""

import typing as _typing
from importlib import import_module as _import_module
from threading import RLock as _RLock

__version__ = "0.2.0"

# Each name loads on first use, so that a script imports only what it calls. Any name that is not
# here is one of `metrics`.
_MODULES = {"metrics": "metrics", "plot": "reporting.plot"}
_NAMES_BY_MODULE = {
    "adapters.boosting": ["lightgbm_metric", "xgboost_params"],
    "adapters.scorer": ["scorer"],
    "api.accumulator": ["Accumulator"],
    "api.cross_validate": ["cross_validate"],
    "api.evaluate": ["evaluate", "list_metrics"],
    "api.evaluate_files": ["evaluate_files"],
    "api.warmup": ["warmup"],
    "config": ["config_context", "get_config", "set_config"],
    "decisions.compare": ["compare"],
    "decisions.decline": ["decline"],
    "decisions.gaps": ["Gaps", "gaps"],
    "decisions.leaderboard": ["Leaderboard", "leaderboard"],
    "decisions.segments": ["segments"],
    "decisions.slices": ["Slices", "slices"],
    "decisions.thresholds": ["BestThreshold", "best_threshold", "threshold_table"],
    "definitions.costs": ["Costs"],
    "definitions.custom": ["count_metric", "row_metric"],
    "definitions.metric": ["Metric"],
    "definitions.registry": ["metric"],
    "errors": ["ConvergenceWarning", "UndefinedMetricWarning"],
    "files.description": ["Files"],
    "inference.bands": ["pr_band", "roc_band"],
    "inference.bootstrap": ["bootstrap"],
    "inference.delong": ["delong"],
    "linear.elastic_net": ["elastic_net_cv"],
    "linear.result": ["ElasticNetResult"],
    "reporting.report": ["report"],
    "results.estimates": ["Estimate"],
    "results.results": ["Results"],
    "results.tables": ["Table"],
    "validation.results": ["CrossValidation"],
    "validation.rolling_origin": ["RollingOrigin"],
    "validation.splitters": ["KFold", "MonteCarlo", "train_test_split"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_LOADING = _RLock()

if _typing.TYPE_CHECKING:  # the same names, for editors and type checkers
    from fastmetrics import metrics as metrics
    from fastmetrics.adapters.boosting import (
        lightgbm_metric as lightgbm_metric,
        xgboost_params as xgboost_params,
    )
    from fastmetrics.adapters.scorer import scorer as scorer
    from fastmetrics.api.accumulator import Accumulator as Accumulator
    from fastmetrics.api.cross_validate import cross_validate as cross_validate
    from fastmetrics.api.evaluate import evaluate as evaluate, list_metrics as list_metrics
    from fastmetrics.api.evaluate_files import evaluate_files as evaluate_files
    from fastmetrics.api.warmup import warmup as warmup
    from fastmetrics.config import (
        config_context as config_context,
        get_config as get_config,
        set_config as set_config,
    )
    from fastmetrics.decisions.compare import compare as compare
    from fastmetrics.decisions.decline import decline as decline
    from fastmetrics.decisions.gaps import Gaps as Gaps, gaps as gaps
    from fastmetrics.decisions.leaderboard import (
        Leaderboard as Leaderboard,
        leaderboard as leaderboard,
    )
    from fastmetrics.decisions.segments import segments as segments
    from fastmetrics.decisions.slices import Slices as Slices, slices as slices
    from fastmetrics.decisions.thresholds import (
        BestThreshold as BestThreshold,
        best_threshold as best_threshold,
        threshold_table as threshold_table,
    )
    from fastmetrics.definitions.costs import Costs as Costs
    from fastmetrics.definitions.custom import (
        count_metric as count_metric,
        row_metric as row_metric,
    )
    from fastmetrics.definitions.metric import Metric as Metric
    from fastmetrics.definitions.registry import metric as metric
    from fastmetrics.errors import (
        ConvergenceWarning as ConvergenceWarning,
        UndefinedMetricWarning as UndefinedMetricWarning,
    )
    from fastmetrics.files.description import Files as Files
    from fastmetrics.inference.bands import pr_band as pr_band, roc_band as roc_band
    from fastmetrics.inference.bootstrap import bootstrap as bootstrap
    from fastmetrics.inference.delong import delong as delong
    from fastmetrics.linear.elastic_net import elastic_net_cv as elastic_net_cv
    from fastmetrics.linear.result import ElasticNetResult as ElasticNetResult
    from fastmetrics.metrics import *  # noqa: F403
    from fastmetrics.reporting import plot as plot
    from fastmetrics.reporting.report import report as report
    from fastmetrics.results.estimates import Estimate as Estimate
    from fastmetrics.results.results import Results as Results
    from fastmetrics.results.tables import Table as Table
    from fastmetrics.validation.results import CrossValidation as CrossValidation
    from fastmetrics.validation.rolling_origin import RollingOrigin as RollingOrigin
    from fastmetrics.validation.splitters import (
        KFold as KFold,
        MonteCarlo as MonteCarlo,
        train_test_split as train_test_split,
    )
else:

    def _loaded(module: str) -> object:
        # A folder that imports its own modules must be imported by one thread, and from its top.
        # Two threads that enter it at different modules each find the other's half made.
        with _LOADING:
            _import_module("fastmetrics.definitions")
            return _import_module(f"fastmetrics.{module}")

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            found = getattr(_loaded(_HOMES[name]), name)
        elif name in _MODULES:
            found = _loaded(_MODULES[name])
        elif name == "__all__":
            found = sorted([*_HOMES, "plot", *_loaded("metrics").__all__])
        elif name[:1] != "_" and name in (metrics := _import_module("fastmetrics.metrics")).__all__:
            found = getattr(metrics, name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = found
        return found

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
