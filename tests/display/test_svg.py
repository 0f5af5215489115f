"""The page's charts are read back as a person would: by the labels of their ticks."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from followsuit.display.chart import Axis, Band, Chart, Dots, Line, Span
from followsuit.display.picture import grid

pytestmark = pytest.mark.filterwarnings("error")


def drawn(chart):
    return ElementTree.fromstring(grid("", "", [lambda: chart]).to_html())


def reader(page, anchor, place, log):
    """From a place along an axis to its value."""
    ticks = [text for text in page.findall(".//{*}text") if text.get("text-anchor") == anchor]
    values = np.array([float(tick.text.replace("−", "-")) for tick in ticks])
    places = [float(tick.get(place)) - 30 * (place == "y") for tick in ticks]  # A label's foot is lower.
    assert len(set(values)) == len(values) > 1
    line = np.polynomial.Polynomial.fit(places, np.log10(values) if log else values, 1)
    return (lambda at: 10 ** line(at)) if log else line


def pieces(page, colour):
    (path,) = (path for path in page.findall(".//{*}path") if path.get("stroke") == colour)
    parts = (np.array(re.findall(r"-?\d+", part), dtype=float) for part in path.get("d").split("M")[1:])
    return [part.reshape(-1, 2).cumsum(axis=0)[1:] for part in parts]


@pytest.mark.parametrize("seed", range(60))
def test_a_line_stands_where_the_ticks_say(seed):
    random, log = np.random.default_rng(seed), seed % 3 == 0
    size = 10 ** random.uniform(-30, 30)
    x = np.sort(random.uniform(-1, 1, 20)) * 10 ** random.uniform(-5, 8)
    y = size * (random.normal(size=20) + random.choice([0, -1e3, 1e6]))
    y = size * 10 ** (random.uniform(-1, 1, 20) * random.choice([0.05, 0.6, 3, 40])) if log else y
    page = drawn(Chart("", [Line(x, y, "red")], Axis(), Axis(log=log)))
    (points,) = pieces(page, "red")
    np.testing.assert_allclose(reader(page, "middle", "x", False)(points[:, 0]), x, atol=np.ptp(x) / 500)
    found, warp = reader(page, "end", "y", log)(points[:, 1]), np.log10 if log else np.asarray
    np.testing.assert_allclose(warp(found), warp(y), rtol=0, atol=np.ptp(warp(y)) / 200)


def test_what_has_no_place_leaves_a_gap():
    y = [1, 2, np.inf, 3, 4, 5, np.nan, 6, 0, 7]
    page = drawn(Chart("", [Line(range(10), y, "red")], Axis(), Axis(log=True)))
    assert [len(piece) for piece in pieces(page, "red")] == [2, 3, 1, 1]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "values", [[], [0], [0, 0], [5, 5], [np.nan], [-1.7e308, 1.7e308], [5e-324, 1e-323], [1, 1 + 2e-16]]
)
def test_extreme_values_still_make_a_chart(values, log):
    marks = [Line(values, values), Dots(values, values), Band(values, [values, values])]
    page = drawn(Chart("title", marks, Axis(log=log), Axis(log=log), [Span(np.inf, np.inf)]))
    assert not re.search("nan|inf", ElementTree.tostring(page, encoding="unicode"))
    assert len(page.findall(".//{*}text")) > 2
