"""Values at the edges of definitions: zero truths, bin edges, short lists and skipped grades."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score

import fastmetrics as fm


@pytest.mark.parametrize("y, p", [([0, 2], [1, 2]), ([0, 2], [0, 2]), ([-0.0, 2], [1e-30, 3])])
def test_mape_is_undefined_at_a_truth_of_zero(backend, y, p):
    with pytest.warns(fm.UndefinedMetricWarning, match="a truth is 0"):
        assert np.isnan(fm.evaluate(y, p, ["mape"])["mape"])
    with pytest.warns(fm.UndefinedMetricWarning, match="1 of 2 groups"):
        by_row = fm.evaluate(y, p, ["mape"], by=[0, 1])["mape"]
    assert np.isnan(by_row[0]) and by_row[1] == abs(p[1] - 2) / 2
    assert fm.evaluate(y, p, ["mape"], sample_weight=[0, 1])["mape"] == by_row[1]


def test_an_undefined_mape_survives_saving(tmp_path):
    fm.Accumulator(["mape"]).update([0, 2], [1, 2]).save(tmp_path / "state")
    with pytest.warns(fm.UndefinedMetricWarning):
        assert np.isnan(fm.Accumulator.load(tmp_path / "state").update([1], [1]).result()["mape"])


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_relative_errors_have_no_unit(backend, unit):
    y, p = np.array([4, -8]) * unit, np.array([6, -6]) * unit
    found = fm.evaluate(y, p, ["mape", "wape", "smape"])
    assert dict(found) == pytest.approx({"mape": 3 / 8, "wape": 1 / 3, "smape": 12 / 35})


def test_scikit_learns_mape_keeps_its_floor():
    assert fm.mean_absolute_percentage_error([0, 2], [1, 2]) == 2.0**51


def test_wape_and_smape_allow_zeros(backend):
    found = fm.evaluate([0, 0, 4], [0, 1, 2], ["wape", "smape", "bias", "mean"])
    assert dict(found) == pytest.approx({"wape": 0.75, "smape": 8 / 9, "bias": -1 / 3, "mean": 1})
    with pytest.warns(fm.UndefinedMetricWarning, match="every truth is 0"):
        assert np.isnan(fm.evaluate([0, 0], [0, 1], ["wape"])["wape"])


def test_a_score_on_an_edge_belongs_to_the_bin_below(backend):
    assert fm.ece([1, 0], [5 / 6, 0.75], n_bins=6) == pytest.approx(7 / 24)
    for n in range(1, 60):
        edges, middles = np.arange(1, n + 1) / n, (np.arange(n) + 0.5) / n
        y, p = np.repeat([1, 0], n), np.append(edges, middles)
        assert fm.calibration_curve(y, p, n_bins=n)[0].tolist() == [0.5] * n
        name, expected = f"ece(n_bins={n})", abs(1 - edges - middles).sum() / (2 * n)
        assert fm.evaluate(y, p, [name])[name] == pytest.approx(expected)


def test_quantile_bins_end_exactly_at_their_scores():
    for n in range(1, 60):
        p = np.arange(2 * n + 1) / (2 * n)  # every second score ends a bin
        y = np.arange(2 * n + 1) % 2
        shares, _ = fm.calibration_curve(y, p, n_bins=n, strategy="quantile")
        assert shares.tolist() == [1 / 3] + [0.5] * (n - 1)


def test_precision_at_k_divides_by_k_however_few_the_rows(backend):
    y, s, name = [1, 1, 0], [0.9, 0.5, 0.1], "precision_at_k(k=10)"
    assert fm.evaluate(y, s, [name])[name] == 0.2
    assert dict(fm.evaluate(y, s, [name], by=[0, 1, 1])[name]) == {0: 0.1, 1: 0.1}
    assert fm.evaluate(y, s, [name], sample_weight=[2, 0.5, 1])[name] == 0.25


@pytest.mark.parametrize("grades", [[1, 2, 3, 4, 5], ["none", "low", "mid", "high", "top"]])
@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_kappa_measures_distances_in_labels(backend, grades, weights):
    rng, name = np.random.default_rng(0), f"kappa(weights='{weights}')"
    by = np.arange(90) // 45
    y, p = np.array(grades)[np.where(by, rng.choice([0, 1, 4], (2, 90)), rng.choice(5, (2, 90)))]
    expected = {
        k: cohen_kappa_score(y[by == k], p[by == k], labels=grades, weights=weights) for k in (0, 1)
    }
    found = fm.evaluate(y, p, [name, "accuracy"], labels=grades, by=by)
    assert dict(found[name]) == pytest.approx(expected)
    assert found["accuracy"][1] == (y == p)[45:].mean()
    stream = fm.Accumulator([name], labels=grades)
    for rows in np.split(np.arange(45, 90), 15):
        stream.update(y[rows], p[rows])
    assert stream.result()[name] == pytest.approx(expected[1])
    with pytest.raises(ValueError, match=r"y_pred at position 0 .* labels lacks"):
        fm.evaluate(grades[:2], grades[:2:-1], [name], labels=grades[:4])


def test_kappa_measures_distances_between_columns():
    y, p, name = [0, 1, 4, 4, 0], [1, 4, 4, 1, 0], "kappa(weights='quadratic')"
    expected = cohen_kappa_score(y, p, labels=range(5), weights="quadratic")
    assert fm.evaluate(y, np.eye(5)[p], [name], labels=range(5))[name] == pytest.approx(expected)


def test_the_mean_needs_no_truths():
    assert dict(fm.evaluate(None, {"a": [1, 2], "b": [True, False]}, ["mean"])["mean"]) == {
        "a": 1.5,
        "b": 0.5,
    }
    stream = fm.Accumulator(["mean"]).update(None, np.ones(3)).update(None, np.array([5.0]))
    assert stream.result()["mean"] == 2
    with pytest.raises(ValueError, match="y_true is None"):
        fm.evaluate(None, [1, 2], ["mean", "mse"])
    with pytest.raises(ValueError, match="y_pred at position 1 "):
        fm.evaluate(None, [1, np.nan], ["mean"])


def test_prevalence_and_the_mean_need_no_threshold():
    y, margins = ["spam", "ham", "ham", "ham"], [2.5, -3.0, 0.5, 4.0]
    for names in (["prevalence"], ["prevalence", "mean"], ["prevalence", "mean", "roc_auc"]):
        found = fm.evaluate(y, margins, names, pos_label="spam")
        assert list(found.values()) == pytest.approx([0.25, 1.0, 2 / 3][: len(names)])


def test_accumulators_of_version_1_finish_by_these_rules():
    """Each was saved with by=[0, 0, 1, 1], from the rows that its comment gives."""

    def results(name):
        found = fm.Accumulator.load(Path(__file__).parents[1] / "fixtures/edges-v1" / name).result()
        return found.columns()["value"].tolist()

    with pytest.warns(fm.UndefinedMetricWarning, match="mape is undefined in 1 of 2"):
        assert results("mape.zip") == pytest.approx(
            [np.nan, 0.25], nan_ok=True
        )  # y 0 2 2 2, p 1 2 3 2
    assert results("precision_at_k.zip") == [0.2, 0.1]  # k=10, y 1 1 1 0
    y, p = [0, 1, 0, 4], [1, 4, 1, 4]  # the highest of five columns
    expected = [
        cohen_kappa_score(y[k : k + 2], p[k : k + 2], labels=range(5), weights="linear")
        for k in (0, 2)
    ]
    assert results("kappa.zip") == pytest.approx(expected)


def test_the_most_negative_bias_never_wins():
    X = np.arange(20.0)[:, None]
    models = {"fair": LinearRegression(), "low": DummyRegressor(strategy="constant", constant=-99)}
    found = fm.cross_validate(models, X, X[:, 0], ["bias", "mae"])
    assert found["bias"]["low"].value == pytest.approx(-108.5) and "bias" in str(found)
    assert found.best("mae") == "fair"
    for choose in (found.best, fm.scorer):
        with pytest.raises(ValueError, match="best at 0"):
            choose("bias")
