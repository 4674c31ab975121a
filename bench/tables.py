"""Outcomes of races, as Markdown tables."""

from pathlib import Path
from typing import NamedTuple

from bench.harness import Case

SKLEARN = "scikit-learn"


class Outcome(NamedTuple):
    table: str
    case: Case
    ours: float
    peers: dict[str, float]

    @property
    def rival(self):
        against = self.case.against
        return min(self.peers, key=self.peers.get) if against == "fastest" else against

    @property
    def ratio(self):
        return self.peers[self.rival] / self.ours

    @property
    def verdict(self):
        if self.ratio < self.case.floor:
            return "**no, and under the floor**"
        return "yes" if self.ratio >= self.case.goal else "no"


def duration(seconds):
    unit, scale = next(
        x for x in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= x[1]
    )
    return f"{float(f'{seconds / (scale or 1e-9):.3g}'):g} {unit}"


def times(ratio):
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def markdown(header, rows):
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def table_of(outcomes):
    def row(x):
        others = (f"{name} {times(t / x.ours)}" for name, t in x.peers.items() if name != x.rival)
        floor = f"{round(x.case.floor, 3):g}x" if x.case.floor else ""
        peer = f"{x.rival} {duration(x.peers[x.rival])}"
        return [
            x.case.name,
            duration(x.ours),
            peer,
            times(x.ratio),
            floor,
            f"{round(x.case.goal, 3):g}x",
            x.verdict,
            ", ".join(others),
        ]

    header = ["Work", "Our time", "Peer", "Ratio", "Floor", "Goal", "Goal met", "Other peers"]
    return markdown(header, map(row, outcomes))


def worst_first(outcomes):
    return sorted(outcomes, key=lambda x: x.ratio / x.case.goal)


def rewrite(page, section, text):
    """Replace what stands between a page's two marks for `section`."""
    path = Path(__file__).parents[1] / page
    mark = f"<!-- {section} -->"
    before, _, after = path.read_text("utf-8").split(mark)
    path.write_text(f"{before}{mark}\n{text}\n{mark}{after}", "utf-8")
