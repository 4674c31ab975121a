import io
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import fastmetrics as fm
from fastmetrics import plot

AWKWARD = ["_hidden", r"$\notmaths{$"]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def by_segment(d, models):
    by = np.repeat(AWKWARD, d.n // 2)
    return fm.bootstrap(d.y, models, ["brier"], by=by, n_resamples=64, rng=0)


DRAW = {
    "roc": lambda d, m, ax: plot.roc(d.y, m, ax=ax),
    "pr": lambda d, m, ax: plot.pr(d.y, m, ax=ax),
    "calibration": lambda d, m, ax: plot.calibration(d.y, m, ax=ax),
    "thresholds": lambda d, m, ax: plot.thresholds(d.y, m, ax=ax),
    "cost": lambda d, m, ax: plot.cost(d.y, m, fm.Costs(fp=1, fn=4), ax=ax),
    "residuals": lambda d, m, ax: plot.residuals(d.y, m, ax=ax),
    "segments": lambda d, m, ax: plot.segments(by_segment(d, m), ax=ax),
    "leaderboard": lambda d, m, ax: plot.leaderboard(fm.leaderboard(d.y, m, "brier"), ax=ax),
    "gaps": lambda d, m, ax: plot.gaps(fm.gaps(d.y, m, ["brier"], by=d.w > 2), ax=ax),
    "trend": lambda d, m, ax: plot.trend(fm.evaluate(d.y, m, "brier", time=d.w, every=1), ax=ax),
    "confusion_matrix": lambda d, m, ax: plot.confusion_matrix(AWKWARD, AWKWARD, ax=ax),
}


@pytest.mark.parametrize("name", DRAW)
def test_plots_use_the_axes_given_keep_names_as_text_and_change_nothing_else(data, name):
    ax, before = Figure().subplots(), dict(matplotlib.rcParams)
    assert DRAW[name](data, dict(zip(AWKWARD, [data.weak, data.strong], strict=True)), ax) is ax
    assert dict(matplotlib.rcParams) == before and not pyplot.get_fignums()
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    assert all(text in file.getvalue() for text in AWKWARD)


def test_roc_and_pr_are_scikit_learns_curves(backend, data):
    y, s, w = data.y, data.weak.round(2), data.w
    options = {"sample_weight": w, "pos_label": "yes"}
    roc, pr = (f(np.where(y, "yes", "no"), s, **options) for f in (plot.roc, plot.pr))
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    precision, recall, _ = sk.precision_recall_curve(y, s, sample_weight=w)
    np.testing.assert_allclose(roc.lines[0].get_data(), [fpr, tpr])
    np.testing.assert_allclose(pr.lines[0].get_xydata()[:0:-1].T, [recall[:-1], precision[:-1]])
    assert legend(roc) == [f"AUC {sk.roc_auc_score(y, s, sample_weight=w):.3f}", "chance"]
    assert pr.lines[1].get_ydata()[0] == pytest.approx(np.average(y, weights=w))


@pytest.mark.parametrize(("draw", "band"), [(plot.roc, fm.roc_band), (plot.pr, fm.pr_band)])
def test_the_shading_is_the_band(data, draw, band):
    (shade,) = draw(data.y, data.weak, band=True, n_resamples=64).collections
    expected = band(data.y, data.weak, n_resamples=64, rng=0)
    assert set(shade.get_paths()[0].vertices[:, 1]) == {*expected["low"], *expected["high"]}


def test_a_second_call_adds_a_new_style_and_no_second_chance_line(data):
    ax = plot.roc(data.y, data.strong, ax=plot.roc(data.y, data.weak))
    assert legend(ax).count("chance") == 1 and len(legend(ax)) == 3
    assert ax.lines[0].get_color() != ax.lines[2].get_color()


def test_calibration_of_one_column_and_of_the_top_class(backend, data):
    share, mean = calibration_curve(data.y, data.weak, n_bins=10)
    np.testing.assert_allclose(
        plot.calibration(data.y, data.weak).lines[0].get_data(), [mean, share]
    )
    p, y = data.rng.dirichlet([1, 1, 1], data.n), data.rng.integers(0, 3, data.n)
    share, mean = calibration_curve(p.argmax(axis=1) == y, p.max(axis=1), n_bins=10)
    np.testing.assert_allclose(plot.calibration(y, p).lines[0].get_data(), [mean, share])


def test_thresholds_and_cost_follow_the_rule_at_each_score(backend, data):
    y, s, amount = data.y, data.weak, data.w
    x, recall = plot.thresholds(y, s, ["recall"]).lines[0].get_data()
    flags = s >= x[:, None]
    np.testing.assert_allclose(recall, flags[:, y == 1].mean(axis=1))
    line, dot = plot.cost(y, s, fm.Costs(fp=2, fn=amount)).lines
    totals = 2 * flags @ (1 - y) + ~flags @ (y * amount)
    np.testing.assert_allclose(line.get_ydata(), totals)
    np.testing.assert_allclose(dot.get_xydata()[0], [x[totals.argmin()], totals.min()])


@pytest.mark.parametrize(
    ("y", "p", "options", "cells", "classes"),
    [
        ([0, 0, 1], [-3, 2.5, 4], {"threshold": 3}, "2 0 0 1", "0 1"),
        ([*"aab"], [0.9, 0.2, 0.1], {"pos_label": "a"}, "1 0 1 1", "b a"),
        ([*"abc"], [*"acc"], {"labels": [*"czb"]}, "1 0 0 0 0 0 1 0 0", "c z b"),
        ([*"aab"], [*"abb"], {"normalize": "true"}, "50% 50% 0% 100%", "a b"),
        (
            [5, 6, 7],
            np.eye(3)[[0, 0, 2]],
            {"sample_weight": [1, 2, 3]},
            "1 0 0 2 0 0 0 0 3",
            "5 6 7",
        ),
    ],
)
def test_confusion_matrix(backend, y, p, options, cells, classes):
    ax = plot.confusion_matrix(y, p, **options)
    assert [text.get_text() for text in ax.texts] == cells.split()
    assert [text.get_text() for text in ax.get_yticklabels()] == classes.split()


def test_many_residuals_are_merged_but_an_outlier_stays(backend):
    rng = np.random.default_rng(0)
    p = rng.random(400_000)
    y = p + 2 + rng.normal(size=len(p))
    y[123] = p[123] + 50
    ax = plot.residuals(y, p)
    dots = ax.collections[0].get_offsets()
    assert len(dots) < 15_000
    np.testing.assert_allclose(dots[dots[:, 1].argmax()], [p[123], 50])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2, atol=0.03)


