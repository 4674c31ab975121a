"""Metrics as scikit-learn, LightGBM and XGBoost take them."""
