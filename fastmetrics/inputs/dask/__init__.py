"""Dask collections as partitions whose columns hold the same rows, in one task graph."""
