"""Every metric, by family: its terms, its finishers and its name."""
