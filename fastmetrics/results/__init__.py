"""Results with named axes, estimates and tables."""
