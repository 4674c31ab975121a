"""The 10M-row cases again on other shapes of data. A peer may gain on some, so the floor is 2."""

from functools import partial

from bench import cases_core as core
from bench import data
from bench.harness import Case

_UNBOUNDED = ("logits", "heavy tails")
_OF_LABELS = ("bool labels", "float labels", "label-ordered")
_PROBABILITIES = [shape for shape in data.SHAPES if shape not in _UNBOUNDED]
_VALUES = ["float32", "heavy tails", "100 distinct", "sorted"]
_area = partial(core.area, n=core.BIG, with_sklearn=False)

# Name, setup, the goal (the floor on plain data), shapes.
_ROWS = [
    ("ROC AUC", partial(_area, "roc_auc"), 6, data.SHAPES),
    ("Average precision", partial(_area, "average_precision"), 6, data.SHAPES),
    ("Weighted AUC", partial(_area, "roc_auc", weighted=True), 5, data.SHAPES),
    ("AUC, 1% positives", partial(_area, "roc_auc", share=0.01), 8, data.SHAPES),
    ("AUC, 100k", partial(_area, "roc_auc", n=100_000), 3, data.SHAPES),
    ("AUC, 1k", partial(_area, "roc_auc", n=1000), 1.5, data.SHAPES),
    ("ROC curve", partial(core.like_sklearn, "roc_curve", data.scores), 12, data.SHAPES),
    ("MSE", partial(core.error, "mean_squared_error"), 3, _VALUES),
    ("R²", partial(core.error, "r2_score"), 3, _VALUES),
    ("Median absolute error", core.median, 2.5, _VALUES),
    ("F1", partial(core.counts, "f1_score"), 6, _OF_LABELS),
    ("Brier score", core.brier, 5, _PROBABILITIES),
    ("Log loss", core.log_loss, 4, _PROBABILITIES),
]

CASES = [
    Case(f"{name}: {shape}", partial(setup, shape=shape), min(2, goal), goal)
    for name, setup, goal, shapes in _ROWS
    for shape in shapes
]
