"""`fastmetrics metrics`."""

from argparse import Namespace

from fastmetrics.cli.output import Destination
from fastmetrics.evaluation.evaluate import list_metrics


def run(given: Namespace) -> None:
    Destination(None, given.format).write(list_metrics())
