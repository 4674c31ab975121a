"""The functions of scikit-learn's classification, regression and ranking modules."""

import sklearn.metrics

NAMES = [
    name
    for name in sklearn.metrics.__all__
    if getattr(getattr(sklearn.metrics, name), "__module__", "").endswith(
        ("._classification", "._regression", "._ranking")
    )
]
