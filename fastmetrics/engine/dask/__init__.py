"""Running a plan on Dask collections."""
