"""`fastmetrics metrics`."""

from argparse import Namespace

from fastmetrics.api.evaluate import list_metrics
from fastmetrics.cli.output import Destination


def run(given: Namespace) -> None:
    Destination(None, given.format).write(list_metrics())
