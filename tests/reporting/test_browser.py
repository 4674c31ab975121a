import shutil

import numpy as np
import pytest

import fastmetrics as fm

CELLS = ["tp", "fp", "fn", "tn"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test on any console message, error or request."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda what: trouble.append(getattr(what, "url", what)))

    def opened(*columns, **options):
        page.goto(fm.report(*columns, path=path, **options).as_uri())
        return page

    yield opened
    page.close()
    assert [x for x in trouble if not str(x).startswith("data:")] == [path.as_uri()]


def value(page, name):
    return float(page.get_attribute(f"#{name}", "data-value"))


def test_the_slider_and_costs_give_the_librarys_counts(show, data):
    models = {"weak": data.weak, "strong": data.strong.astype(np.float32)}
    page, seen = show(data.y, models, costs=fm.Costs(fp=5, fn=40)), set()
    assert page.inner_text("#threshold") == "0.5"
    page.fill("#cost-tp", "-2")
    for name, scores in models.items():
        page.select_option("#model", name)
        for position in np.linspace(0, int(page.get_attribute("#slider", "max")), 7).astype(int):
            page.fill("#slider", str(position))
            seen.add(threshold := float(page.inner_text("#threshold")))
            counts = fm.evaluate(data.y, scores, CELLS, threshold=threshold)
            tp, fp, fn, _ = counts.values()
            assert {x: int(page.inner_text(f"#{x}").replace(",", "")) for x in CELLS} == dict(
                counts
            )
            assert page.inner_text("#total") == f"{5 * fp + 40 * fn - 2 * tp:,.0f}"
            if 0.01 < tp / (tp + fn) < 0.99:
                said = f"{name} catches {100 * tp / (tp + fn):.0f} of every 100"
                assert page.inner_text("#sentence").startswith(said)
    assert len(seen) > 10
    page.click("#cheapest")
    best = fm.best_threshold(data.y, scores, fm.Costs(fp=5, fn=40, tp=-2))
    assert (value(page, "total"), value(page, "tp")) == (best.value, best.tp)
    page.click("#reset")
    page.press("#slider", "ArrowRight")
    assert 0.5 < float(page.inner_text("#threshold")) <= 0.55
    page.fill("#cost-fp", "")
    assert page.inner_text("#total") == "needs all four costs"


def test_weights_and_costs_that_vary_by_row(show, data):
    y, w, amount = data.y, data.w, data.rng.gamma(2, 50, data.n)
    page = show(y, data.weak, sample_weight=w, costs=fm.Costs(fp=20, fn=amount))
    page.click("#cheapest")
    best = fm.best_threshold(y, data.weak, fm.Costs(fp=20, fn=amount), sample_weight=w)
    assert value(page, "total") == pytest.approx(best.value, rel=1e-12)
    page.fill("#cost-fn", "3")
    page.fill("#slider", "120")
    flagged = data.weak >= float(page.inner_text("#threshold"))
    expected = w @ np.where(flagged, 20 * (1 - y), 3 * amount * y)
    assert value(page, "total") == pytest.approx(expected, rel=1e-12)
    assert value(page, "tp") == pytest.approx(w @ (flagged * y), rel=1e-12)


def test_labels_have_costs_but_no_slider(show):
    page = show([1, 1, 1, 0, 0], [1, 0, 0, 1, 0], costs=fm.Costs(fn=[1, 2, 4, 8, 16]))
    page.fill("#cost-fp", "100")
    assert value(page, "total") == 106 and not page.locator("#slider").count()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_names_stay_text_and_the_page_fits_a_phone_and_paper(show, data, task):
    names = ["</script><u>a</u><!--", "_{{ 1 }} $x^$ &amp; 模型", "W" * 80]
    by = np.array(names)[np.arange(data.n) % 3]
    y, p, options = {
        "binary": (np.where(data.y, *names[:2]), data.weak, {"pos_label": names[0]}),
        "multiclass": (by, np.roll(by, 1), {}),
        "regression": (data.w, data.weak, {}),
    }[task]
    page = show(y, dict.fromkeys(names, p), by=by, title=names[0], **options)
    assert page.title() == names[0] and not page.locator("u").count()
    assert page.locator(".headline b").all_inner_texts()[:2] == names[:2]
    assert page.evaluate("[...document.images].every((x) => x.naturalWidth > 0)")
    for media, width in (("screen", 1200), ("screen", 720), ("screen", 340), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
