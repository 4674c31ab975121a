"""`evaluate`: any metrics, on rows in memory, in files or on Dask."""

from __future__ import annotations

from collections.abc import Sequence

from fastmetrics.definitions import registry
from fastmetrics.definitions.registry import Metrics
from fastmetrics.engine.dask import evaluate_on_dask
from fastmetrics.engine.in_files import evaluate_in_files
from fastmetrics.engine.in_memory import as_right_or_wrong, evaluate_in_memory
from fastmetrics.engine.loading import Request, as_plain_groups, at_hand, read_whole, request_for
from fastmetrics.engine.plan import plan_for
from fastmetrics.engine.queries import per_query
from fastmetrics.inference.chooser import needing_rows, refuse_needing_rows
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.plans import with_intervals
from fastmetrics.inputs import options
from fastmetrics.results.results import Results
from fastmetrics.results.tables import Table
from fastmetrics.spellings import public
from fastmetrics.typing import Column, Data, KeyColumns, Label, Predictions, Seed, Span, Threshold


def run(request: Request) -> Results:
    if request.files is not None:
        return evaluate_in_files(request)
    if request.is_on_dask:
        return evaluate_on_dask(request)
    plan, inputs = at_hand(request)
    if plan.ignores_classes:
        inputs = as_right_or_wrong(plan, inputs)
    if inputs.origin is None:
        return evaluate_in_memory(plan, inputs)
    with inputs.explaining():
        return evaluate_in_memory(plan, inputs)


def _run_with_intervals(
    request: Request, confidence_level: float, rng: Seed, progress: bool | None
) -> Results:
    """Files stay on disk unless an interval needs the rows. Dask's rows stay where they are."""
    plan = request.plan
    needs_rows = request.inputs.query is None and bool(needing_rows(plan))
    if request.is_on_dask and needs_rows:
        refuse_needing_rows(plan)
    if request.is_on_dask or (request.files is not None and not needs_rows):
        return run(request._replace(plan=with_intervals(plan, confidence_level)))
    with read_whole(request) as (plan, inputs):
        plan, inputs = per_query(plan, inputs)
        if plan.options.window is not None:  # these merge their periods, and need not repeat rows
            forms = {plan.read(inputs, model).form for model in inputs.models}
            if not any(needing_rows(plan, form) for form in forms):
                return evaluate_in_memory(with_intervals(plan, confidence_level), inputs)
        plan, inputs = as_plain_groups(plan, inputs)
        return Evidence(plan, inputs, confidence_level, rng, None, progress).results()


@public
def evaluate(
    y_true: Column | None,
    y_pred: Predictions,
    metrics: Metrics,
    *,
    data: Data | None = None,
    sample_weight: Column | None = None,
    by: KeyColumns | None = None,
    ci: bool = False,
    confidence_level: float = 0.95,
    cluster: KeyColumns | None = None,
    rng: Seed = None,
    query: KeyColumns | None = None,
    time: Column | None = None,
    every: Span | None = None,
    window: Span | None = None,
    threshold: Threshold | None = None,
    pos_label: Label = None,
    labels: Sequence[Label] | None = None,
    drop_missing: bool = False,
    progress: bool | None = None,
) -> Results:
    """Compute any metrics for one model or several, on arrays, a frame, files or Dask.

    Returns `Results`, indexed by metric, then by model and by group if there are any. The metrics
    share one sort and one read of the data, so ask for all of them in one call.

    For classification, predictions are scores if `threshold` is given or any metric needs scores,
    and otherwise labels. The default threshold, 0.5, applies only to scores within [0, 1]. A matrix
    of scores has its columns in sorted class order.

    - `y_pred`: One model's predictions, or a dict of several. With `data`, a list of names is a
      model for each, and a pattern such as "p_*" is one model with a column per class.
    - `rng`: A seed for the few intervals that come from resamples. By default it is a fixed one.
    - `progress`: Whether resampling shows a bar. By default long runs do, on a terminal.

    >>> fm.evaluate([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4], ["roc_auc", "f1"])
    metric   value  n
    roc_auc   0.75  4
    f1         0.5  4
    """
    plan = plan_for(metrics, threshold, pos_label, labels, every=every, window=window)
    columns = {"sample_weight": sample_weight, "by": by, "time": time, "query": query}
    if ci is False or not options.flag("ci", ci):
        return run(request_for(plan, y_true, y_pred, data, drop_missing, **columns))
    request = request_for(plan, y_true, y_pred, data, drop_missing, cluster=cluster, **columns)
    return _run_with_intervals(request, confidence_level, rng, progress)


def list_metrics() -> Table:
    """Returns a `Table` of the built-in metrics.

    Its columns are each one's `name`, the `kind` of prediction that it takes, `greater_is_better`,
    the `range` of its values, and the `parameters` that can be spelled in its name.

    >>> next(row for row in fm.list_metrics() if row["name"] == "mse")["greater_is_better"]
    False
    """
    records = registry.examples()
    columns: dict[str, list[object]] = {
        "name": [record.name.partition("(")[0] for record in records],
        "kind": [record.kind for record in records],
        "greater_is_better": [record.greater_is_better for record in records],
        "range": [record.range for record in records],
        "parameters": [", ".join(registry.parameters_of(record.name)) for record in records],
    }
    return Table({**columns}, max_printed_rows=len(records))
