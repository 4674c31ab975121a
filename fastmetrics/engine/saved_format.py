"""The saved form of an accumulator: a ZIP of one JSON header and plain arrays, with no pickle.

`docs/saved-format.md` describes it. A change to it, or to a statistic's key or fields, needs a
new version and a migration here.
"""

from __future__ import annotations

import datetime
import decimal
import json
import os
import re
from collections.abc import Callable
from dataclasses import astuple
from typing import IO, Any, NamedTuple

import numpy as np

from fastmetrics.backends.datatypes import Array, Scored
from fastmetrics.definitions import registry
from fastmetrics.definitions.costs import CELLS, Costs
from fastmetrics.definitions.metric import Fingerprint, Metric
from fastmetrics.definitions.registry import Metrics
from fastmetrics.definitions.regression import RELATIVE
from fastmetrics.engine.partials import MAYBE_ZONED, ZONED, ByUnit, Partial, Shape
from fastmetrics.engine.plan import Plan
from fastmetrics.engine.saved_checks import check_models, check_partial
from fastmetrics.files.atomic import replacing
from fastmetrics.inputs.keys import Categories, Keys, KeyType
from fastmetrics.inputs.options import whole
from fastmetrics.inputs.times import zoned_objects
from fastmetrics.statistics.base import State, Statistic
from fastmetrics.statistics.class_entries import ClassEntries
from fastmetrics.statistics.sums import Total
from fastmetrics.statistics.tally import Columns

FORMAT = "fastmetrics.accumulator"
VERSION = 2
_HEADER = "header.json"

# From metrics, and a plan's settings by name, to that plan.
MakePlan = Callable[..., Plan]


class Saved(NamedTuple):
    plan: Plan
    max_bins: int | None
    partials: dict[Any, Partial]  # by track; empty if there are no rows yet


# Labels and keys that JSON lacks: the type, then to text and back. Subclasses come first.
_AS_TEXT: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "longdouble": (np.longdouble, str, np.longdouble),
    "datetime": (datetime.datetime, lambda x: x.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda x: [x.days, x.seconds, x.microseconds],
        lambda x: datetime.timedelta(*x),
    ),
}


