from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import followsuit as fs
from followsuit.display import network, plotting
from followsuit.display.chart import Axis, Chart, Line
from followsuit.display.decimation import extremes, hull
from followsuit.display.picture import for_paper, grid
from followsuit.display.traces import envelope


@pytest.mark.parametrize("seed", range(20))
def test_decimation_keeps_every_peak_nearby(seed):
    random = np.random.default_rng(seed)
    values, slices = random.standard_cauchy(random.integers(1, 5000)), int(random.integers(3, 200))
    kept = extremes(values, slices)
    assert len(kept) <= 2 * slices + 2 and (kept[0], kept[-1]) == (0, len(values) - 1)
    for index in random.integers(len(values), size=30):
        near = values[kept[abs(kept - index) <= len(values) / slices + 1]]
        assert near.min() <= values[index] <= near.max()
    time, low, high = hull(np.arange(len(values)), values, values, slices)
    assert len(time) <= slices and (low.min(), high.max()) == (values.min(), values.max())


def test_chattering_at_every_tick_survives():
    values = np.tile([1.0, -1.0], 50_000)
    assert (np.diff(values[extremes(values, 500)]) != 0).sum() >= 999


def test_many_agents_become_an_envelope():
    values = np.random.default_rng(0).normal(size=(1000, 40))
    ax = plotting.plot(Chart("", envelope(np.arange(40.0), values, "agents")), Figure().subplots())
    (median,) = ax.lines
    np.testing.assert_allclose(median.get_ydata(), np.median(values, axis=0))
    band = ax.patches[0].get_xy()[:, 1]
    assert (band.min(), band.max()) == (values.min(), values.max())


def test_a_picture_saves_in_three_formats_and_leaves_matplotlib_as_it_was(tmp_path):
    name, before = r"_<b> $\oops$ & more", dict(matplotlib.rcParams)

    picture = grid("test", "", [lambda: Chart("", [Line([0, 1], [0, 1], label=name)])])
    for suffix, start in (("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")):
        assert picture.save(tmp_path / f"a.{suffix}").read_bytes().startswith(start)
    for page in (picture.to_html(), picture.render("svg")):
        assert name in map(str.strip, ElementTree.fromstring(page).itertext())
    assert dict(matplotlib.rcParams) == before
    with pytest.raises(fs.ScenarioError, match="pdf, svg or png"):
        picture.save(tmp_path / "a.docx")


@pytest.mark.parametrize("edges", [[[0, 1]], [[0, k] for k in range(1, 9)], [[k, k + 1] for k in range(30)]])
def test_nodes_never_overlap(edges):
    place = network.positions(fs.Graph.from_edges(edges))
    distances = np.linalg.norm(place[:, None] - place, axis=2) + np.eye(len(place))
    assert distances.min() > 0.4


def test_a_path_keeps_its_reach_in_both_directions():
    x, y = np.random.default_rng(0).normal(size=(2, 10_000))
    kept = Line(x, y).points(50)
    assert len(kept[0]) < 210 and [np.ptp(each) for each in kept] == [np.ptp(x), np.ptp(y)]


@pytest.mark.parametrize("width", [3.5, "3.5", "3.5in", "8.89 cm", "88.9mm", "252.945pt"])
def test_a_figure_has_the_width_asked_for_and_the_users_labels(width):
    chart = Chart("q1", [Line([0, 1], [0, 1], label="agent 1")], y=Axis("torque (N m)"))
    labels = {"q1": "angle", "agent 1": "left & right", "torque": r"$\tau$"}
    (picture,) = for_paper([grid("test", "", [lambda: chart] * 3)], width, labels)
    page = ElementTree.fromstring(picture.render("svg"))
    assert float(page.get("width").removesuffix("pt")) == pytest.approx(3.5 * 72)
    assert {"angle", "left & right", "τ", "time (s)"} <= set(map(str.strip, page.itertext()))


@pytest.mark.parametrize(
    ("width", "labels", "message"),
    [
        ("wide", {}, "3.5in"),
        (0, {}, "from 1.5 to 30"),
        (88, {}, "88mm"),
        (None, {"angel": "a"}, "Did you mean 'angle'"),
        (None, {"angle": r"$\oops$"}, "cannot be typeset"),
    ],
)
def test_a_bad_width_or_label_names_its_cause(width, labels, message):
    with pytest.raises(fs.ScenarioError, match=message):
        for_paper([grid("test", "", [lambda: Chart("angle", [])])], width, labels)
