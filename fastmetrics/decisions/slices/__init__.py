"""The search for slices of the rows in which a model does worse."""

from fastmetrics.decisions.slices.calls import Slices, slices

__all__ = ["Slices", "slices"]
