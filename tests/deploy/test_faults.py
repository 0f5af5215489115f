"""Stops, restarts and saved memory, in a plain loop."""

from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from node_loops import CHAIN, TWO_PATHS, Loop, arms, oscillators

import followsuit as fs

STAR = [[0, 1], [0, 2], [0, 3]]
PUBLISHED = {"kind": "neural-smc-published", "network": False}


def settled(scenario):
    loop = Loop(scenario)
    loop.run(2.0)
    assert loop.statuses == ["tracking"] * 3
    return loop


def assert_at_rest(loop, agents, speed=2e-3):
    loop.run(2.0)
    _, states, _ = loop.run(0.3)
    assert np.abs(states[np.subtract(agents, 1), 2:]).max() < speed


def glitch(when):
    """A sensor of agent 2 that gives NaN for its first angle from then on, or only then."""
    return lambda agent, t, x: np.append(np.nan, x[1:]) if agent == 2 and when(t) else x


@pytest.mark.parametrize("sensors", [None, {"encoder_bits": 20}])
def test_one_bad_measurement_stops_every_arm(sensors):
    loop = settled(arms(sensors=sensors))
    _, _, torques = loop.run(0.1, glitch(lambda t: t < 2.0005))
    assert np.isfinite(torques).all()
    assert loop.statuses == ["stopped"] * 3
    assert [node.reason for node in loop.nodes[2:]] == [
        "a measurement was not finite",
        "a neighbour had stopped",
    ]
    assert_at_rest(loop, [1, 2, 3])


@pytest.mark.parametrize("controller", [{"kind": "neural-smc"}, PUBLISHED])
def test_a_blind_arm_brakes_by_its_model(controller):
    loop = settled(arms(STAR, controller=controller))
    _, states, _ = loop.run(0.3, lambda agent, t, x: x * np.nan if agent == 2 else x)
    assert loop.statuses == ["tracking", "stopped", "tracking"]
    assert np.abs(states[1, 2:, -1]).max() < 0.1 * np.abs(states[1, 2:, 0]).max()
    assert all(np.isfinite(value).all() for value in loop.nodes[2].memory.values())


@pytest.mark.parametrize("bad", [[np.nan] * 4, [0.5, np.inf, 0, 0], [0.5, 5e29, 0, 0]])
@pytest.mark.parametrize("output", ["torque", "torque-without-gravity", "reference"])
def test_nothing_is_commanded_for_a_guessed_pose(output, bad):
    node, pose = fs.node(arms(controller__output=output), 1), [1.0, -0.7]
    nothing, gravity = [] if output == "reference" else [0, 0], fs.node(arms(), 1).step(0, [*pose, 0, 0])[0]
    holding = {"torque": gravity, "torque-without-gravity": [0, 0], "reference": pose}[output]
    for t in (0.0, 0.001):
        assert (node.step(t, bad)[0].tolist(), node.code) == (nothing, 11)
    np.testing.assert_allclose(node.step(0.002, [*pose, 0, 0])[0], holding, atol=1e-9)
    node.reset()
    np.testing.assert_allclose(node.step(0.003, [np.nan] * 4)[0], holding, atol=1e-9)
    node.reset()
    assert (node.step(60.0, bad)[0].tolist(), node.code) == (nothing, 11)  # It may have been moved since.


def test_a_law_with_no_stop_of_its_own_is_braked_and_frozen():
    loop = settled(arms(STAR, controller={"kind": "neural-smc-published"}))
    weights = loop.nodes[2].signal("weights")
    loop.run(0.01, glitch(lambda t: t < 2.0005))
    assert_at_rest(loop, [2])
    np.testing.assert_array_equal(loop.nodes[2].signal("weights"), weights)


