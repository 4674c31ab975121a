"""`fastmetrics metrics`."""

from argparse import Namespace

from fastmetrics.api.evaluate import list_metrics
from fastmetrics.cli.output import write


def run(given: Namespace) -> None:
    write([list_metrics().columns()], given)