def test_of_many_segments_the_largest_are_drawn_and_thin_ones_are_hollow(data):
    by = np.repeat(["a", "b", "c", "d"], [5, 1000, 20, 175])
    result = fm.bootstrap(data.y, data.weak, ["mae", "brier"], by=by, n_resamples=64, rng=0)
    ax = plot.segments(result, "brier", max_segments=3)
    brier, (full, hollow) = result["brier"], ax.lines[:2]
    assert "3 largest of 4" in ax.get_xlabel()
    assert list(full.get_xdata()) == [brier["b"].value, brier["d"].value]
    assert list(hollow.get_xdata()) == [brier["c"].value]
    assert list(ax.collections[0].get_segments()[0][:, 0]) == [brier["b"].low, brier["b"].high]


@pytest.fixture
def linear():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 6))
    return X, X[:, 0] + rng.normal(size=80)


def test_cv_scores_shows_every_split(linear):
    models = dict(zip(AWKWARD, [Ridge(), DummyRegressor()], strict=True))
    cv = fm.cross_validate(models, *linear, ["mse", "mae"], cv=5)
    ax = plot.cv_scores(cv, "mae")
    ax.figure.canvas.draw()
    for dots, mean, estimate in zip(ax.collections[::2], ax.lines, cv["mae"].values(), strict=True):
        np.testing.assert_array_equal(dots.get_offsets()[:, 0], estimate.samples)
        assert mean.get_xdata()[0] == estimate.value