@pytest.mark.parametrize("controller", [{"kind": "neural-smc"}, PUBLISHED])
def test_without_the_leader_all_brake_and_hold(controller):
    loop = settled(arms([*STAR, [1, 2], [2, 3], [3, 1]], controller=controller))
    loop.down = {0}
    assert_at_rest(loop, [1, 2, 3])
    assert all("leader was silent" in node.reason for node in loop.nodes[1:])


@pytest.mark.parametrize(
    ("links", "alert"),
    [
        ({"outages": [{"start": 1.0, "end": 2.0}]}, "Agents 1, 2 and 3 would stop if deployed, at 1.5 s"),
        ({"rate": 50.0, "loss": 0.9}, "Agents 1, 2 and 3 may stop if deployed"),
        ({"rate": 50.0, "loss": 0.5, "outages": [{"start": 1.0, "end": 1.3}]}, ""),
    ],
)
def test_a_run_tells_of_a_stop_that_only_a_node_makes(links, alert):
    alerts = fs.simulate(arms(STAR, controller=PUBLISHED, links=links, simulation__duration=3.0)).alerts
    assert [text[: len(alert)] for text in alerts if "deployed" in text] == [alert] * bool(alert)


def test_a_silent_neighbour_stops_those_that_hear_it():
    loop = settled(arms(TWO_PATHS))
    loop.down = {2}
    assert_at_rest(loop, [3])
    assert (loop.nodes[1].status, loop.nodes[3].reason) == ("tracking", "a neighbour fell silent")


@pytest.mark.parametrize(("edges", "meanwhile"), [(TWO_PATHS, "tracking"), (CHAIN, "stopped")])
def test_under_continue_arms_carry_on_and_rejoin(edges, meanwhile):
    loop = settled(arms(edges, controller__on_fault="continue"))
    loop.down = {2}
    loop.run(1.0)
    assert loop.nodes[3].status == meanwhile
    loop.down, loop.nodes[2] = set(), fs.node(loop.scenario, 2)
    loop.run(2.5)
    assert loop.statuses == ["tracking"] * 3
    assert loop.errors(0.3).max() < 1e-3


def test_a_stop_lasts_until_a_reset():
    loop = settled(arms())
    loop.nodes[3].stop()
    assert_at_rest(loop, [1, 2, 3])
    weights = loop.nodes[1].signal("weights")
    for node in loop.nodes[1:]:
        node.reset(keep=["weights"])
    loop.messages.clear()
    loop.run(0.001)
    np.testing.assert_allclose(loop.nodes[1].signal("weights"), weights, atol=0.05 * np.abs(weights).max())
    loop.run(2.0)
    assert loop.statuses == ["tracking"] * 3


class Root(fs.Law):
    def control(self, agent):
        agent.memory("total")
        agent.rate("total", ca.sqrt(agent.x[0]))
        return ca.sqrt(agent.x[0])


class StopsItself(fs.Law):
    def control(self, agent):
        stop = agent.memory("stop")
        agent.show("status", ca.if_else(stop > 0, stop, 1))
        return ca.if_else(stop > 0, -agent.x[1], 5)


def test_a_users_law_can_handle_its_own_stop():
    node = fs.node(oscillators(StopsItself()), 1)
    assert (node.step(0.0, [0.0, 2.0])[0], node.status) == (5, "tracking")
    assert (node.step(0.001, [np.nan, 3.0])[0], node.code) == (-3, 11)


def test_a_law_that_gives_no_number_is_a_fault():
    node = fs.node(oscillators(Root()), 1)
    assert node.step(0.0, [4.0, 0.0])[0] == 2
    assert node.step(0.001, [-1.0, 0.0])[0] == node.step(0.002, [4.0, 0.0])[0] == 0
    assert (node.status, node.signal("total")) == ("stopped", 0.002)


@pytest.mark.parametrize("agent", [0, 1])
def test_a_time_that_is_no_number_is_a_fault(agent):
    node = fs.node(arms(), agent)
    u, message = node.step(np.nan, np.zeros(4))
    assert node.status == "stopped" and "time" in node.reason
    assert np.isfinite([*u, *np.frombuffer(message)]).all()


