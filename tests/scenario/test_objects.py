"""Scenarios built from Python objects, against the matrix exponential."""

import control
import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import expm
from small import small

import followsuit as fs

A, B, K = np.array([[0, 1], [-1, -0.1]]), np.array([[0], [2.0]]), np.array([[1, 2.0]])
EDGES = [(0, 1, 2.0), (1, 2, 0.5), (2, 3, 1.5), (3, 1, 0.25)]
PINNED_LAPLACIAN = np.array([[2.25, 0, -0.25], [-0.5, 0.5, 0], [0, -1.5, 1.5]])
ADJACENCY = np.array([[0, 0, 0, 0], [2, 0, 0, 0.25], [0, 0.5, 0, 0], [0, 0, 1.5, 0]])
STARTS = np.array([[0, 0], [0.5, 0], [1, -1]])


def update(t, x, u, params):
    return params["A"] @ x + np.array([0, params.get("gain", 0) * u[0]])


class Feedback(fs.Law):
    def control(self, agent):
        return -agent.error[0] - 2 * agent.error[1]


@pytest.mark.parametrize(
    "objects",
    [
        {},
        {"plant": lambda x, u: A @ x + B @ u},
        {
            "plant": {
                "function": lambda t, x, u, p: A @ x + [0, p["b"] * u[0]],
                "parameters": {"b": [2, 2, 2]},
            }
        },
        {"plant": {"kind": "linear", "A": A, "B": np.array([B, B, B])}},
        {"plant": control.ss(A, B, np.eye(2), 0)},
        {"plant": control.nlsys(update, states=2, inputs=1, params={"A": A, "gain": 2})},
        {"graph": nx.DiGraph([(sender, receiver, {"weight": weight}) for sender, receiver, weight in EDGES])},
        {"graph": np.array(EDGES)},
        {"graph": ADJACENCY},
        {"graph": sparse.dok_array(ADJACENCY)},
        {"graph": fs.Graph.from_edges(EDGES)},
        {"controller": Feedback()},
    ],
)
def test_each_kind_of_object_gives_the_exact_solution(objects):
    tables = {"graph": EDGES, "plant": (A, B), "controller": {"kind": "linear", "K": K}, **objects}
    scenario = fs.Scenario(
        leader={"state": (1, 0)}, agents={"initial": STARTS}, simulation={"duration": 2}, **tables
    )
    gaps = expm(2 * (np.kron(np.eye(3), A) - np.kron(PINNED_LAPLACIAN, B @ K))) @ (STARTS - [1, 0]).ravel()
    exact = gaps.reshape(3, 2) + expm(2 * A)[:, 0]
    np.testing.assert_allclose(fs.simulate(scenario).states[..., -1], exact, atol=2e-5)


def test_a_function_that_takes_p_keeps_the_parameters_of_the_plant_it_replaces():
    replaced = small().replace(plant=lambda t, x, u, p: [x[1], -p["k"] * x[0] + p["b"] * u[0]])
    changes = {"plant.parameters.k": 3}
    np.testing.assert_allclose(
        fs.simulate(replaced.set(changes)).states, fs.simulate(small(changes)).states, atol=1e-9
    )


def test_the_leader_can_be_a_function_of_time():
    result = fs.simulate(small().replace(leader=lambda t: [np.sin(t), np.cos(t)]))
    np.testing.assert_allclose(result.leader, [np.sin(result.time), np.cos(result.time)], atol=1e-12)


def test_a_logarithm_is_never_evaluated_at_zero():
    for plant in (
        lambda x, u: -np.log(x) + u,
        {"kind": "equations", "states": ["x"], "inputs": ["u"], "dynamics": ["-log(x) + u"]},
    ):
        scenario = fs.Scenario(graph=[[0, 1]], plant=plant, leader={"state": [2]}, agents={"initial": [2]})
        assert fs.simulate(scenario).states[0, 0, -1] == pytest.approx(1, abs=1e-3)


def test_a_reversed_networkx_chain_names_the_deaf_agents():
    with pytest.raises(fs.ScenarioError, match="Agents 2 and 3"):
        small().replace(graph=nx.DiGraph([(0, 1), (2, 1), (3, 2)]))


def test_a_chain_renumbered_in_reverse_gives_the_same_trajectories():
    starts, gains = np.random.default_rng(0).normal(size=(5, 2)), [1, 2, 3, 4, 5]
    for sample_time in (None, 0.01):
        runs = []
        for order in (1, -1):
            nodes = [0, *[1, 2, 3, 4, 5][::order]]
            changes = {
                "graph.edges": [nodes[k : k + 2] for k in range(5)],
                "agents.initial": starts[::order],
                "plant.parameters.b": gains[::order],
                "simulation.sample_time": sample_time,
            }
            runs.append(fs.simulate(small(changes)).states[::order])
        np.testing.assert_allclose(*runs, atol=1e-9)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"plant": control.ss(A, B, np.eye(2), 0, dt=0.1)}, "discrete time"),
        ({"plant": control.tf([1], [1, 1])}, r"control\.ss"),
        ({"plant": 3}, "not a plant"),
        ({"controller": Feedback}, r"MyLaw\(\)"),
        ({"graph": ADJACENCY.T}, "ends at the leader"),
        ({"grpah": EDGES}, "Did you mean 'graph'"),
    ],
)
def test_an_unfit_object_says_what_would_fit(objects, message):
    with pytest.raises(fs.ScenarioError, match=message):
        small().replace(**objects)
