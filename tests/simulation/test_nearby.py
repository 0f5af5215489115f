"""Neighbours by distance, against all pairs in NumPy, and the safety filter."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import followsuit as fs
from followsuit.simulation.ensemble import run_many


def points(start, **tables):
    agents, axes = start.shape
    given = {
        "graph": {"kind": "distance", "agents": agents},
        "plant": (np.zeros((axes, axes)), np.eye(axes)),
        "agents": {"initial": start},
        "nearby": {"position": [f"x{k + 1}" for k in range(axes)], "range": 1.0},
        "controller": {"kind": "linear", "K": 0.4},
        "simulation": {"duration": 1.5, "sample_time": 0.05},
    }
    return fs.Scenario(**given | tables)


def all_pairs(x, gain=0.4):
    """The states and local errors at each tick, and the least distance."""
    states, errors, least = [], [], np.inf
    for _ in range(31):
        near = squareform(pdist(x) < 1).astype(float)
        states.append(x)
        errors.append(near.sum(axis=1)[:, None] * x - near @ x)
        x, least = x - 0.05 * gain * errors[-1], min(least, pdist(x).min())
    return np.dstack(states), np.dstack(errors), least


@pytest.mark.parametrize(("agents", "axes", "width"), [(37, 1, 9), (301, 2, 12), (150, 3, 4), (2, 2, 0.5)])
def test_consensus_by_distance_equals_all_pairs(agents, axes, width):
    start = np.random.default_rng(agents).uniform(-width / 2, width / 2, (agents, axes)) - 1e3
    result, (states, errors, least) = fs.simulate(points(start)), all_pairs(start)
    np.testing.assert_allclose(result.states, states, rtol=0, atol=1e-10)
    np.testing.assert_allclose(result.local_errors, errors, atol=1e-9)
    assert result.metrics["clearance"] == pytest.approx(least, abs=1e-10)


def test_threads_and_shared_lanes_change_no_bit():
    random = np.random.default_rng(1)
    crowd = points(random.uniform(0, 40, (3000, 2)))
    np.testing.assert_array_equal(fs.simulate(crowd, threads=1).states, fs.simulate(crowd, threads=2).states)
    few = [points(random.uniform(0, 3, (11, 2))).set({"controller.K": 0.2 * k}) for k in range(1, 9)]
    for scenario, record in zip(few, run_many([each.system for each in few]), strict=True):
        np.testing.assert_array_equal(record.states, fs.simulate(scenario).states)


class Counts(fs.Law):
    def control(self, agent):
        edge = agent.nearby(agent.x)
        agent.show("count", edge.sum(1))
        return -agent.error


def test_a_law_senses_who_is_nearby_beside_its_graph():
    start, graph = np.random.default_rng(2).uniform(0, 5, (20, 2)), {"kind": "ring", "agents": 20}
    result = fs.simulate(points(start, graph=graph, controller=Counts(), links={"loss": 0.5}))
    counts = [squareform(pdist(x.T) < 1).sum(axis=1) for x in result.states.T]
    np.testing.assert_array_equal(result.signals["count"][:, 0].T, counts)


def test_a_crowd_past_the_limit_is_named():
    start, graph = np.random.default_rng(3).uniform(0, 30, (300, 2)), {"kind": "star", "agents": 300}
    gathering = points(start, graph=graph, leader={"state": [0, 0]}).set({"controller.K": 5})
    with pytest.raises(fs.DivergenceError, match=r"Agent \d+ had over 256 others.*Lower the range"):
        fs.simulate(gathering)
    with pytest.raises(fs.ScenarioError, match="starts with over 256 others"):
        points(start / 100)


PLANTS = {
    "velocity": ({"kind": "linear", "A": np.zeros((2, 2)), "B": np.eye(2)}, np.eye(2)),
    "force": ({"kind": "linear", "A": np.eye(4, k=2), "B": np.eye(4)[:, 2:]}, [[1, 0, 2, 0], [0, 1, 0, 2]]),
}


def swap(seed, kind):
    """Twelve robots on a circle, each bound for another's place. Their input gains are not the model's."""
    random, (plant, K) = np.random.default_rng(seed), PLANTS[kind]
    angles = np.arange(12) * np.pi / 6 + random.uniform(-0.1, 0.1, 12)
    gains = 1.3 ** random.choice([-1, 1], (12, 1, 1))
    start = np.zeros((12, len(plant["A"])))
    start[:, :2] = 3 * np.column_stack([np.cos(angles), np.sin(angles)])
    return fs.Scenario(
        graph={"kind": "star", "agents": 12},
        plant=plant | {"input_limit": 2, "B": gains * plant["B"], "model": {"B": plant["B"]}},
        leader={"state": 0 * start[0]},
        agents={"initial": start, "offsets": -start if seed % 2 else random.permutation(start)},
        controller={"kind": "linear", "K": K},
        nearby={"position": ["x1", "x2"], "range": 2.5},
        safety={"distance": 0.5},
        simulation={"duration": 30, "sample_time": 0.05, "record_time": 0.01},
    )


@pytest.mark.parametrize("kind", PLANTS)
def test_the_filter_keeps_robots_apart_between_ticks_too(kind):
    for record in run_many([swap(seed, kind).system for seed in range(8)]):
        assert min(pdist(x[:2].T).min() for x in record.states.T) >= 0.5
        assert record.metrics["rms_error"] < 0.01
    assert fs.simulate(swap(1, kind).replace(safety=None)).metrics["clearance"] < 0.25


def test_the_filter_leaves_a_safe_input_alone_and_reports_a_breach():
    alone = swap(0, "velocity")
    alone = alone.set({"agents.offsets": 1.2 * np.array(alone.get("agents.initial"))})
    assert not fs.simulate(alone).signals["safety"].any()
    assert "came within" in fs.simulate(alone.set({"safety.distance": 2.0})).alerts[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nearby.position": ["x1", "y"]}, "no state or output 'y'"),
        ({"nearby.range": 0.5}, "too close.*Raise it"),
        ({"nearby": None}, r"safety.*Add \[nearby\]"),
        ({"nearby.position": ["x1", "x3"]}, "must act in proportion"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(fs.ScenarioError, match=message):
        swap(0, "force").set(changes).check()


def test_a_node_refuses_the_filter():
    with pytest.raises(fs.ScenarioError, match="a node has no sensor"):
        fs.node(swap(0, "force"), 1)
