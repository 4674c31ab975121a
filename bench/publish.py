"""Writing a run's results into the docs: the tables, the README's rows and its chart."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import median

from llvmlite.binding import get_host_cpu_name
from matplotlib.figure import Figure

from bench.tables import SKLEARN, duration, markdown, rewrite, table_of, times, worst_first

DOCS = Path(__file__).parents[1] / "docs"
LONGEST_TABLE = 60  # of a longer one, only the rows furthest from their goal are shown
PACKAGES = [
    "numpy",
    "numba",
    "scikit-learn",
    "rapidstats",
    "scors",
    "polars",
    "polars-ds",
    "pyarrow",
]
README_ROWS = [
    "ROC AUC, 10M rows",
    "Average precision, 10M, weighted",
    "ROC curve, 10M rows",
    "F1, 10M rows",
    "Log loss, 10M rows",
    "R², 10M rows",
    "AUC per group, 2M rows, 10k groups",
    "Bootstrap AUC, 100k rows x 1,000",
]


def machine():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", info)
    vectors = next(
        (
            f" with {name}"
            for flag, name in [("avx512f", "AVX-512"), ("avx2", "AVX2")]
            if flag in info
        ),
        "",
    )
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    cpu = f"{model[1] if model else platform.processor()} ({get_host_cpu_name()})"
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores of an {cpu}{vectors}; {system}, {versions}."


def summary(outcomes, shown):
    ratios = [x.ratio for x in outcomes]
    met = sum(x.ratio >= x.case.goal for x in outcomes)
    under = sum(x.ratio < x.case.floor for x in outcomes)
    return (
        f"Of {len(outcomes)} cases, {met} meet their goal and {under} are under their floor. "
        f"Ratios run from {times(min(ratios))} to {times(max(ratios))}, with a median of "
        f"{times(median(ratios))}. The {shown} furthest from their goal:\n\n"
        + table_of(worst_first(outcomes)[:shown])
    )


def chart(outcomes, path):
    figure = Figure(figsize=(7.5, 0.36 * len(outcomes) + 0.8), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh([x.case.name for x in outcomes], [x.ratio for x in outcomes], color="#0072B2")
    ax.bar_label(bars, [f"{times(x.ratio)} {x.rival}" for x in outcomes], padding=4)
    ax.set(
        xlabel="Times faster than the fastest other library",
        xlim=(0, 1.35 * max(x.ratio for x in outcomes)),
    )
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def page_with(section):
    pages = [DOCS / "performance.md", *DOCS.glob("speed-*.md")]
    (page,) = (x for x in pages if f"<!-- {section} -->" in x.read_text("utf-8"))
    return page


def publish(outcomes, sections):
    tables = {}
    for outcome in outcomes:
        tables.setdefault(outcome.table, []).append(outcome)
    for table, found in tables.items():
        text = summary(found, 12) if len(found) > LONGEST_TABLE else table_of(found)
        rewrite(page_with(table), table, text)
    for section, text in {**sections, "machine": machine()}.items():
        rewrite(page_with(section), section, text)
    if headline := {x.case.name: x for x in tables.get("headline", [])}:
        chosen = [headline[name] for name in README_ROWS]
        rows = [
            [
                x.case.name,
                duration(x.ours),
                f"{times(x.ratio)} {x.rival}",
                times(x.peers[SKLEARN] / x.ours) if SKLEARN in x.peers else "",
            ]
            for x in chosen
        ]
        rewrite(
            "README.md",
            "headline",
            markdown(["Work", "Time", "Against the fastest peer", "Against scikit-learn"], rows),
        )
        chart(chosen, DOCS / "images" / "speed.png")
