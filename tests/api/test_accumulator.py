import datetime
import json
import os
import pickle
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.engine import merging as gathering
from tests import naive
from tests.families import assert_same, draw

FIXTURES = Path(__file__).parents[1] / "fixtures" / "accumulator-v1"
RANKING = [name for name in naive.SCORES if fm.metric(name).kind == "scores"]


def streamed(metrics, y, p, size, w=None, by=None, **options):
    accumulator = fm.Accumulator(metrics, **options)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        extra = {name: x[rows] for name, x in [("sample_weight", w), ("by", by)] if x is not None}
        accumulator.update(y[rows], p[rows], **extra)
    return accumulator


@pytest.mark.parametrize("size", [37, 5000, 70_000])
@pytest.mark.parametrize("family", ["regression", "scores"])
def test_long_streams_equal_the_whole(backend, family, size):
    data, names = draw(family, min(size * 700, 600_000), size > 37), list(naive.FAMILIES[family])
    assert_same(streamed(names, data.y, data.p, size, data.w).result(), data.evaluate(names))


def test_a_reused_buffer_does_not_change_earlier_batches(backend):
    y, p, w = draw("scores", 20_000, True)
    expected = fm.evaluate(y, p, ["roc_auc", "medae"], sample_weight=w, by=y * 0)
    y, by = y.astype(bool), y * 0
    accumulator = fm.Accumulator(["roc_auc", "medae"]).update(y, p, sample_weight=w, by=by)
    y[:], p[:], w[:], by[:] = False, 0, 1, 9
    assert accumulator.result().to_records() == expected.to_records()


def test_batches_may_change_type_and_weighting(backend):
    accumulator = fm.Accumulator(["roc_auc", "accuracy"], threshold=0)
    accumulator.update([False, True], np.float32([0.5, 1]))
    accumulator.update([0.0, 1.0], [1 + 2**-40, 2.0**53], sample_weight=[1, 1])
    accumulator.update([0], np.array([2**53 + 1]))
    assert dict(accumulator.result()) == {"roc_auc": 0.5, "accuracy": 0.4}


def test_state_is_fixed_for_sums_and_follows_distinct_scores(backend):
    y, p, _ = draw("scores", 1_000_000, False)

    def size(metrics, scores, **options):
        return len(pickle.dumps(streamed(metrics, y, scores, 20_000, **options)))

    assert size(["mse", "r2", "f1", "log_loss"], p) < 3000
    assert size(["roc_auc", "medae"], p.round(2)) < 12_000
    assert size(["roc_auc"], np.sort(p).round(4)) < 500_000
    assert size(["roc_auc"], p, max_bins=1024) < 40_000


def test_merging_work_is_linear_in_the_rows(monkeypatch):
    handled, compacted = [], gathering.compacted
    monkeypatch.setattr(gathering, "compacted", lambda x: handled.append(x.n_rows) or compacted(x))
    rng = np.random.default_rng(0)
    streamed(["roc_auc"], rng.random(4_000_000) < 0.5, rng.random(4_000_000), 8000).result()
    assert sum(handled) < 3.5 * 4_000_000


def test_the_positive_class_never_changes():
    guessing = fm.Accumulator(["recall"]).update([1, 1], [1, 1])
    with pytest.raises(ValueError, match="pos_label"):
        guessing.update([2], [2])
    told = (
        fm.Accumulator(["recall", "tn"], pos_label=2).update([1, 1], [1, 1]).update([2, 2], [2, 1])
    )
    assert dict(told.result()) == {"recall": 0.5, "tn": 2}
    with pytest.raises(ValueError, match="3 classes"):
        told.update([3], [2])


def test_a_batch_like_the_last_but_for_its_labels_is_read_afresh(backend):
    zeros, ones = np.zeros(3, int), np.ones(3, int)
    accumulator = fm.Accumulator(["tp", "tn"]).update(zeros, zeros).update(ones, ones)
    with pytest.raises(ValueError, match="3 classes"):
        accumulator.update(np.array([-1, 1]), np.array([-1, 1]))
    assert dict(accumulator.update(ones, ones).update(zeros, ones).result()) == {"tp": 6, "tn": 3}


