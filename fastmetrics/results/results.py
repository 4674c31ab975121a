"""Results: one value, or one estimate, per model, group and metric."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics.backends.records import Array
from fastmetrics.definitions.metric import Metric
from fastmetrics.results.tables import Column, Tabular, as_list


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval.

    `pvalue` tests a difference against zero. `samples` holds the value on each resample or split,
    and `n_undefined` counts those on which the metric was undefined.
    """

    value: float
    low: float
    high: float
    standard_error: float
    pvalue: float | None = None
    samples: Array | None = field(default=None, repr=False, compare=False)
    n_undefined: int = 0


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


class Results(Tabular, Mapping[str, Any]):
    """Index by metric for its value; with several models or groups, for dicts of them, by model
    and then by group. As a table it has a row per model, group and metric.

    `bounds` maps each metric in the same way to (low, high), between which the exact value lies.
    They differ from the value only for an `Accumulator` with `max_bins`.
    """

    def __init__(
        self,
        cells: Mapping[str, Sequence[Column]],
        n_rows: Any,
        models: Sequence[Any] | None = None,
        keys: tuple[Array, ...] | None = None,
        bounds: Mapping[str, tuple[Array, Array]] | None = None,
    ) -> None:
        """`cells[metric][model][group]` is a float or an `Estimate`. `keys` are the groups'."""
        self._cells, self._n_rows, self._bounds = cells, n_rows, bounds
        self._models, self._keys = models, keys
        self._nested_cells: dict[str, Any] = {}

    @cached_property
    def _groups(self) -> list[Any] | None:
        if self._keys is None:
            return None
        columns = [as_list(key) for key in self._keys]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def _nested(self, per_model: Sequence[Column]) -> Any:
        groups = self._groups
        values = [
            as_list(x)[0] if groups is None else dict(zip(groups, as_list(x), strict=True))
            for x in per_model
        ]
        return values[0] if self._models is None else dict(zip(self._models, values, strict=True))

    def name_of(self, metric: str | Metric) -> str:
        """The name here of a metric, which may be given without its parameters if that is clear."""
        name = metric.name if isinstance(metric, Metric) else metric
        if name in self._cells:
            return name
        matches = [x for x in self._cells if str(x).partition("(")[0] == name]
        if len(matches) != 1:
            raise KeyError(f"no result for {name!r}; there are {', '.join(map(str, self._cells))}")
        return matches[0]

    def __getitem__(self, metric: str | Metric) -> Any:
        name = self.name_of(metric)
        if name not in self._nested_cells:  # a million groups are worth nesting only once
            self._nested_cells[name] = self._nested(self._cells[name])
        return self._nested_cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def bounds(self) -> dict[str, Any]:
        def pairs(name: str, values: Any) -> list[tuple[float, float]]:
            low, high = (self._bounds or {}).get(name, (values, values))
            return list(zip(as_list(low), as_list(high), strict=True))

        return {
            name: self._nested([pairs(name, values) for values in per_model])
            for name, per_model in self._cells.items()
        }

    def columns(self) -> dict[str, Column]:
        def flat(per_metric: Any) -> Array:
            return np.array(list(per_metric)).transpose(1, 2, 0).ravel()

        cells = flat(self._cells.values())
        n_models, n_metrics = 1 if self._models is None else len(self._models), len(self._cells)
        n_groups = len(cells) // (n_models * n_metrics)

        def per_group(values: Array) -> Array:
            return np.tile(np.repeat(values, n_metrics), n_models)

        single_key = self._keys is not None and len(self._keys) == 1
        columns: dict[str, Column] = {
            "model": np.repeat(_objects(self._models or [None]), n_groups * n_metrics),
            "group": per_group(
                self._keys[0] if self._keys and single_key else _objects(self._groups or [None])
            ),
            "metric": np.tile(_objects(list(self._cells)), n_models * n_groups),
            "value": cells,
            "n": per_group(np.atleast_1d(self._n_rows).astype(np.int64)),
        }
        if cells.dtype.kind == "O":
            optional = ["pvalue"] * (cells[0].pvalue is not None)
            optional += ["n_undefined"] * any(estimate.n_undefined for estimate in cells)
            for name in ("value", "low", "high", "standard_error", *optional):
                columns[name] = np.array([getattr(estimate, name) for estimate in cells])
        elif self._bounds:
            for side, name in enumerate(("low", "high")):
                columns[name] = flat([self._bounds[metric][side]] for metric in self._cells)
        return columns
