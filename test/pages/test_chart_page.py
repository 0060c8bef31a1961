import numpy as np
import pytest
from support import browser

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.pages.chart import Chart, Line, Span, Timeline
from simreal_deploy.pages.chart_page import ChartPage
from simreal_deploy.pages.curves import Curves

ODD = '</script><!--<script><i a="b">& 脚\u2028</i>'
LEFT, RIGHT = 54, 10  # a canvas's margins


@pytest.fixture(scope="module")
def context():
    with browser.chromium(1200, 1000) as made:
        yield made


@pytest.fixture
def page(context, tmp_path):
    time = np.arange(50_001) / 500
    curves = Curves.of(time, np.column_stack([2 * time, 7.0 * (time == 30)]), [50.0])
    made = ChartPage(ODD, ODD, Timeline((0, 100), {ODD: [Span(ODD, 0, 100)]}))
    made.heading(ODD)
    made.subheading(ODD)
    made.finding(Finding("ok", "a", "fine"))
    made.finding(failure("b", ODD))
    made.charts(
        [Chart(ODD, ODD, [Line(ODD, curves)]), Chart("B", "", [Line("b", curves, 1, "bad")])]
    )
    made.charts([Chart("C", "", [Line("c", curves)])], (45, 51))
    made.zoom_button(ODD, (47, 48))
    (file := tmp_path / "page.html").write_text(made.html(), "utf-8")
    context.asked.clear()
    opened = context.new_page()
    errors = []
    opened.on("console", lambda line: errors.append(line.text))
    opened.on("pageerror", errors.append)
    opened.goto(file.as_uri())
    shows(opened, (0, 100), (0, 100), (45, 51))
    yield opened
    opened.close()
    assert errors == []
    assert context.asked == [file.as_uri()]


def shows(page, *views):
    def read():
        texts = [each.get_attribute("data-view") for each in page.locator("figure").all()]
        return [[float(word) for word in (text or "nan nan").split()] for text in texts]

    for _ in range(400):
        if np.allclose(read(), views, atol=0.2):
            break
        page.wait_for_timeout(25)
    np.testing.assert_allclose(read(), views, atol=0.2)


def point(page, share):
    box = page.locator("figure canvas").first.bounding_box()
    page.mouse.move(box["x"] + LEFT + share * (box["width"] - LEFT - RIGHT), box["y"] + 50)


def drag(page, start, end):
    point(page, start)
    page.mouse.down()
    point(page, end)
    page.mouse.up()


def test_a_drag_zooms_all_charts_of_an_axis_until_reset(page):
    drag(page, 0.6, 0.4)
    shows(page, (40, 60), (40, 60), (45, 51))
    page.keyboard.down("Shift")
    drag(page, 0.5, 0.25)
    page.keyboard.up("Shift")
    shows(page, (45, 65), (45, 65), (45, 51))
    page.click("#reset")
    shows(page, (0, 100), (0, 100), (45, 51))


def test_the_cursor_reads_values(page):
    page.click("[data-zoom]")
    shows(page, (47, 48), (47, 48), (45, 51))
    point(page, 0.5)
    value = page.locator(".legend output", has_text="9").first.inner_text()
    assert float(value) == pytest.approx(95, abs=0.02)


def test_a_spike_of_one_sample_is_drawn(page):
    box = page.locator("figure canvas").nth(1).bounding_box()
    upper_half = browser.pixels(page, clip=box | {"height": box["height"] / 2})
    red = np.flatnonzero((upper_half[..., 0] - upper_half[..., 1] > 40).any(axis=0))
    assert len(red)
    np.testing.assert_allclose(red, LEFT + 0.3 * (box["width"] - LEFT - RIGHT), atol=3)


def test_names_stay_text_and_the_worst_finding_leads(page):
    assert page.locator("i").count() == 0
    assert page.locator("script").count() == 2
    for selector in ("h1", "h2", "h3", ".finding", "figcaption", ".legend button", "[data-zoom]"):
        assert ODD in page.locator(selector).first.text_content()
