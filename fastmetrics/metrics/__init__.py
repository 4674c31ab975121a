"""scikit-learn's metric functions, as thin layers over the definitions."""
