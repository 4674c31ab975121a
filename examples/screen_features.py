"""The wrong and the right way to screen features.

The features are pure noise, so no classifier can beat an error of 50%. The experiment is from
section 7.10.2 of The Elements of Statistical Learning, by Hastie, Tibshirani and Friedman.
"""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import fastmetrics as fm

rng = np.random.default_rng(0)
y = np.arange(50) % 2
model = KNeighborsClassifier(n_neighbors=1)
wrong, right = [], []

for _ in range(20):
    X = rng.normal(size=(50, 5_000))

    # Wrong: the features are picked with the help of the rows that will later test them.
    correlation = (y - y.mean()) @ X / X.std(axis=0)
    picked = np.argsort(-np.abs(correlation))[:100]
    wrong.append(fm.cross_validate(model, X[:, picked], y, ["accuracy"], cv=5)["accuracy"].value)

    # Right: each fold picks its own features from its training rows.
    right.append(fm.cross_validate(model, X, y, ["accuracy"], cv=5, screen=100)["accuracy"].value)

print(f"Error when screening comes first:     {1 - np.mean(wrong):.1%}")
print(f"Error when screening is in each fold: {1 - np.mean(right):.1%}")
