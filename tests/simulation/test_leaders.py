"""Several leaders, none, and negative weights, against closed forms."""

import numpy as np
import pytest
from scipy.linalg import expm

import followsuit as fs
from followsuit.simulation.ensemble import run_many

START = np.array([[3.0], [-1.0], [0.5], [2.0], [-4.0]])
RING = [[1, 2, 1.0], [2, 3, 2.0], [3, 4, 0.5], [4, 5, 1.5], [5, 1, 1.0], [3, 1, 0.7]]
GAINS = np.array([[1, 0], [0, 0], [0.5, 2], [0, 0], [0, 1.0]])
FEEDBACK = [{}, {"sample_time": 0.001}]


def network(graph, settings=None, **tables):
    given = {"plant": (0, 1), "agents": {"initial": START}, "controller": {"kind": "linear", "K": 1}}
    return fs.Scenario(graph=graph, simulation={"duration": 3, **(settings or {})}, **given | tables)


def laplacian(edges):
    L = np.zeros((5, 5))
    for sender, receiver, weight in edges:
        L[receiver - 1, receiver - 1] += abs(weight)
        L[receiver - 1, sender - 1] -= weight
    return L


def course(M, start, time):
    return np.array([expm(-M * t) @ start for t in time]).transpose(1, 2, 0)


def check(result, errors, tolerance):
    np.testing.assert_allclose(result.tracking_errors, errors, atol=tolerance)
    late = result.time >= 2
    rms = np.sqrt(np.trapezoid((errors[..., late] ** 2).mean(axis=(0, 1)), result.time[late]))
    assert result.metrics["rms_error"] == pytest.approx(rms, rel=2e-2)


@pytest.mark.parametrize("settings", FEEDBACK)
def test_two_leaders_contain_the_agents(settings, tmp_path):
    scenario = network({"edges": RING, "pinning": GAINS}, settings, leader={"state": [[-2], [5]]})
    result = fs.load_result(fs.simulate(scenario).save(tmp_path / "run.npz"))
    M = laplacian(RING) + np.diag(GAINS.sum(axis=1))
    errors = course(M, START - np.linalg.solve(M, GAINS @ [[-2], [5]]), result.time)
    check(result, errors, 5e-3 if settings else 1e-5)
    np.testing.assert_allclose(result.local_errors, np.tensordot(M, result.tracking_errors, 1), atol=1e-12)
    assert result.leaders[:, 0, -1].tolist() == [-2, 5]


def test_moving_leaders_are_heard_through_poor_links():
    leader, links = {"trajectory": [["-2 * min(t, 1)"], ["5 * min(t, 1)"]]}, {"delay": 0.02, "loss": 0.3}
    result = fs.simulate(
        network({"edges": RING, "pinning": GAINS}, {"duration": 60}, leader=leader, links=links)
    )
    points = np.linalg.solve(laplacian(RING) + np.diag(GAINS.sum(axis=1)), GAINS @ [-2, 5])
    np.testing.assert_allclose(result.states[:, 0, -1], points, atol=1e-6)
    assert result.metrics["rms_error"] < 1e-5


@pytest.mark.parametrize("settings", FEEDBACK)
def test_with_no_leader_the_error_is_from_the_mean(settings):
    result = fs.simulate(network({"edges": RING}, settings, metrics={"worst": {"max": "abs(error_x1)"}}))
    states = course(laplacian(RING), START, result.time)
    check(result, states - states.mean(axis=0), 1e-2 if settings else 1e-5)
    assert result.metrics["worst"] == pytest.approx(4.1) and not len(result.leaders)


def test_with_no_leader_angles_agree_across_the_cut():
    plant = {"kind": "equations", "states": ["a"], "inputs": ["u"], "dynamics": ["9 + u"], "angles": ["a"]}
    start = np.array([[3.1], [-3.1], [3.0], [-3.0], [3.1 + 4 * np.pi]])
    result = fs.simulate(network({"edges": RING}, plant=plant, agents={"initial": start}))
    states = course(laplacian(RING), start % (2 * np.pi), result.time)
    check(result, states - states.mean(axis=0), 1e-4)


@pytest.mark.parametrize("leader", [None, {"state": [2]}])
def test_two_sides_agree_with_opposite_signs(leader):
    sides = np.array([1, 1, -1, -1, 1])
    edges = [[i, j, w * sides[i - 1] * sides[j - 1]] for i, j, w in RING]
    graph = {"edges": edges, "pinned": [1] if leader else []}
    result = fs.simulate(network(graph, {"duration": 200}, leader=leader))
    value = 2 if leader else (expm(-200 * laplacian(edges)) @ START)[0, 0]
    np.testing.assert_allclose(result.states[:, 0, -1], value * sides, atol=1e-5)
    assert result.metrics["rms_error"] < 1e-5 and abs(result.local_errors[..., -1]).max() < 1e-5


def test_agents_that_form_no_two_sides_are_measured_from_zero():
    edges = [[1, 2, -1.0], *RING[1:]]
    result = fs.simulate(network({"edges": edges}))
    check(result, course(laplacian(edges), START, result.time), 1e-5)


def test_runs_with_no_leader_share_lanes():
    scenarios = [network({"edges": RING}).set({"controller.K": gain}) for gain in range(1, 9)]
    for scenario, record in zip(scenarios, run_many([each.system for each in scenarios]), strict=True):
        np.testing.assert_equal(dict(record.metrics), dict(fs.simulate(scenario).metrics))


def test_lqr_needs_no_leader_on_a_linear_plant():
    tables = {"plant": ([[0, 1], [0, 0]], [0, 1]), "agents": {}, "controller": "lqr"}
    assert fs.simulate(network({"edges": RING}, {"duration": 40}, **tables)).metrics["rms_error"] < 1e-4


@pytest.mark.parametrize(
    ("graph", "leader", "message"),
    [
        ({"edges": [[1, 2], [3, 4], [4, 5]]}, None, "no agent reaches both agents 1 and 3"),
        ({"edges": RING, "pinned": [1]}, None, "missing, and some agents hear the leader"),
        ({"edges": RING, "pinned": [1]}, {"state": [[0], [1]]}, "gains for 1 leader, and .leader. has 2"),
        ({"edges": [[0, 1], *RING], "pinning": GAINS}, {"state": [[0], [1]]}, "which leader is meant"),
    ],
)
def test_mistakes_are_named(graph, leader, message):
    with pytest.raises(fs.ScenarioError, match=message):
        network(graph, leader=leader)
