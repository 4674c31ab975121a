import shutil

import numpy as np
import pytest

import fastmetrics as fm

CELLS = ["tp", "fp", "fn", "tn"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def locale():
    return "en-US"


@pytest.fixture
def show(browser, tmp_path, locale):
    """Opens a report, and fails the test on any console message, error or request."""
    page, path, trouble = browser.new_page(locale=locale), tmp_path / "report.html", []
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
    assert value(page, "total") == fm.best_threshold(data.y, scores, fm.Costs(fp=5, fn=40)).value
    start = float(page.inner_text("#threshold"))
    page.press("#slider", "ArrowRight")
    assert float(page.inner_text("#threshold")) > start


EVERYWHERE = {
    "2,5": 2.5,
    "2.5": 2.5,
    "0,125": 0.125,
    "1234.567": 1234.567,
    " 25 000 ": 25000,
    "1.234,5": 1234.5,
    "1,234.5": 1234.5,
    "1,234,567": 1234567,
    "1.234.567": 1234567,
    "1e3": 1000,
    "-5": "minus sign",
    "1e308": "too large",
    "1e999": "too large",
    "": "Type a cost",
    "1,2,3": "Type a number",
    "0x10": "Type a number",
    "5k": "Type a number",
}


@pytest.mark.parametrize(
    ("locale", "own"),
    [
        ("en-US", {"25,000": 25000, "1.125": 1.125}),
        (
            "de-DE",
            {"25.000": "Type 25000 or 25.", "1,125": "Type 1125 or 1,1250.", "1,1250": 1.125},
        ),
    ],
)
def test_a_cost_box_takes_the_number_meant_or_says_why_not(show, data, own):
    page = show(data.y, data.strong, costs=fm.Costs(fp=1.234, fn=40))
    for typed, meant in (EVERYWHERE | own).items():
        page.fill("#cost-fn", typed)
        if isinstance(meant, str):
            assert meant in page.inner_text("#note-fn"), typed
            assert page.inner_text("#total") == "check the costs" and page.is_disabled("#cheapest")
        else:
            expected = 1.234 * value(page, "fp") + meant * value(page, "fn")
            assert value(page, "total") == pytest.approx(expected), typed
    page.click("#reset")
    page.fill("#cost-tp", "-5")
    assert page.inner_text("#note-tp") == "a gain of 5" and page.is_enabled("#cheapest")


def test_a_printed_page_has_the_whole_cost_and_is_light_in_a_dark_theme(show, data):
    page = show(data.y, data.strong, costs=fm.Costs(fp=25000, fn=90000))
    page.fill("#cost-fn", "123456789012345")
    paper = "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) == "rgb(20, 24, 29)"
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 900})
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    for cell, text in (("fp", "25000"), ("fn", "123456789012345")):
        printed = page.locator(f"#printed-{cell}")
        assert printed.is_visible() and printed.inner_text() == text
        assert printed.evaluate("(x) => x.scrollWidth <= x.clientWidth")


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_the_lowest_cost_with_costs_per_row_is_the_lowest_or_said_to_be_near(show, share):
    rng, n = np.random.default_rng(0), 60_000
    y, amount = rng.random(n) < share, rng.lognormal(4, 1, n).round() * (rng.random(n) < 0.9)
    s = 1.5 * y + rng.normal(size=n)
    page = show(y, s, costs=fm.Costs(fp=5, fn=amount), metrics=["recall"])
    for fp, times, tp in ((12, 1, 0), (2, 0.3, 0), (70, 3, 0), (12, 1, 8)):
        for cell, price in (("fp", fp), ("fn", times), ("tp", tp)):
            page.fill(f"#cost-{cell}", str(price))
        page.click("#cheapest")
        best = fm.best_threshold(y, s, fm.Costs(fp=fp, fn=times * amount, tp=tp)).value
        assert ("near the lowest" in page.inner_text("#found")) == bool(tp)
        assert value(page, "total") == pytest.approx(best, rel=0.01 if tp else 1e-12)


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


def test_no_word_or_number_of_the_segment_table_breaks_on_a_phone(show, data):
    by = np.array(["Mecklenburg", "Westmoreland", "Northumberland"])[np.arange(data.n) % 3]
    models = {"gradient_boosting": data.weak, "regularised": data.strong}
    page = show(data.y, models, by=by, costs=fm.Costs(fp=25_000, fn=900_000))
    page.set_viewport_size({"width": 320, "height": 700})
    lines_of_each_word = """(table) => {
      const walker = document.createTreeWalker(table, NodeFilter.SHOW_TEXT), range = new Range();
      const lines = [];
      for (let node; (node = walker.nextNode()); )
        for (const word of node.data.matchAll(/\\S+/g)) {
          range.setStart(node, word.index), range.setEnd(node, word.index + word[0].length);
          lines.push(range.getClientRects().length);
        }
      return lines;
    }"""
    lines = page.locator("#segments").evaluate(lines_of_each_word)
    assert len(lines) > 50 and max(lines) == 1
