"""Laws that hold for every metric in the registry."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.datatypes import LANES
from fastmetrics.engine.plan import plan_for
from fastmetrics.inputs.record import Inputs
from tests import naive
from tests.families import FAMILIES, IN_WEIGHT_UNITS, Data, assert_same, draw, small

every_family = pytest.mark.parametrize("family", FAMILIES)
with_and_without_weights = pytest.mark.parametrize(
    "weighted", [False, True], ids=["plain", "weighted"]
)
ignoring_undefined = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")


def test_every_metric_has_a_naive_twin():
    covered = {name.partition("(")[0] for family in naive.FAMILIES.values() for name in family}
    assert covered == set(fm.list_metrics()["name"])


@every_family
@with_and_without_weights
class TestOnSmallData:
    def test_equals_naive_and_lies_in_its_range(self, backend, family, weighted):
        data, expected = small(family, weighted)
        assert_same(data.evaluate(expected), expected)
        for name, value in expected.items():
            low, high = fm.metric(name).range
            assert low <= value <= high, name

    def test_alone_equals_together(self, family, weighted):
        data, expected = small(family, weighted)
        scores = family in ("scores", "class_scores")  # count metrics alone would read labels
        names = [name for name in expected if not (scores and name.startswith("f1"))]
        assert_same({x: data.evaluate([x])[x] for x in names}, {x: expected[x] for x in names})

    def test_row_order_does_not_matter(self, backend, family, weighted):
        data, expected = small(family, weighted)
        assert_same(
            data.take(np.random.default_rng(1).permutation(60)).evaluate(expected), expected
        )

    def test_any_batching_and_merge_order_equals_whole(self, backend, family, weighted):
        data, expected = small(family, weighted)
        data = data.take(
            np.argsort(data.y.reshape(60, -1)[:, 0], kind="stable")
        )  # classes come late
        parts = []
        for index in np.split(np.arange(60), [1, 2, 9, 9, 30, 31]):
            y, p, w = data.take(index)
            parts.append(fm.Accumulator(list(expected)).update(y, p, sample_weight=w))
        for order in ([0, 1, 2, 3, 4, 5, 6], [6, 3, 0, 5, 1, 4, 2]):
            total = fm.Accumulator(list(expected)[::-1])
            for k in order:
                total.merge(parts[k])
            assert_same(total.result(), expected)

    def test_one_row_at_a_time_equals_whole(self, backend, family, weighted):
        data, expected = small(family, weighted)
        total = fm.Accumulator(list(expected))
        for row in range(60):
            y, p, w = data.take([row])
            total.update(y, p, sample_weight=w)
        assert_same(total.result(), expected)

    @ignoring_undefined
    def test_grouped_equals_sliced_also_when_streamed_and_saved(
        self, backend, family, weighted, tmp_path
    ):
        data, names = draw(family, 240, weighted), list(naive.FAMILIES[family])
        by = np.sort(np.random.default_rng(2).choice(["north", "south", "east"], 240))[::-1]
        stream = fm.Accumulator(names)
        for index in np.split(np.arange(240), [50, 170]):
            y, p, w = data.take(index)
            stream.update(y, p, sample_weight=w, by=by[index]).save(tmp_path / "state")
            stream = pickle.loads(pickle.dumps(fm.Accumulator.load(tmp_path / "state")))
        for grouped in (data.evaluate(names, by=by), stream.result()):
            for key in set(by):
                assert_same(
                    {x: grouped[x][key] for x in names}, data.take(by == key).evaluate(names)
                )

    def test_saved_equals_loaded(self, family, weighted, tmp_path):
        (y, p, w), expected = small(family, weighted)
        saved = fm.Accumulator(list(expected)).update(y, p, sample_weight=w)
        saved.save(tmp_path / "state")
        assert dict(fm.Accumulator.load(tmp_path / "state").result()) == dict(saved.result())

    @ignoring_undefined
    def test_multiplicities_equal_repeated_rows(self, backend, family, weighted):
        data, expected = small(family, weighted)
        counts = np.random.default_rng(3).poisson(1, (60, LANES)).astype(np.uint8)
        if family == "classes":
            counts[(data.y == 5) | (data.p == 5), 0] = 0  # an undrawn class leaves a macro average
        plan = plan_for(list(expected))
        reading = plan.read(Inputs.of(*data))
        layout = plan.layout(reading.form)
        values = layout.finish(
            [x.resampler(reading.view(x.view).block(), None)(counts) for x in layout.statistics]
        )
        for lane in (0, 1, LANES - 1):
            repeated = data.take(np.arange(60).repeat(counts[:, lane])).evaluate(expected)
            assert_same({name: values[name].value[lane] for name in expected}, repeated)

    def test_inputs_are_not_modified(self, backend, family, weighted):
        data, expected = small(family, weighted)
        mine = data.take(np.arange(60))
        mine.evaluate(expected)
        mine.evaluate(expected, by=np.zeros(60))
        np.testing.assert_equal(tuple(mine), tuple(data))


@every_family
@pytest.mark.parametrize("scale", [0.1, 1e-200, 1e200])
def test_the_scale_of_weights_never_matters(backend, family, scale):
    data, expected = small(family, True)
    expected = {name: x for name, x in expected.items() if name not in IN_WEIGHT_UNITS}
    assert_same(data._replace(w=data.w * scale).evaluate(expected), expected)


@every_family
@with_and_without_weights
class TestAcrossBlocksAndThreads:
    """Sizes pass the kernels' blocks, the size sorted whole, and the size cut into chunks."""

    @pytest.mark.parametrize("copies", [35, 820, 2200, 4400])
    def test_many_copies_equal_naive(self, backend, family, weighted, copies):
        data, expected = small(family, weighted)
        expected = {name: x for name, x in expected.items() if name not in IN_WEIGHT_UNITS}
        copies //= data.p.size // 60
        index = np.random.default_rng(4).permutation(np.arange(60).repeat(copies))
        assert_same(data.take(index).evaluate(expected), expected)

    @ignoring_undefined
    @pytest.mark.parametrize("n_groups", [None, 2, 900])
    def test_back_ends_agree_and_threads_change_no_bit(self, family, weighted, n_groups):
        names = list(naive.FAMILIES[family])
        n = 393_217 // draw(family, 1, False).p.size
        data = draw(family, n, weighted)
        by = n_groups and np.random.default_rng(5).integers(0, n_groups, n)

        def values(**settings):
            with fm.config_context(**settings):
                return data.evaluate(names, by=by).columns()["value"]

        serial = values(backend="numba", threads=1)
        np.testing.assert_array_equal(values(backend="numba", threads=2), serial)
        np.testing.assert_array_equal(values(backend="numba", threads=8), serial)
        np.testing.assert_allclose(values(backend="numpy"), serial, rtol=1e-9, atol=1e-11)


