"""`fastmetrics cv`."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.cli import inputs
from fastmetrics.cli.output import Destination
from fastmetrics.errors import BadValueError, warn
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Coded, listed
from fastmetrics.linear.elastic_net import elastic_net_cv
from fastmetrics.linear.result import ElasticNetResult
from fastmetrics.results.tables import Table, Tabular
from fastmetrics.validation.splitters import KFold, MonteCarlo

if TYPE_CHECKING:
    from fastmetrics.files.reader import Reader

# What pandas and R call the row numbers that they write beside a table.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0|__index_level_\d+__")


def _feature_names(reader: Reader, given: Namespace) -> list[str]:
    from fastmetrics.files.predictions import matches_of

    first = reader.shards[0]

    def places(values: list[str] | None) -> list[int]:
        names = inputs.columns_in(values, reader)
        return [first.place_of(x) for name in names for x in matches_of(name, first)]

    roles = [x for x in (given.truth, given.weight, given.cluster) if x is not None]
    taken = {*map(first.place_of, roles), *places(given.ignore)}
    named = [k for k, name in enumerate(first.names) if not _ROW_NUMBERS.fullmatch(name)]
    chosen = dict.fromkeys(places(given.features) if given.features else named)
    names = [first.names[k] for k in chosen if k not in taken]
    if not names:
        raise ValueError(f"no column is left for a feature, of {listed(first.names)}")
    return names


def _splitter(given: Namespace, stratify: bool) -> Any:
    if given.folds is not None:
        return KFold(given.folds, stratify=stratify, rng=given.seed)
    test_size = 0.3 if given.test_size is None else given.test_size
    return MonteCarlo(given.splits or 200, test_size, stratify=stratify, rng=given.seed)


def _family(y: Any, given: Namespace) -> str:
    if given.family is not None:
        return given.family
    are_classes = isinstance(y, Coded) or given.pos_label is not None or len(np.unique(y)) == 2
    family = "binomial" if are_classes else "gaussian"
    warn(f"assumed the family is {family}; --family overrides that")
    return family


def _coefficients(net: ElasticNetResult, names: list[str], only_used: bool) -> Table:
    chosen = [net.index_min, net.index_1se]
    values = np.column_stack([net.intercept_path[chosen], net.coef_path[chosen]])
    kept = np.append(True, values[:, 1:].any(axis=0) | (not only_used))
    terms = np.array(["(intercept)", *names], object)
    return Table({"feature": terms[kept], "min": values[0, kept], "1se": values[1, kept]})


def _fitted(reader: Reader, names: list[str], given: Namespace) -> ElasticNetResult:
    from fastmetrics.files.columns import Column, KeyColumn, LabelColumn

    is_quantity = given.family == "gaussian"
    truth = Column(given.truth) if is_quantity else LabelColumn(given.truth, given.text_labels, {})
    weight = None if given.weight is None else Column(given.weight)
    cluster = None if given.cluster is None else KeyColumn(given.cluster)
    features = [Column(name, "; --ignore leaves a column out") for name in names]
    batch = reader.whole([*filter(None, (truth, weight, cluster)), *features])
    y, X = batch.values[truth], np.empty((batch.n_rows, len(features)))
    family = _family(y, given)
    if family == "gaussian" and given.pos_label is not None:
        raise ValueError("--pos-label is for --family binomial")
    described = {"y": f"column {given.truth!r}", "sample_weight": f"column {given.weight!r}"}
    try:
        for k, feature in enumerate(features):
            values: Any = batch.values.pop(feature)
            FINITE.check(values, f"column {feature.name!r}")
            X[:, k] = values
        return elastic_net_cv(
            X,
            y,
            cv=_splitter(given, stratify=family == "binomial" and cluster is None),
            l1_ratio=given.l1_ratio,
            alphas=given.alphas,
            family=family,
            metric=given.metric,
            screen=given.screen,
            sample_weight=weight and batch.values[weight],
            groups=cluster and batch.values[cluster],
            pos_label=truth.label(given.pos_label),
            max_iter=given.max_iter,
            progress=given.progress,
        )
    except BadValueError as error:
        name = described.get(error.argument, error.argument)
        raise batch.error(error.position, name, error.problem) from None
    except ValueError as error:
        message = re.sub(r"(?<=in |ut )y(?= (are|has) )", lambda _: described["y"], str(error))
        raise ValueError(message) from None


def run(given: Namespace) -> None:
    options.number("l1_ratio", given.l1_ratio, 0, 1)
    if given.folds is not None and (given.splits, given.test_size) != (None, None):
        raise ValueError("--folds cannot go with --splits or --test-size")
    _splitter(given, False)  # checked before any file is read
    with inputs.open_reader(given, [*(given.features or ()), *(given.ignore or ())]) as reader:
        destination = Destination(given.output, given.format, inputs.paths_of(reader))
        names = _feature_names(reader, given)
        net = _fitted(reader, names, given)
    tables: dict[str, Tabular] = {"summary": net.summary(), "curve": net}
    tables["coefficients"] = _coefficients(net, names, only_used=given.show is None)
    usual = ["summary", "coefficients"] if destination.is_for_people else ["summary"]
    destination.write(*(tables[name] for name in ([given.show] if given.show else usual)))