def test_columns_keep_their_classes():
    rows = [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1]]
    accumulator = fm.Accumulator(["log_loss"]).update([1, 2], rows)
    with pytest.warns(UserWarning, match="if they start at 1, give labels="):
        assert accumulator.result()["log_loss"] == pytest.approx(-np.log(0.2 * 0.1) / 2)
    with pytest.raises(ValueError, match="labels="):
        accumulator.update([1, 2, 3], [*rows, rows[0]])
    named = fm.Accumulator(["log_loss"], labels=[1, 2, 3]).update([1, 2], rows)
    assert named.result()["log_loss"] == pytest.approx(-np.log(0.56) / 2)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"y_pred": [1, np.nan]}, "y_pred at position 1"),
        ({"y_pred": [1, -3]}, "above -1"),
        ({"y_pred": [1]}, "differ in length"),
        ({"sample_weight": [1, -1]}, "sample_weight at position 1"),
        ({"by": ["a", "b"]}, "keys of by"),
        ({"y_true": np.ones((2, 3)), "y_pred": np.ones((2, 3))}, "shape of the inputs"),
    ],
)
def test_a_refused_update_changes_nothing(backend, bad, message):
    accumulator = fm.Accumulator(["mse", "msle", "medae"]).update([1], [2]).update([5], [2])
    with pytest.raises(ValueError, match=message):
        accumulator.update(**{"y_true": [1, 2], "y_pred": [9, 9]} | bad)
    assert (
        accumulator.result().to_records()
        == fm.evaluate([1, 5], [2, 2], ["mse", "msle", "medae"]).to_records()
    )


@pytest.mark.parametrize("operation", ["update", "merge"])
def test_an_interrupt_changes_nothing(operation, monkeypatch):
    y, p, _ = draw("scores", 300_000, False)
    accumulator, other = (
        fm.Accumulator(["roc_auc", "brier"]).update(y[:n], p[:n]) for n in (100, None)
    )

    def interrupt(state):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gathering, "compacted", interrupt)
        accumulator.update(y, p) if operation == "update" else accumulator.merge(other)
    assert_same(accumulator.result(), fm.evaluate(y[:100], p[:100], ["roc_auc", "brier"]))


def test_updates_from_several_threads_all_count():
    accumulator = fm.Accumulator(["mae"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: accumulator.update(np.zeros(50), np.full(50, k)), range(1000)))
    assert accumulator.result().to_records()[0] | {"model": 0} == {
        "model": 0, "group": None, "metric": "mae", "value": 499.5, "n": 50_000
    }  # fmt: skip


def test_empty_batches_and_empty_accumulators():
    accumulator = fm.Accumulator(["mse"]).update([], []).merge(fm.Accumulator(["mse"]))
    with pytest.raises(ValueError, match="empty"):
        accumulator.result()
    with pytest.warns(fm.UndefinedMetricWarning, match="no weight"):
        assert np.isnan(accumulator.update([1], [9], sample_weight=[0]).result()["mse"])
    assert accumulator.update([1], [3]).merge(accumulator).result()["mse"] == 4


def gap(scale):
    return fm.row_metric(lambda y, p: scale * (y - p), name="gap")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"metrics": ["mse"]}, {"metrics": ["mae"]}, "differ in metrics"),
        (
            {"metrics": {"m": "fbeta(beta=1)"}},
            {"metrics": {"m": "fbeta(beta=2)"}},
            "other definitions",
        ),
        ({"metrics": [gap(1)]}, {"metrics": [gap(2)]}, "other definitions"),
        ({"metrics": "f1", "threshold": 0.3}, {"metrics": "f1"}, "threshold"),
        ({"metrics": "f1", "pos_label": 0}, {"metrics": "f1", "pos_label": 1}, "pos_label"),
        ({"metrics": "ks", "max_bins": 8}, {"metrics": "ks"}, "max_bins"),
    ],
)
def test_unlike_accumulators_do_not_merge(first, second, message):
    with pytest.raises(ValueError, match=message):
        fm.Accumulator(**first).merge(fm.Accumulator(**second))


