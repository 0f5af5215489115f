import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from small_scenarios import decay, risky, short_arms

import followsuit as fs
from followsuit.display.chart import Chart, Line
from followsuit.display.picture import grid
from followsuit.display.table import Table
from followsuit.display.text import number
from followsuit.laws.supervision import reason
from followsuit.report.animation import GRID, animation
from followsuit.report.charts import packed
from followsuit.report.html import report_sections, write_report
from followsuit.report.section import Section

pytestmark = pytest.mark.filterwarnings("error")


def page(result, folder, sections=()):
    return write_report(result, folder / "report.html", sections).read_text(encoding="utf-8")


def prose(html):
    """What stands before the scripts, without the marks that keep numbers whole."""
    return unescape(re.sub("</?span[^>]*>", "", html.partition('<div id="cursor"')[0]))


def test_the_report_has_the_papers_figures_and_needs_no_network(tmp_path):
    html = page(fs.simulate(short_arms()), tmp_path, [Section("More", ["a < b", Table(["x"], [[1.5]])])])
    titles = re.findall("<h2>(.*?)</h2>", html)
    assert {"Summary", "Graph", "States", "Local errors", "Inputs", "Weights", "Surfaces", "More"} <= set(
        titles
    )
    assert "a &lt; b" in html
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', prose(html)))


def test_a_thousand_agents_make_a_small_page(tmp_path):
    """With more signals and samples than the page has room for."""
    result = fs.simulate(decay(agents=1000, record_time=0.01))
    noise = np.random.default_rng(0).normal(size=(40, 20_000))
    lines = [lambda row=row: Chart("", [Line(np.arange(20_000), row + k) for k in range(3)]) for row in noise]
    html = page(result, tmp_path, [Section("More", [grid("", "", lines[k::3]) for k in range(3)])])
    assert len(html.encode()) < 5_000_000 and "all 1,000 agents" in html


@pytest.mark.parametrize("seed", range(30))
def test_packed_numbers_resolve_their_range(seed):
    random = np.random.default_rng(seed)
    values = 10 ** random.uniform(-50, 50) * (random.normal(size=50) + random.choice([0, 100, -1e9]))
    width, data = packed(values, 5e-5)
    rows = np.pad(np.frombuffer(data, np.uint8).reshape(-1, width), [(0, 0), (width == 3, 0)])
    found = rows.view("<f8" if width == 8 else "<f4").ravel()
    np.testing.assert_allclose(found, values, rtol=0, atol=5e-5 * np.ptp(values))


def test_a_page_opens_with_the_description_and_the_conclusion(tmp_path):
    starts = {"agents.initial": [[0.5], [-2.0], [1.0]], "simulation.record_time": 0.01}
    (tmp_path / "a.toml").write_text(
        "#:schema x\n# Three <b> lags\n# decay.\n\n# More\n" + decay().set(starts).to_toml()
    )
    saved = fs.simulate(fs.load(tmp_path / "a.toml", {"simulation.seed": 1})).save(tmp_path / "a.npz")
    text = prose(page(fs.load_result(saved), tmp_path))
    assert ">Three <b> lags decay. Changed since: simulation.seed.<" in text
    settled = float(re.search(r"settled: from ([\d.]+) s", text)[1])
    assert settled == pytest.approx(np.log(2 / 0.02) / 2, abs=0.02)
    assert (
        "was 2, in x of agent 2 at 0 s" in text
        and f"was {number(2 * np.exp(-4))}, in x of agent 2 at 2 s" in text
    )
    short = fs.simulate(decay(duration=2.0).set(starts))
    assert "did not settle: at its end, 1 of 3 agents had an error over 0.02" in prose(page(short, tmp_path))


@pytest.fixture(scope="module")
def platoon():
    return fs.simulate(fs.load("platoon"))


def test_the_table_of_local_errors_has_the_gaps(platoon):
    (table,) = (s.parts[1] for s in report_sections(platoon) if s.title == "Local errors")
    positions = np.vstack([platoon.leader[0], platoon.states[:, 0]])[:, platoon.time >= 20]
    gaps = np.sqrt(np.mean((np.diff(positions, axis=0) + 10) ** 2, axis=1))
    np.testing.assert_allclose([row[1] for row in table.rows], gaps, rtol=1e-6)


def test_each_agent_is_drawn_with_its_own_target(platoon):
    lines = platoon.plot("position", ax=Figure().subplots()).lines
    starts = [line.get_ydata()[0] for line in lines if line.get_linestyle() != "-"]
    assert starts == [-10, -20, -30, -40, -50, 0]


def test_the_view_follows_a_platoon_along_its_road(platoon):
    scene = animation(platoon, None).data
    assert scene["axes"] == ["position", ""] and 50 < scene["span"][0] < 55
    last = np.array([track["points"][-1][0] for track in scene["tracks"][-5:]]) / GRID * scene["span"][0]
    np.testing.assert_allclose(
        last + scene["low"][0] + scene["centres"][-1][0], platoon.states[:, 0, -1], atol=0.03
    )


