"""The commands' options and help. Their work is imported only when one runs."""

from types import SimpleNamespace
from typing import Annotated

import typer

import fastmetrics
from fastmetrics.cli import options as o
from fastmetrics.cli.options import choice, flag, option

# Plain help starts faster than Rich's, and nothing in it is taken for markup.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fastmetrics {fastmetrics.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Exact model evaluation, from a file of predictions.

    \b
    Examples:
      fastmetrics score predictions.csv --truth y --pred score
      fastmetrics report predictions.csv --truth y --pred old --pred new -o review.html
      fastmetrics cv features.csv --truth y --splits 200
    """


@app.command()
def score(
    files: o.Files,
    truth: o.Truth,
    pred: o.Pred,
    metrics: o.Metrics = None,
    task: o.Task = None,
    weight: o.Weight = None,
    by: o.By = None,
    pos_label: o.PosLabel = None,
    labels: o.Labels = None,
    threshold: o.Threshold = None,
    costs: o.Costs = None,
    ci: Annotated[bool, flag("--ci", "Add confidence intervals.")] = False,
    cluster: o.Cluster = None,
    confidence_level: o.ConfidenceLevel = 0.95,
    resamples: Annotated[
        int | None, option("N", "Bootstrap this many times, however large the data.")
    ] = None,
    stratify: Annotated[bool, flag("--stratify", "Keep each class's size in resamples.")] = False,
    seed: o.Seed = 0,
    output_format: o.OutputFormat = None,
    output: o.Output = None,
    drop_missing: o.DropMissing = False,
    text_labels: o.TextLabels = False,
    decimal: o.Decimal = None,
    encoding: o.Encoding = "utf-8",
    memory_limit: Annotated[
        str, option("SIZE", "Past this, scores are sorted on disk. --ci and --costs ignore it.")
    ] = "1GB",
    temp_dir: Annotated[str | None, option("FOLDER", "Where to sort them.")] = None,
    progress: o.Progress = None,
) -> None:
    """Compute metrics of predictions.

    \b
    Examples:
      fastmetrics score predictions.csv --truth y --pred score
      fastmetrics score 'shards/*.parquet' --truth y --pred score --metrics roc_auc --by region
      fastmetrics score trial.csv --truth outcome --pos-label Poor --pred old --pred new --ci
      fastmetrics score pets.csv --truth animal --pred 'p_*' --format json
      fastmetrics score fraud.csv --truth y --pred score --costs fp=5,fn=amount
    """
    given = SimpleNamespace(**locals())
    from fastmetrics.cli.score import run_score

    run_score(given)


@app.command()
def report(
    files: o.Files,
    truth: o.Truth,
    pred: o.Pred,
    output: Annotated[str, option("FILE", "The page to write.", "--output", "-o")],
    title: Annotated[str | None, option("TEXT", "The page's heading.")] = None,
    metrics: o.Metrics = None,
    task: o.Task = None,
    weight: o.Weight = None,
    by: o.By = None,
    pos_label: o.PosLabel = None,
    labels: o.Labels = None,
    threshold: o.Threshold = None,
    costs: o.Costs = None,
    cluster: o.Cluster = None,
    confidence_level: o.ConfidenceLevel = 0.95,
    seed: o.Seed = 0,
    drop_missing: o.DropMissing = False,
    text_labels: o.TextLabels = False,
    decimal: o.Decimal = None,
    encoding: o.Encoding = "utf-8",
    progress: o.Progress = None,
) -> None:
    """Write an HTML page in plain words, for a meeting.

    \b
    Examples:
      fastmetrics report predictions.csv --truth y --pred score --output review.html
      fastmetrics report fraud.csv --truth y --pred old --pred new --by region \\
          --costs fp=5,fn=120 --output review.html
    """
    given = SimpleNamespace(**locals())
    from fastmetrics.cli.report import run_report

    run_report(given)


@app.command()
def cv(
    files: o.Files,
    truth: o.Truth,
    features: Annotated[
        list[str] | None, option("COLUMNS", "Such as a,b or 'gene_*'. By default, all the others.")
    ] = None,
    ignore: Annotated[list[str] | None, option("COLUMNS", "These are not features.")] = None,
    splits: Annotated[
        int | None, option("N", "Random train and test splits; 200 by default.", min=2)
    ] = None,
    test_size: Annotated[
        float | None, option("SHARE", "Of the rows, tested in each split; 0.3 by default.")
    ] = None,
    folds: Annotated[int | None, option("K", "Use K folds instead of splits.", min=2)] = None,
    l1_ratio: Annotated[float, option("SHARE", "1 is the lasso, and 0 is ridge.")] = 0.5,
    screen: Annotated[
        int | None, option("N", "Keep the N most correlated features, within each split.", min=1)
    ] = None,
    alphas: Annotated[int, option("N", "How many penalties to try.", min=1)] = 100,
    family: Annotated[
        o.Family | None, choice("By default, binomial if --truth has two values.")
    ] = None,
    metric: Annotated[
        str | None, option("NAME", "It chooses the penalty; mse or log_loss by default.")
    ] = None,
    max_iter: Annotated[int, option("N", "The most passes for one fit.", min=1)] = 10_000,
    weight: o.Weight = None,
    cluster: o.Cluster = None,
    pos_label: o.PosLabel = None,
    seed: o.Seed = 0,
    show: Annotated[
        o.Shown | None,
        choice("One table. By default the summary, and for people the coefficients."),
    ] = None,
    output_format: o.OutputFormat = None,
    output: o.Output = None,
    drop_missing: o.DropMissing = False,
    text_labels: o.TextLabels = False,
    decimal: o.Decimal = None,
    encoding: o.Encoding = "utf-8",
    progress: o.Progress = None,
) -> None:
    """Choose an elastic net's penalty by cross-validation.

    \b
    Examples:
      fastmetrics cv features.csv --truth y --splits 200 --l1-ratio 0.5
      fastmetrics cv genes.parquet --truth sick --ignore patient --screen 100 --folds 10
    """
    given = SimpleNamespace(**locals())
    from fastmetrics.cli.cv import run_cv

    run_cv(given)


@app.command("metrics")
def list_metrics(output_format: o.OutputFormat = None) -> None:
    """List the metrics."""
    from fastmetrics.cli.output import Destination

    Destination(None, output_format).write(fastmetrics.list_metrics())
