"""The metric record, the registry, and one module per family.

A family's module holds its terms, its finishers, its registry entries and its scikit-learn
functions. Importing it registers its metrics.
"""
