"""Comparisons and thresholds."""