@every_family
class TestBadInput:
    @pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
    @pytest.mark.parametrize("argument", ["y_true", "y_pred", "sample_weight"])
    def test_a_missing_value_is_named_with_its_position(self, backend, family, argument, bad):
        data, expected = small(family, True)
        columns = dict(zip(["y_true", "y_pred", "sample_weight"], data, strict=True))
        columns[argument] = columns[argument].astype(float)
        columns[argument][[17, 40]] = bad
        for name in expected:
            if name.startswith("top_k") and (argument, bad) == ("y_pred", -np.inf):
                continue  # a masked logit
            if family in ("scores", "class_scores") and name.startswith("f1"):
                name = [name, "roc_auc_ovr" if family == "class_scores" else "roc_auc"]
            for by in (None, np.arange(60) % 2):
                with pytest.raises(ValueError, match=f"{argument} at position 17 "):
                    fm.evaluate(metrics=name, by=by, **columns)

    def test_a_position_counts_from_the_start_of_a_long_input(self, backend, family):
        data, expected = small(family, False)
        y, p, _ = data.take(np.tile(np.arange(60), 7000))
        p = p.astype(float)
        p[[300_001, 400_000]] = np.nan
        with pytest.raises(ValueError, match="y_pred at position 300001 "):
            fm.evaluate(y, p, list(expected))

    def test_bad_lengths_and_weights(self, family):
        (y, p, w), expected = small(family, True)
        for data, message in [
            (Data(y, p[:-1], None), "differ in length: 60 and 59"),
            (Data(y, p, w[:-1]), "sample_weight differ in length"),
            (Data(y[:0], p[:0], None), "empty"),
            (Data(y, p, w - 1), "sample_weight at position .* not negative"),
            (Data(y, p, w * 0), "zero for every row"),
        ]:
            with pytest.raises(ValueError, match=message):
                data.evaluate(expected)
