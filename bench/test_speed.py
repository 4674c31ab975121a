"""Runs the races. `make bench` runs them all; `pytest bench -k headline` runs one table."""

import time

import pytest

import fastmetrics as fm
from bench import (
    cases_columns,
    cases_core,
    cases_corners,
    cases_decisions,
    cases_files,
    cases_functions,
    cases_intervals,
    cases_linear,
    cases_queries,
    cases_report,
    cases_shapes,
    cases_time,
    cases_validation,
)
from bench.harness import SelfTimed
from bench.tables import Outcome

TABLES = {
    "headline": cases_core.CASES,
    "columns": cases_columns.CASES,
    "decisions": cases_intervals.CASES + cases_decisions.CASES,
    "time_and_queries": cases_time.CASES + cases_queries.CASES,
    "validation": cases_linear.CASES + cases_validation.CASES,
    "commands": cases_files.CASES + cases_report.CASES,
    "corners": cases_corners.CASES,
    "shapes": cases_shapes.CASES,
    "functions": cases_functions.CASES,
    "numpy_backend": cases_functions.cases("numpy", 1, 1),
}
# Seconds per contender. The long tables get less.
SECONDS_EACH = {"corners": 0.1, "shapes": 0.5, "functions": 0.06, "numpy_backend": 0.06}
SHORTEST_ROUND = 2e-3


class Contender:
    """A call, repeated within a round if it is too short to time, and its best time so far."""

    def __init__(self, call):
        self.call, self.repeats, self.spent, self.best = call, 1, 0.0, float("inf")
        self.answer = self.round()

    def round(self):
        start = time.perf_counter()
        for _ in range(self.repeats):
            answer = self.call()
        elapsed = time.perf_counter() - start
        each = answer.seconds if isinstance(answer, SelfTimed) else elapsed / self.repeats
        self.spent, self.best = self.spent + elapsed, min(self.best, each)
        self.repeats = max(int(SHORTEST_ROUND / self.best), 1)
        return answer.answer if isinstance(answer, SelfTimed) else answer


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("table", "case"),
    [
        pytest.param(table, x, id=f"{table}-{x.name}")
        for table, cases in TABLES.items()
        for x in cases
    ],
)
def test_race(table, case, benchmark, outcomes):
    race, budget = case.setup(), SECONDS_EACH.get(table, 1.5)
    with fm.config_context(backend="numba"):  # small work would first run a while on NumPy
        race.ours()
    ours, peers = Contender(race.ours), {name: Contender(x) for name, x in race.peers.items()}
    for peer in peers.values():
        race.agree(ours.answer, peer.answer)

    def let_peers_run():
        """Between our rounds, so that both sides meet the same load on the machine."""
        for peer in peers.values():
            if peer.spent < budget:
                peer.round()

    rounds = min(max(int(budget / (ours.best * ours.repeats)), 3), 25)
    benchmark.pedantic(ours.round, setup=let_peers_run, rounds=rounds)
    outcome = Outcome(table, case, ours.best, {name: peer.best for name, peer in peers.items()})
    benchmark.extra_info.update(seconds=outcome.ours, peers=outcome.peers, ratio=outcome.ratio)
    outcomes.append(outcome)