def test_penalty_marks_the_minimum_and_one_standard_error(linear):
    net = fm.elastic_net_cv(*linear, cv=5, alphas=20)
    curve, best, simplest = plot.penalty(net).lines
    np.testing.assert_array_equal(curve.get_data(), [net.alphas, net.mean])
    assert (best.get_xdata()[0], simplest.get_xdata()[0]) == (net.alpha_min, net.alpha_1se)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.roc([1, 1], [0.2, 0.4]), "both classes"),
        (lambda: plot.pr([0, 1], [0.2, np.nan]), "position 1 is NaN"),
        (lambda: plot.roc([0, 1], [0.2, 0.4], ax=[1]), "one Matplotlib Axes"),
        (lambda: plot.calibration([0, 1], [0.2, 1.4]), "probability"),
        (lambda: plot.confusion_matrix([0, 1], [-2.0, 3.5]), "give a threshold"),
        (lambda: plot.thresholds([0, 1], [0.2, 0.4], ["roc_auc"]), "does not depend"),
        (lambda: plot.cost([0, 1], [0.2, 0.4], 5), "fm.Costs"),
        (lambda: plot.residuals([1, np.inf], [1, 2]), "finite"),
        (lambda: plot.segments(fm.evaluate([1], [2], "mae")), "by="),
        (lambda: plot.cv_scores(fm.evaluate([1], [2], "mae")), "cross_validate"),
        (lambda: plot.penalty(3), "elastic_net_cv"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()


def test_nothing_is_loaded_early_and_a_missing_package_is_named():
    script = """
import sys, fastmetrics as fm
assert not any(name.startswith("fastmetrics.reporting") for name in sys.modules)
fm.plot, fm.report
assert not {"matplotlib", "jinja2", "numba", "scipy"} & set(sys.modules)
sys.modules.update(matplotlib=None, jinja2=None)
for call in (fm.plot.roc, lambda *columns: fm.report(*columns, path="unwritten.html")):
    try:
        call([0, 1], [0.2, 0.4])
    except ImportError as error:
        print(error)
"""
    root = fm.__path__[0] + "/.."
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert "fm.plot needs matplotlib" in said.stdout, said.stderr
    assert "fm.report needs jinja2" in said.stdout


@pytest.mark.parametrize("name", ["roc", "pr", "calibration", "thresholds", "cost", "residuals"])
def test_plots_take_columns_by_name(data, name):
    frame = {"y": data.y, "a": data.weak, "b": data.strong, "w": data.w}
    of_arrays, of_names = ([fm.Costs(fp=1, fn=x)] * (name == "cost") for x in (data.w, "w"))
    draw, models = getattr(plot, name), {"a": data.weak, "b": data.strong}
    expected = draw(data.y, models, *of_arrays, sample_weight=data.w)
    found = draw("y", ["a", "b"], *of_names, data=frame, sample_weight="w")
    assert legend(found) == legend(expected)
    for line, same in zip(found.lines, expected.lines, strict=True):
        np.testing.assert_array_equal(line.get_xydata(), same.get_xydata())
    with pytest.raises(ValueError, match="column 'a'"):
        draw("y", "a", *of_names, data=frame | {"a": data.weak * np.nan})


def test_a_confusion_matrix_takes_a_column_per_class_by_name():
    frame = {"y": ["b", "a", "c"], "p_c": [0, 0, 1], "p_b": [1, 1, 0], "p_a": [0, 0, 0]}
    cells = [text.get_text() for text in plot.confusion_matrix("y", "p_*", data=frame).texts]
    assert "".join(cells) == "010010001"


def test_large_numbers_on_an_axis_stand_on_their_own(data):
    for y, expected in ((data.w * 3e7, r"\d+M"), (1e6 + data.w, r"1,000,00\d(\.\d)?")):
        ax = plot.residuals(y, y[::-1], kind="actual")
        ax.figure.canvas.draw()
        assert not ax.xaxis.get_offset_text().get_text() + ax.yaxis.get_offset_text().get_text()
        assert re.fullmatch(expected, ax.get_yticklabels()[2].get_text())


def test_a_leaderboard_fills_in_only_those_tied_for_best(data):
    board = fm.leaderboard(data.y, {"a": data.weak, "b": data.strong, "c": data.strong}, "roc_auc")
    tied, worse = plot.leaderboard(board).lines
    best, weak = (sk.roc_auc_score(data.y, s) for s in (data.strong, data.weak))
    np.testing.assert_allclose(tied.get_xydata(), [[best, 0], [best, 1]])
    np.testing.assert_allclose(worse.get_xydata(), [[weak, 2]])
    assert "the best 2 of 3" in plot.leaderboard(board, max_models=2).get_xlabel()


def test_gaps_are_drawn_from_the_reference_or_as_the_groups_own_values():
    flags, group = np.arange(400) % 4 < 1 + np.arange(400) // 200, np.repeat(["A", "B"], 200)
    ax = plot.gaps(fm.gaps(flags, flags, ["flagged"], by=group, reference="A", ratio=True))
    assert [line.get_xdata()[0] for line in ax.lines[:2]] == [1, 2]
    ax = plot.gaps(fm.gaps(flags, flags, ["flagged"], by=group))
    assert list(ax.lines[0].get_xdata()) == [0.25, 0.5]
    assert "largest minus smallest 0.25 (" in ax.get_xlabel()


def test_slices_are_drawn_beside_the_rest(data):
    site = data.rng.choice(["$a$", "b", "c"], data.n)
    error = data.w + 3 * (site == "$a$")
    ax = plot.slices(fm.slices(error, 0 * error, "mae", features={"site": site}))
    inside, outside = (line.get_xdata()[0] for line in ax.lines)
    assert (inside, outside) == pytest.approx(
        [error[site == "$a$"].mean(), error[site > "a"].mean()]
    )
    assert ax.get_yticklabels()[0].get_text().startswith(r"site = \$a\$")
    nothing = plot.slices(fm.slices(data.w, 0 * error, "mae", features={"site": site}))
    assert nothing.texts[0].get_text() == "No slice is clearly worse"


def test_a_trend_has_a_line_for_each_group_and_marks_a_decline(data):
    day, site = np.datetime64("2026-03-01") + np.arange(data.n) // 60, np.arange(data.n) % 2
    error = data.w + 5 * (day >= np.datetime64("2026-03-15")) * site
    ax = plot.trend(fm.decline(error, 0 * error, "mae", time=day, every="1d", by=site))
    steady, rising, mark = ax.lines
    np.testing.assert_allclose(steady.get_ydata(), error[::2].reshape(20, -1).mean(axis=1))
    assert rising.get_xdata()[14] == mark.get_xdata()[0] == np.datetime64("2026-03-15")
    with pytest.raises(ValueError, match="no periods"):
        plot.trend(fm.evaluate(error, error, "mae"))


def bands_fit(result):
    """For each period, whether its interval lies within the axes."""
    (bottom, top), found = plot.trend(result).get_ylim(), result.estimates("mae")
    return (found.low >= bottom) & (found.high <= top)


def test_a_trend_shows_the_whole_of_its_intervals(data):
    models, day = {"a": data.weak, "b": data.strong}, np.arange(data.n) // 60
    assert bands_fit(fm.evaluate(data.w, models, "mae", time=day, every=1, ci=True)).all()
    rising = data.w * 1.5**day
    assert bands_fit(fm.evaluate(rising, 0 * rising, "mae", time=day, every=1, ci=True)).all()


def test_a_period_of_two_rows_does_not_flatten_a_trend():
    error = np.r_[1 + np.random.default_rng(0).random(1000), 0.5, 2.5]
    result = fm.evaluate(error, 0 * error, "mae", time=np.arange(1002), every=100, ci=True)
    assert bands_fit(result).tolist() == [[True] * 10 + [False]]


def test_a_trend_of_differences_says_so_and_marks_zero(data):
    day = np.arange(data.n) // 300
    ax = plot.trend(fm.compare(data.y, data.strong, data.weak, "brier", time=day, every=1))
    assert ax.get_ylabel() == "Difference in brier"
    assert list(ax.lines[-1].get_ydata()) == [0, 0]


def test_the_table_of_segments_is_drawn_worst_first(data):
    shop = np.array(["a", "b", "c"])[np.arange(data.n) % 3]
    error = data.w + 2 * (shop == "b") + (shop == "c")
    table = fm.segments(0 * error, {"x": error, "y": 2 * error}, ["mse", "mae"], by=shop)
    ax = plot.segments(table, "mae", max_segments=2)
    assert [x.get_text() for x in ax.get_yticklabels()] == ["b", "c"]
    drawn = {line.get_label(): line.get_xdata() for line in ax.lines}
    np.testing.assert_allclose(drawn["y"], [2 * error[shop == x].mean() for x in "bc"])
    assert ax.get_xlabel() == "mae\n(the worst 2 of 3 segments)"
    with pytest.raises(ValueError, match="one of mae, mse"):
        plot.segments(table, "r2")
