"""`fastmetrics metrics`."""

from argparse import Namespace

from fastmetrics.cli.output import Destination
from fastmetrics.engine.in_memory import list_metrics


def run(given: Namespace) -> None:
    Destination(None, given.format).write(list_metrics())
