"""Splitters, cross-validation, screening and the elastic net."""
