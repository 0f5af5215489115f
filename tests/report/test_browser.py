"""The pages in real browsers, worked with a pointer and a keyboard."""

import browsers
import numpy as np
import pytest
from small_scenarios import decay, short_arms

import followsuit as fs
from followsuit.display.chart import Axis, Band, Chart, Dots, Line, Span
from followsuit.display.picture import grid
from followsuit.report.animation import animation
from followsuit.report.page import write_page
from followsuit.report.section import Section

NAME = "</script><script>document.title='ran'</script>$$x$$"
STARTS = np.array([1.0, -0.5, 0.25])
DRAWN = "!document.querySelector('.chart:not([data-drawn])')"
TIMES = "charts.filter((c) => c.timed).map(({ plot }) => [plot.x_range.start, plot.x_range.end])"
LINES = "charts.at(-1).marks.filter((mark) => mark.renderer.visible).map((mark) => mark.label).join()"


@pytest.fixture(
    scope="module", params=[browsers.chromium, browsers.firefox], ids=lambda start: start.__name__
)
def started(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(started):
    yield started
    started.check()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of x_i = x_i(0) exp(-2t), under names that would run or be typeset if they could."""
    plant = {"kind": "linear", "A": [[0]], "B": [[1]], "states": [NAME], "inputs": [r"$\oops$"]}
    scenario = decay(NAME, record_time=0.01).replace(plant=plant, agents={"initial": STARTS[:, None]})
    return fs.write_report(fs.simulate(scenario), tmp_path_factory.mktemp("page") / "report.html")


def place(browser, time):
    """Where an instant is on the screen, in the last chart: that of the input u = -2x."""
    box = browser.box("section:nth-last-of-type(2) .plot")
    across = browser.run(f"charts.at(-1).view.frame.x_scale.compute({time})")
    return box["left"] + across, box["top"] + box["height"] / 2


def middle(browser, selector):
    box = browser.box(selector)
    return box["left"] + box["width"] / 2, box["top"] + box["height"] / 2


def reading(browser):
    """The time in the readout, which must hold each agent's true input then."""
    browser.until("!readout.hidden")
    time = float(browser.texts("#readout div")[0].split()[2])
    values = [float(text.replace("−", "-")) for text in browser.texts("#readout b")]
    np.testing.assert_allclose(values, -2 * STARTS * np.exp(-2 * time), rtol=1e-3)
    return time


def test_charts_read_out_zoom_together_and_single_out(browser, report):
    browser.open(report)
    browser.until(DRAWN)
    browser.move(*place(browser, 1.0))
    assert reading(browser) == pytest.approx(1.0, abs=0.011)

    browser.drag(*place(browser, 1.0), place(browser, 1.5)[0])
    times = browser.until(f"{TIMES}.every(([start]) => start > 0.5) && {TIMES}")
    np.testing.assert_allclose(times, [[1.0, 1.5]] * 5, atol=0.01)
    assert browser.run("charts.at(-1).plot.y_range.start") == pytest.approx(-2 * np.exp(-2), rel=0.12)
    browser.click(*place(browser, 1.2), count=2)
    browser.until(f"{TIMES}.every(([start, end]) => start === 0 && end === 3)")

    browser.click(*middle(browser, ".legend button[value='agent 2']"))
    browser.until(f"{LINES} === 'agent 1,agent 3'")
    browser.click(*middle(browser, ".legend button[value='agent 3']"), count=2)
    browser.until(f"{LINES} === 'agent 3'")
    browser.click(*middle(browser, "#zoom button"))
    browser.until(f"{LINES} === 'agent 1,agent 2,agent 3'")

    browser.run("charts.at(-1).area.focus()")
    browser.press("+")
    browser.press("ArrowRight")
    assert reading(browser) == pytest.approx(1.53, abs=0.011)
    browser.until(f"{TIMES}.every(([start, end]) => start === 0.75 && end === 2.25)")

    assert browser.run("document.title") == f"{NAME} · followsuit"
    assert {NAME, r"$\oops$"} <= set(browser.texts("h3"))


def test_a_phone_in_the_dark_shows_everything(browser, report):
    browser.open(report, width=390, dark=True)
    browser.until(DRAWN)
    assert browser.run("[innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [390, True]
    assert browser.run("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every((v) => v < 40)")
    frames = browser.run("charts.map((c) => [c.area.getBoundingClientRect().right, c.view.frame.bbox.width])")
    assert all(right <= 390 and width > 150 for right, width in frames)
    # The graph's four nodes are painted, each in its colour.
    painted = """charts[1].marks.filter((mark) => mark.kind === "Dots").map(({ x, y, colour }) => {
        const { x_scale, y_scale } = charts[1].view.frame, pen = charts[1].view.canvas_view.primary.ctx;
        const pixel = pen.getImageData(x_scale.compute(x[0]) + 8, y_scale.compute(y[0]), 1, 1).data;
        return colour === "#" + [...pixel.slice(0, 3)].map((v) => v.toString(16).padStart(2, "0")).join("");
    }).join()"""
    browser.until(f"{painted} === 'true,true,true,true'")
    numbers = browser.run(
        "[...document.querySelectorAll('td span, p span')].map((n) => n.getClientRects().length)"
    )
    assert set(numbers) == {1}
    assert browser.run("[...document.querySelectorAll('.scroll, pre')].every((part) => part.tabIndex === 0)")


def test_the_arms_play_and_scrub(browser, tmp_path):
    result = fs.simulate(short_arms())
    motion = Section("Motion", [animation(result, result.scenario.system)])
    browser.open(write_page(tmp_path / "report.html", "arms", [motion]))
    picture = "document.querySelector('canvas').toDataURL()"
    first = browser.run(picture)
    browser.run("document.querySelector('[type=range]').focus()")
    browser.press("End")
    assert float(browser.texts("output")[0].split()[2]) == 0.5 and browser.run(picture) != first
    browser.press("Home")
    assert browser.run(picture) == first
    browser.click(*middle(browser, ".controls button"))
    browser.until("document.querySelector('[type=range]').value > 0.02")
    assert browser.run(picture) != first


def test_extreme_values_and_odd_labels_still_make_charts(browser, tmp_path):
    def chart(values, log):
        marks = [Line(values, values, label=NAME), Dots(values, values), Band(values, [values, values])]
        across = Axis(NAME, log) if log else Axis(ticks=[(0, "$$x$$")])
        return lambda: Chart("title", marks, across, Axis(log=log), [Span(np.inf, np.inf)])

    cases = [
        ([], True),
        ([0, 0], False),
        ([np.nan, 5], True),
        ([-1.7e308, 1.7e308], False),
        ([5e-324, 1], True),
    ]
    figure = grid("", "", [chart(*case) for case in cases])
    browser.open(write_page(tmp_path / "report.html", "odd", [Section("Odd", [figure])]))
    browser.until(DRAWN)
    assert browser.run("charts.every(({ plot }) => plot.y_range.start < plot.y_range.end)")
    assert browser.texts(".legend button") == [NAME]


def test_the_view_of_a_carried_object_turns(browser, tmp_path):
    result = fs.simulate(fs.load("carry", {"simulation.duration": 1.0}))
    browser.open(fs.write_report(result, tmp_path / "report.html"))
    picture, box = (
        "document.querySelector('figure.scene canvas').toDataURL()",
        browser.box("figure.scene canvas"),
    )
    before = browser.run(picture)
    browser.drag(box["left"] + 200, box["top"] + 200, box["left"] + 300)
    assert browser.run(picture) != before
    assert all(title in browser.run("document.body.innerText") for title in ("Object error", "Squeeze (N)"))
