"""The ways of making an interval from statistics of the rows, one for each nature of metric."""