def test_metrics_of_one_name_keep_their_own_sums(tmp_path):
    once, twice = gap(1), gap(2)
    first = fm.Accumulator({"once": once, "twice": twice}).update([2], [1])
    first.merge(fm.Accumulator({"twice": twice, "once": once}).update([2], [1])).save(
        tmp_path / "state"
    )
    loaded = fm.Accumulator.load(tmp_path / "state", metrics={"a": gap(2), "b": gap(1)})
    assert dict(loaded.result()) == {"once": 1, "twice": 2}
    with pytest.raises(ValueError, match="your own metric 'twice'"):
        fm.Accumulator.load(tmp_path / "state", metrics={"once": once, "twice": gap(np.int64(3))})


def test_named_keys_must_agree():
    accumulator = fm.Accumulator(["mse"]).update([1], [1], by={"region": ["a"], "device": ["b"]})
    with pytest.raises(ValueError, match="names, order and types"):
        accumulator.update([1], [1], by={"device": ["b"], "region": ["a"]})


class TestBins:
    @pytest.mark.parametrize("max_bins", [2, 7, 300])
    @pytest.mark.parametrize(
        "stretch",
        [
            lambda p: p,
            lambda p: 1e9 + p,
            lambda p: np.sinh(1400 * (p - 0.5)),
            lambda p: 2**60 + (p * 1e4).astype(int),
        ],
        ids=["unit", "far", "vast", "int64"],
    )
    @pytest.mark.parametrize("seed", range(3))
    def test_bounds_hold_the_exact_value(self, backend, max_bins, stretch, seed):
        y, p, w = draw("scores", 3000, seed > 0, seed)
        names, p = [*RANKING, "medae"], stretch(p if seed < 2 else 1 - p)
        by = np.arange(3000) % 2
        exact = fm.evaluate(y, p, names, sample_weight=w, by=by)
        binned = streamed(names, y, p, 1000, w, by, max_bins=max_bins).result()
        for name in set(names) - {"hinge_loss"}:
            for group, (low, high) in binned.bounds[name].items():
                assert low <= exact[name][group] <= high, name
                assert low <= binned[name][group] <= high, name

    @pytest.mark.parametrize("offset", [0, 1e9])
    def test_bounds_are_tight_wherever_the_scores_lie(self, offset):
        y, p, _ = draw("scores", 400_000, False)
        p = offset + p + np.random.default_rng(0).random(len(p))
        low, high = streamed(["roc_auc"], y, p, 50_000, max_bins=2**16).result().bounds["roc_auc"]
        assert 0 < high - low < 3e-4

    def test_bins_do_not_depend_on_batching_and_are_exact_when_enough(self, backend):
        y, p, _ = draw("scores", 4000, False)
        halves = [streamed(["roc_auc"], y[k::2], p[k::2], 700, max_bins=64) for k in (1, 0)]
        whole = streamed(["roc_auc"], y, p, 4000, max_bins=64).result()
        assert halves[0].merge(halves[1]).result().bounds == whole.bounds
        exact = fm.roc_auc_score(y, p)
        low, high = streamed(["roc_auc"], y, p, 700, max_bins=4000).result().bounds["roc_auc"]
        assert exact - 1e-11 < low < exact < high < exact + 1e-11  # room for rounding alone

    def test_a_metric_without_bounds_is_refused(self):
        with pytest.raises(ValueError, match="cannot be bounded"):
            fm.Accumulator(["d2_absolute_error"], max_bins=64)


