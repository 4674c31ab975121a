import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.ndimage import binary_dilation
from scipy.spatial import ConvexHull

import fastmetrics as fm
from fastmetrics.reporting.thinning import upper_hull, visible


def ink(x, y, scale="linear", **style):
    canvas = FigureCanvasAgg(Figure((8, 6), dpi=150))
    left = 1e-5 if scale == "log" else -0.02
    ax = canvas.figure.add_axes((0, 0, 1, 1), xscale=scale, xlim=(left, 1.02), ylim=(-0.02, 1.02))
    ax.set_axis_off()
    ax.plot(x, y, color="black", linewidth=0.8, **style)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 0] < 128


def assert_same_picture(first, second):
    """No ink of either lies more than a pixel from the other's."""
    assert first.sum() > 1000
    for one, other in ((first, second), (second, first)):
        assert not (one & ~binary_dilation(other, np.ones((3, 3)))).any()


def test_curves_of_ten_million_points_look_the_same_thinned():
    rng, n = np.random.default_rng(0), 10_000_000
    y = rng.random(n) < 0.02
    s = rng.normal(size=n) + y
    fpr, tpr, _ = fm.roc_curve(y, s, drop_intermediate=False)
    precision, recall, _ = fm.precision_recall_curve(y, s)
    roc, pr = (plot(y, s).lines[0].get_data() for plot in (fm.plot.roc, fm.plot.pr))
    assert max(len(roc[0]), len(pr[0])) < 20_000 < n / 2 < len(fpr)
    assert_same_picture(ink(*roc), ink(fpr, tpr))
    assert_same_picture(ink(*roc, "log"), ink(fpr, tpr, "log"))
    whole = ink(recall[:-1], precision[:-1], drawstyle="steps-post")
    assert_same_picture(ink(*pr, drawstyle="steps-pre"), whole)


def test_lone_spikes_survive_even_beside_a_gap():
    y = np.zeros(100_000)
    y[[12_345, 77_777, 77_778]] = 1, -1, np.nan
    assert {0, 12_345, 77_777, 99_999} <= set(visible(np.arange(100_000), y, 50))


@pytest.mark.parametrize("n", [30, 50_000])
def test_the_hull_is_qhulls(n):
    rng = np.random.default_rng(n)
    y = rng.random(n) < 0.4
    table = fm.threshold_table(y, rng.normal(size=n) + y, [], sample_weight=rng.random(n))
    x, y = table["fp"], table["tp"]
    corners = ConvexHull(np.column_stack([[*x, x[-1]], [*y, 0]])).vertices
    assert upper_hull(x, y).tolist() == sorted(set(corners) - {len(x)})
