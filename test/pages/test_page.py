from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from support.browser import chromium

from simreal_deploy.pages.page import Page
from simreal_deploy.pages.plot import GOOD, Plot

ODD = '<i a="b">$\\x{$ & 脚</i>'


def plot():
    made = Plot(ODD, ODD, ODD, rows=1)
    made.bars([ODD], [1], [GOOD])
    return made


def parsed(page):
    tags = []
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.append((name, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(page.html())
    return tags, texts


def test_all_that_a_page_is_given_stays_text():
    page = Page(ODD)
    page.heading(ODD)
    page.text(ODD)
    page.items([ODD])
    page.alert(ODD)
    page.table([ODD], [[ODD]])
    page.plots([plot()])
    tags, texts = parsed(page)
    assert texts.count(ODD) == 9
    assert "i" not in dict(tags)
    assert dict(tags)["img"]["alt"] == ODD


def test_a_page_needs_nothing_else():
    page = Page("A")
    page.plots([plot()])
    links = [each[key] for _, each in parsed(page)[0] for key in ("src", "href") if key in each]
    assert [link.partition(",")[0] for link in links] == ["data:image/svg+xml;base64"]


def test_a_plots_labels_stay_text():
    assert list(ElementTree.fromstring(plot().svg()).itertext()).count(ODD) == 3


def test_the_same_plot_gives_the_same_bytes():
    assert plot().svg() == plot().svg()


@pytest.mark.slow
def test_on_a_phone_numbers_stay_whole_and_only_the_table_scrolls():
    page = Page("A")
    page.table(["", *"abcd"], [["ticks clamped by position", *["-0.0221 rad/s"] * 4]])
    page.plots([Plot("wide", width=2)])
    lines = """cell => { const text = new Range(); text.selectNodeContents(cell);
                         return text.getClientRects().length }"""
    with chromium(390) as browser:
        shown = browser.new_page()
        shown.set_content(page.html())
        assert [cell.evaluate(lines) for cell in shown.locator("td").all()[1:]] == [1] * 4
        assert shown.evaluate("document.documentElement.scrollWidth") == 390
