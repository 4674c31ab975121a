"""Choosing where to cut scores."""

from fastmetrics.decisions.thresholds.best import BestThreshold, best_threshold
from fastmetrics.decisions.thresholds.table import threshold_table

__all__ = ["BestThreshold", "best_threshold", "threshold_table"]
