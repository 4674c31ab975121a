"""Plans, and running them in memory, in streams, through disk and on Dask; the saved format."""
