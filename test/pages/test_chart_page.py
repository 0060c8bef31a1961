import numpy as np
import pytest
from support import browser

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.pages.chart import Chart, Line, Span, Timeline
from simreal_deploy.pages.chart_page import ChartPage
from simreal_deploy.pages.curves import Curves

pytestmark = pytest.mark.slow

ODD = '</script><!--<script><i a="b">& 脚 %{x} $y$</i><a href="https://example.invalid">c</a>'


@pytest.fixture(scope="module")
def context():
    with browser.chromium(1200, 1000) as made:
        yield made


@pytest.fixture(scope="module")
def loaded(context, tmp_path_factory):
    """Once for all tests, as Chromium takes seconds to load plotly.js."""
    time = np.arange(50_001) / 500
    curves = Curves.of(time, np.column_stack([2 * time, 7.0 * (time == 30)]), [50.0])
    made = ChartPage(ODD, ODD, Timeline((0, 100), {ODD: [Span(ODD, 0, 100)]}, [50], [(80, 90)]))
    made.heading(ODD)
    made.subheading(ODD)
    made.finding(Finding("ok", "a", "fine"))
    made.finding(failure("b", ODD))
    made.charts(
        [Chart(ODD, ODD, [Line(ODD, curves)]), Chart("B", "", [Line("b", curves, 1, "bad")])]
    )
    made.charts([Chart("C", "", [Line("c", curves)], [150])], (45, 51))
    made.zoom_button(ODD, (47, 48))
    (file := tmp_path_factory.mktemp("page") / "page.html").write_text(made.html(), "utf-8")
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


@pytest.fixture
def page(loaded):
    loaded.click("[data-zoom]")
    shows(loaded, (47, 48), (47, 48), (45, 51))
    loaded.click("#reset")
    shows(loaded, (0, 100), (0, 100), (45, 51))
    return loaded


def shows(page, *views):
    """Waits until plotly.js has these ranges on the charts' time axes."""
    page.wait_for_selector("figure[data-view] >> nth=2")
    for _ in range(400):
        if np.allclose(ranges(page, "xaxis"), views, atol=0.3):
            break
        page.wait_for_timeout(25)
    np.testing.assert_allclose(ranges(page, "xaxis"), views, atol=0.3)


def ranges(page, axis, selector="figure .plot"):
    return page.locator(selector).evaluate_all(f"all => all.map(p => p.layout.{axis}.range)")


def area(page, chart=0):
    return page.locator("figure .nsewdrag").nth(chart).bounding_box()


def point(page, fraction):
    box = area(page)
    page.mouse.move(box["x"] + fraction * box["width"], box["y"] + 50, steps=3)


def drag(page, start, end):
    point(page, start)
    page.mouse.down()
    point(page, end)
    page.mouse.up()


def test_a_drag_zooms_all_charts_of_an_axis_until_reset(page):
    drag(page, 0.6, 0.4)
    shows(page, (40, 60), (40, 60), (45, 51))
    np.testing.assert_allclose(ranges(page, "xaxis", "#timeline .plot"), [(40, 60)], atol=0.3)
    page.keyboard.down("Shift")
    drag(page, 0.5, 0.25)
    page.keyboard.up("Shift")
    shows(page, (45, 65), (45, 65), (45, 51))
    page.click("#reset")
    shows(page, (0, 100), (0, 100), (45, 51))


def test_a_double_click_resets_the_zoom(page):
    page.click("[data-zoom]")
    shows(page, (47, 48), (47, 48), (45, 51))
    box = area(page)
    page.mouse.dblclick(box["x"] + 100, box["y"] + 50)
    shows(page, (0, 100), (0, 100), (45, 51))


def test_the_wheel_scales_only_with_ctrl(page):
    point(page, 0.5)
    page.mouse.wheel(0, -100)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    one_step = 50 * np.exp(-0.1)  # of plotly.js
    shows(page, *[(50 - one_step, 50 + one_step)] * 2, (45, 51))


def test_the_vertical_axis_fits_what_is_in_view_and_the_limits(page):
    page.click("[data-zoom]")
    shows(page, (47, 48), (47, 48), (45, 51))
    zoomed, _, limited = ranges(page, "yaxis")
    np.testing.assert_allclose(zoomed, (94, 96), atol=0.3)
    assert 150 <= limited[1] < 160


def test_the_cursor_reads_values(page):
    page.click("[data-zoom]")
    shows(page, (47, 48), (47, 48), (45, 51))
    point(page, 0.5)
    label = page.locator(".hoverlayer .legendtext").text_content()
    name, _, value = label.rpartition(" : ")
    assert name == ODD
    assert float(value) == pytest.approx(95, abs=0.02)


def test_a_hidden_line_stays_hidden_through_a_zoom(page):
    chart = page.locator("figure").nth(1)
    chart.locator(".legendtoggle").click()
    chart.locator(".scatterlayer .trace").wait_for(state="detached")
    page.click("[data-zoom]")
    shows(page, (47, 48), (47, 48), (45, 51))
    assert chart.locator(".scatterlayer .trace").count() == 0
    chart.locator(".legendtoggle").click()
    chart.locator(".scatterlayer .trace").wait_for(state="attached")


def test_a_spike_of_one_sample_is_drawn(page):
    box = area(page, 1)
    upper_left = browser.pixels(page, clip=box | {"height": 50, "width": 0.45 * box["width"]})
    red = np.flatnonzero((upper_left[..., 0] - upper_left[..., 1] > 40).any(axis=0))
    assert len(red)
    np.testing.assert_allclose(red, 0.3 * box["width"], atol=3)


def test_a_span_shows_its_name(page):
    assert page.locator("#timeline .bartext").bounding_box()["height"] >= 10


def test_names_stay_text_and_the_worst_finding_leads(page):
    assert page.locator("i, svg a").count() == 0
    assert page.locator("script").count() == 3  # the data, our script and plotly.js
    in_html = ("h1", "h2", "h3", ".finding", "figcaption", "[data-zoom]")
    for selector in (*in_html, ".legendtext", "#timeline .bartext", "#timeline .ytick"):
        assert ODD in page.locator(selector).first.text_content()