class _Writer:
    """Turns values into JSON, setting numeric arrays aside to be members of their own."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "O":
                return {"objects": [self(x) for x in value.tolist()]}
            name = f"{len(self.arrays)}.npy"
            self.arrays[name] = value
            return {"array": name}
        if isinstance(value, tuple | list | frozenset):
            return [self(x) for x in (sorted(value) if isinstance(value, frozenset) else value)]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, int | float | str | None):
            return value
        for tag, (kind, to_text, _) in _AS_TEXT.items():
            if isinstance(value, kind):
                return {tag: to_text(value)}
        raise ValueError(
            f"a label or key of type {type(value).__name__} cannot be saved; convert it to text"
        )


def _read_value(value: Any, read_array: Callable[[str], Array] | None) -> Any:
    if isinstance(value, list):
        return tuple(_read_value(x, read_array) for x in value)
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "objects":
        return np.fromiter(_read_value(content, read_array), object, len(content))
    readers: dict[str, Any] = {"array": read_array, "float": float}
    return (readers.get(tag) or _AS_TEXT[tag][2])(content)


def _entry_of_metric(name: str, metric: Metric, write: _Writer) -> dict[str, Any]:
    entry = {"name": name, "metric": metric.name, "custom": None}
    if metric.rates is not None:
        return entry | {"costs": [getattr(x, "source", x) for x in metric.rates]}
    return entry | {"custom": metric.fingerprint and write(astuple(metric.fingerprint))}


def _write(file: IO[bytes], saved: Saved) -> None:
    import zipfile

    (plan, max_bins, partials), write = saved, _Writer()

    def fields(record: Any) -> dict[str, Any]:
        return {name: write(value) for name, value in record._asdict().items()}

    def entry_of_model(name: Any, partial: Partial) -> dict[str, Any]:
        statistics = plan.of_track(name).layout(partial.shape.form).statistics
        is_by_unit = isinstance(name, ByUnit)
        return {
            "name": write(name.model if is_by_unit else name),
            **({"units": [name.kind, name.n_group_keys]} if is_by_unit else {}),
            "shape": fields(partial.shape),
            "keys": partial.keys and write(partial.keys.arrays),
            "key_types": partial.keys and list(map(fields, partial.keys.types)),
            "n_rows": write(partial.n_rows),
            "has_weight": partial.has_weight,
            "states": [
                {"key": statistic.key, "fields": fields(state)}
                for statistic, state in zip(statistics, partial.states, strict=True)
            ],
        }

    header = {
        "format": FORMAT,
        "version": VERSION,
        "metrics": [_entry_of_metric(name, x, write) for name, x in plan.metrics.items()],
        "options": {name: write(value) for name, value in plan.settings.items()},
        "max_bins": max_bins,
        "models": [entry_of_model(name, x) for name, x in partials.items()],
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for name, array in write.arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _saved_metrics(
    entries: list[dict[str, Any]], given: dict[str, Metric], source: str
) -> dict[str, Metric]:
    metrics = {}
    for entry in entries:
        name, custom = entry["name"], entry["custom"]
        if "costs" in entry:
            costs = Costs(**dict(zip(CELLS, entry["costs"], strict=True)))
            metrics[name] = costs.as_metric(per_case=entry["metric"] != "cost")
            continue
        if custom is None:
            metrics[name] = registry.metric(entry["metric"])
            continue
        saved = Fingerprint(custom[0], _read_value(custom[1], None))
        candidates = [x for x in (given.get(name), *given.values()) if x is not None]
        same = [x for x in candidates if x.fingerprint == saved]
        if not same:
            raise _Refused(
                f"{source} uses your own metric {name!r}, and files hold no code; pass it, defined "
                "as it was then, in Accumulator.load(path, metrics=[...])"
            )
        metrics[name] = same[0]
    return metrics


class _Refused(ValueError):
    """The file is intact, but cannot be loaded here."""


def _state(statistic: Statistic, fields: dict[str, Any]) -> State:
    # NumPy's floats, unlike Python's, divide by zero as finishers expect.
    if tuple(fields) == ClassEntries._fields:
        return ClassEntries(**fields).checked()
    state = statistic.state_type(
        **{name: np.float64(x) if isinstance(x, float) else x for name, x in fields.items()}
    )
    if not isinstance(state, Columns):
        return state
    pieces = tuple(tuple(Scored(*piece) for piece in column) for column in state.pieces)
    return state._replace(pieces=pieces)


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """It held one unnamed model. A key's name stood only in its kind, as in "region: str"."""
    models = [] if header["data"] is None else [header["data"] | {"name": None}]
    for model in models:
        names = (kind.rpartition(": ")[0] or None for kind in model["shape"]["key_kinds"])
        model["key_types"] = [{"name": x, "zone": None, "categories": None} for x in names]
        kinds = [re.sub("datetime64$", MAYBE_ZONED, x) for x in model["shape"]["key_kinds"]]
        model["shape"]["key_kinds"] = kinds
    options = {name: header[name] for name in ("threshold", "pos_label", "labels")}
    return header | {"options": options, "models": models}


def _with_zero_truths_marked(plan: Plan, partial: Partial) -> Partial:
    """Version 1 divided MAPE's error by 2^-52 at a truth of 0. Only the sum's size shows that."""
    statistics, states = plan.layout(partial.shape.form).statistics, list(partial.states)
    if RELATIVE in statistics:
        value, weight = states[place := statistics.index(RELATIVE)]
        is_floored = (np.transpose(value) * partial.n_rows > 2.0**36 * np.transpose(weight)).T
        states[place] = Total(np.where(is_floored, np.inf, value)[()], weight)
    return partial._replace(states=tuple(states))


