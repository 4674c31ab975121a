"""What is kept of the rows. Each statistic can be built, merged, resampled and saved."""
