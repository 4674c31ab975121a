"""Many metrics at once: plans, groups, accumulators, their file format and result tables."""
