"""report.html and forecast.html in the distribution's Chromium, headless."""

import random
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from plugins.plugin_utils._tune.log.model import TOTAL
from tests.support import forecasts
from tests.support.tunings import Tuning, canary, report
from tests.unit.model_host import Effect, ModelHost

MARKUP = '<img src="missing.png"><b id="made">' + "long" * 60
PAGES = ("report", "forecast")
GAINS = {"cpu_mitigations": 1.28, "netfilter": 1.15}
# Each text's colour, with the nearest background behind it.
COLOURS = """elements => elements.filter(one => one.textContent.trim()).map(one => {
    let behind = one;
    while (getComputedStyle(behind).backgroundColor == 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    const style = getComputedStyle(one);
    return one.closest('.flame') ? [style.fill, getComputedStyle(one.previousElementSibling).fill]
        : [one instanceof SVGElement ? style.fill : style.color, getComputedStyle(behind).backgroundColor];
})"""


@pytest.fixture(scope="module")
def tuning():
    dice = random.Random(1)

    def rate(dummy, switched):
        value = 1000 * dice.lognormvariate(0, 0.02)
        for name in sorted(switched):
            value *= GAINS.get(name, 1)
        return value

    steps = "cpu_mitigations,[syscall_audit,seccomp],netfilter"
    effects = dict.fromkeys([*GAINS, "syscall_audit", "seccomp"], Effect(restart=("api",), gives_up=(MARKUP,)))
    return Tuning(api=canary(steps, ModelHost(**effects))).run(rate)


@pytest.fixture(scope="module")
def visit(tuning, tmp_path_factory):
    folder = report(tuning.stored, tmp_path_factory.mktemp("report"))[0]
    changes = ({**forecasts.MOVE, "gives_up": [MARKUP]}, forecasts.NO_FILTER, forecasts.SETS, forecasts.NO_FIREWALL)
    forecasts.inspect(folder, web1=forecasts.watched(*changes), web2=forecasts.watched(kernel=9))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(width=1100, scheme="light", name="report"):
            viewport, address = {"width": width, "height": 900}, (folder / f"{name}.html").as_uri()
            page = browser.new_page(viewport=viewport, color_scheme=scheme, java_script_enabled=False)
            seen = []
            page.on("request", lambda request: seen.append(request.url))
            page.on("console", lambda message: seen.append(message.text))
            page.goto(address)
            assert seen == [address], "it loads nothing else, and the browser has no complaint"
            return page

        yield open_page


def luminance(colour):
    shares = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    red, green, blue = (one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(("name", "texts"), [("report", 100), ("forecast", 30)])
def test_all_text_has_the_contrast_that_wcag_asks_for(visit, scheme, name, texts):
    page = visit(scheme=scheme, name=name)
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(background) > 0.5) == (scheme == "light")
    pairs = page.locator("h1, h3, p, li, a, td, th, span, pre, summary, text").evaluate_all(COLOURS)
    assert len(pairs) > texts
    for pair in pairs:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


@pytest.mark.parametrize("width", [360, 800, 1400])
@pytest.mark.parametrize("name", PAGES)
def test_the_page_fits_its_window(visit, width, name):
    assert visit(width, name=name).evaluate("document.documentElement.scrollWidth") <= width


def test_it_prints_dark_on_white_whatever_the_screen_has_and_can_be_signed(visit):
    page = visit(690, "dark")
    assert not page.locator(".signature").is_visible()
    page.emulate_media(media="print")
    assert luminance(page.evaluate("getComputedStyle(document.body).backgroundColor")) == 1
    assert page.locator(".signature").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 690


@pytest.mark.parametrize("name", PAGES)
def test_markup_from_a_host_is_shown_as_text(visit, name):
    page = visit(name=name)
    assert page.locator("img, script, #made").count() == 0
    assert MARKUP in page.locator(".losses li").all_inner_texts()


def test_the_bars_and_intervals_are_where_the_axis_says(visit, tuning):
    page = visit()
    ticks = page.locator(".waterfall .axis text").all_text_contents()
    lines = page.locator(".waterfall > .total line:not(.interval)").evaluate_all(
        "all => all.map(one => one.getBBox().x)"
    )
    scale = (lines[-1] - lines[ticks.index("0")]) / float(ticks[-1].rstrip("%"))

    def span(selector):
        start, width = page.locator(selector).first.evaluate("one => [one.getBBox().x, one.getBBox().width]")
        return pytest.approx([(x - lines[ticks.index("0")]) / scale for x in (start, start + width)], abs=0.2)

    evidence = tuning.standing.canaries["api"].evidence
    first, last, total = (evidence[step].verdict.gain_percent for step in (*GAINS, TOTAL))
    both = (1 + first.estimate / 100) * (100 + last.estimate) - 100
    assert span(".waterfall > .kept rect") == [0, first.estimate]
    assert span(".waterfall > .undone + .kept rect") == [first.estimate, both]
    assert span(".waterfall > .total rect") == [0, total.estimate]
    assert span(".waterfall > .total .interval") == [total.low, total.high]


def test_samples_and_flame_graphs_need_no_script(visit):
    page = visit()
    page.locator(".waterfall a", has_text="netfilter").click()
    step = page.locator("section:target")
    assert step.locator("h3").inner_text() == "netfilter: faster kept"
    assert step.locator(".flame:visible").count() == 2
    samples = step.locator("details", has_text="12 samples")
    assert samples.locator("tr:visible").count() == 0
    samples.locator("summary").click()
    assert samples.locator("tr:visible").count() == 1 + 12
