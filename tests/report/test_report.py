import re
from dataclasses import replace

import numpy as np
import pytest
from small_scenarios import decay, risky, short_arms

import followsuit as fs
from followsuit.display.table import Table
from followsuit.report.animation import GRID, animation
from followsuit.report.html import report_sections, write_report
from followsuit.report.page import figure_files
from followsuit.report.section import Section

pytestmark = pytest.mark.filterwarnings("error")


def page(result, folder, sections=()):
    return write_report(result, folder / "report.html", sections).read_text(encoding="utf-8")


def test_the_report_has_the_papers_figures_and_needs_no_network(tmp_path):
    html = page(fs.simulate(short_arms()), tmp_path, [Section("More", ["a < b", Table(["x"], [[1.5]])])])
    titles = re.findall("<h2>(.*?)</h2>", html)
    assert {"Summary", "Graph", "States", "Local errors", "Inputs", "Weights", "Surfaces", "More"} <= set(
        titles
    )
    assert "a &lt; b" in html
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', html))


def test_a_thousand_agents_make_a_small_page(tmp_path):
    html = page(fs.simulate(decay(agents=1000)), tmp_path)
    assert len(html) < 1_000_000 and "all 1,000 agents" in html


@pytest.mark.parametrize("start", [4.0, 1e150])
def test_a_blow_up_is_reported(tmp_path, start):
    with pytest.raises(fs.DivergenceError) as raised:
        fs.simulate(risky().set({"agents.initial": [[start]]}))
    assert 'role="alert"' in page(raised.value.result, tmp_path)


def test_agents_at_rest_and_a_wide_signal_are_drawn(tmp_path):
    result = fs.simulate(decay(agents=1).set({"agents.initial": [[0.0]]}))
    signals = {"weights": np.ones((1, 300, len(result.time)))}
    assert "16 of 300" in page(fs.Result(replace(result.record, signals=signals), result.scenario), tmp_path)


def test_each_figure_becomes_a_file(tmp_path):
    files = figure_files(report_sections(fs.simulate(decay(record_time=0.1))), "pdf")
    paths = [picture.save(tmp_path / name) for name, picture in files.items()]
    assert [path.stem for path in paths] == ["tracking-error", "graph", "states", "local-errors", "inputs"]
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths)


def test_the_animated_arm_has_the_right_shape():
    result = fs.simulate(short_arms(**{"graph.agents": 1, "plant.lengths": [1.0, 0.5]}))
    scene = animation(result, result.scenario.system).data
    points = np.reshape(scene["tracks"][-1]["points"][-1], (-1, 2)) / GRID * scene["span"] + scene["low"]
    q1, q2 = result.states[0, :2, -1]
    tool = np.exp(1j * q1) + 0.5 * np.exp(1j * (q1 + q2))
    np.testing.assert_allclose(points[-1] - points[0], [tool.real, tool.imag], atol=3e-3)
