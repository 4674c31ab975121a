"""Uncertainty and decisions: resampling, intervals, DeLong, comparisons and thresholds."""
