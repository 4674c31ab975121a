"""Reading Parquet, Arrow and delimited text, for `evaluate_files` and the command line.

Only `evaluate` may be imported without PyArrow.
"""
