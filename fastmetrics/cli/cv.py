"""`fastmetrics cv`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from fastmetrics.cli.arguments import ColumnNames, items
from fastmetrics.cli.job import opened
from fastmetrics.cli.output import is_for_people, write
from fastmetrics.engine.loading import loaded
from fastmetrics.errors import BadValueError, InputError, warn
from fastmetrics.files.description import Files
from fastmetrics.inputs import options
from fastmetrics.inputs.domains import FINITE
from fastmetrics.inputs.encoding import Coded, listed
from fastmetrics.inputs.names import folded
from fastmetrics.linear.elastic_net import elastic_net_cv
from fastmetrics.linear.result import ElasticNetResult
from fastmetrics.results.tables import Table, Tabular
from fastmetrics.validation.splitters import KFold, MonteCarlo

# What pandas and R call the row numbers that they write beside a table.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0|__index_level_\d+__")


def _feature_names(columns: ColumnNames, given: Namespace) -> list[str]:
    header = columns.header

    def as_in_header(names: Iterable[str]) -> list[str]:
        exact, near = set(header), {folded(name): name for name in header}
        return [name if name in exact else near.get(folded(name), name) for name in names]

    ignored = as_in_header(columns.matched(given.ignore))
    if absent := [name for name in ignored if name not in header]:
        raise InputError(f"there is no column {absent[0]!r} to ignore, among {listed(header, 40)}")
    roles = [given.truth, given.weight, *columns.listed(given.cluster), *items(given.on)]
    taken = {*as_in_header(filter(None, roles)), *ignored}
    named = [name for name in header if not _ROW_NUMBERS.fullmatch(name)]
    chosen = as_in_header(columns.matched(given.features)) if given.features else named
    if not (names := [name for name in dict.fromkeys(chosen) if name not in taken]):
        raise InputError(f"no column is left for a feature, of {listed(header)}")
    return names


def _splitter(given: Namespace, stratify: bool) -> Any:
    if given.folds is not None:
        return KFold(given.folds, stratify=stratify, rng=given.seed)
    test_size = 0.3 if given.test_size is None else given.test_size
    return MonteCarlo(given.splits or 200, test_size, stratify=stratify, rng=given.seed)


def _family(y: Any, given: Namespace) -> Any:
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


def _fitted(
    files: Files, columns: ColumnNames, names: list[str], given: Namespace
) -> ElasticNetResult:
    # Features are extra columns of numbers. A message about one then gives its column's name.
    extras = {f"column {name!r}": name for name in names}
    with ExitStack() as stack:
        try:
            plan, inputs = stack.enter_context(
                loaded(
                    given.truth,
                    given.truth,
                    "mse" if given.family == "gaussian" else "accuracy",
                    data=files,
                    sample_weight=given.weight,
                    cluster=columns.listed(given.cluster) or None,
                    extras=extras,
                    pos_label=given.pos_label,
                    drop_missing=given.drop_missing,
                )
            )
        except BadValueError as error:
            if error.argument in names and not error.remedy:
                error.remedy = "--ignore leaves a column out"
            raise
        family = _family(inputs.truth, given)
        if family == "gaussian" and given.pos_label is not None:
            raise InputError("--pos-label is for --family binomial")
        for described, values in inputs.extras.items():
            FINITE.check(values, described)
        try:
            return elastic_net_cv(
                np.column_stack(list(inputs.extras.values())),
                inputs.truth,
                cv=_splitter(given, stratify=family == "binomial" and inputs.cluster is None),
                l1_ratio=given.l1_ratio,
                alphas=given.alphas,
                family=family,
                metric=given.metric,
                screen=given.screen,
                sample_weight=inputs.weight,
                groups=inputs.cluster,
                pos_label=plan.options.pos_label,
                max_iter=given.max_iter,
                progress=given.progress,
            )
        except InputError as error:
            error.explain({"y": f"column {given.truth!r}"})
            raise


def run(given: Namespace) -> None:
    options.number("l1_ratio", given.l1_ratio, 0, 1)
    if given.folds is not None and (given.splits, given.test_size) != (None, None):
        raise InputError("--folds cannot go with --splits or --test-size")
    _splitter(given, False)  # checked before any file is read
    with opened(given) as files:
        columns = ColumnNames(given, files)
        names = _feature_names(columns, given)
        net = _fitted(files, columns, names, given)
    tables: dict[str, Tabular] = {"summary": net.summary(), "curve": net}
    tables["coefficients"] = _coefficients(net, names, only_used=given.show is None)
    usual = ["summary", "coefficients"] if is_for_people(given) else ["summary"]
    write([tables[name].columns() for name in ([given.show] if given.show else usual)], given)
