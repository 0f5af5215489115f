from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import followsuit as fs
from followsuit.display import network, plotting
from followsuit.display.chart import Chart, Line
from followsuit.display.decimation import extremes, hull
from followsuit.display.picture import Picture, grid
from followsuit.display.traces import traces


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
    ax = plotting.plot(Chart("", traces(np.arange(40.0), values)), Figure().subplots())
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


def test_panels_are_drawn_once_with_the_multiplier_clear_of_the_title():
    boxes = []

    def draw(figure):
        (ax,) = plotting.panels(figure, 1)
        ax.plot([1e-14, 3e-14, 2e-14])
        texts = ax.yaxis.get_offset_text(), ax.set_title("Input")
        figure.canvas.mpl_connect(
            "draw_event", lambda _: boxes.append([t.get_window_extent() for t in texts])
        )

    Picture("small", "", draw).render("png", dpi=50)
    ((multiplier, title),) = boxes
    assert 0 < multiplier.x0 < multiplier.x1 < title.x0
