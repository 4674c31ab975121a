"""The first mistakes that people make get errors that say what to do."""

import numpy as np
import pytest

import fastmetrics as fm

DATA = {"y": [0, 1, 0, 1], "old": [0.2, 0.4, 0.5, 0.9], "new": [0.1, 0.8, 0.3, 0.7]}


@pytest.mark.parametrize("call", ["best_threshold", "threshold_table", "roc_band", "delong"])
def test_a_call_for_one_model_counts_the_models(call):
    with pytest.raises(ValueError, match="holds 2 models; make one call for each"):
        getattr(fm, call)("y", ["old", "new"], data=DATA)


@pytest.mark.parametrize("metric", ["f1", "roc_auc"])
def test_a_metric_of_two_classes_points_to_its_averages(metric):
    with pytest.raises(ValueError, match="_macro or _ovr"):
        fm.evaluate([0, 1, 2], np.eye(3), metric)
