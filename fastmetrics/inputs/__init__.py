"""Whatever a user passes, turned into checked rows and encoded labels."""
