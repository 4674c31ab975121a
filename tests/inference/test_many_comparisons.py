"""Cells too many to draw together are allowed for by Šidák's bound."""

import numpy as np

import fastmetrics as fm
from fastmetrics.inference import joint_draws


def test_beyond_the_most_cells_each_gap_has_sidaks_level_and_pvalue(monkeypatch):
    monkeypatch.setattr(joint_draws, "largest_scores", None)  # drawing would now fail
    n_gaps = joint_draws.MOST_CELLS
    group = np.arange(n_gaps + 1).repeat(30)
    errors = np.random.default_rng(0).normal(10 + 2.5 * (group == 1))
    together = fm.gaps(errors, 0 * errors, ["mae"], by=group, reference=0).to_pandas()
    assert together["group"][together["pvalue"] < 0.05].tolist() == [1]

    pair = errors[:60], 0 * errors[:60], ["mae"]
    level = 0.95 ** (1 / n_gaps)
    alone = fm.gaps(*pair, by=group[:60], reference=0, confidence_level=level)["mae"][1]
    found = together.iloc[0]
    np.testing.assert_allclose([found.low, found.high], [alone.low, alone.high], rtol=1e-6)
    np.testing.assert_allclose(found.pvalue, 1 - (1 - alone.pvalue) ** n_gaps, rtol=0.02)
