"""The cross-validated elastic net."""