def test_arms_follow_a_slow_planner_and_stop_when_it_fails():
    def path(t):
        return np.array([0.2 * np.sin(3 * t), 1 + 0.1 * t]), np.array([0.6 * np.cos(3 * t), 0.1])

    def planner(agent, t, x):
        return x if agent else path(t) if round(t * 1000) % 10 == 0 else None

    loop = Loop(arms())
    times, states, _ = loop.run(3.0, planner)
    wanted = np.transpose([path(t)[0] for t in times])
    assert np.abs(states[:, :2] - wanted)[..., -1000:].max() < 1e-3
    loop.run(0.01, lambda agent, t, x: x if agent else np.full(4, np.nan))
    assert_at_rest(loop, [1, 2, 3])
    assert loop.nodes[0].status == "stopped" and loop.statuses == ["stopped"] * 3


def test_a_restored_node_carries_on_exactly(tmp_path):
    scenario = arms(controller__playout=0.05)
    loop = settled(scenario)
    loop.nodes[2].save(tmp_path / "memory.npz")
    twin = fs.node(arms(controller__playout=0.05), 2)
    twin.restore(tmp_path / "memory.npz")
    assert (twin.status, twin.counts) == (loop.nodes[2].status, loop.nodes[2].counts)
    for _ in range(100):
        u, _ = twin.step(loop.t, loop.robots[2].read(), loop.inbox(twin))
        np.testing.assert_array_equal(u, loop.run(0.001)[2][1, :, 0])


def test_memory_of_another_node_is_refused_but_its_weights_are_not(tmp_path):
    loop = settled(arms(controller__mass_scale=1.4))
    saved, other = loop.nodes[2].save(), fs.node(loop.scenario, 3)
    with pytest.raises(fs.ScenarioError, match="another agent"):
        other.restore(saved)
    with pytest.raises(fs.ScenarioError, match="Did you mean 'weights'"):
        other.restore(saved, only=["weight"])
    for junk in (b"", b"junk", saved[:-40], tmp_path / "missing.npz"):
        with pytest.raises(fs.ScenarioError):
            other.restore(junk)
    other.restore(saved, only=["weights"])
    np.testing.assert_array_equal(other.signal("weights"), loop.nodes[2].signal("weights"))
    assert other.status == "starting"


def test_snapshots_of_the_first_release_open(caplog):
    stored = Path(__file__).parents[1] / "stored"
    node = fs.node(arms(STAR, controller={"kind": "neural-smc-published"}), 2)
    node.restore(stored / "node-published-1.npz")
    with np.load(stored / "node-published-1.npz") as saved:
        for name in ("weights", "integral"):
            np.testing.assert_array_equal(node.signal(name), saved[f"memory {name}"])
    with pytest.raises(fs.ScenarioError, match="another law"):
        node.restore(stored / "node-1.npz")

    node = fs.node(arms(STAR), 2)
    for only, code in ((None, 15), (["weights"], 0)):
        node.restore(stored / "node-1.npz", only)
        node.step(0.51, [0.3, 1.3, 0.0, 0.0])
        assert node.code == code
    assert caplog.text.count("weights will start afresh") == 2


@pytest.mark.parametrize(
    ("controller", "words"), [({"kind": "neural-smc"}, "stopped"), (PUBLISHED, "would stop")]
)
def test_an_outage_that_stops_a_node_shows_in_simulate(controller, words):
    edges, cut = ([*STAR, [2, 3]], [2, 3]) if words == "stopped" else (STAR, [0, 3])
    links = {"outages": [{"start": 1.0, "end": 2.0, "edges": [cut]}]}
    alert = fs.simulate(arms(edges, controller=controller, links=links)).alerts[0]
    assert alert.startswith(f"Agent 3 {words}") and " 1.5 s" in alert
