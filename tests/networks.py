"""Small networks for the simulator's tests."""

import numpy as np

import followsuit as fs

MODES = [None, 0.01]
"""Sample times: continuous and sampled."""
EDGES = [
    [0, 1, 1.5],
    [1, 2, 0.7],
    [2, 3, 2.0],
    [3, 1, 0.4],
    [1, 4, 1.1],
    [3, 4, 0.3],
    [0, 4, 0.2],
    [4, 5, 1.0],
]
A, B, K = np.array([[0.0, 1.0], [-2.0, 0.1]]), np.array([[0.0], [1.0]]), np.array([[1.0, 2.5]])
STARTS = np.random.default_rng(1).uniform(-1, 1, (5, 2))
LEADER = np.array([1.0, -0.5])


def alone(dynamics, start, duration, leader=None, **settings):
    """One agent with no input, whose states are x, y and z."""
    dynamics = [dynamics] if isinstance(dynamics, str) else dynamics
    return fs.Scenario(
        graph={"edges": [[0, 1]]},
        plant={
            "kind": "equations",
            "states": list("xyz"[: len(dynamics)]),
            "inputs": ["u"],
            "dynamics": dynamics,
        },
        leader=leader or {"trajectory": ["1"] * len(dynamics)},
        agents={"initial": [np.atleast_1d(start).tolist()]},
        simulation={"duration": duration}
        | {key: value for key, value in settings.items() if value is not None},
    )


def linear(**changes):
    """An unstable oscillator on an asymmetric weighted graph. `table__key` sets a key."""
    return fs.Scenario(
        graph={"edges": EDGES},
        plant={"kind": "linear", "A": A.tolist(), "B": B.tolist()},
        leader={"state": LEADER.tolist()},
        agents={"initial": STARTS.tolist()},
        controller={"kind": "linear", "K": K.tolist()},
        simulation={"duration": 9.0},
    ).set({key.replace("__", "."): value for key, value in changes.items() if value is not None})


def coupling(edges, agents=5):
    """The matrix that takes the nodes' states, the leader's first, to their local errors."""
    H = np.zeros((agents + 1, agents + 1))
    for sender, receiver, weight in edges:
        H[receiver, [receiver, sender]] += weight, -weight
    return H


def closed_loop(edges=EDGES):
    return np.kron(np.eye(6), A) - np.kron(coupling(edges), B @ K)


def nodes(result):
    """(node × state, time), the leader first."""
    return np.concatenate([result.leader[None], result.states]).reshape(-1, len(result.time))


def assert_same(a, b):
    for name in ("time", "states", "inputs", "leader"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    np.testing.assert_equal(dict(a.metrics), dict(b.metrics))
    assert a.failure == b.failure
