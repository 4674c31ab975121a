"""The commands: their help, their options, and the module that does each one's work.

This uses `argparse` because start-up is most of a run: Typer added a fifth to ten million rows.
"""

from __future__ import annotations

import importlib
import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from fastmetrics import __version__
from fastmetrics.cli.options import OPTIONS

_INTERVALS = "cluster confidence-level resamples seed"
_TIME = "time every window time-zone"
_READING = "truth-file on drop-missing text-labels decimal encoding"
_MEASURING = "metrics task pos-label labels threshold costs"


class Command(NamedTuple):
    summary: str
    examples: list[str]
    options: dict[str, str]  # their names, by heading
    reads_files: bool = True


COMMANDS = {
    "score": Command(
        "Compute metrics of predictions.",
        [
            "predictions.csv --truth y --pred score",
            "'shards/*.parquet' --truth y --pred score --metrics roc_auc --by region",
            "trial.csv --truth outcome --pos-label Poor --pred old --pred new --ci",
            "pets.csv --truth animal --pred 'p_*' --format json",
            "fraud.csv --truth y --pred score --costs fp=5,fn=amount",
            "logs/ --truth y --pred score --time at --every 1d --ci --wide",
            "runs.jsonl --truth relevance --pred score --query qid --metrics ndcg@10",
            "new.csv --truth-file labels.csv --on id --truth y --pred p --require 'f1>=0.8'",
        ],
        {
            "columns": "truth pred weight by query",
            "time": _TIME,
            "what to measure": f"{_MEASURING} require",
            "intervals": f"ci {_INTERVALS} stratify",
            "output": "format wide output progress",
            "reading": f"{_READING} memory-limit temp-dir",
        },
    ),
    "compare": Command(
        "Give each later model minus the first, with intervals.",
        [
            "predictions.csv --truth y --pred old --pred new",
            "predictions.csv --truth y --pred old --pred new --by region --metrics roc_auc "
            "--require 'roc_auc>=-0.005' --format markdown",
        ],
        {
            "columns": "truth pred weight by query",
            "time": _TIME,
            "what to measure": f"{_MEASURING} require",
            "intervals": _INTERVALS,
            "output": "format wide output progress",
            "reading": _READING,
        },
    ),
    "slices": Command(
        "Search for the rows on which a model does worse.",
        [
            "predictions.csv --truth y --pred new --features region,age",
            "predictions.csv --truth y --pred new --baseline old --features 'x_*' --metrics mae",
        ],
        {
            "columns": "truth pred baseline features weight query",
            "what to measure": f"{_MEASURING} depth min-size",
            "intervals": f"{_INTERVALS} time",
            "output": "format output progress",
            "reading": _READING,
        },
    ),
    "report": Command(
        "Write an HTML page in plain words, for a meeting.",
        [
            "predictions.csv --truth y --pred score --output review.html",
            "fraud.csv --truth y --pred old --pred new --costs fp=5,fn=120 -o review.html",
        ],
        {
            "columns": "truth pred weight by query",
            "time": "time every time-zone",
            "what to measure": _MEASURING,
            "intervals": "cluster confidence-level seed",
            "output": "output title progress",
            "reading": _READING,
        },
    ),
    "cv": Command(
        "Choose an elastic net's penalty by cross-validation.",
        [
            "features.csv --truth y --splits 200 --l1-ratio 0.5",
            "genes.parquet --truth sick --ignore patient --screen 100 --folds 10",
        ],
        {
            "columns": "truth features ignore weight cluster",
            "the model": "family pos-label l1-ratio alphas screen metric max-iter",
            "splits": "splits test-size folds seed",
            "output": "show format output progress",
            "reading": _READING,
        },
    ),
    "metrics": Command("List the metrics.", ["--format json"], {"output": "format"}, False),
}


class _Parser(ArgumentParser):
    def __init__(self, program: str, usage: str, summary: str, examples: Sequence[str]) -> None:
        lines = "".join(f"\n  fastmetrics {example}" for example in examples)
        super().__init__(
            program,
            f"{program} {usage}",
            f"{summary}\n\nexamples:{lines}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new option could break a script
        )

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.removeprefix('argument ')}; see {self.prog} --help")


def _program_parser() -> _Parser:
    listing = "".join(f"\n  {name:9}{command.summary}" for name, command in COMMANDS.items())
    summary = f"Exact model evaluation, from a file of predictions.\n\ncommands:{listing}"
    examples = [f"{name} {x.examples[0]}" for name, x in COMMANDS.items() if x.reads_files]
    parser = _Parser("fastmetrics", "COMMAND [options]", summary, examples)
    parser.add_argument("--version", action="version", version=f"fastmetrics {__version__}")
    return parser


def _parsed(name: str, arguments: Sequence[str]) -> Namespace:
    command = COMMANDS[name]
    usage = "FILE... --truth COLUMN [options]" if command.reads_files else "[options]"
    examples = [f"{name} {example}" for example in command.examples]
    parser = _Parser(f"fastmetrics {name}", usage, command.summary, examples)
    if command.reads_files:
        kinds = (
            "CSV, TSV, JSON Lines, Parquet or Arrow files, folders or patterns; - is standard input"
        )
        parser.add_argument("files", metavar="FILE", nargs="+", help=kinds)
    for heading, options in command.options.items():
        group = parser.add_argument_group(heading)
        for option in options.split():
            short = ["-o"] if option == "output" else []
            group.add_argument(*short, f"--{option}", **OPTIONS[option])
    # Every command sees every option, so that they can share their code.
    taken = " ".join(command.options.values()).split()
    parser.set_defaults(**{x.replace("-", "_"): None for x in OPTIONS if x not in taken})
    joined: list[str] = []
    for argument in arguments:
        # argparse would take a value such as -1e-3 or -1,0,1 for an option.
        if re.match(r"-[\d.]", argument) and joined and joined[-1].removeprefix("--") in OPTIONS:
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return parser.parse_intermixed_args(joined)


def run_command(arguments: Sequence[str]) -> list[str] | None:
    """Returns the requirements that failed, if the command takes any.

    Help and the version end in `SystemExit`, and a slip in the arguments in `ValueError`.
    """
    name, *rest = arguments or ["--help"]
    if name not in COMMANDS:
        parser = _program_parser()
        parser.parse_known_args([name])
        parser.error(f"{name!r} is not a command; start with one of {', '.join(COMMANDS)}")
    given = _parsed(name, rest)
    return importlib.import_module(f"fastmetrics.cli.{name}").run(given)
