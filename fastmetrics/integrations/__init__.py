"""Bridges to other software: files, Dask, scikit-learn, LightGBM and XGBoost."""
