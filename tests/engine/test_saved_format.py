"""An edited or damaged accumulator gives the right answer or a clear error, never a crash."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
REFUSED = "damaged|not a saved|newer than|your own metric"


@pytest.fixture(params=["new", "version 1"])
def saved(request, tmp_path):
    path = tmp_path / "saved.zip"
    if request.param == "version 1":
        return Path(shutil.copy(FIXTURES / "accumulator-v1" / "grouped_and_binned.zip", path))
    rng = np.random.default_rng(0)
    y, (a, b, w) = rng.random(60) < 0.5, rng.random((3, 60))
    by = {"shop": pd.Categorical(rng.choice(["x", "y"], 60), ["y", "x"])}
    accumulator = fm.Accumulator(["roc_auc", "f1", "ece", "r2", fm.Costs(fn=3)], every=30)
    accumulator.update(y, {"a": a, "b": b}, sample_weight=w, by=by, time=np.arange(60)).save(path)
    return path


def members(path):
    with zipfile.ZipFile(path) as archive:
        arrays = {x: np.load(archive.open(x)) for x in archive.namelist() if x.endswith(".npy")}
        return json.loads(archive.read("header.json")), arrays


def write(path, header, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        for name, values in arrays.items():
            np.save(buffer := io.BytesIO(), values)
            archive.writestr(name, buffer.getvalue())
    return path


def slots(node):
    """Every (container, key) in the header."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def loads_and_works(path):
    try:
        accumulator = fm.Accumulator.load(path)
    except ValueError as error:
        assert str(path) in str(error)
        return None
    return accumulator.result().to_records(), (accumulator + accumulator).result().to_records()


def test_changed_bytes_change_no_answer(saved):
    content, expected = saved.read_bytes(), repr(loads_and_works(saved))
    rng = np.random.default_rng(0)
    for at in rng.integers(len(content), size=150):
        edited = bytearray(content)
        edited[at] ^= 1 << rng.integers(8)
        saved.write_bytes(edited[: at if at % 7 == 0 else None])
        assert repr(loads_and_works(saved)) in (expected, "None")


def test_any_edit_of_the_header_is_refused_or_works(saved, backend):
    header, arrays = members(saved)
    rng, n_refused = np.random.default_rng(0), 0
    values = [None, -1, 0, 10**12, 2.5, "x", True, [], {}, {"array": "0.npy"}, {"array": "3.npy"}]
    places = list(slots(header))
    for k in rng.integers(len(places), size=300):
        node, key = places[k]
        original, node[key] = node[key], values[rng.integers(len(values))]
        if node[key] != [] or key != "models":
            n_refused += key != "data" and loads_and_works(write(saved, header, arrays)) is None
        node[key] = original
    assert n_refused > 200


def test_any_edit_of_an_array_is_refused_or_works(saved, backend):
    header, arrays = members(saved)
    edits = [
        lambda x: x[:-1],
        lambda x: np.append(x, x[-1:], axis=0),
        lambda x: x[None],
        lambda x: x.astype(str),
        lambda x: x.astype(np.int8),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x[::-1],
        lambda x: x + 1_000_000,
    ]
    n_refused = 0
    for name, values in arrays.items():
        for edit in edits[: 3 if values.dtype.kind not in "fiub" else None]:
            n_refused += (
                loads_and_works(write(saved, header, arrays | {name: edit(values)})) is None
            )
    assert n_refused > 3 * len(arrays)


def first_piece(header):
    return next(node[key] for node, key in slots(header) if key == "pieces")[0][0]


def test_a_tally_without_its_groups_is_refused(saved):
    header, arrays = members(saved)
    first_piece(header)[3] = None
    with pytest.raises(ValueError, match="groups do not match"):
        fm.Accumulator.load(write(saved, header, arrays))


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_unsound_weights_are_refused(saved, bad):
    header, arrays = members(saved)
    named = [node[key] for node, key in slots(header) if key in ("weight", "tp", "n_rows")]
    for entry in [first_piece(header)[2], *named]:
        values = arrays[entry["array"]].astype(float)
        values.flat[0] = bad
        with pytest.raises(ValueError, match=REFUSED):
            fm.Accumulator.load(write(saved, header, arrays | {entry["array"]: values}))


def test_version_1_kept_times_with_a_zone_as_objects(tmp_path):
    days = pd.Series(pd.date_range("2024-03-01", periods=2, tz="Europe/Berlin"))
    loaded = fm.Accumulator.load(FIXTURES / "accumulator-v1-more" / "zoned_keys.zip")
    assert loaded.result()["mse"] == {days[0]: 1, days[1]: 4}
    assert loaded.update([0, 0], [3, 2], by=days).result()["mse"] == {days[0]: 5, days[1]: 4}


def test_version_1_kept_polars_times_in_utc_without_their_zone(tmp_path):
    days = pd.Series(pd.date_range("2024-03-01", periods=2, tz="Europe/Berlin"))
    fm.Accumulator.load(FIXTURES / "accumulator-v1-more" / "utc_keys.zip").save(tmp_path / "a.zip")
    for by in (days, days.dt.tz_convert(None)):
        old, new = fm.Accumulator.load(tmp_path / "a.zip"), fm.Accumulator("mse")
        new.update([0, 0], [3, 2], by=by)
        for both in (old + new, new + old, old.update([0, 0], [3, 2], by=by)):
            assert both.result()["mse"] == {by[0]: 5, by[1]: 4}
    with pytest.raises(ValueError, match="batches differ"):
        old.update([0, 0], [3, 2], by=days)


def test_sums_cut_to_one_group_are_refused(tmp_path):
    y, path = np.arange(8) % 2, tmp_path / "saved.zip"
    fm.Accumulator(["mse", "f1", "r2"]).update(y, 1 - y, by=np.arange(8) // 4).save(path)
    header, arrays = members(path)
    by_group = [name for name, values in arrays.items() if values.dtype.kind == "f"]
    assert by_group
    for name in by_group:
        assert loads_and_works(write(path, header, arrays | {name: arrays[name][:1]})) is None