class TestFiles:
    @pytest.fixture
    def saved(self, tmp_path):
        y, p, _ = draw("scores", 500, False)
        fm.Accumulator(["roc_auc", "brier"]).update(y, p).save(tmp_path / "state")
        return tmp_path / "state"

    @pytest.mark.parametrize("name", sorted(x.stem for x in FIXTURES.glob("*.zip")))
    def test_version_1_opens_whole(self, name):
        expected = json.loads((FIXTURES / "expected.json").read_text())[name]
        loaded = fm.Accumulator.load(FIXTURES / f"{name}.zip")
        found = loaded.merge(fm.Accumulator.load(FIXTURES / f"{name}.zip")).result()
        assert {row["n"] for row in found.to_records()} == {2 * expected["n"]}
        found = fm.Accumulator.load(FIXTURES / f"{name}.zip").result().to_records()
        assert {f"{x['metric']} {x['group']}": x["value"] for x in found} == pytest.approx(
            expected["values"]
        )

    def test_a_file_holds_only_json_and_plain_arrays(self, saved):
        with np.load(saved, allow_pickle=False) as members:
            assert json.loads(members["header.json"])["version"] == 2
            assert all(
                members[name].dtype.kind in "fb" for name in members if name != "header.json"
            )

    @pytest.mark.parametrize(
        "key",
        [
            "é\0",
            2**70,
            datetime.date(2024, 2, 29),
            np.datetime64("2024-01-01T00:00:00.000000001"),
            np.inf,
            b"\xff",
        ],
    )
    def test_keys_labels_and_settings_survive(self, key, tmp_path):
        accumulator = fm.Accumulator({"F": "f1"}, threshold=np.inf, pos_label="yes")
        accumulator.update(["yes", "no"], [0.2, 0.1], by=[key, key]).save(tmp_path / "state")
        loaded = fm.Accumulator.load(tmp_path / "state").merge(accumulator)
        assert loaded.result().to_records() == [
            {"model": None, "group": key, "metric": "F", "value": 0, "n": 4}
        ]

    def test_a_metric_of_ones_own_is_passed_back(self, tmp_path):
        fm.Accumulator([gap(2), "mse"]).update([3], [1]).save(tmp_path / "state")
        with pytest.raises(ValueError, match="your own metric 'gap'"):
            fm.Accumulator.load(tmp_path / "state")
        loaded = fm.Accumulator.load(tmp_path / "state", metrics=[gap(2)])
        assert loaded.update([1], [1]).result()["gap"] == 2

    def test_damage_is_an_error_or_harmless(self, saved):
        whole, expected = saved.read_bytes(), dict(fm.Accumulator.load(saved).result())
        for position in range(0, len(whole), 53):
            saved.write_bytes(whole[:position])
            with pytest.raises(ValueError, match="truncated, damaged or not a saved"):
                fm.Accumulator.load(saved)
            saved.write_bytes(
                whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :]
            )
            try:
                assert dict(fm.Accumulator.load(saved).result()) == expected
            except ValueError as error:
                assert str(saved) in str(error)

    def test_foreign_and_newer_files(self, tmp_path):
        np.savez(tmp_path / "other.npz", x=[1])
        with pytest.raises(ValueError, match="is not a saved fastmetrics accumulator"):
            fm.Accumulator.load(tmp_path / "other.npz")
        with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
            archive.writestr("header.json", '{"format": "fastmetrics.accumulator", "version": 3}')
        with pytest.raises(ValueError, match="version 3, newer"):
            fm.Accumulator.load(tmp_path / "newer")

    def test_a_kill_during_save_leaves_the_old_file(self, saved):
        before = saved.read_bytes()
        code = (
            "import os, sys, numpy as np, fastmetrics as fm\n"
            "np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), 9)\n"
            "fm.Accumulator(['ks']).update([0, 1], [1, 2]).save(sys.argv[1])"
        )
        assert subprocess.run([sys.executable, "-c", code, saved]).returncode == -9
        assert saved.read_bytes() == before

    def test_saving_keeps_permissions_and_leaves_no_draft(self, saved):
        saved.chmod(0o600)
        fm.Accumulator(["mse"]).save(saved)
        assert (os.listdir(saved.parent), saved.stat().st_mode & 0o777) == (["state"], 0o600)
        assert fm.Accumulator.load(saved).update([1], [3]).result()["mse"] == 4


def test_a_familiar_function_is_refused_with_the_name_to_give():
    with pytest.raises(ValueError, match="if it is our 'roc_auc', give that name"):
        fm.Accumulator([fm.roc_auc_score])