def _keys(entry: dict[str, Any], read: Callable[[Any], Any]) -> Keys:
    arrays, types = [], []
    for values, kind in zip(read(entry["keys"]), entry["key_types"], strict=True):
        name, zone, categories = (read(kind[field]) for field in KeyType._fields)
        # Version 1 kept times with a zone as Python objects.
        if values.dtype.kind == "O" and (zoned := zoned_objects(values)) is not None:
            values, zone = zoned.utc, zoned.zone
        arrays.append(values)
        types.append(KeyType(name, zone, categories and Categories(*categories)))
    return Keys(arrays, types)


def _partial(plan: Plan, entry: dict[str, Any], read: Callable[[Any], Any]) -> Partial:
    shape = Shape(**{name: read(value) for name, value in entry["shape"].items()})
    keys = None if entry["keys"] is None else _keys(entry, read)
    kinds = [
        "".join(kind.rpartition(": ")[:2]) + ZONED if key.zone else kind
        for kind, key in zip(shape.key_kinds, keys.types if keys else (), strict=True)
    ]
    shape = shape._replace(
        key_kinds=tuple(kinds),
        binary_classes=frozenset(shape.binary_classes),
        classes_found=frozenset(shape.classes_found),
    )
    states = []
    for statistic, saved in zip(plan.layout(shape.form).statistics, entry["states"], strict=True):
        if saved["key"] != statistic.key:
            raise ValueError(f"it holds {saved['key']} where {statistic.key} belongs")
        states.append(_state(statistic, {k: read(x) for k, x in saved["fields"].items()}))
    partial = Partial(shape, keys, read(entry["n_rows"]), entry["has_weight"], tuple(states))
    check_partial(plan, partial)
    return partial


def _parse(archive: Any, given: dict[str, Metric], source: str, make_plan: MakePlan) -> Saved:
    header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
    if header.get("format") != FORMAT:
        raise _Refused(f"{source} is not a saved fastmetrics accumulator")
    if header["version"] > VERSION:
        raise _Refused(
            f"{source} has format version {header['version']}, newer than the version "
            f"{VERSION} that this release reads; upgrade fastmetrics"
        )

    def read_array(name: str) -> Array:
        with archive.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # reaching the end verifies the checksum
        return array

    def read(value: Any) -> Any:
        return _read_value(value, read_array)

    if is_version_1 := header["version"] == 1:
        header = _from_version_1(header)
    options = {name: read(value) for name, value in header["options"].items()}
    plan = make_plan(_saved_metrics(header["metrics"], given, source), **options)
    partials = {}
    for entry in header["models"]:
        name = read(entry["name"])
        track = ByUnit(name, *entry["units"]) if "units" in entry else name
        partials[track] = _partial(plan.of_track(track), entry, read)
    check_models(partials, len(header["models"]))
    if is_version_1:
        partials = {k: _with_zero_truths_marked(plan, x) for k, x in partials.items()}
    max_bins = header["max_bins"]
    return Saved(plan, None if max_bins is None else whole("max_bins", max_bins, 2), partials)


def _read(file: IO[bytes], metrics: Metrics | None, source: str, make_plan: MakePlan) -> Saved:
    import zipfile

    given = {} if metrics is None else registry.named(metrics)
    try:
        with zipfile.ZipFile(file) as archive:
            return _parse(archive, given, source, make_plan)
    except _Refused as refusal:
        raise ValueError(str(refusal)) from None
    except MemoryError:
        raise
    except Exception as error:  # damage can surface as almost any error of zipfile, JSON or NumPy
        raise ValueError(
            f"{source} is truncated, damaged or not a saved fastmetrics accumulator ({error})"
        ) from error


def save(path: str | os.PathLike[str], saved: Saved) -> None:
    with replacing(path) as file:
        _write(file, saved)


def load(path: str | os.PathLike[str], metrics: Metrics | None, make_plan: MakePlan) -> Saved:
    with open(path, "rb") as file:
        return _read(file, metrics, os.fspath(path), make_plan)
