"""Plants written in NumPy, their noisy logs by SciPy, and the same plants as scenarios."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

import followsuit as fs


class Case(NamedTuple):
    rate: Callable
    """Of (x, u, b), where b is the agent's own gain."""
    dynamics: list[str]
    inputs: int
    leader: list[float]
    amplitude: float
    feedback: Callable = lambda x: 0
    """What keeps the plant near its rest while it is logged."""


GAINS = [1.0, 1.5, -0.7, 0.5, -1.2]
CASES = {
    "van-der-pol": Case(
        lambda x, u, b: [x[1], (1 - x[0] ** 2) * x[1] - x[0] + b * u[0]],
        ["x2", "(1 - x1^2) * x2 - x1 + b * u1"],
        1,
        [2.0, 0.0],
        1.5,
    ),
    "inverted pendulums": Case(
        lambda x, u, b: [x[1], np.sin(x[0]) + b * (1 + 0.3 * np.cos(x[0])) * u[0]],
        ["x2", "sin(x1) + b * (1 + 0.3 * cos(x1)) * u1"],
        1,
        [0.0, 0.0],
        1.0,
        lambda x: -2 * x[0] - x[1],
    ),
    "duffing": Case(
        lambda x, u, b: [x[1], -x[0] - 0.5 * x[0] ** 3 - 0.1 * x[1] + b * u[0]],
        ["x2", "-x1 - 0.5 * x1^3 - 0.1 * x2 + b * u1"],
        1,
        [1.0, 0.0],
        0.8,
    ),
    "pendulum pairs": Case(
        lambda x, u, b: [
            x[1],
            -np.sin(x[0]) - 0.2 * x[1] + 0.5 * np.sin(x[2] - x[0]) + b * u[0],
            x[3],
            -np.sin(x[2]) - 0.2 * x[3] + 0.5 * np.sin(x[0] - x[2]) + b * u[1],
        ],
        [
            "x2",
            "-sin(x1) - 0.2 * x2 + 0.5 * sin(x3 - x1) + b * u1",
            "x4",
            "-sin(x3) - 0.2 * x4 + 0.5 * sin(x1 - x3) + b * u2",
        ],
        2,
        [0.5, 0.0, -0.5, 0.0],
        0.8,
        lambda x: -0.5 * x[::2] - 0.3 * x[1::2],
    ),
}


def log_of(case, b=1.0, seed=0, seconds=30.0, noise=0.01, amplitude=None):
    """(time, states, inputs) at 100 Hz, under six sines on each input."""
    rng, time = np.random.default_rng(seed), np.arange(0, seconds, 0.01)
    paces = np.geomspace(0.4, 6, 6) * rng.uniform(0.85, 1.15, (case.inputs, 6))
    phases, size = rng.uniform(0, 2 * np.pi, paces.shape), case.amplitude if amplitude is None else amplitude

    def u(t, x):
        return (size * np.sin(paces * t + phases).sum(axis=1) + case.feedback(x)) / b

    start = rng.uniform(-1, 1, len(case.leader))
    x = solve_ivp(lambda t, x: case.rate(x, u(t, x), b), (0, seconds), start, "DOP853", time, rtol=1e-8).y
    return time, x + noise * rng.normal(size=x.shape), np.transpose([*map(u, time, x.T)])


def logs_of(case, agents=5, seed=0, **options):
    return [log_of(case, b, (seed, i), **options) for i, b in enumerate(GAINS[:agents])]


def scenario_of(case, count=5, model=None, **tables):
    """A ring. The controller knows no equations, unless `model` gives it some."""
    n = len(case.leader)
    plant = {
        "kind": "equations",
        "states": [f"x{k + 1}" for k in range(n)],
        "inputs": [f"u{k + 1}" for k in range(case.inputs)],
        "dynamics": case.dynamics,
        "parameters": {"b": GAINS[:count]},
        "model": {"dynamics": ["0"] * n} if model is None else model,
    }
    graph = {"kind": "ring" if count > 2 else "chain", "agents": count, "pinned": [(count + 1) // 2]}
    usual = {"cost": {"R_neighbour": 0.1}, "controller": {"kind": "fadp"}, "simulation": {"duration": 60.0}}
    return fs.Scenario(graph=graph, plant=plant, leader={"state": case.leader}, **usual | tables)
