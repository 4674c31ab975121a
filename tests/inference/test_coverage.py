"""A small version of `make coverage-table`. With 100 trials, a true 94% seldom shows under 88."""

import pytest

from bench import coverage
from bench.coverage_cells import FRIENDLY, HARD, TESTS, random_cell

TRIALS = 100


def cells(among, *beginnings):
    chosen = [x for x in among if x.name.startswith(beginnings)]
    assert len(chosen) == len(beginnings)
    return [pytest.param(x, id=x.name) for x in chosen]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(coverage, "POPULATION", 400_000)
    monkeypatch.setattr(coverage, "PLAIN_TRIALS", 10)


@pytest.mark.parametrize(
    "cell",
    [
        *cells(HARD, "Recall 0.98", "Lognormal(2)", "50 Zipf", "Exponential", "AUC 0.85", "t(3)"),
        *cells(HARD, "A calibrated model, 200", "5 clusters", "20 queries"),
        *(pytest.param(random_cell(seed), id=f"random {seed}") for seed in (4, 5)),
    ],
)
def test_hard_intervals_hold_the_truth(cell):
    assert min(coverage.coverage(cell, TRIALS)[0]) >= 88


@pytest.mark.parametrize("cell", FRIENDLY, ids=lambda cell: cell.name)
def test_friendly_intervals_are_not_vague(cell):
    assert max(coverage.coverage(cell, 10)[2]) < 1.1


@pytest.mark.parametrize(
    "cell", cells(TESTS, "t(3) against", "Models that", "Calibrated", "5 clusters", "AR(1)")
)
def test_equal_models_seldom_differ(cell):
    assert max(coverage.false_positives(cell, TRIALS)[0]) <= 10
