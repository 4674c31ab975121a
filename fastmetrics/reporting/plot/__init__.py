"""Plots on Matplotlib. Each draws on `ax`, or on a new figure, and returns the axes.

Predictions are one model's, or a dict from name to predictions.
"""

from fastmetrics.reporting.plot.classes import calibration, confusion_matrix
from fastmetrics.reporting.plot.curves import cost, pr, roc, thresholds
from fastmetrics.reporting.plot.decisions import gaps, leaderboard, slices
from fastmetrics.reporting.plot.errors import residuals
from fastmetrics.reporting.plot.estimates import cv_scores, penalty, segments
from fastmetrics.reporting.plot.periods import trend

__all__ = [
    "calibration",
    "confusion_matrix",
    "cost",
    "cv_scores",
    "gaps",
    "leaderboard",
    "penalty",
    "pr",
    "residuals",
    "roc",
    "segments",
    "slices",
    "thresholds",
    "trend",
]
