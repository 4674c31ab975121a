"""Linear models: the cross-validated elastic net, and closed forms for ridge."""
