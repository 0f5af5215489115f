"""Simulated margins against the exact ones and closed forms, and the command."""

import json
import math

import pytest
from typer.testing import CliRunner

import followsuit as fs
from followsuit.cli.app import build_app

DOUBLE = [[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]]


def linear(plant, K, agents=1, **tables):
    given = {"leader": {"state": [0.0] * len(K)}, "simulation": {"duration": 60}} | tables
    graph, controller = {"kind": "chain", "agents": agents}, {"kind": "linear", "K": K}
    return fs.Scenario(graph=graph, plant=plant, controller=controller, **given)


def test_simulations_come_close_to_the_exact_margins():
    scenario = linear(([[1.0, 1, 0], [0, -9, 9], [0, 0, -8]], [[0.0], [0], [8]]), [3.0, 0, 0])
    exact, found = fs.margins(scenario), fs.margins(scenario, simulate=True)
    assert not any(found.exact.values())
    for share in (exact.gain[0] / found.gain[0], found.gain[1] / exact.gain[1], found.delay / exact.delay):
        assert 0.97 < share < 1.01


def test_shaking_finds_the_string_gain():
    found = fs.margins(linear(DOUBLE, [1.0, 2.0], agents=4), simulate=True)
    assert found.string_gain == pytest.approx(2 / math.sqrt(3), rel=0.01)


def test_lost_messages_are_simulated_and_said_so():
    """With the leader at rest a held message is as good as a new one, so the delay margin is π/2K."""
    found = fs.margins(linear(([[0.0]], [[1.0]]), [4.0], links={"loss": 0.2}))
    assert not found.exact["delay"] and "lost" in found.notes[0] and "10 or more" in str(found)
    assert found.delay == pytest.approx(math.pi / 8, rel=0.03)


def test_the_controller_is_not_told_of_a_delay():
    """Told of it, sliding-mode would soften its gains, and stand ten times as much."""
    scenario = linear(DOUBLE, [1.0, 2.0], simulation={"duration": 10}).replace(controller="sliding-mode")
    found = fs.margins(scenario, simulate=True)
    assert found.delay == pytest.approx(fs.margins(scenario).delay, abs=0.002)
    assert fs.simulate(scenario.set({"actuators.latency": 10 * found.delay})).metrics["input_variation"] < 1


def test_an_arm_that_spins_out_ends_its_trial():
    found = fs.margins(fs.load("published-arms", {"simulation.duration": 6}))
    assert found.stable and found.gain[0] < 1 < found.gain[1] < 256


def test_the_command(tmp_path):
    file = str(linear(([[0.0]], [[1.0]]), [2.0]).save(tmp_path / "one.toml"))
    done = CliRunner().invoke(build_app(), ["margins", file, "--json"])
    found = json.loads(done.stdout)
    assert found["delay"] == pytest.approx(math.pi / 4, rel=1e-5) and found["gain"] == [0, None]
    assert CliRunner().invoke(build_app(), ["margins", file, "--max-error", "-1"]).exit_code == 2
    with pytest.raises(fs.ScenarioError, match="no one linear model, because the graph switches"):
        fs.linearize(fs.load("arms-in-the-field"))


def test_a_steady_lag_stands_unless_an_error_is_stated():
    """A message that is τ late leaves the agent τ behind a leader with a speed of 1."""
    scenario = linear(([[0.0]], [[1.0]]), [50.0], leader={"trajectory": ["t"]}, simulation={"duration": 12})
    assert fs.margins(scenario, simulate=True).link_delay > 0.5
    assert fs.margins(scenario, simulate=True, max_error=0.1).link_delay == pytest.approx(0.08, abs=0.003)


def test_a_margin_ends_where_an_arm_stops():
    arm = fs.Scenario(
        graph=[[0, 1]],
        plant={"kind": "two-link", "torque_limit": [100.0, 50.0]},
        leader={"trajectory": ["0.5", "0.3"]},
        controller="neural-smc",
    ).set({"simulation.duration": 4, "agents.spread": 0.05})
    found = fs.margins(arm, simulate=True)
    assert "stops" in found.figures["highest_gain"].fault
    runs = [fs.simulate(arm.perturb({"actuators.gain": k * found.gain[1]})) for k in (1, 1.05)]
    assert ["stopped" in str(run.alerts) for run in runs] == [False, True]