def test_a_formation_is_drawn_in_its_own_plane():
    plant = {"kind": "linear", "A": np.zeros((4, 4)), "B": np.eye(4), "states": list("abcd")}
    agents = {"spread": 1.0, "offsets": [[0, 1, 0, 0], [0, 0, 0, 1]]}
    tables = {"plant": plant, "leader": {"state": [0.0] * 4}, "agents": agents, "controller": {"kind": "lqr"}}
    result = fs.simulate(decay(agents=2).replace(**tables))
    assert animation(result, None).data["axes"] == ["b", "d"]
    ax = result.plot("d", against="b", ax=Figure().subplots())
    assert ax.get_aspect() == 1
    np.testing.assert_array_equal(ax.lines[1].get_xydata()[-1], result.states[1, [1, 3], -1])


def test_memory_on_the_edges_is_drawn():
    result = fs.simulate(decay())
    gains = np.arange(3.0)[:, None, None] + result.time
    sections = report_sections(
        fs.Result(replace(result.record, edge_signals={"gain": gains}), result.scenario)
    )
    (chart,) = (panel() for each in sections if each.title == "Edges" for panel in each.parts[0].panels)
    assert [(line.label, line.y[0]) for line in chart.marks] == [("0 → 1", 0), ("0 → 2", 1), ("0 → 3", 2)]


def test_several_leaders_and_none_are_named_as_such(tmp_path):
    line = {"kind": "chain", "agents": 3, "undirected": True}
    between = decay().replace(
        graph={**line, "pinning": [[1, 0], [0, 0], [0, 1]]}, leader={"state": [[0], [4]]}
    )
    result = fs.simulate(between)
    dashed = [each for each in result.plot("x", ax=Figure().subplots()).lines if each.get_linestyle() != "-"]
    assert [each.get_label() for each in dashed] == ["target"] * 3 + ["leader 1", "leader 2"]
    np.testing.assert_allclose([each.get_ydata()[0] for each in dashed], [1, 2, 3, 0, 4], atol=1e-9)
    assert "Node 0 stands for the 2 leaders" in prose(page(result, tmp_path))
    alone = prose(page(fs.simulate(decay().replace(graph={**line, "pinned": []}, leader=None)), tmp_path))
    assert "There is no leader" in alone and "Node 0" not in alone and "the leader" not in alone


def test_status_codes_have_a_key(tmp_path):
    result = fs.simulate(decay())
    status = np.where(result.time > 1, [[[1]], [[3]], [[1]]], 0)
    text = prose(
        page(fs.Result(replace(result.record, signals={"status": status}), result.scenario), tmp_path)
    )
    assert reason(3) in text and "1 agent stopped." in text


@pytest.mark.parametrize("start", [4.0, 1e150])
def test_a_blow_up_is_reported(tmp_path, start):
    with pytest.raises(fs.DivergenceError) as raised:
        fs.simulate(risky().set({"agents.initial": [[start]]}))
    assert 'role="alert"' in page(raised.value.result, tmp_path)


def test_agents_at_rest_and_a_wide_signal_are_drawn(tmp_path):
    result = fs.simulate(decay(agents=1).set({"agents.initial": [[0.0]]}))
    signals = {"weights": np.ones((1, 300, len(result.time)))}
    assert "8 of 300" in page(fs.Result(replace(result.record, signals=signals), result.scenario), tmp_path)


def test_each_figure_becomes_a_file(tmp_path):
    paths = fs.write_figures(fs.simulate(decay(record_time=0.1)), tmp_path / "new", width="8.8cm")
    names = ["tracking-error", "graph", "errors-by-signal", "states", "local-errors", "inputs"]
    assert [path.stem for path in paths] == names
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths)


def test_the_animated_arm_has_the_right_shape():
    result = fs.simulate(short_arms(**{"graph.agents": 1, "plant.lengths": [1.0, 0.5]}))
    scene = animation(result, result.scenario.system).data
    points = np.reshape(scene["tracks"][-1]["points"][-1], (-1, 2)) / GRID * scene["span"] + scene["low"]
    q1, q2 = result.states[0, :2, -1]
    tool = np.exp(1j * q1) + 0.5 * np.exp(1j * (q1 + q2))
    np.testing.assert_allclose(points[-1] - points[0], [tool.real, tool.imag], atol=3e-3)


def test_a_legend_names_the_targets_once_and_stands_beside_the_paths():
    ax = fs.simulate(fs.load("unicycles").set({"simulation.duration": 1.0})).plot("y", against="x")
    ax.figure.canvas.draw()
    pyplot.close(ax.figure)
    legend = ax.get_legend()
    assert [text.get_text() for text in legend.get_texts()][4:] == ["target", "leader"]
    assert legend.get_window_extent().x0 >= ax.bbox.x1
