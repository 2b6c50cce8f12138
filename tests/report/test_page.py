"""The page, in Chromium."""

import math
import shutil
from xml.etree import ElementTree

import pytest
from report.made_up import case, whole_study

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, export):
    """Opens the report of some records, and insists that it needs no network and logs no error."""
    faults = []

    def open_page(records=None, **options):
        page = browser.new_page(offline=True, **options)
        url = export(records or whole_study(), ".html").as_uri()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_all_six_charts_show_without_the_script(visit):
    page = visit(java_script_enabled=False)
    for chart in ["latency", "recall", "build", "filters", "memory", "load"]:
        assert page.locator(f"#{chart} circle").first.is_visible()


def test_dots_lie_where_the_axes_say(visit):
    panel = visit().locator("#latency svg").first

    def label(text):
        return centre(panel.get_by_text(text, exact=True))

    x, y = centre(panel.locator('[data-series="1"] circle').nth(2))  # 400 µs at 100K vectors
    assert x == pytest.approx(label("100K")[0], abs=2)
    low, high = label("100 µs")[1], label("1 ms")[1]
    assert y == pytest.approx(low + (high - low) * math.log10(4), abs=2)


def test_hovering_shows_values(visit):
    page = visit()
    page.locator('#latency [data-series="2"] circle').nth(3).hover()
    text = page.locator("#tooltip").inner_text()
    assert "walk, recall@10 ≥ 0.95" in text and "ef=40" in text
    assert "Median latency: 120 µs (95% interval" in text
    page.locator("h1").hover()
    assert page.locator("#tooltip").is_hidden()


def test_series_toggle_and_workloads_switch(visit):
    page = visit()
    dot = page.locator("#latency circle").first
    for visible in (False, True):
        page.locator("#latency .legend button").first.click()
        assert dot.is_visible() == visible
    page.locator("#latency select").select_option(index=1)
    assert dot.is_hidden() and page.locator("#latency .view:visible").count() == 1


def test_the_table_sorts_by_value_and_filters(visit):
    speeds = [2e6, 0.4, 900, 3e4, 12]
    page = visit([case(f"e{i}", qps) for i, qps in enumerate(speeds)])
    engines = page.locator("#cases td:first-child")
    for column, order in [("QPS", "14230"), ("p50", "03241"), ("p50", "14230")]:
        page.locator("#cases th button").get_by_text(column, exact=True).click()
        assert engines.all_inner_texts() == [f"e{i}" for i in order]
    page.get_by_placeholder("Filter cases").fill("E3")
    assert engines.all_inner_texts() == ["e3"]


def test_a_downloaded_chart_stands_alone(visit):
    page = visit()
    page.locator("#latency .legend button").first.click()
    with page.expect_download() as download:
        page.get_by_text("Download SVG").first.click()
    assert download.value.suggested_filename == "latency-median-latency.svg"
    picture = ElementTree.parse(download.value.path()).getroot()
    text = " ".join(picture.itertext())
    assert "device, exact" in text and "128-d" in text and "scan" not in text
    dots = list(picture.iter("{http://www.w3.org/2000/svg}circle"))
    assert len(dots) == 12 and all(dot.get("stroke").startswith("rgb") for dot in dots)


def luminance(colour):
    channels = [int(part) / 255 for part in colour[4:-1].split(",")]
    return sum(w * c**2.2 for w, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast(visit, scheme):
    page = visit(color_scheme=scheme)

    def shade(selector, name):
        style = "(element, name) => getComputedStyle(element)[name]"
        return luminance(page.locator(selector).first.evaluate(style, name)) + 0.05

    card = shade("article", "backgroundColor")
    assert (card < 0.5) == (scheme == "dark")
    for ink in [shade(".detail", "color"), shade("svg .end", "fill"), shade(".line", "stroke")]:
        assert max(ink, card) / min(ink, card) > 4.5


def test_it_fits_a_phone(visit):
    records = [*whole_study(), case("x" * 200, 5)]
    page = visit(records, viewport={"width": 360, "height": 740}, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("svg .end").first.bounding_box()["height"] >= 11
    page.locator("#latency circle").nth(3).tap()
    box = page.locator("#tooltip").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= 360


def test_names_with_markup_stay_text(visit):
    name = '<img src=x onerror="console.log(1)">'
    page = visit([case(name, 100, params={name: name}, data={"name": name})])
    page.locator("#latency rect").first.hover()
    assert name in page.locator("#tooltip").inner_text()
    assert page.locator("img").count() == 0
